package check

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// parallel adds a statement for each target. Where one would read what an earlier one has assigned, it gets the values from before.
func (s *statement) parallel(ranges map[*index]ir.Range) {
	var stmts []*ir.Stmt
	for i, t := range s.targets {
		over, renaming := s.indexAxes(t.axes, false, s.pos)
		kept := s.indexValues(over)
		for _, x := range union(t.indexes, s.indexes) {
			r := ranges[x]
			if t.defines {
				r.Hi = s.tempExtent(r.Hi)
			}
			if i > 0 {
				r.Index = renaming.fresh(r.Index)
			}
			over = append(over, r)
		}
		stmts = append(stmts, s.lower(t, kept, over, renaming))
	}
	s.inspect(s.pos, stmts...)
	assigned, copies := map[*ir.Buffer]bool{}, map[*ir.Buffer]*ir.Buffer{}
	for i, stmt := range stmts {
		if i > 0 && !s.computeEarly(stmt, assigned) {
			s.readCopies(stmt, assigned, copies)
		}
		assigned[stmt.Target] = true
	}
	s.block.stmts = append(s.block.stmts, stmts...)
}

// computeEarly stores stmt's values in a temp before any target is assigned, if they have fewer axes than an assigned
// buffer that they read. So a swap of two rows copies one row.
func (s *statement) computeEarly(stmt *ir.Stmt, assigned map[*ir.Buffer]bool) bool {
	isAssigned := func(b *ir.Buffer) bool { return assigned[b] }
	smaller := slices.ContainsFunc(s.loads(isAssigned, stmt.Value), func(load *ir.Expr) bool { return len(load.Args) > len(stmt.Ranges) })
	shaped := !slices.ContainsFunc(stmt.Ranges, func(r ir.Range) bool { return !r.Lo.IsInt(0) || !r.Hi.OfDims() })
	if !smaller || !shaped || !stmt.Cond.IsBool(true) || len(s.loads(isAssigned, stmt.Subs...)) > 0 {
		return false
	}
	early, renaming := &ir.Stmt{Pos: stmt.Pos, Cond: stmt.Cond}, s.newRenaming(s.pos)
	var shape []*ir.Expr
	for _, r := range stmt.Ranges {
		r.Index, r.Hi = renaming.fresh(r.Index), s.tempExtent(r.Hi)
		early.Ranges, shape = append(early.Ranges, r), append(shape, r.Hi)
	}
	early.Target = s.newTemp(stmt.Target.Name+".next", s.pos, stmt.Value.Type, shape).array.buffer
	early.Subs, early.Value = s.indexValues(early.Ranges), renaming.rename(stmt.Value)
	stmt.Value = s.exprs.Load(early.Target, s.indexValues(stmt.Ranges)...)
	s.block.stmts = append(s.block.stmts, early)
	return true
}

// readCopies makes stmt read a copy of each assigned buffer, and adds the statements for the copies that are missing.
func (s *statement) readCopies(stmt *ir.Stmt, assigned map[*ir.Buffer]bool, copies map[*ir.Buffer]*ir.Buffer) {
	renaming := s.newRenaming(s.pos)
	for _, load := range s.loads(func(b *ir.Buffer) bool { return assigned[b] }, operandsOf(stmt)...) {
		b := load.Buffer
		if copies[b] == nil {
			temp := s.newTemp(b.Name+".old", s.pos, b.Type, b.Shape)
			copies[b], temp.array.buffer.Boundary = temp.array.buffer, b.Boundary
			s.emit(s.pos, s.assignWhole(s.pos, temp, s.owners[b].value.expr))
		}
		renaming.buffers[b] = copies[b]
	}
	stmt.Subs, stmt.Value, stmt.Cond = renaming.renameAll(stmt.Subs), renaming.rename(stmt.Value), renaming.rename(stmt.Cond)
}
