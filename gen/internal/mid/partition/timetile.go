package partition

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/gen/internal/mid/pipeline"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

// maxDepth bounds the passes of a dispatch, and so its code.
const maxDepth = 10

// TimeTile makes each loop that is one stencil run several passes in a dispatch, as many as pay.
func TimeTile(p *fuse.Program, machine *target.Machine) {
	if machine.LeastPipeline > 0 {
		tileLoops(p, p.Items, machine)
	}
}

func tileLoops(p *fuse.Program, items []flow.Item, machine *target.Machine) {
	for _, item := range items {
		if loop, ok := item.(*flow.Loop); ok {
			if t := newTimeTiler(p, loop, machine); t != nil {
				t.tile()
			}
			tileLoops(p, loop.Body, machine)
		}
	}
}

type timeTiler struct {
	*flow.Spec
	machine *target.Machine
	loop    *flow.Loop
	nest    *fuse.Nest
	exits   []flow.Exit
	source  pipeline.Source
	// count is the loop's passes.
	count *ir.Expr
}

// newTimeTiler returns nil unless the loop is one nest that only defines the next values of its variables.
func newTimeTiler(p *fuse.Program, loop *flow.Loop, machine *target.Machine) *timeTiler {
	if len(loop.Body) != 1 || loop.Stops || loop.Count.Type != plan.I32 || p.Greatest(loop.Count) < 2 {
		return nil
	}
	block, ok := loop.Body[0].(*flow.Block)
	if !ok || len(p.Kernels[block]) != 1 || len(p.Kernels[block][0].Nests) != 1 {
		return nil
	}
	nest := p.Kernels[block][0].Nests[0]
	plain := !slices.ContainsFunc(nest.Members, func(m *flow.Node) bool { return m.Kind != flow.Define || m.Value.Has&(ir.HasFault|ir.HasLoop) != 0 })
	whole := !slices.ContainsFunc(block.Exits, func(e flow.Exit) bool { return !slices.Contains(nest.Members, block.Def(e.Value)) })
	if !plain || !whole || nest.Pattern > analysis.Rows || nest.Transposed != nil || nest.Workgroup != 0 || nest.Unit != 0 {
		return nil
	}
	return &timeTiler{p.Spec, machine, loop, nest, block.Exits, nest.Source(machine.ShortAxis), p.Max(loop.Count, p.Int(0))}
}

// tile has the loop's dispatches do as many passes each as is fastest.
func (t *timeTiler) tile() {
	single := pipeline.New(t.Spec, t.source)
	if single == nil || !schedule.Marches(t.Spec, t.machine, single) || single.Halo() == (pipeline.Box{}) {
		return
	}
	// times has that of a dispatch for each number of passes that fits.
	times, depths := []float64{0}, []int{}
	for depth := 1; depth <= min(maxDepth, t.Greatest(t.count)); depth++ {
		line := t.repeated(depth, t.Int(0))
		if line == nil {
			break
		}
		time, ok := schedule.MarchTime(t.Spec, t.machine, line)
		if !ok {
			break
		}
		if times = append(times, time); depth > 1 {
			depths = append(depths, depth)
		}
	}
	untiled := times
	if time, ok := schedule.MarchTime(t.Spec, t.machine, t.rotated()); ok {
		untiled = []float64{0, time}
	}
	depths = slices.DeleteFunc(depths, func(depth int) bool { return t.time(depth, times) >= t.time(1, untiled) })
	slices.SortStableFunc(depths, func(a, b int) int { return cmp.Compare(t.time(a, times), t.time(b, times)) })
	for _, depth := range depths {
		if t.apply(t.ladder(depth)) {
			return
		}
	}
}

// repeated returns the pipeline for some passes from first on.
func (t *timeTiler) repeated(passes int, first *ir.Expr) *pipeline.Pipeline {
	carried := map[*ir.Buffer]*ir.Buffer{}
	for _, exit := range t.exits {
		carried[exit.Home] = exit.Value
	}
	return pipeline.Repeated(t.Spec, t.source, pipeline.Repeat{Passes: passes, Carried: carried, Pass: t.loop.Pass, First: first})
}

