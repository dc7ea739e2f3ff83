package datafile

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/internal/sample"
	"github.com/kiln/kiln/runtime/plan"
)

var ggmlNumbers = map[plan.Type]uint32{plan.F32: 0, plan.Q4_0: 2, plan.Q8_0: 8, plan.Q4_K: 12, plan.Q6_K: 14}

// ggufOf returns a file with the matrix w.
func ggufOf(t *testing.T, w *tensor.Tensor) string {
	extents := []uint64{uint64(w.Shape[1]), uint64(w.Shape[0])}
	return "GGUF" + littleEndian(t, uint32(3), []uint64{1, 0, 1}, byte('w'), uint32(2), extents, ggmlNumbers[w.Type], uint64(0), [31]byte{}) + string(w.Data)
}

// loadMatrix returns the buffer x of a type, with dynamic rows of 512, after the argument x=value.
func loadMatrix(t *testing.T, typ plan.Type, value string) (*tensor.Tensor, error) {
	l := NewLoader(specOf(t, "dims: {N: dynamic}", fmt.Sprintf("x: {role: in, type: %v, shape: [N, 512]}", typ)))
	if err := l.Argument("x=" + value); err != nil {
		return nil, err
	}
	in, err := l.Inputs()
	return in.Buffers["x"], err
}

// Tensor.At, with which the reference reads blocks, shares no code with the decoding of package modelfile.
func TestQuantisedTensors(t *testing.T) {
	for _, typ := range []plan.Type{plan.Q8_0, plan.Q4_0, plan.Q4_K, plan.Q6_K} {
		w := &tensor.Tensor{Type: typ, Shape: []int{3, 512}, Data: sample.NewSource(sample.Integers{}).Array(typ, 3*512)}
		raw := "w." + typ.String()
		writeFiles(t, map[string]string{"m.gguf": ggufOf(t, w), "m.gguf.gz": gzipped(t, ggufOf(t, w)), raw: string(w.Data), "w.bin": string(w.Data)})
		for _, value := range []string{"m.gguf", "m.gguf.gz:w", raw, "w.bin"} {
			if got, err := loadMatrix(t, typ, value); err != nil || !slices.Equal(got.Shape, w.Shape) || !slices.Equal(got.Data, w.Data) {
				t.Errorf("%s as %v differs; %v", value, typ, err)
			}
		}
		for _, float := range []plan.Type{plan.F16, plan.BF16, plan.F32, plan.F64} {
			got, err := loadMatrix(t, float, "m.gguf:w")
			if err != nil {
				t.Fatal(err)
			}
			for i := range w.Len() {
				if want := tensor.FromFloat(float, tensor.Float(typ, w.At(i))); got.At(i) != want {
					t.Fatalf("element %d of %v as %v is %#x, want %#x", i, typ, float, got.At(i), want)
				}
			}
		}
	}
}

func TestQuantisedRefusals(t *testing.T) {
	writeFiles(t, map[string]string{
		"q4_k.gguf": ggufOf(t, tensor.New(plan.Q4_K, 1, 512)), "f32.gguf": ggufOf(t, tensor.New(plan.F32, 1, 512)), "short.gguf": ggufOf(t, tensor.New(plan.Q4_0, 1, 32)),
		"a.npy": vector(plan.F32, 0), "a.csv": "1", "a.mtx": "", "a.npz": "", "a.safetensors": "",
		"a.q4_k": "", "a.f32": "", "part.bin": strings.Repeat("\x00", 19), "block.bin": strings.Repeat("\x00", 18),
	})
	const advice = "kiln does not quantise; give it a Q4_0 tensor of a .gguf file"
	for value, want := range map[string]string{
		"a.npy": advice, "a.csv": advice, "a.mtx": advice, "a.npz": advice, "a.safetensors:w": advice,
		"q4_k.gguf":  `tensor "w": found type Q4_K, want q4_0`,
		"f32.gguf":   `tensor "w": found type F32, want q4_0`,
		"short.gguf": "found shape [1, 32], want [1, 512]",
		"a.q4_k":     "its name says that it holds q4_k, want q4_0",
		"a.f32":      "its name says that it holds f32, want q4_0",
		"part.bin":   "found 19 raw bytes, want a multiple of 18",
		"block.bin":  "32 elements (18 bytes)",
	} {
		_, err := loadMatrix(t, plan.Q4_0, value)
		expect(t, fmt.Sprint(err), want)
	}
	_, err := loadMatrix(t, plan.I32, "q4_k.gguf")
	expect(t, fmt.Sprint(err), "found type Q4_K, want i32")
	l := NewLoader(specOf(t, "", "x: {role: in, type: q4_0, shape: [32]}"))
	expect(t, fmt.Sprint(l.JSON([]byte(`{"x": {"shape": [32], "data": [1]}}`))), advice)
}
