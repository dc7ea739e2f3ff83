package goloops

import (
	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

// scanTile visits one chunk of a nest's scans, and takes their seeds out of ms. Scans down columns
// advance side by side, with their running values in scratch, so that memory is read in order.
func (p *phase) scanTile(ms members, t tile, chunk *ir.Expr, peel bool) {
	var scans members
	var seeds []*ir.Expr
	for _, m := range ms {
		if m.Kind != flow.Scan {
			continue
		}
		seed := m.Chunks.Seed
		if m.Chunks.Index != nil {
			seed = p.Subst([]*ir.Var{m.Chunks.Index}, []*ir.Expr{chunk}).Apply(seed)
		}
		m.Chunks.Seed, scans, seeds = nil, append(scans, m), append(seeds, p.Convert(p.HeldAs(p.Target.NodeCombiner(m)), seed))
	}
	if t.Across < 0 {
		for i, m := range scans {
			p.resume(m, p.Eval(seeds[i]).X)
		}
		p.row(ms, t.columns, peel)
		return
	}

	across, last := p.grid[t.Across], p.grid[len(p.grid)-1]
	saved := make([][]*kir.Memory, len(scans))
	for i, m := range scans {
		for _, component := range seeds[i].Components() {
			saved[i] = append(saved[i], p.scratch("running "+m.Out.Name, component.Type, p.Int(int64(t.Height))))
		}
		p.eachRow(t, func(at func(*ir.Expr) *ir.Expr, row *ir.Expr) {
			p.save(saved[i], p.Sub(row, t.rows.lo), p.Eval(at(seeds[i])).X)
		})
	}
	p.each(last.Index.Name, t.columns, last.Hi, func(step *ir.Expr) {
		stepped := ms.rewritten(p.at(last, step))
		p.emitLoop(loop{axis: across, run: t.rows, exprs: stepped.exprs(), whole: !peel}, func(at []*ir.Expr) {
			place := p.Sub(at[0], t.rows.lo)
			for i, m := range scans {
				p.resume(m, p.Map(seeds[i], func(c int, _ *ir.Expr) *ir.Expr { return p.Get(saved[i][c], place) }))
			}
			p.point(stepped.rewritten(p.at(across, at[0])))
			for i, m := range scans {
				p.save(saved[i], place, p.Contents(p.running[m.Out]))
			}
		})
	})
}

// save stores each component of a value in its own array.
func (p *phase) save(arrays []*kir.Memory, place, value *ir.Expr) {
	for i, component := range value.Components() {
		p.Put(arrays[i], place, component)
	}
}

// resume gives a scan its running value, which is what the members then read as its element.
func (p *phase) resume(scan *flow.Node, value *ir.Expr) {
	running := p.Cells(scan.Out.Name, value)
	p.running[scan.Out] = running
	for i, result := range scan.Results() {
		p.Held[result] = func([]*ir.Expr) *ir.Expr { return p.Convert(result.Type.Value(), running[i].Value) }
	}
}

// advanceScans takes the point's values into the scans, which then store their own elements like any other member.
func (p *phase) advanceScans(ms members) members {
	for _, m := range ms {
		if running := p.running[m.Out]; running != nil {
			term := p.EvalAll([]*ir.Expr{m.Value})[0]
			p.note(term.Fault, p.Bool(true))
			sum := p.Contents(running)
			running.Set(p.Join(p.Target.NodeCombiner(m), p.Convert(sum.Type, term.X), sum))
			m.Value = p.Target.LoadAll(m.Results(), m.Subs)
		}
	}
	return ms
}
