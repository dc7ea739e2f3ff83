package proptest_test

import (
	"slices"
	"testing"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/testing/proptest"
)

// These need fixed dims, which those of TestEverySchedule are not.
var decoderCases = []struct {
	// label is among those of the variants that run.
	label, source string
}{
	{"staged", `
dims: {Layers: 3, D: 20, H: 70}
buffers:
  x: {type: f32, shape: [D], role: in}
  up: {type: f32, shape: [Layers, H, D], role: in}
  down: {type: f16, shape: [Layers, D, H], role: in}
  y: {type: f32, shape: [D], role: out}
rules:
  start: y = x
  pass: |
    h[i] = tanh(sum(up[layer, i, k] * y[k] * rsqrt(sum(y * y)) for k))
    y[j] += sum(down[layer, j, i] * h[i] for i) / f32(layer + 1)
programs: {run: [start, {repeat: Layers, as: layer, steps: [pass]}]}
`},
	{"twins", `
dims: {H: 3, E: 8, D: 40}
buffers:
  x: {type: f32, shape: [D], role: in}
  w: {type: bf16, shape: [H, E, D], role: in}
  y: {type: f32, shape: [H, E], role: out}
rules:
  main: |
    q[h, e] = sum(w[h, e, k] * x[k] * rsqrt(sum(x * x)) for k)
    y[h, e] = q[h, e] * f32(e) - q[h, e ^ 2]
programs: {run: [main]}
`},
	{"wide runs", `
dims: {H: 2, T: 37, E: 24}
buffers:
  q: {type: f32, shape: [H, E], role: in}
  key: {type: bf16, shape: [H, T, E], role: in}
  v: {type: f16, shape: [H, T, E], role: in}
  y: {type: f32, shape: [H, E], role: out}
rules:
  main: |
    s[h, t] = sum(q[h, e] * key[h, t, e] for e)
    p[h, t] = exp(s[h, t] - max(s[h, u] for u))
    y[h, e] = sum(p[h, t] * v[h, t, e] for t) / sum(p[h, t] for t)
programs: {run: [main]}
`},
}

func TestDecoders(t *testing.T) {
	runner := newRunner(t)
	for _, test := range decoderCases {
		t.Run(test.label, func(t *testing.T) {
			t.Parallel()
			c := seededCase(t, test.source, nil, nil)
			ran, err := runner.CheckWith(t.Context(), c, nil, compile.Options{})
			if err != nil || !slices.ContainsFunc(ran, func(v schedule.Variant) bool { return slices.Contains(proptest.Labels(v), test.label) }) {
				t.Fatalf("got the error %v and the variants %v", err, ran)
			}
			if forcesAll() {
				forceEach(t, runner, c, onAnyDevice)
			}
		})
	}
}
