package distribute

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/simplify"
	"github.com/kiln/kiln/runtime/plan"
)

// reduce rewrites a reduction in place if one rank can evaluate it, and else as the result of an all-reduce.
func (sc *scope) reduce(e *ir.Expr) *ir.Expr {
	if sum := e.SparseSum(); sum != nil && sum.Transposed && sc.matrices[sum.Factor.Buffer] != nil {
		sc.errorf("%s is read across ranks: it is distributed over %s, and this sum runs down a column, whose entries every rank may hold; "+
			"sum along the rows of its transpose, which package sparse makes", sum.Factor.Buffer.Name, sc.n.Dim.Name)
		return sc.Const(e.Type, 0)
	}
	reads := sc.splitReads(e)
	var h *anchor
	if len(reads) == 0 && len(e.Free) == 0 {
		h = sc.spanningAnchor(e.Ranges())
	} else if !sc.near(sc.anchor, rowsUsing(reads, e.Bound...)) {
		if h = sc.readAnchor(e.Ranges(), e); h == nil && sc.overRows(e) != e {
			return sc.expr(sc.overRows(e))
		}
	}
	if h == nil {
		return sc.localReduce(e, nil)
	}
	key := guarded{e, sc.guardOf(e)}
	if sc.totals[key] == nil {
		if sc.totals[key] = sc.newTotal(key, h); sc.totals[key] == nil {
			return sc.Const(e.Type, 0)
		}
	}
	t := sc.totals[key]
	return t.value(each(t.box, func(r ir.Range) *ir.Expr { return sc.sub(sc.expr(sc.Var(r.Index)), r.Lo) }))
}

// localReduce rewrites e over the points that h gives this rank, or over all its points if h is nil.
func (sc *scope) localReduce(e *ir.Expr, h *anchor) *ir.Expr {
	reads := sc.splitReads(e)
	for _, r := range e.Ranges() {
		if m := sc.matrices[matrixOver(r, reads)]; m != nil {
			return sc.byParts(e, h, m, r.Index)
		}
	}
	return sc.rebuild(e, h, nil)
}

// rebuild rewrites e. If c is set, it visits only those entries of a matrix.
func (sc *scope) rebuild(e *ir.Expr, h *anchor, c *column) *ir.Expr {
	var ranges []ir.Range
	cond := sc.Bool(true)
	for _, r := range e.Ranges() {
		if c != nil && r.Index == c.index && r.IsStored() {
			hi := sc.stored(r.Hi, c)
			sc = sc.child()
			ranges = append(ranges, ir.Range{Index: sc.bindColumn(c).Index, Lo: r.Lo, Hi: hi})
			continue
		}
		lo, hi := sc.expr(r.Lo), sc.expr(r.Hi)
		sc = sc.child()
		switch {
		case c != nil && r.Index == c.index:
			ranges = append(ranges, sc.bindColumn(c))
			if !lo.IsInt(0) || sc.Canonical(hi) != sc.n {
				cond = sc.within(sc.values[r.Index], lo, hi)
			}
		case h != nil && r.Index == h.index && sc.visitsReplicated(e, r):
			// A replicated matrix's entries come in no order, so they are filtered.
			ranges, sc.anchor = append(ranges, sc.bind(r.Index, lo, hi, nil)), h
			cond = sc.within(sc.localRow(sc.expr(h.row)), sc.Int(0), sc.length)
		case h != nil && r.Index == h.index && e.Reduction.IsArg():
			// The index is the result, so it stays global.
			local := sc.bind(r.Index, lo, hi, h)
			offset := sc.sub(sc.start, h.shift)
			ranges = append(ranges, ir.Range{Index: sc.rename(r.Index), Lo: sc.add(local.Lo, offset), Hi: sc.add(local.Hi, offset)})
		default:
			ranges = append(ranges, sc.bind(r.Index, lo, hi, h))
		}
	}
	return sc.Reduce(e.Reduction, sc.under(e.Cond(), e.Body()), sc.and(cond, sc.expr(e.Cond())), ranges...)
}

// guarded is a reduction with the condition under which it is needed.
type guarded struct{ reduction, guard *ir.Expr }

