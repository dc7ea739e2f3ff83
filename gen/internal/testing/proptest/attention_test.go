package proptest_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/testing/proptest"
)

// attentionBuffers is for N queries and M keys of K elements.
const attentionBuffers = `
  q: {type: narrow, shape: [2, N, K], role: in}
  key: {type: narrow, shape: [2, M, K], role: in}
  v: {type: narrow, shape: [2, M, K], role: in}
  few: {type: f32, shape: [2, 3, K], role: in}
  bias: {type: f32, shape: [N, M], role: in}
  scores: {type: f32, shape: [2, 3, M]}
  y: {type: f32, shape: [2, N, K], role: out}
  z: {type: f32, shape: [2, 3, K], role: out}
  peak: {type: f32, shape: [2, N], role: out}
`

const (
	dot     = "sum(q[h, i, d] * key[h, j, d] for d)"
	softmax = "; p[h, i, j] = exp(s[h, i, j] - max(s[h, i, t] for t)); "
	mix     = softmax + "y[h, i, e] = sum(p[h, i, j] * v[h, j, e] for j) / sum(p[h, i, j] for j)"
	window  = "s[h, i, j] = " + dot + "; top[h, i] = max(s[h, i, j] for j if j < i && j > i - 9); " +
		"y[h, i, e] = sum(exp(s[h, i, j] - top[h, i]) * v[h, j, e] for j if j < i && j > i - 9)"
	// peaked also shows each row's maximum. Only some rows take the last key.
	peaked = "s[h, i, j] = select(j < i + 60, " + dot + ", -inf)" + mix + "; peak[h, i] = max(s[h, i, t] for t)"
)

var attentionCases = []struct {
	name, statements string
	dims             shape
	// fixed makes K a constant, so that queries can stay in registers.
	fixed bool
	// spoilt names an input whose last element is special.
	spoilt  string
	special float64
	// rounds allows for weights that are rounded at another scale than the reference's.
	rounds bool
}{
	{name: "causal", statements: "s[h, i, j] = select(j <= i, " + dot + ", -inf)" + mix, dims: shape{67, 131, 19}},
	{name: "rounded", statements: "s[h, i, j] = " + dot + " + select(bias[i, j] > 0.2 && j / 64 != 1 && i != 3, bias[i, j], -inf)" + softmax +
		"w[h, i, j] = narrow(p[h, i, j] / sum(p[h, i, t] for t)); y[h, i, e] = sum(w[h, i, j] * v[h, j, e] for j)", dims: shape{20, 136, 72}, rounds: true},
	{name: "window", statements: window, dims: shape{72, 70, 8}, spoilt: "v", special: math.Inf(1)},
	// All rows take all of the first tile of keys, and only the last row takes the infinity.
	{name: "prefix", statements: "s[h, i, j] = " + dot + "; top[h, i] = max(s[h, i, j] for j if j <= i + 130); " +
		"y[h, i, e] = sum(exp(s[h, i, j] - top[h, i]) * v[h, j, e] for j if j <= i + 130)", dims: shape{17, 147, 8}, spoilt: "v", special: math.Inf(1)},
	{name: "counted", statements: "s[h, i, j] = " + dot + "; p[h, i, j] = exp((s[h, i, j] - max(s[h, i, t] for t in passes)) / 2); " +
		"y[h, i, e] = sum(p[h, i, j] * v[h, j, e] for j in passes) / sum(p[h, i, j] for j in passes)", dims: shape{17, 21, 8}},
	{name: "cache", statements: "scores[h, i, j] = sum(few[h, i, d] * key[h, j, d] for d) for j in passes * 9; top[h, i] = max(scores[h, i, j] for j in passes * 9); " +
		"z[h, i, e] = sum(exp(scores[h, i, j] - top[h, i]) * v[h, j, e] for j in passes * 9)", dims: shape{1, 170, 12}, spoilt: "v", special: math.Inf(1)},
	{name: "wide heads", statements: "s[h, i, j] = select(j > i - 9, " + dot + " / 8, -inf)" + mix, dims: shape{75, 140, 128}, fixed: true},
	{name: "skipped tiles", statements: "s[h, i, j] = select(j / 64 != 1, " + dot + ", -inf)" + mix, dims: shape{20, 136, 40}, fixed: true},
	{name: "held window", statements: window, dims: shape{72, 70, 32}, fixed: true, spoilt: "v", special: math.Inf(1)},
	{name: "held and rounded", statements: "s[h, i, j] = select(j < i, " + dot + ", -inf)" + softmax +
		"y[h, i, e] = sum(narrow(p[h, i, j]) * v[h, j, e] for j) / sum(p[h, i, j] for j)", dims: shape{131, 140, 40}, fixed: true, rounds: true},
	{name: "NaN key", statements: peaked, dims: shape{20, 70, 32}, fixed: true, spoilt: "key", special: math.NaN()},
	{name: "infinite key", statements: peaked, dims: shape{20, 70, 32}, fixed: true, spoilt: "key", special: math.Inf(1)},
}

