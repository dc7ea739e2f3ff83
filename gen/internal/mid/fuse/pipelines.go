package fuse

import (
	"maps"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/target"
)

// maxPipelined bounds the members of a pipeline, which keeps the search for them linear.
const maxPipelined = 48

// Pipelines moves nests into the nests that read them at near neighbours or across short axes.
// It also makes a pipeline of each nest that gains by one alone.
//
//	a[i, j] = x[i, j-1] + x[i, j+1]; y[i, j] = a[i-1, j] + a[i+1, j]    is one nest, and a is not stored
func Pipelines(p *Program) {
	// Other nests could no longer share a pipeline's dispatch.
	if !p.FewestDispatches {
		p.pipelinesIn(p.Items, false)
	}
}

func (p *Program) pipelinesIn(items []flow.Item, repeated bool) {
	for _, item := range items {
		switch item := item.(type) {
		case *flow.Block:
			if !p.staged[item] {
				newPipeliner(p, item, repeated).run()
			}
		case *flow.Loop:
			p.pipelinesIn(item.Body, true)
		}
	}
}

type pipeliner struct {
	*Program
	block *flow.Block
	// repeated says that the block is in a loop, where a value that cannot be updated in place costs no copy.
	repeated bool
	// nestOf has the nest of each node, makers that of each value, and positions each node's place in the block.
	nestOf    map[*flow.Node]*Nest
	makers    map[*ir.Buffer]*flow.Node
	positions map[*flow.Node]int
	readers   map[*ir.Buffer][]*flow.Node
	// updated has the values that are the base of an update, and exits those that leave the block.
	updated, exits map[*ir.Buffer]bool
}

func newPipeliner(p *Program, block *flow.Block, repeated bool) *pipeliner {
	l := &pipeliner{
		Program: p, block: block, repeated: repeated, nestOf: map[*flow.Node]*Nest{}, makers: map[*ir.Buffer]*flow.Node{},
		positions: map[*flow.Node]int{}, readers: map[*ir.Buffer][]*flow.Node{}, updated: map[*ir.Buffer]bool{}, exits: map[*ir.Buffer]bool{},
	}
	for i, n := range block.Nodes {
		l.positions[n] = i
	}
	for _, exit := range block.Exits {
		l.exits[exit.Value] = true
	}
	for _, nest := range p.Nests[block] {
		for _, n := range nest.Members {
			l.nestOf[n] = nest
			for _, value := range n.Results() {
				l.makers[value] = n
			}
			for _, value := range analysis.Buffers(n.Exprs()...) {
				l.readers[value] = append(l.readers[value], n)
			}
			for _, base := range n.Bases() {
				l.updated[base] = true
			}
		}
	}
	return l
}

func (l *pipeliner) run() {
	latestFirst := slices.Clone(l.Nests[l.block])
	slices.SortStableFunc(latestFirst, func(a, b *Nest) int { return b.stage - a.stage })
	for _, nest := range latestFirst {
		if len(nest.Members) == 0 || !l.suits(nest) {
			continue
		}
		for l.absorbProducer(nest) {
		}
		if alone := *nest; nest.Pipeline == nil && l.pipe(&alone) && alone.Pipeline.GainsAlone() {
			*nest = alone
		}
	}
	l.Nests[l.block] = slices.DeleteFunc(l.Nests[l.block], func(nest *Nest) bool { return len(nest.Members) == 0 })
}

// suits reports whether nothing but its subscripts could keep a nest out of a pipeline.
func (l *pipeliner) suits(nest *Nest) bool {
	if nest.Pattern > analysis.Rows || nest.Transposed != nil || nest.Workgroup != 0 || nest.Unit != 0 || len(nest.Axes) == 0 {
		return false
	}
	return !slices.ContainsFunc(nest.Members, func(m *flow.Node) bool {
		return m.Partial || m.Settled || m.Kind == flow.Update && (m.Out.Type.Size() > 4 || slices.Contains(nest.Reads(), m.Base))
	})
}

