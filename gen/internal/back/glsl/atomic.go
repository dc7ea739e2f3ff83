package glsl

import (
	"fmt"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

// floatAtomics returns the feature with which a device adds floats to m by itself.
func (p *printer) floatAtomics(m *kir.Memory) plan.Features {
	if m.Type == plan.F64 {
		return plan.AtomicFloat64
	} else if p.array(m).shared {
		return plan.SharedAtomicFloat32
	}
	return plan.AtomicFloat32
}

// surveyAtomic has arrays held as bits where s needs compare-and-swap.
func (p *printer) surveyAtomic(s *kir.Atomic) {
	native := s.To.Type.IsInteger() && s.Op != ir.OpMul
	if s.To.Spill != nil {
		p.surveyAtomic(&kir.Atomic{Op: s.Op, To: s.To.Spill})
	} else if s.To.Type.IsFloat() {
		native = s.Op == ir.OpAdd && p.kernel.Allows&p.floatAtomics(s.To) != 0
	}
	target := p.array(s.To)
	target.asBits = target.asBits || !native
	if s.Compensated() {
		// Exchanging takes a view of the bits, and shared memory has only one view.
		p.array(s.To.Residual).asBits = !native || target.shared
	}
}

func (p *printer) atomic(s *kir.Atomic) {
	m := s.To
	if combiners[s.Op] == "" || m.Type.Size() < 4 {
		p.failf("%s has no atomic %s", m.Type, s.Op)
		return
	}
	index, value := p.expr(s.Index), p.expr(s.Value)
	switch {
	case target.ByHalves(s.Op, m.Type) && p.kernel.Allows&plan.AtomicInt64 == 0:
		p.line("%s(%s, %s);", p.arrayHelper("halves", m, helper{Op: combiners[s.Op], Memory: p.view(m, "uint")}), index.text, value.text)
	case m.Spill != nil:
		spill := residual{Negligible: scalar{m.Type}.Literal(negligible), Add: p.compensatedAdd(m.Spill)}
		p.line("%s(%s, %s);", p.arrayHelper("spilling", m, helper{Memory: p.element(m, atom("at")), Residual: spill}), index.text, value.text)
	case s.Compensated():
		p.line("%s(%s, %s);", p.compensatedAdd(m), index.text, value.text)
	default:
		p.line("%s;", p.fetchAndCombine(s.Op, m, index, value))
	}
}

// fetchAndCombine returns the call that combines a value into an element of m, and gives what that held before.
func (p *printer) fetchAndCombine(op ir.Op, m *kir.Memory, index, value code) string {
	switch a := p.array(m); {
	case m.Type.IsFloat() && !a.asBits:
		p.needs |= p.floatAtomics(m)
	case m.Type.Size() == 8 && a.shared:
		p.require(plan.SharedAtomicInt64, "a 64-bit atomic on shared memory")
	case m.Type.Size() == 8:
		p.require(plan.AtomicInt64, "a 64-bit atomic")
	}
	if p.array(m).asBits {
		update := p.arrayHelper("update", m, helper{Op: combiners[op], Memory: p.element(m, atom("at"))})
		return fmt.Sprintf("%s(%s, %s)", update, index.text, value.text)
	}
	return fmt.Sprintf("atomic%s(%s, %s)", capital(combiners[op]), p.element(m, index), value.text)
}

// negligible is the share of a term that an addition may round away without a residual keeping it, as in package loops.
const negligible = 0x1p-15

// A residual is how the template "compensated" reaches an array and its kir.Memory.Residual.
type residual struct {
	Negligible string
	// Add adds x to the element at, and Keep adds lost to the word at slot. Both give the old value.
	// For the template "spilling", Add is the function that adds to the kir.Memory.Spill.
	Add, Keep string
	// Words is the residual as bits. Locate, unless it is shared, is the function that gives an element's slot in it.
	Words, Locate string
}

// compensatedAdd returns the function that adds to m with the help of its residual.
func (p *printer) compensatedAdd(m *kir.Memory) string {
	r := residual{
		Negligible: scalar{m.Type}.Literal(negligible),
		Add:        p.fetchAndCombine(ir.OpAdd, m, atom("at"), atom("x")),
		Keep:       p.fetchAndCombine(ir.OpAdd, m.Residual, atom("slot"), atom("lost")),
		Words:      p.view(m.Residual, "uint"),
	}
	if !p.array(m).shared {
		r.Locate = p.arrayHelper("locate", m, helper{Memory: p.view(m, p.held(m).T()), Residual: r})
	}
	return p.arrayHelper("compensated", m, helper{Residual: r})
}
