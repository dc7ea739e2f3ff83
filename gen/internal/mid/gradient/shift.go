package gradient

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// A softmax subtracts each row's maximum, and its result does not depend on what it subtracts. The adjoint of that maximum
// is therefore 0, but for rounding, and would cost a search for its place and two more passes over the row.

// A shift says how a value changes with one maximum m. The zero shift is that of a value that does not.
type shift struct {
	kind shiftKind
	// The change is power * unit * m, where unit is nil for 1, and at has the values of m's free variables.
	power    int
	unit, at *ir.Expr
}

type shiftKind uint8

const (
	unshifted shiftKind = iota
	// added is a value plus the change, and scaled one times its exponential.
	added
	scaled
	unknown
)

// stopShifts returns the statements of n, with the slope 0 for each maximum that cancels out before the loss.
func (s *sweep) stopShifts(n *node) []*ir.Stmt {
	stmt, stops := *n.stmts[0], images{}
	if stmt.Along != nil {
		return n.stmts
	}
	ir.Walk(func(e *ir.Expr) bool {
		if e.Op == ir.OpReduce && e.Reduction == ir.Max && e.Type.IsFloat() && !slices.ContainsFunc(e.Free, func(v *ir.Var) bool {
			return !slices.Contains(ir.Indexes(stmt.Ranges), v)
		}) && s.cancels(e, n) {
			stops[e] = s.held(e)
		}
		return e.Has&ir.HasReduce != 0
	}, stmt.Value)
	stmt.Value = s.replace(stmt.Value, stops)
	return []*ir.Stmt{&stmt}
}

// A shifter follows one maximum forward.
type shifter struct {
	*expander
	// buffers has the shift of each buffer's element at some subscripts.
	buffers map[*ir.Buffer]shiftedBuffer
	done    map[*ir.Expr]shift
}

type shiftedBuffer struct {
	shift
	subs []*ir.Expr
}

// cancels reports whether the results of the sweep stay the same whatever stands in place of a maximum in n.
func (s *sweep) cancels(top *ir.Expr, n *node) bool {
	at := []*ir.Expr{s.Int(0)}
	for _, v := range top.Free {
		at = append(at, s.Var(v))
	}
	f := &shifter{s.expander, map[*ir.Buffer]shiftedBuffer{}, map[*ir.Expr]shift{top: {kind: added, power: 1, at: s.Tuple(at...)}}}
	f.node(n)
	for _, later := range slices.Backward(s.later) {
		clear(f.done)
		f.node(later)
	}
	// A later grad by a shifted value changes that alone, and then nothing cancels.
	return !slices.ContainsFunc(slices.AppendSeq(slices.Clip(s.wanted), maps.Keys(s.askedLater)), func(b *ir.Buffer) bool { return f.buffers[b].kind != unshifted })
}

func (f *shifter) node(n *node) {
	if len(n.stmts) == 1 && n.stmts[0].Along == nil && covers(n.stmts[0]) {
		f.buffers[n.stmts[0].Target] = shiftedBuffer{f.of(n.stmts[0].Value), n.stmts[0].Subs}
		return
	}
	operands := n.operands()
	if n.loop != nil {
		operands = n.loads()
	}
	reads := slices.ContainsFunc(operands, func(e *ir.Expr) bool { return f.of(e).kind != unshifted })
	for b := range n.writes() {
		if reads || f.buffers[b].kind != unshifted {
			f.buffers[b] = shiftedBuffer{shift: shift{kind: unknown}}
		}
	}
}

func (f *shifter) of(e *ir.Expr) shift {
	s, known := f.done[e]
	if !known {
		if s = f.operation(e); s.power == 0 && s.kind != unknown {
			s = shift{}
		}
		f.done[e] = s
	}
	return s
}

