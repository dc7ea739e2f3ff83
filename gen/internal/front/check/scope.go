package check

import (
	"go/constant"
	"go/token"
	"maps"
	"math"
	"regexp"
	"slices"

	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
)

// A kind is what a name in the spec stands for, as messages say it.
type kind string

const (
	kindDim      kind = "dim"
	kindConst    kind = "const"
	kindParam    kind = "param"
	kindBuffer   kind = "buffer"
	kindPass     kind = "pass number"
	kindTemp     kind = "temp" // undeclared
	kindArgument kind = "argument"
)

// A symbol is a value that a whole file can name, or an argument or a temp of one call of a routine.
type symbol struct {
	name   syntax.Name
	kind   kind
	module *module
	// label is set for a temp of a call, and is what its buffer is named after.
	label string
	// extent is the value of a call's temp that is assigned once, from dims alone. It is then usable wherever a dim is.
	extent *ir.Expr
	// assignable is set for an argument that refers to part of a buffer or a temp.
	assignable bool
	// define finds the value at the first use, so that declarations may come in any order.
	define   func() value
	defining bool
	value    value
	buffer   *ir.Buffer
	table    *table
	// assigned is set once a statement with this target has been checked, whether or not it was valid.
	read, assigned bool
	// assignedIn is the latest program in which a step has assigned it.
	assignedIn *run
}

// A frame holds the names of one statement, declaration or call.
type frame struct {
	module   *module
	function *function
	// call is the outermost call that led here.
	call *syntax.Name
	// constant is set in a const, where fixed dims and conversions give untyped constants.
	constant bool
	scopes   []scope
	// locals has the arguments and temps of a routine.
	locals map[string]*symbol
	stmt   *syntax.Stmt
	// typing is set in a scalar func.
	typing *typing
}

// elementwise reports whether f is that of a scalar func.
func (f *frame) elementwise() bool { return f.function != nil && f.function.kind == scalarFunc }

type scope map[string]*local

// A local is an index, or a func's argument or local.
type local struct {
	value value
	index *index
	// first is where a func's argument or local is first set.
	first token.Pos
}

// enter makes f current until the returned function is called. Without a module, it stays in the current one.
func (c *checker) enter(f *frame) func() {
	outer := c.frame
	if f.module == nil {
		f.module = c.module
	}
	c.frame, c.module = f, f.module
	return func() { c.frame, c.module = outer, outer.module }
}

// push opens a scope until the returned function is called.
func (f *frame) push() func() {
	f.scopes = append(f.scopes, scope{})
	return func() { f.scopes = f.scopes[:len(f.scopes)-1] }
}

func (f *frame) innermost() scope { return f.scopes[len(f.scopes)-1] }

func (f *frame) lookup(name string) *local {
	for _, s := range slices.Backward(f.scopes) {
		if l := s[name]; l != nil {
			return l
		}
	}
	return nil
}

// declare adds a symbol. If the name is taken, the new symbol gets an error and is never found.
func (c *checker) declare(name syntax.Name, k kind) *symbol {
	sym := &symbol{name: name, kind: k, module: c.module}
	if old := c.symbols[name.Text]; old != nil {
		c.errorf(name.At, "%s %s has the name of a %s%s", k, name.Text, old.kind, c.note(old.name.At, "the other "+name.Text+" is declared here"))
		old.define, old.value, c.partial = nil, value{}, true
		return sym
	}
	c.symbols[name.Text] = sym
	c.ordered = append(c.ordered, sym)
	return sym
}

// resolve returns a symbol's value; use is where it is wanted.
func (c *checker) resolve(sym *symbol, use token.Pos) value {
	if sym.defining {
		return c.errorf(use, "%s %s is defined in terms of itself, which is a cycle", sym.kind, sym.name.Text)
	}
	if sym.define != nil {
		defer c.enterDeclaration(&frame{module: sym.module, constant: sym.kind == kindConst})()
		sym.defining = true
		sym.value = sym.define()
		sym.defining, sym.define = false, nil
	}
	return sym.value
}

// enterDeclaration is enter for a declaration, which is checked once, whatever needs it first.
func (c *checker) enterDeclaration(f *frame) func() {
	leave, block, reached, faults := c.enter(f), c.block, c.reached, c.faults
	c.block, c.reached = nil, c.exprs.Bool(true)
	return func() {
		leave()
		c.block, c.reached, c.lasting = block, reached, c.lasting+c.faults-faults
	}
}

// symbol returns what a name means where it is no index and no local of a scalar func, or nil.
func (c *checker) symbol(name string) *symbol {
	if sym := c.frame.locals[name]; sym != nil {
		return sym
	}
	home, name := c.home(name)
	if home == nil {
		return nil
	}
	if sym := home.symbols[name]; sym != nil && (sym.kind != kindTemp || c.frame.function == nil) {
		return sym
	}
	return nil
}

