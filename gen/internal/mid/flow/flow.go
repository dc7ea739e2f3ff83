// Package flow turns statements into a graph of versioned values, in which a read cannot move past a write.
//
//	u[i] += u[i-1]    (boundary: zero)    becomes    u' is u with u'[i] += select(0 <= i-1, u[i-1], 0)
//
// Boundaries, faults, guards and sparse rows become ordinary expressions. From here on a load is total:
// it gives 0 outside its buffer. Nothing here depends on the hardware.
package flow

import (
	"cmp"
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
	// Scan is like Define, but each element is Value combined by Reduction along the last axis, up to and including its own.
	Scan
	// Total reduces Value, over the points where Cond holds, to one partial result in Out for each workgroup.
	// If it has Subs, it fills only that column of Out, and has the others from Base unless it is the first.
	Total
	// Along works on whole rows, as Row says. Unless that says otherwise, it gives every element as a Define does.
	Along
	// Assign is a statement as written: an Update whose Subs may be outside Out, which is then a fault, and whose
	// axes are its own. Package rewrite leaves none.
	Assign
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
	Reduction   ir.Reduction
	// Others has the results after Out, where the Value of a Scan, a Total or an Along is a tuple.
	Others []*ir.Buffer
	// Overlong holds where a range of an Assign has 2^31 points or more, which is a fault.
	Overlong *ir.Expr
	// Partial marks a Define that exists to spread a reduction over workgroups or dispatches, which inlining would undo.
	Partial bool
	// Transfer marks a Define that only copies an input, and needs no kernel for it.
	Transfer bool
	// Compensated marks an Update that keeps the rounding errors of its additions: see Spec.Residual.
	Compensated bool
	Chunks      Chunks
	Row         Row
	Origin
}

// Chunks divides the last axis of a Scan, or the rows of an Along, among workgroups. Seed combines all that precedes the chunk Index.
type Chunks struct {
	Index       *ir.Var
	Count, Size *ir.Expr
	Seed        *ir.Expr
	// Across says that neighbours in memory lie along the axis before the last, in Out too. Size is then any number.
	Across bool
}

// Exprs returns all that the node evaluates.
func (n *Node) Exprs() []*ir.Expr {
	exprs := append([]*ir.Expr{n.Cond, n.Value}, n.Subs...)
	if n.Chunks.Seed != nil {
		exprs = append(exprs, n.Chunks.Seed)
	}
	for _, tap := range n.Row.Taps {
		exprs = append(exprs, tap.Subs...)
	}
	return exprs
}

// Rewrite replaces each of the node's expressions with its image.
func (n *Node) Rewrite(image func(*ir.Expr) *ir.Expr) {
	all := func(exprs []*ir.Expr) []*ir.Expr {
		images := slices.Clone(exprs)
		for i, e := range exprs {
			images[i] = image(e)
		}
		return images
	}
	n.Cond, n.Value, n.Subs, n.Row.Taps = image(n.Cond), image(n.Value), all(n.Subs), slices.Clone(n.Row.Taps)
	for i, tap := range n.Row.Taps {
		n.Row.Taps[i].Subs = all(tap.Subs)
	}
	if n.Chunks.Seed != nil {
		n.Chunks.Seed = image(n.Chunks.Seed)
	}
}

// Results returns the values that the node makes.
func (n *Node) Results() []*ir.Buffer { return append([]*ir.Buffer{n.Out}, n.Others...) }

// Outputs returns the number of buffers that the node writes.
func (n *Node) Outputs() int {
	if n.Compensated {
		return 2
	}
	return 1 + len(n.Others)
}

// Accumulates reports whether the node combines the values of several points.
func (n *Node) Accumulates() bool { return n.Op != ir.OpInvalid || n.Reduction != 0 }

// IsCounter reports whether the node accumulates into one element.
func (n *Node) IsCounter() bool {
	varies := slices.ContainsFunc(n.Subs, func(sub *ir.Expr) bool { return !sub.OnHost() })
	return n.Kind == Update && n.Accumulates() && !varies
}

// NodeCombiner returns how a node that accumulates does so.
func (s *Spec) NodeCombiner(n *Node) *ir.Combiner {
	return s.Combiner(cmp.Or(n.Reduction, ir.ReductionOf(n.Op)), n.Value)
}

// Fill returns the word that a constant Define repeats. The node may be nil, as that of a home is.
func (n *Node) Fill() (word uint32, ok bool) {
	if n == nil {
		return 0, false
	}
	constant := n.Kind == Define && n.Value.Op == ir.OpConst
	return uint32(n.Value.Bits), constant && (n.Value.Bits == 0 || n.Out.Type.Size() == 4)
}

// Copied returns the value of its own type and shape that n only copies, or nil.
func (n *Node) Copied() *ir.Buffer {
	from := n.Value.Buffer
	if n.Kind != Define || from == nil || from.Type != n.Out.Type || !slices.Equal(from.Shape, n.Out.Shape) || !slices.Equal(n.Value.Args, n.Subs) {
		return nil
	}
	return from
}

// Copies reports whether n only copies an input.
func (n *Node) Copies() bool {
	from := n.Copied()
	return from != nil && from.Role == plan.In
}

// Rename has the node read the image of each value that has one.
func (s *Spec) Rename(n *Node, images map[*ir.Buffer]*ir.Buffer) {
	n.Base, n.Row.OtherBases = cmp.Or(images[n.Base], n.Base), slices.Clone(n.Row.OtherBases)
	for i, base := range n.Row.OtherBases {
		n.Row.OtherBases[i] = cmp.Or(images[base], base)
	}
	n.Rewrite(s.LoadRewriter(func(load *ir.Expr) *ir.Expr { return s.Load(cmp.Or(images[load.Buffer], load.Buffer), load.Args...) }).Rewrite)
}

// LoadAll returns the elements of values at subs, as a tuple if there are several.
func (s *Spec) LoadAll(values []*ir.Buffer, subs []*ir.Expr) *ir.Expr {
	loads := make([]*ir.Expr, len(values))
	for i, value := range values {
		loads[i] = s.Load(value, subs...)
	}
	return s.Tuple(loads...)
}

// AddOthers gives a node a result like Out for each further component of its value.
func (n *Node) AddOthers() {
	for _, component := range n.Value.Components()[1:] {
		n.Others = append(n.Others, Temp(n.Out.Name, component.Type, n.Out.Shape))
	}
}

// Exprs returns all that nodes evaluate.
func Exprs(nodes []*Node) (exprs []*ir.Expr) {
	for _, n := range nodes {
		exprs = append(exprs, n.Exprs()...)
	}
	return exprs
}