// rotated returns the pipeline of a single pass, without the copies that fuse.Rotate spares it.
func (t *timeTiler) rotated() *pipeline.Pipeline {
	line := pipeline.New(t.Spec, t.source)
	for i, member := range slices.Backward(t.nest.Members) {
		if source := member.Copied(); slices.ContainsFunc(t.exits, func(e flow.Exit) bool { return e.Home == source && e.Value != member.Out }) {
			line.DropMember(i)
		}
	}
	return line
}

// ladder returns the depths that make up the loop's count, when each is taken as often as it fits: the deepest, and then
// what that leaves over, or halves if that is not known.
func (t *timeTiler) ladder(deepest int) []int {
	depths := []int{deepest}
	if count, fixed := t.count.Int(); !fixed {
		for depth := deepest / 2; depth > 0; depth /= 2 {
			depths = append(depths, depth)
		}
	} else if left := int(count) % deepest; left > 0 {
		depths = append(depths, left)
	}
	return depths
}

// time returns that of the loop, given that of a dispatch of each depth. An unknown count may be any up to some tens.
func (t *timeTiler) time(deepest int, times []float64) (total float64) {
	// A second depth in a kernel costs its code and the registers of either.
	const usualCount, leftoverCost = 100, 1.08
	least, most := 1, min(t.Greatest(t.count), usualCount)
	if count, fixed := t.count.Int(); fixed {
		least, most = int(count), int(count)
	}
	for count := least; count <= most; count++ {
		left := count
		for _, depth := range t.ladder(deepest) {
			total, left = total+float64(left/depth)*times[depth], left%depth
		}
	}
	if len(t.ladder(deepest)) > 1 {
		return total * leftoverCost
	}
	return total
}

// apply gives the loop the dispatches of a ladder, and reports whether one kernel can do them all.
func (t *timeTiler) apply(ladder []int) bool {
	fits := t.And(t.Apply(ir.OpLe, t.Int(target.UsualInvocations), t.Host(plan.OpMaxInvocations)), t.Apply(ir.OpLe, t.Int(target.UsualShared), t.Host(plan.OpMaxShared)))
	pass := &ir.Pass{Name: t.loop.Pass.Name}
	tile, dispatch := &fuse.TimeTile{Homes: map[*ir.Buffer]*ir.Buffer{}, Fits: fits, Passes: t.Int(1)}, t.Pass(pass)
	// The depths so far make up this many dispatches, and leave some passes.
	dispatches, left := t.Int(0), t.count
	for _, depth := range ladder {
		line := t.repeated(depth, t.Add(t.Sub(t.count, left), t.Times(t.Sub(dispatch, dispatches), depth)))
		if line == nil {
			return false
		}
		tile.Depths = append(tile.Depths, fuse.Depth{Pipeline: line, Passes: depth})
		tile.Passes = t.Select(t.Less(dispatch, dispatches), tile.Passes, t.Int(int64(depth)))
		dispatches, left = t.Add(dispatches, t.Quo(left, t.Int(int64(depth)))), t.Rest(left, t.Int(int64(depth)))
	}
	if _, ok := schedule.MarchTime(t.Spec, t.machine, tile.Pipelines()...); !ok {
		return false
	}
	for _, exit := range t.exits {
		tile.Homes[exit.Value] = exit.Home
	}
	tile.Passes = t.Select(fits, tile.Passes, t.Int(1))
	// The nest's own members are for the devices that do single passes.
	for _, member := range t.nest.Members {
		member.Rewrite(t.Replacer(map[*ir.Expr]*ir.Expr{t.Pass(t.loop.Pass): dispatch}).Rewrite)
	}
	t.nest.Pipeline, t.nest.TimeTile, t.nest.Pattern = pipeline.New(t.Spec, t.source), tile, analysis.Map
	t.nest.Axes = t.nest.Pipeline.Axes
	t.loop.Text += fmt.Sprintf(", up to %d passes a dispatch", ladder[0])
	t.loop.Count, t.loop.Pass = t.Select(fits, dispatches, t.count), pass
	return true
}
