package ir

import (
	"math"
	"slices"
	"strconv"

	"github.com/kiln/kiln/runtime/plan"
)

// An Expr is an immutable node of a Table. Equal expressions are the same pointer, so an expression is
// a graph that can be exponentially smaller than its tree: every walk must remember what it has seen.
type Expr struct {
	// ID orders the nodes of a table by age; operands are older than their users.
	ID   int
	Op   Op
	Type Type // a value type
	Args []*Expr
	// Bits is a constant's bits, zero-extended: an i32 -1 is 0xFFFFFFFF, an f32 is its 32 bits, true is 1.
	Bits      uint64
	Stored    Type
	Reduction Reduction
	Var       *Var
	Dim       *Dim
	Param     *Param
	Pass      *Pass
	Buffer    *Buffer
	// Bound has the variables that a reduction or a loop introduces.
	Bound []*Var
	// Free has the variables on which the value depends, by ascending ID.
	Free []*Var
	// Has says what occurs at or under this node.
	Has Traits
}

// Traits is a set of things that can occur in an expression.
type Traits uint16

// The traits.
const (
	HasLoad Traits = 1 << iota
	HasReduce
	HasLoop
	HasParam
	HasPass
	HasFault
	// HasDeviceOp marks operations and types that a plan.Expr lacks.
	HasDeviceOp
)

// A Var is an index, or a value that a loop carries. One statement, reduction or loop introduces it.
type Var struct {
	ID   int
	Name string
	Type Type
	// Group marks the index of a reduction that decodes a group of quantised elements at each point.
	Group bool
}

// IndexName names the index of an axis that a spec leaves implicit, in a statement or in a reduction.
func IndexName(reduced bool, axis int) string {
	const letters = "ijkl"
	if reduced {
		axis += 2
	}
	if axis < len(letters) {
		return letters[axis : axis+1]
	}
	return "i" + strconv.Itoa(axis)
}

// Uses reports whether e depends on v.
func (e *Expr) Uses(v *Var) bool { return slices.Contains(e.Free, v) }

// UsesAny reports whether e depends on one of vars.
func (e *Expr) UsesAny(vars []*Var) bool { return slices.ContainsFunc(vars, e.Uses) }

// OnHost reports whether e is integer or bool arithmetic on constants, dims, params and pass numbers alone.
func (e *Expr) OnHost() bool {
	return len(e.Free) == 0 && e.Has&^(HasParam|HasPass) == 0
}

// OfDims reports whether e is a host expression without params and pass numbers.
func (e *Expr) OfDims() bool { return len(e.Free) == 0 && e.Has == 0 }

// Int returns the value of an integer constant. A u64 past 2^63 comes back negative.
func (e *Expr) Int() (v int64, ok bool) {
	if e.Op != OpConst || !e.Type.IsInteger() {
		return 0, false
	}
	if e.Type == plan.I32 {
		return int64(int32(e.Bits)), true
	}
	return int64(e.Bits), true
}

// Float returns the value of a float constant.
func (e *Expr) Float() (v float64, ok bool) {
	if e.Op != OpConst || !e.Type.IsFloat() {
		return 0, false
	}
	if e.Type == plan.F32 {
		return float64(math.Float32frombits(uint32(e.Bits))), true
	}
	return math.Float64frombits(e.Bits), true
}

// IsInt reports whether e is the integer constant v.
func (e *Expr) IsInt(v int64) bool {
	got, ok := e.Int()
	return ok && got == v
}

// IsBool reports whether e is the bool constant v.
func (e *Expr) IsBool(v bool) bool {
	return e.Op == OpConst && e.Type == plan.Bool && (e.Bits != 0) == v
}

// Body returns what a reduction combines.
func (e *Expr) Body() *Expr { return e.Args[0] }

// Cond returns the condition under which a point takes part in a reduction.
func (e *Expr) Cond() *Expr { return e.Args[1] }

// Ranges returns a reduction's ranges, outermost first. Bounds may use the indexes before them.
func (e *Expr) Ranges() []Range {
	ranges := make([]Range, len(e.Bound))
	for i, v := range e.Bound {
		ranges[i] = Range{v, e.Args[2+2*i], e.Args[3+2*i]}
	}
	return ranges
}

// A FuncLoop is the parts of an OpLoop. Carried starts as Init. For each value of the index, the loop ends
// unless While holds, and then Carried becomes Next, all at once. While and Next may use the index and Carried.
type FuncLoop struct {
	Range      Range
	While      *Expr
	Carried    []*Var
	Init, Next []*Expr
}

// FuncLoop returns the parts of an OpLoop.
func (e *Expr) FuncLoop() FuncLoop {
	n := len(e.Bound) - 1
	return FuncLoop{Range{e.Bound[0], e.Args[0], e.Args[1]}, e.Args[2], e.Bound[1:], e.Args[3 : 3+n], e.Args[3+n:]}
}

// Guard returns the operand that decides whether e evaluates its i'th, and the value that it must have for that.
// It is nil if there is none. Every analysis of which operands run starts from this.
func (e *Expr) Guard(i int) (cond *Expr, holds bool) {
	switch {
	case e.Op.IsLazy() && i > 0:
		return e.Args[0], i == 1 && e.Op != OpLogicalOr
	case e.Op == OpReduce && i == 0 && !e.Cond().IsBool(true):
		return e.Cond(), true
	}
	return nil, true
}

// Guards reports whether a condition can keep e from evaluating its i'th operand. An empty range does not count as one.
func (e *Expr) Guards(i int) bool {
	cond, _ := e.Guard(i)
	return cond != nil
}

// Bounds returns the ends of a reduction's ranges.
func (e *Expr) Bounds() []*Expr { return e.Args[2:] }
