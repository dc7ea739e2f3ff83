package flow

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/runtime/plan"
)

// A Program is one of a spec's programs as versioned values.
type Program struct {
	*Spec
	Strategy
	// Promised says that the program bounds its dispatches, so that a small gain is not worth another.
	Promised bool
	Items    []Item
}

// A Strategy says what a program is arranged for.
type Strategy struct {
	// NoFuse gives each statement its own kernels.
	NoFuse bool
	// FewestDispatches saves dispatches at the cost of parallelism and of traffic.
	FewestDispatches bool
	// Recompute inlines whatever has no loop and fits, however much memory traffic that adds.
	Recompute bool
	// Unroll writes out short loops, so that their passes fuse with each other and with the steps around them.
	Unroll bool
}

// Clone returns a program that passes can change without changing p.
func (p *Program) Clone() *Program {
	clone := *p
	clone.Items = cloneItems(p.Items)
	return &clone
}

func cloneItems(items []Item) []Item {
	clones := slices.Clone(items)
	for i, item := range items {
		switch item := item.(type) {
		case *Block:
			clones[i] = item.clone()
		case *Loop:
			loop := *item
			loop.Body = cloneItems(loop.Body)
			if loop.Test != nil {
				loop.Test = loop.Test.clone()
			}
			clones[i] = &loop
		}
	}
	return clones
}

func (b *Block) clone() *Block {
	clone := &Block{Exits: slices.Clone(b.Exits)}
	for _, n := range b.Nodes {
		node := *n
		clone.Add(&node)
	}
	return clone
}

// An Item is a *Block, a *Loop or a *Communicate.
type Item interface{ item() }

// A Block is nodes in an order in which they can run. It reads each variable's value on entry from the variable's home.
type Block struct {
	Nodes []*Node
	// Exits has the values that must be in their homes afterwards.
	Exits []Exit
	// Aliases has the load of a variable that each inlined expression stands for.
	Aliases map[*ir.Expr]*ir.Expr
	// defs has the maker of each value.
	defs map[*ir.Buffer]*Node
}

// An Exit is the last value that a block gives to a variable. After fuse.Rotate it may be another variable's home, for the value that was there on entry.
type Exit struct{ Home, Value *ir.Buffer }

// A Loop repeats items. Its conditions are updates of the status buffer, in Test and at the end of Body.
type Loop struct {
	Count *ir.Expr
	// Text describes the count.
	Text  string
	Pass  *ir.Pass
	Stops bool
	Test  *Block
	Body  []Item
	// After has the homes that the loop assigns and that are read after it.
	After map[*ir.Buffer]bool
}

// Communicate is ir.Communicate on homes.
type Communicate struct {
	Comm          plan.Comm
	Text          string
	Reads, Writes []*ir.Buffer
}

func (*Block) item()       {}
func (*Loop) item()        {}
func (*Communicate) item() {}

// Blocks returns the blocks of items, those in loops included.
func Blocks(items []Item) []*Block {
	var blocks []*Block
	for _, item := range items {
		switch item := item.(type) {
		case *Block:
			blocks = append(blocks, item)
		case *Loop:
			if item.Test != nil {
				blocks = append(blocks, item.Test)
			}
			blocks = append(blocks, Blocks(item.Body)...)
		}
	}
	return blocks
}

// Def returns the node that makes a value, or nil for a home.
func (b *Block) Def(value *ir.Buffer) *Node { return b.defs[value] }

// Add appends a node.
func (b *Block) Add(n *Node) {
	if b.defs == nil {
		b.defs = map[*ir.Buffer]*Node{}
	}
	b.Nodes = append(b.Nodes, n)
	for _, value := range n.Results() {
		b.defs[value] = n
	}
}

// Rebuild empties the block and hands its nodes to add in turn, which adds each or what replaces it.
func (b *Block) Rebuild(add func(*Node)) {
	nodes := b.Nodes
	b.Nodes = nil
	for _, n := range nodes {
		add(n)
	}
}

// Prune drops the nodes that no exit depends on.
func (b *Block) Prune() {
	needed := map[*ir.Buffer]bool{}
	for _, exit := range b.Exits {
		needed[exit.Value] = true
	}
	var kept []*Node
	for _, n := range slices.Backward(b.Nodes) {
		if !slices.ContainsFunc(n.Results(), func(value *ir.Buffer) bool { return needed[value] }) {
			continue
		}
		kept = append(kept, n)
		for _, load := range analysis.Loads(n.Exprs()...) {
			needed[load.Buffer] = true
		}
		for _, base := range n.Bases() {
			needed[base] = true
		}
	}
	slices.Reverse(kept)
	b.Nodes = kept
}

// Expand returns the expression that a load of def's value stands for, and remembers a variable's name for it.
func (b *Block) Expand(s *Spec, def *Node, load *ir.Expr) *ir.Expr {
	value := s.ValueAt(def, load.Args)
	if b.Aliases == nil {
		b.Aliases = map[*ir.Expr]*ir.Expr{}
	}
	if def.Purpose == Itself && value.Has&ir.HasLoad != 0 && value.Op != ir.OpLoad && b.Aliases[value] == nil {
		b.Aliases[value] = load
	}
	return value
}
