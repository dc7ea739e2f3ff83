package goloops

import (
	"math"
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
)

const (
	// pollWork is the most statements that run between two polls, some milliseconds' worth.
	pollWork = 1 << 19
	// stripPasses is how many passes a loop with windows makes between two polls. One in each pass would slow it.
	stripPasses = 4096
)

// A polling says how a loop learns from plan.Frame.Stop that the run has been given up.
type polling uint8

const (
	// never suits a short loop, and an innermost one over items, whose number the runtime limits.
	never polling = iota
	// always polls in each pass, or each strip of passes.
	always
	// ifLong suits a loop whose length is data, such as a row of a sparse matrix.
	// Most are so short that setting up strips would show, so they get a copy without.
	ifLong
)

// A pollChooser finds the polling of each loop of a kernel.
type pollChooser struct {
	*printer
	// ofItems and ofData have the variables that are computed from the range of items, and from loads.
	ofItems, ofData map[*ir.Var]bool
}

func (p *printer) choosePolls(k *kir.Kernel) {
	c := pollChooser{p, map[*ir.Var]bool{}, map[*ir.Var]bool{}}
	for _, in := range k.Inputs {
		c.ofItems[in.Var] = in.Source == kir.First || in.Source == kir.Last
	}
	c.block(k.Body, false)
}

func usesAny(set map[*ir.Var]bool, exprs ...*ir.Expr) bool {
	return slices.ContainsFunc(exprs, func(e *ir.Expr) bool {
		return slices.ContainsFunc(e.Free, func(v *ir.Var) bool { return set[v] })
	})
}

// block returns how many statements of a block can run outside the loops that poll.
func (c pollChooser) block(block kir.Block, inLoop bool) (work int64) {
	for _, stmt := range block {
		work++
		switch s := stmt.(type) {
		case *kir.Let:
			c.ofItems[s.Dst], c.ofData[s.Dst] = usesAny(c.ofItems, s.Value), usesAny(c.ofData, s.Value)
		case *kir.Load:
			c.ofData[s.Dst[0]] = inLoop
		case *kir.If:
			work += max(c.block(s.Then, inLoop), c.block(s.Else, inLoop))
		case *kir.For:
			all := min(c.mostPasses(s), pollWork+1) * (1 + c.block(s.Body, true))
			switch {
			case all <= pollWork:
				work += all
			case usesAny(c.ofData, s.Lo, s.Hi):
				c.polls[s] = ifLong
			case inLoop || !usesAny(c.ofItems, s.Lo, s.Hi) || !straight(s.Body, map[*ir.Var]bool{}):
				c.polls[s] = always
			}
		}
	}
	return work
}

// mostPasses bounds the length of a loop that is a constant, or is cut to one, as the side of a tile is.
func (c pollChooser) mostPasses(s *kir.For) int64 {
	length := c.named(c.table.Canonical(c.table.Apply(ir.OpSub, c.named(s.Hi), s.Lo)))
	bounds := []*ir.Expr{length}
	if length.Op == ir.OpMin {
		bounds = length.Args
	}
	for _, bound := range bounds {
		if n, ok := bound.Int(); ok && n >= 0 {
			return n
		}
	}
	return math.MaxInt64
}

func poll() jen.Code {
	return jen.If(jen.Id("f").Dot("Stop").Dot("Load").Call()).Block(jen.Return())
}

// strips prints a loop with windows that polls. Run cuts the windows at the index from, and makes n passes.
func (p *printer) strips(s *kir.For, from *ir.Expr, run []jen.Code) jen.Code {
	start, more := p.define(from.Var, p.expr(s.Lo).typed()), p.expr(p.table.Apply(ir.OpLt, from, s.Hi)).bare()
	left := jen.Int().Call(p.expr(p.table.Apply(ir.OpSub, s.Hi, from)).bare())
	strip := slices.Concat(
		[]jen.Code{poll(), jen.Id("n").Op(":=").Min(left, jen.Lit(stripPasses))},
		run,
		[]jen.Code{jen.Id(stripStart).Op("+=").Int32().Call(jen.Id("n"))},
	)
	if p.polls[s] == always {
		return jen.For(start, more, jen.Empty()).Block(strip...)
	}
	return jen.If(start, more).Block(
		jen.If(jen.Id("n").Op(":=").Add(left), jen.Id("n").Op("<=").Lit(stripPasses)).Block(run...).
			Else().Block(jen.For(more).Block(strip...)),
	)
}
