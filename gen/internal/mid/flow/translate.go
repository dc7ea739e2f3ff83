package flow

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A translator rewrites the checked expressions of one statement over the current values.
type translator struct {
	*Spec
	// at is nil for host expressions, which neither load nor fault.
	at     *builder
	passes map[*ir.Pass]*ir.Expr
	vars   map[*ir.Var]*ir.Expr
	done   map[*ir.Expr]*ir.Expr
}

func newTranslator(s *Spec, at *builder) *translator {
	t := &translator{Spec: s, at: at, vars: map[*ir.Var]*ir.Expr{}, done: map[*ir.Expr]*ir.Expr{}}
	if at != nil {
		t.passes = at.passes
	}
	return t
}

func (t *translator) withPasses(passes map[*ir.Pass]*ir.Expr) *translator {
	t.passes = passes
	return t
}

func (t *translator) all(exprs []*ir.Expr) []*ir.Expr {
	images := make([]*ir.Expr, len(exprs))
	for i, e := range exprs {
		images[i] = t.expr(e)
	}
	return images
}

func (t *translator) expr(e *ir.Expr) *ir.Expr {
	image, ok := t.done[e]
	if !ok {
		image = t.translate(e)
		t.done[e] = image
	}
	return image
}

func (t *translator) translate(e *ir.Expr) *ir.Expr {
	switch e.Op {
	case ir.OpVar:
		return t.vars[e.Var]
	case ir.OpPass:
		return t.passes[e.Pass]
	case ir.OpLoad:
		return t.load(e)
	case ir.OpReduce:
		return t.reduce(e)
	case ir.OpLoop:
		return t.loop(e.FuncLoop())
	case ir.OpFits:
		return t.fits(t.expr(e.Args[0]), t.expr(e.Args[1]))
	}
	args := t.all(e.Args)
	image := t.Rebuild(e, args)
	if divides := e.Op == ir.OpDiv || e.Op == ir.OpRem || e.Op == ir.OpMod; divides && e.Type.IsInteger() && t.at != nil {
		return t.checked(t.Apply(ir.OpNe, args[1], t.Zero(e.Type)), image, plan.DivideByZero, t.at.origin.Variable)
	}
	return image
}

// checked returns value where ok holds, and a fault elsewhere.
func (t *translator) checked(ok, value *ir.Expr, fault plan.Fault, buffer string) *ir.Expr {
	return t.Checked(ok, value, fault, Origin{Rule: t.at.origin.Rule, Variable: buffer})
}

func (t *translator) load(e *ir.Expr) *ir.Expr {
	if parts, ok := t.sparse[e.Buffer]; ok {
		col := t.narrow(t.expr(e.Args[1]))
		entry, value, at := t.sparseRow(parts, t.narrow(t.expr(e.Args[0])))
		sum := t.Reduce(ir.Sum, value, t.Eq(at, col), entry)
		return t.checked(t.InsideAll([]*ir.Expr{t.narrow(t.expr(e.Args[0])), col}, parts.Shape), sum, plan.BadRead, e.Buffer.Name)
	}
	home, subs := t.homes[e.Buffer], t.all(e.Args)
	boundary := home.Boundary
	if boundary == nil {
		boundary = make([]ir.Boundary, len(subs))
	}
	for axis, sub := range subs {
		subs[axis] = t.edge(boundary[axis].Edge, sub, home.Shape[axis])
	}
	value, inside := t.Load(t.at.latest(home), subs...), t.Bool(true)
	for axis := len(subs) - 1; axis >= 0; axis-- {
		switch extent := home.Shape[axis]; boundary[axis].Edge {
		case ir.EdgeFault:
			inside = t.And(t.Inside(subs[axis], extent), inside)
		case ir.EdgeConstant:
			value = t.Select(t.Inside(subs[axis], extent), value, boundary[axis].Value)
		default:
			if !t.bounded(e.Args[axis], extent) {
				value = t.Select(t.Less(t.Int(0), extent), value, t.Zero(value.Type))
			}
		}
	}
	return t.checked(inside, value, plan.BadRead, home.Name)
}

// bounded reports whether an index in sub runs inside extent, which therefore is not empty.
func (t *translator) bounded(sub, extent *ir.Expr) bool {
	return slices.ContainsFunc(sub.Free, func(v *ir.Var) bool {
		return v.Type == plan.I32 && t.Inside(t.vars[v], extent).IsBool(true)
	})
}

// edge returns a subscript of any integer type as an i32, brought inside if the edge does that.
func (t *translator) edge(edge ir.Edge, sub, extent *ir.Expr) *ir.Expr {
	switch edge {
	case ir.EdgeClamp:
		return t.Apply(ir.OpClamp, t.narrow(sub), extent)
	case ir.EdgeWrap:
		if sub.Type != plan.I32 {
			sub = t.Convert(plan.I32, t.Apply(ir.OpMod, sub, t.Convert(sub.Type, extent)))
		}
		return t.Apply(ir.OpWrap, sub, extent)
	case ir.EdgeMirror:
		if sub.Type != plan.I32 {
			last := t.Convert(sub.Type, t.Max(t.Plus(extent, -1), t.Int(0)))
			period := t.Add(last, last)
			sub = t.Apply(ir.OpMod, sub, period)
			sub = t.Convert(plan.I32, t.Min(sub, t.Sub(period, sub)))
		}
		return t.Apply(ir.OpMirror, sub, extent)
	}
	return t.narrow(sub)
}

