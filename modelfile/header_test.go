package modelfile

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/kiln/kiln/runtime/plan"
)

// describe lists a file's tensors with their bytes, or gives the error.
func describe(file string) string {
	f, err := Parse([]byte(file))
	if err != nil {
		return "error: " + err.Error()
	}
	var text strings.Builder
	for _, t := range f.tensors {
		fmt.Fprintf(&text, "%s %s %v %v %q; ", t.Name, t.TypeName, t.Type, t.Shape, file[t.offset:t.offset+t.size])
	}
	return text.String()
}

func u32(v uint32) string      { return string(binary.LittleEndian.AppendUint32(nil, v)) }
func u64(v uint64) string      { return string(binary.LittleEndian.AppendUint64(nil, v)) }
func sized(text string) string { return u64(uint64(len(text))) + text }

const pair = `"a":{"dtype":"I16","shape":[2,1],"data_offsets":[0,4]}`

var safetensorsCases = map[string]string{
	sized(`{"__metadata__":{"shape":"pt"},"b":{"dtype":"BF16","shape":[],"data_offsets":[4,6]},`+pair+`}  `) + "abcdef": `b BF16 bf16 [] "ef"; a I16 i16 [2 1] "abcd"; `,
	sized(`{"e":{"dtype":"F32","shape":[5,0],"data_offsets":[0,0]}}`):                                                   `e F32 f32 [5 0] ""`,
	sized(`{"q":{"dtype":"F8_E5M2","shape":[1],"data_offsets":[4,5]},`+pair+`}`) + "abcde":                              `q F8_E5M2 invalid [1] ""; a I16`,

	sized("{"+pair+"}") + "abc":           `tensor "a": its I16 elements of shape [2 1] end past the end`,
	sized("{"+pair+","+pair+"}") + "abcd": `tensor "a": the header lists it twice`,
	sized("{"+pair+`,"b":{"dtype":"U8","shape":[1],"data_offsets":[3,4]}}`) + "abcd":     `tensor "b": its bytes overlap those of "a"`,
	sized(`{"a":{"dtype":"U8","shape":[2],"data_offsets":[0,4]}}`) + "abcd":              "data_offsets are 0 and 4, but its U8 elements of shape [2] take 2 bytes",
	sized(`{"a":{"dtype":"U8","shape":[-1],"data_offsets":[0,4]}}`):                      `tensor "a": want a dtype`,
	sized(`{"a":{"dtype":"U8","data_offsets":[0,1]}}`) + "a":                             `tensor "a": want a dtype`,
	sized(`{"a":{"dtype":"U8","shape":[4294967296],"data_offsets":[0,0]}}`):              "the extent 4294967296 is past the limit",
	sized(`{"a":{"dtype":"U8","shape":[65536,65536,65536,65536],"data_offsets":[0,0]}}`): "past the end",
	sized("{"+pair+"}a") + "bcde":                                                        "its length may be wrong",
	sized("{"+pair) + "abcd":                                                             "not valid JSON",
	u64(1<<63) + "{}":                                                                    "past the limit",
	u64(3) + "{}":                                                                        "cut off",
	"":                                                                                   "cut off",
	"version https://git-lfs.github.com/spec/v1":                                         "Git LFS pointer",
	"<!DOCTYPE html>":                                                                    "want the header of a GGUF or safetensors file",
}

// gguf returns a file whose data starts at a multiple of 64.
func gguf(pairs, entries []string, data string) string {
	pairs = append(pairs, sized(alignmentKey)+u32(4)+u32(64))
	header := "GGUF" + u32(3) + u64(uint64(len(entries))) + u64(uint64(len(pairs))) + strings.Join(pairs, "") + strings.Join(entries, "")
	return header + strings.Repeat("\x00", -len(header)&63) + data
}

func entry(name string, typ uint32, offset uint64, extents ...uint64) string {
	text := sized(name) + u32(uint32(len(extents)))
	for _, extent := range extents {
		text += u64(extent)
	}
	return text + u32(typ) + u64(offset)
}

var wholeGGUF = gguf([]string{
	sized("name") + u32(8) + sized("tiny"),
	sized("scores") + u32(9) + u32(6) + u64(2) + "12345678",
	sized("nested") + u32(9) + u32(9) + u64(1) + u32(8) + u64(2) + sized("a") + sized("bc"),
}, []string{entry("q", 8, 0, 32), entry("w", 24, 64, 3, 2)}, strings.Repeat("q", 64)+"abcdef")

