package distribute

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A matrix is a rank's rows of a square csr buffer, in two parts. A sum over a row is then the sum of
// two plain sums, neither of which tests its columns, and the first can run while the ghosts travel:
//
//	sum(A[i, j] * p[j] for j)  =  sum(A[l, j] * p[j] for j) + sum(A.outer[l, g] * p.ghost[g] for g)
type matrix struct {
	inner, outer *ir.Buffer
	columns      *ir.Buffer // the global number of each of outer's columns
	halo         *halo
}

func (s *splitter) newMatrix(inner *ir.Buffer) *matrix {
	name := inner.Name
	ghosts := s.hiddenDim(name + ".ghosts")
	inner.Shape[1] = s.length
	m := &matrix{
		inner:   inner,
		outer:   s.newBuffer(name+".outer", plan.In, inner.Type, s.length, ghosts),
		columns: s.newBuffer(name+".columns", plan.Hidden, plan.I32, ghosts),
	}
	m.outer.Entries = s.hiddenDim(name + ".outer.entries").Dim
	m.halo = s.newHalo(name, ghosts, "the columns of "+name,
		plan.Halo{Matrix: name, Outer: m.outer.Name, Ghosts: s.dimIndex(ghosts), Columns: m.columns.Name})
	return m
}

// A column is the index of a sum over one part of a matrix's row.
type column struct {
	*matrix
	index   *ir.Var
	isOuter bool
	local   *ir.Expr // the index as that part numbers it
}

// readsColumn reports whether e reads a csr buffer, off its diagonal, at the column index.
func readsColumn(e *ir.Expr, index *ir.Var) bool {
	return e.Op == ir.OpLoad && e.Buffer.Entries != nil && e.Args[1].Var == index && e.Args[0] != e.Args[1]
}

// matrixOver returns the csr buffer along whose row r runs, as a stored range or as the column of one of reads, or nil.
func matrixOver(r ir.Range, reads []*ir.Expr) *ir.Buffer {
	if r.IsStored() {
		return r.Hi.Buffer
	}
	if at := slices.IndexFunc(reads, func(e *ir.Expr) bool { return readsColumn(e, r.Index) }); at >= 0 {
		return reads[at].Buffer
	}
	return nil
}

// visitsReplicated reports whether the range r of e visits only the entries of a replicated matrix.
func (s *splitter) visitsReplicated(e *ir.Expr, r ir.Range) bool {
	if sum := e.SparseSum(); sum != nil && sum.Over == r && sum.Transposed {
		return s.blocks[sum.Factor.Buffer] == nil
	}
	return matrixOver(r, loads(e)) != nil
}

// covering returns a plain range that holds all values of r's index.
func covering(r ir.Range) ir.Range {
	if r.IsStored() {
		r.Hi = r.Hi.Buffer.Shape[1]
	}
	return r
}

// stored rewrites the Hi of a stored range. For a square matrix, c says which part it visits.
func (sc *scope) stored(e *ir.Expr, c *column) *ir.Expr {
	b, row := e.Buffer, sc.expr(e.Args[0])
	switch {
	case sc.blocks[b] == nil:
		return sc.Stored(b, row)
	case sc.distance(sc.anchor, e.Args[0]) != reach{}:
		return sc.refuse(e)
	case c == nil && sc.matrices[b] != nil:
		sc.errorf("%s is distributed over %s, and a reduction can run along only one row of a square csr buffer; nest two reductions", b.Name, sc.n.Dim.Name)
	case c != nil && c.isOuter:
		return sc.Stored(c.outer, sc.localRow(row))
	}
	return sc.Stored(sc.blocks[b], sc.localRow(row))
}

// byParts rewrites the reduction e, whose index runs over the entries of a row of m.
func (sc *scope) byParts(e *ir.Expr, h *anchor, m *matrix, index *ir.Var) *ir.Expr {
	parts := func(r ir.Reduction, body *ir.Expr) (inner, outer *ir.Expr) {
		whole := sc.Reduce(r, body, e.Cond(), e.Ranges()...)
		if inner = sc.rebuild(whole, h, &column{matrix: m, index: index}); sc.hoisting && sc.parent == nil {
			inner = sc.early(inner)
		}
		return inner, sc.rebuild(whole, h, &column{matrix: m, index: index, isOuter: true})
	}
	joined := func(r ir.Reduction, body *ir.Expr) *ir.Expr {
		inner, outer := parts(r, body)
		return sc.Apply(r.Op(), inner, outer)
	}
	if e.Reduction == ir.Mean {
		return sc.Apply(ir.OpDiv, joined(ir.Sum, e.Body()), joined(ir.Sum, sc.Float(e.Type, 1)))
	}
	if !e.Reduction.IsArg() {
		return joined(e.Reduction, e.Body())
	}
	// Each part numbers its columns in their global order, so its winner is its lowest.
	innerAt, outerAt := parts(e.Reduction, e.Body())
	inner, outer := parts(ir.ReductionOf(e.Reduction.Op()), e.Body())
	none := sc.Int(-1)
	innerEmpty, outerEmpty := sc.Apply(ir.OpEq, innerAt, none), sc.Apply(ir.OpEq, outerAt, none)
	own, foreign := sc.add(innerAt, sc.start), sc.Load(m.columns, outerAt)
	winner := sc.choose(sc.beats(e.Reduction, inner, outer), own, sc.choose(sc.beats(e.Reduction, outer, inner), foreign, sc.Apply(ir.OpMin, own, foreign)))
	return sc.choose(outerEmpty, sc.choose(innerEmpty, none, own), sc.choose(innerEmpty, foreign, winner))
}

