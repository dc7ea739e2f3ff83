package distribute

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// along places a recurrence or a function of rows. Each of its rows must lie within one rank, or be replicated.
func (b *block) along(rule *ir.Rule, group []*ir.Stmt) {
	first := group[0]
	src := b.newSource(rule, first.Pos, first.Target.Name, first.Target.Name)
	for _, stmt := range group {
		b.learn(stmt.Ranges, operands(stmt)...)
		src.carried = append(src.carried, stmt.Target)
	}
	if !src.staysInRanks(group) {
		return
	}
	var h *anchor
	if b.blocks[first.Target] != nil {
		h = b.writtenAnchor(first)
	}
	// The statements cannot be cut into inner and outer rows, so their halos arrive first.
	d := src.newDraft()
	d.group(group, h)
	d.surveying = false
	for _, reached := range d.reached {
		d.bandOf(reached, d.reaches[reached])
	}
	steps := d.group(group, h)
	if len(d.needed) > 0 {
		start, finish := src.communicate(d.needed)
		steps = slices.Concat(start, []step{finish}, steps)
		src.current = append(src.current, d.needed...)
	}
	src.run(steps...)
	for _, stmt := range group {
		src.forgetGhosts(stmt.Target)
	}
	if h != nil && h.index == nil {
		src.newDraft().root().checkReplicated(first)
	}
}

// staysInRanks reports an error unless the rows of a group lie across the split dim, and its targets are split alike.
func (src *source) staysInRanks(group []*ir.Stmt) bool {
	first, along, dim := group[0], group[0].Along, src.n.Dim.Name
	what := along.Kind.String()
	if along.Kind.IsRecurrence() {
		what = "recurrence"
	}
	for _, stmt := range group {
		split := src.blocks[stmt.Target] != nil
		readsAlong := slices.ContainsFunc(src.splitReads(operands(stmt)...), func(read *ir.Expr) bool {
			return read.Args[0].Uses(along.Index)
		})
		switch {
		case readsAlong || split && stmt.Subs[0].Uses(along.Index):
			src.errorf("this %s runs along %s, which is distributed, so it would cross ranks; it can run only along another axis", what, dim)
		case split != (src.blocks[first.Target] != nil) || split && stmt.Subs[0] != first.Subs[0]:
			src.errorf("this %s assigns %s and %s together, so both must be replicated, or written in the same row of %s, which is distributed",
				what, first.Target.Name, stmt.Target.Name, dim)
		default:
			continue
		}
		return false
	}
	return true
}

// group rewrites statements that share an Along, at the points that h gives this rank.
func (d *draft) group(group []*ir.Stmt, h *anchor) []step {
	sc, first := d.root(), group[0]
	sc.anchor = h
	ranges := each(first.Ranges, func(r ir.Range) ir.Range { return sc.bind(r.Index, r.Lo, r.Hi, h) })
	along := &ir.Along{Kind: first.Along.Kind, Index: sc.values[first.Along.Index].Var}
	guarded := func(e *ir.Expr) *ir.Expr { return sc.under(first.Cond, e) }
	return each(group, func(stmt *ir.Stmt) step {
		local := &ir.Stmt{
			Target: stmt.Target, Subs: each(stmt.Subs, guarded), Op: stmt.Op, Value: guarded(stmt.Value), Ranges: ranges, Cond: sc.expr(first.Cond), Along: along,
		}
		if h != nil {
			d.writeBlock(local, stmt, h)
		}
		return d.step(local)
	})
}
