package gpu

import (
	"math/bits"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/runtime/plan"
)

// A selector finds the first entries of one piece. Whatever may precede the last of those so far is a
// candidate. Candidates are sorted and cut back when they fill their room, which soon becomes rare.
type selector struct {
	network
	schedule.Selection
	piece lower.Piece
	kept  *ir.Expr
	// held has the lane's keys of the pass in hand.
	held *kir.Memory
	// count is the number of candidates. No later key past bound is one.
	count, bound *lower.Cell
}

func (p *nestEmitter) selection(t schedule.Selection) tiling {
	n := p.takeAlong()
	net, held := p.newNetwork(n.Value.Type, p.Int(int64(t.Capacity))), p.Registers("keys", n.Value.Type, t.Run)
	return tiling{p.Pieces(n), func(tile *ir.Expr) {
		s := &selector{net, t, p.NthPiece(n, tile), p.axes[len(p.axes)-1].Hi, held, p.Cell("count", p.Int(0)), p.Cell("bound", p.LastEntry(held.Type).Key)}
		s.run()
		p.Drop(s.count, s.bound)
		p.spread(s.kept, func(k *ir.Expr) {
			p.emit(p.members, p.axes, []instance{{s.piece.Kept(k), p.Bool(true), p.Pair(n, p.GetEntry(net.Entries, net.place(k)))}})
		})
		p.endTile()
	}}
}

// run leaves the entries sorted. It has one pass even for an empty piece, so that a single copy of the network serves.
func (s *selector) run() {
	width := s.Times(s.size, s.Run)
	passes := s.Max(s.CeilQuo(s.piece.Count, width), s.Int(1))
	// Each try but the first and the last fills the room that a cut has left.
	tries := s.Plus(s.CeilQuo(width, s.Sub(s.length, s.kept)), 1)
	s.For("pass", s.Upto(passes), func(pass *ir.Expr) {
		first := s.Add(s.Mul(pass, width), s.invocation)
		inside := s.fetch(first)
		waiting, overflowed := s.Cell("waiting", s.Apply(ir.OpAnd, inside, s.within(s.bound.Value))), s.Cell("overflowed", s.Bool(true))
		s.For("try", lower.Span{Lo: s.Int(0), Hi: tries, Step: s.Int(1), Most: 2}, func(*ir.Expr) {
			s.Emit(&kir.Break{If: s.Not(overflowed.Value), Uniform: true})
			wanted := s.admit(first, waiting)
			overflowed.Value, s.count.Value = s.Less(s.length, wanted), s.Min(wanted, s.length)
			s.IfAll(s.Or(overflowed.Value, s.Eq(pass, s.Plus(passes, -1))), func() { s.cut(waiting) })
		})
		s.Drop(waiting, overflowed)
	})
	// The last pass has cut, but kir.Verify cannot know that.
	s.Barrier()
}

// operand evaluates the key or the index at a point.
func (s *selector) operand(component int, at lower.Point) *ir.Expr {
	values, fault := s.piece.Operands(s.piece.Node.Value.Args[component], at)
	s.Report(fault, s.Bool(true))
	return values[0]
}

// fetch fills the registers, and returns a bit for each key that is in the piece.
func (s *selector) fetch(first *ir.Expr) *ir.Expr {
	s.UnrolledOnHardware("key", s.Run, func(i *ir.Expr) { s.Put(s.held, i, s.operand(0, s.piece.Point(s.Add(first, s.Mul(s.size, i))))) })
	inside := s.Min(s.CeilQuo(s.Max(s.Sub(s.piece.Count, first), s.Int(0)), s.size), s.Int(int64(s.Run)))
	return s.Plus(s.Apply(ir.OpShl, s.Int(1), inside), -1)
}

// within returns a bit for each key of the lane that is at most bound.
func (s *selector) within(bound *ir.Expr) *ir.Expr {
	mask := s.Cell("within", s.Int(0))
	s.UnrolledOnHardware("key", s.Run, func(i *ir.Expr) {
		mask.Value = s.Select(s.Apply(ir.OpLe, s.Get(s.held, i), bound), s.Apply(ir.OpOr, mask.Value, s.Apply(ir.OpShl, s.Int(1), i)), mask.Value)
	})
	s.Drop(mask)
	return mask.Value
}

// admit appends the candidates that wait in all lanes, as far as there is room. It returns the count that all would make.
func (s *selector) admit(first *ir.Expr, waiting *lower.Cell) (wanted *ir.Expr) {
	before, total := s.scanSum(s.Apply(ir.OpPopcount, waiting.Value))
	at := s.Cell("at", s.Add(s.count.Value, before))
	own := s.Min(s.Apply(ir.OpPopcount, waiting.Value), s.Sub(s.length, at.Value))
	s.For("candidate", lower.Span{Lo: s.Int(0), Hi: own, Step: s.Int(1), Most: s.Run}, func(*ir.Expr) {
		i := s.Ranged("key", s.Apply(ir.OpCtz, waiting.Value), s.Int(0), s.Int(int64(s.Run)), s.Bool(true))
		// Only constants may subscript registers.
		key := s.Cell("key", s.Zero(s.held.Type))
		s.UnrolledOnHardware("other", s.Run, func(other *ir.Expr) { key.Value = s.Select(s.Eq(other, i), s.Get(s.held, other), key.Value) })
		point := lower.Point{Index: s.piece.Position(s.Add(first, s.Mul(s.size, i))), Valid: s.Bool(true)}
		s.PutEntry(s.Entries, s.place(at.Value), s.Entry(s.piece.Node.Row, s.Tuple(key.Value, s.operand(1, point)), point))
		at.Value, waiting.Value = s.Plus(at.Value, 1), s.Apply(ir.OpAnd, waiting.Value, s.Plus(waiting.Value, -1))
	})
	s.Drop(at)
	return s.Add(s.count.Value, total)
}

// scanSum returns the sum of an i32 over the lower invocations, and over all.
func (e *emitter) scanSum(value *ir.Expr) (before, total *ir.Expr) {
	before, total = e.Local("before", plan.I32), e.Local("total", plan.I32)
	e.Emit(&kir.GroupScan{Before: []*ir.Var{before.Var}, Total: []*ir.Var{total.Var}, Combiner: e.Combiner(ir.Sum, value), Values: []*ir.Expr{value}})
	return before, total
}

// cut sorts the candidates, keeps the first, and drops the waiting keys that can no longer be among those.
func (s *selector) cut(waiting *lower.Cell) {
	last := s.LastEntry(s.Keys.Type)
	span := lower.Span{Lo: s.Add(s.count.Value, s.invocation), Hi: s.length, Step: s.size, Most: s.Capacity / s.Target.Most(s.size)}
	s.For("unused", span, func(i *ir.Expr) { s.PutEntry(s.Entries, s.place(i), last) })
	s.sort(s.Int(int64(bits.Len(uint(s.Capacity - 1)))))
	limit, one := s.GetEntry(s.Entries, s.place(s.Plus(s.kept, -1))), s.Const(s.Keys.Type, 1)
	// A key of this pass may still win a tie, also as a twin. One of a later pass cannot.
	waiting.Value = s.Apply(ir.OpAnd, waiting.Value, s.within(s.Apply(ir.OpOr, limit.Key, one)))
	s.bound.Value, s.count.Value = s.Select(s.Eq(limit.Tag, last.Tag), last.Key, s.Sub(s.Max(limit.Key, one), one)), s.kept
	s.Barrier()
}
