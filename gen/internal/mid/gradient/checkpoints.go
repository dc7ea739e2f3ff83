package gradient

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

const (
	// fewPasses is the count up to which the state of every pass is kept.
	fewPasses = 16
	// Where the dims do not bound a count, there are 2^openShift checkpoints and as many passes in a block.
	openShift = 5
	openSlots = 1 << openShift
)

// The checkpoints of a loop keep its state at the start of each block of about the square root of its passes.
// The backward pass runs one block after another again, from the last, and keeps the state of each of its passes on a tape.
//
// If there are more blocks than slots, only every 2^k'th block has a slot of its own. The others are reached by halving:
// the slots hold the blocks whose numbers are the last one's with low bits cleared, which costs k/2 more runs of the loop.
type checkpoints struct {
	*expander
	loop  *ir.Loop
	rule  *ir.Rule
	count *ir.Expr
	// A block has 2^shift passes.
	shift, slots *ir.Expr
	// halves says that the slots may be too few.
	halves bool
	kept   map[*ir.Buffer]*ir.Buffer
}

func (x *expander) newCheckpoints(loop *ir.Loop, count *ir.Expr, rule *ir.Rule) *checkpoints {
	c := &checkpoints{expander: x, loop: loop, rule: rule, count: count, kept: map[*ir.Buffer]*ir.Buffer{}}
	most := count
	if !count.OfDims() {
		most = x.Int(int64(x.Greatest(count)))
	}
	switch {
	case x.Greatest(most) <= fewPasses:
		c.shift, c.slots = x.Int(0), x.extent(most)
	case count.OfDims() || x.Greatest(most) <= openSlots*openSlots:
		c.shift = x.Apply(ir.OpShr, x.bitLength(most), x.Int(1))
		c.slots = c.blocks(most)
	default:
		c.shift, c.slots, c.halves = x.Int(openShift), x.Int(openSlots), true
	}
	return c
}

func (x *expander) bitLength(n *ir.Expr) *ir.Expr { return x.Sub(x.Int(32), x.Apply(ir.OpClz, n)) }

func (x *expander) powerOfTwo(n *ir.Expr) *ir.Expr { return x.Apply(ir.OpShl, x.Int(1), n) }

func (c *checkpoints) blocks(count *ir.Expr) *ir.Expr {
	return c.Plus(c.Apply(ir.OpShr, c.Plus(count, -1), c.shift), 1)
}

// first returns the number of a block's first pass.
func (c *checkpoints) first(block *ir.Expr) *ir.Expr { return c.Mul(block, c.powerOfTwo(c.shift)) }

// length returns the passes of a block.
func (c *checkpoints) length(count, block *ir.Expr) *ir.Expr {
	return c.Min(c.powerOfTwo(c.shift), c.Sub(count, c.first(block)))
}

// halvings returns k.
func (c *checkpoints) halvings(count *ir.Expr) *ir.Expr {
	// With three bits above the k, the other slots are enough for any count.
	blocks := c.blocks(count)
	return c.Select(c.le(blocks, c.slots), c.Int(0), c.Plus(c.bitLength(c.Plus(blocks, -1)), -3))
}

// slot returns where the state at the start of a block is kept.
func (c *checkpoints) slot(count, block *ir.Expr) *ir.Expr {
	if !c.halves {
		return block
	}
	k := c.halvings(count)
	low := c.Apply(ir.OpAnd, block, c.Plus(c.powerOfTwo(k), -1))
	return c.Add(c.Apply(ir.OpShr, block, k), c.Apply(ir.OpPopcount, low))
}

// keep has the loop keep more buffers.
func (c *checkpoints) keep(buffers set) {
	for _, b := range inOrder(buffers) {
		if c.kept[b] == nil {
			c.kept[b] = c.stack(b, "checkpoints", c.slots)
		}
	}
}

// stack returns a new buffer for so many values of b.
func (x *expander) stack(b *ir.Buffer, word string, slots *ir.Expr) *ir.Buffer {
	stack := x.temp(b, word, b.Type, x.withSlot(b, b.Shape, slots))
	stack.Checkpoint = true
	return stack
}

// withSlot returns the extents or subscripts of a stack of b. A split axis stays the first.
func (x *expander) withSlot(b *ir.Buffer, list []*ir.Expr, slot *ir.Expr) []*ir.Expr {
	at := 0
	if len(b.Shape) > 0 && x.isSplit(b.Shape[0]) {
		at = 1
	}
	return slices.Insert(slices.Clone(list), at, slot)
}

// A store moves buffers to and from their stacks.
type store struct {
	*expander
	rule   *ir.Rule
	stacks map[*ir.Buffer]*ir.Buffer
	// image returns the buffer that is moved for one of the loop's.
	image func(*ir.Buffer) *ir.Buffer
}

