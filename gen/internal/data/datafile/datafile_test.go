package datafile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/front/check"
	"github.com/kiln/kiln/gen/internal/ir"
)

// specOf returns a spec with the given sections and a buffer y that a rule writes.
func specOf(t testing.TB, sections string, buffers ...string) *ir.Spec {
	t.Helper()
	source := sections + "\nbuffers:\n  " + strings.Join(append(buffers, "y: {type: i32, role: out}"), "\n  ") + "\nrules:\n  main: y = 1\n"
	spec, err := check.Load("test.yaml", []byte(source))
	if err != nil {
		t.Fatalf("%v\n%s", err, source)
	}
	return spec
}

func show(t *tensor.Tensor) string {
	var text bytes.Buffer
	out := bufio.NewWriter(&text)
	EncodeJSON(out, t)
	out.Flush()
	return text.String()
}

// load gives a loader JSON objects and arguments, and describes its inputs or its error.
func load(spec *ir.Spec, sources ...string) string {
	l := NewLoader(spec)
	for _, source := range sources {
		var err error
		if strings.Contains(source, "=") {
			err = l.Argument(source)
		} else {
			err = l.JSON([]byte(source))
		}
		if err != nil {
			return "error: " + err.Error()
		}
	}
	in, err := l.Inputs()
	if err != nil {
		return "error: " + err.Error()
	}
	text := fmt.Sprint("dims ", in.Dims)
	for i, p := range spec.Params {
		text += fmt.Sprintf(" %s=%s", p.Name, AppendScalar(nil, p.Type, in.Params[i]))
	}
	for _, name := range slices.Sorted(maps.Keys(in.Buffers)) {
		text += " " + name + "=" + show(in.Buffers[name])
	}
	return text
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestValuesSurviveJSON(t *testing.T) {
	for typ, data := range map[string]string{
		"bool": "true, false, true",
		"i8":   "-128, 127, 0",
		"u16":  "65535, 0, 1",
		"i64":  "-9223372036854775808, 9007199254740993, 9223372036854775807",
		"u64":  "18446744073709551615, 9007199254740993, 0",
		"f16":  `65504, 5.960464477539063e-08, "NaN"`,
		"bf16": `3.140625, -0, "-Inf"`,
		"f32":  `0.10000000149011612, 3.4028234663852886e+38, "+Inf"`,
		"f64":  "0.1, 5e-324, 1e+300",
	} {
		object := `{"shape": [3], "data": [` + data + `]}`
		expect(t, load(specOf(t, "", "x: {type: "+typ+", shape: [3], role: in}"), `{"x": `+object+"}"), "x="+object)
	}
}

func TestWriteJSON(t *testing.T) {
	var text strings.Builder
	scalar, empty := tensor.New(specOf(t, "").Buffers[0].Type), tensor.New(specOf(t, "").Buffers[0].Type, 2, 0)
	if err := WriteJSON(&text, tensor.Outputs{{Name: "b", Tensor: scalar}, {Name: "a", Tensor: empty}}); err != nil {
		t.Fatal(err)
	}
	expect(t, text.String(), "{\n  \"b\": {\"shape\": [], \"data\": [0]},\n  \"a\": {\"shape\": [2, 0], \"data\": []}\n}\n")
}

func mixedSpec(t testing.TB) *ir.Spec {
	return specOf(t, "dims: {N: dynamic, Pair: 2}\nparams: {eps: {type: f32, default: 0.5}, on: {type: bool, default: false}}",
		"x: {type: u8, shape: [N], role: in}", "s: {type: f16, role: state}", "A: {type: f32, shape: [N, Pair], role: in, format: csr}")
}

const (
	goodX = `"x": {"shape": [1], "data": [7]}`
	goodA = `"A": {"shape": [1, 2], "ptr": [0, 1], "col": [1], "data": [3]}`
	good  = "{" + goodX + ",\n" + goodA + "}"
)

var jsonCases = map[string]string{
	good: `dims [1] eps=0.5 on=false A=` + goodA[5:] + ` x=` + goodX[5:],
	"\ufeff\r\n" + strings.ReplaceAll(good, "\n", " \r\n\r\n"):  "dims [1]",
	`{"eps": "-Inf", "on": true, "s": 0.1, "N": 1, ` + good[1:]: `eps="-Inf" on=true`,
	`{` + goodX + `, "A": {"shape": [1, 2], "data": [0, 3]}}`:   `A=` + goodA[5:],
	`{"x": {"shape": [1], "data": [7.0]}, ` + goodA + `}`:       `x=` + goodX[5:],
	`{` + goodX + `}`:                                                  "no data for the in buffer A (f32, shape [N, 2])",
	`{"N": 2, ` + good[1:]:                                             "buffer x (u8): found shape [1], want [2]; N is 2 as given",
	`{"Pair": 3, ` + good[1:]:                                          "dim Pair: found 3, but the spec makes it 2",
	`{"x": {"shape": [0], "data": []}, ` + goodA + `}`:                 "found shape [1, 2], want [0, 2]; N is 0 from buffer x",
	`{"x": {"shape": [1, 1], "data": [1]}}`:                            "buffer x (u8): found shape [1, 1], want [N]",
	`{"x": {"shape": [2], "data": [1]}}`:                               "found 1 elements of data, want 2",
	`{"x": {"shape": [2000000000, 2000000000], "data": []}}`:           "found 0 elements",
	`{"x": {"shape": [-1], "data": []}}`:                               `shape[0]: found "-1"`,
	`{"x": {"shape": [2], "data": [1, 256]}}`:                          `buffer x (u8): data[1]: "256" is out of range`,
	`{"x": {"shape": [1], "data": [0.5]}}`:                             "not an integer",
	`{"x": {"shape": [1], "data": [null]}}`:                            `"null" is not a number`,
	`{"x": {"shape": [1], "data": ["1"]}}`:                             "take quotes",
	`{"x": {"shape": [1], "data": [[1]]}}`:                             "want a flat list",
	`{"x": {"data": [1]}}`:                                             "a key is missing",
	`{"x": {"Shape": [1]}}`:                                            `unknown key "Shape"`,
	`{"x": [1]}`:                                                       `want {"shape"`,
	`{"A": {"shape": [1, 2], "ptr": [0, 1], "col": [2], "data": [3]}}`: "buffer A (f32): invalid sparse matrix: col[0] is 2",
	`{"A": {"shape": [1, 2], "ptr": [0, 1], "data": [3]}}`:             "both ptr and col",
	`{"s": 1e9}`:           "buffer s (f16): \"1e+09\" is out of range",
	`{"eps": [1]}`:         "want a bare value",
	`{"on": 2}`:            "neither true nor false",
	`{"eps": 1, "eps": 2}`: `"eps" is repeated`,
	`{"X": 1}`:             `unknown input "X": the spec takes x, s, A, eps, on, N`,
	`{"y": 1}`:             "buffer y takes no input",
	"{\"s\": NaN,\n\"eps\": -Infinity, \"on\": x}": "line 2, column 25: invalid character 'x'",
	`{"eps": nan}`:  "write NaN, Infinity or -Infinity",
	`{"a\"NaN": 1}`: `unknown input "a\"NaN"`,
	`{"N": NaN}`:    "want an extent",
	`{"eps": -Infinity, "s": NaN, ` + good[1:]:                        `eps="-Inf" on=false A=` + goodA[5:] + ` s={"shape": [], "data": ["NaN"]}`,
	`{` + goodX + `, "A": {"shape": [1, 2], "data": [Infinity,NaN]}}`: `"data": ["+Inf", "NaN"]`,
	`{"eps": 1,}`:      "no comma after the last",
	good[:20]:          "cut off",
	good + good:        "after top-level value",
	"```json\n{}\n```": "line 1, column 1: invalid character",
	"[]":               "want a JSON object",
	" ":                "empty",
}

func TestJSON(t *testing.T) {
	spec := mixedSpec(t)
	for text, want := range jsonCases {
		expect(t, load(spec, text), want)
	}
}

func TestDimsAreInferred(t *testing.T) {
	writeFiles(t, map[string]string{"twelve": "abcdefghijkl", "none": ""})
	for _, test := range []struct{ shape, sources, want string }{
		{"[N + 1, M]", "x=twelve M=3", "dims [3 3]"},
		{"[N, N + 1]", "x=twelve M=1", "dims [3 1]"},
		{"[2, N * M]", "x=twelve Next=3", "dims [2 3]"},
		{"[20 - N, M]", "x=twelve M=1", "dims [8 1]"},
		{"[N * M, N]", `{"x":{"shape":[2,1],"data":[1,2]}}`, "dims [1 2]"},
		{"[N, M]", "x=none M=4", `dims [0 4] x={"shape": [0, 4]`},
		{"[N - 1, M]", "x=none M=4", "dims [1 4]"},
		{"[N / 2, M]", "x=twelve M=1", "dim N does not follow from the inputs: buffer x has 12 elements (12 bytes) for its shape [N / 2, M]"},
		{"[N, M]", "x=twelve M=5", "no single value fits; give it as N=VALUE"},
		{"[N, M]", "x=twelve M=5 N=2", "found 12 elements (12 bytes), want 10 for shape [2, 5]"},
		{"[N / M]", "x=twelve N=12 M=0", "the divisor M is 0"},
		{"[N]", "x=twelve", "dim M does not follow from the inputs; give it as M=VALUE"},
	} {
		spec := specOf(t, "dims: {N: dynamic, M: dynamic, Next: N + 1}", "x: {type: u8, shape: "+test.shape+", role: in}")
		expect(t, load(spec, strings.Fields(test.sources)...), test.want)
	}
}

// writeFiles moves the test to a folder that has the given files.
func writeFiles(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, data := range files {
		if err := os.WriteFile(name, []byte(data), 0o666); err != nil {
			t.Fatal(err)
		}
	}
}

func TestFiles(t *testing.T) {
	const market = "%%MatrixMarket matrix coordinate real general\n"
	array := npyFile(1, "'<i2'", "False", "(2,)", "\x01\x00\xff\xff")
	writeFiles(t, map[string]string{
		"raw": "\x01\x00\xff\xff", "odd": "abc", "a.NPY": array, "renamed": array,
		"column.mtx": market + "2 1 1\n2 1 -1\n", "big.mtx": market + "1 1 1\n1 1 40000\n", "huge.mtx": market + "1000000 1000000 0\n",
	})
	for _, test := range []struct{ buffer, value, want string }{
		{"type: i16, shape: [N]", "raw", `{"shape": [2], "data": [1, -1]}`},
		{"type: i16, shape: [N]", "a.NPY", `{"shape": [2], "data": [1, -1]}`},
		{"type: i16, shape: [N]", "column.mtx", `{"shape": [2], "data": [0, -1]}`},
		{"type: f16, shape: [N, 1]", "column.mtx", `{"shape": [2, 1], "data": [0, -1]}`},
		{"type: f32, shape: [N, 1], format: csr", "column.mtx", `{"shape": [2, 1], "ptr": [0, 0, 1], "col": [0], "data": [-1]}`},
		{"type: u32", "0xff", `{"shape": [], "data": [255]}`},
		{"type: i32", "raw", `{"shape": [], "data": [-65535]}`},
		{"type: i16, shape: [N]", "odd", "buffer x (i16): odd: found 3 raw bytes, want a multiple of 2"},
		{"type: i16, shape: [N]", "renamed", "must end in .npy"},
		{"type: bool, shape: [N]", "raw", "element 2 is 255"},
		{"type: i16, shape: [N]", "5", "takes a file"},
		{"type: i16, shape: [N]", "absent.npy", "no such file"},
		{"type: i16, shape: [N, N]", "big.mtx", `the entry (1, 1): "40000" is out of range`},
		{"type: f32, shape: [N, N]", "huge.mtx", "declare it with format: csr"},
		{"type: f32, shape: [N, N], format: csr", "raw", "not raw bytes"},
	} {
		spec := specOf(t, "dims: {N: dynamic}", "x: {role: in, "+test.buffer+"}")
		expect(t, load(spec, "N=2", "x="+test.value), test.want)
	}
}

func TestArguments(t *testing.T) {
	spec := specOf(t, "params: {steps: i32}", "x: {type: u8, role: in}")
	expect(t, load(spec, `{"steps": 1, "x": 2}`, "steps=-3"), "steps=-3")
	expect(t, load(spec, "x=2"), "no value for the param steps (i32)")
	expect(t, load(spec, "steps=many"), `param steps (i32): "many" is not a number`)
	l := NewLoader(spec)
	for _, argument := range []string{"steps", "steps=", "=1"} {
		if err := l.Argument(argument); !errors.Is(err, ErrArgument) {
			t.Errorf("%s: got %v, want ErrArgument", argument, err)
		}
	}
	if err := l.Argument("steps=1"); err != nil {
		t.Fatal(err)
	}
	if in, err := l.Partial(); err != nil || len(in.Buffers) != 0 {
		t.Errorf("Partial gives %v, %v; want no buffers and no error", in.Buffers, err)
	}
}

// Whatever JSON is accepted must be accepted again, with the same meaning, once written out.
func FuzzJSON(f *testing.F) {
	for text := range jsonCases {
		f.Add([]byte(text))
	}
	spec := mixedSpec(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		l := NewLoader(spec)
		if l.JSON(data) != nil {
			return
		}
		in, _ := l.Partial()
		for name, buffer := range in.Buffers {
			again, err := DecodeJSON([]byte(show(buffer)), buffer.Type)
			if err != nil || show(again) != show(buffer) {
				t.Errorf("%s is %s and does not read back: %v", name, show(buffer), err)
			}
		}
	})
}
