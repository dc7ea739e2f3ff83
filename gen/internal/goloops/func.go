package goloops

import (
	"github.com/dave/jennifer/jen"

	"github.com/kiln/kiln/runtime/plan"
)

// A Func is one phase of a kernel as Go source.
type Func struct {
	// Name is the kernel's, with a suffix if it has several phases. It need not be an identifier.
	Name string
	// Doc says what the phase computes, a line each.
	Doc []string
	// Entry is the phase in the plan, whose Run this function is.
	Entry *plan.Loops
	// Code is the function from its parameters on: (f *plan.Frame, lo, hi int) { ... }. It uses no package-level names.
	Code jen.Code
}
