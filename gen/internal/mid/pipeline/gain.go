package pipeline

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

// These are the reads of one field from which keeping it in registers pays. The cache serves a 3 x 3 window of loads as fast.
const leastStageTaps, leastLoadTaps = 5, 10

// GainsAlone reports whether the pipeline beats a plain map even if it saves no stores:
// it shares a stage or a field among neighbours, or much work among components.
func (p *Pipeline) GainsAlone() bool {
	taps := map[*Field]int{}
	for _, v := range p.TapsIn(p.Exprs()) {
		f := p.Taps[v].Field
		taps[f]++
		if f.Stage != nil && taps[f] >= leastStageTaps || f.Reach.Lo[Planes] < f.Reach.Hi[Planes] && taps[f] >= leastLoadTaps {
			return true
		}
	}
	together, apart := 0, 0
	for _, out := range p.Outputs {
		together += p.Work(flow.Exprs(out.Components)...)
		for _, n := range out.Components {
			apart += p.Work(n.Exprs()...)
		}
	}
	return 3*together <= 2*apart
}

// Work estimates the time that exprs take at one point, with their taps as loads.
func (p *Pipeline) Work(exprs ...*ir.Expr) int {
	return analysis.Work(exprs...) + ir.OpLoad.Cost()*len(p.TapsIn(exprs))
}

// Halo returns the offsets from the point of an output at which any field is needed.
func (p *Pipeline) Halo() (halo Box) {
	for _, f := range p.Fields() {
		halo = halo.Union(f.Reach)
	}
	return halo
}

// Fields returns all fields, each after those that it reads.
func (p *Pipeline) Fields() []*Field {
	fields := slices.Clone(p.Loaded)
	for _, stage := range p.Stages {
		fields = append(fields, stage.Fields...)
	}
	return fields
}
