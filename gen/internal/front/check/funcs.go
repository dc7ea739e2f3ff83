package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/front/syntax"
)

// A function is a func or a rule with arguments.
type function struct {
	syntax.Func
	kind   functionKind
	module *module
	// rule has the options of a rule, which pass to its callers.
	rule syntax.Rule
	// active is set while the body is being checked, and checked once that has begun.
	active, checked bool
	survey          *survey
}

type functionKind uint8

const (
	scalarFunc functionKind = iota
	arrayFunc
	calledRule
)

func (k functionKind) String() string {
	if k == calledRule {
		return "rule"
	}
	return "func"
}

// A callKey stands for all calls of a scalar func that must give the same values. They share them,
// so nested funcs cost their distinct calls and not their call tree.
type callKey struct {
	function *function
	constant bool
	args     string
}

type callResult struct {
	values []value
	failed bool
}

func (c *checker) declareFuncs() {
	for _, decl := range c.file.Funcs {
		f := &function{Func: decl}
		if decl.Results != nil {
			f.kind = arrayFunc
		}
		c.declareFunction(c.funcs, f)
	}
	for _, decl := range c.file.Rules {
		if decl.Called {
			c.declareFunction(c.calledRules, &function{
				Func: syntax.Func{Name: decl.Name, Params: decl.Params, Stmts: decl.Stmts, Bad: decl.Bad}, kind: calledRule, rule: decl,
			})
		}
	}
}

func (c *checker) declareFunction(all map[string]*function, f *function) {
	if old := all[f.Name.Text]; old != nil {
		c.errorf(f.Name.At, "%s %s is repeated%s", f.kind, f.Name.Text, c.note(old.Name.At, "the other is here"))
		old.Bad = true
		return
	}
	f.module, all[f.Name.Text] = c.module, f
	c.functions = append(c.functions, f)
}

// checkFuncs finds the errors that do not depend on arguments in the functions that match: invalid arguments raise none.
func (c *checker) checkFuncs(match func(*function) bool) {
	for _, f := range c.functions {
		if f.Bad || !match(f) {
			continue
		}
		before := len(c.errs)
		c.collect(fmt.Sprint(f.kind, " ", f.Name.Text), func() {
			if f.kind == scalarFunc {
				c.expand(f, nil, make([]value, len(f.Params)))
				return
			}
			params := make([]*symbol, len(f.Params))
			for i, name := range f.Params {
				params[i] = &symbol{name: name, kind: kindArgument}
			}
			c.runRoutine(f, nil, params)
		})
		f.Bad = len(c.errs) > before
	}
}

// mayCall reports whether f can be called at name with so many arguments.
func (c *checker) mayCall(f *function, name *syntax.Name, args int) bool {
	switch {
	case f.Bad && f.module != c.module:
		c.errorf(name.At, "%s %s cannot be called, since it has errors%s", f.kind, name.Text, c.note(f.Name.At, "it is declared here"))
	case f.Bad || !c.arity(name, len(f.Params), args):
	case f.active:
		f.Bad = true
		c.lasting++
		c.errorf(name.At, "%s %s calls itself, and recursion is not allowed: %[1]ss are inlined, so use a loop in place of the recursive call", f.kind, name.Text)
	default:
		return true
	}
	return false
}

// outermost returns the user's call that leads to the one at name. There is none while a function is checked by itself.
func (c *checker) outermost(name *syntax.Name) *syntax.Name {
	if c.frame.function != nil {
		return c.frame.call
	}
	return name
}

// inline checks a call of f at name.
func (c *checker) inline(f *function, name *syntax.Name, args []value) []value {
	switch {
	case !c.mayCall(f, name, len(args)):
		return nil
	case f.kind == arrayFunc:
		return c.callArrayFunc(f, name, args)
	}
	return slices.Clone(c.expand(f, c.outermost(name), args))
}

// expand returns the results of a scalar func.
func (c *checker) expand(f *function, call *syntax.Name, args []value) []value {
	key := callKey{f, c.frame.constant, argumentsKey(args)}
	if result, ok := c.calls[key]; ok {
		if result.failed {
			c.faults++
		}
		return result.values
	}
	defer c.enter(&frame{module: f.module, function: f, call: call, constant: key.constant})()
	faults, hoisted := c.faults, c.hoisted
	f.active, f.checked = true, true
	results := c.withTypedLocals(args, func() []value {
		if !c.spend(f.Name.At, 16+len(key.args)/8) {
			return nil
		}
		c.frame.scopes = []scope{{}}
		for i, param := range f.Params {
			c.frame.innermost()[param.Text] = &local{value: c.learnedType(param.At, args[i]), first: param.At}
		}
		return c.funcBlock(f.Body)
	})
	f.active = false
	// The temps of a call hold what its arguments were at one statement.
	if c.hoisted == hoisted {
		c.calls[key] = callResult{results, c.faults > faults}
		c.remember(faults, func() { delete(c.calls, key) })
	}
	return results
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
		if v.isArray() && v.whole == nil {
			key.WriteString("...")
		}
		if v.view != nil {
			fmt.Fprintf(&key, "v%d %p", len(v.prefix()), v.padding())
		}
		key.WriteByte(',')
	}
	return key.String()
}
