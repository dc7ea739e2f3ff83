package datafile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/runtime/plan"
)

func npyFile(version byte, descr, fortran, shape, body string) string {
	header := fmt.Sprintf("{'descr': %s, 'fortran_order': %s, 'shape': %s, }  \n", descr, fortran, shape)
	length := binary.LittleEndian.AppendUint32(nil, uint32(len(header)))
	if version == 1 {
		length = length[:2]
	}
	return npyMagic + string([]byte{version, 0}) + string(length) + header + body
}

var npyCases = []struct {
	typ        plan.Type
	file, want string
}{
	{plan.I16, npyFile(1, "'>i2'", "False", "(2,)", "\x01\x00\xff\xfe"), `[2], "data": [256, -2]`},
	{plan.F64, npyFile(2, "'>f8'", "False", "()", "\x3f\xf8\x00\x00\x00\x00\x00\x00"), `[], "data": [1.5]`},
	{plan.F16, npyFile(3, "'<f2'", "False", "(1L, 1L)", "\x00\x3c"), `[1, 1], "data": [1]`},
	{plan.U8, npyFile(1, "'|u1'", "True", "(2, 3)", "\x01\x02\x03\x04\x05\x06"), `[2, 3], "data": [1, 3, 5, 2, 4, 6]`},
	{plan.U8, npyFile(1, "'|u1'", "True", "(2, 1, 2, 2)", "\x00\x01\x02\x03\x04\x05\x06\x07"), `[0, 4, 2, 6, 1, 5, 3, 7]`},
	{plan.BF16, npyFile(1, "'<V2'", "False", "(1,)", "\xc0\x3f"), `[1.5]`},
	{plan.BF16, npyFile(1, "'<f4'", "False", "(1,)", "\x01\x00\xc0\x3f"), `[1.5]`},
	{plan.I32, npyFile(1, "'<i4'", "True", "(0, 3)", ""), `[0, 3], "data": []`},
	{plan.F32, npyFile(1, "'<f8'", "False", "(0,)", ""), `found dtype float64 (f64), want float32; convert it with astype("float32")`},
	{plan.F32, npyFile(1, "'|O'", "False", "(0,)", ""), `found dtype "O"`},
	{plan.F32, npyFile(1, "[('a', '<f4')]", "False", "(0,)", ""), "want a plain dtype"},
	{plan.Bool, npyFile(1, "'|b1'", "False", "(1,)", "\x02"), "element 0 is 2"},
	{plan.I16, npyFile(1, "'<i2'", "False", "(2,)", "abc"), "found 3 bytes of data, want 4 for shape [2]; is the file cut off?"},
	{plan.I16, npyFile(1, "'<i2'", "False", "(1,)", "abc"), "found 3 bytes of data, want 2"},
	{plan.I16, npyFile(1, "'<i2'", "False", "(2000000000, 2000000000, 2000000000)", ""), "past the limit"},
	{plan.I16, npyFile(1, "'<i2'", "False", "(-1,)", ""), "want an extent"},
	{plan.I16, npyFile(1, "'<i2'", "False", "(1,)", "")[:30], "inside the header"},
	{plan.I16, npyFile(4, "'<i2'", "False", "(1,)", ""), "version 4"},
	{plan.I16, npyMagic + "\x02\x00\xff\xff\xff\xff", "past the limit"},
	{plan.I16, "", "cut off"},
	{plan.I16, "PK\x03\x04", "savez"},
	{plan.I16, "1,2,3", `found "1,2,3" at its start`},
}

func TestDecodeNPY(t *testing.T) {
	for _, test := range npyCases {
		if got, err := decodeNPY([]byte(test.file), test.typ); err != nil {
			expect(t, err.Error(), test.want)
		} else {
			expect(t, show(got), test.want)
		}
	}
}

func TestWriteNPYFiles(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	var outputs tensor.Outputs
	for typ := range dtypes {
		outputs = append(outputs, tensor.Named{Name: typ.String(), Tensor: tensor.Of(typ, []uint64{0, 1, 1})})
	}
	if err := WriteNPYFiles(dir, outputs, nil); err != nil {
		t.Fatal(err)
	}
	for _, want := range outputs {
		data, err := os.ReadFile(filepath.Join(dir, want.Name+".npy"))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := decodeNPY(data, want.Type); err != nil || show(got) != show(want.Tensor) {
			t.Errorf("%s does not read back: %v", want.Name, err)
		}
		const header = "\x93NUMPY\x01\x00\x76\x00{'descr': '<i2', 'fortran_order': False, 'shape': (3,), }"
		if want.Type == plan.I16 && string(data) != header+strings.Repeat(" ", 127-len(header))+"\n\x00\x00\x01\x00\x01\x00" {
			t.Errorf("got %q, want a header of 128 bytes and the data", data)
		}
	}
}

func FuzzNPY(f *testing.F) {
	for _, test := range npyCases {
		f.Add([]byte(test.file), uint8(test.typ))
	}
	f.Fuzz(func(t *testing.T, data []byte, typ uint8) {
		if _, ok := dtypes[plan.Type(typ)]; !ok {
			return
		}
		got, err := decodeNPY(bytes.Clone(data), plan.Type(typ))
		if err != nil || len(got.Shape) > 8 {
			return
		}
		encoded, err := io.ReadAll(encodeNPY(got))
		if err != nil {
			t.Fatal(err)
		}
		if again, err := decodeNPY(encoded, got.Type); err != nil || !slices.Equal(again.Shape, got.Shape) || show(again) != show(got) {
			t.Errorf("%s does not read back: %v", show(got), err)
		}
	})
}
