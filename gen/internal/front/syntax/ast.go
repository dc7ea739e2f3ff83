// Package syntax parses a spec: its YAML, and the expressions and statements in its scalars.
// It knows no names and no types; package check does.
package syntax

import (
	"go/constant"
	"go/token"

	"github.com/kiln/kiln/runtime/plan"
)

// A File is a parsed spec. Lists keep the order of the file. A part that did not parse is nil or marked Bad,
// and its name stays known, so that one fault gives one error.
type File struct {
	// Source turns a token.Pos into a line and a column.
	Source     *token.File
	Dims       []Dim
	Shapes     []Shape
	Consts     []Const
	Params     []Param
	Buffers    []Buffer
	Funcs      []Func
	Rules      []Rule
	Programs   []Program
	Distribute *Name
	// Partial is set if a statement, func or step was lost, so that no one can tell what is read or written.
	Partial bool
}

// A Dim is dynamic or has a Value.
type Dim struct {
	Name    Name
	Dynamic bool
	Value   Expr
}

// A Shape is a named list of extents.
type Shape struct {
	Name    Name
	Extents []Expr
	Bad     bool
}

// A Const is a table's elements in row-major order, or with no Shape a single value.
type Const struct {
	Name  Name
	Shape []int
	Elems []Expr
	Bad   bool
}

// A Param is a scalar given at each run.
type Param struct {
	Name    Name
	Type    plan.Type
	Default Expr
	Bad     bool
}

// A Buffer is a declared array, with a ShapeName or Extents.
type Buffer struct {
	Name      Name
	Type      plan.Type
	ShapeName *Name
	Extents   []Expr
	Role      plan.Role
	// Boundary has one entry for all axes, or with PerAxis one for each.
	Boundary    []Expr
	BoundaryPos token.Pos
	PerAxis     bool
	// CSR is the position of "format: csr", if it is there.
	CSR token.Pos
	Bad bool
}

// A Func is an expression after lines that set locals. Result is nil if the func did not parse.
type Func struct {
	Name   Name
	Params []Name
	Body   []Line
	Result Expr
}

// A Line of a func is a *Set or a *For.
type Line interface{ line() }

// A Set assigns to locals, all at once.
type Set struct {
	Names  []Name
	Op     AssignOp
	Values []Expr
}

// A For is a loop in a func. While may be nil.
type For struct {
	Range Range
	While Expr
	Body  []Line
}

func (*Set) line() {}
func (*For) line() {}

// An AssignOp is "=", for which Name is empty, or the operator or function Name followed by "=".
type AssignOp struct {
	At   token.Pos
	Name string
}

// A Rule is a named list of statements.
type Rule struct {
	Name      Name
	Stmts     []*Stmt
	Workgroup int
	NoFuse    bool
}

// A Stmt is "Target[Subs] Op Value for Ranges if Cond". Value is nil if only the target's name parsed.
type Stmt struct {
	Target Name
	Subs   []Expr
	Op     AssignOp
	Value  Expr
	Clauses
}

// Clauses are the optional "for" and "if" of a statement or a reduction.
type Clauses struct {
	Ranges []Range
	Cond   Expr
}

// A Range is an index and what follows its "in", or nil.
type Range struct {
	Index Name
	Over  Expr
}

// A Program is a named list of steps. PromisePos is valid if it promises a number of Dispatches.
type Program struct {
	Name       Name
	Steps      []Step
	Dispatches int
	PromisePos token.Pos
}

// A Step is a rule's *Name or a *Loop.
type Step interface{ step() }

// A Loop repeats steps. As, While and Until may be nil.
type Loop struct {
	At                  token.Pos
	Count, While, Until Expr
	As                  *Name
	Steps               []Step
}

func (*Name) step() {}
func (*Loop) step() {}

// An Expr is one of the types below.
type Expr interface {
	// Pos returns where the expression starts.
	Pos() token.Pos
}

type (
	// A Name is an identifier.
	Name struct {
		At   token.Pos
		Text string
	}
	// A Number is an integer, float or character literal.
	Number struct {
		At    token.Pos
		Value constant.Value
	}
	// A Unary is "Op X".
	Unary struct {
		At token.Pos
		Op token.Token
		X  Expr
	}
	// A Binary is "X Op Y".
	Binary struct {
		At, OpAt token.Pos
		Op       token.Token
		X, Y     Expr
	}
	// An Index is "Array[Subs]".
	Index struct {
		Array Name
		Subs  []Expr
	}
	// A Call is "Func(Args)".
	Call struct {
		Func Name
		Args []Expr
	}
	// A Reduce is "Func(Body for Ranges if Cond)".
	Reduce struct {
		Func Name
		Body Expr
		Clauses
	}
	// A Bad stands for an expression whose error has been reported.
	Bad struct{ At token.Pos }
)

func (e *Name) Pos() token.Pos   { return e.At }
func (e *Number) Pos() token.Pos { return e.At }
func (e *Unary) Pos() token.Pos  { return e.At }
func (e *Binary) Pos() token.Pos { return e.At }
func (e *Index) Pos() token.Pos  { return e.Array.At }
func (e *Call) Pos() token.Pos   { return e.Func.At }
func (e *Reduce) Pos() token.Pos { return e.Func.At }
func (e *Bad) Pos() token.Pos    { return e.At }
