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
	"github.com/kiln/kiln/runtime/plan"
)

const allFeatures = plan.Subgroups | plan.AtomicFloat32 | plan.SharedAtomicFloat32 | plan.AtomicInt64 | plan.SharedAtomicInt64 | plan.AtomicFloat64

// Variant works out all the numbers of one of the kernel's candidates.
func (p *Planner) Variant(c Choice) Variant {
	v := Variant{Choice: c, Name: c.Stem(), Features: p.features(c), Invocations: p.invocations(c), Invalid: p.invalid(c)}
	v.Multiples = map[*ir.Dim]*ir.Expr{}
	if c.Kind == KindLarge || c.Kind == KindSmall || c.Kind == KindMatrix || c.Kind == KindSmallMatrix {
		for _, on := range p.Switches(p.contractions()[0].Reduction.Bounds()...) {
			if len(p.Shortcuts(on)) == 0 {
				v.Multiples[on.Dim], v.Invalid = p.Int(1), p.Or(v.Invalid, p.Eq(on, p.Int(0)))
			}
		}
	}
	for _, nest := range p.dispatch.Nests {
		for _, on := range p.Shortcuts(nest.Exprs()...) {
			if v.Multiples[on.Dim] = p.Int(0); c.Padded {
				v.Multiples[on.Dim], v.Invalid = p.Int(1), p.Or(v.Invalid, p.Eq(on, p.Int(0)))
			}
		}
	}
	if c.Aligned {
		run := target.Vector
		if c.Kind.OnMatrixUnits() {
			run = target.RunBytes / p.factors().Size()
		}
		for _, dim := range p.alignedDims(c.Kind) {
			v.Multiples[dim.Dim] = p.Times(p.Derive(fmt.Sprint(dim.Dim.Name, run), p.Quo(dim, p.Int(int64(run)))), run)
			v.Invalid = p.Or(v.Invalid, p.Less(p.Int(0), p.Rest(dim, p.Int(int64(run)))))
		}
	}
	if c.Aligned && p.losesAttention(v.Multiples) {
		v.Invalid = p.Bool(true)
	}
	private := p.privatise(c)
	v.Invalid = p.Or(v.Invalid, private.overflows)
	if v.Unless = p.Or(p.slow(c), v.Invalid); c.Peeled {
		v.Invalid = p.Or(v.Invalid, p.peelingFails(c))
		v.Unless = p.Or(p.peelingLoses(c), v.Invalid)
	}
	t := &tiler{Planner: p, private: private, Analyzer: analysis.Analyzer{Builder: p.Final()}, variant: &v, resolve: p.Resolver(v.Multiples).Rewrite}
	for _, nest := range p.dispatch.Nests {
		part := t.part(nest)
		if _, serial := part.Tiling.(Serial); serial {
			v.Name = SerialName
		}
		v.Parts = append(v.Parts, part)
	}
	return v
}

// losesAttention reports whether the lead nest's attention is no longer recognised once some dims are rewritten, as when a proof then takes too many steps.
func (p *Planner) losesAttention(assumed map[*ir.Dim]*ir.Expr) bool {
	if p.lead.Pattern != analysis.Attends || p.attentionKinds() == nil {
		return false
	}
	axes, members := p.lead.Rewritten(p.Resolver(assumed).Rewrite)
	return len(p.Attentions(axes, flow.Exprs(members))) == 0
}

func (p *Planner) features(c Choice) plan.Features {
	if c.IsPortable() || p.lead.Along() != nil && p.needsNothing(c) {
		return 0
	}
	features := allFeatures &^ [...]plan.Features{
		InSharedMemory: plan.AtomicFloat32 | plan.AtomicFloat64,
		Nowhere:        plan.AtomicFloat32 | plan.AtomicFloat64 | plan.SharedAtomicFloat32 | plan.SharedAtomicInt64,
	}[c.Atomics]
	if c.Kind == KindFragmentAttention {
		features |= plan.MatrixElements
	}
	if c.Kind.OnMatrixUnits() {
		return features | plan.MatrixFeature(p.factors())
	}
	if c.Kind == KindOwned || p.usualSize() < target.LeastInvocations && (p.lead.Along() == nil || c.Kind == KindSequence || c.Kind == KindAffine) {
		features &^= plan.Subgroups
	}
	return features
}

// usualSize returns the size of a workgroup where the schedule has no reason for another.
func (p *Planner) usualSize() int {
	pinned, together := p.dispatch.Workgroup, slices.ContainsFunc(p.dispatch.Nests, collective)
	switch {
	case !together:
		return cmp.Or(pinned, target.LeastInvocations)
	case pinned == 0:
		return usualInvocations
	case p.lead.Pattern == analysis.Prefix:
		// A pass of a scan must not run on into the next chunk.
		pinned = min(pinned, target.ScanTile/target.Vector)
	}
	// Invocations that combine values come in powers of two.
	return 1 << (bits.Len(uint(pinned)) - 1)
}

