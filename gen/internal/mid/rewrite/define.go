package rewrite

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/runtime/plan"
)

// smallTarget is the size up to which rewriting a whole buffer costs no more than updating part of it.
const smallTarget = 1024

// Define turns each Assign into a Define where it can, since those fuse best, and into an Update otherwise.
//
//	v[i] = x[i] if x[i] > 0    becomes    v'[i] = select(x[i] > 0, x[i], v[i])
func Define(p *flow.Program) {
	for _, block := range flow.Blocks(p.Items) {
		d := &definer{newRewriter(p, block), map[*ir.Buffer]*ir.Buffer{}}
		block.Rebuild(d.add)
		for i, exit := range block.Exits {
			block.Exits[i].Value = cmp.Or(d.adopted[exit.Value], exit.Value)
		}
	}
}

type definer struct {
	*rewriter
	// adopted has the scan that stands for each value that would only copy it.
	adopted map[*ir.Buffer]*ir.Buffer
}

func (b *definer) add(n *flow.Node) {
	if len(b.adopted) > 0 {
		b.Rename(n, b.adopted)
	}
	if n.Kind != flow.Assign {
		b.block.Add(n)
		return
	}
	inside := b.InsideAll(n.Subs, n.Out.Shape)
	if n.Op != ir.OpInvalid && b.Injective(n.Subs, n.Out.Shape, n.Axes) {
		n.Op, n.Value = ir.OpInvalid, b.Apply(n.Op, b.Load(n.Base, n.Subs...), n.Value)
	} else if n.Op == ir.OpSub {
		n.Op, n.Value = ir.OpAdd, b.Apply(ir.OpNeg, n.Value)
	}
	if n.Op == ir.OpInvalid {
		n.Value = b.Convert(n.Out.Type, n.Value)
	}
	if n.Overlong.IsBool(false) && (b.covers(n) || b.worthDefining(n, inside)) {
		b.define(n, inside)
		return
	}
	b.update(n)
}

// covers reports whether the target's points are exactly the elements of its buffer.
func (b *rewriter) covers(n *flow.Node) bool {
	rest := n.Axes
	for axis, sub := range n.Subs {
		extent := n.Out.Shape[axis]
		if len(rest) > 0 && sub.Var == rest[0].Index && rest[0].Hi == extent {
			rest = rest[1:]
		} else if !sub.IsInt(0) || !extent.IsInt(1) {
			return false
		}
	}
	return len(rest) == 0
}

// worthDefining reports whether an assignment to a box of elements should rewrite the whole
// buffer: the block does so anyway, or the buffer is small, or the box is most of it.
func (b *rewriter) worthDefining(n *flow.Node, inside *ir.Expr) bool {
	decidable := inside.IsBool(true) || inside.OfDims() && n.Cond.IsBool(true)
	if n.Op != ir.OpInvalid || !decidable || (n.Value.Has|n.Cond.Has)&(ir.HasReduce|ir.HasLoop) != 0 {
		return false
	}
	// Only an Update has the points of the recurrence whose results it stores, and so can share its kernel.
	if from := b.block.Def(n.Value.Buffer); from != nil && from.Row.Op == flow.Recurrence && from.Pos == n.Pos {
		return false
	}
	most, rest := true, n.Axes
	for axis, sub := range n.Subs {
		length := b.Int(1)
		if !sub.OnHost() {
			if len(rest) == 0 {
				return false
			}
			if slope, offset := b.Step(sub, n.Axes, rest[0].Index); slope != 1 || !offset.OnHost() {
				return false
			}
			length, rest = rest[0].Hi, rest[1:]
		}
		margin, constant := b.Sub(n.Out.Shape[axis], length).Int()
		most = most && constant && margin <= int64(b.Greatest(length))
	}
	axes, _ := b.Axes(n.Out.Shape)
	def := b.block.Def(n.Base)
	return len(rest) == 0 && (most || b.FewestDispatches || def != nil && def.Kind == flow.Define || b.HasAtMost(axes, smallTarget))
}