// Rows that go together must not take the guard of one that is past the end.
func TestDecodeOfRowsPastTheEnd(t *testing.T) {
	c := seededCase(t, narrowSource(attentionBuffers, attentionCases[0].statements, "f32"), []int{6, 9, 4}, []uint64{0})
	together := schedule.Choice{Kind: schedule.KindDecode, Invocations: 128, High: 4, Unroll: 1}
	ran, err := newRunner(t).CheckWith(t.Context(), c, nil, compile.Options{Prefer: func(k compile.Kernel) []compile.Preference {
		if !slices.Contains(k.Candidates(), together) {
			return nil
		}
		return []compile.Preference{{Choice: together}}
	}})
	if err != nil || ran[0].Choice != together {
		t.Errorf("got the error %v and the variants %v", err, ran)
	}
}

// TestAttention takes attentions in one pass, and with -schedules forces each kind that can.
func TestAttention(t *testing.T) {
	runner := newRunner(t)
	for _, factors := range []string{"f32", "f16", "bf16"} {
		t.Run(factors, func(t *testing.T) {
			wanted := onAnyDevice
			if factors != "f32" {
				skipWithoutMatrices(t, runner, factors)
				wanted = schedule.Kind.OnMatrixUnits
			}
			for _, test := range attentionCases {
				t.Run(test.name, func(t *testing.T) {
					t.Parallel()
					source, dims := narrowSource(attentionBuffers, test.statements, factors), test.dims[:]
					if test.fixed {
						source, dims = strings.Replace(source, "K: dynamic", fmt.Sprint("K: ", dims[2]), 1), dims[:2]
					}
					c := seededCase(t, source, dims, []uint64{18})
					if test.spoilt != "" {
						spoil(t, c, c.Inputs.Buffers[test.spoilt], test.special)
					}
					if test.rounds {
						c.Tolerance.Absolute += map[string]float64{"f16": 0x1p-10, "bf16": 0x1p-7}[factors]
					} else if factors == "f16" {
						// This tells weights in two factors from weights that have lost the second.
						c.Tolerance = proptest.Tolerance{Relative: 2e-5, Absolute: 2e-5}
					}
					ran, err := runner.CheckWith(t.Context(), c, nil, compile.Options{})
					if err != nil || !slices.ContainsFunc(ran, attends) {
						t.Fatalf("got the error %v and the variants %v, want one pass", err, ran)
					}
					if forcesAll() {
						forceEach(t, runner, c, wanted)
					}
				})
			}
		})
	}
}

func attends(v schedule.Variant) bool {
	return slices.Contains([]schedule.Kind{schedule.KindFragmentAttention, schedule.KindMatrixAttention, schedule.KindAttention, schedule.KindDecode}, v.Kind)
}

func spoil(t *testing.T, c *proptest.Case, values *tensor.Tensor, special float64) {
	values.Set(values.Len()-1, tensor.FromFloat(values.Type, special))
	var err error
	if c.Want, err = c.Reference(t.Context()); err != nil {
		t.Fatal(err)
	}
}
