package distribute

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// An anchor is the row whose owner evaluates a point. Rows before the split
// dim count as the first rank's, and rows after it as the last rank's.
type anchor struct {
	row *ir.Expr
	// index is set if row is index + shift, so that a rank can visit its own points alone.
	index *ir.Var
	shift *ir.Expr
	// overhang is how far row can lie outside the split dim.
	overhang reach
}

// A reach is a number of rows on each side of something.
type reach struct{ before, after int64 }

func (r reach) bounded() bool       { return r.before < unbounded && r.after < unbounded }
func (r reach) union(q reach) reach { return reach{max(r.before, q.before), max(r.after, q.after)} }

// distance returns how far row can lie from h.
func (s *splitter) distance(h *anchor, row *ir.Expr) reach {
	if h == nil {
		return reach{unbounded, unbounded}
	}
	return reach{s.excess(h.row, row, h.row.Free), s.excess(row, h.row, h.row.Free)}
}

func (s *splitter) shifted(r ir.Range, shift *ir.Expr) *anchor {
	r = covering(r)
	overhang := reach{s.excess(s.Int(0), s.add(r.Lo, shift), nil), s.excess(s.add(r.Hi, shift), s.n, nil)}
	return &anchor{s.add(s.Var(r.Index), shift), r.Index, shift, overhang}
}

// hostPart returns the terms of an i32 expression that the host knows.
func (s *splitter) hostPart(e *ir.Expr) *ir.Expr {
	if e.Type != plan.I32 {
		return s.Int(0)
	}
	return s.FromPoly(slices.DeleteFunc(slices.Clone(s.Poly(e)), func(term ir.Term) bool {
		return slices.ContainsFunc(term.Atoms, func(atom *ir.Expr) bool { return !atom.OnHost() })
	}))
}

// writtenAnchor returns the anchor of a statement whose target is split: the row that it writes.
func (s *splitter) writtenAnchor(stmt *ir.Stmt) *anchor {
	row := stmt.Subs[0]
	for _, r := range stmt.Ranges {
		if h := s.shifted(r, s.hostPart(row)); row.Type == plan.I32 && h.row == s.Canonical(row) {
			return h
		}
	}
	return &anchor{row: row}
}

// readAnchor picks the index by which to share out the points of a reduction or an accumulation. The
// split reads under roots that move with that index must stay near it. It returns nil if no index will do.
func (s *splitter) readAnchor(ranges []ir.Range, roots ...*ir.Expr) *anchor {
	reads := s.splitReads(roots...)
	for _, r := range ranges {
		rows := rowsUsing(reads, r.Index)
		if len(rows) == 0 || s.blocks[matrixOver(r, reads)] != nil {
			continue
		}
		for _, shift := range []*ir.Expr{s.Int(0), s.hostPart(rows[0])} {
			if h := s.shifted(r, shift); s.near(h, rows) {
				return h
			}
		}
	}
	return nil
}

// spanningAnchor shares out points that read no split buffer, if an index runs over the split dim.
func (s *splitter) spanningAnchor(ranges []ir.Range) *anchor {
	for _, r := range ranges {
		if r.Lo.IsInt(0) && s.Canonical(r.Hi) == s.n {
			return s.shifted(r, s.Int(0))
		}
	}
	return nil
}

// rowsUsing returns those first subscripts of reads that depend on one of vars.
func rowsUsing(reads []*ir.Expr, vars ...*ir.Var) (rows []*ir.Expr) {
	for _, read := range reads {
		if read.Args[0].UsesAny(vars) {
			rows = append(rows, read.Args[0])
		}
	}
	return rows
}

func (s *splitter) near(h *anchor, rows []*ir.Expr) bool {
	return !slices.ContainsFunc(rows, func(row *ir.Expr) bool { return !s.distance(h, row).bounded() })
}

// clip returns those of the rows from lo to hi that are this rank's, counted from the start of its block.
func (s *splitter) clip(lo, hi *ir.Expr, overhang reach) (from, to *ir.Expr) {
	from, to = s.Int(0), s.length
	if v, ok := lo.Int(); !ok || v > 0 {
		from = s.Apply(ir.OpMax, s.sub(lo, s.start), from)
	}
	if s.excess(s.n, hi, nil) > 0 {
		to = s.Apply(ir.OpMin, s.sub(hi, s.start), to)
	}
	if overhang.before > 0 {
		from = s.choose(s.Apply(ir.OpEq, s.rank, s.Int(0)), s.sub(lo, s.start), from)
	}
	if overhang.after > 0 {
		to = s.choose(s.Apply(ir.OpEq, s.add(s.rank, s.Int(1)), s.ranks), s.sub(hi, s.start), to)
	}
	return from, to
}

// localRow numbers a row of any integer type from the start of this rank's block.
func (s *splitter) localRow(row *ir.Expr) *ir.Expr {
	if row.Type == plan.I32 {
		return s.sub(row, s.start)
	}
	return s.Apply(ir.OpSub, row, s.as(row.Type, s.start))
}

// notForeign reports whether a row is this rank's or nobody's. A write to nobody's row must still fault.
func (s *splitter) notForeign(row *ir.Expr) *ir.Expr {
	in := func(lo, hi *ir.Expr) *ir.Expr { return s.within(row, s.as(row.Type, lo), s.as(row.Type, hi)) }
	return s.Apply(ir.OpLogicalOr, in(s.start, s.add(s.start, s.length)), s.not(in(s.Int(0), s.n)))
}
