package analysis

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// A Pattern is the way in which code walks memory. It follows from the subscripts, not from the sizes.
type Pattern uint8

const (
	// Map is that of code without reductions, or whose reductions all points share.
	Map Pattern = iota
	// Sweep reads the same or neighbouring elements at neighbouring points, as convolutions and n-body sums do.
	Sweep
	// Columns reads elements that are neighbours along the last axis.
	Columns
	// Rows reads elements that are neighbours along the reduction.
	Rows
	// Segments has a range that differs from point to point, or reads rows up to a length that only the device knows.
	Segments
	// Product pairs every row of one operand with every row of another: see Contraction.
	Product
	// Attends weighs the rows of one operand by the scores of two others: see Attention.
	Attends
	// Prefix is the pattern of a scan.
	Prefix
	// Along works on whole rows: a recurrence, a sort or a transform.
	Along
	// Transpose is a map with a load that runs across its stores.
	Transpose
	// Stencil is a pipeline of maps on one grid, which read each other at near neighbours and across short axes.
	Stencil
)

func (p Pattern) String() string {
	return [...]string{"map", "sweep", "columns", "rows", "segments", "contraction", "attention", "scan", "along", "transpose", "stencil"}[p]
}

// IsTiled reports whether the pattern's schedules hold tiles of results, whose operands are worth storing.
func (p Pattern) IsTiled() bool { return p == Product || p == Attends }

// ShortRange is the length up to which a range is not worth sharing among lanes, and a step stays near its neighbour.
const ShortRange = 32

// PatternOf returns the pattern of the reduction e at the points of axes.
func (a Analyzer) PatternOf(axes []ir.Range, e *ir.Expr) Pattern {
	if _, ok := a.AttentionOf(axes, e); ok {
		return Attends
	}
	if _, ok := a.ContractionOf(axes, e); ok {
		return Product
	}
	return a.UntiledPattern(axes, e)
}

// UntiledPattern is PatternOf for a schedule without tiles.
func (a Analyzer) UntiledPattern(axes []ir.Range, e *ir.Expr) Pattern {
	if len(e.Free) == 0 || len(axes) == 0 {
		return Map
	}
	pattern, rank, last := Sweep, 0, axes[len(axes)-1].Index
	for _, load := range Loads(e.Body(), e.Cond()) {
		if !load.UsesAny(e.Bound) || !load.Uses(last) {
			continue
		}
		own, fastest := Sweep, Fastest(load)
		switch {
		case !fastest.Uses(last):
			own = Rows
		case !fastest.UsesAny(e.Bound):
			if !slices.ContainsFunc(load.Args, func(sub *ir.Expr) bool { return sub.UsesAny(e.Bound) && a.slides(sub, axes) }) {
				own = Columns
			}
		case a.Stride(fastest, last) > ShortRange:
			own = Rows
		}
		if len(load.Free) > rank {
			pattern, rank = own, len(load.Free)
		}
	}
	if Regular(e.Ranges()) {
		return pattern
	}
	// Points that share their ranges along the last axis run them in step, unless each has a row of its own.
	varies := slices.ContainsFunc(e.Args[2:], func(bound *ir.Expr) bool { return bound.Uses(last) })
	if r := e.Ranges()[0]; (varies || pattern == Rows) && !a.AtMost(a.Sub(r.Hi, r.Lo), a.Int(ShortRange)) {
		return Segments
	}
	return Sweep
}

// slides reports whether sub moves by a short step along one of axes, as a window does.
func (a Analyzer) slides(sub *ir.Expr, axes []ir.Range) bool {
	if sub.Op == ir.OpClamp || sub.Op == ir.OpWrap || sub.Op == ir.OpMirror {
		sub = sub.Args[0]
	}
	return slices.ContainsFunc(axes, func(axis ir.Range) bool {
		step := a.Stride(sub, axis.Index)
		return step > 0 && step <= ShortRange
	})
}