func (p *Planner) invocations(c Choice) *ir.Expr {
	if p.lead.Along() != nil {
		return p.alongInvocations(c)
	}
	size := p.usualSize()
	switch c.Kind {
	case KindPortable:
		size = min(size, target.LeastInvocations)
	case KindMarch:
		return p.marchInvocations(c)
	case KindTranspose, KindLarge, KindSmall, KindNested, KindAttention:
		size = TileLanes * TileLanes
	case KindMatrix, KindSmallMatrix, KindMatrixNested:
		size = p.matrices(c).Invocations()
	case KindStaged:
		size = target.UsualInvocations
	case KindDecode:
		size = p.decodeInvocations()
	case KindPairs, KindFragmentAttention, KindMatrixAttention:
		size = target.LeastInvocations
	case KindResident:
		return p.Between(p.residentLanes(c), cmp.Or(c.Invocations, usualInvocations), target.MostInvocations)
	case KindOwned:
		if c.Invocations == 0 {
			return p.owners()
		}
	case KindPooled:
		size = pooledInvocations
	case KindStreamed:
		// A row that is read several times must stay in the cache, so few are in flight at once.
		size = target.MostInvocations
	case KindMap, KindSweep, KindColumns, KindRows, KindSegments, KindPlain:
		if !c.Aligned && p.isMostlyLaunch() {
			// Fewer workgroups launch sooner.
			size = 2 * usualInvocations
		} else if p.hasLoneTeams() || p.hasManyPanels() {
			size = target.LeastInvocations
		}
	}
	return p.Int(int64(cmp.Or(c.Invocations, size)))
}

// isMostlyLaunch reports whether the kernel reads its rows once, and has so few that lanes can load them all at the start.
func (p *Planner) isMostlyLaunch() bool {
	row, passes := longestRow(p.Spec, p.lead.Axes, p.lead.Members)
	rows, fixed := p.Fixed(p.lead.Axes)
	return passes == 1 && fixed && p.dispatch.Workgroup == 0 && byRows(p.Spec, p.lead) && rows*p.Most(row) <= p.gpu.BusyLanes*preloadElements
}

// invalid returns where a choice would be wrong, its alignment aside.
func (p *Planner) invalid(c Choice) *ir.Expr {
	if p.lead.Along() != nil {
		return p.alongInvalid(c)
	}
	switch c.Kind {
	case KindPairs:
		return p.tooDeep()
	case KindMatrix, KindSmallMatrix, KindMatrixNested:
		return p.matricesInvalid(c)
	case KindFragmentAttention:
		return p.Or(p.tooManyKeys(), p.stripsMisfit())
	case KindMatrixAttention:
		return p.fragmentsMisfit(p.factors(), SheetWidth, target.LeastInvocations/AttentionCrews)
	case KindMarch:
		return p.marchInvalid(c)
	case KindResident:
		return p.Less(p.Int(target.MostInvocations), p.residentLanes(c))
	}
	return p.Bool(false)
}

// slow returns where a later choice is faster.
func (p *Planner) slow(c Choice) *ir.Expr {
	switch c.Kind {
	case KindShort:
		return p.Less(p.Int(shortAverage), p.averageLength(p.lead.Axes, p.lead.Exprs()))
	case KindLarge, KindSmall:
		return p.tilesIdle(c)
	case KindMatrix, KindSmallMatrix:
		return p.matricesIdle(c)
	case KindFragmentAttention:
		return p.Or(p.fewQueries(), p.repeatsStrips())
	case KindMatrixAttention, KindAttention:
		return p.fewQueries()
	case KindPairs, KindNested, KindMatrixNested:
		return p.pairsIdle(c)
	case KindAffine:
		return p.scanLoses()
	}
	return p.Bool(false)
}

