package flow

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

const (
	// shortScan is the length up to which each element may as well reduce its own prefix.
	shortScan = 32
	// ScanTile divides the size of every chunk of a scan.
	ScanTile = 1024
	// scanChunk is the least work that is worth a workgroup of its own.
	scanChunk = 8 * ScanTile
)

// A prefix is a reduction whose range grows by one point with each step along an axis.
//
//	sum(x[k] for k in i)    is the running sum of    select(0 <= i-1, x[i-1], 0)
type prefix struct {
	// axes ends with the axis of growth. For a suffix, its index counts from the far end.
	axes []ir.Range
	// subs are the coordinates at which the reduction reads the scan.
	subs []*ir.Expr
	// point is the value of the reduction's index that each step adds, if adds holds.
	point, adds *ir.Expr
	// head has the points that come before the first step.
	head ir.Range
}

// prefixOf finds the axis among used along which e's range grows or shrinks.
func (s *Spec) prefixOf(e *ir.Expr, used []ir.Range) (p prefix, ok bool) {
	r := e.Ranges()[0]
	for i, axis := range used {
		if len(e.Bound) > 1 || e.Body().Uses(axis.Index) || e.Cond().Uses(axis.Index) || s.Within(used[i:i+1], shortScan) {
			continue
		}
		fixed, moving, direction := r.Lo, r.Hi, int64(1)
		if fixed.Uses(axis.Index) {
			fixed, moving, direction = r.Hi, r.Lo, -1
		}
		slope, offset := s.step(moving, used, axis.Index)
		if slope*slope != 1 || fixed.Uses(axis.Index) || (fixed.Has|offset.Has)&(ir.HasFault|ir.HasReduce|ir.HasLoop) != 0 {
			continue
		}
		position := s.Var(axis.Index)
		if slope != direction {
			position = s.Sub(s.Plus(axis.Hi, -1), position)
		}
		p.axes = append(slices.Delete(slices.Clone(used), i, i+1), axis)
		p.subs = append(s.Vars(p.axes[:len(used)-1]), position)
		moving = s.At(used[i:i+1], []*ir.Expr{position}).Apply(moving)
		first := s.At(used[i:i+1], []*ir.Expr{s.Int(0)}).Apply(moving)
		if direction > 0 {
			p.point, p.head = s.Plus(moving, -1), ir.Range{Lo: fixed, Hi: s.Plus(first, -1)}
			p.adds = s.Apply(ir.OpLe, fixed, p.point)
		} else {
			p.point, p.head = moving, ir.Range{Lo: s.Plus(first, 1), Hi: fixed}
			p.adds = s.Apply(ir.OpLt, p.point, fixed)
		}
		return p, true
	}
	return p, false
}

// scan returns e as a read of a Scan node, or nil if it is no prefix or suffix.
func (l *lifter) scan(e *ir.Expr, used []ir.Range, reached *ir.Expr) *ir.Expr {
	p, ok := l.prefixOf(e, used)
	if !ok {
		return nil
	}
	op, last := e.Reduction.Combiner(), len(p.axes)-1
	at := l.Subst(e.Bound, []*ir.Expr{p.point})
	counts, body := l.And(reached, p.adds, at.Apply(e.Cond())), at.Apply(e.Body())
	identity := l.Identity(op, body.Type)
	hasHead := !l.AtMost(p.head.Hi, p.head.Lo)
	if e.Reduction.IsArg() {
		if hasHead || !l.NotNegative(e.Ranges()[0].Lo) {
			return nil
		}
		return l.runningWinner(op, p, counts, body, e.Ranges()[0].Lo.Uses(p.axes[last].Index))
	}
	result := l.running(op, p.axes, l.Select(counts, body, identity), p.subs)
	if hasHead {
		k := l.LoopIndex("k", p.head.Lo, p.head.Hi)
		p.head.Index, at = k.Var, l.Subst(e.Bound, []*ir.Expr{k})
		result = l.Apply(op, l.expr(l.Reduce(e.Reduction, at.Apply(e.Body()), at.Apply(e.Cond()), p.head), false), result)
	}
	return result
}

// runningWinner scans argmin or argmax: the winner is the point of the latest step that set a record.
func (l *lifter) runningWinner(op ir.Op, p prefix, counts, body *ir.Expr, descending bool) *ir.Expr {
	here, before := l.Vars(p.axes), l.Vars(p.axes)
	last := len(here) - 1
	before[last] = l.Plus(here[last], -1)
	best := l.running(op, p.axes, l.Select(counts, body, l.Identity(op, body.Type)), before)
	seen := l.And(l.Less(l.Int(0), here[last]), l.running(ir.OpOr, p.axes, counts, before))
	record := l.Beats(op, body, best)
	if descending {
		// A tie goes to the lower index, which is now the later step.
		record = l.Not(l.Beats(op, best, body))
	}
	sets := l.And(counts, l.Or(l.Not(seen), record))
	step := l.running(ir.OpMax, p.axes, l.Select(sets, here[last], l.Int(-1)), p.subs)
	return l.Select(l.Eq(step, l.Int(-1)), step, l.At(p.axes[last:], []*ir.Expr{step}).Apply(p.point))
}

// running adds the Scan of value over axes, and returns its element at subs.
func (l *lifter) running(op ir.Op, axes []ir.Range, value *ir.Expr, subs []*ir.Expr) *ir.Expr {
	value = l.lifter(axes, false).expr(value, false)
	n := l.Define(Temp(l.target+".scan", value.Type, ir.Extents(axes)), axes, value, l.origin)
	n.Kind, n.Op = Scan, op
	return l.share(n, subs)
}

// chunkScan decides how many workgroups share each row of a scan, and adds the node that totals each chunk.
func (b *builder) chunkScan(n *Node) {
	batch, length := n.Axes[:len(n.Axes)-1], b.Points(n.Axes[len(n.Axes)-1:])
	n.Chunks = Chunks{Count: b.Int(1), Size: length, Seed: b.Identity(n.Op, n.Value.Type)}
	rows, fixed := b.Fixed(batch)
	if !fixed || rows == 0 || b.options.Frugal && len(batch) > 0 {
		return
	}
	count := b.Between(b.Quo(length, b.Int(scanChunk)), 1, max(MaxPartials/rows, 1))
	if count.IsInt(1) {
		return
	}
	reduction := ir.ReductionOf(n.Op)
	whole := b.Reduce(reduction, n.Value, b.Bool(true), n.Axes[len(batch)])
	size := b.Times(b.CeilQuo(length, b.Times(count, ScanTile)), ScanTile)
	part, chunk := b.chunkOf(whole, count, size)
	totals := b.Define(Temp(n.Out.Name+".parts", n.Value.Type, append(ir.Extents(batch), count)), append(slices.Clip(batch), chunk), part, n.Origin)
	totals.Partial = true
	b.block.Add(totals)
	own, _ := b.sharedRanges(true, []*ir.Expr{count, count})
	mine, other := b.Var(own[1].Index), b.Var(own[0].Index)
	seed := b.Reduce(reduction, b.Load(totals.Out, append(b.Vars(batch), other)...), b.Less(other, mine), own[0])
	n.Chunks = Chunks{mine.Var, count, size, seed}
}
