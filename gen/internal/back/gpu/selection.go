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
	// waiting has, in registers, the lane's entries of this pass that have not been taken.
	waiting lower.Entries
	// count is the number of candidates, and limit the entry that a new one must precede.
	count *lower.Cell
	limit lower.Cells
}

func (p *nestEmitter) selection(t schedule.Selection) tiling {
	n := p.takeAlong()
	net := p.newNetwork(n.Value.Type, p.Int(int64(t.Capacity)))
	waiting := lower.Entries{Keys: p.Registers("keys", n.Value.Type, t.Run), Tags: p.Registers("tags", plan.U32, t.Run)}
	return tiling{p.Pieces(n), func(tile *ir.Expr) {
		last := p.LastEntry(n.Value.Type)
		s := &selector{net, t, p.NthPiece(n, tile), p.axes[len(p.axes)-1].Hi, waiting, p.Cell("count", p.Int(0)), p.Cells("limit", p.Tuple(last.Key, last.Tag))}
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
	passes, capacity := s.Max(s.CeilQuo(s.piece.Count, width), s.Int(1)), s.Int(int64(s.Capacity))
	// Each try but the last fills the room that a cut has left.
	tries := s.Plus(s.CeilQuo(width, s.Sub(capacity, s.kept)), 1)
	s.For("pass", s.Upto(passes), func(pass *ir.Expr) {
		s.fetch(s.Mul(pass, width))
		overflowed := s.Cell("overflowed", s.Bool(true))
		s.For("try", lower.Span{Lo: s.Int(0), Hi: tries, Step: s.Int(1), Most: 2}, func(*ir.Expr) {
			s.Emit(&kir.Break{If: s.Not(overflowed.Value), Uniform: true})
			wanted := s.admit()
			overflowed.Value, s.count.Value = s.Less(capacity, wanted), s.Min(wanted, capacity)
			s.IfAll(s.Or(overflowed.Value, s.Eq(pass, s.Plus(passes, -1))), s.cut)
		})
		s.Drop(overflowed)
	})
	// The last pass has cut, but kir.Verify cannot know that.
	s.Barrier()
}

// fetch evaluates the lane's entries in the pass that starts at an offset.
func (s *selector) fetch(offset *ir.Expr) {
	s.UnrolledOnHardware("entry", s.Run, func(i *ir.Expr) {
		point := s.piece.Point(s.Add(s.Add(offset, s.Mul(s.size, i)), s.invocation))
		operands, fault := s.piece.Operands(s.piece.Node.Value, point)
		s.Report(fault, s.Bool(true))
		s.PutEntry(s.waiting, i, s.Entry(s.piece.Node.Row, operands[0], point))
	})
}

// admit appends the candidates that wait in all lanes, as far as there is room. It returns the count that all would make.
func (s *selector) admit() (wanted *ir.Expr) {
	limit, own := lower.Entry{Key: s.limit[0].Value, Tag: s.limit[1].Value}, s.Cell("own", s.Int(0))
	s.UnrolledOnHardware("entry", s.Run, func(i *ir.Expr) {
		own.Value = s.Add(own.Value, s.Convert(plan.I32, s.Precedes(s.GetEntry(s.waiting, i), limit)))
	})
	s.Drop(own)
	before, total := s.scanSum(own.Value)
	s.If(s.Less(s.Int(0), own.Value), func() {
		at := s.Cell("at", s.Add(s.count.Value, before))
		s.UnrolledOnHardware("entry", s.Run, func(i *ir.Expr) {
			entry := s.GetEntry(s.waiting, i)
			s.If(s.And(s.Precedes(entry, limit), s.Less(at.Value, s.length)), func() {
				s.PutEntry(s.Entries, s.place(at.Value), entry)
				s.PutEntry(s.waiting, i, s.LastEntry(entry.Key.Type))
				at.Value = s.Plus(at.Value, 1)
			})
		})
	})
	return s.Add(s.count.Value, total)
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
