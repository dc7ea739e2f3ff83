package schedule

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/gen/internal/target"
)

const (
	// maxProducts bounds the contractions that share a tile's registers.
	maxProducts = 2
	// maxTiledSize bounds the expression nodes around a contraction, which are copied for each of an invocation's many results.
	maxTiledSize = 200
	// serialTrips is the length of a reduction that one invocation may run inside another.
	serialTrips = 64
	// loopsPerPartial is the least work for a partial result where points have a loop, and so get an invocation each.
	loopsPerPartial = 128
	// leastTransposed is the extent below which a strided read stays within a few cache lines.
	leastTransposed = 32
)

// Fusion is the fuse.Scheduler for a machine.
type Fusion struct {
	*flow.Spec
	machine          *target.Machine
	fewestDispatches bool
	promised         bool
}

// NewFusion returns the scheduler that fusion asks about p.
func NewFusion(p *flow.Program, machine *target.Machine) Fusion {
	return Fusion{p.Spec, machine, p.FewestDispatches, p.Promised}
}

func (f Fusion) Recomputable() int { return f.machine.Recomputable }

func (f Fusion) Refuses(join fuse.Join, exprs []*ir.Expr) string {
	nest, n := join.Nest, join.Node
	if along := nest.Along(); along != nil || n.Kind == flow.Along {
		if !followsRows(join) {
			return fmt.Sprintf("rule %s cannot share the schedule of a %s", n.Rule, cmp.Or(along, n).Row.Op)
		}
	} else if !f.patternsSuit(join) {
		return fmt.Sprintf("rule %s needs a %s schedule, and rule %s a %s schedule", n.Rule, join.Pattern, nest.Rules[0], nest.Pattern)
	}
	if f.crowdsTiles(join) {
		return fmt.Sprintf("the products of rules %s and %s are faster with tiles of their own", nest.Rules[0], n.Rule)
	}
	if f.spoilsPairs(join, exprs) {
		return fmt.Sprintf("rules %s and %s cannot share tiles of all pairs", nest.Rules[0], n.Rule)
	}
	if max(nest.Pattern, join.Pattern).IsTiled() && analysis.Size(append(nest.Exprs(), exprs...)...) > maxTiledSize {
		return fuse.TooMuchCode
	}
	if own := passes(f.Spec, n.Exprs()...); own > 0 && !f.fewestDispatches {
		before, after := passes(f.Spec, nest.Exprs()...), passes(f.Spec, append(nest.Exprs(), exprs...)...)
		if max(own, before) <= maxPasses && after > maxPasses {
			return fmt.Sprintf("with rule %s, one kernel would loop more than %d times", n.Rule, maxPasses)
		}
	}
	accumulators := 0
	for _, member := range nest.Members {
		if member.Accumulates() {
			accumulators++
		}
	}
	if n.Accumulates() && accumulators >= maxAccumulators {
		return fmt.Sprintf("one kernel would carry more than %d accumulators", maxAccumulators)
	}
	return ""
}

func (f Fusion) Spans(join fuse.Join) bool {
	nest, n, pattern, dependent := join.Nest, join.Node, join.Pattern, join.Dependent
	outer, all, outerPattern := nest.Axes, n.Axes, nest.Pattern
	switch {
	case len(all) == len(outer):
		return true
	case nest.Twins != 0:
		return false
	case len(all) < len(outer):
		if outer, all, outerPattern = all, outer, pattern; nest.Pattern != analysis.Map {
			return false
		}
	case pattern != analysis.Map:
		return false
	}
	shares := func(value *ir.Buffer) bool {
		return len(value.Shape) >= len(all) && slices.Contains(nest.Reads(), value)
	}
	if !dependent && (outerPattern != analysis.Rows || !slices.ContainsFunc(analysis.Buffers(n.Exprs()...), shares)) {
		return false
	}
	if len(outer) == 0 {
		return f.HasAtMost(all, f.machine.LongRow)
	}
	_, fixed := f.Fixed(outer)
	few := f.HasAtMost(outer, f.machine.BusyRows-1) || f.machine.FewRows && !fixed
	return !few || f.HasAtMost(all[len(outer):], f.machine.LongRow) || outerPattern == analysis.Rows
}

