package distribute_test

import (
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/front/check"
	"github.com/kiln/kiln/gen/internal/mid/distribute"
)

func TestBlocksAreNotCut(t *testing.T) {
	spec := must(check.Load("test.yaml", []byte(`
dims: {N: dynamic}
distribute: N
buffers:
  w: {type: q8_0, shape: [N], role: in}
  y: {type: f32, shape: [N], role: out}
rules: {r: y = w}
`)))(t)
	const want = "test.yaml:5:3: distribute would cut the blocks of the q8_0 buffer w"
	if _, err := distribute.Split(spec); err == nil || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("got the error %v, want %s", err, want)
	}
}
