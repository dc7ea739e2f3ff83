package datafile

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/runtime/plan"
)

const (
	// maxFileBytes bounds what is read into memory from one file. Only a stacked buffer can hold more.
	maxFileBytes = 8 << 31
	// maxStreamBytes bounds a pipe or a device, which does not tell its size and may never end.
	maxStreamBytes = 1 << 30
	// maxInflation is how many times its size compressed data may unpack to, once it is past maxStreamBytes.
	maxInflation = 100
)

// checkSize refuses an array that is too large to read into memory. The limit on elements is left to the run, since a stacked buffer may pass it.
func checkSize(shape []int, typ plan.Type) error {
	if int64(tensor.Count(shape)/typ.Block()) > maxFileBytes/int64(typ.Size()) {
		return fmt.Errorf("shape %s of %v is past the limit of %d bytes", formatShape(shape), typ, int64(maxFileBytes))
	}
	return nil
}

// readFile returns the contents of a file. Its errors leave the name to the caller.
func readFile(path string, gzipped bool) ([]byte, error) {
	data, err := readPlain(path)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, failed.Err
	}
	if err != nil || !gzipped {
		return data, err
	}
	return unpack(func() (io.ReadCloser, error) { return gzip.NewReader(bytes.NewReader(data)) }, unpackLimit(int64(len(data))))
}

func readPlain(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if info.Size() > maxFileBytes {
		return nil, fmt.Errorf("its %d bytes are past the limit of %d", info.Size(), int64(maxFileBytes))
	}
	if info.Mode().IsRegular() {
		return os.ReadFile(path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxStreamBytes+1))
	if len(data) > maxStreamBytes {
		return nil, fmt.Errorf("it is not a regular file and is past the limit of %d bytes for those", maxStreamBytes)
	}
	return data, err
}

// isGzip reports whether a file starts as gzipped data does.
func isGzip(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	_, err = gzip.NewReader(file)
	return err == nil
}

// unpackLimit returns the most that so many compressed bytes may unpack to.
func unpackLimit(packed int64) int64 {
	return min(max(maxStreamBytes, maxInflation*packed), maxFileBytes)
}

// unpack returns all that a decompressor gives. It counts the bytes in a first pass, so that a bomb or a false size claims no memory.
func unpack(open func() (io.ReadCloser, error), limit int64) ([]byte, error) {
	copyTo := func(w io.Writer) (int64, error) {
		r, err := open()
		if err != nil {
			return 0, err
		}
		defer r.Close()
		return io.Copy(w, io.LimitReader(r, limit+1))
	}
	size, err := copyTo(io.Discard)
	switch {
	case err == io.EOF || err == io.ErrUnexpectedEOF:
		return nil, errors.New("its compressed data ends early; is the file cut off?")
	case err != nil:
		return nil, fmt.Errorf("it cannot be unpacked: %w", err)
	case size > limit:
		return nil, fmt.Errorf("it unpacks to more than the limit of %d bytes for a file of its size; save it without compression", limit)
	}
	// With less room to spare, the buffer would double before it saw the end.
	data := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err = copyTo(data)
	return data.Bytes(), err
}
