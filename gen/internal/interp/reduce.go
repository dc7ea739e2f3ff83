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
	ranges := e.Ranges()
	var factor *ir.Expr
	sparse := -1
	if e.Reduction == ir.Sum && e.Body().Has&ir.HasLoad != 0 {
		factor, sparse = sparseRange(e.Body(), ranges)
	}
	spans := make([]span, len(ranges))
	for i, r := range ranges {
		spans[i] = c.span(r)
		defer c.enter(r.Index)()
	}
	body, cond := c.compile(e.Body()), c.compile(e.Cond())
	index := new(uint64)
	if len(spans) > 0 {
		index = spans[0].index
	}
	include := func(p *partial) {
		if cond() != 0 {
			r.add(p, body(), int32(*index))
		}
	}
	if len(ranges) == 1 && factor == nil {
		if scan := c.scan(e, spans[0], r, include); scan != nil {
			return scan
		}
	}

	var p partial
	visit := func() { include(&p) }
	for i, s := range slices.Backward(spans) {
		if i == sparse {
			visit = c.storedColumns(s, factor, visit)
		} else {
			visit = c.each(s, visit)
		}
	}
	return func() uint64 {
		p = r.start
		visit()
		return r.result(&p)
	}
}

// sparseRange finds a csr factor of body and the range that runs over its columns, or returns nil and -1.
// It moves that range inward, past those that choose the row.
func sparseRange(body *ir.Expr, ranges []ir.Range) (factor *ir.Expr, at int) {
	for at, column := range ranges {
		factor := sparseFactor(body, column.Index)
		if factor == nil {
			continue
		}
		for at+1 < len(ranges) && !ranges[at+1].Lo.Uses(column.Index) && !ranges[at+1].Hi.Uses(column.Index) {
			ranges[at], ranges[at+1] = ranges[at+1], ranges[at]
			at++
		}
		if !slices.ContainsFunc(ranges[at:], func(r ir.Range) bool { return factor.Args[0].Uses(r.Index) }) {
			return factor, at
		}
	}
	return nil, -1
}
