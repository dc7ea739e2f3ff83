package fuse

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

const (
	// leastChained is the number of passes from which a dispatch for each, and one after them, are clearly fewer than two for each.
	leastChained = 3
	// mostChunks bounds the partial results that every workgroup adds up, and mostKept the other values that it carries with them.
	mostChunks = 64
	mostKept   = 3
)

// Chain gives one dispatch to each pass of a loop that takes a short vector through two small matrices.
//
//	repeat { h[i] = f(sum(u[i, k] * y[k] for k)); y[j] = y[j] + sum(d[j, i] * h[i] for i) }
//
// Each workgroup computes a chunk of h, and that chunk's part of every sum of the second product. It is left to the
// next pass to add up the parts, which every workgroup does for itself, and after the last pass to one more dispatch.
func Chain(p *Program, machine *target.Machine) {
	p.Items = p.chainItems(p.Items, machine.LaunchElements)
}

func (p *Program) chainItems(items []flow.Item, budget int) (chained []flow.Item) {
	for _, item := range items {
		chained = append(chained, item)
		if loop, ok := item.(*flow.Loop); ok {
			if c := (&chain{Program: p, loop: loop}); c.match() && c.divide(budget) {
				chained = append(chained, c.rewrite())
			} else {
				loop.Body = p.chainItems(loop.Body, budget)
			}
		}
	}
	return chained
}

// A chain is a loop of two products.
type chain struct {
	*Program
	loop  *flow.Loop
	block *flow.Block
	// vector is the home of the variable that passes hand on, and last the node that gives it its next value.
	vector *ir.Buffer
	last   *flow.Node
	// sum is last's product, and kept has all else that last needs.
	sum  *ir.Expr
	kept []*ir.Expr
	// hidden is the node that sum reads, and value its value with all earlier nodes inlined.
	hidden *flow.Node
	value  *ir.Expr
	// There are count chunks of hidden, each of a size.
	count, size int
}

// match finds the parts of the chain, and reports whether the loop is one.
func (c *chain) match() bool {
	if passes, _ := c.loop.Count.Int(); passes < leastChained || c.loop.Stops || c.loop.Test != nil || len(c.loop.Body) != 1 {
		return false
	}
	if c.block, _ = c.loop.Body[0].(*flow.Block); c.block == nil || len(c.block.Exits) != 1 {
		return false
	}
	nodes := c.block.Nodes
	c.vector, c.last = c.block.Exits[0].Home, c.block.Def(c.block.Exits[0].Value)
	if len(nodes) < 2 || c.last != nodes[len(nodes)-1] || slices.ContainsFunc(nodes, func(n *flow.Node) bool { return !c.isPlainVector(n) }) ||
		len(analysis.Buffers(flow.Exprs(nodes)...))+2*(1+mostKept) > target.MaxBuffers {
		return false
	}
	return c.matchLast() && c.matchHidden()
}

// isPlainVector reports whether n defines a vector of f32 of a fixed length, with nothing but plain products that cannot fault.
func (c *chain) isPlainVector(n *flow.Node) bool {
	_, fixed := c.Fixed(n.Axes)
	if n.Kind != flow.Define || n.Partial || n.Settled || n.Unit != 0 || n.Workgroup != 0 || !fixed || len(n.Axes) != 1 || len(n.Subs) != 1 ||
		n.Out.Type != plan.F32 || n.Value.Has&(ir.HasFault|ir.HasLoop) != 0 || analysis.Size(n.Value) > copiesCost {
		return false
	}
	return !slices.ContainsFunc(analysis.Loops(n.Value), func(e *ir.Expr) bool {
		_, fixed := c.Fixed(e.Ranges())
		return !fixed || len(e.Bound) != 1 || e.Bound[0].Group || !analysis.Storable(e.Ranges()) || len(analysis.Loops(e.Body(), e.Cond())) > 0
	})
}

// matchLast finds the second product, and what its result meets.
func (c *chain) matchLast() bool {
	sums := analysis.Reductions(c.last.Value)
	if len(sums) != 1 || sums[0].Reduction != ir.Sum || sums[0].Type != plan.F32 || len(sums[0].Free) == 0 || analysis.HasLoops(sums[0].Args...) {
		return false
	}
	c.sum = sums[0]
	ir.Walk(func(e *ir.Expr) bool {
		if e.Has&ir.HasReduce == 0 && e.Has&(ir.HasLoad|ir.HasPass) != 0 {
			c.kept = append(c.kept, e)
		}
		return e.Has&ir.HasReduce != 0 && e != c.sum
	}, c.last.Value)
	return len(c.kept) <= mostKept && !slices.ContainsFunc(analysis.Buffers(c.kept...), c.isMade)
}

// isMade reports whether a node of the loop makes a value.
func (c *chain) isMade(value *ir.Buffer) bool { return c.block.Def(value) != nil }

// matchHidden finds the one value that the second product takes from the first, a point for each of its terms.
func (c *chain) matchHidden() bool {
	loads := slices.DeleteFunc(analysis.Loads(c.sum), func(load *ir.Expr) bool { return !c.isMade(load.Buffer) })
	if len(loads) != 1 || loads[0].Args[0] != c.Var(c.sum.Bound[0]) || loads[0].Buffer.Shape[0] != c.sum.Ranges()[0].Hi {
		return false
	}
	c.hidden = c.block.Def(loads[0].Buffer)
	c.value = c.hidden.Value
	for _, def := range slices.Backward(c.block.Nodes) {
		if slices.Equal(def.Axes, c.hidden.Axes) {
			c.value = c.Replacer(map[*ir.Expr]*ir.Expr{c.Load(def.Out, def.Subs...): def.Value}).Rewrite(c.value)
		}
	}
	inputs := analysis.Buffers(c.value)
	return len(analysis.Loops(c.value)) > 0 && slices.Contains(inputs, c.vector) && !slices.ContainsFunc(inputs, c.isMade)
}

