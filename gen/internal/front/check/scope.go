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
	kindDim    kind = "dim"
	kindConst  kind = "const"
	kindParam  kind = "param"
	kindBuffer kind = "buffer"
	kindPass   kind = "pass number"
	kindTemp   kind = "temp" // undeclared
)

// A symbol is a value that the whole spec can name.
type symbol struct {
	name syntax.Name
	kind kind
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
	function *function
	// call is the outermost call that led here.
	call *syntax.Name
	// constant is set in a const, where fixed dims and conversions give untyped constants.
	constant bool
	scopes   []scope
}

type scope map[string]*local

// A local is an index, or a func's argument or local.
type local struct {
	value value
	index *index
}

// enter makes f current until the returned function is called.
func (c *checker) enter(f *frame) func() {
	outer := c.frame
	c.frame = f
	return func() { c.frame = outer }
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
	sym := &symbol{name: name, kind: k}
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
		defer c.enter(&frame{constant: sym.kind == kindConst})()
		sym.defining = true
		sym.value = sym.define()
		sym.defining, sym.define = false, nil
	}
	return sym.value
}

// name returns the value of an identifier.
func (c *checker) name(name *syntax.Name) value {
	if l := c.frame.lookup(name.Text); l != nil {
		return l.value
	}
	sym := c.symbols[name.Text]
	if sym == nil || sym.kind == kindTemp && c.frame.function != nil {
		return c.predeclared(name)
	}
	sym.read = true
	if sym.kind == kindTemp && !sym.assigned && !c.partial {
		c.readTooEarly(name.At, name.Text, c.program)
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
	if c.frame.call != nil {
		pos = c.frame.call.At
	}
	if !c.sites[e].IsValid() {
		c.sites[e] = pos
	}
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
	case sym != nil:
		sym.read = true
		return c.errorf(name.At, "func %s cannot see the undeclared temp %s: pass it as an argument, or declare it", c.frame.function.Name.Text, text)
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
	switch inRule := c.frame.function == nil && len(c.frame.scopes) > 0; {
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