// alignedDims returns the dynamic dims that keep a kind of schedule from wide accesses, unless they are multiples of a vector.
func (p *Planner) alignedDims(kind Kind) (dims []*ir.Expr) {
	nest := p.lead
	var extents []*ir.Expr
	switch row, _ := longestRow(p.Spec, nest.Axes, nest.Members); {
	case hasWideTypes(nest):
	case nest.Along() != nil:
		if row := nest.Along().Row; (kind == KindSequence || kind == KindAffine) && row.Op != flow.InOrder && row.Axis > 0 && !row.Across() {
			extents = append(extents, row.Along().Hi)
		}
	case kind == KindMarch:
		extents = append(extents, nest.Axes[len(nest.Axes)-1].Hi)
	case kind == KindLarge:
		extents = rowLengths(p.contractions()[0].Reduction)
	case kind == KindMatrix || kind == KindSmallMatrix:
		for _, c := range p.contractions() {
			extents = append(extents, rowLengths(c.Reduction)...)
		}
		extents = append(extents, nest.Axes[len(nest.Axes)-1].Hi)
	case kind == KindFragmentAttention || kind == KindMatrixAttention || kind == KindAttention || kind == KindDecode:
		att, _ := p.attention()
		extents = append(rowLengths(p.Tuple(append(analysis.KeyLoads(att.Score, att.Key.Index), att.Value)...)), nest.Axes[len(nest.Axes)-1].Hi)
	case kind == KindNested || kind == KindMatrixNested:
		extents = rowLengths(p.pairForms().nested[0].Inner[0])
	case kind != KindResident && kind != generalKind(nest):
	case row != nil && byRows(p.Spec, nest):
		extents = append(extents, row)
	case len(nest.Axes) > 1 && !flat(p.Spec, nest.Axes, nest.Members) || nest.Pattern == analysis.Columns:
		extents = append(extents, nest.Axes[len(nest.Axes)-1].Hi)
	}
	for _, extent := range extents {
		if extent.Op == ir.OpDim && p.Derived[extent.Dim] == nil && !slices.Contains(dims, extent) {
			dims = append(dims, extent)
		}
	}
	return dims
}

// A tiler works out the parts of one variant.
type tiler struct {
	*Planner
	// Analyzer knows that the kernel runs only where it has points.
	analysis.Analyzer
	variant *Variant
	resolve func(*ir.Expr) *ir.Expr
	private *privatisation

	// The rest describe the nest in hand, with what the variant knows of dims. Only the first nest's choice has numbers.
	nest    *fuse.Nest
	choice  Choice
	axes    []ir.Range
	members []*flow.Node
}

func (t *tiler) exprs() []*ir.Expr { return flow.Exprs(t.members) }

func (t *tiler) part(nest *fuse.Nest) Part {
	t.nest, t.choice = nest, t.variant.Choice
	if nest != t.lead {
		t.choice = Choice{Kind: generalKind(nest)}
	}
	t.axes, t.members = nest.Rewritten(t.resolve)
	part := Part{Nest: nest, Sinks: t.sinks()}
	if part.Tiling = t.tiling(part.Sinks); !t.isSerial() {
		part.Tally = t.tally(part.Sinks)
	}
	part.OnePass = t.choice.Kind == KindStreamed && len(t.OnePass(t.exprs()...)) > 0
	t.fitToSinks(&part)
	t.skipGuarded(&part)
	return part
}

func (t *tiler) isSerial() bool {
	return t.variant.Features&plan.AtomicInt64 == 0 && slices.ContainsFunc(t.members, scattersWide)
}

// isCompact reports whether small code matters more than speed: few devices run a portable variant that has better ones before it.
func (t *tiler) isCompact() bool {
	return t.variant.Kind == KindPortable && !(t.terse && t.isPlainMap())
}

func (t *tiler) tiling(sinks []Sink) Tiling {
	switch kind := t.choice.Kind; {
	case t.nest.Along() != nil:
		return t.along()
	case t.nest.Pattern == analysis.Prefix:
		return t.scan(sinks)
	case t.nest.Staged:
		return t.staged()
	case kind == KindMarch:
		return t.march()
	case kind == KindTranspose:
		return t.transpose()
	case kind == KindLarge, kind == KindSmall:
		return t.contraction(t.choice)
	case kind == KindMatrix, kind == KindSmallMatrix:
		return t.deepened()
	case kind == KindFragmentAttention:
		return t.fragmentAttention(t.choice)
	case kind == KindMatrixAttention:
		return t.onMatrixUnits(t.choice)
	case kind == KindAttention:
		return t.attentionTiles(t.choice)
	case kind == KindDecode, kind == KindPortable && t.attentionKinds() != nil:
		return t.decode()
	case kind == KindMatrixNested:
		return NestedMatrices{t.pairForms().Pairing, t.pairForms().nested, t.deepened()}
	case kind == KindPairs:
		return t.pairs()
	case kind == KindNested:
		return t.nested()
	case kind == KindShort:
		return Short{Longest: analysis.ShortRange, Unroll: cmp.Or(t.choice.Unroll, shortAverage/2), SubgroupUnroll: 4}
	case t.isSerial():
		return Serial{Unroll: min(max(unrollSize/analysis.Size(t.exprs()...), 1), streamedElements)}
	case byRows(t.Spec, t.nest):
		return t.rows()
	case t.nest.Pattern != analysis.Map:
		return t.columns()
	}
	return t.maps(slices.ContainsFunc(sinks, Sink.Collects))
}
