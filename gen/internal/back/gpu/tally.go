package gpu

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/runtime/plan"
)

const (
	// A tally pays from leastTally counters, and a word has room for mostTally.
	leastTally = 6
	mostTally  = 31
	// tallyPlanes is the number of low bits of each count that stay sliced.
	tallyPlanes = 4
)

// A tally counts many predicates at once. Those of a point are the bits of one word, and words are added in
// carry-save form: plane n has bit n of every count. Only what overflows the planes reaches the accumulators.
type tally struct {
	members []*flow.Node
	planes  []*lower.Cell
}

// predicate returns whether a member that adds 1 or 0 at each point adds 1, or nil for any other member.
func (p *part) predicate(member *flow.Node, cond, value *ir.Expr) *ir.Expr {
	switch s := p.sinks[member]; {
	case s == nil || s.private != nil || member.Op != ir.OpAdd || value.Type != plan.I32:
	case value.IsInt(1):
		return cond
	case value.Op == ir.OpConvert && value.Args[0].Type == plan.Bool:
		return p.And(cond, value.Args[0])
	}
	return nil
}

func (p *part) openTally() {
	members := slices.DeleteFunc(slices.Clone(p.members), func(m *flow.Node) bool {
		return p.predicate(m, m.Cond, m.Value) == nil || m.Value.Has&(ir.HasReduce|ir.HasLoop) != 0 && !m.Value.IsInt(1)
	})
	if len(members) < leastTally || p.nest.Schedule() != flow.NoPattern.String() || p.solo {
		return
	}
	p.tally.members = members[:min(len(members), mostTally)]
	for range tallyPlanes {
		p.tally.planes = append(p.tally.planes, p.Cell("plane", p.Int(0)))
	}
}

// addToTally takes in the results of p.members at sites.
func (p *part) addToTally(sites []site, results [][]result) {
	if p.tally.members == nil {
		return
	}
	words := make([]*ir.Expr, len(sites))
	for i, s := range sites {
		word := p.Int(0)
		for bit, member := range p.tally.members {
			r := results[slices.Index(p.members, member)][i]
			counted := p.predicate(member, r.cond, r.value)
			if counted == nil {
				counted = p.And(r.cond, p.Eq(r.value, p.Int(1)))
			}
			word = p.Select(counted, p.Apply(ir.OpOr, word, p.Int(1<<bit)), word)
		}
		// Naming each word in turn keeps few predicates alive at a time.
		words[i] = p.Name("hits", lower.Value{X: p.Select(s.valid, word, p.Int(0))})
	}
	weight := 0
	for ; weight < tallyPlanes && len(words)%2 == 0; weight++ {
		plane := p.tally.planes[weight]
		for i := range len(words) / 2 {
			x, y := words[2*i], words[2*i+1]
			odd := p.Apply(ir.OpXor, x, y)
			words[i] = p.Apply(ir.OpOr, p.Apply(ir.OpAnd, x, y), p.Apply(ir.OpAnd, odd, plane.Value))
			plane.Value = p.Apply(ir.OpXor, odd, plane.Value)
		}
		words = words[:len(words)/2]
	}
	for _, word := range words {
		p.unslice(word, weight)
	}
}

// unslice adds each bit of word, times 2^weight, to its counter.
func (p *part) unslice(word *ir.Expr, weight int) {
	for bit, member := range p.tally.members {
		own := p.Apply(ir.OpAnd, p.Apply(ir.OpShr, word, p.Int(int64(bit))), p.Int(1))
		p.Take(p.sinks[member].accumulator, p.Apply(ir.OpShl, own, p.Int(int64(weight))))
	}
}

func (p *part) closeTally() {
	for weight, plane := range p.tally.planes {
		p.unslice(plane.Value, weight)
	}
	p.Drop(p.tally.planes...)
}