func (f *shifter) operation(e *ir.Expr) shift {
	args := make([]shift, len(e.Args))
	for i, arg := range e.Args {
		args[i] = f.of(arg)
	}
	plain := func(args []shift) bool {
		return !slices.ContainsFunc(args, func(s shift) bool { return s.kind != unshifted })
	}
	switch {
	case e.Op == ir.OpLoad && plain(args):
		return f.load(e)
	case plain(args):
		return shift{}
	}
	a, b := args[0], args[len(args)-1]
	switch op := e.Op; {
	case op == ir.OpConvert && e.Type.IsFloat() && e.Args[0].Type.IsFloat(), op == ir.OpNeg && a.kind == scaled:
		return a
	case op == ir.OpNeg:
		return a.times(-1)
	case op == ir.OpExp && a.kind == added:
		return shift{scaled, a.power, a.unit, a.at}
	case op == ir.OpLog && a.kind == scaled:
		return shift{added, a.power, a.unit, a.at}
	case (op == ir.OpAdd || op == ir.OpSub) && a.kind == scaled && a == b:
		return a
	case op == ir.OpAdd:
		return a.and(b, added)
	case op == ir.OpSub:
		return a.and(b.times(-1), added)
	case op == ir.OpMul && a.kind == added && len(e.Args[1].Free) == 0 && plain(args[1:]):
		return f.inUnits(a, op, e.Args[1])
	case op == ir.OpMul && b.kind == added && len(e.Args[0].Free) == 0 && plain(args[:1]):
		return f.inUnits(b, op, e.Args[0])
	case op == ir.OpDiv && a.kind == added && len(e.Args[1].Free) == 0 && plain(args[1:]):
		return f.inUnits(a, op, e.Args[1])
	case op == ir.OpMul:
		return a.and(b, scaled)
	case op == ir.OpDiv:
		return a.and(b.times(-1), scaled)
	case op == ir.OpSelect && plain(args[:1]) && (args[1] == b || absorbs(e.Args[2], args[1])):
		return args[1]
	case op == ir.OpSelect && plain(args[:1]) && absorbs(e.Args[1], b):
		return b
	case op == ir.OpReduce && e.Reduction == ir.Sum && a.kind == scaled && plain(args[1:]) && !a.at.UsesAny(e.Bound):
		return a
	}
	return shift{kind: unknown}
}

func (f *shifter) load(e *ir.Expr) shift {
	b := f.buffers[e.Buffer]
	if b.kind != added && b.kind != scaled {
		return b.shift
	}
	if e.Buffer.Boundary != nil {
		return shift{kind: unknown}
	}
	point := images{}
	for axis, sub := range b.subs {
		if sub.Op == ir.OpVar {
			point[sub] = e.Args[axis]
		}
	}
	b.at = f.replace(b.at, point)
	return b.shift
}

// inUnits returns a shift multiplied or divided by a scalar.
func (f *shifter) inUnits(s shift, op ir.Op, scalar *ir.Expr) shift {
	if scalar.Has&ir.HasLoad != 0 {
		// Two equal loads may be of different values.
		return shift{kind: unknown}
	}
	s.unit = f.Table.Apply(op, cmp.Or(s.unit, f.constant(scalar, 1)), scalar)
	return s
}

func (s shift) times(power int) shift {
	s.power *= power
	return s
}

// and returns the shift of a sum of added values, or of a product of scaled ones.
func (s shift) and(other shift, kind shiftKind) shift {
	switch {
	case s.kind == unshifted && other.kind == kind:
		return other
	case other.kind == unshifted && s.kind == kind:
		return s
	case s.kind != kind || other.kind != kind || s.unit != other.unit || s.at != other.at:
		return shift{kind: unknown}
	}
	s.power += other.power
	return s
}

// absorbs reports whether a shift would leave the constant e as it is.
func absorbs(e *ir.Expr, s shift) bool {
	v, constant := e.Float()
	return constant && (s.kind == scaled && v == 0 || s.kind == added && math.IsInf(v, 0))
}
