package schedule

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/gen/internal/target"
)

// Pairs gives each team of Lanes invocations Height rows of a pairing, whose own operands stay in registers. Slab sources
// at a time pass through shared memory, and each lane takes its share of those, Unroll in a pass.
type Pairs struct {
	analysis.Pairing
	Passes               []analysis.PairPass
	Lanes                *ir.Expr
	Height, Slab, Unroll int
}

// Nested gives a workgroup a strip of a pairing's rows. It computes their inner contraction with one tile of sources after another.
type Nested struct {
	analysis.Pairing
	Passes []analysis.PairPass
	Tile   Contraction
}

func (t Pairs) String() string {
	return fmt.Sprintf("%d rows to %s lanes, %d sources at a time, unrolled by %d", t.Height, t.Lanes, t.Slab, t.Unroll)
}

func (t Nested) String() string { return "strips of " + t.Tile.String() }

const (
	// rowWords is the registers for the operands and results of an invocation's rows, and maxRowWords those that one row may take.
	rowWords    = 140
	maxRowWords = 144
	// maxPairHeight rows make the load of a source a small part of the work on it.
	maxPairHeight = 4
	// slabWords is the shared memory for the sources in hand, of which there are from leastSlab to mostSlab.
	slabWords           = 4096
	leastSlab, mostSlab = 16, 1024
	// pairPassSize is the expression nodes in one pass over sources from which the loop itself costs little, and maxPairUnroll bounds its sources.
	pairPassSize, maxPairUnroll = 2800, 16
	// leastShare is the fewest sources that are worth a lane, whose results must be combined with the others'.
	leastShare = 64
	// leastPairRows is the fewest rows among which sources are worth sharing.
	leastPairRows = 16
)

// pairForms has the ways to tile a pairing. Either may be nil.
type pairForms struct {
	analysis.Pairing
	writtenOut, nested []analysis.PairPass
}

func (f pairForms) tiles() bool { return f.writtenOut != nil || f.nested != nil }

// pairFormsOf returns how what is evaluated at the points of axes can be tiled as all pairs.
func pairFormsOf(s *flow.Spec, machine *target.Machine, axes []ir.Range, exprs []*ir.Expr) (f pairForms) {
	pairing, ok := s.PairingOf(axes, exprs...)
	if !ok || s.HasAtMost(slices.Concat(axes, pairing.Passes[0][0].Ranges()), machine.SmallNest) {
		return f
	}
	f.Pairing = pairing
	if _, rows, sources := f.sizes(s); fewPairs(s, machine, rows, sources).IsBool(true) {
		return f
	}
	f.writtenOut, f.nested = s.WrittenOut(pairing), s.Nested(pairing)
	if slices.ContainsFunc(f.nested, func(pass analysis.PairPass) bool {
		return analysis.CostWhere(func(e *ir.Expr) bool { return !slices.Contains(pass.Inner, e) }, pass.Exprs()...).Nodes > maxTiledSize
	}) {
		f.nested = nil
	}
	if slices.ContainsFunc(f.writtenOut, func(pass analysis.PairPass) bool {
		return wordsOfRow(pass) > maxRowWords || words(pass.Common...)*leastSlab > slabWords || pass.Padded != nil && f.nested == nil
	}) {
		f.writtenOut = nil
	}
	return f
}

// TilesPairs reports whether a schedule can tile the loops of exprs, at the points of axes, as all pairs.
func (f Fusion) TilesPairs(axes []ir.Range, exprs ...*ir.Expr) bool {
	return pairFormsOf(f.Spec, f.machine, axes, exprs).tiles()
}

// isPaired reports whether a nest can be tiled as all pairs.
func (f Fusion) isPaired(nest *fuse.Nest) bool {
	unfit := func(m *flow.Node) bool {
		// Data may be there to keep a member from a loop of any length.
		return scattersWide(m) || m.Cond.Has&ir.HasLoad != 0 && !f.Speculatable(m.Value)
	}
	return nest.Pattern != analysis.Map && nest.Pattern < analysis.Product && nest.Workgroup == 0 && !nest.HasInner() &&
		!slices.ContainsFunc(nest.Members, unfit) && f.TilesPairs(nest.Axes, nest.Exprs()...)
}

