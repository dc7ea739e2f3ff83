package gpu

import (
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
)

// maps gives each invocation a few runs of neighbouring points.
func (p *nestEmitter) maps(m schedule.Map) tiling {
	if m.Peel.Start != nil {
		return p.peeledMaps(m)
	}
	count, perTile := p.Points(p.axes), p.Times(p.size, m.Vector*m.Unroll)
	tiles := p.CeilQuo(count, perTile)
	return tiling{tiles, func(tile *ir.Expr) {
		if m.Backward {
			tile = p.Ranged("tile", p.Sub(p.Plus(tiles, -1), tile), p.Int(0), tiles, p.Bool(true))
		}
		first := p.Times(tile, m.Unroll)
		guarded := func(u *ir.Expr) { p.emit(p.members, p.axes, p.mapRun(p.Add(first, u), m.Vector, false)) }
		if m.Unroll <= 2 {
			p.Unrolled("run", m.Unroll, guarded)
			p.mapTail(p.Eq(tile, p.Plus(tiles, -1)), m)
			return
		}
		// Drivers move a load into the branch that uses it, so many are in flight only in code without tests.
		p.IfElse(p.Less(tile, p.Quo(count, perTile)), func() { p.wholeTile(first, m) }, func() {
			p.For("run", p.Upto(p.Int(int64(m.Unroll))), guarded)
			p.mapTail(p.Bool(true), m)
		})
	}}
}

// mapRun returns the invocation's instances among the n'th workgroup's worth of runs. If whole, they are known to be inside the nest.
func (p *nestEmitter) mapRun(n *ir.Expr, width int, whole bool) []instance {
	run, valid := p.Add(p.Mul(n, p.size), p.invocation), p.Bool(true)
	if runs := p.runs(width); whole && !p.Less(run, runs).IsBool(true) {
		run = p.Ranged("point", run, p.Int(0), runs, valid)
	} else {
		run, valid = p.below(run, width)
	}
	return p.instances(p.Run(run, valid, width), p.axes)
}

// wholeTile visits runs that are all inside the nest. Values wait in registers until all
// are computed, since a driver will not move a load above a store that might overlap it.
func (p *nestEmitter) wholeTile(first *ir.Expr, m schedule.Map) {
	// A tally adds the words of all its instances at once.
	if p.Tally != nil || m.Together {
		var instances []instance
		for u := range m.Unroll {
			instances = append(instances, p.mapRun(p.Plus(first, u), m.Vector, true)...)
		}
		p.emit(p.members, p.axes, instances)
		return
	}
	for _, member := range p.members {
		if member.Kind == flow.Define {
			p.waiting[member.Out] = p.Registers(member.Out.Name, member.Value.Type, m.Unroll*m.Vector)
		}
	}
	p.Unrolled("run", m.Unroll, func(u *ir.Expr) {
		p.waitingAt = p.Times(u, m.Vector)
		p.emit(p.members, p.axes, p.mapRun(p.Add(first, u), m.Vector, true))
	})
	p.Unrolled("run", m.Unroll, func(u *ir.Expr) {
		instances := p.mapRun(p.Add(first, u), m.Vector, true)
		for _, member := range p.members {
			if values := p.waiting[member.Out]; values != nil {
				results := make([]lower.Result, len(instances))
				for c, s := range instances {
					value := p.Get(values, p.Plus(p.Times(u, m.Vector), c))
					results[c] = lower.Result{Cond: p.Bool(true), Value: value, Subs: p.At(p.axes, s.coords).All(member.Subs)}
				}
				p.StoreResults(p.Nest, member, results...)
			}
		}
	})
	clear(p.waiting)
}

// mapTail has the last tile visit the points after the last whole run.
func (p *nestEmitter) mapTail(isLast *ir.Expr, m schedule.Map) {
	count := p.Points(p.axes)
	left := p.Rest(count, p.Int(int64(m.Vector)))
	p.If(p.And(p.Less(p.Int(0), left), isLast), func() {
		p.For("left", lower.Span{Lo: p.invocation, Hi: left, Step: p.size, Most: m.Vector}, func(i *ir.Expr) {
			point := lower.Point{Index: p.position(p.Add(p.Sub(count, left), i)), Valid: p.Bool(true)}
			p.emit(p.members, p.axes, p.instances([]lower.Point{point}, p.axes))
		})
	})
}
