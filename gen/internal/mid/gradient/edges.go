package gradient

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// fold returns the element of an axis that a subscript of any integer type reads.
func (x *expander) fold(edge ir.Edge, sub, extent *ir.Expr) *ir.Expr {
	zero, last := x.Zero(sub.Type), x.Convert(sub.Type, x.Max(x.Plus(extent, -1), x.Int(0)))
	switch edge {
	case ir.EdgeClamp:
		return x.Min(x.Max(sub, zero), last)
	case ir.EdgeWrap:
		return x.Apply(ir.OpMod, sub, x.Convert(sub.Type, extent))
	case ir.EdgeMirror:
		period := x.Max(x.Add(last, last), x.Const(sub.Type, 1))
		phase := x.Apply(ir.OpRem, x.Apply(ir.OpAbs, sub), period)
		return x.Min(phase, x.Sub(period, phase))
	}
	return sub
}

// spelledEdges returns the edge of each axis of the leaf. A subscript such as min(i+1, N-1) becomes a plain one with its edge.
func (s *system) spelledEdges(shape []*ir.Expr) []ir.Edge {
	edges := make([]ir.Edge, len(shape))
	for axis, sub := range s.subs {
		if edges[axis] = edgeOf(s.leaf.Buffer, axis); sub.Type != plan.I32 {
			continue
		}
		if len(sub.Free) == 1 {
			offset, op, ok := s.Neighbour(sub, sub.Free[0], shape[axis])
			if edge, spelled := map[ir.Op]ir.Edge{ir.OpClamp: ir.EdgeClamp, ir.OpWrap: ir.EdgeWrap}[op]; ok && spelled {
				edges[axis], s.subs[axis] = edge, s.Plus(s.Var(sub.Free[0]), offset)
			}
		}
		if s.Inside(s.subs[axis], shape[axis]).IsBool(true) {
			edges[axis] = ir.EdgeFault
		}
	}
	return edges
}

// reaching returns the systems for the points that read the element p of an axis: directly, and from beyond either end.
func (s system) reaching(axis int, edge ir.Edge, p, extent *ir.Expr) (pieces []system, ok bool) {
	sub := s.subs[axis]
	if edge == ir.EdgeWrap {
		if rotated, ok := s.rotated(sub, p, extent); ok {
			return []system{rotated}, true
		}
	}
	if column, ok := s.alongColumn(sub, p); ok && edge <= ir.EdgeConstant {
		return []system{column}, true
	}
	direct, ok := s.solve(sub, p)
	if edge <= ir.EdgeConstant || !ok {
		return []system{direct}, ok
	}
	least, most, ok := s.bounds(sub)
	if !ok {
		return nil, false
	}
	pieces, last := []system{direct}, s.Plus(extent, -1)
	for side, count := range []*ir.Expr{s.Sub(s.Int(0), least), s.Sub(most, last)} {
		if s.AtMost(count, s.Int(0)) {
			continue
		}
		beyond, position := s.beyond(edge, side == 1, count, p, extent)
		own := beyond.ranges[:len(beyond.ranges)-len(s.ranges)]
		beyond.ranges = s.ranges
		if beyond, ok = beyond.solve(sub, position); !ok {
			return nil, false
		}
		beyond.ranges = append(own[:len(own):len(own)], beyond.ranges...)
		pieces = append(pieces, beyond)
	}
	return pieces, true
}

// beyond returns s with an index over the positions, up to count past one end of an axis, from which the edge leads to p.
// The position is relative to p, which keeps the statement a stencil.
func (s system) beyond(edge ir.Edge, upper bool, count, p, extent *ir.Expr) (beyond system, position *ir.Expr) {
	if edge == ir.EdgeMirror && s.isSplit(extent) {
		// Between ranks the offset must not depend on the extent, so each that a reflection can have is tried.
		beyond, distance := s.withIndex("beyond", s.Times(count, 2))
		position = s.Sub(s.Plus(p, -1), distance)
		outside := s.lt(position, s.Int(0))
		if upper {
			position = s.Add(s.Plus(p, 1), distance)
			outside = s.le(extent, position)
		}
		return beyond.limited(outside, s.Eq(p, s.fold(edge, position, extent))), position
	}
	beyond, distance := s.withIndex("beyond", count)
	outside, read := s.Sub(s.Int(-1), distance), s.Int(0)
	if upper {
		outside, read = s.Add(extent, distance), s.Plus(extent, -1)
	}
	if edge != ir.EdgeClamp {
		read = s.fold(edge, outside, extent)
	}
	return beyond.limited(s.Eq(p, read)), s.Add(outside, s.Sub(p, read))
}

// rotated solves a wrapped subscript for an index that runs over the whole axis, and so reads each element once.
func (s system) rotated(sub, p, extent *ir.Expr) (system, bool) {
	moves, offset, ok := s.moves(sub)
	if !ok {
		return s, false
	}
	for i, m := range moves {
		value := s.Apply(ir.OpMod, s.Mul(m.slope, s.Sub(s.Sub(p, offset), s.total(moves, i))), extent)
		if (m.slope.IsInt(1) || m.slope.IsInt(-1)) && m.Lo.IsInt(0) && m.Hi == extent && s.canEliminate(m.Range, value) {
			return s.replacing(m.Index, value), true
		}
	}
	return s, false
}

// throughWraps has the loads of e leave to a wrap boundary what their subscripts spell out. A split buffer that has
// none is read through a copy, since only a boundary leads across ranks.
func (s *sweep) throughWraps(e *ir.Expr) *ir.Expr {
	return s.LoadRewriter(func(load *ir.Expr) *ir.Expr {
		b, subs := load.Buffer, slices.Clone(load.Args)
		for axis, sub := range subs {
			if sub.Type != plan.I32 {
				continue
			}
			for _, term := range s.Poly(sub) {
				if len(term.Atoms) != 1 || term.Atoms[0].Op != ir.OpMod || term.Atoms[0].Args[1] != b.Shape[axis] {
					continue
				}
				wrapped := term.Atoms[0]
				if axis == 0 && wrapped == sub && s.isSplit(b.Shape[0]) && edgeOf(b, 0) != ir.EdgeWrap && b.Entries == nil {
					b = s.wrappedCopy(b)
				}
				if edgeOf(b, axis) == ir.EdgeWrap {
					subs[axis] = s.Add(subs[axis], s.Times(s.Sub(wrapped.Args[0], wrapped), int(term.Coef)))
				}
			}
		}
		return s.Load(b, subs...)
	}).Rewrite(e)
}

func (s *sweep) wrappedCopy(b *ir.Buffer) *ir.Buffer {
	wrapped := s.temp(b, "wrapped", b.Type.Value(), b.Shape)
	wrapped.Boundary = make([]ir.Boundary, len(b.Shape))
	copy(wrapped.Boundary, b.Boundary)
	wrapped.Boundary[0] = ir.Boundary{Edge: ir.EdgeWrap}
	s.emit(s.copyInto(wrapped, b))
	return wrapped
}
