package partition

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/target"
)

// Slice computes the reductions whose results are too many to store in a loop, together with all that reads them. Each pass takes a
// slice of an axis that they share. Otherwise every result would be computed again for each of its uses.
//
//	s[h, t, j] = sum(...); o[h, t, e] = sum(s[h, t, j] * v[h, j, e] for j)    becomes a loop that does both for some of h
func Slice(p *flow.Program, machine *target.Machine) {
	if !p.Promised && !p.NoFuse {
		p.Items = sliceItems(p.Spec, machine, p.Items)
	}
}

func sliceItems(s *flow.Spec, machine *target.Machine, items []flow.Item) (sliced []flow.Item) {
	for _, item := range items {
		switch item := item.(type) {
		case *flow.Loop:
			item.Body = sliceItems(s, machine, item.Body)
		case *flow.Block:
			if parts := (&slicer{Spec: s, Machine: machine, block: item}).slice(); parts != nil {
				last := len(parts) - 1
				sliced = slices.Concat(sliced, parts[:last], sliceItems(s, machine, parts[last:]))
				continue
			}
		}
		sliced = append(sliced, item)
	}
	return sliced
}

// A slicer cuts one block into what comes before a loop, its body, and what comes after.
type slicer struct {
	*flow.Spec
	*target.Machine
	block               *flow.Block
	before, body, after []*flow.Node
	// along has the place, in its value's shape, of the axis along which each node of the body is sliced.
	along map[*flow.Node]int
	// homes has one for each value that leaves its part of the block.
	homes map[*ir.Buffer]*ir.Buffer
}

// slice returns the items that replace the block, or nil.
func (c *slicer) slice() []flow.Item {
	at := slices.IndexFunc(c.block.Nodes, func(n *flow.Node) bool { return c.isHuge(n) && len(analysis.Loops(n.Value)) > 0 })
	if at < 0 {
		return nil
	}
	seed := c.block.Nodes[at]
	c.divide(seed)
	best := -1
	for axis, extent := range seed.Out.Shape {
		// The first axis whose slices can be small enough leaves the most work alike in all passes.
		fits := best >= 0 && c.Least(c.pointsAcross(seed, best)) <= c.MostReduced/4
		if !extent.IsInt(1) && !fits && (best < 0 || c.Least(extent) > c.Least(seed.Out.Shape[best])) && c.follow(seed, axis) {
			best = axis
		}
	}
	if best < 0 || !c.follow(seed, best) || !c.findHomes() {
		return nil
	}
	return c.items(seed)
}

// isHuge reports whether n defines a temp that is too large to store, or that grows with the square of a dim and so soon is.
func (c *slicer) isHuge(n *flow.Node) bool {
	if n.Kind != flow.Define || len(n.Axes) < 2 || c.homeOf(n.Out) != nil {
		return false
	}
	if points, fixed := c.Fixed(n.Axes); fixed {
		return points >= c.MostStored || points >= c.MostReduced && c.isReduced(n)
	}
	for i, extent := range n.Out.Shape {
		if extent.Op == ir.OpDim && slices.Contains(n.Out.Shape[:i], extent) {
			return !slices.ContainsFunc(analysis.Buffers(n.Value), func(source *ir.Buffer) bool {
				at := slices.Index(source.Shape, extent)
				def := c.block.Def(source)
				return at >= 0 && slices.Contains(source.Shape[at+1:], extent) && (def == nil || !c.isHuge(def))
			})
		}
	}
	return false
}

// isReduced reports whether a reduction reads n's value, or one in its shape that is made from it.
func (c *slicer) isReduced(n *flow.Node) bool {
	made := map[*ir.Buffer]bool{n.Out: true}
	for _, reader := range c.block.Nodes[slices.Index(c.block.Nodes, n)+1:] {
		if !slices.ContainsFunc(sources(reader), func(source *ir.Buffer) bool { return made[source] }) {
			continue
		}
		if analysis.HasLoops(reader.Exprs()...) {
			return true
		}
		made[reader.Out] = slices.Equal(reader.Out.Shape, n.Out.Shape)
	}
	return false
}

