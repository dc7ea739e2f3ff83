package gpu

import (
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A tally counts many predicates at once. Those of a point are the bits of one word, and words are added in
// carry-save form: plane n has bit n of every count. Only what overflows the planes reaches the accumulators.

// tallyPlanes is the number of low bits of each count that stay sliced.
const tallyPlanes = 4

// counted returns whether a member that adds 1 or 0 adds 1.
func (p *nestEmitter) counted(r lower.Result) *ir.Expr {
	if r.Value.Op == ir.OpConvert && r.Value.Args[0].Type == plan.Bool {
		return p.And(r.Cond, r.Value.Args[0])
	}
	return p.And(r.Cond, p.Eq(r.Value, p.Int(1)))
}

func (p *nestEmitter) openTally() {
	if p.Tally == nil {
		return
	}
	for range tallyPlanes {
		p.planes = append(p.planes, p.Cell("plane", p.Int(0)))
	}
}

// addToTally takes in the results of p.members at instances.
func (p *nestEmitter) addToTally(instances []instance, results [][]lower.Result) {
	if p.Tally == nil {
		return
	}
	words := make([]*ir.Expr, len(instances))
	for i, s := range instances {
		word := p.Int(0)
		for bit, member := range p.Tally {
			word = p.Select(p.counted(results[member][i]), p.Apply(ir.OpOr, word, p.Int(1<<bit)), word)
		}
		// Naming each word in turn keeps few predicates alive at a time.
		words[i] = p.Name("hits", lower.Value{X: p.Select(s.valid, word, p.Int(0))})
	}
	weight := 0
	for ; weight < tallyPlanes && len(words)%2 == 0; weight++ {
		plane := p.planes[weight]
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
func (p *nestEmitter) unslice(word *ir.Expr, weight int) {
	for bit, member := range p.Tally {
		own := p.Apply(ir.OpAnd, p.Apply(ir.OpShr, word, p.Int(int64(bit))), p.Int(1))
		p.Take(p.accumulators[p.members[member].Out], p.Apply(ir.OpShl, own, p.Int(int64(weight))))
	}
}

func (p *nestEmitter) closeTally() {
	for weight, plane := range p.planes {
		p.unslice(plane.Value, weight)
	}
	p.Drop(p.planes...)
}
