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
	Source *token.File
	// Size is the bytes of the file, or of its text with every alias written out if those are more.
	Size       int
	Imports    []Import
	Types      []Type
	Requires   []Require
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

// An Import gives a Name to a standard library or a file. Name is where the import is written.
type Import struct {
	Name Name
	Path string
}

// A Type gives a Name to another type.
type Type struct{ Name, Value Name }

// A Require is a condition on dims, and its Text as written.
type Require struct {
	Cond Expr
	Text string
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
	// Lengths is set for a list of texts. It has each row's length before zeros padded it.
	Lengths []int
	Bad     bool
}

// A Param is a scalar given at each run.
type Param struct {
	Name    Name
	Type    Name
	Default Expr
	Bad     bool
}

// A Buffer is a declared array, with a ShapeName or Extents.
type Buffer struct {
	Name      Name
	Type      Name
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

// A Func is a scalar func, which has a Body, or an array func, which has Results and Stmts.
type Func struct {
	Name    Name
	Params  []Name
	Body    Block
	Results []Name
	Stmts   []*Stmt
	Bad     bool
}

// A Block is lines that set locals, and then Results. Those may instead be in the branches of an If that is the last line.
type Block struct {
	Lines   []Line
	Results []Expr
}

// Gives returns the number of b's results.
func (b Block) Gives() int {
	if n := len(b.Lines); len(b.Results) == 0 && n > 0 {
		if last, ok := b.Lines[n-1].(*If); ok {
			return last.Then.Gives()
		}
	}
	return len(b.Results)
}

// A Line of a func is a *Set, a *For or an *If.
type Line interface{ line() }

// A Set assigns to locals, all at once. It has a value for each, or one call.
type Set struct {
	Names  []Name
	Op     AssignOp
	Values []Expr
}

// An If is "if Cond { Then } else { Else }".
type If struct {
	Cond       Expr
	Then, Else Block
}

// A For is a loop in a func. While may be nil.
type For struct {
	Range Range
	While Expr
	Body  []Line
}

func (*Set) line() {}
func (*For) line() {}
func (*If) line()  {}

// An AssignOp is "=", for which Name is empty, or the operator or function Name followed by "=".
type AssignOp struct {
	At   token.Pos
	Name string
}

// A Rule is a named list of statements. If it is Called, it has a list of Params, which may be empty.
type Rule struct {
	Name      Name
	Called    bool
	Params    []Name
	Stmts     []*Stmt
	Workgroup int
	NoFuse    bool
	Bad       bool
}

// A Stmt is "Targets Op Values for Ranges if Cond", with a value for each target or one call; or it is the Call of a rule.
// A target that is a bare name has no subscripts. If the statement did not parse, it has only its targets' names.
type Stmt struct {
	Targets []*Index
	Op      AssignOp
	Values  []Expr
	Clauses
	Call *Call
}

// Pos returns where the statement starts.
func (s *Stmt) Pos() token.Pos {
	if s.Call != nil {
		return s.Call.Pos()
	}
	return s.Targets[0].Pos()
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

// A Step is the *Name of a rule or a program, the *Call of a rule, a *Loop or a *Branch.
type Step interface{ step() }

// A Loop repeats steps. As, While and Until may be nil.
type Loop struct {
	At                  token.Pos
	Count, While, Until Expr
	As                  *Name
	Steps               []Step
}

// A Branch runs steps if Cond holds.
type Branch struct {
	At    token.Pos
	Cond  Expr
	Steps []Step
}

func (*Call) step()   {}
func (*Branch) step() {}
func (*Name) step()   {}
func (*Loop) step()   {}

// An Expr is one of the types below.
type Expr interface {
	// Pos returns where the expression starts.
	Pos() token.Pos
}

type (
	// A Name is an identifier, or "stem.name" for what an import declares.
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
	// An Index is "Array[Subs]", or with Leading "Array[..., Subs]". If Of is set, the array is what that call of Array gives.
	Index struct {
		Array   Name
		Of      *Call
		Leading bool
		Subs    []Expr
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
