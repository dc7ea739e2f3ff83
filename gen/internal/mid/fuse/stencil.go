package fuse

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/runtime/plan"
)

const (
	// StencilHalo is the rim of a tile that goes stale, one radius in each pass.
	StencilHalo = 8
	// StencilBands is the number of subgroups in a workgroup; each holds a band of the tile's rows.
	StencilBands = 8
	// maxStencilEdges bounds fields times radius, the rows at each edge of a band that pass through shared memory.
	maxStencilEdges = 2
	// maxStencilLanes bounds those rows times the subgroup's size, to what the 16 KiB that every device has can hold.
	maxStencilLanes = 64
	maxStencilCost  = 200
	leastStencil    = 64
)

// A Stencil is a loop whose body maps fields on a plane to their next values, reading only near neighbours.
// One dispatch then does several passes on overlapping tiles.
type Stencil struct {
	// Fields has the home of each member, which the members read as it was before the pass.
	Fields []*ir.Buffer
	Radius int
	// Wraps says for each axis whether the plane is periodic.
	Wraps [2]bool
	// PerDispatch is the number of passes in a full dispatch: 1 on a device that cannot hold tiles.
	PerDispatch *ir.Expr
	// Passes is the number in this dispatch.
	Passes *ir.Expr
}

// TileLoops makes each loop that is one stencil run several passes in a dispatch.
func TileLoops(s *flow.Spec, items []flow.Item, kernels map[*flow.Block][]*Kernel) {
	for _, item := range items {
		if loop, ok := item.(*flow.Loop); ok {
			tile(s, loop, kernels)
			TileLoops(s, loop.Body, kernels)
		}
	}
}

func tile(s *flow.Spec, loop *flow.Loop, kernels map[*flow.Block][]*Kernel) {
	if len(loop.Body) != 1 || loop.Stops || loop.Count.Type != plan.I32 || s.Greatest(loop.Count) < 2 {
		return
	}
	block, ok := loop.Body[0].(*flow.Block)
	if !ok || len(kernels[block]) != 1 || len(kernels[block][0].Nests) != 1 {
		return
	}
	nest := kernels[block][0].Nests[0]
	stencil := stencilOf(s, nest, block)
	if stencil == nil {
		return
	}
	subgroup := s.Host(plan.OpSubgroupSize)
	// The count of passes is settled here, so the tiles must fit wherever this holds.
	fits := s.And(s.Apply(ir.OpLe, s.Int(StencilHalo), subgroup), s.Apply(ir.OpLe, s.Times(subgroup, StencilBands), s.Host(plan.OpMaxInvocations)),
		s.Apply(ir.OpLe, subgroup, s.Int(int64(maxStencilLanes/(stencil.Radius*len(stencil.Fields))))))
	stencil.PerDispatch = s.Select(fits, s.Int(int64(StencilHalo/stencil.Radius)), s.Int(1))
	count := s.Max(loop.Count, s.Int(0))
	loop.Pass = &ir.Pass{Name: loop.Pass.Name}
	stencil.Passes = s.Table.Apply(ir.OpMin, stencil.PerDispatch, s.Sub(count, s.Mul(s.Pass(loop.Pass), stencil.PerDispatch)))
	loop.Text += fmt.Sprintf(", up to %d passes a dispatch", StencilHalo/stencil.Radius)
	loop.Count, nest.Stencil = s.CeilQuo(count, stencil.PerDispatch), stencil
}

func stencilOf(s *flow.Spec, nest *Nest, block *flow.Block) *Stencil {
	if len(nest.Axes) != 2 || nest.Schedule() != flow.NoPattern.String() || nest.workgroup != 0 || nest.unit != 0 ||
		len(nest.Members) != len(block.Exits) || cost(nest.Exprs()...) > maxStencilCost ||
		s.Within(nest.Axes[:1], leastStencil-1) || s.Within(nest.Axes[1:], leastStencil-1) {
		return nil
	}
	stencil := &Stencil{}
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
	for _, load := range flow.Loads(nest.Exprs()...) {
		if !slices.Contains(stencil.Fields, load.Buffer) {
			continue
		}
		for axis, sub := range load.Args {
			offset, edge, ok := Neighbour(s, sub, nest.Axes[axis])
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

// Neighbour writes a subscript as an axis's index plus an offset, under the edge OpClamp, OpWrap, OpMirror or none.
func Neighbour(s *flow.Spec, sub *ir.Expr, axis ir.Range) (offset int, edge ir.Op, ok bool) {
	if (sub.Op == ir.OpClamp || sub.Op == ir.OpWrap || sub.Op == ir.OpMirror) && sub.Args[1] == axis.Hi {
		sub, edge = sub.Args[0], sub.Op
	}
	distance, ok := s.Poly(sub).Sub(s.Poly(s.Var(axis.Index))).Const()
	return int(distance), edge, ok
}
