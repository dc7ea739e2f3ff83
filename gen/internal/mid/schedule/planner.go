package schedule

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/gen/internal/target"
)

const usualInvocations = 256

// A Planner schedules one dispatch for a GPU.
type Planner struct {
	*flow.Spec
	gpu      *target.GPU
	dispatch *layout.Dispatch
	lead     *fuse.Nest
	// terse asks for few variants, since the program has many kernels.
	terse bool
	forms *pairForms
	// shapes has the best shape of a march for each choice that has been asked about, without its numbers.
	shapes map[Choice][]timedShape
}

// NewPlanner returns the planner of a dispatch. If terse, its defaults are few and small.
func NewPlanner(s *flow.Spec, gpu *target.GPU, d *layout.Dispatch, terse bool) *Planner {
	return &Planner{Spec: s, gpu: gpu, dispatch: d, lead: d.Nests[0], terse: terse, shapes: map[Choice][]timedShape{}}
}

// LeadPoints returns the number of points in the nest that decides the schedule.
func (p *Planner) LeadPoints() *ir.Expr { return p.Points(p.lead.Axes) }

// Defaults returns the variants that a kernel gets unless it is tuned, best first. Some one of them suits every device that has its types.
func (p *Planner) Defaults() []Variant {
	if p.lead.Along() != nil {
		return p.alongDefaults()
	} else if p.lead.Pipeline != nil {
		return p.marchDefaults()
	}
	var variants []Variant
	settled := false
	for _, c := range p.choices() {
		// The portable schedule of a map is the usual one, but for subgroups.
		if c.Kind != KindPortable && (settled || p.terse && p.isPlainMap()) {
			continue
		}
		v := p.Variant(c)
		if v.Unless.IsBool(true) || c.Kind.OnMatrixUnits() && slices.ContainsFunc(variants, p.servesAllDims) {
			continue
		}
		if variants = append(variants, v); c.Kind.OnMatrixUnits() {
			for _, lesser := range withLessShared(v) {
				variants = append(variants, p.Variant(lesser))
			}
			// Other devices need all the later variants.
			continue
		}
		// A variant for all dims leaves only the least of devices, unless it takes more shared memory than most have.
		if settled = v.Unless.IsBool(false) && c.Kind != KindPooled; settled && p.isPortable(v) {
			break
		}
		if !settled && (c.Kind == KindOwned || c.Kind == KindPooled) {
			// Devices with fewer atomics do nearly as well with a later kind.
			continue
		}
		for _, lesser := range withFewerAtomics(v) {
			variants = append(variants, p.Variant(lesser))
		}
	}
	return variants
}

// servesAllDims reports whether only the device decides if a variant is taken.
func (p *Planner) servesAllDims(v Variant) bool {
	return !v.Aligned && !v.Padded && p.slow(v.Choice).IsBool(false) && p.tooLong(v.Choice).IsBool(false)
}

