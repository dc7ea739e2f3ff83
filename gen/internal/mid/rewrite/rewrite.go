// Package rewrite has the passes that improve a versioned program for any hardware, in the order in which they run.
//
//	y[i] = sum(x[k] for k in i) / max(x)    becomes    scan s[i] += x[i-1]; m = max(x); y[i] = s[i] / m
//
// DropChecks removes bounds checks, FoldRepeats turns repeated accumulation into reductions, Scans finds prefixes,
// Lift gives shared reductions nodes of their own, Define settles how each assignment makes its value, and
// Seed moves the copies that start a loop into it.
package rewrite

import (
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

// fewPoints is so little work that no schedule for it is worth another dispatch.
const fewPoints = 4096

// A rewriter rebuilds one block.
type rewriter struct {
	*flow.Program
	block *flow.Block
	// shared has the node for each reduction or scan that the block has so far.
	shared map[sharedKey]*flow.Node
	// origin is that of the node in hand.
	origin flow.Origin
	// reach bounds some of that node's indexes.
	reach map[*ir.Var]reach
	// guards has the condition under which it needs a reduction, and placed the image of each.
	guards map[*ir.Expr]*ir.Expr
	placed map[placeKey]*ir.Expr
	// findsScans has a lifter look for scans, and move nothing else.
	findsScans bool
}

func newRewriter(p *flow.Program, block *flow.Block) *rewriter {
	return &rewriter{Program: p, block: block, shared: map[sharedKey]*flow.Node{}}
}

// eachAssign calls change for each Assign of the program.
func eachAssign(p *flow.Program, change func(*rewriter, *flow.Node)) {
	for _, block := range flow.Blocks(p.Items) {
		b := newRewriter(p, block)
		for _, n := range block.Nodes {
			if n.Kind == flow.Assign {
				change(b, n)
			}
		}
	}
}