// guardOf returns the conditions around e that every rank can test for itself, if e could fault without them.
func (sc *scope) guardOf(e *ir.Expr) *ir.Expr {
	guard := sc.Bool(true)
	for s := sc; s != nil; s = s.parent {
		if g := s.guard; g != nil && len(sc.splitReads(g)) == 0 && !slices.ContainsFunc(g.Free, func(v *ir.Var) bool { return !e.Uses(v) }) {
			guard = sc.and(g, guard)
		}
	}
	if sc.safe(e) {
		return sc.Bool(true)
	}
	return guard
}

// A total is a reduction over all ranks, tabulated for each point of the box of the indexes that it uses.
type total struct {
	box   []ir.Range
	value func(subs []*ir.Expr) *ir.Expr
}

var reductions = map[ir.Reduction]plan.Combine{
	ir.Sum: plan.CombineAdd, ir.Count: plan.CombineAdd, ir.Prod: plan.CombineMul, ir.Min: plan.CombineMin, ir.Max: plan.CombineMax,
	ir.Any: plan.CombineOr, ir.All: plan.CombineAnd, ir.ArgMin: plan.CombineMin, ir.ArgMax: plan.CombineMax,
}

// newTotal places the statements and the all-reduce for a reduction. It returns nil after reporting an error.
func (sc *scope) newTotal(key guarded, h *anchor) *total {
	e := key.reduction
	for _, load := range loads(e) {
		if slices.Contains(sc.carried, load.Buffer) {
			sc.errorf("this recurrence would need a message at each step: its %s over %s, which is distributed, reads %s; use a program's loop",
				e.Reduction, sc.n.Dim.Name, load.Buffer.Name)
			return nil
		}
	}
	box, guard, ok := sc.boxOf(e)
	if !ok {
		return nil
	}
	guard = sc.and(guard, key.guard)
	part := func(r ir.Reduction, body *ir.Expr, typ ir.Type) *ir.Buffer {
		return sc.tabulate(box, guard, sc.Reduce(r, body, e.Cond(), e.Ranges()...), h, typ)
	}
	text, how := e.Reduction.String()+" for "+sc.subject, reductions[e.Reduction]
	var totals []*ir.Buffer
	value := func(subs []*ir.Expr) *ir.Expr { return sc.Load(totals[len(totals)-1], subs...) }
	switch {
	case e.Reduction == ir.Mean:
		// The points are counted as floats, since all ranks together may have over 2^31.
		totals = sc.allReduce(text, share{part(ir.Sum, e.Body(), e.Type), plan.CombineAdd}, share{part(ir.Sum, sc.Float(e.Type, 1), e.Type), plan.CombineAdd})
		value = func(subs []*ir.Expr) *ir.Expr {
			return sc.Apply(ir.OpDiv, sc.Load(totals[0], subs...), sc.Load(totals[1], subs...))
		}
	case sc.mayOverflow(e):
		estimate := part(ir.Sum, sc.Convert(plan.F32, e.Body()), plan.F32)
		totals = sc.allReduce(text, share{part(e.Reduction, e.Body(), e.Type), how}, share{estimate, how})
		value = func(subs []*ir.Expr) *ir.Expr {
			return sc.Apply(ir.OpFits, sc.Load(totals[0], subs...), sc.Load(totals[1], subs...))
		}
	case e.Reduction.IsArg():
		best := map[ir.Reduction]ir.Reduction{ir.ArgMin: ir.Min, ir.ArgMax: ir.Max}[e.Reduction]
		totals = sc.allReduce(text, share{part(best, e.Body(), e.Body().Type), how}, share{part(e.Reduction, e.Body(), e.Type), plan.CombineWinner})
		if sc.mayWinAtMinusOne(e) {
			value = func(subs []*ir.Expr) *ir.Expr {
				at := sc.Load(totals[1], subs...)
				return sc.choose(sc.Apply(ir.OpEq, at, sc.Int(simplify.NoIndex)), sc.Int(-1), at)
			}
		}
	default:
		totals = sc.allReduce(text, share{part(e.Reduction, e.Body(), e.Type), how})
	}
	return &total{box, value}
}

