package partition

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

const (
	stencilHalo  = 8
	stencilBands = 8
	// maxStencilEdges bounds fields times radius, the rows at each edge of a band that pass through shared memory.
	maxStencilEdges = 2
	// maxStencilLanes bounds those rows times the subgroup's size, to what the 16 KiB that every device has can hold.
	maxStencilLanes = 64
	maxStencilCost  = 200
)

// TimeTile makes each loop that is one stencil run several passes in a dispatch.
func TimeTile(p *fuse.Program, machine *target.Machine) {
	if machine.LeastTimeTile > 0 {
		tileLoops(p, p.Items, machine.LeastTimeTile)
	}
}

func tileLoops(p *fuse.Program, items []flow.Item, least int) {
	for _, item := range items {
		if loop, ok := item.(*flow.Loop); ok {
			tile(p.Spec, loop, p.Kernels, least)
			tileLoops(p, loop.Body, least)
		}
	}
}

func tile(s *flow.Spec, loop *flow.Loop, kernels map[*flow.Block][]*fuse.Kernel, least int) {
	if len(loop.Body) != 1 || loop.Stops || loop.Count.Type != plan.I32 || s.Greatest(loop.Count) < 2 {
		return
	}
	block, ok := loop.Body[0].(*flow.Block)
	if !ok || len(kernels[block]) != 1 || len(kernels[block][0].Nests) != 1 {
		return
	}
	nest := kernels[block][0].Nests[0]
	stencil := stencilOf(s, nest, block, least)
	if stencil == nil {
		return
	}
	subgroup := s.Host(plan.OpSubgroupSize)
	// The count of passes is settled here, so the tiles must fit wherever this holds.
	fits := s.And(s.Apply(ir.OpLe, s.Int(stencilHalo), subgroup), s.Apply(ir.OpLe, s.Times(subgroup, stencilBands), s.Host(plan.OpMaxInvocations)),
		s.Apply(ir.OpLe, subgroup, s.Int(int64(maxStencilLanes/(stencil.Radius*len(stencil.Fields))))))
	stencil.PerDispatch = s.Select(fits, s.Int(int64(stencilHalo/stencil.Radius)), s.Int(1))
	count := s.Max(loop.Count, s.Int(0))
	loop.Pass = &ir.Pass{Name: loop.Pass.Name}
	stencil.Passes = s.Table.Apply(ir.OpMin, stencil.PerDispatch, s.Sub(count, s.Mul(s.Pass(loop.Pass), stencil.PerDispatch)))
	loop.Text += fmt.Sprintf(", up to %d passes a dispatch", stencilHalo/stencil.Radius)
	loop.Count, nest.Stencil = s.CeilQuo(count, stencil.PerDispatch), stencil
}

func stencilOf(s *flow.Spec, nest *fuse.Nest, block *flow.Block, least int) *fuse.Stencil {
	if len(nest.Axes) != 2 || nest.Family() != analysis.Map || nest.Workgroup != 0 || nest.Unit != 0 ||
		len(nest.Members) != len(block.Exits) || analysis.Work(nest.Exprs()...) > maxStencilCost ||
		s.HasAtMost(nest.Axes[:1], least-1) || s.HasAtMost(nest.Axes[1:], least-1) {
		return nil
	}
	stencil := &fuse.Stencil{Halo: stencilHalo, Bands: stencilBands}
	for _, member := range nest.Members {
		at := slices.IndexFunc(block.Exits, func(e flow.Exit) bool { return e.Value == member.Out })
		if at < 0 || member.Kind != flow.Define || len(member.Subs) != 2 || member.Out.Type.Value().Size() != 4 ||
			member.Value.Has&(ir.HasFault|ir.HasReduce|ir.HasLoop|ir.HasPass) != 0 {
			return nil
		}
		// A tile starts from each field's old values, which only a field that is read has in a slot.
		if !slices.Contains(nest.Reads(), block.Exits[at].Home) {
			return nil
		}
		stencil.Fields = append(stencil.Fields, block.Exits[at].Home)
	}
	var stays [2]bool
	for _, load := range analysis.Loads(nest.Exprs()...) {
		if !slices.Contains(stencil.Fields, load.Buffer) {
			continue
		}
		for axis, sub := range load.Args {
			offset, edge, ok := s.Neighbour(sub, nest.Axes[axis])
			if !ok {
				return nil
			}
			stencil.Radius = max(stencil.Radius, offset, -offset)
			stencil.Wraps[axis] = stencil.Wraps[axis] || edge == ir.OpWrap
			stays[axis] = stays[axis] || edge != ir.OpWrap && offset != 0
		}
	}
	mixed := stencil.Wraps[0] && stays[0] || stencil.Wraps[1] && stays[1]
	if mixed || stencil.Radius == 0 || stencil.Radius*len(stencil.Fields) > maxStencilEdges {
		return nil
	}
	return stencil
}
