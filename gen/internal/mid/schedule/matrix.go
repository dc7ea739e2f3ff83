package schedule

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

// Matrices gives a workgroup a tile of results, which its subgroups keep as cooperative matrices. Slab points of the
// reduction pass through shared memory at a time. Two crews of invocations take alternate strips of the tile.
type Matrices struct {
	Factors             ir.Type
	Height, Width, Slab int
	// BlockTerms, if not 0, is the length of the blocks in which a longer float sum goes.
	BlockTerms int
	// Overlaps has the last products of a slab run while the next slab is stored.
	Overlaps bool
}

// NestedMatrices is Nested with the inner contraction on matrix units.
type NestedMatrices struct {
	analysis.Pairing
	Passes []analysis.PairPass
	Tile   Matrices
}

func (t NestedMatrices) String() string { return "strips of " + t.Tile.String() }

// ProductCrews is the number of crews that share out the rows of Matrices.
const ProductCrews = 2

const (
	// slabBytes is the usual depth of a slab, and matrixResults the most sums that an invocation holds.
	slabBytes     = 64
	matrixResults = 128
	// matrixTerms is the longest sum that goes in one block, and matrixBlock the block of a longer one.
	// Matrix units round toward zero, but only once for each fragment's depth.
	matrixTerms = 1 << 15
	matrixBlock = 1 << 13
)

func (t Matrices) String() string {
	return fmt.Sprintf("%s matrices in tiles of %d x %d, %d deep", t.Factors, t.Height, t.Width, t.Slab)
}

// Invocations returns the size of the workgroup that holds one such tile.
func (t Matrices) Invocations() int {
	return max(t.Height*t.Width/matrixResults, target.LeastInvocations)
}

// products returns the contractions that the lead nest's tiles would run.
func (p *Planner) products() (all []analysis.Contraction) {
	if !p.lead.Paired {
		return p.contractions()
	}
	for _, pass := range p.pairForms().nested {
		c, _ := p.InnerContraction(p.pairForms().Pairing, pass)
		all = append(all, c)
	}
	return all
}

// factors returns the type in which matrix units can multiply all of the lead nest's contractions, or 0.
func (p *Planner) factors() (common ir.Type) {
	if att, ok := p.attention(); ok {
		return p.attentionFactors(att)
	}
	for i, c := range p.products() {
		t, _ := p.Factors(c)
		if i > 0 && t != common {
			return 0
		}
		common = t
	}
	// Without 64-bit atomics, one invocation would have to do all.
	if slices.ContainsFunc(p.lead.Members, scattersWide) {
		return 0
	}
	return common
}

func (p *Planner) matrices(c Choice) Matrices {
	all, factors := p.products(), p.factors()
	tile := Matrices{Factors: factors, Height: 2 * tileBlock, Width: 2 * tileBlock, Slab: cmp.Or(c.Unroll, slabBytes/factors.Size())}
	switch {
	case c.Kind == KindSmallMatrix:
		tile.Height, tile.Width = tileBlock, tileBlock
		if factors.IsFloat() {
			tile.BlockTerms = matrixBlock
		}
	case c.High != 0:
		tile.Height, tile.Width = c.High*tileBlock, c.Wide*tileBlock
	case p.HasAtMost(all[0].Rows, tileBlock):
		tile.Height = tileBlock
	case p.HasAtMost(all[0].Cols, tileBlock) || len(all) > 1:
		tile.Width = tileBlock
	}
	return tile
}

// sharedBytes returns the shared memory for a slab of both operands, with a spare run in each line.
func (t Matrices) sharedBytes() int {
	return (t.Height + t.Width) * (t.Slab*t.Factors.Size() + target.RunBytes)
}

func (t NestedMatrices) sharedBytes() int { return t.Tile.sharedBytes() }