// absorbProducer moves one of the nests that nest reads into it, the latest first, and reports whether there was one that could.
func (l *pipeliner) absorbProducer(nest *Nest) bool {
	var producers []*Nest
	for _, value := range nest.Reads() {
		if producer := l.nestOf[l.makers[value]]; producer != nil {
			producers = union(producers, producer)
		}
	}
	slices.SortStableFunc(producers, func(a, b *Nest) int { return b.stage - a.stage })
	for _, producer := range producers {
		parts := l.withReaders([]*Nest{nest, producer})
		if parts == nil {
			continue
		}
		if merged := l.merge(parts); merged != nil && l.pipe(merged) {
			for _, part := range parts {
				part.Members = nil
			}
			*nest = *merged
			for _, n := range nest.Members {
				l.nestOf[n] = nest
			}
			return true
		}
	}
	return false
}

// withReaders adds to parts the nests that could not wait for them if all ran at the stage of the first. It returns nil if one cannot move.
func (l *pipeliner) withReaders(parts []*Nest) []*Nest {
	stage, members := parts[0].stage, len(parts[0].Members)
	for i := 1; i < len(parts); i++ {
		part := parts[i]
		if members += len(part.Members); members > maxPipelined || !l.suits(part) {
			return nil
		}
		if part.stage == stage {
			continue
		}
		// A read cannot move past a write.
		if slices.ContainsFunc(part.Reads(), func(value *ir.Buffer) bool { return l.updated[value] }) {
			return nil
		}
		for _, n := range part.Members {
			if n.Kind != flow.Define || l.updated[n.Out] {
				return nil
			}
			for _, reader := range l.readers[n.Out] {
				if l.nestOf[reader].stage <= stage {
					parts = union(parts, l.nestOf[reader])
				}
			}
		}
	}
	return parts
}

// merge returns one nest for parts, or nil if it would save no memory traffic or have too many buffers.
func (l *pipeliner) merge(parts []*Nest) *Nest {
	merged := &Nest{stage: parts[0].stage, Internal: map[*ir.Buffer]bool{}}
	for _, part := range slices.SortedStableFunc(slices.Values(parts), func(a, b *Nest) int { return a.stage - b.stage }) {
		if merged.Members == nil {
			merged.reason = part.reason
		}
		merged.Members, merged.Rules = append(merged.Members, part.Members...), union(merged.Rules, part.Rules...)
		maps.Copy(merged.Internal, part.Internal)
	}
	slices.SortFunc(merged.Members, func(a, b *flow.Node) int { return l.positions[a] - l.positions[b] })
	saves := l.repeated
	for _, n := range merged.Members {
		outside := slices.ContainsFunc(l.readers[n.Out], func(reader *flow.Node) bool { return !slices.Contains(merged.Members, reader) })
		if n.Kind == flow.Define && !outside && !l.exits[n.Out] && !l.updated[n.Out] && !merged.Internal[n.Out] {
			merged.Internal[n.Out], saves = true, true
		}
	}
	// An update's residual may take a binding too.
	bindings := len(merged.Reads()) + 2*len(merged.Writes())
	if !saves || bindings > target.MaxBuffers || !l.suits(&Nest{Axes: parts[0].Axes, Members: merged.Members}) || !l.sameTotals(merged.Members) {
		return nil
	}
	return merged
}

// sameTotals reports whether all Totals among members have one number of partial results.
func (l *pipeliner) sameTotals(members []*flow.Node) bool {
	var counts []*ir.Expr
	for _, m := range members {
		if m.Kind == flow.Total {
			counts = union(counts, l.Derived[m.Out.Shape[0].Dim])
		}
	}
	return len(counts) <= 1
}

// pipe makes a pipeline of a nest, if there is a good one.
func (l *pipeliner) pipe(nest *Nest) bool {
	line := l.scheduler.Pipeline(nest)
	if line != nil {
		nest.Pipeline, nest.Axes, nest.Pattern = line, line.Axes, analysis.Map
	}
	return line != nil
}