var ggufCases = map[string]string{
	wholeGGUF: `q Q8_0 q8_0 [32] "` + strings.Repeat("q", 34) + `"; w I8 i8 [2 3] "abcdef"; `,
	"GGUF" + u32(2) + u64(1) + u64(0) + entry("w", 1, 0, 1) + "padding" + "ab": `w F16 f16 [1] "ab"`,

	gguf(nil, []string{entry("w", 99, 0, 1)}, ""):                                   "w ggml type 99 invalid",
	gguf(nil, []string{entry("w", 0, 0, 2)}, "abcd"):                                `tensor "w": its F32 elements of shape [2] end past the end`,
	gguf(nil, []string{entry("w", 0, 1<<64-64, 1)}, "abcd"):                         "past the end",
	gguf(nil, []string{entry("w", 24, 1, 1)}, "abcd"):                               "not a multiple of the alignment",
	gguf(nil, []string{entry("w", 24, 0, 1), entry("v", 24, 0, 1)}, "a"):            "overlap",
	gguf(nil, []string{sized("w") + u32(1<<31)}, ""):                                `tensor "w": 2147483648 axes are past the limit`,
	gguf(nil, []string{u64(1 << 40)}, ""):                                           "a name of 1099511627776 bytes",
	gguf([]string{sized("k") + u32(9) + u32(12) + u64(1<<61)}, nil, ""):             `metadata "k": the file ends inside its header`,
	gguf([]string{sized("k") + u32(13)}, nil, ""):                                   "unknown type 13",
	gguf([]string{sized("k") + u32(9) + strings.Repeat(u32(9)+u64(1), 9)}, nil, ""): "nest past the limit",
	"GGUF" + u32(3) + u64(0) + u64(1) + sized(alignmentKey) + u32(4) + u32(0):       "must be a positive uint32",
	"GGUF" + u32(3) + u64(1<<60) + u64(0):                                           "tensors are past the limit",
	"GGUF" + u32(3) + u64(0) + u64(1<<60):                                           "keys are past the limit",
	"GGUF" + u32(1):                                                                 "version 1",
	"GGUF\x00\x00\x00\x03":                                                          "big-endian",
	gguf(nil, []string{entry("w", 13, 0, 256)}, ""):                                 "w Q5_K invalid",
	gguf(nil, []string{entry("w", 12, 0, 32, 8)}, strings.Repeat("q", 144)):         `tensor "w": its shape [8 32] must end in a multiple of 256`,
	gguf(nil, []string{entry("w", 2, 0)}, strings.Repeat("q", 18)):                  "must end in a multiple of 32",
	gguf(nil, []string{entry("w", 14, 0, 256, 2)}, strings.Repeat("q", 419)):        `tensor "w": its Q6_K elements of shape [2 256] end past the end`,
	gguf([]string{sized("k") + u32(0) + "a", sized("k") + u32(0) + "b"}, nil, ""):   `metadata "k": the header lists it twice`,
}

func expectAll(t *testing.T, cases map[string]string) {
	for file, want := range cases {
		if got := describe(file); !strings.Contains(got, want) {
			t.Errorf("%q:\ngot  %s\nwant %s", file, got, want)
		}
	}
}

func TestSafetensors(t *testing.T) { expectAll(t, safetensorsCases) }
func TestGGUF(t *testing.T)        { expectAll(t, ggufCases) }

func TestGGUFCutOffAnywhere(t *testing.T) {
	for end := range len(wholeGGUF) {
		if got := describe(wholeGGUF[:end]); !strings.Contains(got, "cut off") {
			t.Errorf("the first %d bytes give %s", end, got)
		}
	}
}

// Each tensor that is listed must have as many bytes as its shape says, and all that a file offers can be asked for.
func fuzz(f *testing.F, cases map[string]string) {
	for file := range cases {
		f.Add([]byte(file))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := Parse(data)
		if err != nil {
			return
		}
		for _, tensor := range file.Tensors() {
			raw, err := file.Bytes(tensor.Name, tensor.Type)
			if tensor.Type == 0 || tensor.Type == plan.Bool {
				continue
			}
			if count := countOf(tensor.Shape); err != nil || len(raw) != sizeOf(tensor.Type, count) || len(raw) > len(data) {
				t.Errorf("%+v gave %d bytes, %v", tensor, len(raw), err)
			} else if values, err := Read[float64](file, tensor.Name); tensor.Type.Value().IsFloat() && (err != nil || len(values) != count) {
				t.Errorf("%+v gave %d floats, %v", tensor, len(values), err)
			}
		}
		for _, key := range file.Keys() {
			if got := describeKey(file, key); strings.Contains(got, "cut off") || strings.Contains(got, "not found") {
				t.Errorf("%q gave %s", key, got)
			}
		}
	})
}

func FuzzSafetensors(f *testing.F) { fuzz(f, safetensorsCases) }
func FuzzGGUF(f *testing.F)        { fuzz(f, ggufCases) }
