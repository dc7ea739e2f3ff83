package partition_test

import (
	"testing"

	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/partition"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/gen/internal/testing/passtest"
)

func TestGoLoopsStoreScoresInSlices(t *testing.T) {
	const heads = "q[h, i, d] = a[i, d] + f32(h) for h in 64; "
	for _, statements := range []string{"total = sum(nn.attention(q, q, q))", "c = grad(sum(nn.causal_attention(q, q, q) * q), a)"} {
		p := passtest.Versioned(passtest.Spec(t, "{N: 2048, M: 64}", heads+statements, "imports: [nn]"), flow.Strategy{})
		partition.Slice(p, target.CPU())
		for _, n := range passtest.Nodes(p) {
			if !p.HasAtMost(n.Axes, 64*2048*64) {
				t.Errorf("%s: %s is larger than the queries, with the shape %v", statements, n.Out.Name, n.Out.Shape)
			}
		}
	}
}