func (c *checkpoints) stores(buffers set, rule *ir.Rule, image func(*ir.Buffer) *ir.Buffer) store {
	s := store{c.expander, rule, map[*ir.Buffer]*ir.Buffer{}, image}
	for b := range buffers {
		s.stacks[b] = c.kept[b]
	}
	return s
}

func (s store) push(slot *ir.Expr) (nodes []*node) {
	for _, b := range inOrder(s.stacks) {
		stmt := s.copyInto(b, s.image(b))
		stmt.Target, stmt.Subs = s.stacks[b], s.withSlot(b, stmt.Subs, slot)
		// The guard spares the write its check, which the bounds of a slot do not show to be idle.
		stmt.Cond = s.inside(slot, stmt.Target.Shape[slices.Index(stmt.Subs, slot)])
		nodes = append(nodes, leaf(s.rule, stmt))
	}
	return nodes
}

func (s store) pop(slot *ir.Expr) (nodes []*node) {
	for _, b := range inOrder(s.stacks) {
		nodes = append(nodes, leaf(s.rule, s.fill(s.image(b), func(subs []*ir.Expr) *ir.Expr { return s.Load(s.stacks[b], s.withSlot(b, subs, slot)...) })))
	}
	return nodes
}

// A passBody returns the nodes for the pass with a number.
type passBody func(pass *ir.Expr) []*node

// lay returns the loop itself, given its body, as one that keeps the checkpoints.
func (c *checkpoints) lay(body []*node) *node {
	own := store{c.expander, c.rule, c.kept, func(b *ir.Buffer) *ir.Buffer { return b }}
	return c.forward(c.count, func(pass *ir.Expr) []*node {
		return c.renaming(images{c.Pass(c.loop.Pass): pass}).nodes(body, func(rule *ir.Rule) *ir.Rule { return rule })
	}, own)
}

// forward returns the loop over all blocks that keeps the checkpoints.
func (c *checkpoints) forward(count *ir.Expr, body passBody, state store) *node {
	blocks := c.repeat("block", c.blocks(count))
	block := c.Pass(blocks.loop.Pass)
	blocks.loop.Pos, blocks.body = c.loop.Pos, append(state.push(c.slot(count, block)), c.run(block, c.length(count, block), body)...)
	return blocks
}

// run returns the nodes for the first passes of a block.
func (c *checkpoints) run(block, length *ir.Expr, body passBody) []*node {
	if c.shift.IsInt(0) {
		return body(block)
	}
	passes := c.repeat(c.loop.Pass.Name, length)
	passes.loop.Pos, passes.body = c.loop.Pos, body(c.Add(c.first(block), c.Pass(passes.loop.Pass)))
	return []*node{passes}
}

// backward returns the loop that runs step for each pass, from the last to the first, once the buffers of taped are as it found them.
func (c *checkpoints) backward(count *ir.Expr, state store, taped set, advance, step passBody) *node {
	blocks := c.repeat("block", c.blocks(count))
	block := c.reversed(blocks)
	if blocks.body = c.restore(count, block, state, advance); c.shift.IsInt(0) {
		blocks.body = append(blocks.body, step(block)...)
		return blocks
	}
	tape := store{c.expander, state.rule, map[*ir.Buffer]*ir.Buffer{}, state.image}
	for _, b := range inOrder(taped) {
		tape.stacks[b] = c.stack(b, "tape", c.powerOfTwo(c.shift))
	}
	record, back := c.repeat(c.loop.Pass.Name, c.length(count, block)), c.repeat(c.loop.Pass.Name, c.length(count, block))
	at := c.Pass(record.loop.Pass)
	record.body = append(tape.push(at), advance(c.Add(c.first(block), at))...)
	at = c.reversed(back)
	back.body = append(tape.pop(at), step(c.Add(c.first(block), at))...)
	blocks.body = append(blocks.body, record, back)
	return blocks
}

// restore returns the nodes that give the state at the start of a block, after the next block has been done.
func (c *checkpoints) restore(count, block *ir.Expr, state store, advance passBody) []*node {
	if !c.halves {
		return state.pop(block)
	}
	next := c.Plus(block, 1)
	lowestBit := c.powerOfTwo(c.Min(c.Apply(ir.OpCtz, next), c.halvings(count)))
	gap := c.Select(c.Eq(next, c.blocks(count)), c.Int(0), c.Plus(lowestBit, -1))
	start, blocks := c.Sub(block, gap), c.repeat("skipped", gap)
	skipped := c.Add(start, c.Pass(blocks.loop.Pass))
	blocks.body = append(c.run(skipped, c.Int(openSlots), advance), state.push(c.slot(count, c.Plus(skipped, 1)))...)
	return append(state.pop(c.slot(count, start)), blocks)
}
