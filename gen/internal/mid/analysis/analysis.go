// Package analysis answers the questions that several passes ask of expressions: which operands always run,
// how many points a range has, how subscripts walk memory, and what an expression costs. It changes nothing.
package analysis

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/simplify"
)

// An Analyzer adds those questions to a builder, which knows the range of each index.
type Analyzer struct{ *simplify.Builder }

// Loads returns the distinct loads in exprs.
func Loads(exprs ...*ir.Expr) []*ir.Expr {
	var loads []*ir.Expr
	ir.Walk(func(e *ir.Expr) bool {
		if e.Op == ir.OpLoad {
			loads = append(loads, e)
		}
		return e.Has&ir.HasLoad != 0
	}, exprs...)
	return loads
}

// Reductions returns the reductions in exprs that are inside no other, and in no loop.
func Reductions(exprs ...*ir.Expr) []*ir.Expr {
	var found []*ir.Expr
	ir.Walk(func(e *ir.Expr) bool {
		if e.Op == ir.OpReduce {
			found = append(found, e)
		}
		return e.Has&ir.HasReduce != 0 && len(e.Bound) == 0
	}, exprs...)
	return found
}

// Loops returns the reductions and loops in exprs that must be evaluated at each point.
func Loops(exprs ...*ir.Expr) []*ir.Expr {
	var found []*ir.Expr
	ir.Walk(func(e *ir.Expr) bool {
		if len(e.Bound) > 0 && len(e.Free) > 0 {
			found = append(found, e)
		}
		return len(e.Bound) == 0 && e.Has&(ir.HasReduce|ir.HasLoop) != 0
	}, exprs...)
	return found
}

// Buffers returns the distinct buffers that exprs load.
func Buffers(exprs ...*ir.Expr) []*ir.Buffer {
	var buffers []*ir.Buffer
	seen := map[*ir.Buffer]bool{}
	for _, load := range Loads(exprs...) {
		if !seen[load.Buffer] {
			seen[load.Buffer] = true
			buffers = append(buffers, load.Buffer)
		}
	}
	return buffers
}

// HasLoops reports whether any of exprs has a reduction or a func's loop.
func HasLoops(exprs ...*ir.Expr) bool {
	return slices.ContainsFunc(exprs, func(e *ir.Expr) bool { return e.Has&(ir.HasReduce|ir.HasLoop) != 0 })
}
