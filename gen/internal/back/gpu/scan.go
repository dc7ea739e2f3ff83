package gpu

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

// A running scan is a Scan member, and all that precedes the pass in hand.
type running struct {
	op          ir.Op
	value, seed *ir.Expr
	chunk       *ir.Var
	carry       *lower.Accumulator
}

// scan gives a workgroup one chunk of a row. In each pass a lane scans a run of neighbours, and the workgroup scans the runs' totals.
func (p *part) scan() tiling {
	var members []*flow.Node
	var loads []*ir.Expr
	for _, member := range p.members {
		if member.Kind == flow.Scan {
			members, loads = append(members, member), append(loads, p.Load(member.Out, member.Subs...))
		}
	}
	p.punch(loads...)
	var scans []*running
	for i, member := range members {
		scans = append(scans, &running{op: member.Op, value: member.Value, seed: member.Chunks.Seed, chunk: member.Chunks.Index})
		member.Value, member.Chunks.Seed = p.Var(p.holes[i]), nil
	}
	if members[0].Chunks.Across {
		return p.columnScan(scans, members[0].Chunks)
	}
	last := len(p.axes) - 1
	chunks, size, length := members[0].Chunks.Count, members[0].Chunks.Size, p.axes[last].Hi
	return tiling{p.Mul(p.Points(p.axes[:last]), chunks), func(tile *ir.Expr) {
		chunk := p.Rest(tile, chunks)
		rows := ir.Extents(p.axes[:last])
		batch := p.Unflatten(p.Within("row", p.Quo(tile, chunks), p.Int(0), p.Product(rows...), p.Bool(true)), rows)
		for _, s := range scans {
			seed := p.seed(s, batch, chunk)
			p.Prepare([]*ir.Expr{seed}, p.workgroup())
			p.start(s, p.Eval(seed).X)
		}
		// A chunk starts at a multiple of every pass, so its runs are aligned.
		firstRun, step := p.Mul(chunk, p.Quo(size, p.Int(lower.Vector))), p.Times(p.size, lower.Vector)
		count := p.Counted(p.Max(p.Min(p.Sub(length, p.Mul(chunk, size)), size), p.Int(0)), p.Target.Most(size))
		run := func(pass *ir.Expr) *ir.Expr { return p.Add(firstRun, p.Add(p.Mul(pass, p.size), p.invocation)) }
		p.For("pass", p.Upto(p.Quo(count, step)), func(pass *ir.Expr) {
			whole := p.Within("run", run(pass), p.Int(0), p.Quo(length, p.Int(lower.Vector)), p.Bool(true))
			p.scanPass(scans, batch, p.Run(whole, p.Bool(true), lower.Vector))
		})
		p.If(p.Less(p.Int(0), p.Rest(count, step)), func() {
			p.scanPass(scans, batch, p.run4("k", run(p.Quo(count, step)), length))
		})
		for _, s := range scans {
			p.Finish(s.carry, p.Alone())
		}
	}}
}

func (p *part) start(s *running, seed *ir.Expr) {
	s.carry = p.Accumulator(s.op, seed.Type, false)
	p.Take(s.carry, seed)
}

func (p *part) seed(s *running, batch []*ir.Expr, chunk *ir.Expr) *ir.Expr {
	return p.Subst(append(ir.Indexes(p.axes[:len(batch)]), s.chunk), append(slices.Clip(batch), chunk)).Apply(s.seed)
}

// terms evaluates what the n'th scan adds at sites, whose fills have the scans before it.
func (p *part) terms(s *running, n int, sites []site) []*ir.Expr {
	var fault *ir.Expr
	terms := make([]*ir.Expr, len(sites))
	for i, at := range sites {
		value := p.Subst(slices.Concat(ir.Indexes(p.axes), p.holes[:n]), slices.Concat(at.coords, at.fills)).Apply(s.value)
		terms[i] = p.Select(at.valid, value, p.Identity(s.op, value.Type))
	}
	for i, value := range p.EvalAll(terms) {
		terms[i], fault = value.X, p.Lowest(fault, value.Fault)
	}
	p.Report(fault, p.Bool(true))
	return terms
}

// columnScan gives an invocation one chunk of one column, which it runs through alone.
func (p *part) columnScan(scans []*running, chunks flow.Chunks) tiling {
	last := len(p.axes) - 1
	extents, length := append([]*ir.Expr{chunks.Count}, ir.Extents(p.axes[:last])...), p.axes[last].Hi
	alone := p.Alone()
	alone.Unroll = 8
	return tiling{p.CeilQuo(p.Mul(chunks.Count, p.Points(p.axes[:last])), p.size), func(tile *ir.Expr) {
		flat, all := p.Add(p.Mul(tile, p.size), p.invocation), p.Product(extents...)
		p.If(p.Less(flat, all), func() {
			at := p.Unflatten(p.Within("column", flat, p.Int(0), all, p.Bool(true)), extents)
			for _, s := range scans {
				p.start(s, p.EvalAll([]*ir.Expr{p.seed(s, at[1:], at[0])})[0].X)
			}
			first := p.Mul(at[0], chunks.Size)
			count := p.Counted(p.Max(p.Min(p.Sub(length, first), chunks.Size), p.Int(0)), p.Target.Most(chunks.Size))
			p.Sweep(count, alone, func(points []lower.Point) {
				sites := make([]site, len(points))
				for i, point := range points {
					row := p.Within("row", p.Add(first, point.Index), p.Int(0), length, p.Bool(true))
					sites[i] = site{coords: append(slices.Clone(at[1:]), row), valid: point.Valid}
				}
				for n, s := range scans {
					for i, term := range p.terms(s, n, sites) {
						p.Take(s.carry, term)
						sites[i].fills = append(sites[i].fills, p.Partial(s.carry))
					}
				}
				p.emit(p.members, p.axes, sites)
			}, func() {
				for _, s := range scans {
					p.Flush(s.carry)
				}
			})
		})
	}}
}

func (p *part) scanPass(scans []*running, batch []*ir.Expr, points []lower.Point) {
	sites := make([]site, len(points))
	for i, point := range points {
		sites[i] = site{coords: append(slices.Clip(batch), point.Index), valid: point.Valid}
	}
	for n, s := range scans {
		identity, own := p.Identity(s.op, s.value.Type), p.terms(s, n, sites)
		for i := 1; i < len(own); i++ {
			own[i] = p.Apply(s.op, own[i-1], own[i])
		}
		before, total := p.Local("before", identity.Type), p.Local("total", identity.Type)
		p.Emit(&kir.GroupScan{Before: before.Var, Total: total.Var, Op: s.op, Value: own[len(own)-1], Identity: identity})
		for i := range sites {
			sites[i].fills = append(sites[i].fills, p.Apply(s.op, p.Partial(s.carry), p.Apply(s.op, before, own[i])))
		}
		p.Take(s.carry, total)
		p.Flush(s.carry)
	}
	p.emit(p.members, p.axes, sites)
}
