package quant

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
)

// withoutChecks returns a reduction without its checks, and those by descending site, if each has one outcome at all its points.
// The usual one is that of a layer's number, which would cost an operation for each weight.
//
//	sum(select(l < L, w[l, i, k], fault) for k)    is    select(l < L, sum(w[l, i, k] for k), fault)
func (g grouper) withoutChecks(e *ir.Expr) (quiet *ir.Expr, checks []*ir.Expr) {
	passed := map[*ir.Expr]*ir.Expr{}
	for part := range analysis.Always(ir.HasFault, e.Body()) {
		if analysis.IsCheck(part) && !part.Args[0].UsesAny(e.Bound) {
			checks, passed[part.Args[0]] = append(checks, part), g.Bool(true)
		}
	}
	body := g.Replacer(passed).Rewrite(e.Body())
	if body.Has&ir.HasFault != 0 || !e.Cond().IsBool(true) {
		return e, nil
	}
	slices.SortFunc(checks, func(x, y *ir.Expr) int { return cmp.Or(cmp.Compare(y.Args[2].Bits, x.Args[2].Bits), x.ID-y.ID) })
	return g.ReduceLike(e, body, e.Cond(), e.Ranges()...), checks
}

// checked returns the reduction e behind such checks. Without points it makes none.
func (g grouper) checked(e *ir.Expr, checks []*ir.Expr) *ir.Expr {
	empty, value := g.Not(g.Somewhere(g.Bool(true), e.Ranges())), e
	for _, check := range checks {
		value = g.Select(g.Or(empty, check.Args[0]), value, g.Fault(e.Type, int(check.Args[2].Bits)))
	}
	return value
}
