package datafile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/files/atomicfile"
	"github.com/kiln/kiln/runtime/plan"
)

const npyAlignment = 64

var npyKind = atomicfile.Kind{Name: "a NumPy file", Matches: func(file *bufio.Reader) bool {
	start, _ := file.Peek(len(npyMagic))
	return string(start) == npyMagic
}}

// WriteNPYFiles writes each output to dir/NAME.npy, or on an error none, and makes dir if need be. The run was read from the files in inputs.
func WriteNPYFiles(dir string, outputs tensor.Outputs, inputs []string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return npyKind.Write(convertAll(outputs, func(named tensor.Named) atomicfile.File {
		return atomicfile.File{Path: filepath.Join(dir, named.Name+".npy"), Data: encodeNPY(named.Tensor)}
	}), inputs)
}

// encodeNPY returns t in format version 1. It widens bf16 to float32, which plain NumPy can read.
func encodeNPY(t *tensor.Tensor) io.Reader {
	if t.Type == plan.BF16 {
		t = restore(t, plan.F32)
	}
	order, shape := "<", joinInts(t.Shape)
	if t.Type.Size() == 1 {
		order = "|"
	}
	if len(t.Shape) == 1 {
		shape += ","
	}
	header := fmt.Sprintf("{'descr': '%s%s', 'fortran_order': False, 'shape': (%s), }", order, dtypes[t.Type].code, shape)
	prefix := []byte(npyMagic + "\x01\x00")
	header += strings.Repeat(" ", npyAlignment-1-(len(prefix)+2+len(header))%npyAlignment) + "\n"
	prefix = binary.LittleEndian.AppendUint16(prefix, uint16(len(header)))
	return io.MultiReader(bytes.NewReader(prefix), strings.NewReader(header), bytes.NewReader(t.Data))
}
