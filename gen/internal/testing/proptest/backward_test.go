package proptest_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
)

// backwardBuffers is for N queries and M keys of K elements.
const backwardBuffers = `
  q: {type: narrow, shape: [2, N, K], role: in}
  key: {type: narrow, shape: [2, M, K], role: in}
  v: {type: narrow, shape: [2, M, K], role: in}
  dy: {type: narrow, shape: [2, N, K], role: in}
  bias: {type: f32, shape: [N, M], role: in}
  y: {type: f32, shape: [2, N, K], role: out}
  dq: {type: f32, shape: [2, N, K], role: out}
  dk: {type: f32, shape: [2, M, K], role: out}
  dv: {type: f32, shape: [2, M, K], role: out}
`

// rescued is a multiple of a seed, or 0 where a seed of 0 has met an infinity or a NaN.
func rescued(seed, by string) string {
	return fmt.Sprintf("select(%s == 0 && isnan(%[1]s %s), 0, %[1]s %s)", seed, by)
}

// dividedLast is an attention that divides its sums by their totals, and its backward pass for a seed. The sums have the ranges keys and queries.
func dividedLast(score, seed, keys, queries string) string {
	return strings.Join([]string{
		"s[h, i, j] = " + score + softmax + "u[h, i, e] = sum(p[h, i, j] * v[h, j, e] for j); z[h, i] = sum(p[h, i, j] for j)",
		"y[h, i, e] = u[h, i, e] / z[h, i]; g[h, i, e] = " + seed,
		"dt[h, i, e] = " + rescued("g[h, i, e]", "/ z[h, i]"),
		"dz[h, i] = -sum(" + rescued("g[h, i, e]", "* u[h, i, e] / z[h, i] / z[h, i]") + " for e)",
		"dv[h, j, e] = sum(dt[h, i, e] * p[h, i, j] for " + queries + ")",
		"dp[h, i, j] = sum(dt[h, i, e] * v[h, j, e] for e); dp[h, i, j] += dz[h, i]",
		"ds[h, i, j] = " + rescued("dp[h, i, j]", "* p[h, i, j]"),
		"dq[h, i, d] = sum(ds[h, i, j] / 4 * key[h, j, d] for " + keys + ")",
		"dk[h, j, d] = sum(ds[h, i, j] / 4 * q[h, i, d] for " + queries + ")",
	}, "; ")
}

const (
	causalScore   = "select(j <= i, " + dot + " / 4, -inf)"
	seed          = "dy[h, i, e]"
	differentiate = "; loss = sum(y * dy); dq, dk, dv = grad(loss, q, key, v)"
	// conditioned has its heads second, and a first row without keys.
	conditioned = "s[i, h, j] = " + dot + " / 4; top[i, h] = max(s[i, h, j] for j if j < i); p[i, h, j] = exp(s[i, h, j] - top[i, h]); " +
		"u[h, i, e] = sum(p[i, h, j] * v[h, j, e] for j if j < i) / sum(p[i, h, j] for j if j < i); y[h, i, e] = select(i > 0, u[h, i, e], 0)"
	// dividedFirst normalises its weights, and has no use for its result.
	dividedFirst = "s[h, i, j] = " + causalScore + softmax + "z[h, i] = sum(p[h, i, j] for j); w[h, i, j] = p[h, i, j] / z[h, i]; y = 0; " +
		"dv[h, j, e] = sum(w[h, i, j] * dy[h, i, e] for i); dw[h, i, j] = sum(dy[h, i, e] * v[h, j, e] for e); " +
		"c[h, i] = sum(dw[h, i, j] * w[h, i, j] for j); ds[h, i, j] = select(j <= i, w[h, i, j] * (dw[h, i, j] - c[h, i]), 0); " +
		"dq[h, i, d] = sum(ds[h, i, j] * key[h, j, d] for j); dk[h, j, d] = sum(ds[h, i, j] * q[h, i, d] for i)"
	// sharedKeys has both heads take the first one's keys, and is given its rows' shifts.
	sharedKeys = "s[h, i, j] = sum(q[h, i, d] * key[0, j, d] for d); p[h, i, j] = exp(s[h, i, j] / 4 - bias[i, h + 1]); y = 0; " +
		"ds[h, i, j] = p[h, i, j] * sum(dy[h, i, e] * v[0, j, e] for e); dq[h, i, d] = sum(ds[h, i, j] * key[0, j, d] for j) / 64; " +
		"k1[j, d] = sum(ds[h, i, j] * q[h, i, d] for h, i) / 64; v1[j, e] = sum(p[h, i, j] * dy[h, i, e] for i, h) / 64; dk = k1; dv = v1"
)

