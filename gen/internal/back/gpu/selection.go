package gpu

import (
	"math/bits"
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/runtime/plan"
)

// A selector finds the first entries of one piece. Whatever precedes the last of those so far is a
// candidate. Candidates are sorted and cut back when they fill their room, which soon becomes rare.
type selector struct {
	network
	schedule.Selection
	piece lower.Piece
	kept  *ir.Expr
	// count is the number of candidates, and limit the entry that a new one must precede.
	count *lower.Cell
	limit lower.Cells
}

func (p *nestEmitter) selection(t schedule.Selection) tiling {
	n := p.takeAlong()
	net := p.newNetwork(n.Value.Type, p.Int(int64(t.Capacity)))
	return tiling{p.Pieces(n), func(tile *ir.Expr) {
		last := p.LastEntry(n.Value.Type)
		s := &selector{net, t, p.NthPiece(n, tile), p.axes[len(p.axes)-1].Hi, p.Cell("count", p.Int(0)), p.Cells("limit", p.Tuple(last.Key, last.Tag))}
		s.run()
		p.Drop(append(s.limit, s.count)...)
		batch := s.piece.Batch
		if n.Chunks.Count != nil {
			batch = append(batch, s.piece.Chunk)
		}
		p.spread(s.kept, func(k *ir.Expr) {
			p.emit(p.members, p.axes, []instance{{append(slices.Clip(batch), k), p.Bool(true), p.Pair(n, p.GetEntry(net.Entries, net.place(k)))}})
		})
		p.endTile()
	}}
}

// run leaves the entries sorted. It has one pass even for an empty piece, so that a single copy of the network serves.
func (s *selector) run() {
	width := s.Times(s.size, s.Run)
	passes := s.Max(s.CeilQuo(s.piece.Count, width), s.Int(1))
	// The next entries are on their way while these are tested.
	ahead := s.Cells("ahead", s.fetch(s.Int(0)))
	s.For("pass", s.Upto(passes), func(pass *ir.Expr) {
		entries := s.Contents(ahead).Components()
		ahead.Set(s.fetch(s.Mul(s.Plus(pass, 1), width)))
		s.admit(entries)
		full := s.Less(s.Sub(s.Int(int64(s.Capacity)), width), s.count.Value)
		s.IfAll(s.Or(full, s.Eq(pass, s.Plus(passes, -1))), s.cut)
	})
	s.Drop(ahead...)
	// The last pass has cut, but kir.Verify cannot know that.
	s.Barrier()
}

// fetch returns the lane's entries in the pass that starts at an offset, as keys and tags in turn.
func (s *selector) fetch(offset *ir.Expr) *ir.Expr {
	points := make([]lower.Point, s.Run)
	for i := range points {
		points[i] = s.piece.Point(s.Add(s.Add(offset, s.Times(s.size, i)), s.invocation))
	}
	operands, fault := s.piece.Operands(s.piece.Node.Value, points...)
	s.Report(fault, s.Bool(true))
	var all []*ir.Expr
	for i, operand := range operands {
		entry := s.Entry(s.piece.Node.Row, operand, points[i])
		all = append(all, entry.Key, entry.Tag)
	}
	return s.Tuple(all...)
}

// admit appends the candidates among the entries of all lanes.
func (s *selector) admit(entries []*ir.Expr) {
	limit, own := lower.Entry{Key: s.limit[0].Value, Tag: s.limit[1].Value}, s.Int(0)
	var wins []*ir.Expr
	for pair := range slices.Chunk(entries, 2) {
		wins = append(wins, s.Precedes(lower.Entry{Key: pair[0], Tag: pair[1]}, limit))
		own = s.Add(own, s.Convert(plan.I32, wins[len(wins)-1]))
	}
	before, total := s.scanSum(own)
	at := s.Add(s.count.Value, before)
	for i, win := range wins {
		s.If(win, func() { s.PutEntry(s.Entries, s.place(at), lower.Entry{Key: entries[2*i], Tag: entries[2*i+1]}) })
		at = s.Add(at, s.Convert(plan.I32, win))
	}
	s.count.Value = s.Add(s.count.Value, total)
}

// scanSum returns the sum of an i32 over the lower invocations, and over all.
func (e *emitter) scanSum(value *ir.Expr) (before, total *ir.Expr) {
	before, total = e.Local("before", plan.I32), e.Local("total", plan.I32)
	e.Emit(&kir.GroupScan{Before: []*ir.Var{before.Var}, Total: []*ir.Var{total.Var}, Combiner: e.Combiner(ir.Sum, value), Values: []*ir.Expr{value}})
	return before, total
}

// cut sorts the candidates and keeps the first.
func (s *selector) cut() {
	span := lower.Span{Lo: s.Add(s.count.Value, s.invocation), Hi: s.length, Step: s.size, Most: s.Capacity / s.Target.Most(s.size)}
	s.For("unused", span, func(i *ir.Expr) { s.PutEntry(s.Entries, s.place(i), s.LastEntry(s.Keys.Type)) })
	s.sort(s.Int(int64(bits.Len(uint(s.Capacity - 1)))))
	limit := s.GetEntry(s.Entries, s.place(s.Plus(s.kept, -1)))
	s.limit.Set(s.Tuple(limit.Key, limit.Tag))
	s.count.Value = s.kept
	s.Barrier()
}
