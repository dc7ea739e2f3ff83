package check

import (
	"fmt"
	"go/token"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
)

type function struct {
	syntax.Func
	// active is set while the body is being checked.
	active bool
	bad    bool
}

// A callKey stands for all calls that must give the same value. They share it, so nested funcs cost
// their distinct calls and not their call tree.
type callKey struct {
	function *function
	constant bool
	args     string
}

func (c *checker) declareFuncs() {
	for _, decl := range c.file.Funcs {
		if old := c.funcs[decl.Name.Text]; old != nil {
			c.errorf(decl.Name.At, "func %s is repeated%s", decl.Name.Text, c.note(old.Name.At, "the other is here"))
			old.bad = true
			continue
		}
		c.funcs[decl.Name.Text] = &function{Func: decl, bad: decl.Result == nil}
	}
}

// checkFuncs finds the errors that do not depend on arguments, in unused funcs too: invalid arguments raise none.
func (c *checker) checkFuncs() {
	for _, decl := range c.file.Funcs {
		f, before := c.funcs[decl.Name.Text], len(c.errs)
		if !f.bad {
			c.expand(f, nil, make([]value, len(f.Params)))
			f.bad = len(c.errs) > before
		}
	}
}

// inline checks a call of f at name.
func (c *checker) inline(f *function, name *syntax.Name, args []value) value {
	switch {
	case f.bad || !c.arity(name, len(f.Params), len(args)):
		return value{}
	case f.active:
		f.bad = true
		return c.errorf(name.At, "func %s calls itself, and recursion is not allowed: funcs are inlined, so use a loop in place of the recursive call", name.Text)
	case c.frame.function != nil:
		name = c.frame.call
	}
	return c.expand(f, name, args)
}

func (c *checker) expand(f *function, call *syntax.Name, args []value) value {
	key := callKey{f, c.frame.constant, argumentsKey(args)}
	if result, ok := c.calls[key]; ok {
		return result
	}
	if !c.spend(f.Name.At, 16+len(key.args)/8) {
		return value{}
	}
	defer c.enter(&frame{function: f, call: call, constant: key.constant, scopes: []scope{{}}})()
	for i, param := range f.Params {
		c.frame.innermost()[param.Text] = &local{value: args[i]}
	}
	f.active = true
	c.lines(f.Body)
	result := c.value(f.Result)
	f.active = false
	c.calls[key] = result
	return result
}

func argumentsKey(args []value) string {
	var key strings.Builder
	for _, v := range args {
		switch {
		case v.expr != nil:
			fmt.Fprintf(&key, "e%d %t %d", v.expr.ID, v.array != nil, v.packed)
		case v.number != nil:
			key.WriteString("n" + v.number.key())
		case v.open != nil:
			fmt.Fprintf(&key, "o%d", v.open.id)
		}
		for _, extent := range v.shape {
			fmt.Fprintf(&key, " %d", extent.ID)
		}
		key.WriteByte(',')
	}
	return key.String()
}

func (c *checker) lines(lines []syntax.Line) {
	for _, line := range lines {
		switch line := line.(type) {
		case *syntax.Set:
			c.set(line)
		case *syntax.For:
			c.funcLoop(line)
		}
	}
}

func (c *checker) set(s *syntax.Set) {
	values := c.values(s.Values)
	for i, name := range s.Names {
		v, l := values[i], c.frame.lookup(name.Text)
		switch {
		case name.Text == "_" || !c.spend(name.At, i):
		case slices.ContainsFunc(s.Names[:i], func(n syntax.Name) bool { return n.Text == name.Text }):
			c.errorf(name.At, "local %s is set twice in one assignment", name.Text)
		case l == nil:
			if s.Op.Name != "" {
				v = c.errorf(name.At, "local %s has no value yet, so %s= cannot change it; a func sets only its own locals", name.Text, s.Op.Name)
			}
			if !c.frame.constant {
				v = c.withDefaultType(v)
			}
			c.frame.innermost()[name.Text] = &local{value: v}
		case l.index != nil:
			c.errorf(name.At, "cannot assign to %s, which is the index of a loop", name.Text)
		default:
			if s.Op.Name != "" {
				old := l.value
				old.pos = name.At
				v = c.binary(s.Op.Name, s.Op.At, old, v)
				v.pos = values[i].pos
			}
			l.value = c.reassign(l.value, v, name.Text)
		}
	}
}

// reassign returns the next value of a local, which keeps its type. An untyped argument has none to keep.
func (c *checker) reassign(old, v value, name string) value {
	switch {
	case !old.valid():
		return value{}
	case old.expr == nil:
		return v
	}
	e := c.want(v, old.expr.Type, "a value for local "+name+", which has the type of its first value,")
	if e == nil {
		return value{}
	}
	v.expr, v.number, v.open = e, nil, nil
	return v
}

// A funcLoop is a loop whose body is being checked.
type funcLoop struct {
	carried []*ir.Var
	// reduced is where a whole-array reduction uses a carried value, if one does.
	reduced token.Pos
}

func (c *checker) funcLoop(decl *syntax.For) {
	defer c.frame.push()()
	x, before := c.declareIndex(decl.Range), len(c.errs)
	loop, locals := new(funcLoop), c.assignedLocals(decl.Body)
	var initial []value
	for _, l := range locals {
		first := c.withDefaultType(l.value)
		if initial = append(initial, first); first.valid() {
			v := c.exprs.NewVar(l.name, first.expr.Type)
			loop.carried = append(loop.carried, v)
			l.value = value{expr: c.exprs.Var(v), shape: first.shape, whole: first.whole}
		}
	}
	c.loops = append(c.loops, loop)
	while := c.condition(decl.While, c.value)
	c.lines(decl.Body)
	c.loops = c.loops[:len(c.loops)-1]

	ranges, ok := c.ranges([]*index{x}, len(c.errs) > before)
	parts := append([]value{x.lo, x.hi, while}, initial...)
	built := ir.FuncLoop{Range: ranges[0], While: while.expr, Carried: loop.carried}
	for i, l := range locals {
		parts = append(parts, l.value)
		built.Init, built.Next = append(built.Init, initial[i].expr), append(built.Next, l.value.expr)
		l.value = value{}
	}
	pos := decl.Range.Index.At
	if !ok || !allValid(parts...) || !c.spend(pos, len(parts)*len(parts)/16) {
		return
	}
	for i, e := range c.exprs.Loop(built) {
		if locals[i].value = c.broadcast(pos, parts, typed(e)); loop.reduced.IsValid() && locals[i].value.isArray() {
			locals[i].value = c.errorf(loop.reduced, "this loop runs for each element of an array by itself, so it cannot reduce its locals over the whole array")
		}
	}
}

type namedLocal struct {
	name string
	*local
}

// assignedLocals returns the locals that exist now and that lines set, in order of first assignment.
func (c *checker) assignedLocals(lines []syntax.Line) (assigned []namedLocal) {
	seen := map[*local]bool{}
	var visit func(lines []syntax.Line)
	visit = func(lines []syntax.Line) {
		for _, line := range lines {
			switch line := line.(type) {
			case *syntax.For:
				visit(line.Body)
			case *syntax.Set:
				for _, name := range line.Names {
					if l := c.frame.lookup(name.Text); c.spend(name.At, 1) && l != nil && l.index == nil && !seen[l] {
						seen[l] = true
						assigned = append(assigned, namedLocal{name.Text, l})
					}
				}
			}
		}
	}
	visit(lines)
	return assigned
}
