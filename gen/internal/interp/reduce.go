package interp

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A span is a compiled range.
type span struct {
	index  *uint64
	lo, hi value
}

func (c *compiler) span(r ir.Range) span {
	return span{cell(c.vars, r.Index), c.compile(r.Lo), c.compile(r.Hi)}
}

func (s span) bounds() (lo, hi int64) { return int64(int32(s.lo())), int64(int32(s.hi())) }

func (s span) set(k int64) { *s.index = uint64(uint32(k)) }

// each returns a function that calls visit at every point of s.
func (m *machine) each(s span, visit func()) func() {
	return func() {
		lo, hi := s.bounds()
		for k := lo; k < hi && m.running(); k++ {
			s.set(k)
			visit()
		}
	}
}

// A partial is a reduction of the points seen so far.
type partial struct {
	count int64
	bits  uint64
	total total
	// winner is the index at which argmin or argmax saw bits.
	winner int32
}

// A reducer says how a reduction starts, takes in the value x at the index k, and ends.
type reducer struct {
	start  partial
	add    func(p *partial, x uint64, k int32)
	result func(p *partial) uint64
}

func newReducer(r ir.Reduction, typ ir.Type) reducer {
	lowest, highest := extremes(typ)
	switch r {
	case ir.Sum, ir.Mean:
		if typ.IsFloat() {
			return floatSum(typ, r == ir.Mean)
		}
		return monoid(ir.OpAdd, typ, 0)
	case ir.Prod:
		return monoid(ir.OpMul, typ, conversion(plan.I32, typ)(1))
	case ir.Min, ir.All:
		return monoid(ir.OpMin, typ, highest)
	case ir.Max, ir.Any:
		return monoid(ir.OpMax, typ, lowest)
	case ir.ArgMin, ir.ArgMax:
		return argBest(typ, r == ir.ArgMax)
	}
	panic("interp: a checked spec cannot reduce with " + r.String())
}

func monoid(op ir.Op, typ ir.Type, identity uint64) reducer {
	combine := binaryOp(op, typ)
	return reducer{
		start:  partial{bits: identity},
		add:    func(p *partial, x uint64, _ int32) { p.bits = combine(p.bits, x) },
		result: func(p *partial) uint64 { return p.bits },
	}
}

// wideSum adds bools or i32s in 64 bits.
var wideSum = reducer{
	add:    func(p *partial, x uint64, _ int32) { p.count += int64(int32(x)) },
	result: func(p *partial) uint64 { return uint64(p.count) },
}

func floatSum(typ ir.Type, mean bool) reducer {
	return reducer{
		add: func(p *partial, x uint64, _ int32) {
			p.total.add(tensor.Float(typ, x))
			p.count++
		},
		result: func(p *partial) uint64 {
			if mean {
				return round(typ, p.total.value()/float64(p.count))
			}
			return round(typ, p.total.value())
		},
	}
}

// argBest takes its points in any order.
func argBest(typ ir.Type, greatest bool) reducer {
	less := binaryOp(ir.OpLt, typ)
	isNaN := func(x uint64) bool { return typ.IsFloat() && math.IsNaN(tensor.Float(typ, x)) }
	beats := func(x, y uint64) bool {
		if isNaN(x) {
			return !isNaN(y)
		}
		if greatest {
			x, y = y, x
		}
		return less(x, y) != 0
	}
	return reducer{
		start: partial{winner: -1},
		add: func(p *partial, x uint64, k int32) {
			if p.count == 0 || beats(x, p.bits) || k < p.winner && !beats(p.bits, x) {
				p.bits, p.winner = x, k
			}
			p.count++
		},
		result: func(p *partial) uint64 { return uint64(uint32(p.winner)) },
	}
}

func (c *compiler) reduce(e *ir.Expr) value {
	if !e.Counts() {
		return c.reduceBy(newReducer(e.Reduction, e.Body().Type), e)
	}
	wide := c.reduceBy(wideSum, e)
	return func() uint64 {
		total := int64(wide())
		if total < math.MinInt32 || total > math.MaxInt32 {
			c.fault(plan.Overflow, c.target)
			return 0
		}
		return uint64(uint32(total))
	}
}

func (c *compiler) reduceBy(r reducer, e *ir.Expr) value {
	ranges, sum := e.Ranges(), e.SparseSum()
	if sum != nil {
		ranges = slices.Concat(sum.Outer, []ir.Range{sum.Over}, sum.Inner)
	}
	// Each loop makes the function that calls another at every point of its range.
	loops := make([]func(visit func()) func(), len(ranges))
	for i, over := range ranges {
		if over.IsStored() {
			loops[i] = c.storedRange(over)
		} else if s := c.span(over); sum != nil && over == sum.Over {
			loops[i] = func(visit func()) func() { return c.alongLine(s, sum, visit) }
		} else {
			loops[i] = func(visit func()) func() { return c.each(s, visit) }
		}
		defer c.enter(over.Index)()
	}
	body, cond := c.compile(e.Body()), c.compile(e.Cond())
	index := new(uint64)
	if len(ranges) > 0 {
		index = cell(c.vars, ranges[0].Index)
	}
	include := func(p *partial) {
		if cond() != 0 {
			r.add(p, body(), int32(*index))
		}
	}
	if len(ranges) == 1 && sum == nil && !ranges[0].IsStored() {
		if scan := c.scan(e, c.span(ranges[0]), r, include); scan != nil {
			return scan
		}
	}

	var p partial
	visit := func() { include(&p) }
	for _, loop := range slices.Backward(loops) {
		visit = loop(visit)
	}
	return func() uint64 {
		p = r.start
		visit()
		return r.result(&p)
	}
}
