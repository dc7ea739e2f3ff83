// Package check turns a spec's text into typed IR, or into all of its errors.
//
//	y = x * sum(w)   becomes   y[i0] = x[i0] * sum(w[k0] for k0 in 3) for i0 in N
//
// It resolves names, types constants as Go does, inlines funcs, infers ranges, and finds the subscripts
// that must leave their buffers. It folds untyped constants and extents, and nothing else.
package check

import (
	"fmt"
	"go/token"

	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
)

// The limits on a spec once its funcs are inlined. docs/limits.md lists them.
const (
	maxNodes = 250_000
	maxWork  = 3_000_000
	maxDepth = 10_000
)

// Load parses and checks a spec. The error is a diag.List.
func Load(filename string, src []byte) (*ir.Spec, error) {
	file, errs := syntax.Parse(filename, src)
	if file == nil || len(errs) > syntax.MaxErrors {
		return nil, errs.Err()
	}
	c := newChecker(file, errs)
	c.declarations()
	c.programs()
	c.unusedBuffers()
	c.goNames()
	c.recurrences()
	if err := c.errs.Err(); err != nil {
		return nil, err
	}
	return c.spec, nil
}

type checker struct {
	file  *syntax.File
	spec  *ir.Spec
	exprs *ir.Table

	// The name spaces.
	symbols map[string]*symbol
	ordered []*symbol
	shapes  map[string]*ir.Shape // nil for a shape with errors
	funcs   map[string]*function
	rules   map[string]*rule

	frame *frame
	// loops has the loops of funcs that are being checked, outermost first.
	loops []*funcLoop
	// program names the program that led to the rule being checked, if one did.
	program string
	// sites says where the current statement first mentions each load and pass number.
	sites map[*ir.Expr]token.Pos

	// axes are the indexes of whole arrays, from the last axis backwards. None survives a statement.
	axes     [syntax.MaxRank]*ir.Var
	calls    map[callKey]value
	folded   map[*ir.Expr]folded
	natural  map[*ir.Expr]bool
	binders  map[*ir.Var]bool
	extents  map[*ir.Expr]bool // of declared buffers
	required map[*ir.Expr]bool
	// open counts the untyped values made so far.
	open int

	errs     diag.List
	reported map[fault]bool
	// partial is set when a statement or a step is missing, so that reads and writes prove nothing.
	partial     bool
	work, depth int
	// latest is where work was last spent.
	latest token.Pos
	// stopped is set past a limit; every expression is then invalid, and no error is added.
	stopped bool
}

type fault struct {
	pos     token.Pos
	message string
}

func newChecker(file *syntax.File, errs diag.List) *checker {
	c := &checker{
		file: file, errs: errs, partial: file.Partial,
		exprs:    new(ir.Table),
		frame:    new(frame),
		symbols:  map[string]*symbol{},
		shapes:   map[string]*ir.Shape{},
		funcs:    map[string]*function{},
		rules:    map[string]*rule{},
		sites:    map[*ir.Expr]token.Pos{},
		calls:    map[callKey]value{},
		folded:   map[*ir.Expr]folded{},
		natural:  map[*ir.Expr]bool{},
		binders:  map[*ir.Var]bool{},
		extents:  map[*ir.Expr]bool{},
		required: map[*ir.Expr]bool{},
		reported: map[fault]bool{},
	}
	c.spec = &ir.Spec{File: file.Source.Name(), Exprs: c.exprs}
	for i := range c.axes {
		c.axes[i] = c.newIndex("axis")
	}
	return c
}

func (c *checker) position(pos token.Pos) ir.Pos { return c.file.Source.Position(pos) }

// errorf reports a fault and returns the invalid value, which raises no more errors.
func (c *checker) errorf(pos token.Pos, format string, args ...any) value {
	message := fmt.Sprintf(format, args...)
	if c.stopped || c.reported[fault{pos, message}] {
		return value{}
	}
	c.reported[fault{pos, message}] = true
	if call := c.frame.call; call != nil && call.At != pos {
		message += c.note(call.At, "in this call of "+call.Text)
	}
	if c.stopped = len(c.errs) >= syntax.MaxErrors; c.stopped {
		message = "too many errors"
	}
	c.errs.Addf(c.position(pos), "%s", message)
	return value{}
}

// note returns a further line for a message, about another place.
func (c *checker) note(pos token.Pos, text string) string {
	return fmt.Sprintf("\n\t%s: %s", c.position(pos), text)
}

// spend counts work, and reports whether checking may go on.
func (c *checker) spend(pos token.Pos, work int) bool {
	c.work, c.latest = c.work+work, pos
	switch {
	case c.stopped:
		return false
	case c.exprs.Len() > maxNodes:
		c.errorf(pos, "with its funcs inlined, the spec is larger than the limit of %d distinct operations", maxNodes)
	case c.work > maxWork:
		c.errorf(pos, "with its funcs inlined, the spec is larger than the limit of %d steps of checking", maxWork)
	case c.depth > maxDepth:
		c.errorf(pos, "with its funcs inlined, this expression is deeper than the limit of %d levels", maxDepth)
	default:
		return true
	}
	c.stopped = true
	return false
}

// plural returns "1 subscript" or "2 subscripts".
func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
