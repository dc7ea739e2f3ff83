// Package plan describes a compiled spec as plain data: its buffers, its kernels and the steps of each program.
//
// Generated code holds a Plan literal and hands it to package compute. Programs do not build plans themselves.
// The types here only ever gain fields, and constants keep their values, so checked-in plans stay valid.
package plan

// Version1 exists as long as this runtime can run plans of format 1. Generated code names it,
// so a runtime that is too old for a plan fails to compile.
const Version1 = 1

// Alignment is the multiple of bytes at which each temp starts in the arena.
const Alignment = 256

// Padding is the multiple of bytes to which each buffer's storage is rounded up; an empty one has Padding bytes.
// Kernels may read the padding, so that 16-byte loads need no tail. They never change it.
const Padding = 16

// A Plan is everything that the runtime needs to run one spec.
type Plan struct {
	Version  int
	Name     string
	Dims     []Dim
	Params   []Param
	Buffers  []Buffer
	Sparse   []Sparse
	Requires []Requirement
	Sites    []Site
	Kernels  []Kernel
	Programs []Program
	Shaders  Files

	// Distributed replaces this plan when the instance has other ranks. Its first dims, its params,
	// its programs and the buffers that the host sees have the same indexes as here.
	Distributed *Plan
	// Partition is set in a Distributed plan.
	Partition *Partition
}

// Files gives the SPIR-V that a Variant names. An embed.FS is one.
// After an error that is errors.ErrUnsupported, the runtime tries the next variant.
type Files interface {
	ReadFile(name string) ([]byte, error)
}

// A Dim is an extent that is known only at run time. Those that the user gives come first.
type Dim struct {
	Name string
	// Hidden dims start at 0 and are set by the runtime, like the number of entries of a sparse buffer.
	Hidden bool
}

// A Param is a scalar that may change at each run. Param i takes the eight bytes at 8*i of the
// buffer with role Params, little-endian, its bits zero-extended; a bool is 0 or 1.
type Param struct {
	Name       string
	Type       Type
	Default    uint64
	HasDefault bool
}

// A Role says who reads and writes a buffer, and where it lives.
type Role uint8

const (
	// Temp lives in the arena and holds nothing between runs.
	Temp Role = iota
	// In is written by the host.
	In
	// Out is written by kernels and read by the host.
	Out
	// State is read and written by both.
	State
	// Table holds Buffer.Data.
	Table
	// Params holds the params of the current run.
	Params
	// Status holds u32 words. Word 0 is the lowest index in Plan.Sites at which the run has faulted, and word
	// 1+d is the number of passes after which the loop at depth d stops. Each starts as Unset.
	Status
	// Hidden lasts between runs like State, but only the runtime sees it.
	Hidden
)

// Unset is a status word that no kernel has lowered.
const Unset = 0xFFFFFFFF

// A Buffer is a row-major array. All but temps start as zero.
type Buffer struct {
	Name  string
	Type  Type
	Role  Role
	Shape []Expr
	// Data is a table's elements, little-endian.
	Data string
	// A temp starts at the first multiple of Alignment that is at least Offset and
	// past the end of every buffer in Above. Those have lower indexes.
	Offset int64
	Above  []int
	// Only restricts a temp to the back end whose steps use it.
	Only Backend
	// Stacked says that kernels only ever bind a Slice of it, so the limits on size apply to each slice.
	Stacked bool
}

// A Backend is a way to run a plan.
type Backend uint8

const (
	AnyBackend Backend = iota
	VulkanBackend
	GoBackend
)

// Sparse is a csr matrix, held in three buffers with role In: Ptr has Rows+1 i32 elements,
// Col (i32) and Values have as many as the hidden dim Entries says.
type Sparse struct {
	Name             string
	Rows, Cols       Expr
	Entries          int
	Ptr, Col, Values int
	// Transposed, if set, is held in three Hidden buffers, which the runtime keeps equal to the transpose of this matrix.
	Transposed *Sparse
}

// A Requirement is a condition on the dims. They are refused with Message when Holds is 0.
type Requirement struct {
	Holds   Expr
	Message string
}

// A Fault is a way in which a kernel can fail.
type Fault uint8

const (
	// BadRead is a read outside a buffer that has no boundary.
	BadRead Fault = iota
	// BadWrite is a write outside a buffer.
	BadWrite
	// DivideByZero is an integer division by zero.
	DivideByZero
	// LoopCut is a loop that the driver ended early.
	LoopCut
	// Overflow is a count, or a sum of 8- or 16-bit values, whose total does not fit an i32.
	Overflow
	// TooManyPoints is a range of 2^31 points or more where an i32 must count them.
	TooManyPoints
	// Collision is an = on the way to a gradient of which two points hit one element.
	Collision
)

// A Site is a place in the spec where a fault can occur. For faults other
// than BadRead, Buffer is the statement's target.
type Site struct {
	Fault  Fault
	Rule   string
	Buffer string
}
