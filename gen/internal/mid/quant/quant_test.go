package quant_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/front/check"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
)

// firstShader compiles a statement on stacked weights, and returns the main function of its best variant.
func firstShader(t *testing.T, typ, length, rest string) (schedule.Variant, string) {
	t.Helper()
	spec, err := check.Load("test.yaml", fmt.Appendf(nil, `
dims: {M: 8192, K: %s}
params: {l: i32}
buffers:
  w: {type: %s, shape: [2, M, K], role: in}
  v: {type: %[2]s, shape: [2, M, K], role: in}
  x: {type: f32, shape: [512, K], role: in}
  y: {type: f32, shape: [512, M], role: state}
%s`, length, typ, rest))
	if err != nil {
		t.Fatal(err)
	}
	result, err := compile.Spec(spec, compile.Options{Verify: true})
	if err != nil {
		t.Fatal(err)
	}
	_, main, _ := strings.Cut(result.Shaders[0].GLSL, "void main")
	return result.Single.Kernels[0].Variants[0], main
}

func count(code, pattern string) int { return len(regexp.MustCompile(pattern).FindAllString(code, -1)) }

// decoded counts the integers that code turns into floats, and the f16s that it reads. Each mask for two nibbles makes two integers of f16s.
func decoded(code string) (numbers, halves int) {
	nibbles := 2 * count(code, fmt.Sprintf(`& (%d|%d)u`, 0x000f000f, 0x00f000f0))
	return count(code, `uintBitsToFloat`) + nibbles, count(code, `unpackHalf2x16`) - nibbles
}

// Each case has what a lane does in one pass.
func TestWeightsShareTheirLoads(t *testing.T) {
	const (
		one   = "rules:\n  r: y[0, i] = sum(w[l, i, k] * x[0, k] for k)"
		two   = "rules:\n  r: y[0, i] = sum(w[l, i, k] * x[0, k] for k) * sum(v[l, i, k] * x[0, k] for k)"
		few   = "rules:\n  r: y[t, i] = sum(w[l, i, k] * x[t, k] for k) for t in 3"
		heads = "rules:\n  r: y[0, i] = sum(w[l, i, 64*h + d] * x[1, 64*h + d] for h in K/64, d in 64)"
	)
	for _, test := range []struct {
		typ, length, rest       string
		weights, words, vectors int
	}{
		{"q8_0", "8192", one, 64, 32, 2},
		{"q4_0", "8192", one, 128, 32, 4},
		{"q4_k", "8192", one, 128, 8, 8},
		{"q6_k", "8192", one, 256, 88, 16},
		{"q6_k", "8192", few, 128, 52, 24},
		{"q4_k", "8192", two, 128, 8, 8},
		{"q4_k", "8192", few, 128, 8, 24},
		{"q4_k", "8192", heads, 128, 8, 8},
		{"q4_k", "dynamic", few, 128, 8, 24},
		{"q4_0", "dynamic", one, 128, 40, 4},
		{"q4_0", "dynamic", one + "\nrequire: [K % 64 == 0]", 128, 32, 4},
	} {
		_, code := firstShader(t, test.typ, test.length, test.rest)
		words, vectors := count(code, `= [wv](_quads)?(_\d+)?\[`), count(code, `= x(_quads)?(_\d+)?\[`)
		if words != test.words || vectors != test.vectors {
			t.Errorf("%+v: loads the matrix %d times, and the vectors %d", test, words, vectors)
		}
		// Scales add a few numbers to the weights. The layer is tested for each result, and not for each weight.
		numbers, _ := decoded(code)
		fused, tests := count(code, `k_madd`), count(code, ` : 0\.0`)
		if numbers < test.weights || numbers > test.weights*5/4 || fused < test.weights*3/4 || tests > test.weights/2 {
			t.Errorf("%+v: %d numbers, %d multiply-adds and %d tests", test, numbers, fused, tests)
		}
	}
}

func TestProductsOfMatricesTakeTiles(t *testing.T) {
	for _, typ := range []string{"q8_0", "q4_0", "q4_k", "q6_k"} {
		variant, _ := firstShader(t, typ, "1024", "rules:\n  r: y[t, i] = sum(f16(w[l, i, k]) * f16(x[t, k]) for k)")
		if pattern := variant.Parts[0].Nest.Pattern; pattern != analysis.Product {
			t.Errorf("%s: got the pattern %s", typ, pattern)
		}
		// The four neighbours that a lane fetches share their one or two f16s.
		variant, code := firstShader(t, typ, "1024", "rules:\n  r: y[t, i] = sum(w[l, i, k] * x[t, k] for k)")
		numbers, halves := decoded(code)
		if _, tiled := variant.Parts[0].Tiling.(schedule.Contraction); !tiled || halves == 0 || 3*halves > numbers {
			t.Errorf("%s: %d f16s for %d numbers in %s", typ, halves, numbers, variant)
		}
	}
}
