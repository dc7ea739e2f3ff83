package interp

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// group returns a function that runs statements that belong together; see ir.Groups.
func (m *machine) group(rule string, stmts []*ir.Stmt) func() {
	s := stmts[0]
	switch {
	case s.Along == nil:
		assign, commit := m.assignment(rule, s, nil, s.Op != ir.OpInvalid || reads(operands(s), s.Target))
		return func() {
			m.epoch++
			assign()
			commit()
		}
	case s.Along.Kind.IsRecurrence():
		return m.recurrence(rule, stmts)
	}
	return m.rowFunction(rule, stmts)
}

func operands(s *ir.Stmt) []*ir.Expr { return append([]*ir.Expr{s.Value, s.Cond}, s.Subs...) }

// assignment returns a function that runs s over all its ranges but that of outer, which is nil or set by the caller.
// If deferred, the target changes only at commit.
func (m *machine) assignment(rule string, s *ir.Stmt, outer *ir.Var, deferred bool) (assign, commit func()) {
	c := newCompiler(m, rule, s.Target.Name, operands(s)...)
	ranges := slices.DeleteFunc(slices.Clone(s.Ranges), func(r ir.Range) bool { return r.Index == outer })
	if outer != nil {
		c.enter(outer)
	}
	c.enter(ir.Indexes(ranges)...)
	cond, axes, rhs := c.compile(s.Cond), c.axes(s.Target, s.Subs, nil), c.compile(s.Value)
	target := m.storage(s.Target)
	write, commit := target.Set, func() {}
	if deferred {
		write, commit = deferredWrites(target, s.Op)
	}
	return c.everyPoint(ranges, func() {
		if cond() == 0 {
			return
		}
		offset, _ := locate(axes)
		if x := rhs(); offset >= 0 {
			write(int(offset), x)
		} else {
			c.fault(plan.BadWrite, s.Target.Name)
		}
	}), commit
}

// everyPoint returns a function that calls visit at each point of ranges, in row-major order.
func (c *compiler) everyPoint(ranges []ir.Range, visit func()) func() {
	for _, r := range slices.Backward(ranges) {
		visit = c.each(c.span(r), visit)
	}
	return visit
}

func reads(roots []*ir.Expr, b *ir.Buffer) (found bool) {
	ir.Walk(func(e *ir.Expr) bool {
		found = found || e.Buffer == b
		return !found
	}, roots...)
	return found
}

// deferredWrites returns the functions with which a statement combines values into target by op. Nothing reaches
// target before commit, so the statement reads the old values, and a narrow element is rounded once.
func deferredWrites(target *tensor.Tensor, op ir.Op) (write func(offset int, x uint64), commit func()) {
	typ := target.Type.Value()
	if typ.IsFloat() && (op == ir.OpAdd || op == ir.OpSub) {
		sign := 1.0
		if op == ir.OpSub {
			sign = -1
		}
		return pending(target,
			func(old uint64) total { return total{sum: tensor.Float(typ, old)} },
			func(t *total, x uint64) { t.add(sign * tensor.Float(typ, x)) },
			func(t *total) uint64 { return round(typ, t.value()) })
	}
	combine := func(_, x uint64) uint64 { return x }
	if op != ir.OpInvalid {
		combine = binaryOp(op, typ)
	}
	return pending(target,
		func(old uint64) uint64 { return old },
		func(bits *uint64, x uint64) { *bits = combine(*bits, x) },
		func(bits *uint64) uint64 { return *bits })
}

// pending keeps a T for each element that is written, so that a statement costs its points and not its target's size.
func pending[T any](target *tensor.Tensor, start func(old uint64) T, add func(*T, uint64), result func(*T) uint64) (write func(int, uint64), commit func()) {
	var (
		slots   []int32 // for each element, 1 + its place in offsets and states, or 0
		offsets []int32
		states  []T
	)
	write = func(offset int, x uint64) {
		if slots == nil {
			slots = make([]int32, target.Len())
		}
		if slots[offset] == 0 {
			offsets, states = append(offsets, int32(offset)), append(states, start(target.At(offset)))
			slots[offset] = int32(len(states))
		}
		add(&states[slots[offset]-1], x)
	}
	commit = func() {
		for i, offset := range offsets {
			target.Set(int(offset), result(&states[i]))
			slots[offset] = 0
		}
		offsets, states = offsets[:0], states[:0]
	}
	return write, commit
}