// isKnown reports whether name stands for a value, or for something of an import.
func (c *checker) isKnown(name string) bool {
	return c.frame.lookup(name) != nil || c.symbol(name) != nil || isQualified(name) || slices.Contains(predeclaredNames, name)
}

// name returns the value of an identifier.
func (c *checker) name(name *syntax.Name) value {
	if l := c.frame.lookup(name.Text); l != nil {
		return l.value
	}
	sym := c.symbol(name.Text)
	if sym == nil {
		return c.predeclared(name)
	}
	sym.read = true
	if sym.kind == kindTemp && !sym.assigned && !c.partial {
		c.readTooEarly(need{sym, name.At, c.isTarget(sym)}, c.program)
	}
	if sym.extent != nil {
		return typed(sym.extent)
	}
	v := c.resolve(sym, name.At)
	if v.isArray() {
		v.whole = name
	}
	if v.expr == nil {
		return v
	}
	if n, ok := v.expr.Int(); ok && sym.kind == kindDim && c.frame.constant {
		return exact(constant.MakeInt64(n)).value()
	}
	c.mention(v.expr, name.At)
	return v
}

// mention records where the current statement has e.
func (c *checker) mention(e *ir.Expr, pos token.Pos) {
	if !c.sites[e].IsValid() {
		c.sites[e] = c.callerPos(pos)
	}
}

// callerPos returns pos, or inside a call where the user's outermost one is.
func (c *checker) callerPos(pos token.Pos) token.Pos {
	if c.frame.call != nil {
		return c.frame.call.At
	}
	return pos
}

// site returns where the current statement has e, or else the fallback.
func (c *checker) site(e *ir.Expr, fallback token.Pos) token.Pos {
	if pos := c.sites[e]; pos.IsValid() {
		return pos
	}
	return fallback
}

// piDigits is pi as Go's math package has it, far past f64.
var piDigits = constant.MakeFromLiteral("3.14159265358979323846264338327950288419716939937510582097494459", token.FLOAT, 0)

var predeclaredNames = []string{"true", "false", "inf", "nan", "pi"}

func (c *checker) predeclared(name *syntax.Name) value {
	switch name.Text {
	case "true", "false":
		return typed(c.exprs.Bool(name.Text == "true"))
	case "inf":
		return rounded(math.Inf(1)).value()
	case "nan":
		return rounded(math.NaN()).value()
	case "pi":
		return exact(piDigits).value()
	}
	return c.unknownName(name)
}

// bareIndex matches the indexes that need no "for".
var bareIndex = regexp.MustCompile(`^[a-z][0-9]*$`)

func (c *checker) unknownName(name *syntax.Name) value {
	text := name.Text
	_, isShape := c.shapes[text]
	switch sym := c.symbols[text]; {
	case c.stopped:
		return value{}
	case isQualified(text):
		return c.unknownImported(name, "name")
	case sym != nil:
		sym.read = true
		return c.errorf(name.At, "%s %s cannot see the undeclared temp %s: pass it as an argument, or declare it", c.frame.function.kind, c.frame.function.Name.Text, text)
	case c.module != c.root && c.root.symbols[text] != nil && !bareIndex.MatchString(text):
		return c.errorf(name.At, "unknown name %s: an imported file sees nothing of its importer, so pass it as an argument", text)
	case isShape:
		return c.errorf(name.At, "%s is a shape, not a value", text)
	case c.funcs[text] != nil || isBuiltin(text):
		return c.errorf(name.At, "unknown name %s: there is a function of that name, so call it as %s(...)", text, text)
	}
	known := c.knownNames()
	c.work += len(known)
	for _, sym := range c.ordered {
		// A temp whose name was misspelt here only seems unread.
		sym.read = sym.read || sym.kind == kindTemp && diag.DidYouMean(text, []string{sym.name.Text}) != ""
	}
	hint := diag.Suggest(text, known)
	switch inRule := !c.frame.elementwise() && len(c.frame.scopes) > 0; {
	case inRule && bareIndex.MatchString(text):
		return c.errorf(name.At, "unknown name %s: an index must occur in the target or follow a for, as in sum(... for %s)%s", text, text, hint)
	case len(c.frame.scopes) == 0 && text == "dynamic":
		return c.errorf(name.At, "unknown name dynamic: write it as the whole value of a dim, and use that dim's name here")
	}
	return c.errorf(name.At, "unknown name %s%s", text, hint)
}

// knownNames returns the words that could stand for a value here, the likelier first.
func (c *checker) knownNames() (known []string) {
	for _, s := range slices.Backward(c.frame.scopes) {
		known = append(known, slices.Sorted(maps.Keys(s))...)
	}
	known = append(known, slices.Sorted(maps.Keys(c.frame.locals))...)
	for _, sym := range c.ordered {
		if !sym.defining && (sym.kind != kindTemp || c.frame.function == nil) {
			known = append(known, sym.name.Text)
		}
	}
	if len(c.frame.scopes) == 0 && !c.frame.constant {
		known = append(known, "dynamic")
	}
	return append(known, predeclaredNames...)
}
