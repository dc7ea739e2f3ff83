package schedule

import (
	"github.com/kiln/kiln/gen/internal/ir"
)

// skipGuarded sets SkipsGuarded where it pays. A resident row does not, since its reductions share their loads with what follows.
// Nor do twins, whose guards mostly choose between the reductions that both need.
func (t *tiler) skipGuarded(part *Part) {
	rows, byRows := part.Tiling.(Rows)
	if part.SkipsGuarded = rows.Resident == nil && rows.Twins == 0 && !t.nest.Staged && t.guardsSpareWork(); part.SkipsGuarded && byRows {
		rows.Preload = 0
		part.Tiling = rows
	}
}

// guardsSpareWork reports whether guards or cutoffs can spare the nest's reductions so much work that it pays to wait for those tests first.
func (t *tiler) guardsSpareWork() bool {
	var roots []*ir.Expr
	for _, member := range t.members {
		roots = append(roots, member.Cond)
		for _, e := range member.Exprs()[1:] {
			roots = append(roots, t.When(member.Cond, e))
		}
	}
	for e, wanted := range t.Wanted(roots...) {
		if e.Op != ir.OpReduce || len(e.Free) == 0 || t.HasAtMost(t.axes, 2*t.gpu.BusyPoints/trips(t.Spec, e)) {
			continue
		}
		if _, cut := t.CutoffOf(e); cut || !t.WorthTesting(wanted, func(*ir.Expr) bool { return true }).IsBool(true) {
			return true
		}
	}
	return false
}