// boxOf returns ranges, known from the dims, that cover the free indexes of e, and the condition that a point of them is wanted.
func (sc *scope) boxOf(e *ir.Expr) (box []ir.Range, wanted *ir.Expr, ok bool) {
	wanted = sc.Bool(true)
	for _, v := range e.Free {
		if sc.anchor != nil && sc.anchor.row.Uses(v) || sc.columnOf(sc.Var(v)) != nil {
			sc.errorf("%s is read across ranks: it is distributed over %s, and this %s over %[2]s differs for each %[4]s",
				sc.splitReads(e)[0].Buffer.Name, sc.n.Dim.Name, e.Reduction, v.Name)
			return nil, nil, false
		}
		r, isIndex := sc.ranges[v]
		if isIndex && r.Lo.OfDims() && r.Hi.OfDims() {
			box = append(box, r)
			continue
		}
		extent := axisOf(v, e)
		if !isIndex || extent == nil || r.IsStored() {
			sc.errorf("this %s over %s, which is distributed, depends on %s, whose range does not follow from the dims", e.Reduction, sc.n.Dim.Name, v.Name)
			return nil, nil, false
		}
		box = append(box, ir.Range{Index: v, Lo: sc.Int(0), Hi: extent})
		if r.Lo.OnHost() && r.Hi.OnHost() {
			wanted = sc.and(wanted, sc.within(sc.Var(v), r.Lo, r.Hi))
		}
	}
	return box, wanted, true
}

// axisOf returns the extent of an axis without a boundary that v subscripts alone under e, or nil.
func axisOf(v *ir.Var, e *ir.Expr) *ir.Expr {
	for _, load := range loads(e) {
		for axis, sub := range load.Args {
			if sub.Var == v && edgeOf(load.Buffer, axis) == ir.EdgeFault {
				return load.Buffer.Shape[axis]
			}
		}
	}
	return nil
}

// tabulate places a statement that stores this rank's part of the reduction e, as typ, for each point of box.
func (src *source) tabulate(box []ir.Range, guard, e *ir.Expr, h *anchor, typ ir.Type) *ir.Buffer {
	part := src.temp("part", typ, each(box, src.extent)...)
	src.place(func(d *draft) *ir.Stmt {
		d.shared = true
		return src.fill(part, ir.OpInvalid, func(subs []*ir.Expr) *ir.Expr {
			sc := d.root()
			for i, r := range box {
				sc.values[r.Index] = sc.add(subs[i], r.Lo)
			}
			if guard.IsBool(true) {
				return sc.as(typ, sc.partOf(e, h))
			}
			in := sc.child()
			in.guard = guard
			return sc.choose(sc.expr(guard), sc.as(typ, in.partOf(e, h)), sc.Const(typ, 0))
		})
	})
	return part
}

// mayWinAtMinusOne reports whether e is an argmin or argmax whose range may hold -1. Between ranks
// that means no points, so such a winner travels as simplify.NoIndex, which no range holds.
func (s *splitter) mayWinAtMinusOne(e *ir.Expr) bool {
	return e.Reduction.IsArg() && s.excess(s.Int(0), e.Ranges()[0].Lo, nil) > 0
}

// partOf is localReduce in the form that is sent. It multiplies extents where e only counts the points of a box.
func (sc *scope) partOf(e *ir.Expr, h *anchor) *ir.Expr {
	local := sc.localReduce(e, h)
	if sc.mayWinAtMinusOne(e) {
		some := sc.localReduce(sc.Reduce(ir.Any, sc.Bool(true), e.Cond(), e.Ranges()...), h)
		return sc.choose(sc.and(sc.Apply(ir.OpEq, local, sc.Int(-1)), some), sc.Int(simplify.NoIndex), local)
	}
	if local.Reduction != ir.Sum || !local.Type.IsFloat() || local.Body() != sc.Float(local.Type, 1) || !local.Cond().IsBool(true) ||
		slices.ContainsFunc(local.Args, func(arg *ir.Expr) bool { return arg.UsesAny(local.Bound) || arg.Op == ir.OpStored }) {
		return local
	}
	points := local.Body()
	for _, r := range local.Ranges() {
		points = sc.Apply(ir.OpMul, points, sc.Convert(local.Type, sc.extent(r)))
	}
	return points
}

// A share is one rank's part of a result, and the way to combine it with the others.
type share struct {
	part *ir.Buffer
	how  plan.Combine
}

// allReduce places an all-reduce of shares and returns the buffers that take the results.
func (src *source) allReduce(text string, shares ...share) []*ir.Buffer {
	comm := &ir.Communicate{Comm: plan.Comm{Op: plan.AllReduce}, Text: text}
	for _, s := range shares {
		comm.Comm.Combines = append(comm.Comm.Combines, s.how)
		comm.Reads = append(comm.Reads, s.part)
		comm.Writes = append(comm.Writes, src.temp("total", s.part.Type, s.part.Shape...))
	}
	src.run(step{comm: comm})
	return comm.Writes
}
