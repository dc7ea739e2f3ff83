package distribute

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A builder makes expressions and statements. Its i32 sums are canonical, so that (l + start) - start is l.
type builder struct{ *ir.Table }

func (b builder) add(x, y *ir.Expr) *ir.Expr  { return b.FromPoly(b.Poly(x).Add(b.Poly(y))) }
func (b builder) sub(x, y *ir.Expr) *ir.Expr  { return b.FromPoly(b.Poly(x).Sub(b.Poly(y))) }
func (b builder) less(x, y *ir.Expr) *ir.Expr { return b.Apply(ir.OpLt, x, y) }
func (b builder) not(x *ir.Expr) *ir.Expr     { return b.Apply(ir.OpNot, x) }

func (b builder) choose(cond, x, y *ir.Expr) *ir.Expr { return b.Apply(ir.OpSelect, cond, x, y) }

// within reports whether lo <= x < hi.
func (b builder) within(x, lo, hi *ir.Expr) *ir.Expr {
	return b.and(b.Apply(ir.OpLe, lo, x), b.less(x, hi))
}

// and evaluates y only where x holds.
func (b builder) and(x, y *ir.Expr) *ir.Expr {
	switch {
	case x.IsBool(true):
		return y
	case y.IsBool(true):
		return x
	}
	return b.Apply(ir.OpLogicalAnd, x, y)
}

func (b builder) as(typ ir.Type, x *ir.Expr) *ir.Expr {
	if x.Type == typ {
		return x
	}
	return b.Convert(typ, x)
}

// extent returns the number of points in a range.
func (b builder) extent(r ir.Range) *ir.Expr {
	n := b.sub(r.Hi, r.Lo)
	if v, ok := n.Int(); ok {
		return b.Int(max(v, 0))
	}
	if n.Op == ir.OpDim {
		return n
	}
	return b.Apply(ir.OpMax, n, b.Int(0))
}

// fill returns the statement target[subs] op= value(subs) over the whole of target.
func (b builder) fill(target *ir.Buffer, op ir.Op, value func(subs []*ir.Expr) *ir.Expr) *ir.Stmt {
	stmt := &ir.Stmt{Target: target, Op: op, Cond: b.Bool(true)}
	for _, extent := range target.Shape {
		index := b.NewVar("i", plan.I32)
		stmt.Ranges = append(stmt.Ranges, ir.Range{Index: index, Lo: b.Int(0), Hi: extent})
		stmt.Subs = append(stmt.Subs, b.Var(index))
	}
	stmt.Value = value(stmt.Subs)
	return stmt
}

// substitute returns e with each key of with replaced by its value.
func (b builder) substitute(e *ir.Expr, with map[*ir.Expr]*ir.Expr) *ir.Expr {
	if done := with[e]; done != nil {
		return done
	}
	with[e] = b.WithArgs(e, each(e.Args, func(arg *ir.Expr) *ir.Expr { return b.substitute(arg, with) }))
	return with[e]
}

// identity returns the value that how leaves every other unchanged with.
func (b builder) identity(how plan.Combine, typ ir.Type) *ir.Expr {
	if typ.IsFloat() {
		return b.Float(typ, [...]float64{plan.CombineMul: 1, plan.CombineMin: math.Inf(1), plan.CombineMax: math.Inf(-1)}[how])
	}
	ones, sign := uint64(math.MaxUint64), uint64(0)
	if typ == plan.Bool {
		ones = 1
	} else if typ.IsSigned() {
		sign = 1 << (8*typ.Size() - 1)
	}
	switch how {
	case plan.CombineMul:
		return b.Const(typ, 1)
	case plan.CombineAnd:
		return b.Const(typ, ones)
	case plan.CombineMin:
		return b.Const(typ, ones^sign)
	case plan.CombineMax:
		return b.Const(typ, sign)
	}
	return b.Const(typ, 0)
}

// operands returns every expression of a statement.
func operands(stmt *ir.Stmt) []*ir.Expr {
	return append(slices.Clone(stmt.Subs), stmt.Value, stmt.Cond)
}

// loads returns the loads and the stored ranges at or under roots. The first operand of either is a row.
func loads(roots ...*ir.Expr) (found []*ir.Expr) {
	ir.Walk(func(e *ir.Expr) bool {
		if e.Op == ir.OpLoad || e.Op == ir.OpStored {
			found = append(found, e)
		}
		return e.Has&ir.HasLoad != 0
	}, roots...)
	return found
}

func each[T, U any](list []T, f func(T) U) []U {
	out := make([]U, len(list))
	for i, x := range list {
		out[i] = f(x)
	}
	return out
}
