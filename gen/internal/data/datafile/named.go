package datafile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/modelfile"
	"github.com/kiln/kiln/runtime/plan"
)

// readNamed reads one tensor from a file of several. It leaves the others on disk if it can, since a model may not fit in memory.
func (s source) readNamed(b *ir.Buffer) (*tensor.Tensor, error) {
	info, err := os.Stat(s.path)
	if err != nil {
		return nil, err
	}
	if s.gzipped || !info.Mode().IsRegular() {
		return s.readNamedFromMemory(b)
	}
	if s.format == npzFormat {
		file, err := os.Open(s.path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return decodeNPZ(file, info.Size(), s.tensor, b)
	}
	model, err := modelfile.Open(s.path)
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == s.path {
		return nil, failed.Err
	} else if err != nil {
		return nil, err
	}
	defer model.Close()
	return readModel(model, s.tensor, b)
}

func (s source) readNamedFromMemory(b *ir.Buffer) (*tensor.Tensor, error) {
	data, err := readFile(s.path, s.gzipped)
	if err != nil {
		return nil, err
	}
	if s.format == npzFormat {
		return decodeNPZ(bytes.NewReader(data), int64(len(data)), s.tensor, b)
	}
	model, err := modelfile.Parse(data)
	if err != nil {
		return nil, err
	}
	return readModel(model, s.tensor, b)
}

func readModel(model *modelfile.File, asked string, b *ir.Buffer) (*tensor.Tensor, error) {
	tensors := model.Tensors()
	at, err := choose(convertAll(tensors, func(t modelfile.Tensor) string { return t.Name }), asked, b.Name)
	if err != nil {
		return nil, err
	}
	stored := tensors[at]
	if err := checkStored(stored, b.Type); err != nil {
		return nil, fmt.Errorf("tensor %.200q: %w", stored.Name, err)
	}
	data, err := model.Bytes(stored.Name, b.Type)
	return &tensor.Tensor{Type: b.Type, Shape: stored.Shape, Data: data}, err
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

// checkStored reports why a tensor cannot fill a buffer of typ. A bf16 buffer also takes f32, as it does from a .npy file,
// and any buffer of floats takes quantised values.
func checkStored(stored modelfile.Tensor, typ plan.Type) error {
	converts := stored.Type == plan.F32 && typ == plan.BF16 || stored.Type.IsQuantised() && typ.IsFloat()
	switch {
	case stored.Type == 0:
		return fmt.Errorf("kiln does not read its type, %.20s; convert it to %v", stored.TypeName, typ)
	case stored.Type != typ && !converts:
		return fmt.Errorf("found type %s, want %v; convert it, or give the buffer the type %v", stored.TypeName, typ, stored.Type)
	}
	return checkSize(stored.Shape, typ)
}
