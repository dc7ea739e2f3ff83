package datafile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/internal/modelfile"
	"github.com/kiln/kiln/internal/number"
	"github.com/kiln/kiln/runtime/plan"
)

// readNamed reads one tensor from a file of several. It leaves the others on disk if it can, since a model may not fit in memory.
func (s source) readNamed(b *ir.Buffer) (*tensor.Tensor, error) {
	info, err := os.Stat(s.path)
	if err != nil {
		return nil, err
	}
	if s.gzipped || !info.Mode().IsRegular() {
		data, err := readFile(s.path, s.gzipped)
		if err != nil {
			return nil, err
		}
		return s.decodeNamed(bytes.NewReader(data), int64(len(data)), b)
	}
	file, err := os.Open(s.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return s.decodeNamed(file, info.Size(), b)
}

func (s source) decodeNamed(r io.ReaderAt, size int64, b *ir.Buffer) (*tensor.Tensor, error) {
	if s.format == npzFormat {
		return decodeNPZ(r, size, s.tensor, b)
	}
	list := modelfile.Safetensors
	if s.format == ggufFormat {
		list = modelfile.GGUF
	}
	tensors, err := list(r, size)
	if err != nil {
		return nil, err
	}
	at, err := choose(convertAll(tensors, func(t modelfile.Tensor) string { return t.Name }), s.tensor, b.Name)
	if err != nil {
		return nil, err
	}
	t, err := readTensor(r, tensors[at], b.Type)
	if err != nil {
		return nil, fmt.Errorf("tensor %s: %w", number.Quote(tensors[at].Name), err)
	}
	return t, nil
}

// choose returns the index of the tensor that is asked for. If none is, that is the only one or the one with the buffer's name.
func choose(names []string, asked, buffer string) (int, error) {
	at := slices.Index(names, cmp.Or(asked, buffer))
	switch {
	case at >= 0:
		return at, nil
	case len(names) == 0:
		return 0, errors.New("it has no tensors")
	case asked != "":
		return 0, fmt.Errorf("it has no tensor %q, only %s%s", asked, listNames(names), diag.DidYouMean(asked, names))
	case len(names) > 1:
		return 0, fmt.Errorf("it has %d tensors and none is named %s; choose with FILE:TENSOR from %s", len(names), buffer, listNames(names))
	}
	return 0, nil
}

func listNames(names []string) string {
	const most = 12
	list := strings.Join(convertAll(names[:min(len(names), most)], func(name string) string { return fmt.Sprintf("%.100q", name) }), ", ")
	if len(names) > most {
		list += fmt.Sprintf(" and %d more", len(names)-most)
	}
	return list
}

// readTensor reads elements of typ. A bf16 buffer also takes f32, as it does from a .npy file.
func readTensor(r io.ReaderAt, stored modelfile.Tensor, typ plan.Type) (*tensor.Tensor, error) {
	switch {
	case stored.Type == 0:
		return nil, fmt.Errorf("kiln does not read its type, %.20s; convert it to %v", stored.TypeName, typ)
	case stored.Type != typ && (stored.Type != plan.F32 || typ != plan.BF16):
		return nil, fmt.Errorf("found type %s, want %v; convert it, or give the buffer the type %v", stored.TypeName, typ, stored.Type)
	case tensor.Count(stored.Shape) > math.MaxInt32:
		return nil, fmt.Errorf("shape %s is past the limit of 2^31-1 elements", formatShape(stored.Shape))
	}
	t := tensor.New(stored.Type, stored.Shape...)
	if _, err := io.ReadFull(io.NewSectionReader(r, stored.Offset, stored.Size), t.Data); err != nil {
		return nil, err
	}
	return restore(t, typ), checkBools(t)
}
