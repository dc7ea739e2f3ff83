// Package specgen draws random well-typed specs, with inputs, on which every correct implementation agrees.
//
// Floats are kept to multiples of a power of two that are small enough for all arithmetic on them to be exact,
// so neither reassociation nor fma changes a bit, and comparisons and subscripts may depend on them.
// Inexact results, such as a softmax, a damped recurrence or a spectrum, are well conditioned and decide nothing.
// The specs that take gradients are inexact throughout, and rely on it being unlikely that a value lies within rounding of a kink.
// A spec faults only on purpose, and then the bad value reaches a result.
package specgen

import (
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/runtime/plan"
)

// A Case is a spec and its inputs.
type Case struct {
	Source string
	// Programs are to be run in this order on one instance.
	Programs []string
	Inputs   tensor.Inputs
	// Inexact has the buffers that depend on rounding. All others must match exactly.
	Inexact map[string]bool
	// Spectra has the inexact buffers that come from a Fourier transform, each with the other part of its complex rows, or itself.
	Spectra map[string]string
	// Tolerances has the buffers whose rounding has a bound of its own. They are not among the Inexact.
	Tolerances map[string]Tolerance
	// Faults says that the last program ends in a fault.
	Faults bool
	// Unordered says that float scatters may round differently from run to run.
	Unordered bool

	draft draft
}

// A Tolerance lets a finite float differ from the reference's by Absolute + Relative*|reference|.
type Tolerance struct{ Relative, Absolute float64 }

// A Rewrite is another way to write the spec of a case. It takes the same inputs and must give the same results.
type Rewrite struct {
	Name, Source string
	// Files has the files that it imports, and Set the names to replace as -set does.
	Files, Set map[string]string
}

// A draft is a spec in parts. Roles are not among them: they follow from the statements, so any rule can be dropped.
type draft struct {
	seed  uint64
	dims  []*dim
	sizes sizes
	// tables has the definitions of the consts that were drawn for this spec.
	tables   []string
	params   []param
	buffers  []*buffer
	programs [][]step
	// named is the type that goes by the name number, if any.
	named plan.Type
	// requires says that the spec states what is true of its dims.
	requires bool
	// prologue is how many steps of the first program are a program of their own.
	prologue int
	// unordered is as in Case.
	unordered bool
}

// A dim is a named extent, or base*scale + offset. A scale of 0 stands for 1.
type dim struct {
	name    string
	dynamic bool
	base    *dim
	scale   int
	offset  int
	// multiple, unless 0, must divide it.
	multiple int
}

type sizes map[*dim]int

func (s sizes) of(d *dim) int {
	if d.base != nil {
		return s.of(d.base)*max(d.scale, 1) + d.offset
	}
	return s[d]
}

func (s sizes) shape(axes []*dim) []int { return convertAll(axes, s.of) }

type param struct {
	name  string
	typ   plan.Type
	value uint64
	// follows, if set, gives the value instead, so that it stays in range as dims shrink.
	follows func(sizes) int
}

type buffer struct {
	name     string
	typ      plan.Type
	axes     []*dim
	boundary string
	// holds covers every float that the buffer has held.
	holds magnitude
	// fill makes the buffer's data. Without it, the data is random.
	fill func(r *rand.Rand, s sizes) *tensor.Tensor

	input      bool // starts with data even if a rule writes it first
	undeclared bool // if it turns out to be a temp
	visible    bool // even if a rule reads it
	csr        bool
	inexact    bool
	unread     bool // and yet a temp
	// otherPart is as in Case.Spectra.
	otherPart *buffer
	// tolerance, unless zero, is as in Case.Tolerances.
	tolerance Tolerance
}

// A step is a rule if it has statements, and otherwise a loop.
type step struct {
	name    string
	options string
	stmts   []stmt
	faults  bool
	// callee, if set, holds the statements, and the rule only calls it.
	callee *callee

	// plainHeader, if set, is header without the forms of reuse.
	header, plainHeader string
	body                []step
}

type stmt struct {
	targets []*buffer
	// reads has the names of text whose values from before the statement matter.
	text, reads string
	// plain, if set, is text without the forms of reuse.
	plain string
	// defines says that it assigns all of its targets, which are new.
	defines bool
	// gradient, if set, is the call that it makes.
	gradient *gradient
}

func list[T any](items []T, text func(T) string) string {
	return "[" + strings.Join(convertAll(items, text), ", ") + "]"
}

func convertAll[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
