package layout

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
)

// inPlace reports whether a member may write over old, which its nest reads. Each element must be read only
// by the invocation that then writes it, or by a reduction that its row finishes before any store.
func inPlace(s *flow.Spec, nest *fuse.Nest, writer *flow.Node, old *ir.Buffer) bool {
	switch {
	case writer.Kind == flow.Total || writer.Kind == flow.Along || nest.Staged:
		return false
	case nest.Pipeline != nil:
		member := slices.Index(nest.Members, writer)
		return writer.Kind == flow.Define && nest.Pipeline.ReadsOnlyOwnPoint(old, member) && (nest.TimeTile == nil || nest.TimeTile.Depths[0].ReadsOnlyOwnPoint(old, member))
	}
	axes := ir.Indexes(nest.Axes)
	for _, member := range nest.Members {
		safe := true
		ir.Walk(func(e *ir.Expr) bool {
			switch {
			case e.Has&ir.HasLoad == 0:
				return false
			case len(e.Bound) > 0:
				rowWide := e.Op == ir.OpReduce && writer.Kind == flow.Define && nest.Pattern < analysis.Segments && early(e) &&
					len(e.Free) > 0 && !slices.ContainsFunc(e.Free, func(v *ir.Var) bool { return !slices.Contains(axes, v) })
				safe = safe && !slices.ContainsFunc(analysis.Loads(e), func(load *ir.Expr) bool {
					return load.Buffer == old && !(rowWide && sameRow(load, writer, axes)) && !disjoint(s, load, writer)
				})
				return false
			case e.Op == ir.OpLoad && e.Buffer == old:
				own := slices.Equal(member.Axes, writer.Axes) && meetsOnlyItsOwn(s, e, writer)
				safe = safe && (own || disjoint(s, e, writer))
			}
			return true
		}, member.Exprs()...)
		if !safe {
			return false
		}
	}
	return true
}

// early reports whether a reduction has only loops over dims. Schedules run those up front, guarded or not.
func early(e *ir.Expr) bool {
	plain := e.Has&ir.HasLoop == 0
	ir.Walk(func(e *ir.Expr) bool {
		plain = plain && (e.Op != ir.OpReduce || analysis.Storable(e.Ranges()))
		return plain
	}, e)
	return plain
}

// sameRow reports whether a load stays within the writer's point of the nest's axes.
func sameRow(load *ir.Expr, writer *flow.Node, axes []*ir.Var) bool {
	for axis, sub := range writer.Subs {
		if slices.Contains(axes, sub.Var) && load.Args[axis] != sub {
			return false
		}
	}
	return true
}

// meetsOnlyItsOwn reports whether a load reads nothing that the writer stores at another point.
//
//	a[p, j] = a[q, j]    reads what it writes only if p is q, and then at the same j
func meetsOnlyItsOwn(s *flow.Spec, load *ir.Expr, writer *flow.Node) bool {
	if writer.Kind != flow.Update {
		return slices.Equal(load.Args, writer.Subs)
	}
	var agreed, extents []*ir.Expr
	for axis, sub := range writer.Subs {
		if load.Args[axis] == sub {
			agreed, extents = append(agreed, sub), append(extents, writer.Out.Shape[axis])
		}
	}
	return s.Injective(agreed, extents, writer.Axes)
}

// disjoint reports whether a load reads nothing that an Update writes.
func disjoint(s *flow.Spec, load *ir.Expr, writer *flow.Node) bool {
	return writer.Kind == flow.Update && s.Disjoint(load.Args, writer.Subs, writer.Axes)
}
