package fuse

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

// Rotate drops the members that only hand a variable's old value down to another in a loop.
// That one then leaves its block with the first's home as its value, and takes over its slot.
//
//	before = u; u = after    stores only after, and the loop rotates the buffers
func Rotate(p *Program) { p.rotateIn(p.Items, false) }

// rotateIn rotates only where the runtime knows how many passes have run, which a loop that may stop does not tell it.
func (p *Program) rotateIn(items []flow.Item, counted bool) {
	for _, item := range items {
		switch item := item.(type) {
		case *flow.Block:
			if counted {
				p.rotate(item)
			}
		case *flow.Loop:
			p.rotateIn(item.Body, !item.Stops && p.Greatest(item.Count) > 1 && !slices.ContainsFunc(item.Body, stops))
		}
	}
}

// stops reports whether an item is a loop that may stop, or has one.
func stops(item flow.Item) bool {
	loop, ok := item.(*flow.Loop)
	return ok && (loop.Stops || slices.ContainsFunc(loop.Body, stops))
}

func (p *Program) rotate(block *flow.Block) {
	read, taken := map[*ir.Buffer]bool{}, map[*ir.Buffer]bool{}
	for _, nest := range p.Nests[block] {
		if nest.TimeTile != nil {
			return
		}
		for _, member := range nest.Members {
			for _, value := range slices.Concat(member.Bases(), analysis.Buffers(member.Exprs()...)) {
				read[value] = true
			}
		}
	}
	for i, exit := range block.Exits {
		copier := block.Def(exit.Value)
		source := copier.Copied()
		at := slices.IndexFunc(block.Exits, func(e flow.Exit) bool { return e.Home == source })
		if at < 0 || at == i || taken[source] || read[exit.Value] || !computes(block, block.Exits[at]) || !computes(block, exit) {
			continue
		}
		block.Exits[i].Value, taken[source] = source, true
		p.dropMember(block, copier)
	}
}

// computes reports whether an exit's value comes from a kernel or from another variable, and not from a fill or a copy into its slot.
func computes(block *flow.Block, exit flow.Exit) bool {
	def := block.Def(exit.Value)
	if def == nil {
		return true
	}
	_, fills := def.Fill()
	return def.Kind == flow.Define && !fills && !def.Transfer
}

// dropMember takes a node out of its nest, and drops the nest and its kernel if that empties them.
func (p *Program) dropMember(block *flow.Block, n *flow.Node) {
	empty := func(nest *Nest) bool { return len(nest.Members) == 0 }
	for _, nest := range p.Nests[block] {
		if at := slices.Index(nest.Members, n); at >= 0 {
			if nest.Members = slices.Delete(slices.Clone(nest.Members), at, at+1); nest.Pipeline != nil {
				nest.Pipeline.DropMember(at)
			}
		}
	}
	p.Nests[block] = slices.DeleteFunc(p.Nests[block], empty)
	for _, k := range p.Kernels[block] {
		k.Nests = slices.DeleteFunc(k.Nests, empty)
	}
	p.Kernels[block] = slices.DeleteFunc(p.Kernels[block], func(k *Kernel) bool { return len(k.Nests) == 0 })
}
