package analysis

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// FactorTypes has the types that matrix units multiply.
var FactorTypes = []ir.Type{plan.F16, plan.BF16, plan.I8, plan.U8}

// Factors returns the type in which matrix units can multiply c's operands exactly, if there is one.
// They cannot leave out the terms of a window, whose factors may be infinite.
func (a Analyzer) Factors(c Contraction) (t ir.Type, ok bool) {
	if !c.Bilinear || len(c.Left) != 1 || len(c.Right) != 1 || c.Body.Op != ir.OpMul || len(c.Window.Moving) > 0 {
		return 0, false
	}
	for _, t := range FactorTypes {
		if a.IsNarrow(c.Left[0], t) && a.IsNarrow(c.Right[0], t) {
			return t, true
		}
	}
	return 0, false
}

// IsNarrow reports whether every value of e is one of the storage type t.
func (a Analyzer) IsNarrow(e *ir.Expr, t ir.Type) bool {
	if e.Type != t.Value() {
		return false
	}
	switch e.Op {
	case ir.OpLoad:
		return e.Buffer.Type == t
	case ir.OpConvert:
		return e.Stored == t
	case ir.OpConst:
		return a.Convert(t, e) == e
	case ir.OpSelect:
		return a.allNarrow(e.Args[1:], t)
	case ir.OpMin, ir.OpMax:
		return a.allNarrow(e.Args, t)
	case ir.OpNeg, ir.OpAbs:
		return t.IsFloat() && a.allNarrow(e.Args, t)
	}
	return false
}

func (a Analyzer) allNarrow(exprs []*ir.Expr, t ir.Type) bool {
	return !slices.ContainsFunc(exprs, func(e *ir.Expr) bool { return !a.IsNarrow(e, t) })
}

// IsNarrowProduct reports whether e is a contraction for matrix units at the points of axes.
func (a Analyzer) IsNarrowProduct(axes []ir.Range, e *ir.Expr) bool {
	c, ok := a.ContractionOf(axes, e)
	if ok {
		_, ok = a.Factors(c)
	}
	return ok
}

// RunsAlong reports whether the largest load of an operand has its neighbours in memory along one of ranges. It is false without loads.
func RunsAlong(operand *ir.Expr, ranges []ir.Range) bool {
	loads := Loads(operand)
	if len(loads) == 0 {
		return false
	}
	widest := slices.MaxFunc(loads, func(a, b *ir.Expr) int { return len(a.Free) - len(b.Free) })
	return Fastest(widest).UsesAny(ir.Indexes(ranges))
}

// Streams reports whether a load walks along the rows of a buffer of factors, from their starts.
func Streams(load *ir.Expr, factors ir.Type) bool {
	return load.Buffer.Type == factors && len(load.Args) > 0 && load.Args[len(load.Args)-1].Op == ir.OpVar
}

// RowLength returns the last extent of the buffer that a load reads.
func RowLength(load *ir.Expr) *ir.Expr { return load.Buffer.Shape[len(load.Args)-1] }
