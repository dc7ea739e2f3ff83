// Package ir is the checked form of a spec: typed statements in index notation over hash-consed expressions.
//
// Funcs are inlined, constants are typed, and whole-array statements have indexes, so later passes know one form.
package ir

import (
	"go/token"

	"github.com/kiln/kiln/runtime/plan"
)

// Type is the type of a value or of a stored element.
type Type = plan.Type

// Pos is a place in a spec's file.
type Pos = token.Position

// A Spec is a checked spec. Lists keep the order of the file.
type Spec struct {
	File string
	// Imports has the paths of the local files that it imports, directly or not.
	Imports []string
	Exprs   *Table
	Dims    []*Dim // the dynamic ones
	Fixed   []NamedExtent
	Shapes  []*Shape
	Params  []*Param
	// Buffers has the declared buffers, then undeclared temps, those of calls, and tables. Only a table's name may repeat.
	Buffers []*Buffer
	// Rules has those without arguments, then one for each step that calls a rule and for the calls in each condition.
	Rules      []*Rule
	Programs   []*Program
	Requires   []Requirement
	Distribute *Dim
}

// A Dim is an extent that is known only at run time, from 0 to 2^31-1.
type Dim struct {
	Name string
	Pos  Pos
	// Hidden dims are set by the runtime, not by the user. They follow the others in Spec.Dims.
	Hidden bool
}

// A NamedExtent is a dim that is a constant or follows from other dims. Expressions hold its Value, not its name.
type NamedExtent struct {
	Name  string
	Pos   Pos
	Value *Expr
}

// A Shape is a named list of extents.
type Shape struct {
	Name    string
	Pos     Pos
	Extents []*Expr
}

// A Param is a scalar given at each run. Its type is a value type.
type Param struct {
	Name       string
	Pos        Pos
	Type       Type
	Default    uint64 // as in Expr.Bits
	HasDefault bool
}

// A Buffer is an array. Extents are canonical (see Table.Canonical), so they agree exactly when they are the same pointer.
type Buffer struct {
	Name     string
	Pos      Pos
	Type     Type // as stored
	Shape    []*Expr
	Named    *Shape // if declared with a shape's name
	Role     plan.Role
	Declared bool
	// Boundary is nil or has one entry for each axis. A read that leaves several axes
	// with constant boundaries gives the constant of the first.
	Boundary []Boundary
	// Entries is set for a csr buffer: the hidden dim that counts its stored entries.
	Entries *Dim
	// Data has the elements of a table, as in Expr.Bits. A table is one Buffer for each value type it is read as.
	Data []uint64
	// Observed marks a temp that is computed for the faults on the way to it, even if nothing reads it.
	Observed bool
	// Checkpoint marks a temp that keeps the states of a loop for a backward pass.
	Checkpoint bool
}

// An Edge is what a read outside one axis does.
type Edge uint8

// The edges. On an axis of extent 0, EdgeClamp, EdgeWrap and EdgeMirror read 0 and do not fault.
const (
	EdgeFault Edge = iota
	EdgeConstant
	EdgeClamp
	EdgeWrap
	EdgeMirror
)

// A Boundary is one axis's edge. Value is a constant of the buffer's value type, for EdgeConstant.
type Boundary struct {
	Edge  Edge
	Value *Expr
}

// A Requirement is a bool expression of dims that must hold when they are given. It is evaluated without wrapping.
type Requirement struct {
	Holds   *Expr
	Message string
}

// A Rule is a named list of statements.
type Rule struct {
	Name      string
	Pos       Pos
	Stmts     []*Stmt
	Workgroup int // 0 unless pinned
	NoFuse    bool
	// Backward marks a rule of a backward pass. Its forward pass has reported the faults in its operands, so those give 0 here.
	Backward bool
}

// A Stmt is the parallel assignment
//
//	Target[Subs] Op= Value for Ranges if Cond
type Stmt struct {
	Pos    Pos
	Target *Buffer
	Subs   []*Expr
	// Op is OpInvalid for =, or OpAdd, OpSub, OpMul, OpOr, OpAnd, OpXor, OpMin or OpMax.
	Op Op
	// Value has the target's value type.
	Value *Expr
	// Ranges has every index of the statement. Bounds are host expressions (see Expr.OnHost).
	Ranges []Range
	// Cond is the constant true where the statement has no condition.
	Cond *Expr
	// Along is set for a recurrence or a function of rows.
	Along *Along
}

// A Range is the i32 values of an index from Lo up to, not including, Hi.
type Range struct {
	Index  *Var
	Lo, Hi *Expr
}

// Indexes returns the index of each range.
func Indexes(ranges []Range) []*Var {
	vars := make([]*Var, len(ranges))
	for i, r := range ranges {
		vars[i] = r.Index
	}
	return vars
}

// Extents returns the upper bound of each range.
func Extents(ranges []Range) []*Expr {
	extents := make([]*Expr, len(ranges))
	for i, r := range ranges {
		extents[i] = r.Hi
	}
	return extents
}

// A Program is a named list of steps.
type Program struct {
	Name       string
	Pos        Pos
	Steps      []Step
	Promised   bool
	Dispatches int
	PromisePos Pos
}

// A Step is a *Rule, a *Loop or a *Communicate.
type Step interface{ step() }

// A Loop repeats steps. While and Until are nil or bool expressions without free indexes; both may use the loop's Pass.
type Loop struct {
	Pos          Pos
	Count        *Expr // a host expression of any integer type, which may use the passes of outer loops
	Pass         *Pass // nil without "as"
	While, Until *Expr
	Steps        []Step
	// Branch marks an if step, whose condition is in Count or While.
	Branch bool
}

// Keys returns what the spec calls the loop's Count and While.
func (l *Loop) Keys() (count, while string) {
	if l.Branch {
		return "if", "if"
	}
	return "repeat", "while"
}

// A Pass is the pass number of the innermost enclosing loop that has it. Loops with the same "as" share one.
type Pass struct{ Name string }

// Communicate is a collective step. It reads all of Reads and replaces all of Writes.
type Communicate struct {
	Comm          plan.Comm
	Reads, Writes []*Buffer
	// Text describes the step in the user's names.
	Text string
}

func (*Rule) step()        {}
func (*Loop) step()        {}
func (*Communicate) step() {}
