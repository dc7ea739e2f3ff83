package compile

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/mid/layout"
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

// kernels gives each of a program's dispatches a kernel in the plan.
func (a *assembler) kernels(dispatches []*layout.Dispatch, program string) error {
	terse := len(dispatches) > manyKernels
	for i, d := range dispatches {
		sig := a.signature(d, terse)
		if old := a.lowered[string(sig.text)]; old != nil && (old.owners == nil || slices.Equal(old.owners, ownersOf(d))) {
			a.reuse(old, d, sig.slots.list)
			continue
		}
		if err := a.kernel(d, fmt.Sprintf("%s_%d", program, i+1), terse); err != nil {
			return err
		}
		made := &lowered{index: d.Index}
		for _, slot := range d.Bindings {
			made.bindings = append(made.bindings, sig.slots.places[slot])
		}
		if slices.Contains(d.Bindings, a.Status) {
			made.owners = ownersOf(d)
		}
		a.lowered[string(sig.text)] = made
	}
	return nil
}

// reuse binds a kernel to the slots of d. Under another name it gets another entry in the plan, with the same code.
func (a *assembler) reuse(old *lowered, d *layout.Dispatch, slots []layout.Slot) {
	kernel := a.plan.Kernels[old.index]
	for _, place := range old.bindings {
		d.Bindings = append(d.Bindings, slots[place])
	}
	d.Index, d.Written = old.index, slices.Clone(kernel.Writes)
	if name := d.Name(); name != kernel.Name {
		kernel.Name = name
		d.Index, a.plan.Kernels = len(a.plan.Kernels), append(a.plan.Kernels, kernel)
	}
}
