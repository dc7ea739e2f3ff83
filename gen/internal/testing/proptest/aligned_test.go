package proptest_test

import (
	"testing"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/testing/proptest"
)

// The chunks of these keys depend on E, and are harder to bound where that is written as a multiple.
func TestEveryCandidateOfASplitAttentionIsEmitted(t *testing.T) {
	c := seededCase(t, `
dims: {G: dynamic, H: dynamic, E: dynamic, S: 32}
buffers:
  length: {type: i32, shape: [2], role: in}
  q: {type: f32, shape: [S, 2, G, H, 32], role: in}
  key: {type: f32, shape: [S, 2, G, 32], role: in}
  v: {type: f32, shape: [S, 2, G, E], role: in}
  y: {type: f32, shape: [S, 2, G, H, E], role: out}
rules:
  attend: |
    s[b, g, h, i, j] = sum(q[i, b, g, h, d] * key[j, b, g, d] for d)
    top[b, g, h, i] = max(s[b, g, h, i, j] for j if j < length[b] && j <= i)
    y[i, b, g, h, e] = sum(exp(s[b, g, h, i, j] - top[b, g, h, i]) * v[j, b, g, e] for j if j < length[b] && j <= i)
`, []int{1, 2, 40}, nil)
	_, err := c.Compile(compile.Options{GPU: proptest.ToyGPU(), Prefer: func(k compile.Kernel) (all []compile.Preference) {
		for _, choice := range k.Candidates() {
			if choice.Aligned && choice.String() == choice.Stem() {
				all = append(all, compile.Preference{Choice: choice})
			}
		}
		return all
	}})
	if err != nil {
		t.Error(err)
	}
}
