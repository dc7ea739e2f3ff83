package flow

import (
	"maps"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

const (
	// ScanTile divides the size of every chunk of a scan.
	ScanTile = 1024
	// scanChunk is the least work that is worth a workgroup of its own.
	scanChunk = 8 * ScanTile
	// columnChunks bounds the chunks of a scan across columns, where each invocation combines all before its own.
	columnChunks = 128
)

// scan returns e as a read of a Scan node, or nil if it is no prefix or suffix. If guarded, only the elements that are read may fault.
func (l *lifter) scan(e *ir.Expr, used []ir.Range, guarded bool) *ir.Expr {
	if !Storable(used) {
		return l.scanToEnds(e, used)
	}
	p, ok := l.prefixOf(e, used)
	if !ok {
		return l.scanToBound(e, used)
	}
	e = p.whole
	op, last := e.Reduction.Combiner(), len(p.axes)-1
	at := l.Subst(e.Bound, []*ir.Expr{p.point})
	counts, body := l.And(p.adds, at.Apply(e.Cond())), at.Apply(e.Body())
	term := l.Select(counts, body, l.Identity(op, body.Type))
	hasHead := !l.AtMost(p.head.Hi, p.head.Lo)
	if e.Reduction.IsArg() {
		if hasHead && e.Has&ir.HasFault == 0 {
			return l.scanWithHead(p)
		} else if hasHead || guarded || !l.NotNegative(e.Ranges()[0].Lo) {
			return nil
		}
		return l.runningWinner(op, p, counts, body, e.Ranges()[0].Lo.Uses(p.axes[last].Index))
	}
	var traps []trap
	if guarded {
		if term, traps, ok = l.defuse(term); !ok {
			return nil
		}
	}
	result := l.running(op, p.axes, term, p.subs)
	for _, trap := range traps {
		result = l.Select(l.running(ir.OpOr, p.axes, trap.when, p.subs), l.Fault(result.Type, trap.site), result)
	}
	if hasHead {
		k := l.LoopIndex("k", p.head.Lo, p.head.Hi)
		p.head.Index, at = k.Var, l.Subst(e.Bound, []*ir.Expr{k})
		result = l.Apply(op, l.expr(l.Reduce(e.Reduction, at.Apply(e.Body()), at.Apply(e.Cond()), p.head), guarded), result)
	}
	return result
}

// scanWithHead lengthens the axis of a scan by the points of its head, since two winners cannot be combined by their indexes alone.
func (l *lifter) scanWithHead(p prefix) *ir.Expr {
	last, extra := len(p.axes)-1, l.Sub(p.head.Hi, p.head.Lo)
	if points, fixed := extra.Int(); !fixed || points < 0 {
		return nil
	}
	axis, shift := p.axes[last:], extra
	if p.subs[last].Var != axis[0].Index {
		shift = l.Int(0)
	}
	longer := ir.Range{Lo: axis[0].Lo, Hi: l.Add(axis[0].Hi, extra)}
	index := l.LoopIndex(axis[0].Index.Name, longer.Lo, longer.Hi)
	longer.Index = index.Var
	used := append(slices.Clone(p.axes[:last]), longer)
	coords := append(l.Vars(used[:last]), l.Add(l.Var(axis[0].Index), shift))
	return l.scanAs(l.At(axis, []*ir.Expr{l.Sub(index, shift)}).Apply(p.whole), used, coords)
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
	// One invocation would run a reduction inside a scan by itself, however long.
	value = l.lifter(axes, !l.options.Frugal).expr(value, false)
	n := l.Define(Temp(l.target+scanSuffix, value.Type, ir.Extents(axes)), axes, value, l.origin)
	n.Kind, n.Op = Scan, op
	if last := len(n.Axes) - 1; last > 0 && len(n.Axes) == len(axes) && !l.Within(n.Axes[last-1:last], shortScan) &&
		l.Walk(n.Axes[:last], l.Reduce(ir.ReductionOf(op), n.Value, l.Bool(true), n.Axes[last])) == Columns {
		n.Chunks.Across, n.Out.Shape, n.Subs, subs = true, swapLast(n.Out.Shape), swapLast(n.Subs), swapLast(subs)
	}
	return l.share(n, subs)
}

func swapLast(exprs []*ir.Expr) []*ir.Expr {
	swapped := slices.Clone(exprs)
	slices.Reverse(swapped[len(swapped)-2:])
	return swapped
}

// adoptScan makes a scan across columns the value of home, if n only copies it. The two could not share a nest.
func (b *builder) adoptScan(home *ir.Buffer, n *Node) bool {
	scan := b.block.Def(n.Value.Buffer)
	if scan == nil || !scan.Chunks.Across || scan.Out.Name != home.Name+scanSuffix || scan.Unit != n.Unit ||
		!slices.Equal(n.Value.Args, n.Subs) || !slices.Equal(scan.Out.Shape, home.Shape) || scan.Out.Type != home.Type {
		return false
	}
	scan.Out.Name, b.current[home] = home.Name, scan.Out
	maps.DeleteFunc(b.shared, func(_ sharedKey, value *ir.Buffer) bool { return value == scan.Out })
	return true
}

// chunkScan decides how many workgroups share each row of a scan, and adds the node that totals each chunk.
func (b *builder) chunkScan(n *Node) {
	batch, length := n.Axes[:len(n.Axes)-1], b.Points(n.Axes[len(n.Axes)-1:])
	across := n.Chunks.Across
	n.Chunks = Chunks{Count: b.Int(1), Size: length, Seed: b.Identity(n.Op, n.Value.Type), Across: across}
	count, tile := b.Int(1), ScanTile
	switch rows, fixed := b.Fixed(batch); {
	case b.options.Frugal && len(batch) > 0, across && b.Within(n.Axes, busyPoints):
	case across:
		count, tile = b.Between(b.Min(b.CeilQuo(b.Int(2*busyPoints), b.Max(b.Points(batch), b.Int(1))), b.Quo(length, b.Int(shortScan))), 1, columnChunks), 1
	case fixed && rows > 0:
		count = b.Between(b.Quo(length, b.Int(scanChunk)), 1, max(MaxPartials/rows, 1))
	}
	if count.IsInt(1) {
		return
	}
	reduction := ir.ReductionOf(n.Op)
	whole := b.Reduce(reduction, n.Value, b.Bool(true), n.Axes[len(batch)])
	size := b.Times(b.CeilQuo(length, b.Times(count, tile)), tile)
	part, chunk := b.chunkOf(whole, count, size)
	ranges := append([]ir.Range{chunk}, batch...)
	totals := b.Define(Temp(n.Out.Name+partsSuffix, n.Value.Type, ir.Extents(ranges)), ranges, part, n.Origin)
	totals.Partial = true
	b.block.Add(totals)
	own, _ := b.sharedRanges(true, []*ir.Expr{count, count})
	mine, other := b.Var(own[1].Index), b.Var(own[0].Index)
	seed := b.Reduce(reduction, b.Load(totals.Out, append([]*ir.Expr{other}, b.Vars(batch)...)...), b.Less(other, mine), own[0])
	n.Chunks = Chunks{mine.Var, count, size, seed, across}
}
