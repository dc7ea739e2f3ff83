package datafile

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/internal/number"
)

const zipMagic = "PK\x03\x04"

// An npzFile is a zip archive of .npy files.
type npzFile struct {
	names   []string // without .npy
	members []*zip.File
	limit   int64 // on the unpacked bytes of a member
}

// decodeNPZ reads the array that is asked for. If none is, the file may also be one of SciPy's sparse matrices.
func decodeNPZ(r io.ReaderAt, size int64, asked string, b *ir.Buffer) (*tensor.Tensor, error) {
	archive, err := zip.NewReader(r, size)
	if errors.Is(err, zip.ErrFormat) {
		return nil, errors.New("it is not a whole zip archive such as numpy.savez writes; is the file cut off?")
	} else if err != nil {
		return nil, err
	}
	f := npzFile{limit: unpackLimit(size)}
	for _, member := range archive.File {
		name, isArray := strings.CutSuffix(member.Name, ".npy")
		if isArray {
			f.names, f.members = append(f.names, name), append(f.members, member)
		}
	}
	if asked == "" && f.isSparse() {
		return f.sparse(b.Type)
	}
	at, err := choose(f.names, asked, b.Name)
	if err != nil {
		return nil, err
	}
	return decodeMember(f, f.names[at], func(data []byte) (*tensor.Tensor, error) { return decodeNPY(data, b.Type) })
}

// decodeMember unpacks the .npy file with the given name, and decodes it.
func decodeMember[T any](f npzFile, name string, decode func([]byte) (T, error)) (value T, err error) {
	at := slices.Index(f.names, name)
	switch {
	case at < 0:
		return value, fmt.Errorf("it has no array %s", number.Quote(name))
	case slices.Contains(f.names[at+1:], name):
		return value, fmt.Errorf("it has two arrays %s", number.Quote(name))
	}
	data, err := unpack(f.members[at].Open, f.limit)
	if err == nil {
		value, err = decode(data)
	}
	if err != nil {
		return value, fmt.Errorf("array %s: %w", number.Quote(name), err)
	}
	return value, nil
}