// homeOf returns the variable that leaves the block with a value, or nil.
func (c *slicer) homeOf(value *ir.Buffer) *ir.Buffer {
	if at := slices.IndexFunc(c.block.Exits, func(exit flow.Exit) bool { return exit.Value == value }); at >= 0 {
		return c.block.Exits[at].Home
	}
	return nil
}

// sources returns the values and homes that n reads.
func sources(n *flow.Node) []*ir.Buffer { return append(analysis.Buffers(n.Exprs()...), n.Bases()...) }

// divide puts in the body the huge values that are connected with seed, their readers, and the nodes on the way from one of those to another.
func (c *slicer) divide(seed *flow.Node) {
	nodes, inside := c.block.Nodes, map[*flow.Node]bool{seed: true}
	for size := 0; size < len(inside); {
		size = len(inside)
		for _, n := range nodes {
			for _, source := range sources(n) {
				if def := c.block.Def(source); def != nil && (inside[def] || inside[n]) && c.isHuge(def) {
					inside[def], inside[n] = true, true
				}
			}
		}
	}
	needed, follows := maps.Clone(inside), maps.Clone(inside)
	for _, n := range slices.Backward(nodes) {
		for _, source := range sources(n) {
			needed[c.block.Def(source)] = needed[c.block.Def(source)] || needed[n]
		}
	}
	for _, n := range nodes {
		follows[n] = follows[n] || slices.ContainsFunc(sources(n), func(source *ir.Buffer) bool { return follows[c.block.Def(source)] })
		switch {
		case !needed[n]:
			c.after = append(c.after, n)
		case follows[n]:
			c.body = append(c.body, n)
		default:
			c.before = append(c.before, n)
		}
	}
}

// follow finds the axis of each node of the body that goes with one of seed's. It fails unless every node reads only its own slice of the others.
func (c *slicer) follow(seed *flow.Node, axis int) bool {
	c.along = map[*flow.Node]int{seed: axis}
	for size := 0; size < len(c.along); {
		size = len(c.along)
		for _, n := range c.body {
			// The last slice may reach past the end, where nothing must fault or take long.
			if n.Kind != flow.Define || n.Value.Has&ir.HasFault != 0 || !c.Speculatable(n.Value) {
				return false
			}
			for _, load := range analysis.Loads(n.Value) {
				if def := c.block.Def(load.Buffer); slices.Contains(c.body, def) && !c.link(n, load, def) {
					return false
				}
			}
		}
	}
	return len(c.along) == len(c.body) && !slices.ContainsFunc(c.body, func(n *flow.Node) bool { return n.Out.Shape[c.along[n]] != seed.Out.Shape[axis] })
}

// link has the axis of a reader or of the node that it loads decide the other's, and reports whether they agree.
func (c *slicer) link(reader *flow.Node, load *ir.Expr, def *flow.Node) bool {
	own, readerKnown := c.along[reader]
	source, defKnown := c.along[def]
	switch {
	case !readerKnown && !defKnown:
		return true
	case !readerKnown:
		own = slices.Index(reader.Subs, load.Args[source])
	case !defKnown:
		source = slices.Index(load.Args, reader.Subs[own])
	}
	c.along[reader], c.along[def] = own, source
	return own >= 0 && source >= 0 && load.Args[source] == reader.Subs[own]
}

// pointsAcross returns the elements of n's value at one index of an axis.
func (c *slicer) pointsAcross(n *flow.Node, axis int) *ir.Expr {
	return c.Product(slices.Delete(slices.Clone(n.Out.Shape), axis, axis+1)...)
}