func (f Fusion) patternsSuit(join fuse.Join) bool {
	nest, n, pattern, dependent := join.Nest, join.Node, join.Pattern, join.Dependent
	low, high := min(nest.Pattern, pattern), max(nest.Pattern, pattern)
	if high >= analysis.Product && (len(n.Axes) != len(nest.Axes) || nest.HasInner()) {
		return false
	}
	// Without 64-bit atomics one invocation does such a scatter, and a scan needs them all.
	if high == analysis.Prefix && (scattersWide(n) || slices.ContainsFunc(nest.Members, scattersWide)) {
		return false
	}
	switch {
	case nest.Pattern == analysis.Columns && pattern == analysis.Map && !f.fewestDispatches && f.collides(n) && !f.HasAtMost(n.Axes, f.machine.SmallNest):
		// The scatter would lose the schedule of a map, to save a pass over one value of each column.
		return false
	case high == analysis.Attends && (scattersWide(n) || slices.ContainsFunc(nest.Members, scattersWide)):
		return false
	case low == analysis.Map:
		return !high.IsTiled() || dependent
	case high == analysis.Attends:
		return low == high && len(f.Attentions(nest.Axes, slices.Concat(nest.Exprs(), n.Exprs()))) == 1
	case high == analysis.Prefix:
		return low == high && !slices.ContainsFunc(nest.Members, func(m *flow.Node) bool {
			return m.Kind == flow.Scan && (m.Chunks.Count != n.Chunks.Count || m.Chunks.Across != n.Chunks.Across)
		})
	case high == analysis.Product:
		all := f.Contractions(nest.Axes, slices.Concat(nest.Exprs(), n.Exprs()))
		return low == high && len(all) <= maxProducts && len(all) == len(analysis.Loops(slices.Concat(nest.Exprs(), n.Exprs())...))
	}
	return low != analysis.Columns || high == low || f.HasAtMost(nest.Axes, f.machine.BusyRows)
}

// followsRows reports whether the node only takes each result of a nest that works along rows. Sorts
// and transforms have filled the shared memory that accumulating would need.
func followsRows(join fuse.Join) bool {
	along, n := join.Nest.Along(), join.Node
	return along != nil && join.Dependent && join.Pattern == analysis.Map && len(n.Axes) == len(along.Axes) &&
		!scattersWide(n) && (!n.Accumulates() || along.Row.Op == flow.Recurrence)
}

// scattersWide reports whether n needs atomics of a full 64 bits.
func scattersWide(n *flow.Node) bool {
	return n.Kind == flow.Update && n.Accumulates() && n.Out.Type.Size() == 8 && !target.ByHalves(n.Op, n.Out.Type)
}

// maxPasses leaves some of the 65,535 passes that lavapipe allows an invocation to the kernel's own loops.
const maxPasses = 60_000

// passes adds up those of each loop in exprs that always runs a known number.
func passes(s *flow.Spec, exprs ...*ir.Expr) (total int) {
	ir.Walk(func(e *ir.Expr) bool {
		if e.Op == ir.OpLoop && e.FuncLoop().While.IsBool(true) {
			count, _ := s.Fixed([]ir.Range{e.FuncLoop().Range})
			total += count
		}
		return e.Has&ir.HasLoop != 0
	}, exprs...)
	return total
}

// maxAccumulators bounds the reductions that a nest carries in registers.
const maxAccumulators = 48

func (f Fusion) Serial(n *flow.Node) bool {
	return !slices.ContainsFunc(analysis.Loops(n.Value), func(e *ir.Expr) bool {
		if e.Op == ir.OpLoop || f.Trips(e) <= serialTrips && f.HasAtMost(n.Axes, f.Recomputable()) {
			return false
		}
		pattern := f.PatternOf(n.Axes, e)
		return pattern.IsTiled() || pattern >= analysis.Rows && f.Trips(e) > serialTrips
	})
}

func (f Fusion) Complete(nest *fuse.Nest) {
	nest.Paired = f.isPaired(nest)
	f.findTransposed(nest)
	f.countPartials(nest)
}

// countPartials decides how many workgroups share a nest's totals.
func (f Fusion) countPartials(nest *fuse.Nest) {
	count := f.Int(int64(f.machine.MaxPartials))
	if analysis.Storable(nest.Axes) {
		share := int64(f.machine.PointsPerPartial)
		if nest.Pattern == analysis.Rows || nest.HasInner() {
			share = 1
		} else if nest.Pattern != analysis.Map {
			share = 16
		} else if slices.ContainsFunc(nest.Exprs(), func(e *ir.Expr) bool { return e.Has&ir.HasLoop != 0 }) {
			share = loopsPerPartial
		}
		count = f.Between(f.CeilQuo(f.Points(nest.Axes), f.Int(share)), 1, f.machine.MaxPartials)
	}
	for _, member := range nest.Members {
		if member.Kind == flow.Total {
			f.Derived[member.Out.Shape[0].Dim] = count
		}
	}
}

