package fuse

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

// manyFactors is the number of products with each factor from which storing it costs less than converting it for each tile.
const manyFactors = 1024

// convertsFactors reports whether n rounds what matrix units then multiply by many others.
func (in *inliner) convertsFactors(n *flow.Node, uses []use) bool {
	return n.Value.Op == ir.OpConvert && n.Out.Type.Size() < 4 && slices.ContainsFunc(uses, func(u use) bool {
		count, _ := in.Fixed(in.partners(u))
		return count >= manyFactors
	})
}

// partners returns the points of the other side, if a use is a factor of a narrow product.
func (in *inliner) partners(u use) []ir.Range {
	products := in.Contractions(u.reader.Axes, u.reader.Exprs())
	for _, att := range in.Attentions(u.reader.Axes, u.reader.Exprs()) {
		if products = append(products, att.Products...); att.Value == u.load {
			return att.Rows
		}
	}
	for _, c := range products {
		if _, narrow := in.Factors(c); narrow && c.Left[0] == u.load {
			return c.Cols
		} else if narrow && c.Right[0] == u.load {
			return c.Rows
		}
	}
	return nil
}
