package gpu

import (
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
)

// An interval is the points of a reduction from lo up to hi.
type interval struct{ lo, hi *ir.Expr }

// reach returns which of a reduction's points a window has for some result of a tile, and which for all of them.
// First and last are the opposite corners of the tile, along axes. The interval some does not end before it starts.
func (p *nestEmitter) reach(w analysis.Window, points *ir.Expr, axes []ir.Range, first, last []*ir.Expr) (some, all interval) {
	some, all = interval{p.Int(0), points}, interval{p.Int(0), points}
	from, to := p.At(axes, first), p.At(axes, last)
	for _, low := range p.ResolveAll(w.Lows) {
		x, y := from.Apply(low), to.Apply(low)
		some.lo, all.lo = p.Max(some.lo, p.Min(x, y)), p.Max(all.lo, p.Max(x, y))
	}
	for _, high := range p.ResolveAll(w.Highs) {
		x, y := from.Apply(high), to.Apply(high)
		some.hi, all.hi = p.Min(some.hi, p.Max(x, y)), p.Min(all.hi, p.Min(x, y))
	}
	if len(w.Lows)+len(w.Highs) > 0 {
		some.lo = p.Min(some.lo, points)
		some.hi = p.Max(some.hi, some.lo)
	}
	return some, all
}

// lastOf returns the last of length points from first on that is below extent. The first is.
func (p *nestEmitter) lastOf(first, length, extent *ir.Expr) *ir.Expr {
	return p.Plus(p.Add(first, p.Min(length, p.Sub(extent, first))), -1)
}
