package rewrite

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/runtime/plan"
)

// Seed removes the work before a loop if it only copies small inputs to variables that the loop then
// assigns. The first pass can read those inputs itself, which saves a dispatch:
//
//	y = x; repeat { y = f(y) }    becomes    repeat { y = f(select(pass == 0, x, y)) }
func Seed(p *flow.Program) { seedLoops(p, p.Items) }

func seedLoops(p *flow.Program, items []flow.Item) {
	var before *flow.Block
	for _, item := range items {
		if loop, ok := item.(*flow.Loop); ok {
			seedLoops(p, loop.Body)
			if passes, _ := loop.Count.Int(); before != nil && passes >= 1 && loop.Test == nil && len(loop.Body) == 1 {
				seed(p, before, loop)
			}
		}
		before, _ = item.(*flow.Block)
	}
}

func seed(p *flow.Program, before *flow.Block, loop *flow.Loop) {
	body, ok := loop.Body[0].(*flow.Block)
	if !ok {
		return
	}
	var copies, constants []flow.Exit
	for _, exit := range before.Exits {
		assigned := slices.ContainsFunc(body.Exits, func(e flow.Exit) bool { return e.Home == exit.Home })
		switch n := before.Def(exit.Value); {
		case n.Kind == flow.Define && n.Value.Op == ir.OpConst:
			constants = append(constants, exit)
		case assigned && readsSmallInput(p, n):
			copies = append(copies, exit)
		default:
			return
		}
	}
	before.Exits = constants
	var seeds []*flow.Node
	images := map[*ir.Buffer]*ir.Buffer{}
	for _, exit := range copies {
		n := *before.Def(exit.Value)
		n.Out = flow.Temp(n.Out.Name, n.Out.Type, n.Out.Shape)
		n.Value = p.Select(p.Eq(p.Pass(loop.Pass), p.Int(0)), n.Value, p.Load(exit.Home, n.Subs...))
		seeds, images[exit.Home] = append(seeds, &n), n.Out
	}
	for _, n := range body.Nodes {
		p.Rename(n, images)
	}
	body.Nodes = append(seeds, body.Nodes...)
	body.Rebuild(body.Add)
}

func readsSmallInput(p *flow.Program, n *flow.Node) bool {
	copies := n.Kind == flow.Define && n.Value.Op == ir.OpLoad && n.Value.Buffer.Role == plan.In && slices.Equal(n.Value.Args, n.Subs)
	return copies && p.HasAtMost(n.Axes, fewPoints) && n.Unit == 0 && n.Workgroup == 0
}
