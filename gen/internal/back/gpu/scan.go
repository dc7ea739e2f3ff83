package gpu

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/target"
)

// A running scan is a Scan member, and all that precedes the pass in hand.
type running struct {
	combiner *ir.Combiner
	// earlier is the number of placeholders for the scans before it.
	earlier     int
	value, seed *ir.Expr
	chunk       *ir.Var
	carry       *lower.Accumulator
}

// scan gives a workgroup one chunk of a row. In each pass a lane scans a run of neighbours, and the workgroup scans the runs' totals.
func (p *nestEmitter) scan(t schedule.Scan) tiling {
	var members []*flow.Node
	var loads []*ir.Expr
	for _, member := range p.members {
		if member.Kind == flow.Scan {
			members, loads = append(members, member), append(loads, p.Target.LoadAll(member.Results(), member.Subs).Components()...)
		}
	}
	f := p.newFilter(t)
	p.setAside(loads...)
	var scans []*running
	earlier := 0
	for _, member := range members {
		scans = append(scans, &running{combiner: p.Target.NodeCombiner(member), earlier: earlier, value: member.Value, seed: member.Chunks.Seed, chunk: member.Chunks.Index})
		if f != nil && member == p.members[t.Filter.Count] {
			f.count = scans[len(scans)-1]
		}
		member.Value = p.Map(member.Value, func(i int, _ *ir.Expr) *ir.Expr { return p.Var(p.placeholders[earlier+i]) })
		member.Chunks.Seed, earlier = nil, earlier+len(member.Results())
	}
	if members[0].Chunks.Across {
		return p.columnScan(scans, members[0].Chunks, t.Unroll)
	}
	last := len(p.axes) - 1
	chunks, size, length := members[0].Chunks.Count, members[0].Chunks.Size, p.axes[last].Hi
	return tiling{p.Mul(p.Points(p.axes[:last]), chunks), func(tile *ir.Expr) {
		chunk := p.Rest(tile, chunks)
		rows := ir.Extents(p.axes[:last])
		batch := p.Unflatten(p.Ranged("row", p.Quo(tile, chunks), p.Int(0), p.Product(rows...), p.Bool(true)), rows)
		for _, s := range scans {
			seed := p.seed(s, batch, chunk)
			p.Prepare([]*ir.Expr{seed}, p.workgroup())
			p.start(s, p.Eval(seed).X)
		}
		// A chunk starts at a multiple of a vector, so its runs are aligned.
		vector, runs := p.Int(target.Vector), max(t.Unroll/target.Vector, 1)
		firstRun, step := p.Mul(chunk, p.Quo(size, vector)), p.Times(p.size, runs*target.Vector)
		count := p.Counted(p.Max(p.Min(p.Sub(length, p.Mul(chunk, size)), size), p.Int(0)), p.Target.Most(size))
		run := func(pass *ir.Expr, u int) *ir.Expr {
			return p.Plus(p.Times(p.Add(p.Mul(pass, p.size), p.invocation), runs), u)
		}
		p.For("pass", p.Upto(p.Quo(count, step)), func(pass *ir.Expr) {
			var points []lower.Point
			for u := range runs {
				whole := p.Ranged("run", p.Add(firstRun, run(pass, u)), p.Int(0), p.Quo(length, vector), p.Bool(true))
				points = append(points, p.Run(whole, p.Bool(true), target.Vector)...)
			}
			p.scanPass(scans, f, batch, points)
		})
		p.If(p.Less(p.Int(0), p.Rest(count, step)), func() {
			var points []lower.Point
			for u := range runs {
				own := run(p.Quo(count, step), u)
				for _, point := range p.run4("k", p.Add(firstRun, own), length) {
					if !chunks.IsInt(1) && p.Greatest(step) > target.ScanTile {
						// So long a pass may run on into the next chunk.
						point.Valid = p.And(point.Valid, p.Less(own, p.Quo(size, vector)))
					}
					points = append(points, point)
				}
			}
			p.scanPass(scans, f, batch, points)
		})
		for _, s := range scans {
			p.Finish(s.carry, p.Alone())
		}
	}}
}

func (p *nestEmitter) start(s *running, seed *ir.Expr) {
	s.carry = p.Accumulator(s.combiner)
	p.Take(s.carry, seed)
}

