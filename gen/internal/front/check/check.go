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
	"maps"
	"slices"

	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/gradient"
)

// The limits on a spec once its funcs are inlined. docs/limits.md lists them.
const (
	maxNodes = 250_000
	maxWork  = 3_000_000
	maxDepth = 10_000
)

// Options are what a spec may need beside its text.
type Options struct {
	// ReadFile reads a local import. Without it, a spec may import only the standard library.
	ReadFile func(path string) ([]byte, error)
	// Set has values, as YAML, that replace those of dims, consts and named types.
	Set map[string]string
}

// Load is Options.Load with none.
func Load(filename string, src []byte) (*ir.Spec, error) { return Options{}.Load(filename, src) }

// Load parses and checks a spec. The error is a diag.List. All its positions are in the spec; a message names any in imports.
func (o Options) Load(filename string, src []byte) (*ir.Spec, error) {
	files := token.NewFileSet()
	file, errs := syntax.Parse(files, filename, src)
	if file == nil || len(errs) > syntax.MaxErrors {
		return nil, errs.Err()
	}
	c := newChecker(files, file, errs)
	if !c.override(o.Set) {
		return nil, c.errs.Err()
	}
	c.loadImports(o.ReadFile)
	c.declarations()
	c.programs()
	c.unusedDeclarations()
	c.unusedBuffers()
	c.goNames()
	c.recurrences()
	if len(c.errs) == 0 && c.differentiates {
		c.errs = gradient.Expand(c.spec)
	}
	if err := c.errs.Err(); err != nil {
		return nil, err
	}
	return c.spec, nil
}

// override applies Options.Set, and reports whether it could.
func (c *checker) override(set map[string]string) bool {
	before := len(c.errs)
	for _, name := range slices.Sorted(maps.Keys(set)) {
		base := token.Pos(c.files.Base())
		declared, err := c.file.Set(c.files, name, set[name])
		if err != nil {
			pos := c.position(declared)
			pos.Filename = c.spec.File
			c.errs.Addf(pos, "%v", err)
			continue
		}
		c.origins[c.files.File(base)] = origin{declared, "in this value"}
	}
	return len(c.errs) == before
}

type checker struct {
	files *token.FileSet
	spec  *ir.Spec
	exprs *ir.Table

	// module has the names that the code in hand sees, and root those of the spec itself.
	*module
	root     *module
	imported []*module
	// origins has the files other than the spec's.
	origins map[*token.File]origin
	// functions has the funcs and the rules with arguments of all modules.
	functions []*function
	rules     map[string]*rule
	// owners has the symbol of each buffer that is not a table.
	owners map[*ir.Buffer]*symbol
	// labels counts the temps of calls that would have each name.
	labels map[string]int

	// block is nil in a declaration.
	block *block
	// hoisted grows whenever a value comes to depend on a statement of the block.
	hoisted int
	// reached holds for the dims that the enclosing if steps do not rule out.
	reached *ir.Expr
	frame   *frame
	// loops has the loops of funcs that are being checked, outermost first.
	loops []*funcLoop
	// program names the program that led to the rule being checked, if one did.
	program string
	// sites says where the current statement first mentions each load and pass number.
	sites map[*ir.Expr]token.Pos

	// axes are the indexes of whole arrays, from the last axis backwards. None survives a statement.
	axes     [syntax.MaxRank]*ir.Var
	calls    map[callKey]callResult
	folded   map[*ir.Expr]folded
	natural  map[*ir.Expr]bool
	binders  map[*ir.Var]bool
	extents  map[*ir.Expr]bool // of declared buffers
	required map[*ir.Expr]bool
	// quotients has the extents that calls have worked out by a division.
	quotients map[*ir.Expr]bool
	// open counts the untyped values made so far.
	open int
	// converting is set while an untyped value takes a type only because it is converted to that.
	converting bool
	// differentiates is set once grad or stopgrad has been called.
	differentiates bool

	errs     diag.List
	reported map[fault]bool
	// faults counts errors, repeated ones too, and lasting those that no other types of locals could mend.
	faults, lasting int
	// undo takes back the traces of errors: see withTypedLocals.
	undo []func()
	// partial is set when a statement or a step is missing, so that reads and writes prove nothing.
	partial     bool
	work, depth int
	// latest is where work was last spent.
	latest token.Pos
	// stopped is set past a limit; every expression is then invalid, and no error is added.
	stopped bool
}

type fault struct {
	pos, inner token.Pos
	message    string
}

func newChecker(files *token.FileSet, file *syntax.File, errs diag.List) *checker {
	root := newModule(file)
	c := &checker{
		files: files, module: root, root: root, errs: errs, partial: file.Partial,
		exprs:     new(ir.Table),
		frame:     &frame{module: root},
		origins:   map[*token.File]origin{},
		rules:     map[string]*rule{},
		owners:    map[*ir.Buffer]*symbol{},
		labels:    map[string]int{},
		sites:     map[*ir.Expr]token.Pos{},
		calls:     map[callKey]callResult{},
		folded:    map[*ir.Expr]folded{},
		natural:   map[*ir.Expr]bool{},
		binders:   map[*ir.Var]bool{},
		extents:   map[*ir.Expr]bool{},
		required:  map[*ir.Expr]bool{},
		quotients: map[*ir.Expr]bool{},
		reported:  map[fault]bool{},
	}
	c.spec, c.reached = &ir.Spec{File: file.Source.Name(), Exprs: c.exprs}, c.exprs.Bool(true)
	for i := range c.axes {
		c.axes[i] = c.newIndex("axis")
	}
	return c
}

func (c *checker) position(pos token.Pos) ir.Pos { return c.files.Position(pos) }

// errorf reports a fault and returns the invalid value, which raises no more errors.
func (c *checker) errorf(pos token.Pos, format string, args ...any) value {
	c.faults++
	at, notes := c.locate(pos)
	key := fault{at, pos, fmt.Sprintf(format, args...)}
	if c.stopped || c.reported[key] {
		return value{}
	}
	c.reported[key] = true
	c.undo = append(c.undo, func() { delete(c.reported, key) })
	message := key.message + notes
	if c.stopped = len(c.errs) >= syntax.MaxErrors; c.stopped {
		message = "too many errors"
	}
	c.errs.Addf(c.position(at), "%s", message)
	return value{}
}

// locate returns the place in the spec's own file for a fault at pos, and notes about the others that it involves.
func (c *checker) locate(pos token.Pos) (at token.Pos, notes string) {
	from, foreign := c.origins[c.files.File(pos)]
	call := c.frame.call
	if call != nil && c.files.File(call.At) != c.root.file.Source {
		call = nil
	}
	switch {
	case foreign && call != nil:
		return call.At, c.note(pos, "inside "+call.Text)
	case foreign:
		return from.pos, c.note(pos, from.note)
	case call != nil && call.At != pos:
		return pos, c.note(call.At, "in this call of "+call.Text)
	case call != nil && c.frame.stmt != nil:
		return pos, c.note(c.frame.stmt.Pos(), "inside "+call.Text)
	}
	return pos, ""
}

// note returns a further line for a message, about another place.
func (c *checker) note(pos token.Pos, text string) string {
	return diag.Note(c.position(pos), text)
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
