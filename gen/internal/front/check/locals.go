package check

import (
	"go/token"
	"maps"
	"slices"

	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
)

// funcBlock checks lines of a scalar func, and returns the results that end them.
func (c *checker) funcBlock(b syntax.Block) (results []value) {
	for _, line := range b.Lines {
		switch line := line.(type) {
		case *syntax.Set:
			c.set(line)
		case *syntax.For:
			c.funcLoop(line)
		case *syntax.If:
			results = c.funcIf(line)
		}
	}
	switch len(b.Results) {
	case 0:
		return results
	case 1:
		if call, ok := b.Results[0].(*syntax.Call); ok {
			return c.allResults(call)
		}
	}
	return c.values(b.Results)
}

func (c *checker) set(s *syntax.Set) {
	values := c.valuesFor(s.Values, len(s.Names))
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
				v = c.firstValue(name.At, v)
			}
			c.frame.innermost()[name.Text] = &local{value: v, first: name.At}
		case l.index != nil:
			c.errorf(name.At, "cannot assign to %s, which is the index of a loop", name.Text)
		default:
			if s.Op.Name != "" {
				old := l.value
				old.pos = name.At
				v = c.binary(s.Op.Name, s.Op.At, old, v)
				v.pos = values[i].pos
			}
			l.value = c.reassign(l, v, name.Text)
		}
	}
}

// reassign returns the next value of a local, which keeps its type. An untyped one has none to keep.
func (c *checker) reassign(l *local, v value, name string) value {
	switch old := l.value; {
	case !old.valid():
		return value{}
	case old.expr == nil:
		c.learn(l, v)
		return v
	}
	e := c.want(v, l.value.expr.Type, "a value for local "+name+", which has the type of its first value,")
	if e == nil {
		return value{}
	}
	v.expr, v.number, v.open = e, nil, nil
	return v
}

// A branch is what one side of an if leaves behind.
type branch struct {
	// changed has the values of the locals from before it, and added those that it is the first to set.
	changed []value
	added   scope
	results []value
}

// funcIf checks both branches, and selects between what they leave, so that the one that is skipped raises no fault.
// A local that both are the first to set, with one type, lasts beyond them.
func (c *checker) funcIf(decl *syntax.If) []value {
	cond, pos := c.condition(decl.Cond, c.value), decl.Cond.Pos()
	if cond.valid() && !cond.isArray() {
		if known := c.canonical(cond.expr); known.expr.Op == ir.OpConst && known.trouble == "" {
			if known.expr.IsBool(true) {
				return c.takenBranch(decl.Then, decl.Else)
			}
			return c.takenBranch(decl.Else, decl.Then)
		}
	}
	locals := c.assignedLocals([]syntax.Line{decl})
	then, otherwise := c.funcBranch(decl.Then, locals), c.funcBranch(decl.Else, locals)
	choose := func(x, y value) value {
		if !allValid(cond, x, y) {
			return value{}
		}
		return c.choose(operation{name: "if", takes: numbers | bools}, pos, cond, x, y)
	}
	for i, l := range locals {
		l.value = choose(then.changed[i], otherwise.changed[i])
	}
	for _, name := range slices.Sorted(maps.Keys(then.added)) {
		if x, y := then.added[name], otherwise.added[name]; y != nil && mayMerge(x.value, y.value) {
			c.frame.innermost()[name] = &local{value: choose(x.value, y.value), first: x.first}
		}
	}
	if len(then.results) != len(otherwise.results) {
		if len(then.results) > 0 && len(otherwise.results) > 0 && allValid(slices.Concat(then.results, otherwise.results)...) {
			c.errorf(pos, "the branches of this if must end in the same number of results, not %d and %d", len(then.results), len(otherwise.results))
		}
		return nil
	}
	for i, x := range then.results {
		then.results[i] = choose(x, otherwise.results[i])
	}
	return then.results
}

// takenBranch checks the branch that a constant condition chooses.
func (c *checker) takenBranch(taken, skipped syntax.Block) []value {
	outer := c.frame.innermost()
	defer c.frame.push()()
	results := c.funcBlock(taken)
	c.eachSet(skipped.Lines, func(name syntax.Name) {
		if l := c.frame.innermost()[name.Text]; l != nil {
			outer[name.Text] = l
		}
	})
	return results
}

