package fuse

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/target"
)

// maxInputs leaves a node room for its own results.
const maxInputs = target.MaxBuffers - 2

// Narrow stores parts of each node that reads more buffers than a kernel can bind.
//
//	y = a0 + ... + a39    becomes    t = a0 + ... + a25; y = t + a26 + ... + a39
func Narrow(p *Program) error {
	var errs diag.List
	for _, block := range flow.Blocks(p.Items) {
		block.Rebuild(func(n *flow.Node) {
			if count := len(analysis.Buffers(n.Exprs()...)); count > maxInputs && !divide(p.Spec, block, n) {
				errs.Addf(n.Pos, "rule %s: this statement reads %d buffers, and a kernel can read %d; "+
					"kiln cannot divide it, so assign parts of it to temps", n.Rule, count, maxInputs)
			}
			block.Add(n)
		})
	}
	return errs.Err()
}

// A divider narrows one node from its leaves up, and adds the nodes that store its parts.
type divider struct {
	*flow.Spec
	block *flow.Block
	node  *flow.Node
	// inputs has the buffers that each expression reads, up to one more than maxInputs.
	inputs map[*ir.Expr][]*ir.Buffer
	// images has the narrow form of each expression without a fault, and stored the load that stands for each part.
	images, stored map[*ir.Expr]*ir.Expr
	// quiet replaces faults with the zeros that they give.
	quiet func(*ir.Expr) *ir.Expr
}

// A region is the expressions of a node, or of a reduction or loop in it, outside any further one.
// A stored part is evaluated at all points, so one with a fault must be guarded by when its region evaluates it.
type region struct {
	around []ir.Range
	// entered returns when the i'th root is evaluated. It is nil inside a loop, where no guard can say which passes run.
	entered func(i int) *ir.Expr
	// users has the places of each expression with a fault as an operand.
	users map[*ir.Expr][]operand
	// guards and images are those of such expressions.
	guards, images map[*ir.Expr]*ir.Expr
}

// An operand is the i'th of an expression, or without one the i'th root.
type operand struct {
	of *ir.Expr
	i  int
}

// divide reports whether it has made n narrow enough.
func divide(s *flow.Spec, block *flow.Block, n *flow.Node) bool {
	d := &divider{Spec: s, block: block, node: n, inputs: map[*ir.Expr][]*ir.Buffer{}, images: map[*ir.Expr]*ir.Expr{}, stored: map[*ir.Expr]*ir.Expr{}}
	d.quiet = s.Rewriter(func(e *ir.Expr) bool { return e.Has&ir.HasFault == 0 }, func(e *ir.Expr) *ir.Expr {
		if e.Op == ir.OpFault {
			return s.Zero(e.Type)
		}
		return e
	}).Rewrite
	roots := n.Exprs()
	parts := d.fit(newRegion(n.Domain(), roots, func(i int) *ir.Expr {
		if roots[i] == n.Cond {
			return s.Bool(true)
		}
		return d.quiet(n.Cond)
	}), nil, roots)
	n.Rewrite(func(root *ir.Expr) *ir.Expr { return parts[slices.Index(roots, root)] })
	return len(d.inputsOf(nil, parts...)) <= maxInputs
}

func newRegion(around []ir.Range, roots []*ir.Expr, entered func(i int) *ir.Expr) *region {
	r := &region{around, entered, map[*ir.Expr][]operand{}, map[*ir.Expr]*ir.Expr{}, map[*ir.Expr]*ir.Expr{}}
	use := func(user *ir.Expr, args []*ir.Expr) {
		for i, arg := range args {
			r.users[arg] = append(r.users[arg], operand{user, i})
		}
	}
	use(nil, roots)
	ir.Walk(func(e *ir.Expr) bool {
		enters := e.Has&ir.HasFault != 0 && len(e.Bound) == 0
		if enters {
			use(e, e.Args)
		}
		return enters
	}, roots...)
	return r
}

