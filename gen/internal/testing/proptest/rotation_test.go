package proptest_test

import (
	"fmt"
	"testing"

	"github.com/kiln/kiln/gen/internal/testing/proptest"
)

// The temp that outlives the loop must keep clear of the spare through which rotated buffers go home.
func TestRotatedBuffersGoHomeAfterAnyNumberOfPasses(t *testing.T) {
	const spec = `
dims: {N: dynamic}
params: {passes: i32}
buffers:
  a: &state {type: f32, shape: [N], role: state, boundary: zero}
  b: *state
  c: *state
  kept: {type: f32, shape: [N]}
  y: {type: f32, shape: [N], role: out}
rules:
  before: kept[i] = a[i+1] + b[i] + c[i]
  step: %s
  after: y[i] = kept[N-1-i] + a[i]
programs: {run: [before, {repeat: passes, steps: [step]}, after]}
`
	runner := newRunner(t)
	for name, step := range map[string]string{
		"cycle of two":   `"next[i] = a[N-1-i] / 2 - b[i]\nb = a\na = next"`,
		"cycle of three": `"next[i] = a[N-1-i] / 2 + b[i] / 4 - c[i]\nc = b\nb = a\na = next"`,
		"chain":          `"next[i] = a[N-1-i] / 2 - b[N-1-i] for i in N\nb = a\na = next"`,
	} {
		for passes := range uint64(5) {
			t.Run(fmt.Sprint(name, "/", passes), func(t *testing.T) {
				c := seededCase(t, fmt.Sprintf(spec, step), []int{37}, []uint64{passes})
				if failure := runner.Check(t.Context(), c, proptest.Optimised); failure != nil {
					t.Error(failure)
				}
			})
		}
	}
}