var backwardCases = []struct {
	name, statements string
	dims             shape
	// fixed makes K a constant, so that the rows' factors can stay in registers.
	fixed bool
	// spoilt names an input whose last element is infinite.
	spoilt string
	// rounds allows for weights that are rounded at another scale than the reference's.
	rounds bool
	// usual has the case run without -long.
	usual bool
}{
	{name: "causal", statements: dividedLast(causalScore, seed, "j if j <= i", "i if j <= i"), dims: shape{70, 67, 32}, fixed: true},
	{name: "any depth", statements: dividedLast(causalScore, seed, "j", "i"), dims: shape{67, 131, 19}},
	{name: "ranges", statements: dividedLast(causalScore, seed, "j in min(i + 1, M)", "i in range(j, N)"), dims: shape{75, 70, 128}, fixed: true},
	{name: "tiny", statements: dividedLast(dot+" / 4", seed+" * (1e-30 * f32(i + 1))", "j", "i") + "; dq *= 1e28; dk *= 1e28; dv *= 1e28", dims: shape{40, 70, 64}, fixed: true},
	{name: "growing", statements: dividedLast(dot+" / 4", seed+" * exp2(f32(i - N))", "j", "i"), dims: shape{110, 40, 32}, fixed: true},
	{name: "skipped tiles", statements: dividedLast("select(j / 32 != 1 && i / 32 != 2 || j == 0, "+dot+" / 4 + bias[i, j], -inf)", seed, "j", "i"), dims: shape{100, 72, 40}, fixed: true},
	{name: "unseeded row", statements: dividedLast("select(j < i, "+dot+" / 4, -inf)", seed+" * f32(min(i, 1))", "j if j < i", "i if j < i"), dims: shape{20, 40, 32}, fixed: true},
	{name: "rescued row", statements: dividedLast(dot+" / f32(i)", seed+" * f32(min(i, 1))", "j", "i") + "; dv = 0", dims: shape{20, 40, 32}, fixed: true, usual: true},
	{name: "infinite seed", statements: dividedLast(causalScore, seed, "j if j <= i", "i if j <= i"), dims: shape{20, 40, 32}, fixed: true, spoilt: "dy"},
	{name: "divided first", statements: dividedFirst, dims: shape{70, 40, 64}, fixed: true},
	{name: "grad", statements: "s[h, i, j] = " + causalScore + mix + differentiate, dims: shape{70, 67, 128}, fixed: true},
	{name: "grad of shared heads", statements: strings.NewReplacer("key[h,", "key[h / 2,", "v[h,", "v[h / 2,").Replace("s[h, i, j] = "+dot+" / 4"+mix) + differentiate, dims: shape{33, 70, 64}, fixed: true},
	{name: "grad of the library", statements: "y = nn.causal_attention(q, key, v)" + differentiate, dims: shape{70, 67, 48}},
	{name: "grad under a condition", statements: conditioned + differentiate, dims: shape{20, 40, 32}, fixed: true, usual: true},
	{name: "rounded", statements: strings.Replace(dividedLast(causalScore, seed, "j", "i"), "dt[h, i, e] * p[h, i, j]", "dt[h, i, e] * narrow(exp(s[h, i, j] - max(s[h, i, t] for t)))", 1),
		dims: shape{40, 70, 32}, fixed: true, rounds: true},
	{name: "shared keys", statements: sharedKeys, dims: shape{40, 70, 32}, fixed: true},
}

// TestAttentionBackward has the sums of a backward pass compute their scores. It forces each kind that can.
func TestAttentionBackward(t *testing.T) {
	if !forcesAll() {
		t.Skip("it takes minutes, and runs with -schedules")
	}
	runner := newRunner(t)
	for _, factors := range []string{"f32", "f16", "bf16"} {
		t.Run(factors, func(t *testing.T) {
			wanted := onAnyDevice
			if factors != "f32" {
				skipWithoutMatrices(t, runner, factors)
				wanted = schedule.Kind.OnMatrixUnits
			}
			for _, test := range backwardCases {
				if !test.usual && !*long && !filtered() {
					continue
				}
				t.Run(test.name, func(t *testing.T) {
					t.Parallel()
					source, dims := "imports: [nn]\n"+narrowSource(backwardBuffers, test.statements, factors), test.dims[:]
					if test.fixed {
						source, dims = strings.Replace(source, "K: dynamic", fmt.Sprint("K: ", dims[2]), 1), dims[:2]
					}
					c := seededCase(t, source, dims, []uint64{0})
					if test.spoilt != "" {
						spoil(t, c, c.Inputs.Buffers[test.spoilt], math.Inf(1))
					}
					if test.rounds {
						c.Tolerance.Absolute += map[string]float64{"f16": 0x1p-9, "bf16": 0x1p-6}[factors]
					}
					ran, err := runner.CheckWith(t.Context(), c, nil, compile.Options{})
					mixes := slices.DeleteFunc(slices.Clone(ran), func(v schedule.Variant) bool { return !attends(v) || !wanted(v.Kind) })
					if err != nil || len(mixes) < 3 {
						t.Fatalf("got the error %v and the variants %v, want three attentions or more", err, ran)
					}
					forceEach(t, runner, c, wanted)
				})
			}
		})
	}
}
