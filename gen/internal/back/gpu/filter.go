package gpu

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

// A filter runs some members of a scan's nest only at the points that it counts: see schedule.Filter.
type filter struct {
	count           *running
	members, others []*flow.Node
	// positions lists those points of the pass in hand. There are listed of them, and earlier in the passes before.
	positions       *kir.Memory
	listed, earlier *ir.Expr
}

// newFilter returns the tiling's filter, or nil. Its members then take the test for granted.
func (p *nestEmitter) newFilter(t schedule.Scan) *filter {
	if t.Filter == nil {
		return nil
	}
	f, passed := &filter{}, p.Replacer(map[*ir.Expr]*ir.Expr{t.Filter.Test: p.Bool(true)})
	for i, member := range p.members {
		if slices.Contains(t.Filter.Members, i) {
			member.Rewrite(passed.Rewrite)
			f.members = append(f.members, member)
		} else {
			f.others = append(f.others, member)
		}
	}
	f.positions = p.Shared("positions", plan.I32, p.Times(p.size, t.Unroll))
	return f
}

// list notes which of the lane's points count. The lower lanes have before of those, and the workgroup total.
func (p *nestEmitter) list(f *filter, points []lower.Point, terms []*ir.Expr, before, total *ir.Expr) {
	f.earlier, f.listed = p.Partial(f.count.carry), p.Counted(total, p.Greatest(f.positions.Len))
	for i, point := range points {
		p.Store(f.positions, []lower.Write{{Index: before, Value: point.Index, If: p.Eq(terms[i], p.Int(1))}})
		before = p.Add(before, terms[i])
	}
}

// visitListed shares the listed points among the workgroup.
func (p *nestEmitter) visitListed(f *filter, batch []*ir.Expr) {
	team := p.workgroup()
	team.Vector, team.Unroll, team.Masked, team.Rolled = 1, target.Vector, true, false
	p.Barrier()
	p.Traverse(f.listed, team, func(ranks []lower.Point) {
		instances := make([]instance, len(ranks))
		for i, rank := range ranks {
			// The list has room for whole passes, so an idle lane reads inside it too.
			position := p.Ranged("k", p.Get(f.positions, rank.Index), p.Int(0), p.axes[len(batch)].Hi, rank.Valid)
			fills := make([]*ir.Expr, len(p.placeholders))
			for n, placeholder := range p.placeholders {
				fills[n] = p.Zero(placeholder.Type)
			}
			fills[f.count.earlier] = p.Plus(p.Add(f.earlier, rank.Index), 1)
			instances[i] = instance{coords: append(slices.Clip(batch), position), valid: rank.Valid, fills: fills}
		}
		p.emit(f.members, p.axes, instances)
	}, nil)
	p.Barrier()
}
