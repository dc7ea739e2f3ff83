package fuse

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

// Pack gives the nests of each stage as few dispatches as their schedules allow. Each nest gets its own workgroups.
func Pack(p *Program) { p.packAll(siblingWindow) }

// PackSingly gives each nest a dispatch.
func PackSingly(p *Program) { p.packAll(0) }

// packAll has each nest try a number of the kernels before it.
func (p *Program) packAll(window int) {
	p.Kernels = map[*flow.Block][]*Kernel{}
	for _, block := range flow.Blocks(p.Items) {
		p.Kernels[block] = pack(p.scheduler, slices.Clone(p.Nests[block]), window)
		for _, k := range p.Kernels[block] {
			for _, nest := range k.Nests {
				k.Rules = union(k.Rules, nest.Rules...)
			}
			slices.SortFunc(k.Rules, func(a, b string) int { return p.turns[block][a] - p.turns[block][b] })
			k.Aliases = block.Aliases
		}
	}
}

func pack(scheduler Scheduler, nests []*Nest, window int) []*Kernel {
	slices.SortStableFunc(nests, func(a, b *Nest) int { return a.stage - b.stage })
	var kernels []*Kernel
	var open []*packer
	for _, nest := range nests {
		if len(open) > 0 && open[0].kernel.Stage != nest.stage {
			open = nil
		}
		reason := nest.reason
		if window == 0 && len(open) > 0 {
			reason = "the pass pack is off"
		}
		placed := slices.ContainsFunc(open[max(len(open)-window, 0):], func(p *packer) bool {
			reason = p.add(nest)
			return reason == ""
		})
		if !placed {
			p := &packer{Scheduler: scheduler, kernel: &Kernel{Stage: nest.stage, Reason: reason}}
			p.add(nest)
			open, kernels = append(open, p), append(kernels, p.kernel)
		}
	}
	return kernels
}

type packer struct {
	Scheduler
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
		lead.Workgroup, lead.pinnedBy = k.Workgroup, p.pinnedBy
		if refusal = apart(&lead, flow.Origin{Rule: nest.Rules[0], Unit: nest.Unit, Workgroup: nest.Workgroup, PinnedBy: nest.pinnedBy}); refusal != "" {
			return refusal
		}
		leads = !p.Rides(nest, &lead)
		if leads && slices.ContainsFunc(k.Nests, func(other *Nest) bool { return !p.Rides(other, nest) }) {
			return fmt.Sprintf("rules %s and %s need different schedules (%s and %s)", lead.Rules[0], nest.Rules[0], lead.Schedule(), nest.Schedule())
		}
	}
	outputs := p.outputs + bindingsWritten(nest)
	if refusal = p.budget.admit(nest.Exprs(), outputs); refusal != "" {
		return refusal
	}
	if p.outputs = outputs; nest.Workgroup != 0 {
		k.Workgroup, p.pinnedBy = nest.Workgroup, nest.pinnedBy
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
		if !updatedAgain && slices.ContainsFunc(member.Results(), func(value *ir.Buffer) bool { return !nest.Internal[value] }) {
			count += member.Outputs()
		}
	}
	return count
}
