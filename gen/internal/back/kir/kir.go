// Package kir is the kernel IR: structured statements in single-assignment form, which emitters only print.
//
// Expressions are ir.Exprs made of constants, variables and the operations for which Op.IsScalar holds.
// They are total and have no effects: a division by zero is 0 and reports nothing, and OpSelect may evaluate both sides.
// After Share each is a small tree, to be printed as it stands. Every variable is defined once, and is visible from there
// to the end of its block.
package kir

import (
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A Kernel is the code of one shader, or of one phase of Go loops.
type Kernel struct {
	Name string
	// Doc says in the user's names what the kernel computes, a line each.
	Doc      []string
	Bindings []*Memory
	// Shared is workgroup memory in a shader, and the goroutine's scratch in Go.
	Shared []*Memory
	// Registers are arrays of the invocation's own, of constant length, which only unrolled loops subscript.
	Registers []*Memory
	// Fragment is set if the kernel has Matrices.
	Fragment *Fragment
	Matrices []*Matrix
	Inputs   []Input
	Body     Block
	// Allows has the optional features that the emitter may use besides Int64 and Float64, which follow from the types.
	Allows plan.Features
	// Status, if set, is the binding whose word 0 is lowered to CutSite when the driver has cut a loop short.
	Status  *Memory
	CutSite int
	// Uncontracted forbids a product and a sum to become an fma.
	Uncontracted bool
	// Ragged says that a workgroup may end inside one of a software driver's vectors, and that the kernel has loops.
	Ragged bool
}

// Memory is a one-dimensional array.
type Memory struct {
	Name string
	Type ir.Type // as stored
	// Written is set if the kernel may change it.
	Written bool
	// Len is the number of elements of shared memory or of registers. It may use inputs that are specialization constants.
	// The type of shared memory is a value type.
	Len *ir.Expr
	// Crew, if not 0, says that each run of that many invocations keeps to its own part of shared memory.
	Crew int
	// Residual, if set, keeps what each Atomic OpAdd to an f32 rounds away, and hands that back to the element once it
	// is large enough to count. The error then does not grow with the number of additions. It starts as zero, and what
	// is left in it is negligible. Its padded length gives its form: with this array's it has a word for each element;
	// otherwise with four words it keeps nothing; with more it is a hash table of pairs, an index plus 1 and its word.
	Residual *Memory
	// Spill, if set, bounds that error in shared memory with no room for a residual. An element that would round away
	// too much of a term is instead added to the one with its index in Spill, which has a Residual, and becomes zero.
	Spill *Memory
}

// A Source is where an input comes from.
type Source uint8

// The sources. All but Param give an i32.
const (
	// Arg is plan.Variant.Args[Index], or plan.Loops.Args[Index].
	Arg Source = iota
	// Constant is plan.Variant.Constants[Index].
	Constant
	// Param is the param with that Index, in the binding From.
	Param
	// Group is the workgroup's number. Surplus workgroups have returned before Body.
	Group
	// Invocation is the number in the workgroup, below Invocations. Where the kernel Allows
	// subgroups, each run of SubgroupSize numbers is one subgroup, in order.
	Invocation
	Invocations
	SubgroupSize
	// First and Last are the range [lo, hi) of items that a call of Go loops covers.
	First
	Last
)

// An Input defines a variable for all of the body.
type Input struct {
	Var    *ir.Var
	Source Source
	Index  int
	From   *Memory
}

// A Block is statements in order.
type Block []Stmt

// A Stmt is a pointer to one of the types below.
type Stmt interface{ stmt() }

// Let names a value.
type Let struct {
	Dst   *ir.Var
	Value *ir.Expr
}

// A Span is the elements of shared memory, from Lo up to Hi, outside which no invocation's access falls. The zero Span is all of them.
type Span struct{ Lo, Hi int }

// Load reads one element, four from a multiple of four, or eight of 16 bits from a multiple of eight, as their value type. Index counts single elements.
// Where If is set and false, it touches nothing and gives zeros. A nil Dst is an element that nobody uses.
type Load struct {
	Dst   []*ir.Var
	From  *Memory
	Index *ir.Expr
	If    *ir.Expr
	Span  Span
	// Unaligned lets four elements of a binding start anywhere.
	Unaligned bool
	// Own promises that no other invocation's access with Own touches the element between the barriers around it.
	Own bool
}

// Store writes one element, or four from a multiple of four, wrapping or rounding them to the stored type. Other
// invocations may be storing to other elements of the same word, or to the same element; one whole value then wins.
type Store struct {
	To     *Memory
	Index  *ir.Expr
	Values []*ir.Expr
	Span   Span
	// Own is as in Load.
	Own bool
}

// Atomic combines a value into an element of 32 or 64 bits. Op is OpAdd, OpMul, OpMin, OpMax, OpAnd, OpOr or OpXor.
// In a shader 64 bits need plan.SharedAtomicInt64 in shared memory, and elsewhere plan.AtomicInt64 unless target.ByHalves holds.
type Atomic struct {
	Op    ir.Op
	To    *Memory
	Index *ir.Expr
	Value *ir.Expr
	// Exclusive says that one goroutine has To to itself, so that an addition needs only the care of its Residual.
	Exclusive bool
}

// Compensated reports whether the Residual of To takes part.
func (s *Atomic) Compensated() bool { return s.Op == ir.OpAdd && s.To.Residual != nil }

// A Carry is a value that goes round a loop. Var is Init in the first pass and then the Next of the pass before; all
// change at once. Next is evaluated at the end of the body. Out, visible after the loop, is the last value, and may be nil.
type Carry struct {
	Var, Out   *ir.Var
	Init, Next *ir.Expr
}

// For runs Body for Index = Lo, Lo+Step, ... while it is less than Hi. Step is positive, and adding it does not overflow.
type For struct {
	Index        *ir.Var
	Lo, Hi, Step *ir.Expr
	Carries      []Carry
	Body         Block
	Unroll       Unrolling
}

// An Unrolling is a way to have the driver write out all passes of a loop from 0 to a constant, or none.
type Unrolling uint8

const (
	// NotUnrolled leaves it to the driver.
	NotUnrolled Unrolling = iota
	// Rolled forbids it, since the driver would spend registers that the schedule has counted.
	Rolled
	// ByHint leaves the loop in the code.
	ByHint
	// OnHardware is ByHint, but keeps lavapipe from knowing the passes. It would take seconds to compile a large body many times.
	OnHardware
	// ByCalls makes the body a function, and calls it for each pass. NVIDIA's driver inlines calls before it unrolls
	// loops, and schedules the result better. Such a loop carries nothing, and has no Break.
	ByCalls
)

// Break leaves the innermost loop if If holds, with the carried values as they were when the pass began.
type Break struct {
	If *ir.Expr
	// Uniform is as in If.
	Uniform bool
}

// A Merge defines Out, after an If, as Then or Else evaluated at the end of the block that ran.
type Merge struct {
	Out        *ir.Var
	Then, Else *ir.Expr
}

// If runs one of two blocks.
type If struct {
	Cond       *ir.Expr
	Then, Else Block
	Merges     []Merge
	// Uniform promises that Cond is the same in the whole workgroup, which Verify cannot tell of a scan's total.
	Uniform bool
}

// Greatest gives the greatest of some floats, and any of them if one is NaN. That takes fewer instructions than OpMax.
type Greatest struct {
	Dst    *ir.Var
	Values []*ir.Expr
}

// Barrier waits for the whole workgroup and orders its accesses to shared memory.
type Barrier struct {
	// Only, if set, is a memory with a Crew. The barrier then need only wait for a crew, and order its accesses to that.
	Only *Memory
}

// GroupReduce combines the tuple Values over teams of invocations, in a fixed order, and gives every member the same result.
// Invocation n is in the team of those that differ from it only in n / Stride % Lanes. Both are powers of two, made of
// constants and specialization constants, and their product divides Invocations.
// The whole workgroup must reach it. The emitter owns the shared memory for it, and puts barriers on both sides of its use, which order no other.
type GroupReduce struct {
	Dst           []*ir.Var
	Combiner      *ir.Combiner
	Values        []*ir.Expr
	Lanes, Stride *ir.Expr
	// Whole promises that the team is the workgroup, and that Values is one i32 or bool.
	Whole bool
}

// GroupScan gives each invocation in Before the Values of all lower invocations combined (the identity for the first),
// and in Total those of the whole workgroup, whose size is a power of two. The rest is as in GroupReduce.
type GroupScan struct {
	Before, Total []*ir.Var
	Combiner      *ir.Combiner
	Values        []*ir.Expr
}

// Shuffle gives the Value, of any value type, of the invocation with number Lane in the subgroup. The whole subgroup must reach it.
type Shuffle struct {
	Dst         *ir.Var
	Value, Lane *ir.Expr
}

// SubgroupReduce is GroupReduce over one subgroup, without barriers. The whole subgroup must reach it.
type SubgroupReduce struct {
	Dst      []*ir.Var
	Combiner *ir.Combiner
	Values   []*ir.Expr
}

// Rank adds 1 to an i32 of shared memory for each invocation of a subgroup, in their order, and gives what it held before.
// Their indexes differ only in the lowest Bits, and no other subgroup has those. The whole subgroup must reach it.
// In a kernel that does not allow subgroups, each invocation is one.
type Rank struct {
	Dst    *ir.Var
	Counts *Memory
	Index  *ir.Expr
	Bits   int
}

// Claim stores Tag in an i32 of shared memory if that is still Unclaimed, and gives whether it then holds Tag.
type Claim struct {
	Dst        *ir.Var
	Tags       *Memory
	Index, Tag *ir.Expr
}

// Unclaimed is no tag.
const Unclaimed = -1

// Sort sorts the first Count entries of Keys and Tags in Go, stably by key. It overwrites the spares.
type Sort struct {
	Keys, Tags, SpareKeys, SpareTags *Memory
	Count                            *ir.Expr
}

func (*Rank) stmt()           {}
func (*Claim) stmt()          {}
func (*Sort) stmt()           {}
func (*Let) stmt()            {}
func (*Load) stmt()           {}
func (*Store) stmt()          {}
func (*Atomic) stmt()         {}
func (*For) stmt()            {}
func (*Break) stmt()          {}
func (*If) stmt()             {}
func (*Greatest) stmt()       {}
func (*Barrier) stmt()        {}
func (*GroupReduce) stmt()    {}
func (*GroupScan) stmt()      {}
func (*Shuffle) stmt()        {}
func (*SubgroupReduce) stmt() {}
