package distribute

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A source is one statement or loop condition of the spec, from which several statements may come.
type source struct {
	*block
	rule *ir.Rule
	pos  ir.Pos
	// name starts the names of the temps that it needs, and subject stands for it in messages.
	name, subject string
	totals        map[guarded]*total
	// carried has the targets of a recurrence, which change while it runs.
	carried []*ir.Buffer
}

func (b *block) newSource(rule *ir.Rule, pos ir.Pos, name, subject string) *source {
	return &source{block: b, rule: rule, pos: pos, name: name, subject: subject, totals: map[guarded]*total{}}
}

func (src *source) errorf(format string, args ...any) { src.errs.Addf(src.pos, format, args...) }

func (src *source) temp(word string, typ ir.Type, shape ...*ir.Expr) *ir.Buffer {
	return src.newBuffer(src.name+"."+word, plan.Temp, typ, shape...)
}

// step returns stmt as a step of the source's rule.
func (src *source) step(stmt *ir.Stmt) step {
	stmt.Pos = src.pos
	return step{rule: src.rule, stmt: stmt}
}

func (b *block) statement(rule *ir.Rule, stmt *ir.Stmt) {
	src := b.newSource(rule, stmt.Pos, stmt.Target.Name, stmt.Target.Name)
	stmt = b.statementOverRows(stmt)
	b.learn(stmt.Ranges, operands(stmt)...)
	if b.blocks[stmt.Target] != nil {
		src.assignBlock(stmt)
	} else if h := src.accumulationAnchor(stmt); h != nil {
		src.accumulate(stmt, h)
	} else {
		src.place(func(d *draft) *ir.Stmt { return d.statement(stmt, stmt.Target, nil) })
	}
}

// assignBlock places a statement whose target is split. Each rank writes its own rows.
func (src *source) assignBlock(stmt *ir.Stmt) {
	h := src.writtenAnchor(stmt)
	build := func(d *draft) *ir.Stmt {
		local := d.statement(stmt, stmt.Target, h)
		src.writeBlock(local, stmt, h)
		if h.index != nil {
			d.rows = slices.Index(ir.Indexes(stmt.Ranges), h.index)
		}
		return local
	}
	src.place(build)
	src.forgetGhosts(stmt.Target)
	if h.index == nil {
		// No rank owns a point before its row is known, so the row itself can read no block.
		src.newDraft().root().checkReplicated(stmt)
	}
}

// writeBlock has local, which is stmt rewritten, write this rank's block of the target.
func (s *splitter) writeBlock(local, stmt *ir.Stmt, h *anchor) {
	row := local.Subs[0]
	local.Target, local.Subs[0] = s.blocks[stmt.Target], s.localRow(row)
	switch {
	case h.index != nil:
	case len(s.splitReads(stmt.Cond)) > 0:
		local.Cond = s.and(s.notForeign(row), local.Cond)
	default:
		local.Cond = s.and(local.Cond, s.notForeign(row))
	}
}

// checkReplicated reports reads of split buffers in the row that stmt writes.
func (sc *scope) checkReplicated(stmt *ir.Stmt) {
	sc.subject = "the row that is written in " + stmt.Target.Name
	for _, r := range stmt.Ranges {
		sc.rename(r.Index)
	}
	sc.under(stmt.Cond, stmt.Subs[0])
}

// statement rewrites stmt to write target, at the points that h gives this rank.
func (d *draft) statement(stmt *ir.Stmt, target *ir.Buffer, h *anchor) *ir.Stmt {
	sc := d.root()
	sc.anchor = h
	guarded := func(e *ir.Expr) *ir.Expr { return sc.under(stmt.Cond, e) }
	ranges := each(stmt.Ranges, func(r ir.Range) ir.Range { return sc.bind(r.Index, r.Lo, r.Hi, h) })
	d.own = ranges
	return &ir.Stmt{Target: target, Op: stmt.Op, Ranges: ranges, Cond: sc.expr(stmt.Cond), Subs: each(stmt.Subs, guarded), Value: guarded(stmt.Value)}
}

// accumulationAnchor returns nil unless stmt accumulates over the split dim.
func (src *source) accumulationAnchor(stmt *ir.Stmt) *anchor {
	if stmt.Op == ir.OpInvalid {
		return nil
	}
	spansTarget := slices.ContainsFunc(stmt.Target.Shape, func(extent *ir.Expr) bool { return extent == src.n })
	if len(src.splitReads(operands(stmt)...)) == 0 && !spansTarget {
		return src.spanningAnchor(stmt.Ranges)
	}
	return src.readAnchor(stmt.Ranges, operands(stmt)...)
}

var accumulations = map[ir.Op]plan.Combine{
	ir.OpAdd: plan.CombineAdd, ir.OpSub: plan.CombineAdd, ir.OpMul: plan.CombineMul, ir.OpMin: plan.CombineMin,
	ir.OpMax: plan.CombineMax, ir.OpAnd: plan.CombineAnd, ir.OpOr: plan.CombineOr, ir.OpXor: plan.CombineXor,
}

// accumulate places an accumulation over the split dim into a replicated buffer. Each rank starts from the
// identity and in the value type, so that the stored value counts once and a narrow target is rounded once.
func (src *source) accumulate(stmt *ir.Stmt, h *anchor) {
	how, typ := accumulations[stmt.Op], stmt.Target.Type.Value()
	part := src.temp("part", typ, stmt.Target.Shape...)
	src.run(src.step(src.fill(part, ir.OpInvalid, func([]*ir.Expr) *ir.Expr { return src.identity(how, typ) })))
	src.place(func(d *draft) *ir.Stmt {
		d.shared = true
		local := d.statement(stmt, part, h)
		if local.Op == ir.OpSub {
			local.Op = ir.OpAdd
		}
		return local
	})
	sum := src.allReduce("accumulation into "+src.subject, share{part, how})[0]
	src.run(src.step(src.fill(stmt.Target, stmt.Op, func(subs []*ir.Expr) *ir.Expr { return src.Load(sum, subs...) })))
}
