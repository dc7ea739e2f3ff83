package fuse

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

// smallNest is the number of points up to which a launch costs more than a poor schedule.
const smallNest = 1 << 14

// pack gives the nests of each stage as few dispatches as their schedules allow. Each nest gets its own workgroups.
func pack(s *flow.Spec, nests []*Nest, frugal bool) []*Kernel {
	slices.SortStableFunc(nests, func(a, b *Nest) int { return a.stage - b.stage })
	var kernels []*Kernel
	var open []*packer
	for _, nest := range nests {
		if len(open) > 0 && open[0].kernel.Stage != nest.stage {
			open = nil
		}
		reason := nest.reason
		placed := slices.ContainsFunc(open[max(len(open)-siblingWindow, 0):], func(p *packer) bool {
			reason = p.add(nest)
			return reason == ""
		})
		if !placed {
			p := &packer{Spec: s, frugal: frugal, kernel: &Kernel{Stage: nest.stage, Reason: reason}}
			p.add(nest)
			open, kernels = append(open, p), append(kernels, p.kernel)
		}
	}
	return kernels
}

type packer struct {
	*flow.Spec
	frugal  bool
	kernel  *Kernel
	budget  budget
	outputs int
	// pinnedBy is the rule that pins the kernel's workgroup.
	pinnedBy string
}

// add puts nest in the kernel, or says why not.
func (p *packer) add(nest *Nest) (refusal string) {
	k, leads := p.kernel, false
	if len(k.Nests) > 0 {
		lead := *k.Nests[0]
		lead.workgroup, lead.pinnedBy = k.Workgroup, p.pinnedBy
		if refusal = apart(&lead, flow.Origin{Rule: nest.rules[0], Unit: nest.unit, Workgroup: nest.workgroup, PinnedBy: nest.pinnedBy}); refusal != "" {
			return refusal
		}
		leads = !p.rides(nest, &lead)
		if leads && slices.ContainsFunc(k.Nests, func(other *Nest) bool { return !p.rides(other, nest) }) {
			return fmt.Sprintf("rules %s and %s need different schedules (%s and %s)", lead.rules[0], nest.rules[0], lead.Schedule(), nest.Schedule())
		}
	}
	outputs := p.outputs + bindingsWritten(nest)
	if refusal = p.budget.admit(nest.Exprs(), outputs); refusal != "" {
		return refusal
	}
	if p.outputs = outputs; nest.workgroup != 0 {
		k.Workgroup, p.pinnedBy = nest.workgroup, nest.pinnedBy
	}
	if k.Nests = append(k.Nests, nest); leads {
		k.Nests[0], k.Nests[len(k.Nests)-1] = nest, k.Nests[0]
	}
	return ""
}

// bindingsWritten counts a chain of updates to one buffer once.
func bindingsWritten(nest *Nest) (count int) {
	for _, member := range nest.Members {
		updatedAgain := slices.ContainsFunc(nest.Members, func(m *flow.Node) bool { return m.Base == member.Out })
		if !updatedAgain && !nest.Internal[member.Out] {
			count += member.Outputs()
		}
	}
	return count
}

// rides reports whether nest loses little by taking a general schedule in lead's dispatch.
func (p *packer) rides(nest, lead *Nest) bool {
	small := !slices.ContainsFunc(nest.Members, func(m *flow.Node) bool { return !p.Within(m.Axes, smallNest) })
	if p.frugal || small && !slices.ContainsFunc(loops(nest.Exprs()...), func(e *ir.Expr) bool { return e.Op == ir.OpReduce && p.Trips(e) > smallNest }) {
		return nest.Pattern != flow.Prefix
	}
	return nest.Schedule() == flow.NoPattern.String() && lead.Pattern != flow.Product
}

// smallWork is the number of evaluations up to which a launch costs more than doing them badly.
const smallWork = 1 << 16

// Small reports whether the kernel has a fixed amount of work, and so little that only its launch counts.
func (k *Kernel) Small(s *flow.Spec) bool {
	for _, nest := range k.Nests {
		for _, member := range nest.Members {
			small := s.Within(member.Axes, smallWork)
			ir.Walk(func(e *ir.Expr) bool {
				small = small && e.Op != ir.OpLoop && (e.Op != ir.OpReduce || s.Within(member.Axes, smallWork/trips(s, e)))
				return small && e.Has&(ir.HasReduce|ir.HasLoop) != 0
			}, member.Exprs()...)
			if !small {
				return false
			}
		}
	}
	return true
}

// trips estimates the points of a reduction and of those that it repeats, from 1 to just past smallWork.
func trips(s *flow.Spec, e *ir.Expr) int {
	inner := 1
	for _, nested := range flow.Reductions(e.Args...) {
		if nested.UsesAny(e.Bound) {
			inner = max(inner, trips(s, nested))
		}
	}
	return min(inner*max(s.Trips(e), 1), smallWork+1)
}

// Schedule names the kind of schedule that the nest calls for.
func (n *Nest) Schedule() string {
	switch {
	case n.Stencil != nil:
		return "stencil"
	case n.Transposed != nil:
		return "transpose"
	case n.Pattern == flow.NoPattern && n.HasInner():
		return flow.Rows.String()
	}
	return n.Pattern.String()
}
