package flow

import (
	"maps"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// takeSeeds removes the open block's work if it only copies small inputs to variables that loop then
// assigns. The first pass can read those inputs itself, which saves a dispatch:
//
//	y = x; repeat { y = f(y) }    becomes    repeat { y = f(select(pass == 0, x, y)) }
func (b *builder) takeSeeds(source *ir.Loop, count *ir.Expr) (seeds []Exit, copies []*Node) {
	if passes, _ := count.Int(); passes < 1 || source.While != nil || b.options.NoFuse ||
		slices.ContainsFunc(source.Steps, func(step ir.Step) bool { _, isRule := step.(*ir.Rule); return !isRule }) {
		return nil, nil
	}
	assigned := map[*ir.Buffer]bool{}
	b.findAssigned(source.Steps, assigned)
	for _, home := range b.InOrder(maps.Keys(b.current)) {
		n := b.block.Def(b.current[home])
		if n.Kind == Define && n.Value.Op == ir.OpConst {
			continue
		}
		copied := n.Kind == Define && n.Value.Op == ir.OpLoad && n.Value.Buffer.Role == plan.In && slices.Equal(n.Value.Args, n.Subs)
		if !copied || !assigned[home] || !b.Within(n.Axes, Recomputable) || n.Unit != 0 || n.Workgroup != 0 {
			return nil, nil
		}
		seeds, copies = append(seeds, Exit{home, n.Out}), append(copies, n)
	}
	for _, seed := range seeds {
		delete(b.current, seed.Home)
	}
	return seeds, copies
}

// plantSeeds starts a loop's body with what takeSeeds removed.
func (b *builder) plantSeeds(seeds []Exit, copies []*Node, pass *ir.Expr) {
	for i, seed := range seeds {
		n := *copies[i]
		n.Out, n.Value = version(seed.Home), b.Select(b.Eq(pass, b.Int(0)), n.Value, b.Load(seed.Home, n.Subs...))
		b.assign(seed.Home, &n)
	}
}