// spoilsPairs reports whether a join would cost its node or its nest the tiles of all pairs. A scatter needs their shared memory.
func (f Fusion) spoilsPairs(join fuse.Join, exprs []*ir.Expr) bool {
	nest, n := join.Nest, join.Node
	if f.fewestDispatches || !f.isPaired(nest) && !f.isPaired(&fuse.Nest{Axes: n.Axes, Members: []*flow.Node{n}, Pattern: join.Pattern}) {
		return false
	}
	return len(n.Axes) != len(nest.Axes) || nest.HasInner() || slices.ContainsFunc(append(slices.Clip(nest.Members), n), f.collides) ||
		!f.TilesPairs(nest.Axes, append(nest.Exprs(), exprs...)...)
}

// collides reports whether n is a scatter of which several points may hit one element.
func (f Fusion) collides(n *flow.Node) bool {
	return n.Kind == flow.Update && n.Accumulates() && !n.IsCounter() && !f.Injective(n.Subs, n.Out.Shape, n.Axes)
}

// words returns the 32-bit words that hold the values of exprs.
func words(exprs ...*ir.Expr) (count int) {
	for _, e := range exprs {
		count += max(e.Type.Size()/4, 1)
	}
	return count
}

// wordsOfRow returns the registers that a row takes during a pass. A sum has its blocks, and others at most an index.
func wordsOfRow(pass analysis.PairPass) int {
	count := words(pass.Own...)
	for _, term := range pass.Terms {
		count += 2 * words(term.Reduction)
	}
	return count
}

func (p *Planner) pairForms() pairForms {
	if p.forms == nil {
		p.forms = new(pairForms)
		if p.lead.Paired {
			*p.forms = pairFormsOf(p.Spec, &p.gpu.Machine, p.lead.Axes, p.lead.Exprs())
		}
	}
	return *p.forms
}

// pairKinds returns the kinds of schedule that tile the kernel as all pairs, best first.
func (p *Planner) pairKinds() (kinds []Kind) {
	forms := p.pairForms()
	if forms.nested != nil && p.factors() != 0 {
		kinds = append(kinds, KindMatrixNested)
	}
	if forms.writtenOut != nil {
		kinds = append(kinds, KindPairs)
	}
	if forms.nested != nil {
		kinds = append(kinds, KindNested)
	}
	return kinds
}

// tooDeep returns where an inner reduction is longer than it has been written out.
func (p *Planner) tooDeep() *ir.Expr {
	deep := p.Bool(false)
	for _, pass := range p.pairForms().writtenOut {
		for _, depth := range pass.Padded {
			deep = p.Or(deep, p.Less(p.Int(analysis.PaddedDepth), depth))
		}
	}
	return deep
}

// pairsIdle returns where a tile of all pairs would be mostly empty, or has a better kind before it.
func (p *Planner) pairsIdle(c Choice) *ir.Expr {
	forms := p.pairForms()
	if c.Kind == KindNested && forms.writtenOut != nil && p.tooDeep().IsBool(false) {
		return p.Bool(true)
	}
	_, rows, sources := forms.sizes(p.Spec)
	if c.Kind != KindPairs {
		return p.Or(fewPairs(p.Spec, &p.gpu.Machine, rows, sources), p.Less(sources, p.Int(TileLanes/2)))
	}
	return fewPairs(p.Spec, &p.gpu.Machine, rows, sources)
}

// sizes returns the numbers of batches, and of the rows and the sources in each, as far as the dims tell.
func (f pairForms) sizes(s *flow.Spec) (batches, rows, sources *ir.Expr) {
	e := slices.MaxFunc(f.Passes[0], func(x, y *ir.Expr) int { return len(analysis.Loads(x)) - len(analysis.Loads(y)) })
	return s.Expected(f.Batch, e), s.Expected(f.Rows, e), s.Expected(e.Ranges(), e)
}

// fewPairs returns whether rows and sources are too few for a workgroup.
func fewPairs(s *flow.Spec, machine *target.Machine, rows, sources *ir.Expr) *ir.Expr {
	least := s.Int(int64(machine.Recomputable))
	return s.Or(s.Less(rows, s.Int(leastPairRows)), s.Less(s.Mul(s.Min(rows, least), s.Min(sources, least)), least))
}

