package distribute

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A stride is a range whose index moves a row by a constant step of more than 1. Written as a range of
// the rows themselves, with a condition, it has an anchor:
//
//	sum(x[2*k+1] for k in K)    is    sum(x[i] for i in range(1, 2*K) if (i-1) % 2 == 0)
type stride struct {
	at   int // among the ranges
	rows ir.Range
	// onStep holds of the rows that are visited.
	onStep *ir.Expr
	// images is for substitute.
	images      map[*ir.Expr]*ir.Expr
	first, step *ir.Expr
}

// findStride looks for a range that moves the first of rows by a stride. The result rewrites all of rows that move with it.
func (s *splitter) findStride(ranges []ir.Range, rows []*ir.Expr) *stride {
	for at, r := range ranges {
		if len(rows) == 0 || r.IsStored() {
			continue
		}
		step, _ := s.slope(rows[0], r.Index)
		if step <= 1 {
			continue
		}
		index := s.NewVar(r.Index.Name, plan.I32)
		d := &stride{at: at, first: s.hostPart(rows[0]), step: s.Int(step)}
		row := func(k *ir.Expr) *ir.Expr { return s.add(s.Apply(ir.OpMul, k, d.step), d.first) }
		moved := s.sub(s.Var(index), d.first)
		d.rows = ir.Range{Index: index, Lo: row(r.Lo), Hi: s.add(row(r.Hi), s.Int(1-step))}
		d.onStep = s.Apply(ir.OpEq, s.Apply(ir.OpRem, moved, d.step), s.Int(0))
		d.images = map[*ir.Expr]*ir.Expr{s.Var(r.Index): s.Apply(ir.OpDiv, moved, d.step)}
		for _, row := range rows {
			if slope, rest := s.slope(row, r.Index); slope == step {
				d.images[row] = s.add(moved, rest)
			}
		}
		return d
	}
	return nil
}

// slope writes e as slope*index + rest, or returns 0.
func (s *splitter) slope(e *ir.Expr, index *ir.Var) (slope int64, rest *ir.Expr) {
	if e.Type != plan.I32 {
		return 0, nil
	}
	factor, others, linear := s.Poly(e).Linear(s.Var(index))
	slope, constant := factor.Const()
	if rest = s.FromPoly(others); !linear || !constant || rest.Uses(index) {
		return 0, nil
	}
	return slope, rest
}

// restride returns ranges with the stride's rows in place of its range.
func (s *splitter) restride(d *stride, ranges []ir.Range) []ir.Range {
	ranges = each(ranges, func(r ir.Range) ir.Range {
		return ir.Range{Index: r.Index, Lo: s.substitute(r.Lo, d.images), Hi: s.substitute(r.Hi, d.images)}
	})
	ranges[d.at] = d.rows
	return ranges
}

// overRows returns the reduction e with a stride written as its rows, or e itself if it has none.
func (s *splitter) overRows(e *ir.Expr) *ir.Expr {
	if s.unstrided[e] != nil {
		return s.unstrided[e]
	}
	result := e
	if d := s.findStride(e.Ranges(), rowsUsing(s.splitReads(e), e.Bound...)); d != nil {
		result = s.Reduce(e.Reduction, s.substitute(e.Body(), d.images), s.and(d.onStep, s.substitute(e.Cond(), d.images)), s.restride(d, e.Ranges())...)
		s.unstrided[result] = result
		if s.learn(nil, result); e.Reduction.IsArg() {
			// A winning row of -1 would pass for none.
			none := s.Apply(ir.OpEq, result, s.Int(-1))
			if s.mayWinAtMinusOne(result) {
				none = s.and(none, s.not(s.Reduce(ir.Any, s.Bool(true), result.Cond(), result.Ranges()...)))
			}
			result = s.choose(none, s.Int(-1), s.Apply(ir.OpDiv, s.sub(result, d.first), d.step))
		}
	}
	s.unstrided[e] = result
	return result
}

// statementOverRows is overRows for a statement that writes split rows by a stride, or accumulates what it reads so.
func (s *splitter) statementOverRows(stmt *ir.Stmt) *ir.Stmt {
	rows := rowsUsing(s.splitReads(operands(stmt)...), ir.Indexes(stmt.Ranges)...)
	if s.blocks[stmt.Target] != nil {
		rows = slices.Insert(rows, 0, stmt.Subs[0])
	} else if stmt.Op == ir.OpInvalid {
		return stmt
	}
	d := s.findStride(stmt.Ranges, rows)
	if d == nil {
		return stmt
	}
	image := func(e *ir.Expr) *ir.Expr { return s.substitute(e, d.images) }
	changed := *stmt
	changed.Ranges, changed.Subs = s.restride(d, stmt.Ranges), each(stmt.Subs, image)
	changed.Value, changed.Cond = image(stmt.Value), s.and(d.onStep, image(stmt.Cond))
	return &changed
}
