// Package gpu writes a scheduled kernel as kernel IR. Package schedule has decided how points map onto invocations.
//
// Each tiling has an emitter, which gives the number of tiles and the code that visits one. Most nests take those in
// teams.go; the tilings that pass values through shared memory have a file each.
package gpu

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

// A Shader is a variant's code, and the host expressions with which it is launched.
type Shader struct {
	Kernel              *kir.Kernel
	Groups, SharedBytes *ir.Expr
	lower.Inputs
}

// softwareLanes is the most invocations that lavapipe runs in one vector.
const softwareLanes = 16

// An emitter writes one variant.
type emitter struct {
	*lower.Builder
	// size is the number of invocations in a workgroup.
	size, invocation *ir.Expr
}

// Emit returns the code of a variant. It adds to the bindings of the dispatch.
func Emit(dispatch *lower.Target, v schedule.Variant) (Shader, error) {
	b := lower.New(dispatch, v.Multiples)
	b.Vectors, b.Kernel.Allows = true, v.Features
	e := &emitter{Builder: b, size: b.Constant("size", b.Resolve(v.Invocations))}
	e.invocation = b.Input("invocation", kir.Invocation, e.size)
	var nests []*nestEmitter
	groups := b.Int(0)
	for _, scheduled := range v.Parts {
		p := e.newNestEmitter(scheduled)
		p.first, groups = groups, b.Add(groups, p.groups)
		nests = append(nests, p)
		b.Kernel.Uncontracted = b.Kernel.Uncontracted || slices.ContainsFunc(p.members, func(m *flow.Node) bool { return m.Settled && len(m.Axes) > 0 })
	}
	group := b.Input("group", kir.Group, groups)
	b.If(b.Running(), func() {
		for _, p := range nests {
			mine := b.And(b.Not(b.Less(group, p.first)), b.Less(group, b.Add(p.first, p.groups)))
			b.If(mine, func() {
				if len(nests) == 1 {
					p.run(group)
				} else {
					p.run(b.Ranged("group", b.Sub(group, p.first), b.Int(0), p.groups, b.Bool(true)))
				}
			})
		}
	})
	// The count of passes is an estimate, hence the margin.
	if b.Passes > target.MaxLoopPasses/2 {
		lead := v.Parts[0].Nest.Members[0]
		b.Kernel.Status = dispatch.Bind(dispatch.Status, true)
		b.Kernel.CutSite = dispatch.Site(plan.Site{Fault: plan.LoopCut, Rule: lead.Rule, Buffer: lead.Variable})
	}
	size, fixed := v.Invocations.Int()
	b.Kernel.Ragged = fixed && size%softwareLanes != 0 && b.Passes > 0
	shared := b.Int(0)
	for _, memory := range b.Kernel.Shared {
		shared = b.Add(shared, b.Times(memory.Len, max(memory.Type.Size(), 4)))
	}
	inputs, err := b.Close(false)
	return Shader{b.Kernel, groups, shared, inputs}, err
}

// workgroup returns the team of all invocations.
func (e *emitter) workgroup() lower.Team {
	return lower.Team{Lane: e.invocation, Lanes: e.size, Stride: e.Int(1), Vector: target.Vector, Unroll: 1, Rolled: true}
}
