package interp

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

func (m *machine) statement(rule string, s *ir.Stmt) func() {
	roots := append([]*ir.Expr{s.Value, s.Cond}, s.Subs...)
	c := newCompiler(m, rule, s.Target.Name, roots...)
	for _, r := range s.Ranges {
		c.enter(r.Index)
	}
	cond, axes, rhs := c.compile(s.Cond), c.axes(s.Target, s.Subs, nil), c.compile(s.Value)
	target := m.storage(s.Target)
	write, commit := target.Set, func() {}
	if s.Op != ir.OpInvalid || reads(roots, s.Target) {
		write, commit = deferredWrites(target, s.Op)
	}

	visit := func() {
		if cond() == 0 {
			return
		}
		offset, _ := locate(axes)
		if x := rhs(); offset >= 0 {
			write(int(offset), x)
		} else {
			c.fault(plan.BadWrite, s.Target.Name)
		}
	}
	for _, r := range slices.Backward(s.Ranges) {
		visit = m.each(c.span(r), visit)
	}
	return func() {
		m.epoch++
		visit()
		commit()
	}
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