// Candidates returns the choices that can run the kernel, fast or not: first each kind, and then others of their numbers.
func (p *Planner) Candidates() []Choice {
	var plain, varied []Choice
	for _, c := range p.choices() {
		v := p.Variant(c)
		if v.Invalid.IsBool(true) {
			continue
		}
		plain, varied = append(append(plain, c), withFewerAtomics(v)...), append(varied, p.variations(v)...)
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(append(plain, varied...), func(c Choice) bool {
		v := p.Variant(c)
		text := v.String()
		repeated := seen[text]
		seen[text] = true
		return repeated || v.Invalid.IsBool(true)
	})
}

// choices lists each kind that the kernel's structure allows, best first.
func (p *Planner) choices() (choices []Choice) {
	if p.lead.Along() != nil {
		return p.alongChoices()
	} else if p.lead.Pipeline != nil {
		return p.marchChoices()
	}
	nest, pinned := p.lead, p.dispatch.Workgroup != 0
	add := func(kind Kind) {
		if len(p.alignedDims(kind)) > 0 {
			choices = append(choices, Choice{Kind: kind, Aligned: true})
		}
		if kind == KindMatrix && len(p.Shortcuts(nest.Exprs()...)) > 0 {
			choices = append(choices, Choice{Kind: kind, Padded: true})
		}
		if p.mayPeel(kind) {
			choices = append(choices, Choice{Kind: kind, Peeled: true})
		}
		choices = append(choices, Choice{Kind: kind})
	}
	// These need workgroups of their own size.
	switch {
	case pinned:
	case nest.Staged:
		return []Choice{{Kind: KindStaged}, {Kind: KindPortable}}
	case nest.Transposed != nil:
		add(KindTranspose)
	case nest.Pattern == analysis.Product && len(p.contractions()) > 0:
		if p.factors() != 0 {
			add(KindMatrix)
			add(KindSmallMatrix)
		}
		if p.takesLargeTiles() {
			add(KindLarge)
		}
		add(KindSmall)
	case nest.Pattern == analysis.Attends && p.attentionKinds() != nil:
		for _, kind := range p.attentionKinds() {
			add(kind)
		}
		return append(choices, Choice{Kind: KindPortable})
	case nest.Paired:
		for _, kind := range p.pairKinds() {
			add(kind)
		}
	case nest.Pattern == analysis.Segments && !nest.HasInner():
		add(KindShort)
	}
	for _, kind := range p.privateKinds() {
		add(kind)
	}
	switch row, passes := longestRow(p.Spec, nest.Axes, nest.Members); {
	case nest.Pattern == analysis.Prefix:
		add(KindScan)
	case passes > 1 && !pinned && row.OfDims() && byRows(p.Spec, nest):
		add(KindResident)
		add(KindStreamed)
	default:
		add(generalKind(nest))
	}
	return append(choices, Choice{Kind: KindPortable})
}

func generalKind(nest *fuse.Nest) Kind {
	switch nest.Family() {
	case analysis.Map:
		return KindMap
	case analysis.Sweep:
		return KindSweep
	case analysis.Columns:
		return KindColumns
	case analysis.Rows:
		return KindRows
	case analysis.Segments:
		return KindSegments
	}
	return KindPlain
}

// variations returns v's choice with other numbers: one at a time, and then the size of a workgroup with each of the others.
func (p *Planner) variations(v Variant) (choices []Choice) {
	if v.IsPortable() {
		return nil
	} else if p.lead.Along() != nil {
		return p.alongVariations(v)
	}
	sizes, unrolls, lanes := []int{128, 256, 512, 1024}, []int(nil), []int(nil)
	switch tiling := v.Parts[0].Tiling.(type) {
	case Map:
		unrolls = []int{1, 2, 4, 8}
	case Rows:
		if unrolls = []int{4, 8, 16, 32}; tiling.Resident == nil {
			lanes = []int{4, 8, 32, 128}
		}
	case Columns:
		unrolls, lanes = []int{1, 2, 4, 8}, []int{1, 8, 32}
	case Staged:
	case Short:
		unrolls = []int{2, 4, 8}
	case Scan:
		sizes, unrolls = sizes[:2], []int{4, 8, 16}
	case Transpose:
		sizes, unrolls = nil, []int{4, 16}
	case Pairs, Nested:
		return pairVariations(v)
	case March:
		return p.marchVariations(v.Choice)
	case FragmentAttention, MatrixAttention, FragmentMix, MatrixMix:
		return matrixAttentionVariations(v.Choice)
	case AttentionTiles:
		return attentionVariations(v.Choice)
	case Decode:
		return decodeVariations(v.Choice)
	case Matrices, NestedMatrices:
		return p.matrixVariations(v.Choice)
	case Contraction:
		if v.Kind == KindLarge {
			for _, shape := range [][2]int{{2, 2}, {2, 4}, {4, 2}, {1, 2}, {2, 1}} {
				choices = append(choices, Choice{Kind: KindLarge, Aligned: v.Aligned, High: shape[0], Wide: shape[1]})
			}
		}
		return choices
	default:
		return nil
	}
	if p.dispatch.Workgroup != 0 {
		sizes = nil
	}
	with := func(size, unroll, lanes int) {
		choices = append(choices, Choice{Kind: v.Kind, Aligned: v.Aligned, Peeled: v.Peeled, Invocations: size, Unroll: unroll, Lanes: lanes})
	}
	for _, size := range sizes {
		with(size, 0, 0)
	}
	for _, size := range append([]int{0}, sizes...) {
		for _, unroll := range unrolls {
			with(size, unroll, 0)
		}
		for _, count := range lanes {
			with(size, 0, count)
		}
	}
	return choices
}

// isPortable reports whether a variant needs no more than every device has.
func (p *Planner) isPortable(v Variant) bool {
	_, isMap := v.Parts[0].Tiling.(Map)
	return isMap && p.Most(v.Invocations) <= target.LeastInvocations && !slices.ContainsFunc(p.dispatch.Nests, collective)
}

// isPlainMap reports whether the kernel has only maps, with no atomics.
func (p *Planner) isPlainMap() bool {
	for _, nest := range p.dispatch.Nests {
		if nest.Family() != analysis.Map || slices.ContainsFunc(nest.Members, func(m *flow.Node) bool { return m.Kind == flow.Update }) {
			return false
		}
	}
	return true
}

// collective reports whether a nest's invocations work together.
func collective(nest *fuse.Nest) bool {
	return nest.HasInner() || slices.ContainsFunc(nest.Members, (*flow.Node).Accumulates) || len(analysis.Reductions(nest.Exprs()...)) > 0
}
