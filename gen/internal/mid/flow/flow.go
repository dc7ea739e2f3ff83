// Package flow turns statements into a graph of versioned values, in which a read cannot move past a write.
//
//	u[i] += u[i-1]    (boundary: zero)    becomes    u'[i] = u[i] + select(0 <= i-1, u[i-1], 0)
//
// Boundaries, faults, guards and sparse rows become ordinary expressions. From here on a load is total:
// it gives 0 outside its buffer.
package flow

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A Kind is the way in which a node makes its value.
type Kind uint8

const (
	// Define gives every element: Out[Subs] = Value, where Subs are the axes, in any order, and a 0 for each extent of 1.
	Define Kind = iota
	// Update is Base with Out[Subs] = Value at the points where Cond holds, or Op= if Op is set.
	// Subs are inside Out at those points. With Op, several points may hit one element.
	Update
	// Scan is like Define, but each element is Value combined by Op along the last axis, up to and including its own.
	Scan
	// Total reduces Value, over the points where Cond holds, to one partial result in Out for each workgroup.
	Total
)

// A Node makes one value. Values are buffers that nothing writes twice.
type Node struct {
	Kind Kind
	Out  *ir.Buffer
	// Axes start at 0, and an extent below 0 is empty. Equal extents in equal positions have the same index.
	Axes        []ir.Range
	Subs        []*ir.Expr
	Value, Cond *ir.Expr
	Base        *ir.Buffer
	Op          ir.Op
	// Winners is set for a Total of argmin or argmax. It has the index of each value in Out, or -1.
	Winners *ir.Buffer
	// Partial marks a Define that exists to spread a reduction over workgroups or dispatches, which inlining would undo.
	Partial bool
	// Transfer marks a Define that only copies an input, and needs no kernel for it.
	Transfer bool
	// Compensated marks an Update that keeps the rounding errors of its additions: see Spec.Residual.
	Compensated bool
	Chunks      Chunks
	Origin
}

// Chunks divides the last axis of a Scan among workgroups. Seed combines all that precedes the chunk Index.
type Chunks struct {
	Index       *ir.Var
	Count, Size *ir.Expr
	Seed        *ir.Expr
	// Across says that neighbours in memory lie along the axis before the last, in Out too. Size is then any number.
	Across bool
}

// Origin is where a node comes from, and what may share its kernel.
type Origin struct {
	Rule string
	Pos  ir.Pos
	// Unit is 0 unless fusion is off, in which case only nodes of one unit fuse.
	Unit int
	// Workgroup is the size that the rule PinnedBy pins, or 0.
	Workgroup int
	PinnedBy  string
	// Inlined has the other rules whose work the node has taken in.
	Inlined []string
}

// Exprs returns all that the node evaluates.
func (n *Node) Exprs() []*ir.Expr {
	exprs := append([]*ir.Expr{n.Cond, n.Value}, n.Subs...)
	if n.Chunks.Seed != nil {
		exprs = append(exprs, n.Chunks.Seed)
	}
	return exprs
}

// Rewrite replaces each of the node's expressions with its image.
func (n *Node) Rewrite(image func(*ir.Expr) *ir.Expr) {
	n.Cond, n.Value, n.Subs = image(n.Cond), image(n.Value), slices.Clone(n.Subs)
	for i, sub := range n.Subs {
		n.Subs[i] = image(sub)
	}
	if n.Chunks.Seed != nil {
		n.Chunks.Seed = image(n.Chunks.Seed)
	}
}

// Results returns the values that the node makes.
func (n *Node) Results() []*ir.Buffer {
	if n.Winners != nil {
		return []*ir.Buffer{n.Out, n.Winners}
	}
	return []*ir.Buffer{n.Out}
}

// Outputs returns the number of buffers that the node writes.
func (n *Node) Outputs() int {
	if n.Winners != nil || n.Compensated {
		return 2
	}
	return 1
}

// Fill returns the word that a constant Define repeats.
func (n *Node) Fill() (word uint32, ok bool) {
	constant := n.Kind == Define && n.Value.Op == ir.OpConst
	return uint32(n.Value.Bits), constant && (n.Value.Bits == 0 || n.Out.Type.Size() == 4)
}

// copies reports whether n only copies an input of its own type and shape.
func (n *Node) copies() bool {
	from := n.Value.Buffer
	return n.Kind == Define && from != nil && from.Role == plan.In && from.Type == n.Out.Type &&
		slices.Equal(from.Shape, n.Out.Shape) && slices.Equal(n.Value.Args, n.Subs)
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

// An Exit is the last value that a block gives to a variable.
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

// Prune drops the nodes that no exit depends on, and returns the homes that the rest read.
func (b *Block) Prune() (homes []*ir.Buffer) {
	needed := map[*ir.Buffer]bool{}
	need := func(value *ir.Buffer) {
		if !needed[value] && b.defs[value] == nil {
			homes = append(homes, value)
		}
		needed[value] = true
	}
	for _, exit := range b.Exits {
		need(exit.Value)
	}
	var kept []*Node
	for _, n := range slices.Backward(b.Nodes) {
		if !needed[n.Out] && !needed[n.Winners] {
			continue
		}
		kept = append(kept, n)
		for _, load := range Loads(n.Exprs()...) {
			need(load.Buffer)
		}
		if n.Base != nil {
			need(n.Base)
		}
	}
	slices.Reverse(kept)
	b.Nodes = kept
	return homes
}

// Loads returns the distinct loads in exprs.
func Loads(exprs ...*ir.Expr) []*ir.Expr {
	var loads []*ir.Expr
	ir.Walk(func(e *ir.Expr) bool {
		if e.Op == ir.OpLoad {
			loads = append(loads, e)
		}
		return e.Has&ir.HasLoad != 0
	}, exprs...)
	return loads
}

// Reductions returns the reductions in exprs that are inside no other, and in no loop.
func Reductions(exprs ...*ir.Expr) []*ir.Expr {
	var found []*ir.Expr
	ir.Walk(func(e *ir.Expr) bool {
		if e.Op == ir.OpReduce {
			found = append(found, e)
		}
		return e.Has&ir.HasReduce != 0 && len(e.Bound) == 0
	}, exprs...)
	return found
}

// Size returns the number of distinct nodes in exprs.
func Size(exprs ...*ir.Expr) int {
	size := 0
	ir.Walk(func(*ir.Expr) bool { size++; return true }, exprs...)
	return size
}
