package compile

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/runtime/plan"
)

// A lowered is a kernel of the plan. Later dispatches with its signature launch it too, since lowering costs the most of all passes.
type lowered struct {
	index int
	// bindings has the place of each binding among the slots of the signature.
	bindings []int
	// owners is set if the kernel reports faults, whose sites name rules and variables.
	owners []owner
}

// An owner is the rule and the variable that a member of a kernel serves.
type owner struct{ rule, variable string }

func ownersOf(d *layout.Dispatch) (owners []owner) {
	for _, nest := range d.Nests {
		for _, member := range nest.Members {
			owners = append(owners, owner{member.Rule, member.Variable})
		}
	}
	return owners
}

type loweredKey struct {
	signature string
	only      plan.Backend
}

func (s *state) keyOf(k scheduled) loweredKey { return loweredKey{k.signature.key(), s.only} }

// remember notes a kernel that has just been emitted.
func (s *state) remember(k scheduled) {
	made := &lowered{index: k.dispatch.Index}
	for _, slot := range k.dispatch.Bindings {
		made.bindings = append(made.bindings, k.signature.slots.places[slot])
	}
	if slices.Contains(k.dispatch.Bindings, s.Status) {
		made.owners = ownersOf(k.dispatch)
	}
	s.lowered[s.keyOf(k)] = made
}

// reuse binds an earlier kernel to the slots of k's dispatch, and reports whether there is one.
// Under another name it gets another entry in the plan, with the same code.
func (s *state) reuse(k scheduled) bool {
	old, d := s.lowered[s.keyOf(k)], k.dispatch
	if old == nil || old.owners != nil && !slices.Equal(old.owners, ownersOf(d)) {
		return false
	}
	kernel := s.plan.Kernels[old.index]
	for _, place := range old.bindings {
		d.Bindings = append(d.Bindings, k.signature.slots.list[place])
	}
	d.Index, d.Written = old.index, slices.Clone(kernel.Writes)
	if k.Name != kernel.Name {
		kernel.Name = k.Name
		s.addKernel(k, kernel)
	}
	return true
}

// alike reports whether two dispatches compute the same in the same way.
func (a *assembler) alike(x, y *layout.Dispatch) bool {
	return a.signature(x, false).key() == a.signature(y, false).key()
}
