package gradient

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// funcLoop hands on the adjoint of a result of a func's loop, which has no memory in which to keep its passes.
// The loop runs again, and carries the derivatives of its variables by each input that is the same in all passes.
func (c *chain) funcLoop(result *ir.Expr, around domain, adjoint *ir.Expr) {
	e := result.Args[0]
	loop, d := e.FuncLoop(), c.enter(result, around, adjoint)
	if !loop.While.IsBool(true) {
		c.errorf("grad cannot go through a loop with while, whose passes are not known before it starts, and a func that computes %s has one; "+
			"guard its body with an if instead", c.target.Name)
		return
	}
	inputs, moving := c.inputsOf(e)
	t := c.newTangents(loop, inputs)
	zero := func(v *ir.Var) *ir.Expr { return c.Zero(v.Type) }
	// Where the derivative is 0 the loop has skipped the input, or has no pass.
	hand := func(to, slope *ir.Expr) {
		c.pull(to, d.under(c.Not(c.isZero(slope))), c.Convert(to.Type, c.Mul(d.seed, slope)))
	}
	for _, input := range inputs {
		hand(input, t.run(zero, input, nil)[result.Bits])
	}
	for i, start := range loop.Init {
		if c.isActive(start) {
			hand(start, t.run(t.unit(i), nil, nil)[result.Bits])
		}
	}
	if moving {
		c.eachPass(t, int(result.Bits), inputs, d)
	}
}

// inputsOf returns the largest active parts of a loop's body that are the same in all passes, and whether there are other leaves.
func (c *chain) inputsOf(e *ir.Expr) (inputs []*ir.Expr, moving bool) {
	ir.Walk(func(part *ir.Expr) bool {
		switch {
		case !c.isActive(part):
			return false
		case part.Op != ir.OpLoop && !slices.ContainsFunc(part.Free, func(v *ir.Var) bool { return !e.Uses(v) }):
			inputs = append(inputs, part)
			return false
		}
		moving = moving || c.isLeaf(part)
		return true
	}, e.FuncLoop().Next...)
	return inputs, moving
}

// eachPass hands a seed to the leaves that differ from pass to pass. That runs the loop once more for each pass.
func (c *chain) eachPass(t *tangents, result int, inputs []*ir.Expr, d domain) {
	ranges, at := c.rebase([]ir.Range{t.Range})
	pass := at.Apply(c.Var(t.Range.Index))
	d.ranges = slices.Concat(d.ranges, ranges)
	before := t.FuncLoop
	before.Range.Hi = pass
	constants := images{c.Var(t.Range.Index): pass}
	for i, value := range c.Loop(before) {
		if constants[c.Var(t.Carried[i])] = value; value.Type.IsFloat() {
			constants[c.Var(t.Carried[i])] = c.held(value)
		}
	}
	for _, input := range inputs {
		constants[input] = c.held(input)
	}
	for i, next := range t.Next {
		if next = c.replace(next, constants); c.isActive(next) {
			slope := t.run(t.unit(i), nil, pass)[result]
			c.from(next, d, c.Convert(next.Type, c.Mul(d.seed, slope)))
		}
	}
}

// tangents is a loop, and the derivatives of each next value by the carried variables and the inputs.
type tangents struct {
	*expander
	ir.FuncLoop
	slopes []images
}

func (c *chain) newTangents(loop ir.FuncLoop, inputs []*ir.Expr) *tangents {
	t := &tangents{c.expander, loop, make([]images, len(loop.Next))}
	// Variables stand for the inputs, which would otherwise be copied out of reach along with the reductions that they are in.
	toVars, back := images{}, images{}
	for _, input := range inputs {
		toVars[input] = c.Var(c.NewVar("input", input.Type))
		back[toVars[input]] = input
	}
	for i, next := range loop.Next {
		if t.slopes[i] = (images{}); !next.Type.IsFloat() {
			continue
		}
		slopes := c.slopes(c.replace(next, toVars), func(e *ir.Expr) bool { return back[e] != nil || slices.Contains(loop.Carried, e.Var) })
		for _, by := range byAge(slopes) {
			t.slopes[i][cmp.Or(back[by], by)] = c.replace(slopes[by], back)
		}
	}
	return t
}

// unit returns the start at which only the i'th variable changes.
func (t *tangents) unit(i int) func(*ir.Var) *ir.Expr {
	return func(v *ir.Var) *ir.Expr {
		if v == t.Carried[i] {
			return t.Float(v.Type, 1)
		}
		return t.Zero(v.Type)
	}
}

// run returns the final change of each float variable, given the first. If input is set, that changes by 1.
// If after is set, the first change comes after the pass with that index.
func (t *tangents) run(start func(*ir.Var) *ir.Expr, input, after *ir.Expr) []*ir.Expr {
	loop, count := t.FuncLoop, len(t.Carried)
	loop.Carried, loop.Init, loop.Next = slices.Clone(loop.Carried), slices.Clone(loop.Init), slices.Clone(loop.Next)
	places := map[*ir.Var]int{}
	for _, v := range t.Carried {
		if v.Type.IsFloat() {
			places[v] = len(loop.Carried)
			loop.Carried, loop.Init = append(loop.Carried, t.NewVar("d"+v.Name, v.Type)), append(loop.Init, start(v))
		}
	}
	for i, v := range t.Carried {
		if !v.Type.IsFloat() {
			continue
		}
		var next *ir.Expr
		for _, from := range t.Carried {
			if slope := t.slopes[i][t.Var(from)]; slope != nil {
				change := t.Var(loop.Carried[places[from]])
				next = t.plus(next, t.Convert(v.Type, t.unlessSkipped(change, t.Mul(change, slope))))
			}
		}
		if slope := t.slopes[i][input]; slope != nil {
			next = t.plus(next, t.Convert(v.Type, slope))
		}
		if next = cmp.Or(next, t.Zero(v.Type)); after != nil {
			next = t.Select(t.le(t.Var(loop.Range.Index), after), start(v), next)
		}
		loop.Next = append(loop.Next, next)
	}
	results, changes := t.Loop(loop), make([]*ir.Expr, count)
	for i, v := range t.Carried {
		if v.Type.IsFloat() {
			changes[i] = results[places[v]]
		}
	}
	return changes
}
