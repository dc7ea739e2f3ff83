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

// matrixAt returns the csr buffer that one of reads reads at the column index, or nil.
func matrixAt(index *ir.Var, reads []*ir.Expr) *ir.Buffer {
	if at := slices.IndexFunc(reads, func(e *ir.Expr) bool { return readsColumn(e, index) }); at >= 0 {
		return reads[at].Buffer
	}
	return nil
}

// sparseSum rewrites e, whose index runs over the entries of a row of m.
func (sc *scope) sparseSum(e *ir.Expr, h *anchor, m *matrix, index *ir.Var) *ir.Expr {
	inner := sc.rebuild(e, h, &column{matrix: m, index: index})
	if sc.hoisting && sc.parent == nil {
		inner = sc.early(inner)
	}
	return sc.Apply(ir.OpAdd, inner, sc.rebuild(e, h, &column{matrix: m, index: index, isOuter: true}))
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
		return sc.refuse(e)
	case c.isOuter:
		return sc.Load(m.outer, subs[0], c.local)
	}
	return sc.Load(m.inner, subs[0], c.local)
}