// deepened returns the tile of the choice in hand. If its factors move as whole runs, there are registers for slabs of whole cache lines.
func (t *tiler) deepened() Matrices {
	tile := t.matrices(t.choice)
	if t.choice.Unroll != 0 || !t.hasWholeRuns(tile.Factors) {
		return tile
	}
	tile.Overlaps = t.choice.Kind == KindMatrix
	deep := tile
	if deep.Slab *= 2; deep.sharedBytes() > t.sharedBytes(t.choice) || t.HasAtMost(t.products()[0].Reduction.Ranges(), tile.Slab) {
		return tile
	}
	return deep
}

// hasWholeRuns reports whether each operand of the products is one load of factors, in rows of whole runs.
func (t *tiler) hasWholeRuns(factors ir.Type) bool {
	for _, c := range t.products() {
		for _, operand := range slices.Concat(c.Left, c.Right) {
			loads := slices.DeleteFunc(analysis.Loads(t.resolve(operand)), func(load *ir.Expr) bool { return load.Type != factors.Value() })
			if len(loads) != 1 || !analysis.Streams(loads[0], factors) || !t.MultipleOf(t.resolve(analysis.RowLength(loads[0])), target.RunBytes/factors.Size()) {
				return false
			}
		}
	}
	return true
}

// sharedBytes returns how much shared memory a choice on matrix units may plan with.
func (p *Planner) sharedBytes(c Choice) int {
	if c.Frugal {
		return target.UsualShared
	}
	return p.gpu.SharedBytes
}

// withLessShared returns v's choice for devices with the usual shared memory, if v needs more and is not just for some dims or devices.
func withLessShared(v Variant) []Choice {
	tile := v.Parts[0].Tiling.(interface{ sharedBytes() int })
	if tile.sharedBytes() <= target.UsualShared || v.Aligned || v.Padded || v.Kind == KindFragmentAttention {
		return nil
	}
	v.Frugal = true
	return []Choice{v.Choice}
}

// fragmentsMisfit returns on which devices a width has too few fragments for the subgroups of a crew.
func (p *Planner) fragmentsMisfit(factors ir.Type, width, crew int) *ir.Expr {
	return p.Less(p.Times(p.Host(plan.OpSubgroupSize), width), p.Times(p.Host(plan.OpMatrixCols, p.Int(int64(factors))), crew))
}

func (p *Planner) matricesInvalid(c Choice) *ir.Expr {
	tile := p.matrices(c)
	crew := tile.Invocations() / ProductCrews
	return p.Or(p.tooLong(c), p.Or(p.Less(p.Int(int64(crew)), p.Host(plan.OpSubgroupSize)), p.fragmentsMisfit(tile.Factors, tile.Width, crew)))
}

// tooLong returns where a float sum needs the blocks for which large tiles have no registers.
func (p *Planner) tooLong(c Choice) *ir.Expr {
	long := p.Bool(false)
	if (c.Kind == KindMatrix || c.Kind == KindMatrixNested) && p.factors().IsFloat() {
		for _, each := range p.products() {
			long = p.Or(long, p.Less(p.Int(matrixTerms), p.Expected(each.Reduction.Ranges(), each.Reduction)))
		}
	}
	return long
}

func (p *Planner) matricesIdle(c Choice) *ir.Expr {
	tile := p.matrices(c)
	return p.gridIdle(c.Kind == KindSmallMatrix, tile.Height/tileBlock, tile.Width/tileBlock)
}

func (p *Planner) matrixVariations(c Choice) (choices []Choice) {
	shapes := [][2]int{{0, 0}}
	if c.Kind == KindMatrix && len(p.contractions()) == 1 {
		shapes = append(shapes, [][2]int{{2, 4}, {4, 2}, {1, 2}, {2, 1}, {1, 4}}...)
	}
	for _, shape := range shapes {
		for _, bytes := range []int{slabBytes, 2 * slabBytes} {
			c.High, c.Wide, c.Unroll = shape[0], shape[1], bytes/p.factors().Size()
			choices = append(choices, c)
		}
	}
	return choices
}
