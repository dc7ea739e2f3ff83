package lower

import (
	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A Value is an expression without effects, and the lowest site at which computing it faulted. That is a u32,
// plan.Unset for none, and nil if it cannot fault. Since a fault travels with its value, one that a guard discards goes unreported.
type Value struct{ X, Fault *ir.Expr }

func (b *Builder) lookup(e *ir.Expr) (Value, bool) {
	for s := b.scope; s != nil; s = s.parent {
		if value, ok := s.values[e]; ok {
			return value, true
		}
	}
	return Value{}, false
}

// Define gives e a value for the rest of the open block.
func (b *Builder) Define(e *ir.Expr, value Value) { b.scope.values[e] = value }

// Name returns an expression that evaluates to value, fault included.
func (b *Builder) Name(name string, value Value) *ir.Expr {
	v := b.Local(name, value.X.Type)
	b.Emit(&kir.Let{Dst: v.Var, Value: value.X})
	b.Define(v, Value{v, value.Fault})
	return v
}

// EvalAll evaluates exprs, with one loop for all the reductions that have the same range.
func (b *Builder) EvalAll(exprs []*ir.Expr) []Value {
	values := make([]Value, len(exprs))
	b.Skipping(exprs, b.Alone(), func() {
		for i, e := range exprs {
			values[i] = b.Eval(e)
		}
	})
	for i, e := range exprs {
		b.Define(e, values[i])
	}
	return values
}

// Eval emits what e needs. The free variables of e are the kernel's own.
func (b *Builder) Eval(e *ir.Expr) Value {
	if e.OnHost() {
		return Value{X: e}
	}
	value, ok := b.lookup(e)
	if !ok {
		value = b.eval(e)
		b.Define(e, value)
	}
	return value
}

func (b *Builder) eval(e *ir.Expr) Value {
	switch e.Op {
	case ir.OpFault:
		return Value{b.Zero(e.Type), b.Const(plan.U32, e.Bits)}
	case ir.OpReduce:
		b.Fold([]*ir.Expr{e}, b.Alone())
		return b.Eval(e)
	case ir.OpResult:
		b.funcLoop(e.Args[0])
		return b.Eval(e)
	case ir.OpSelect:
		return b.choose(e, e.Args[1], e.Args[2])
	case ir.OpLogicalAnd:
		return b.choose(e, e.Args[1], b.Bool(false))
	case ir.OpLogicalOr:
		return b.choose(e, b.Bool(true), e.Args[1])
	}
	var value Value
	args := make([]*ir.Expr, len(e.Args))
	for i, arg := range e.Args {
		operand := b.Eval(arg)
		args[i], value.Fault = operand.X, b.Lowest(value.Fault, operand.Fault)
	}
	switch e.Op {
	case ir.OpLoad:
		value.X = b.load(e.Buffer, args)
	case ir.OpClamp, ir.OpWrap, ir.OpMirror:
		value.X = b.edge(e.Op, args[0], args[1])
	default:
		value.X = b.Rebuild(e, args)
	}
	if (e.Op == ir.OpRem || e.Op == ir.OpMod) && e.Type.IsFloat() {
		b.Passes += remainderPasses[e.Type] * b.repeats
	}
	return value
}

// remainderPasses bounds the loop in a float's remainder: the span of its exponents, over the bits that a pass takes.
var remainderPasses = map[ir.Type]float64{plan.F32: 256 / 8, plan.F64: 2048 / 11}

// Lowest joins two faults.
func (b *Builder) Lowest(x, y *ir.Expr) *ir.Expr {
	if x == nil {
		return y
	} else if y == nil {
		return x
	}
	return b.Min(x, y)
}

// FaultIf returns x where cond holds, else y.
func (b *Builder) FaultIf(cond, x, y *ir.Expr) *ir.Expr {
	if x == y {
		return x
	}
	return b.Select(cond, b.OrNoFault(x), b.OrNoFault(y))
}

// OrNoFault returns a fault as an expression.
func (b *Builder) OrNoFault(fault *ir.Expr) *ir.Expr {
	if fault == nil {
		return b.noFault()
	}
	return fault
}

// choose evaluates both arms of e, which is safe and keeps loads in flight, unless one has a loop.
func (b *Builder) choose(e, then, otherwise *ir.Expr) Value {
	cond := b.Eval(e.Args[0])
	if !b.Pending(then, otherwise) {
		x, y := b.Eval(then), b.Eval(otherwise)
		chosen := Value{b.Select(cond.X, x.X, y.X), b.Lowest(cond.Fault, b.FaultIf(cond.X, x.Fault, y.Fault))}
		if e.Op == ir.OpLogicalAnd {
			chosen.X = b.And(cond.X, x.X)
		} else if e.Op == ir.OpLogicalOr {
			chosen.X = b.Or(cond.X, y.X)
		}
		return chosen
	}
	b.evalCommonLoops(then, otherwise)
	result, fault := b.Cell("chosen", b.Zero(e.Type)), b.Cell("fault", b.noFault())
	arm := func(e *ir.Expr) func() {
		return func() {
			value := b.EvalAll([]*ir.Expr{e})[0]
			result.Value, fault.Value = value.X, b.OrNoFault(value.Fault)
		}
	}
	b.IfElse(cond.X, arm(then), arm(otherwise))
	b.Drop(result, fault)
	return Value{result.Value, b.Lowest(cond.Fault, b.faultOf(fault))}
}

// faultOf returns the fault in a cell, or nil if there certainly is none.
func (b *Builder) faultOf(cell *Cell) *ir.Expr {
	if cell.Value == b.noFault() {
		return nil
	}
	return cell.Value
}

// Pending reports whether exprs have a loop that has not run.
func (b *Builder) Pending(exprs ...*ir.Expr) bool {
	found := false
	ir.Walk(func(e *ir.Expr) bool {
		if found || !b.unrun(e) {
			return false
		}
		found = len(e.Bound) > 0
		return true
	}, exprs...)
	return found
}

// funcLoop runs a func's loop and defines all its results.
func (b *Builder) funcLoop(e *ir.Expr) {
	loop := e.FuncLoop()
	var fault *ir.Expr
	values := b.EvalAll(append([]*ir.Expr{loop.Range.Lo, loop.Range.Hi}, loop.Init...))
	b.evalInvariants(e.Args...)
	cells := make([]*Cell, len(loop.Carried))
	for i, value := range values {
		if fault = b.Lowest(fault, value.Fault); i >= 2 {
			cells[i-2] = b.Cell(loop.Carried[i-2].Name, value.X)
		}
	}
	faults := b.Cell("fault", b.noFault())
	// A pass whose test fails must still be able to report a fault in that test.
	running := b.Cell("running", b.Bool(true))
	lo, hi := b.Bound(loop.Range.Lo).X, b.Bound(loop.Range.Hi).X
	b.For(loop.Range.Index.Name, Span{Lo: lo, Hi: b.Select(b.inRange(lo, hi), hi, lo), Step: b.Int(1)}, func(index *ir.Expr) {
		current := []*ir.Expr{index}
		for _, cell := range cells {
			current = append(current, cell.Value)
		}
		at := b.Subst(e.Bound, current)
		more := b.EvalAll([]*ir.Expr{at.Apply(loop.While)})[0]
		if !more.X.IsBool(true) {
			// An idle lane loads zeros, on which the loop might go on.
			more.X = b.And(b.inRange(e), more.X)
		}
		if more.Fault != nil {
			more.X, running.Value = running.Value, more.X
			faults.Value = b.Min(faults.Value, more.Fault)
		}
		if !more.X.IsBool(true) {
			b.Emit(&kir.Break{If: b.Not(more.X)})
		}
		step := func() {
			for i, next := range b.EvalAll(at.All(loop.Next)) {
				cells[i].Value, faults.Value = next.X, b.Lowest(faults.Value, next.Fault)
			}
		}
		if more.Fault != nil {
			b.If(running.Value, step)
		} else {
			step()
		}
	})
	b.Drop(append(cells, faults, running)...)
	b.Define(e, Value{})
	for i, result := range b.Loop(loop) {
		b.Define(result, Value{cells[i].Value, b.Lowest(fault, b.faultOf(faults))})
	}
}

// edge brings an index inside an extent, without dividing if it is less than one extent outside.
func (b *Builder) edge(op ir.Op, i, n *ir.Expr) *ir.Expr {
	zero, last := b.Int(0), b.Plus(n, -1)
	below, inside := b.Apply(ir.OpLt, i, zero), b.Apply(ir.OpLt, i, n)
	var index *ir.Expr
	switch {
	case op == ir.OpClamp:
		index = b.Max(b.Min(i, last), zero)
	case op == ir.OpWrap && b.AtMost(b.Sub(zero, n), i) && b.AtMost(i, b.Add(n, last)):
		index = b.Select(below, b.Add(i, n), b.Select(inside, i, b.Sub(i, n)))
	case op == ir.OpWrap:
		index = b.Apply(ir.OpMod, i, n)
	default:
		// Unsigned, the period cannot overflow.
		top := b.Convert(plan.U32, b.Max(last, zero))
		period, distance := b.Add(top, top), b.Convert(plan.U32, b.Apply(ir.OpAbs, i))
		if !b.AtMost(b.Sub(zero, last), i) || !b.AtMost(i, b.Add(last, last)) {
			distance = b.Apply(ir.OpRem, distance, period)
		}
		index = b.Convert(plan.I32, b.Min(distance, b.Sub(period, distance)))
	}
	v := b.define(b.Index("edge", zero, b.Max(n, b.Int(1))), i)
	b.Emit(&kir.Let{Dst: v.Var, Value: index})
	return v
}