// divide chooses the chunks, and reports whether a workgroup then reads no more elements than the budget.
func (c *chain) divide(budget int) bool {
	length, _ := c.Fixed(c.last.Axes)
	hidden, _ := c.Fixed(c.hidden.Axes)
	// Each point of hidden has a column of the second matrix, and a row of each of the first.
	perPoint := length
	for _, e := range analysis.Loops(c.value) {
		perPoint += c.Trips(e)
	}
	for c.size = target.Vector; c.size < hidden; c.size *= 2 {
		c.count = (hidden + c.size - 1) / c.size
		if c.count <= mostChunks && c.count*length+c.size*perPoint <= budget {
			// The vector and a chunk stay in shared memory, with room for combining.
			return 4*(length+c.size) <= target.LeastShared/2
		}
	}
	return false
}

// rewrite gives the loop its new body, and returns the block that must follow it.
func (c *chain) rewrite() *flow.Block {
	body, count := &flow.Block{Aliases: c.block.Aliases}, c.Int(int64(c.count))
	chunk := ir.Range{Index: c.Index("chunk", c.Int(0), count).Var, Lo: c.Int(0), Hi: count}
	own := c.Var(chunk.Index)
	// add gives each chunk a row of values.
	add := func(like *flow.Node, name string, along ir.Range, value *ir.Expr) *flow.Node {
		n := c.Define(flow.Temp(name, value.Type, []*ir.Expr{count, along.Hi}), []ir.Range{chunk, along}, value, like.Origin)
		body.Add(n)
		return n
	}
	axis, name := c.last.Axes[0], c.vector.Name
	home := func(name string, t ir.Type) *ir.Buffer {
		return c.NewHome(flow.Temp(name, t, []*ir.Expr{count, axis.Hi}))
	}
	homes := []*ir.Buffer{home(name+".parts", plan.F32)}
	for _, e := range c.kept {
		homes = append(homes, home(name+".kept", e.Type))
	}

	first := c.Eq(c.Pass(c.loop.Pass), c.Int(0))
	vector := add(c.last, name, axis, c.Select(first, c.Load(c.vector, c.last.Subs...), c.finish(homes, own)))
	within := ir.Range{Index: c.Index("within", c.Int(0), c.Int(int64(c.size))).Var, Lo: c.Int(0), Hi: c.Int(int64(c.size))}
	point := c.Add(c.Times(own, c.size), c.Var(within.Index))
	var hidden *flow.Node
	staged := c.LoadRewriter(func(load *ir.Expr) *ir.Expr {
		switch load.Buffer {
		case c.vector:
			return c.Load(vector.Out, own, load.Args[0])
		case c.hidden.Out:
			return c.Load(hidden.Out, own, c.Var(within.Index))
		}
		return load
	}).Rewrite
	hidden = add(c.hidden, c.hidden.Out.Name, within, staged(c.At(c.hidden.Axes, []*ir.Expr{point}).Apply(c.value)))
	for _, n := range c.block.Nodes[:len(c.block.Nodes)-1] {
		hidden.Inlined = union(union(hidden.Inlined, n.Inlined...), n.Rule)
	}
	term := func(e *ir.Expr) *ir.Expr { return staged(c.At(c.sum.Ranges(), []*ir.Expr{point}).Apply(e)) }
	part := c.ReduceOver(c.sum, term(c.sum.Body()), c.And(c.Less(point, c.hidden.Axes[0].Hi), term(c.sum.Cond())), []ir.Range{within})
	c.loop.Body, c.loop.After, c.staged[body] = []flow.Item{body}, map[*ir.Buffer]bool{}, true
	for i, e := range append([]*ir.Expr{part}, c.kept...) {
		body.Exits = append(body.Exits, flow.Exit{Home: homes[i], Value: add(c.last, homes[i].Name, axis, staged(e)).Out})
		c.loop.After[homes[i]] = true
	}

	after := &flow.Block{Exits: c.block.Exits}
	origin := c.last.Origin
	origin.Inlined = nil
	after.Add(c.Define(c.last.Out, c.last.Axes, c.finish(homes, c.Int(0)), origin))
	c.turns[body], c.turns[after] = c.turns[c.block], c.turns[c.block]
	return after
}

// finish returns the vector that a pass has left in homes: the parts, and then one chunk's copy of each value that is kept.
func (c *chain) finish(homes []*ir.Buffer, chunk *ir.Expr) *ir.Expr {
	ranges, coords := c.InnerRanges(homes[0].Shape[:1])
	images := map[*ir.Expr]*ir.Expr{c.sum: c.Reduce(ir.Sum, c.Load(homes[0], coords[0], c.last.Subs[0]), c.Bool(true), ranges...)}
	for i, e := range c.kept {
		images[e] = c.Load(homes[1+i], chunk, c.last.Subs[0])
	}
	return c.Replacer(images).Rewrite(c.last.Value)
}

// stagedNest returns the one nest of a chain's body.
func stagedNest(block *flow.Block) *Nest {
	nest := &Nest{Axes: block.Nodes[0].Axes[:1], Members: slices.Clone(block.Nodes), Pattern: analysis.Rows, Staged: true, Internal: map[*ir.Buffer]bool{}}
	for _, n := range block.Nodes {
		nest.Rules = union(union(nest.Rules, n.Inlined...), n.Rule)
		nest.Internal[n.Out] = !slices.ContainsFunc(block.Exits, func(exit flow.Exit) bool { return exit.Value == n.Out })
	}
	return nest
}
