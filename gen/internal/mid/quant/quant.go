// Package quant turns the loads of quantised buffers into loads of words and arithmetic on their bits.
//
//	w[i, k]    becomes    half(words[i, 17*(k/32)]) * f32(byte k%32 of those after it)
//
// The passes before it see an ordinary load of an f32, and those after it an ordinary buffer of integers.
// Each element comes out exactly as the reference reads it.
package quant

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/target"
)

// Dequantise replaces each load of a quantised home with loads of its flow.Spec.Words.
func Dequantise(p *flow.Program, machine *target.Machine) {
	rewriter := p.LoadRewriter(func(load *ir.Expr) *ir.Expr {
		if !load.Buffer.Type.IsQuantised() {
			return load
		}
		return element(p.Spec, machine, load)
	})
	for _, block := range flow.Blocks(p.Items) {
		for _, n := range block.Nodes {
			n.Rewrite(rewriter.Rewrite)
		}
	}
}

// element decodes one load.
func element(s *flow.Spec, machine *target.Machine, load *ir.Expr) *ir.Expr {
	last, typ := len(load.Args)-1, load.Buffer.Type
	b := block{Spec: s, machine: machine, words: s.Words(load.Buffer), row: load.Args[:last]}
	// Only lowering replaces the index of a group, and it keeps that in its range.
	b.natural = s.NotNegative(load.Args[last]) && s.Exact(load.Args[last]) &&
		!slices.ContainsFunc(load.Args[last].Free, func(v *ir.Var) bool { return !v.Group })
	number, within := b.divide(load.Args[last], typ.Block())
	b.start = s.Times(number, typ.Size()/2)
	// Elsewhere outside the buffer the words are 0, which every format decodes as a zero.
	return s.Select(s.Apply(ir.OpLe, s.Int(0), load.Args[last]), formats[typ].element(b, within), s.Zero(load.Type))
}