// define adds an assignment to a box as a Define that keeps the other elements.
func (b *definer) define(assign *flow.Node, inside *ir.Expr) {
	n := b.Define(assign.Out, nil, assign.Value, assign.Origin)
	hit, empty := b.Bool(true), b.Bool(false)
	var coords []*ir.Expr
	for axis, sub := range assign.Subs {
		if sub.OnHost() {
			hit = b.And(hit, b.Eq(n.Subs[axis], sub))
			continue
		}
		r := assign.Axes[len(coords)]
		_, offset := b.Step(sub, assign.Axes, r.Index)
		coords = append(coords, b.Sub(n.Subs[axis], offset))
		hit, empty = b.And(hit, b.Inside(coords[len(coords)-1], r.Hi)), b.Or(empty, b.Less(r.Hi, b.Int(1)))
	}
	at := b.Onto(assign.Axes, coords)
	n.Value = b.Select(b.And(hit, at.Apply(assign.Cond)), b.relative(assign, n, at.Apply(assign.Value)), b.Load(assign.Base, n.Subs...))
	n.Value = b.Checked(b.Or(inside, empty), n.Value, plan.BadWrite, n.Origin)
	if scan := b.copiedScan(n); scan != nil {
		scan.Out.Name, scan.Purpose, b.adopted[n.Out] = n.Out.Name, flow.Itself, scan.Out
	} else {
		b.block.Add(n)
	}
}

// nearby is the distance up to which an edge's rule reads the elements beside it.
const nearby = 4

// relative has value read the elements near a fixed subscript of assign as neighbours of n's point, which lets n join a stencil.
//
//	u[0, j] = u[1, j]    has    select(i == 0, u[i+1, j], u[i, j])
func (b *definer) relative(assign, n *flow.Node, value *ir.Expr) *ir.Expr {
	return b.LoadRewriter(func(load *ir.Expr) *ir.Expr {
		if load.Buffer != assign.Base {
			return load
		}
		subs := slices.Clone(load.Args)
		for axis, own := range assign.Subs {
			if !own.OnHost() {
				continue
			}
			distance, constant := b.Poly(subs[axis]).Sub(b.Poly(own)).Const()
			if !constant || max(distance, -distance) > nearby {
				return load
			}
			subs[axis] = b.Plus(n.Subs[axis], int(distance))
		}
		return b.Load(load.Buffer, subs...)
	}).Rewrite(value)
}

// copiedScan returns the scan across columns that n only copies, or nil. The two could not share a nest.
func (b *definer) copiedScan(n *flow.Node) *flow.Node {
	scan := b.block.Def(n.Value.Buffer)
	if scan == nil || !scan.Chunks.Across || scan.Purpose != flow.ForScan || scan.Variable != n.Variable || scan.Unit != n.Unit {
		return nil
	}
	if n.Value != b.Load(scan.Out, n.Subs...) || !slices.Equal(scan.Out.Shape, n.Out.Shape) || scan.Out.Type != n.Out.Type {
		return nil
	}
	return scan
}

// update adds an assignment as an Update. Packed elements accumulate in a wide copy, since they round once a statement.
func (b *definer) update(n *flow.Node) {
	b.MakeUpdate(n)
	if n.Op == ir.OpInvalid || n.Out.Type.Size() >= 4 {
		if def := b.block.Def(n.Base); def != nil && b.FewestDispatches {
			def.Transfer = def.Copies()
		}
		n.Compensated = b.NeedsResidual(b.block, n)
		b.block.Add(n)
		return
	}
	convert := func(from, to *ir.Buffer) {
		_, subs := b.Axes(from.Shape)
		b.block.Add(b.Define(to, nil, b.Convert(to.Type, b.Load(from, subs...)), n.Origin))
	}
	before, after, wide := n.Base, n.Out, plan.I32
	if after.Type.IsFloat() {
		wide = plan.F32
	}
	n.Base, n.Out, n.Value = flow.Temp(after.Name, wide, after.Shape), flow.Temp(after.Name, wide, after.Shape), b.Convert(wide, n.Value)
	convert(before, n.Base)
	n.Compensated = b.NeedsResidual(b.block, n)
	b.block.Add(n)
	convert(n.Out, after)
}
