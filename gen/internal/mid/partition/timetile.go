package partition

import (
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
	// count is the loop's passes, and dispatch the number of a dispatch in the tiled loop.
	count    *ir.Expr
	dispatch *ir.Pass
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
	return &timeTiler{p.Spec, machine, loop, nest, block.Exits, p.Max(loop.Count, p.Int(0)), &ir.Pass{Name: loop.Pass.Name}}
}

// tile has the loop's first dispatches do as many passes each as is fastest.
func (t *timeTiler) tile() {
	source := t.nest.Source(t.machine.ShortAxis)
	single := pipeline.New(t.Spec, source)
	if single == nil || !schedule.Marches(t.Spec, t.machine, single) || single.Halo() == (pipeline.Box{}) {
		return
	}
	fits := t.And(t.Apply(ir.OpLe, t.Int(target.UsualInvocations), t.Host(plan.OpMaxInvocations)), t.Apply(ir.OpLe, t.Int(target.UsualShared), t.Host(plan.OpMaxShared)))
	carried, homes := map[*ir.Buffer]*ir.Buffer{}, map[*ir.Buffer]*ir.Buffer{}
	for _, exit := range t.exits {
		carried[exit.Home], homes[exit.Value] = exit.Value, exit.Home
	}
	if t.machine.X["T"] == 1 && t.nest.Pipeline == nil {
		t.nest.Pipeline, t.nest.Pattern, t.nest.Axes = single, analysis.Map, single.Axes
	}
	one, _ := schedule.MarchTime(t.Spec, t.machine, single)
	var best *fuse.TimeTile
	least := one
	for depth := 2; depth <= min(maxDepth, t.Greatest(t.count)); depth++ {
		if x := t.machine.X["T"]; x != 0 && x != depth {
			continue
		}
		deep := pipeline.Repeated(t.Spec, source, pipeline.Repeat{Passes: depth, Carried: carried, Pass: t.loop.Pass, First: t.Times(t.Pass(t.dispatch), depth)})
		if deep == nil {
			break
		}
		time, ok := schedule.MarchTime(t.Spec, t.machine, deep, single)
		if !ok {
			break
		}
		if time = t.perPass(depth, time, one); time < least || t.machine.X["T"] != 0 {
			best, least = &fuse.TimeTile{Pipeline: deep, Depth: depth, Homes: homes, Fits: fits}, time
		}
	}
	if best != nil {
		t.apply(best, source)
	}
}

// perPass returns the mean time of a pass, given that of a dispatch of depth passes and of one.
func (t *timeTiler) perPass(depth int, deep, one float64) float64 {
	// A count that is not known is taken to be some tens, with the mean number left over.
	count, left := 50.0, float64(depth-1)/2
	if fixed, ok := t.count.Int(); ok {
		count, left = float64(fixed), float64(fixed%int64(depth))
	}
	return ((count-left)/float64(depth)*deep + left*one) / count
}

func (t *timeTiler) apply(tile *fuse.TimeTile, source pipeline.Source) {
	depth, dispatch := t.Int(int64(tile.Depth)), t.Pass(t.dispatch)
	deep := t.Select(tile.Fits, t.Quo(t.count, depth), t.Int(0))
	skipped := t.Times(deep, tile.Depth-1)
	tile.Passes = t.Select(t.Less(dispatch, deep), depth, t.Int(1))
	// The nest's own members do the single passes.
	for _, member := range t.nest.Members {
		member.Rewrite(t.Replacer(map[*ir.Expr]*ir.Expr{t.Pass(t.loop.Pass): t.Add(dispatch, skipped)}).Rewrite)
	}
	t.nest.Pipeline, t.nest.TimeTile, t.nest.Pattern = pipeline.New(t.Spec, source), tile, analysis.Map
	t.nest.Axes = t.nest.Pipeline.Axes
	t.loop.Text += fmt.Sprintf(", %d passes a dispatch", tile.Depth)
	t.loop.Count, t.loop.Pass = t.Sub(t.count, skipped), t.dispatch
}