func (t *tiler) pairs() Pairs {
	forms, size := t.pairForms(), t.variant.Invocations
	tile := Pairs{Pairing: forms.Pairing, Passes: forms.writtenOut, Height: maxPairHeight, Slab: mostSlab}
	shared, nodes := 0, 1
	for _, pass := range tile.Passes {
		tile.Height = min(tile.Height, max(rowWords/wordsOfRow(pass), 1))
		shared, nodes = shared+(words(pass.Common...)+target.Vector-1)&-target.Vector, max(nodes, analysis.Size(pass.Exprs()...))
	}
	// The rest of the members is copied for each row too.
	jammed, _ := t.Fixed(tile.Jam)
	tile.Height = cmp.Or(t.choice.High, max(min(tile.Height, 2*unrollSize/(jammed*analysis.Size(t.exprs()...))), 1))
	tile.Slab = min(max(floorPow2(slabWords/max(shared, 1)), leastSlab), tile.Slab)
	tile.Unroll = cmp.Or(t.choice.Unroll, min(floorPow2(pairPassSize/(nodes*tile.Height)), maxPairUnroll))

	batches, rows, sources := forms.sizes(t.Spec)
	teams := t.CeilQuo(rows, t.Int(int64(tile.Height)))
	// Lanes fill a workgroup that has too few rows, and make enough workgroups for the last of them to leave little idle.
	fill := t.Quo(size, t.ceilPow2(teams))
	busy := t.ceilPow2(t.Quo(t.Mul(size, t.Int(int64(t.gpu.ResidentGroups))), t.Max(t.Mul(batches, teams), t.Int(1))))
	worth := t.ceilPow2(t.Quo(sources, t.Int(leastShare)))
	tile.Lanes = t.Max(fill, t.Min(t.Min(busy, worth), t.Int(int64(t.gpu.LineLanes))))
	if t.choice.Lanes != 0 {
		tile.Lanes = t.Int(int64(t.choice.Lanes))
	}
	tile.Lanes = t.Min(tile.Lanes, t.Min(size, t.Int(int64(tile.Slab))))
	return tile
}

func (t *tiler) nested() Nested {
	forms := t.pairForms()
	tile := Contraction{High: 1, Wide: 2, BlockTerms: target.TileTerms}
	for _, pass := range forms.nested {
		switch c, _ := t.InnerContraction(forms.Pairing, pass); {
		case !c.IsLight() || len(forms.nested) > 1:
			// Larger tiles would not fit in shared memory.
			tile.High, tile.Wide = 1, 1
		case t.choice.High != 0:
			tile.High, tile.Wide = t.choice.High, t.choice.Wide
		case t.HasAtMost(pass.Sources, tileBlock):
			tile.High, tile.Wide = 2, 1
		case c.Bilinear:
			// One instruction a term leaves less time to read its operands.
			tile.High = 2
		}
	}
	tile.Slab = slabOf(tile)
	return Nested{forms.Pairing, forms.nested, tile}
}

// pairVariations returns v's choice with other numbers.
func pairVariations(v Variant) (choices []Choice) {
	if v.Kind == KindNested {
		for _, shape := range [][2]int{{2, 2}, {2, 1}, {1, 2}, {1, 1}} {
			choices = append(choices, Choice{Kind: v.Kind, Aligned: v.Aligned, High: shape[0], Wide: shape[1]})
		}
		return choices
	}
	for _, size := range []int{128, 256} {
		for _, high := range []int{1, 2, 3, 4, 8} {
			choices = append(choices, Choice{Kind: v.Kind, Invocations: size, High: high})
		}
	}
	for _, n := range []int{1, 2, 4, 8, 16} {
		choices = append(choices, Choice{Kind: v.Kind, Unroll: n}, Choice{Kind: v.Kind, Lanes: 2 * n})
	}
	return choices
}

// floorPow2 returns the greatest power of two that is at most n, or 1.
func floorPow2(n int) int { return 1 << (bits.Len(uint(max(n, 1))) - 1) }