// inputsOf returns own, unless it is nil, and the buffers that exprs read. It stops at one more than maxInputs.
func (d *divider) inputsOf(own *ir.Buffer, exprs ...*ir.Expr) (all []*ir.Buffer) {
	if own != nil {
		all = append(all, own)
	}
	for _, e := range exprs {
		inputs, known := d.inputs[e]
		if !known && e.Has&ir.HasLoad != 0 {
			inputs = d.inputsOf(e.Buffer, e.Args...)
			d.inputs[e] = inputs
		}
		if len(inputs) > len(all) {
			all, inputs = inputs, all
		}
		if all = union(all, inputs...); len(all) > maxInputs {
			return all[:maxInputs+1]
		}
	}
	return all
}

func (d *divider) width(e *ir.Expr) int { return len(d.inputsOf(nil, e)) }

// narrow returns e with enough of its parts stored that it fits a kernel, if they can be.
func (d *divider) narrow(r *region, e *ir.Expr) *ir.Expr {
	if d.width(e) <= maxInputs {
		return e
	}
	images := d.images
	if e.Has&ir.HasFault != 0 {
		images = r.images
	}
	if images[e] == nil {
		images[e] = d.Rebuild(e, d.fit(d.regionInside(r, e), e.Buffer, e.Args))
	}
	return images[e]
}

// regionInside returns the region of the operands of e, which is in r.
func (d *divider) regionInside(r *region, e *ir.Expr) *region {
	switch {
	case len(e.Bound) == 0:
		return r
	case e.Op == ir.OpLoop:
		return newRegion(r.around, e.Args, nil)
	case r.entered == nil:
		return newRegion(slices.Concat(r.around, e.Ranges()), e.Args, nil)
	}
	return newRegion(slices.Concat(r.around, e.Ranges()), e.Args, func(i int) *ir.Expr {
		return d.And(d.guard(r, e), d.quiet(d.Enters(e, i)))
	})
}

// fit narrows each of operands, and stores the widest until they and the buffer own fit one kernel together.
func (d *divider) fit(r *region, own *ir.Buffer, operands []*ir.Expr) []*ir.Expr {
	parts, order := make([]*ir.Expr, len(operands)), make([]int, len(operands))
	for i, e := range operands {
		parts[i], order[i] = d.narrow(r, e), i
	}
	slices.SortStableFunc(order, func(i, j int) int { return d.width(parts[j]) - d.width(parts[i]) })
	for _, i := range order {
		if len(d.inputsOf(own, parts...)) > maxInputs {
			parts[i] = d.store(r, operands[i], parts[i])
		}
	}
	return parts
}

// guard returns when r evaluates e, which has a fault. The guard itself has none.
func (d *divider) guard(r *region, e *ir.Expr) *ir.Expr {
	if r.guards[e] == nil {
		some := d.Bool(false)
		for _, user := range r.users[e] {
			if user.of == nil {
				some = d.Or(some, r.entered(user.i))
			} else {
				some = d.Or(some, d.And(d.guard(r, user.of), d.quiet(d.Enters(user.of, user.i))))
			}
		}
		r.guards[e] = some
	}
	return r.guards[e]
}

// store returns a load that stands for part, the narrow form of e. It returns part if that cannot be stored, or gains nothing.
func (d *divider) store(r *region, e, part *ir.Expr) *ir.Expr {
	faults := part.Has&ir.HasFault != 0
	if width := d.width(part); width < 2 || width > maxInputs || part.Op == ir.OpLoop || part.Op == ir.OpTuple || faults && r.entered == nil {
		return part
	}
	value := part
	if faults {
		guard := d.narrow(r, d.guard(r, e))
		if len(d.inputsOf(nil, guard, part)) > maxInputs {
			guard = d.store(r, guard, guard)
		}
		value = d.Select(guard, part, d.Zero(part.Type))
	}
	used := slices.DeleteFunc(slices.Clone(r.around), func(over ir.Range) bool { return !value.Uses(over.Index) })
	// A part has one result, which leaves room for its guard.
	if len(analysis.Buffers(value)) > maxInputs+1 || !analysis.Storable(used) || len(used) < len(value.Free) {
		return part
	}
	if d.stored[value] == nil {
		n := d.Define(flow.Temp(d.node.Out.Name+".part", part.Type, ir.Extents(used)), used, value, d.node.For(flow.ForPart))
		d.block.Add(n)
		d.stored[value] = d.Load(n.Out, d.Vars(used)...)
	}
	return d.stored[value]
}