// findTransposed finds the loads of a plain map that run along another axis than its stores.
func (f Fusion) findTransposed(nest *fuse.Nest) {
	last := len(nest.Axes) - 1
	if last < 1 || nest.Pattern != analysis.Map || nest.HasInner() || nest.Workgroup != 0 ||
		!analysis.Storable(nest.Axes) || f.HasAtMost(nest.Axes[last:], leastTransposed-1) {
		return
	}
	const maxTiles = 2
	indexes := ir.Indexes(nest.Axes)
	for _, load := range analysis.Loads(nest.Exprs()...) {
		fastest := analysis.Fastest(load)
		plain := !slices.ContainsFunc(load.Args, func(sub *ir.Expr) bool { return sub.Has&^ir.HasPass != 0 }) &&
			!slices.ContainsFunc(load.Free, func(v *ir.Var) bool { return !slices.Contains(indexes, v) })
		if !plain || !load.Uses(indexes[last]) || len(fastest.Free) != 1 || load.Type.Size() > 4 || len(nest.Transposed) == maxTiles {
			continue
		}
		across := slices.Index(indexes, fastest.Free[0])
		if across != last && !f.HasAtMost(nest.Axes[across:across+1], leastTransposed-1) && (nest.Transposed == nil || across == nest.Across) {
			nest.Transposed, nest.Across = append(nest.Transposed, load), across
		}
	}
}

func (f Fusion) Rides(nest, lead *fuse.Nest) bool {
	if nest.Along() != nil || lead.Along() != nil || nest.Pipeline != nil || nest.Pattern == analysis.Attends {
		return false
	}
	if !f.fewestDispatches && f.isLongProduct(lead) {
		return false
	}
	small := !slices.ContainsFunc(nest.Members, func(m *flow.Node) bool { return !f.HasAtMost(m.Axes, f.machine.SmallNest) })
	if f.fewestDispatches || small && !slices.ContainsFunc(analysis.Loops(nest.Exprs()...), func(e *ir.Expr) bool { return e.Op == ir.OpReduce && f.Trips(e) > f.machine.SmallNest }) {
		return nest.Pattern != analysis.Prefix
	}
	return nest.Family() == analysis.Map && !lead.Pattern.IsTiled() && !lead.Paired && lead.Pipeline == nil
}

// isLongProduct reports whether a nest is a contraction that is known to take far longer than a launch. Its tiles may
// just fill the machine, so that a few more workgroups would delay some of them.
func (f Fusion) isLongProduct(nest *fuse.Nest) bool {
	const leastDepth = 256
	return nest.Pattern == analysis.Product && slices.ContainsFunc(nest.Members, func(m *flow.Node) bool {
		results, fixed := f.Fixed(m.Axes)
		return fixed && results >= f.machine.BusyProduct && slices.ContainsFunc(analysis.Reductions(m.Exprs()...), func(e *ir.Expr) bool { return f.Trips(e) >= leastDepth })
	})
}

// smallWork is the number of evaluations up to which a launch costs more than doing them badly.
const smallWork = 1 << 16

// LaunchBound reports whether the kernel has a fixed amount of work, and so little that only its launch counts.
func LaunchBound(s *flow.Spec, k *fuse.Kernel) bool {
	for _, nest := range k.Nests {
		for _, member := range nest.Members {
			small := s.HasAtMost(member.Domain(), smallWork)
			ir.Walk(func(e *ir.Expr) bool {
				small = small && e.Op != ir.OpLoop && (e.Op != ir.OpReduce || s.HasAtMost(member.Axes, smallWork/trips(s, e)))
				return small && e.Has&(ir.HasReduce|ir.HasLoop) != 0
			}, member.Exprs()...)
			if !small {
				return false
			}
		}
	}
	return true
}

// trips estimates the points of a reduction and of those that it repeats, from 1 to just past smallWork.
func trips(s *flow.Spec, e *ir.Expr) int {
	inner := 1
	for _, nested := range analysis.Reductions(e.Args...) {
		if nested.UsesAny(e.Bound) {
			inner = max(inner, trips(s, nested))
		}
	}
	return min(inner*max(s.Trips(e), 1), smallWork+1)
}