// findHomes gives a home to each value that leaves its part. It fails if that would overwrite what a later part reads.
func (c *slicer) findHomes() bool {
	c.homes = map[*ir.Buffer]*ir.Buffer{}
	later := slices.Concat(c.body, c.after)
	reads := func(nodes []*flow.Node, value *ir.Buffer) bool {
		return slices.ContainsFunc(nodes, func(n *flow.Node) bool { return slices.Contains(sources(n), value) })
	}
	for _, n := range slices.Concat(c.before, c.body) {
		readers := later
		if slices.Contains(c.body, n) {
			readers = c.after
		}
		for _, value := range n.Results() {
			home := c.homeOf(value)
			updated := slices.ContainsFunc(later, func(n *flow.Node) bool { return slices.Contains(n.Bases(), value) })
			switch {
			case home != nil && reads(later, home), home == nil && reads(readers, value) && (updated || n.Base != nil):
				return false
			case home != nil:
				c.homes[value] = home
			case reads(readers, value):
				c.homes[value] = c.NewHome(value)
			}
		}
	}
	return !slices.ContainsFunc(c.block.Exits, func(exit flow.Exit) bool { return exit.Home != c.homeOf(exit.Value) })
}

func (c *slicer) items(seed *flow.Node) []flow.Item {
	before, after := &flow.Block{Aliases: c.block.Aliases}, &flow.Block{Aliases: c.block.Aliases}
	for _, n := range c.before {
		before.Add(n)
		for _, value := range n.Results() {
			if home := c.homes[value]; home != nil {
				before.Exits = append(before.Exits, flow.Exit{Home: home, Value: value})
			}
		}
	}
	for _, n := range c.after {
		c.Rename(n, c.homes)
		after.Add(n)
	}
	after.Exits = slices.DeleteFunc(slices.Clone(c.block.Exits), func(exit flow.Exit) bool { return c.homes[exit.Value] != nil })
	return []flow.Item{before, c.loop(seed), after}
}

func (c *slicer) loop(seed *flow.Node) *flow.Loop {
	extent, across := seed.Out.Shape[c.along[seed]], c.Int(1)
	for _, n := range c.body {
		across = c.Max(across, c.pointsAcross(n, c.along[n]))
	}
	count := c.CeilQuo(extent, c.Max(c.Quo(c.Int(int64(c.MostReduced/4)), across), c.Int(1)))
	length := c.CeilQuo(extent, c.Max(count, c.Int(1)))
	if length.Op != ir.OpConst {
		count, length = c.Derive("slices", count), c.Derive("slice", length)
	}
	body := &flow.Block{Aliases: c.block.Aliases}
	loop := &flow.Loop{Count: count, Text: count.String(), Pass: &ir.Pass{Name: "slice"}, Body: []flow.Item{body}, After: map[*ir.Buffer]bool{}}
	c.Limit(loop.Pass, count)
	first, parts := c.Mul(c.Pass(loop.Pass), length), map[*ir.Buffer]*ir.Buffer{}
	for _, n := range c.body {
		axis, shape := c.along[n], slices.Clone(n.Out.Shape)
		shape[axis] = length
		axes, subs := c.Axes(shape)
		whole := slices.Clone(subs)
		whole[axis] = c.Add(first, subs[axis])
		value := c.LoadRewriter(func(load *ir.Expr) *ir.Expr {
			if part := parts[load.Buffer]; part != nil {
				at := slices.Clone(load.Args)
				at[c.along[c.block.Def(load.Buffer)]] = subs[axis]
				return c.Load(part, at...)
			}
			return c.Load(cmp.Or(c.homes[load.Buffer], load.Buffer), load.Args...)
		}).Rewrite(c.ValueAt(n, whole))
		parts[n.Out] = flow.Temp(n.Out.Name, n.Out.Type, shape)
		body.Add(&flow.Node{Out: parts[n.Out], Axes: axes, Subs: subs, Value: value, Cond: c.Bool(true), Origin: n.Origin})
		if home := c.homes[n.Out]; home != nil {
			stored := &flow.Node{
				Kind: flow.Update, Out: flow.Temp(n.Out.Name, home.Type, home.Shape), Base: home, Axes: axes, Subs: whole,
				Value: c.Load(parts[n.Out], subs...), Cond: c.Less(whole[axis], extent), Origin: n.Origin,
			}
			body.Add(stored)
			body.Exits, loop.After[home] = append(body.Exits, flow.Exit{Home: home, Value: stored.Out}), true
		}
	}
	return loop
}
