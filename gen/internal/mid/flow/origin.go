package flow

import "github.com/kiln/kiln/gen/internal/ir"

// Origin is where a node comes from, and what may share its kernel.
type Origin struct {
	Rule string
	Pos  ir.Pos
	// Variable is the user's name for what the node helps to compute, and Purpose how it helps.
	Variable string
	Purpose  Purpose
	// Unit is 0 unless fusion is off, in which case only nodes of one unit fuse.
	Unit int
	// Workgroup is the size that the rule PinnedBy pins, or 0.
	Workgroup int
	PinnedBy  string
	// Settled says that the node must get the same bits in any kernel: it is not contracted, nor as a single sum recomputed.
	Settled bool
	// Backward says that the node is part of a backward pass: see ir.Rule.
	Backward bool
	// Inlined has the other rules whose work the node has taken in.
	Inlined []string
}

// A Purpose says how a node serves a variable.
type Purpose uint8

const (
	// Itself is the purpose of a value that the variable takes.
	Itself Purpose = iota
	ForReduction
	ForScan
	// ForPart is that of a stored part of an expression that reads too many buffers.
	ForPart
	// ForPass is that of a pass of a sort or a transform.
	ForPass
	// ForFactors is that of a copy of a product's factors.
	ForFactors
)

// For returns the origin of a node that serves the same statement in another way.
func (o Origin) For(purpose Purpose) Origin {
	o.Purpose = purpose
	return o
}

// Subject describes the value to the user.
func (o Origin) Subject() string {
	return [...]string{
		ForReduction: "the reduction for ", ForScan: "the scan for ", ForPart: "a part of the expression for ", ForPass: "a pass for ",
		ForFactors: "the padded factors for ",
	}[o.Purpose] + o.Variable
}