func (p *nestEmitter) seed(s *running, batch []*ir.Expr, chunk *ir.Expr) *ir.Expr {
	return p.Subst(append(ir.Indexes(p.axes[:len(batch)]), s.chunk), append(slices.Clip(batch), chunk)).Apply(s.seed)
}

// terms evaluates what a scan adds at instances, whose fills have the scans before it.
func (p *nestEmitter) terms(s *running, instances []instance) []*ir.Expr {
	var fault *ir.Expr
	terms := make([]*ir.Expr, len(instances))
	for i, at := range instances {
		value := p.Subst(slices.Concat(ir.Indexes(p.axes), p.placeholders[:s.earlier]), slices.Concat(at.coords, at.fills)).Apply(s.value)
		terms[i] = p.Select(at.valid, value, s.combiner.Identity)
	}
	for i, value := range p.EvalAll(terms) {
		terms[i], fault = value.X, p.Lowest(fault, value.Fault)
	}
	p.Report(fault, p.Bool(true))
	return terms
}

// columnScan gives an invocation one chunk of one column, which it runs through alone.
func (p *nestEmitter) columnScan(scans []*running, chunks flow.Chunks, unroll int) tiling {
	last := len(p.axes) - 1
	extents, length := append([]*ir.Expr{chunks.Count}, ir.Extents(p.axes[:last])...), p.axes[last].Hi
	alone := p.Alone()
	alone.Unroll, alone.Rolled = unroll, false
	return tiling{p.CeilQuo(p.Mul(chunks.Count, p.Points(p.axes[:last])), p.size), func(tile *ir.Expr) {
		flat, all := p.Add(p.Mul(tile, p.size), p.invocation), p.Product(extents...)
		p.If(p.Less(flat, all), func() {
			at := p.Unflatten(p.Ranged("column", flat, p.Int(0), all, p.Bool(true)), extents)
			for _, s := range scans {
				p.start(s, p.EvalAll([]*ir.Expr{p.seed(s, at[1:], at[0])})[0].X)
			}
			first := p.Mul(at[0], chunks.Size)
			count := p.Counted(p.Max(p.Min(p.Sub(length, first), chunks.Size), p.Int(0)), p.Target.Most(chunks.Size))
			p.Traverse(count, alone, func(points []lower.Point) {
				instances := make([]instance, len(points))
				for i, point := range points {
					row := p.Ranged("row", p.Add(first, point.Index), p.Int(0), length, p.Bool(true))
					instances[i] = instance{coords: append(slices.Clone(at[1:]), row), valid: point.Valid}
				}
				for _, s := range scans {
					for i, term := range p.terms(s, instances) {
						p.Take(s.carry, term)
						instances[i].fills = append(instances[i].fills, p.Partial(s.carry).Components()...)
					}
				}
				p.emit(p.members, p.axes, instances)
			}, func() {
				for _, s := range scans {
					p.Flush(s.carry)
				}
			})
		})
	}}
}

func (p *nestEmitter) scanPass(scans []*running, f *filter, batch []*ir.Expr, points []lower.Point) {
	instances := make([]instance, len(points))
	for i, point := range points {
		instances[i] = instance{coords: append(slices.Clip(batch), point.Index), valid: point.Valid}
	}
	for _, s := range scans {
		c, terms := s.combiner, p.terms(s, instances)
		own := slices.Clone(terms)
		for i := 1; i < len(own); i++ {
			own[i] = p.Join(c, own[i-1], own[i])
		}
		beforeVars, before := p.Locals("before", c.Identity)
		totalVars, total := p.Locals("total", c.Identity)
		p.Emit(&kir.GroupScan{Before: beforeVars, Total: totalVars, Combiner: c, Values: slices.Clone(own[len(own)-1].Components())})
		for i := range instances {
			instances[i].fills = append(instances[i].fills, p.Join(c, p.Partial(s.carry), p.Join(c, before, own[i])).Components()...)
		}
		if f != nil && s == f.count {
			p.list(f, points, terms, before, total)
		}
		p.Take(s.carry, total)
		p.Flush(s.carry)
	}
	if f == nil {
		p.emit(p.members, p.axes, instances)
		return
	}
	p.emit(f.others, p.axes, instances)
	p.visitListed(f, batch)
}
