package partition

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/target"
)

// Factors gives a narrow type to the undeclared temps that hold only its values and that a product reads.
// They then stay factors for matrix units if they are stored.
//
//	h = f16(g(x)); y[i, j] = sum(h[i, k] * w[j, k] for k)    stores h as f16, and not as the f32 that it is read as
func Factors(p *flow.Program, machine *target.Machine) {
	if !machine.RegisterTiles {
		return
	}
	for _, block := range flow.Blocks(p.Items) {
		wanted, images := operandsOfProducts(p.Spec, block), map[*ir.Buffer]*ir.Buffer{}
		block.Rebuild(func(n *flow.Node) {
			if len(images) > 0 {
				p.Rename(n, images)
			}
			at := slices.IndexFunc(analysis.FactorTypes, func(t ir.Type) bool { return p.IsNarrow(n.Value, t) })
			if n.Kind == flow.Define && wanted[n.Out] && n.Out.Type == n.Value.Type && n.Value.Op != ir.OpConst && at >= 0 {
				images[n.Out] = flow.Temp(n.Out.Name, analysis.FactorTypes[at], n.Out.Shape)
				n.Out = images[n.Out]
			}
			block.Add(n)
		})
	}
}

// operandsOfProducts returns the values that contractions read, also through values without loops. It leaves out those that must keep their type.
func operandsOfProducts(s *flow.Spec, block *flow.Block) map[*ir.Buffer]bool {
	wanted := map[*ir.Buffer]bool{}
	for _, n := range slices.Backward(block.Nodes) {
		sources := slices.DeleteFunc(analysis.Reductions(n.Exprs()...), func(e *ir.Expr) bool { return s.PatternOf(n.Axes, e) != analysis.Product })
		if wanted[n.Out] && !analysis.HasLoops(n.Value) {
			sources = append(sources, n.Value)
		}
		for _, value := range analysis.Buffers(sources...) {
			wanted[value] = true
		}
	}
	for _, n := range block.Nodes {
		for _, base := range n.Bases() {
			delete(wanted, base)
		}
	}
	for _, exit := range block.Exits {
		delete(wanted, exit.Value)
	}
	return wanted
}
