package check

import (
	"fmt"
	"go/token"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A boundsCheck looks in one statement for unguarded affine subscripts that leave their buffers.
//
// For each end of an axis it picks the point of the enclosing ranges that should come nearest, and asks that
// the subscript be inside there if that point exists. The statement does visit such a point, so no valid
// program is refused. For rectangular ranges the point is the worst one; what it misses in others, the device finds.
type boundsCheck struct {
	*checker
	owner string
	pos   token.Pos
	stmt  *ir.Stmt
	seen  map[*ir.Expr]bool
}

// checkBounds checks s, which stands at pos in owner. A condition is a statement without a target.
func (c *checker) checkBounds(owner string, pos token.Pos, s *ir.Stmt) {
	b := &boundsCheck{c, owner, pos, s, map[*ir.Expr]bool{}}
	b.visit(s.Cond, s.Ranges)
	if !s.Cond.IsBool(true) {
		return
	}
	b.visit(s.Value, s.Ranges)
	for _, sub := range s.Subs {
		b.visit(sub, s.Ranges)
	}
	// A function of rows assigns all of its target, whatever the length of the operand's rows.
	if s.Along == nil || s.Along.Kind.IsRecurrence() {
		b.access(access{s.Target, s.Subs, pos, true}, s.Ranges)
	}
}

// visit checks the reads in e that happen at every point of ranges.
func (b *boundsCheck) visit(e *ir.Expr, ranges []ir.Range) {
	if e.Has&ir.HasLoad == 0 || b.seen[e] || !b.spend(b.pos, 1) {
		return
	}
	b.seen[e] = true
	switch e.Op {
	case ir.OpSelect, ir.OpLogicalAnd, ir.OpLogicalOr:
		b.visit(e.Args[0], ranges)
	case ir.OpReduce:
		for _, r := range e.Ranges() {
			ranges = b.enterRange(ranges, r)
		}
		if b.visit(e.Cond(), ranges); e.Cond().IsBool(true) {
			b.visit(e.Body(), ranges)
		}
	case ir.OpLoop:
		loop := e.FuncLoop()
		b.visitAll(loop.Init, ranges)
		if inner := b.enterRange(ranges, loop.Range); loop.While.IsBool(true) {
			b.visitAll(loop.Next, inner)
		}
	default:
		b.visitAll(e.Args, ranges)
		if (e.Op == ir.OpLoad || e.Op == ir.OpStored) && e.Buffer.Boundary == nil {
			b.access(access{e.Buffer, e.Args, b.site(e, b.pos), false}, ranges)
		}
	}
}

func (b *boundsCheck) visitAll(list []*ir.Expr, ranges []ir.Range) {
	for _, e := range list {
		b.visit(e, ranges)
	}
}

func (b *boundsCheck) enterRange(outer []ir.Range, r ir.Range) []ir.Range {
	b.visitAll([]*ir.Expr{r.Lo, r.Hi}, outer)
	if !b.spend(b.pos, len(outer)) {
		return nil
	}
	return append(slices.Clip(outer), r)
}

type access struct {
	buffer *ir.Buffer
	subs   []*ir.Expr
	pos    token.Pos
	write  bool
}

func (b *boundsCheck) access(a access, ranges []ir.Range) {
	for axis, sub := range a.subs {
		extent := a.buffer.Shape[axis]
		covers := func(r ir.Range) bool { return r.Index == sub.Var && r.Lo.IsInt(0) && r.Hi == extent }
		if sub.Type != plan.I32 || slices.ContainsFunc(ranges, covers) {
			continue
		}
		at := b.exprs.Poly(b.canonical(sub).expr)
		last := b.exprs.Poly(extent).Sub(ir.ConstPoly(1))
		if extent.Op == ir.OpMax && extent.Args[1].IsInt(0) {
			// No subscript is inside an extent that stopped at 0, nor inside the negative one.
			last = b.exprs.Poly(extent.Args[0]).Sub(ir.ConstPoly(1))
		}
		// Each margin is how far the subscript stays inside one end.
		for end, margin := range []ir.Poly{at, last.Sub(at)} {
			w, ok := b.witness(margin, ranges)
			if !ok || b.holds(w) {
				continue
			}
			reached := w.margin
			if end == 1 {
				reached = last.Sub(w.margin)
			}
			if b.report(a, axis, w, reached) {
				return
			}
		}
	}
}

// A witness is a margin at one point, and what must be 0 or more for the point to exist. All are polynomials of dims.
type witness struct {
	margin ir.Poly
	exists []ir.Poly
}

// witness moves each index, innermost first, to the end of its range that shrinks the margin.
func (b *boundsCheck) witness(margin ir.Poly, ranges []ir.Range) (w witness, ok bool) {
	polys := []ir.Poly{margin}
	for _, r := range slices.Backward(ranges) {
		if r.Hi.Op == ir.OpMax && r.Hi.Args[1] == r.Lo {
			// The same range, as tempExtent found it.
			r.Hi = r.Hi.Args[0]
		}
		index, first, last := b.exprs.Var(r.Index), b.exprs.Poly(r.Lo), b.exprs.Poly(r.Hi).Sub(ir.ConstPoly(1))
		// If the margin does not care, take the end at which an inner range is longest.
		var end *ir.Poly
		for i, p := range polys {
			slope, rest, linear := p.Linear(index)
			if !linear || !b.spend(b.pos, 1+len(p)+len(slope)*(len(first)+len(last))) {
				return w, false
			}
			if len(slope) == 0 {
				continue
			}
			if end == nil {
				if end = &first; (slope[0].Coef < 0) == (i == 0) {
					end = &last
				}
			}
			polys[i] = rest.Add(slope.Mul(*end))
		}
		polys = append(polys, last.Sub(first))
	}
	for _, p := range polys {
		for _, term := range p {
			if slices.ContainsFunc(term.Atoms, func(atom *ir.Expr) bool { return !atom.OfDims() }) {
				return w, false
			}
		}
	}
	return witness{polys[0], slices.DeleteFunc(polys[1:], b.neverNegative)}, true
}

// alwaysNegative reports whether p is below 0 for all dims. It errs towards false.
func (b *boundsCheck) alwaysNegative(p ir.Poly) bool {
	return b.neverNegative(ir.ConstPoly(-1).Sub(p))
}

// holds reports whether, for all dims, the point is inside or does not exist.
func (b *boundsCheck) holds(w witness) bool {
	return b.neverNegative(w.margin) || slices.ContainsFunc(w.exists, func(p ir.Poly) bool {
		return b.alwaysNegative(p) || b.neverNegative(w.margin.Sub(p))
	})
}

// certain reports whether the point is outside for all dims, and exists for all that are large enough.
func (b *boundsCheck) certain(w witness) bool {
	return b.alwaysNegative(w.margin) && !slices.ContainsFunc(w.exists, func(p ir.Poly) bool {
		growing, _ := p.SplitConst()
		return !b.neverNegative(growing) || slices.ContainsFunc(growing, func(term ir.Term) bool {
			return slices.ContainsFunc(term.Atoms, func(atom *ir.Expr) bool { return atom.Op != ir.OpDim })
		})
	})
}

// report gives an error if the access is sure to leave its buffer, and otherwise requires dims for which it does not.
func (b *boundsCheck) report(a access, axis int, w witness, reached ir.Poly) (failed bool) {
	verb, advice := "reads", "give "+a.buffer.Name+" a boundary, narrow the range, or guard the read with select or if"
	switch {
	case a.write:
		verb, advice = "writes", "a boundary never covers a write, so narrow the range or guard it with if"
	case a.buffer.Role == plan.Table || a.buffer.Entries != nil:
		advice = "it cannot have a boundary, so narrow the range, or guard the read with select or if"
	case b.owners[a.buffer].label != "":
		advice = "give it a boundary with padded, narrow the range, or guard the read with select or if"
	case !a.buffer.Declared:
		advice = "declare " + a.buffer.Name + " with a boundary, narrow the range, or guard the read with select or if"
	}
	if !a.write && a.buffer == b.stmt.Target && b.stmt.Along == nil {
		advice += "; for a recurrence, also write the range as ordered, as in for t in ordered(N)"
	}
	message := fmt.Sprintf("%s %s outside %s: subscript %s is out of bounds on axis %d, where it reaches %s and the extent is %s; %s",
		b.owner, verb, a.buffer.Name, a.subs[axis], axis, b.exprs.FromPoly(reached), a.buffer.Shape[axis], advice)
	if b.certain(w) {
		b.refuse(a.pos, message)
		return true
	}
	zero := b.exprs.Int(0)
	holds := b.exprs.Apply(ir.OpLe, zero, b.exprs.FromPoly(w.margin))
	for _, p := range w.exists {
		holds = b.exprs.Apply(ir.OpLogicalOr, b.exprs.Apply(ir.OpLt, b.exprs.FromPoly(p), zero), holds)
	}
	b.require(holds, message)
	return false
}