// beats returns whether x strictly wins over y in an argmin or an argmax. NaN wins.
func (b builder) beats(r ir.Reduction, x, y *ir.Expr) *ir.Expr {
	wins := b.less(x, y)
	if r == ir.ArgMax {
		wins = b.less(y, x)
	}
	if x.Type.IsFloat() {
		wins = b.Apply(ir.OpLogicalOr, wins, b.and(b.Apply(ir.OpIsNaN, x), b.not(b.Apply(ir.OpIsNaN, y))))
	}
	return wins
}

// early moves e, a rewritten expression of the statement's indexes, to a statement that runs while the ghosts travel.
func (d *draft) early(e *ir.Expr) *ir.Expr {
	box := slices.DeleteFunc(slices.Clone(d.own), func(r ir.Range) bool { return !e.Uses(r.Index) })
	if d.awaits(e) || len(box) < len(e.Free) || slices.ContainsFunc(box, func(r ir.Range) bool { return !r.Lo.OfDims() || !r.Hi.OfDims() }) {
		return e
	}
	temp := d.temp("inner", e.Type, each(box, d.extent)...)
	d.hoisted = append(d.hoisted, d.step(d.fill(temp, ir.OpInvalid, func(subs []*ir.Expr) *ir.Expr {
		with := map[*ir.Expr]*ir.Expr{}
		for i, r := range box {
			with[d.Var(r.Index)] = d.add(subs[i], r.Lo)
		}
		return d.substitute(e, with)
	})))
	return d.Load(temp, each(box, func(r ir.Range) *ir.Expr { return d.sub(d.Var(r.Index), r.Lo) })...)
}

// awaits reports whether e reads ghosts that have yet to arrive.
func (d *draft) awaits(e *ir.Expr) bool {
	return slices.ContainsFunc(loads(e), func(load *ir.Expr) bool {
		return slices.ContainsFunc(d.needed, func(x *exchange) bool { return x.ghosts == load.Buffer })
	})
}

func (sc *scope) bindColumn(c *column) ir.Range {
	r := ir.Range{Index: sc.rename(c.index), Lo: sc.Int(0), Hi: sc.length}
	sc.column, c.local = c, sc.Var(r.Index)
	sc.values[c.index] = sc.add(c.local, sc.start)
	if c.isOuter {
		r.Hi, sc.values[c.index] = c.halo.ghosts, sc.Load(c.columns, c.local)
	}
	return r
}

// columnOf returns the column of which sub is the index, or nil.
func (sc *scope) columnOf(sub *ir.Expr) *column {
	for ; sc != nil; sc = sc.parent {
		if sc.column != nil && sc.column.index == sub.Var {
			return sc.column
		}
	}
	return nil
}

// gather reads the split buffer b in the row that a column names.
func (sc *scope) gather(c *column, b *ir.Buffer, subs []*ir.Expr) *ir.Expr {
	if c.isOuter {
		return sc.Load(sc.ghostsOf(b, c.halo), withRows(c.local, subs)...)
	}
	return sc.Load(sc.blocks[b], withRows(c.local, subs)...)
}

// entry rewrites the read e of a split csr buffer. The row in subs is local and the column global.
func (sc *scope) entry(e *ir.Expr, subs []*ir.Expr) *ir.Expr {
	block, m, c := sc.blocks[e.Buffer], sc.matrices[e.Buffer], sc.columnOf(e.Args[1])
	switch diagonal := e.Args[0] == e.Args[1]; {
	case diagonal && m != nil:
		return sc.Load(block, subs[0], subs[0])
	case diagonal:
		// The block keeps its global columns, so this is no longer its diagonal.
		j := sc.Var(sc.NewVar("j", plan.I32))
		return sc.Reduce(ir.Sum, sc.Load(block, subs[0], j), sc.Apply(ir.OpEq, j, subs[1]), ir.Range{Index: j.Var, Lo: sc.Int(0), Hi: block.Shape[1]})
	case m == nil && c == nil:
		return sc.Load(block, subs...)
	case c == nil || c.matrix != m:
		sc.errorf("%s is read across ranks: it is distributed over %s, and its column here is not one that its own entries give", e.Buffer.Name, sc.n.Dim.Name)
		return sc.Const(e.Type, 0)
	case c.isOuter:
		return sc.Load(m.outer, subs[0], c.local)
	}
	return sc.Load(m.inner, subs[0], c.local)
}