func mayMerge(x, y value) bool {
	return !allValid(x, y) || x.types()&y.types() != 0 && (x.expr == nil || y.fits(x.expr.Type))
}

// funcBranch checks b, and puts the locals back as they were.
func (c *checker) funcBranch(b syntax.Block, locals []namedLocal) (result branch) {
	defer c.frame.push()()
	for _, l := range locals {
		result.changed = append(result.changed, l.value)
	}
	result.results, result.added = c.funcBlock(b), c.frame.innermost()
	for i, l := range locals {
		l.value, result.changed[i] = result.changed[i], l.value
	}
	return result
}

// A funcLoop is a loop whose body is being checked.
type funcLoop struct {
	carried []*ir.Var
	// reduced is where a whole-array reduction uses a carried value, if one does.
	reduced token.Pos
}

func (c *checker) funcLoop(decl *syntax.For) {
	defer c.frame.push()()
	x, before := c.declareLoopIndex(decl.Range), len(c.errs)
	loop, locals := new(funcLoop), c.assignedLocals(decl.Body)
	var initial, inside []value
	for _, l := range locals {
		first := c.firstValue(l.first, l.value)
		switch initial = append(initial, first); {
		case first.expr != nil:
			v := c.exprs.NewVar(l.name, first.expr.Type)
			loop.carried = append(loop.carried, v)
			l.value = value{expr: c.exprs.Var(v), shape: first.shape, whole: first.whole}
		case first.valid():
			l.value = c.standIn(l.local)
		}
		inside = append(inside, l.value)
	}
	c.loops = append(c.loops, loop)
	while := c.condition(decl.While, c.value)
	c.funcBlock(syntax.Block{Lines: decl.Body})
	c.loops = c.loops[:len(c.loops)-1]

	ranges, ok := c.ranges([]*index{x}, len(c.errs) > before)
	if len(c.frame.typing.carried) > 0 {
		// This pass only looks for types.
		for i, l := range locals {
			l.value = inside[i]
		}
		return
	}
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

// declareLoopIndex declares the index of a func's loop. That is ordered anyway, and may be reversed.
func (c *checker) declareLoopIndex(r syntax.Range) *index {
	call, kind := c.order(r)
	if call == nil {
		return c.declareIndex(r)
	}
	x := c.declareOrderedIndex(r.Index, call)
	if l := c.frame.innermost()[r.Index.Text]; l != nil && kind == ir.Reversed && allValid(x.lo, x.hi) {
		last := c.exprs.Apply(ir.OpSub, c.exprs.Apply(ir.OpAdd, x.lo.expr, x.hi.expr), c.exprs.Int(1))
		l.value = c.broadcast(call.Pos(), []value{x.lo, x.hi}, typed(c.canonical(c.exprs.Apply(ir.OpSub, last, l.value.expr)).expr))
	}
	return x
}

type namedLocal struct {
	name string
	*local
}

// assignedLocals returns the locals that exist now and that lines set, in order of first assignment.
func (c *checker) assignedLocals(lines []syntax.Line) (assigned []namedLocal) {
	seen := map[*local]bool{}
	c.eachSet(lines, func(name syntax.Name) {
		if l := c.frame.lookup(name.Text); l != nil && l.index == nil && !seen[l] {
			seen[l] = true
			assigned = append(assigned, namedLocal{name.Text, l})
		}
	})
	return assigned
}

// eachSet visits the names that lines set, at any depth.
func (c *checker) eachSet(lines []syntax.Line, visit func(syntax.Name)) {
	for _, line := range lines {
		switch line := line.(type) {
		case *syntax.For:
			c.eachSet(line.Body, visit)
		case *syntax.If:
			c.eachSet(line.Then.Lines, visit)
			c.eachSet(line.Else.Lines, visit)
		case *syntax.Set:
			for _, name := range line.Names {
				if c.spend(name.At, 1) {
					visit(name)
				}
			}
		}
	}
}
