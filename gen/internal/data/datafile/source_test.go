package datafile

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/runtime/plan"
)

func gzipped(t testing.TB, data string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := io.WriteString(w, data)
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return packed.String()
}

func npzOf(t testing.TB, arrays map[string]string) string {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for name, data := range arrays {
		w, err := archive.Create(name + ".npy")
		if err == nil {
			_, err = io.WriteString(w, data)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return packed.String()
}

func littleEndian(t testing.TB, fields ...any) string {
	var data []byte
	for _, field := range fields {
		var err error
		if data, err = binary.Append(data, binary.LittleEndian, field); err != nil {
			t.Fatal(err)
		}
	}
	return string(data)
}

func vector(typ plan.Type, values ...uint64) string {
	return npyFile(1, "'<"+dtypes[typ].code+"'", "False", fmt.Sprintf("(%d,)", len(values)), string(tensor.Of(typ, values).Data))
}

// loadFile describes the buffer x, declared with the given keys, after the argument x=value.
func loadFile(t *testing.T, keys, value string) string {
	dims := "dims: {N: dynamic}"
	if !strings.Contains(keys, "N") {
		dims = ""
	}
	return load(specOf(t, dims, "x: {role: in, "+keys+"}"), "x="+value)
}

func TestSources(t *testing.T) {
	const (
		raw    = "\x01\x00\x02\x00"
		oneTwo = `x={"shape": [2], "data": [1, 2]}`
		header = `{"a:0":{"dtype":"I16","shape":[2],"data_offsets":[0,4]},"x":{"dtype":"U8","shape":[1,2],"data_offsets":[4,6]},` +
			`"f":{"dtype":"F32","shape":[1],"data_offsets":[6,10]}}`
	)
	array := vector(plan.I16, 1, 2)
	model := littleEndian(t, uint64(len(header))) + header + raw + "\x07\x08" + littleEndian(t, float32(1.5))
	// The header of one tensor with a name of one byte and two axes takes 65 bytes.
	gguf := func(typ uint32) string {
		return "GGUF" + littleEndian(t, uint32(3), []uint64{1, 0, 1}, byte('w'), uint32(2), []uint64{2, 1}, typ, uint64(0), [31]byte{}) + raw
	}
	writeFiles(t, map[string]string{
		"a.bin": raw, "a.RAW": raw, "a.i16": raw, "a.int16": raw, "a.u16": raw, "a.dat": raw, "a.json": raw, "a.txt": "1\n2\n", "plain.gz": raw,
		"a.csv": "1\n2\n", "row.tsv": "a\tb\n1\t2\n", "one.csv": "7", "square.csv": "1,0\n0,300\n", "flags.csv": "on\nTrue\n0.0\n", "text": "1.5\n2.5\n",
		"a.npy.gz": gzipped(t, array), "a.csv.GZ": gzipped(t, "1,2"), "a.i16.gz": gzipped(t, raw), "a.gz": gzipped(t, raw), "a.dat.gz": gzipped(t, raw),
		"a.mtx.gz": gzipped(t, "%%MatrixMarket matrix array integer general\n2 1\n1\n2\n"), "a.u8.gz": gzipped(t, "\x01\x02"),
		"cut.npy.gz": gzipped(t, array)[:30], "array.gz": gzipped(t, array), "packed.bin": gzipped(t, raw),
		"one.npz": npzOf(t, map[string]string{"arr_0": array}), "cut.npz": npzOf(t, map[string]string{"x": array})[:60],
		"two.npz": npzOf(t, map[string]string{"weight": array, "b": vector(plan.U8, 1, 2)}), "torch.bin": npzOf(t, map[string]string{"x": array}),
		"own.npz":       npzOf(t, map[string]string{"x": array, "b": ""}),
		"dense.npz":     npzOf(t, map[string]string{"x": array, "format": "", "shape": "", "data": ""}),
		"m.safetensors": model, "m.safetensors.gz": gzipped(t, model), "m.gguf": gguf(25), "q.gguf": gguf(13),
		"m.safetensors.index.json": `{"weight_map": {"a:0": "m.safetensors"}}`, "lost.safetensors.index.json": `{"weight_map": {"x": "lost.safetensors"}}`,
		"12:30.npy": array, "12:30.npz": npzOf(t, map[string]string{"a:b": array}), "raw:a.npy": array, "two.npz:copy.csv": "1,2",
	})
	for keys, cases := range map[string]map[string]string{
		"type: i16, shape: [N]": {
			"a.bin": oneTwo, "a.RAW": oneTwo, "a.i16": oneTwo, "a.int16": oneTwo, "raw:a.u16": oneTwo, "raw:a.dat": oneTwo, "raw:plain.gz": oneTwo,
			"a.csv": oneTwo, "row.tsv": oneTwo, "csv:a.txt": oneTwo,
			"a.npy.gz": oneTwo, "a.csv.GZ": oneTwo, "a.i16.gz": oneTwo, "a.gz": oneTwo, "a.mtx.gz": oneTwo, "raw:a.dat.gz": oneTwo, "npy:array.gz": oneTwo,
			"one.npz": oneTwo, "own.npz": oneTwo, "dense.npz": oneTwo, "two.npz:weight": oneTwo, "npz:torch.bin:x": oneTwo, "m.safetensors:a:0": oneTwo, "m.safetensors.gz:a:0": oneTwo,
			"m.safetensors.index.json": oneTwo, "m.safetensors.index.json:a:0": oneTwo, "lost.safetensors.index.json": "open lost.safetensors: ",
			"12:30.npy": oneTwo, "12:30.npz:a:b": oneTwo, "raw:a.npy": oneTwo, "two.npz:copy.csv": oneTwo,

			"a.u16": "a.u16: its name says that it holds u16, want i16",
			"a.dat": "does not read .dat files", "a.dat.gz": "does not read .dat files", "a.txt": "write csv:a.txt", "a.json": "-in a.json",
			"plain.gz": "plain.gz: ", "cut.npy.gz": "cut off", "cut.npz": "cut off",
			"array.gz": "must end in .npy", "packed.bin": "must end in .gz", "torch.bin": "zip archive",
			"square.csv":      "found 2 rows of 2 columns, want one row or one column",
			"two.npz":         "it has 2 tensors and none is named x; choose with FILE:TENSOR",
			"two.npz:weigth":  "did you mean weight?",
			"two.npz:b":       `array "b": found dtype uint8`,
			"m.safetensors:f": `tensor "f": found type F32, want i16`,
			"m.gguf":          "found shape [1, 2], want [N]",
			"q.gguf:w":        `tensor "w": kiln does not read its type, Q5_K`,
			"a.csv:w":         "only .npz, .safetensors and .gguf files have named tensors",
			"no.gguf:w":       "stat no.gguf: ",
			".":               "is a folder",
		},
		"type: i16, shape: [N, 2]":              {"m.gguf": `[1, 2], "data": [1, 2]`, "square.csv": `[2, 2], "data": [1, 0, 0, 300]`},
		"type: i16, shape: [N, N], format: csr": {"square.csv": `"ptr": [0, 1, 2], "col": [0, 1], "data": [1, 300]`},
		"type: i16":                             {"one.csv": `[], "data": [7]`, "a.csv": "found shape [2, 1], want []"},
		"type: f32, shape: [N]":                 {"text": "it is text", "raw:text": "dims [2]", "csv:text": "[1.5, 2.5]"},
		"type: bf16, shape: [N]":                {"m.safetensors:f": "[1.5]"},
		"type: bool, shape: [N]":                {"flags.csv": "[true, false]"},
		"type: u8, shape: [N]": {
			"a.csv": "[49, 10, 50, 10]", "a.json": "[1, 0, 2, 0]", "a.i16": "[1, 0, 2, 0]", "a.gz": "[31, 139, 8", "raw:a.npy.gz": "[31, 139, 8", "one.npz": "[80, 75",
			"csv:a.csv": oneTwo, "two.npz:b": oneTwo, "a.u8.gz": oneTwo, "a.mtx.gz": oneTwo,
		},
		"type: u8, shape: [N, 2]": {
			"a.dat": "[1, 0, 2, 0]", "m.safetensors": "[7, 8]", "square.csv": `square.csv: line 2, column 2: "300" is out of range`,
		},
	} {
		for value, want := range cases {
			t.Run(keys+"/"+value, func(t *testing.T) { expect(t, loadFile(t, keys, value), want) })
		}
	}
}

func TestGzippedJSON(t *testing.T) {
	writeFiles(t, map[string]string{"in.json.gz": gzipped(t, good)})
	l := NewLoader(mixedSpec(t))
	if err := l.JSONFile("in.json.gz"); err != nil {
		t.Fatal(err)
	}
	if in, err := l.Inputs(); err != nil || show(in.Buffers["x"]) != goodX[5:] {
		t.Errorf("got %v, %v", in, err)
	}
}

func TestUnpackStopsAtItsLimit(t *testing.T) {
	packed := gzipped(t, strings.Repeat("0", 1001))
	open := func() (io.ReadCloser, error) { return gzip.NewReader(strings.NewReader(packed)) }
	if data, err := unpack(open, 1001); err != nil || len(data) != 1001 {
		t.Errorf("got %d bytes, %v", len(data), err)
	}
	if _, err := unpack(open, 1000); err == nil || !strings.Contains(err.Error(), "limit of 1000 bytes") {
		t.Errorf("got %v", err)
	}
}

// scipyFiles has the matrix [[0 1 2] [3 0 0]] in each format, and damaged, with what each reads as.
func scipyFiles(t testing.TB) map[string]string {
	const matrix = `"ptr": [0, 2, 3], "col": [1, 2, 0], "data": [1, 2, 3]`
	save := func(layout, majorName, major, minorName, minor string, values ...uint64) string {
		return npzOf(t, map[string]string{
			"format": npyFile(1, "'|S3'", "False", "()", layout), "shape": vector(plan.I64, 2, 3),
			majorName: major, minorName: minor, "data": vector(plan.I16, values...),
		})
	}
	i32 := func(values ...uint64) string { return vector(plan.I32, values...) }
	return map[string]string{
		save("csr", "indptr", i32(0, 2, 3), "indices", i32(1, 2, 0), 1, 2, 3):       matrix,
		save("csc", "indptr", i32(0, 1, 2, 3), "indices", i32(1, 0, 0), 3, 1, 2):    matrix,
		save("coo", "row", vector(plan.I64, 0, 1, 0), "col", i32(1, 0, 2), 1, 3, 2): matrix,
		save("csr", "indptr", i32(), "indices", i32()):                              "ptr has 0 elements",
		save("csc", "indptr", i32(0, 9, 2, 3), "indices", i32(1, 0, 0), 3, 1, 2):    "ptr falls",
		save("coo", "row", i32(2), "col", i32(0), 1):                                "the entry (2, 0) is outside",
		save("coo", "row", i32(0), "col", i32(), 1):                                 "found 1 rows and 0 columns for 1 values",
		save("coo", "row", vector(plan.I64, 1<<32), "col", i32(0), 1):               `array "row": element 0 is 4294967296`,
		save("bsr", "indptr", i32(0, 2, 3), "indices", i32(1, 2, 0), 1, 2, 3):       "convert it with tocsr()",
	}
}

func TestSciPyMatrices(t *testing.T) {
	for file, want := range scipyFiles(t) {
		writeFiles(t, map[string]string{"a.npz": file})
		expect(t, loadFile(t, "type: i16, shape: [2, 3], format: csr", "a.npz"), want)
	}
}

// Checksums would stop most changes to a whole archive, so this changes the arrays.
func FuzzSciPy(f *testing.F) {
	f.Add("csc", []byte{2, 3}, []byte{0, 1, 2, 3}, []byte{1, 0, 0}, []byte{3, 1, 2})
	f.Add("coo", []byte{2, 3}, []byte{0, 1}, []byte{1, 0}, []byte{3, 1})
	b := specOf(f, "", "x: {type: i32, shape: [2, 3], role: in, format: csr}").Buffers[0]
	f.Fuzz(func(t *testing.T, layout string, shape, major, minor, values []byte) {
		array := func(data []byte) string {
			return vector(plan.I32, convertAll(data, func(v byte) uint64 { return uint64(int8(v)) })...)
		}
		file := npzOf(t, map[string]string{
			"format": npyFile(1, "'|S3'", "False", "()", layout), "shape": array(shape), "data": array(values),
			"indptr": array(major), "row": array(major), "indices": array(minor), "col": array(minor),
		})
		if m, err := decodeNPZ(strings.NewReader(file), int64(len(file)), "", b); err == nil && m.ValidateSparse() != nil {
			t.Errorf("%s is malformed", show(m))
		}
	})
}
