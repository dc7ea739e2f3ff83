package work

import (
	"math"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A probe is the points at which an expression is evaluated: everywhere, or from 0 on, one that is spread over the loops.
type probe int

const (
	everywhere probe = -1
	// probes is the number of points that give the mean length of a range that varies.
	probes = 32
)

type probed struct {
	e  *ir.Expr
	at probe
}

// values returns those that e takes inside s.
func (s *scope) values(e *ir.Expr, at probe) set {
	if e.Type.IsFloat() {
		return anything.atMost(s.points(e.Free))
	}
	if e.OnHost() {
		return only(s.eval(e))
	}
	s = s.binder(e.Free)
	v, ok := s.known[probed{e, at}]
	if !ok {
		// A bound that overflows says nothing.
		if v = s.apply(e, at); !(v.lo < infinity && v.hi > -infinity) {
			v = anything
		}
		v = v.atMost(s.points(e.Free))
		s.known[probed{e, at}] = v
	}
	return v
}

func (s *scope) apply(e *ir.Expr, at probe) set {
	arg := func(i int) set { return s.values(e.Args[i], at) }
	switch e.Op {
	case ir.OpVar:
		if e.Var == s.Index {
			return s.indexValues(at)
		}
	case ir.OpLoad:
		if value, ok := s.scalar(e); ok {
			return only(value)
		}
		if e.Buffer.Type == plan.U8 {
			return between(0, math.MaxUint8)
		}
	case ir.OpConvert:
		if e.Args[0].Type.IsInteger() && e.Stored.IsInteger() && e.Stored.Size() >= 4 {
			return arg(0)
		}
	case ir.OpSelect:
		switch cond := arg(0); {
		case e.Args[2].Op == ir.OpFault || cond.lo == 1:
			return arg(1)
		case cond.hi == 0:
			return arg(2)
		}
		return arg(1).union(arg(2))
	case ir.OpNeg:
		return arg(0).negated()
	case ir.OpNot:
		return only(1).plus(arg(0).negated())
	default:
		if len(e.Args) == 2 && len(e.Bound) == 0 && !e.Args[0].Type.IsFloat() {
			return binary(e.Op, arg(0), arg(1))
		}
	}
	if e.Type == plan.Bool {
		return between(0, 1)
	}
	return anything
}

func binary(op ir.Op, x, y set) set {
	switch op {
	case ir.OpAdd:
		return x.plus(y)
	case ir.OpSub:
		return x.plus(y.negated())
	case ir.OpMul:
		return x.times(y)
	case ir.OpMin, ir.OpLogicalAnd:
		return x.least(y)
	case ir.OpMax, ir.OpLogicalOr:
		return x.greatest(y)
	case ir.OpClamp:
		return x.least(y.plus(only(-1))).greatest(only(0))
	case ir.OpLt:
		return x.below(y)
	case ir.OpLe:
		return x.below(y.plus(only(1)))
	case ir.OpEq:
		return only(1).plus(binary(ir.OpNe, x, y).negated())
	case ir.OpNe:
		return x.below(y).greatest(y.below(x))
	}
	if y.known() && y.lo > 0 {
		return byConstant(op, x, y.lo)
	}
	return anything.atMost(product(x.count, y.count))
}

// byConstant applies an operation whose second operand is the positive number y.
func byConstant(op ir.Op, x set, y float64) set {
	switch {
	case op == ir.OpDiv || op == ir.OpQuo:
		return x.over(y, math.Trunc)
	case op == ir.OpShr && y < 32:
		return x.over(math.Exp2(y), math.Floor)
	case op == ir.OpShl && y < 32:
		return x.times(only(math.Exp2(y)))
	case op == ir.OpRem && x.lo < 0:
		return between(1-y, y-1).atMost(x.count)
	case op == ir.OpRem || op == ir.OpRest || op == ir.OpMod || op == ir.OpWrap:
		return x.modulo(y)
	case op == ir.OpMirror && x.lo >= 0 && x.hi < y:
		return x
	case op == ir.OpMirror:
		return between(0, y-1).atMost(x.count)
	case op == ir.OpAnd:
		return between(0, y).atMost(x.count)
	}
	return anything.atMost(x.count)
}

// indexValues returns those of the scope's own index.
func (s *scope) indexValues(at probe) set {
	lo, hi := s.parent.values(s.Lo, at), s.parent.values(s.Hi, at)
	if at == everywhere || !lo.known() || !hi.known() {
		return between(lo.lo, hi.hi-1)
	}
	// Each loop takes the parts of its range in another order, so that the probes do not lie on a diagonal.
	part := (int(at)*(12*s.depth+1) + s.depth) % probes
	return only(lo.lo + math.Floor(max(hi.lo-lo.lo, 0)*(float64(part)+0.5)/probes))
}
