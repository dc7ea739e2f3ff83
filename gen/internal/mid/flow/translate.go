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
	// entries has those that the stored ranges have reached.
	entries []entry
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
	if extent := t.extents[e]; extent != nil {
		return extent
	}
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
	case ir.OpCollides:
		return t.Checked(t.Not(t.expr(e.Args[0])), t.Bool(false), plan.Collision, Origin{Rule: t.at.origin.Rule, Variable: e.Buffer.Name})
	}
	args := t.all(e.Args)
	image := t.Rebuild(e, args)
	divides := e.Op == ir.OpDiv || e.Op == ir.OpRem || e.Op == ir.OpMod
	if !divides || !e.Type.IsInteger() || t.at == nil || t.nonZero[args[1]] || e.Type == plan.I32 && t.bounded(e.Args[0], args[1]) {
		return image
	}
	return t.checked(t.Apply(ir.OpNe, args[1], t.Zero(e.Type)), image, plan.DivideByZero, t.at.origin.Variable)
}

// checked returns value where ok holds, and a fault elsewhere.
func (t *translator) checked(ok, value *ir.Expr, fault plan.Fault, buffer string) *ir.Expr {
	if t.at.origin.Backward {
		return value
	}
	return t.Checked(ok, value, fault, Origin{Rule: t.at.origin.Rule, Variable: buffer})
}

// edgeByHand returns the edge that a subscript spells out, as min(i+1, n-1) and (i+1) % n do, and the position that it applies to.
// Such a subscript needs no check, which its bounds alone do not show if n is dynamic.
func (t *translator) edgeByHand(sub, extent *ir.Expr) (ir.Edge, *ir.Expr) {
	if len(sub.Free) != 1 || sub.Type != plan.I32 || t.Inside(sub, extent).IsBool(true) {
		return ir.EdgeFault, sub
	}
	offset, op, ok := t.Neighbour(sub, sub.Free[0], extent)
	if edge, spelled := map[ir.Op]ir.Edge{ir.OpClamp: ir.EdgeClamp, ir.OpWrap: ir.EdgeWrap}[op]; ok && spelled {
		return edge, t.Plus(t.Var(sub.Free[0]), offset)
	}
	return ir.EdgeFault, sub
}

func (t *translator) load(e *ir.Expr) *ir.Expr {
	if e.IsSparse() {
		return t.sparseElement(e)
	}
	home, subs := t.homes[e.Buffer], t.all(e.Args)
	boundary := home.Boundary
	if boundary == nil {
		boundary = make([]ir.Boundary, len(subs))
	}
	edges := make([]ir.Edge, len(subs))
	for axis, sub := range subs {
		edge := boundary[axis].Edge
		if edge == ir.EdgeFault && t.bounded(e.Args[axis], home.Shape[axis]) {
			edge, sub = t.edgeByHand(sub, home.Shape[axis])
		}
		subs[axis], edges[axis] = t.edge(edge, sub, home.Shape[axis]), edge
	}
	value, inside := t.Load(t.at.latest(home), subs...), t.Bool(true)
	for axis := len(subs) - 1; axis >= 0; axis-- {
		switch extent := home.Shape[axis]; edges[axis] {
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