// narrow returns a subscript as an i32 that is on the same side of every buffer.
func (t *translator) narrow(sub *ir.Expr) *ir.Expr {
	if sub.Type == plan.I32 {
		return sub
	}
	sub = t.Min(sub, t.Const(sub.Type, math.MaxInt32))
	if sub.Type.IsSigned() {
		sub = t.Max(sub, t.Const(sub.Type, math.MaxUint64))
	}
	return t.Convert(plan.I32, sub)
}

// bind gives the source's index a range, which starts at 0 if its length is known on the host.
func (t *translator) bind(source *ir.Var, lo, hi *ir.Expr) ir.Range {
	if length := t.Length(lo, hi); length.OnHost() && lo.Has&(ir.HasFault|ir.HasReduce|ir.HasLoop) == 0 {
		t.requireCountable(length)
		// The length of a wide range has wrapped. It gets one point, at which to fault.
		return t.bindFrom(source, t.Int(0), t.Select(t.isWide(lo, hi), t.Int(1), length), lo)
	}
	return t.bindFrom(source, lo, hi, t.Int(0))
}

// bindFrom has the source's index stand for shift plus a new one, which runs from lo to hi.
func (t *translator) bindFrom(source *ir.Var, lo, hi, shift *ir.Expr) ir.Range {
	index := t.LoopIndex(source.Name, lo, hi)
	t.vars[source] = t.Add(index, shift)
	return ir.Range{Index: index.Var, Lo: lo, Hi: hi}
}

func (t *translator) loop(source ir.FuncLoop) *ir.Expr {
	loop := ir.FuncLoop{Init: t.all(source.Init)}
	if lo, hi := t.expr(source.Range.Lo), t.expr(source.Range.Hi); t.mayBeWide(lo, hi) {
		loop.Range = t.bindFrom(source.Range.Index, lo, hi, t.Int(0))
	} else {
		loop.Range = t.bind(source.Range.Index, lo, hi)
	}
	for _, v := range source.Carried {
		carried := t.NewVar(v.Name, v.Type)
		t.vars[v] = t.Var(carried)
		loop.Carried = append(loop.Carried, carried)
	}
	loop.While, loop.Next = t.expr(source.While), t.all(source.Next)
	return t.Loop(loop)[0].Args[0]
}

// sparseRow returns the range of a row's stored entries, and each one's value and column. A row outside the matrix is empty.
func (t *translator) sparseRow(parts Sparse, row *ir.Expr) (entries ir.Range, value, col *ir.Expr) {
	lo, hi := t.Load(parts.Ptr, row), t.Load(parts.Ptr, t.Plus(row, 1))
	k := t.LoopIndex("entry", lo, hi)
	return ir.Range{Index: k.Var, Lo: lo, Hi: hi}, t.Load(parts.Values, k), t.Load(parts.Col, k)
}

// sparseSum returns a sum with a sparse factor as a sum over stored entries, or nil for another reduction.
func (t *translator) sparseSum(e *ir.Expr) *ir.Expr {
	if e.Reduction != ir.Sum || len(t.sparse) == 0 {
		return nil
	}
	stored := t.NewVar("stored", e.Type)
	body, factor := t.replaceFactor(e.Body(), e.Bound, stored, map[*ir.Expr]bool{})
	if factor == nil {
		return nil
	}
	var outer []ir.Range
	var columns ir.Range
	for _, r := range e.Ranges() {
		if r.Index == factor.Args[1].Var {
			columns = r
		} else if columns.Index != nil && (r.Lo.Uses(columns.Index) || r.Hi.Uses(columns.Index)) {
			return nil
		} else {
			outer = append(outer, r)
		}
	}
	rows := t.domainOf(e, outer)
	parts, row := t.sparse[factor.Buffer], t.narrow(t.expr(factor.Args[0]))
	entries, value, col := t.sparseRow(parts, row)
	t.vars[columns.Index], t.vars[stored] = col, value
	wanted := t.And(t.Apply(ir.OpLe, t.expr(columns.Lo), col), t.Apply(ir.OpLt, col, t.expr(columns.Hi)), t.expr(e.Cond()))
	sumOf := func(term *ir.Expr) *ir.Expr {
		sum := t.checked(t.Inside(row, parts.Shape[0]), t.Reduce(ir.Sum, term, wanted, entries), plan.BadRead, factor.Buffer.Name)
		if len(outer) == 0 {
			return sum
		}
		return t.over(rows, ir.Sum, sum, t.Bool(true))
	}
	term := t.expr(body)
	if e.Counts() {
		return t.countable(rows, t.fits(sumOf(term), sumOf(t.Convert(plan.F32, term))))
	}
	return t.countable(rows, sumOf(term))
}

// replaceFactor finds one factor A[row, j] of e with j among bound, and returns e with the variable stored in its place.
func (t *translator) replaceFactor(e *ir.Expr, bound []*ir.Var, stored *ir.Var, seen map[*ir.Expr]bool) (body, factor *ir.Expr) {
	if seen[e] {
		return nil, nil
	}
	seen[e] = true
	switch e.Op {
	case ir.OpLoad:
		if e.Buffer.Entries != nil && slices.Contains(bound, e.Args[1].Var) && !e.Args[0].Uses(e.Args[1].Var) {
			stored.Type = e.Type
			return t.Var(stored), e
		}
	case ir.OpMul, ir.OpDiv, ir.OpNeg, ir.OpConvert:
		for i, arg := range e.Args {
			if i > 0 && e.Op == ir.OpDiv {
				break
			}
			if body, factor = t.replaceFactor(arg, bound, stored, seen); factor != nil {
				args := slices.Clone(e.Args)
				args[i] = body
				return t.WithArgs(e, args), factor
			}
		}
	}
	return nil, nil
}
