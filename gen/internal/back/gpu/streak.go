package gpu

import (
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

// A streak is an invocation's latest terms of a scatter that all went to one element, combined in registers.
type streak struct {
	op                  ir.Op
	index, value, terms *lower.Cell
}

// streakTerms bounds a streak, and so the error of its sum.
const streakTerms = 256

func (p *nestEmitter) newStreak(member *flow.Node) *streak {
	return &streak{member.Op, p.Cell("held", p.Int(0)), p.Cell("streak", p.Identity(member.Op, member.Out.Type)), p.Cell("terms", p.Int(0))}
}

// coalesce takes a write into a streak, and returns the write of the streak that this ends.
func (p *nestEmitter) coalesce(s *streak, w lower.Write) lower.Write {
	joins := p.And(p.Eq(w.Index, s.index.Value), p.Apply(ir.OpLt, s.terms.Value, p.Int(streakTerms)))
	ended := p.writeOf(s)
	ended.If = p.And(w.If, p.Not(joins), ended.If)
	s.index.Value = p.Select(w.If, w.Index, s.index.Value)
	s.value.Value = p.Select(w.If, p.Select(joins, p.Apply(s.op, s.value.Value, w.Value), w.Value), s.value.Value)
	s.terms.Value = p.Select(w.If, p.Select(joins, p.Plus(s.terms.Value, 1), p.Int(1)), s.terms.Value)
	return ended
}

// endStreak returns the write of the last streak.
func (p *nestEmitter) endStreak(s *streak) lower.Write {
	p.Drop(s.index, s.value, s.terms)
	return p.writeOf(s)
}

func (p *nestEmitter) writeOf(s *streak) lower.Write {
	return lower.Write{Index: s.index.Value, Value: s.value.Value, If: p.Apply(ir.OpNe, s.terms.Value, p.Int(0))}
}
