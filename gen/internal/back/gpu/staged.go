package gpu

import (
	"math"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
)

// mostPreloaded bounds the passes of a stage that are written out, with all their loads in registers.
const mostPreloaded = 4

// A stager computes a member of a staged nest at one workgroup's point.
type stager struct {
	*nestEmitter
	schedule.Stage
	member *flow.Node
	point  *ir.Expr
	team   lower.Team
}

// staged computes the members one after another. The rows of those that later ones read are in shared memory.
func (p *nestEmitter) staged(t schedule.Staged) tiling {
	// A reduction that all points share may read such a row, so none runs ahead.
	p.teamTrips = math.MaxInt32
	return tiling{p.Points(p.axes), func(tile *ir.Expr) {
		p.Staged = map[*ir.Buffer]*kir.Memory{}
		stages, firsts := make([]stager, len(p.members)), make([][]instance, len(p.members))
		for i, member := range p.members {
			s := t.Stages[i]
			lanes, stride := p.Int(int64(s.Lanes)), p.Int(int64(s.Stride))
			team := lower.Team{Lane: p.Rest(p.Quo(p.invocation, stride), lanes), Lanes: lanes, Stride: stride, Vector: s.Vector, Unroll: s.Unroll}
			if stages[i] = (stager{p, s, member, tile, team}); p.Nest.Internal[member.Out] {
				p.Staged[member.Out] = p.Shared(member.Out.Name, member.Out.Type, member.Axes[1].Hi)
			}
		}
		for i, s := range stages {
			if passes := p.Target.Most(s.passes()); t.Preload && passes <= mostPreloaded {
				for pass := range passes {
					firsts[i] = append(firsts[i], s.instances(p.Int(int64(pass)))...)
				}
				p.Preload(s.values(firsts[i]), s.team)
			}
		}
		for i, s := range stages {
			if firsts[i] != nil {
				s.compute(firsts[i])
			} else {
				p.For("part", p.Upto(s.passes()), func(pass *ir.Expr) { s.compute(s.instances(pass)) })
			}
			if p.Staged[s.member.Out] != nil {
				p.Barrier()
			}
		}
	}}
}

func (s stager) teams() *ir.Expr { return s.Quo(s.size, s.team.Lanes) }

// passes returns the number of turns that the teams need for the row.
func (s stager) passes() *ir.Expr { return s.CeilQuo(s.member.Axes[1].Hi, s.Times(s.teams(), s.Width)) }

// instances returns those of the invocation's team in one of the passes.
func (s stager) instances(pass *ir.Expr) (instances []instance) {
	team := s.Add(s.Times(s.Quo(s.invocation, s.Times(s.team.Lanes, s.Stride)), s.Stride), s.Rest(s.invocation, s.team.Stride))
	run := s.Add(s.Mul(pass, s.teams()), team)
	for _, point := range s.neighbours("point", run, s.member.Axes[1].Hi, s.Width) {
		instances = append(instances, instance{coords: []*ir.Expr{s.point, point.Index}, valid: s.And(point.Valid, s.Eq(s.team.Lane, s.Int(0)))})
	}
	return instances
}

func (s stager) values(instances []instance) (values []*ir.Expr) {
	for _, at := range instances {
		values = append(values, s.At(s.member.Axes, at.coords).Apply(s.member.Value))
	}
	return values
}

func (s stager) compute(instances []instance) {
	values := s.values(instances)
	s.Prepare(values, s.team)
	writes := make([]lower.Write, len(instances))
	for i, value := range s.EvalAll(values) {
		writes[i] = lower.Write{Index: s.Address(s.member.Out, instances[i].coords), Value: value.X, If: instances[i].valid}
	}
	s.Store(s.Memory(s.member.Out, true), writes)
}
