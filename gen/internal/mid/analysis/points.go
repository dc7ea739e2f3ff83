package analysis

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// Regular reports whether ranges start at 0 and end at host expressions.
func Regular(ranges []ir.Range) bool {
	return !slices.ContainsFunc(ranges, func(r ir.Range) bool { return !r.Lo.IsInt(0) || !r.Hi.OnHost() })
}

// Storable reports whether a buffer can have an element for each point of ranges.
func Storable(ranges []ir.Range) bool {
	return !slices.ContainsFunc(ranges, func(r ir.Range) bool { return !r.Lo.IsInt(0) || !r.Hi.OfDims() })
}

// Fixed returns the number of points of regular ranges, if it is a constant. It saturates at 2^31-1.
func (a Analyzer) Fixed(ranges []ir.Range) (points int, ok bool) {
	if !Regular(ranges) {
		return 0, false
	}
	v, ok := a.Points(ranges).Int()
	return int(v), ok
}

// HasAtMost reports whether ranges have a constant number of points, at most limit.
func (a Analyzer) HasAtMost(ranges []ir.Range, limit int) bool {
	points, ok := a.Fixed(ranges)
	return ok && points <= limit
}

// TooMany reports whether a value for each point of ranges is more than a buffer can hold.
func (a Analyzer) TooMany(ranges []ir.Range) bool {
	points, _ := a.Fixed(ranges)
	return points == math.MaxInt32
}

// Flattens reports whether the points of ranges can be counted in an i32, as those of a buffer that exprs read can.
func (a Analyzer) Flattens(ranges []ir.Range, exprs ...*ir.Expr) bool {
	if _, fixed := a.Fixed(ranges); fixed || len(ranges) <= 1 {
		return len(ranges) <= 1 || !a.TooMany(ranges)
	}
	return slices.ContainsFunc(Loads(exprs...), func(load *ir.Expr) bool {
		return !slices.ContainsFunc(ranges, func(r ir.Range) bool { return !slices.Contains(load.Args, a.Var(r.Index)) })
	})
}
