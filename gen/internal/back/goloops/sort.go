package goloops

import (
	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/runtime/plan"
)

// newEntries returns room in scratch, and what sorts the start of it.
func (p *phase) newEntries(key ir.Type, room *ir.Expr) (entries lower.Entries, sort func(count *ir.Expr)) {
	entries = lower.Entries{Keys: p.scratch("keys", key, room), Tags: p.scratch("tags", plan.U32, room)}
	spareKeys, spareTags := p.scratch("spare keys", key, room), p.scratch("spare tags", plan.U32, room)
	return entries, func(count *ir.Expr) {
		p.Emit(&kir.Sort{Keys: entries.Keys, Tags: entries.Tags, SpareKeys: spareKeys, SpareTags: spareTags, Count: count})
	}
}

// emitEntries writes the members for the start of sorted entries.
func (p *phase) emitEntries(piece lower.Piece, entries lower.Entries) {
	n := piece.Node
	p.For("k", p.Upto(n.Axes[len(n.Axes)-1].Hi), func(k *ir.Expr) {
		p.emitResults(piece.Kept(k), p.Pair(n, p.GetEntry(entries, k)))
	})
}

// sortRow sorts a whole row in scratch.
func (p *phase) sortRow(n *flow.Node, batch []*ir.Expr) {
	row := p.WholeRow(n, batch)
	entries, sort := p.newEntries(n.Value.Type, p.Select(p.Chosen, row.Count, p.Int(0)))
	p.elements(row, p.Operand(n, true), func(at lower.Point, value *ir.Expr) { p.PutEntry(entries, at.Index, p.Entry(n.Row, value, at)) })
	sort(row.Count)
	p.emitEntries(row, entries)
}

// selectFirst collects the entries that precede the last of the first so far, and cuts them back when they fill their room.
func (p *phase) selectFirst(piece lower.Piece) {
	const leastRoom = 128
	n, last := piece.Node, p.LastEntry(piece.Node.Value.Type)
	kept := n.Axes[len(n.Axes)-1].Hi
	room := p.Max(p.Times(kept, 2), p.Int(leastRoom))
	entries, sort := p.newEntries(n.Value.Type, room)
	count, limit := p.Cell("count", p.Int(0)), p.Cells("limit", p.Tuple(last.Key, last.Tag))
	p.elements(piece, n.Value, func(at lower.Point, value *ir.Expr) {
		entry := p.Entry(n.Row, value, at)
		p.If(p.Precedes(entry, lower.Entry{Key: limit[0].Value, Tag: limit[1].Value}), func() {
			p.PutEntry(entries, count.Value, entry)
			count.Value = p.Plus(count.Value, 1)
			p.If(p.Eq(count.Value, room), func() {
				sort(room)
				worst := p.GetEntry(entries, p.Plus(kept, -1))
				limit.Set(p.Tuple(worst.Key, worst.Tag))
				count.Value = kept
			})
		})
	})
	p.Drop(append(limit, count)...)
	sort(count.Value)
	p.For("unused", lower.Span{Lo: count.Value, Hi: kept, Step: p.Int(1)}, func(i *ir.Expr) { p.PutEntry(entries, i, last) })
	p.emitEntries(piece, entries)
}

func (p *phase) eachDigit(visit func(digit *ir.Expr)) {
	p.For("digit", p.Upto(p.Int(flow.Digits)), visit)
}

func (p *phase) countDigits(piece lower.Piece) {
	counts := p.scratch("counts", plan.I32, p.Int(flow.Digits))
	p.eachDigit(func(digit *ir.Expr) { p.Put(counts, digit, p.Int(0)) })
	p.elements(piece, piece.Node.Value, func(at lower.Point, key *ir.Expr) {
		piece.KeepKeys([]lower.Point{at}, []*ir.Expr{key})
		digit := p.Digit(piece.Node.Row, key)
		p.Put(counts, digit, p.Plus(p.Get(counts, digit), 1))
	})
	p.eachDigit(func(digit *ir.Expr) { piece.StoreCount(digit, p.Get(counts, digit)) })
}

// deal gives each key of a piece the next place for its digit.
func (p *phase) deal(piece lower.Piece) {
	n, next, earlier := piece.Node, p.scratch("next", plan.I32, p.Int(flow.Digits)), p.Cell("earlier", p.Int(0))
	p.eachDigit(func(digit *ir.Expr) {
		seed := piece.Seed(digit).X.Components()
		p.Put(next, digit, p.Add(earlier.Value, seed[0]))
		earlier.Value = p.Add(earlier.Value, seed[1])
	})
	p.Drop(earlier)
	p.elements(piece, p.Operand(n, false), func(_ lower.Point, value *ir.Expr) {
		digit := p.Digit(n.Row, value.Components()[0])
		place := p.Get(next, digit)
		p.Put(next, digit, p.Plus(place, 1))
		p.emitResults(piece.Coords(p.Ranged("place", place, p.Int(0), n.Axes[len(n.Axes)-1].Hi, p.Bool(true))), value.Components())
	})
}
