package schedule

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

// Sequence gives an invocation one chunk of a row, which it runs through Unroll steps at a time.
type Sequence struct{ Unroll int }

// Affine gives a workgroup one chunk of a row. In each pass a lane composes Run steps, and the workgroup scans those maps.
type Affine struct{ Run int }

// Network sorts rows, each padded to the power of two Padded, by a bitonic network on Tile elements in shared memory.
type Network struct{ Padded, Tile *ir.Expr }

// Histogram counts the digits of a chunk in shared memory.
type Histogram struct{}

// Radix sorts a chunk by one digit, a tile at a time. Each of Teams ranks Keys keys for each of its Lanes.
type Radix struct {
	Teams, Keys int
	Lanes       *ir.Expr
}

// Selection keeps a chunk's candidates in Capacity places of shared memory, and sorts them when those fill up. A lane tests Run at a time.
type Selection struct{ Capacity, Run int }

// Stockham transforms Lines of a pass at once, in a stage for each of Radixes. They are Pitch apart in shared memory.
type Stockham struct {
	Lines, Pitch int
	Radixes      []int
}

func (t Sequence) String() string {
	return fmt.Sprintf("an invocation a row, unrolled by %d", t.Unroll)
}
func (t Affine) String() string { return fmt.Sprintf("a scan of affine maps, %d steps a lane", t.Run) }
func (t Network) String() string {
	return fmt.Sprintf("a bitonic network on rows of %s, %s elements a workgroup", t.Padded, t.Tile)
}
func (Histogram) String() string { return "counts in shared memory" }
func (t Radix) String() string {
	return fmt.Sprintf("%d teams of %s lanes, %d keys a lane", t.Teams, t.Lanes, t.Keys)
}
func (t Selection) String() string {
	return fmt.Sprintf("room for %d candidates, %d tested at a time", t.Capacity, t.Run)
}
func (t Stockham) String() string { return fmt.Sprintf("%d lines, radixes %v", t.Lines, t.Radixes) }

const (
	// NetworkRun is the number of elements that an invocation compares among themselves in a round of a network.
	NetworkRun = 8
	// PadEvery is the number of a line's elements after which a spare one spreads them over the banks.
	PadEvery = 16
	// shortChunk is the length up to which most lanes of a workgroup would have no step of a recurrence.
	shortChunk = 128
	radixTeams = 8
	// leastShared is the bytes of shared memory that every device has.
	leastShared = 16 << 10
)

// alongChoices lists the schedules of a nest that works along rows, best first. A portable one follows each that needs more than every device has.
func (p *Planner) alongChoices() (choices []Choice) {
	n := p.lead.Along()
	add := func(kind Kind, unrolls ...int) {
		if len(p.alignedDims(kind)) > 0 {
			choices = append(choices, Choice{Kind: kind, Aligned: true})
		}
		choices = append(choices, Choice{Kind: kind})
		for _, unroll := range unrolls {
			choices = append(choices, Choice{Kind: kind, Unroll: unroll})
		}
		if !p.needsNothing(Choice{Kind: kind}) {
			choices = append(choices, Choice{Kind: kind, Portable: true})
		}
	}
	switch n.Row.Op {
	case flow.Recurrence, flow.Summary, flow.InOrder:
		if n.Row.Op == flow.Summary || p.Affine(n) != nil {
			add(KindAffine)
		}
		add(KindSequence)
	case flow.Sort:
		add(KindNetwork)
	case flow.Count:
		add(KindHistogram)
	case flow.Deal:
		add(KindNetwork)
		// The second is for devices with less shared memory, or wider subgroups.
		add(KindRadix, p.radixKeys()/2)
	case flow.TopK:
		add(KindNetwork)
		add(KindSelection)
	case flow.FFT:
		add(KindStockham)
	}
	return choices
}

// alongDefaults returns the variants up to the first that suits all dims and devices.
func (p *Planner) alongDefaults() (variants []Variant) {
	for _, c := range p.alongChoices() {
		v := p.Variant(c)
		if v.Unless.IsBool(true) {
			continue
		}
		if variants = append(variants, v); v.Unless.IsBool(false) && p.needsNothing(c) {
			break
		}
		for _, lesser := range withFewerAtomics(v) {
			variants = append(variants, p.Variant(lesser))
		}
	}
	return variants
}

// needsNothing reports whether every device can run a choice.
func (p *Planner) needsNothing(c Choice) bool {
	simple := c.Kind == KindSequence || c.Kind == KindNetwork || c.Kind == KindHistogram
	return c.Portable || simple && !collective(p.lead) && p.Most(p.alongInvocations(c)) <= target.LeastInvocations
}

func (p *Planner) alongInvocations(c Choice) *ir.Expr {
	n, size := p.lead.Along(), target.LeastInvocations
	switch c.Kind {
	case KindRadix:
		tiling := p.radix(c)
		return p.Times(tiling.Lanes, tiling.Teams)
	case KindSequence:
		size = p.usualSize()
	case KindAffine:
		if size = usualInvocations; p.dispatch.Workgroup != 0 {
			size = 1 << (bits.Len(uint(p.dispatch.Workgroup)) - 1)
		} else if p.Most(n.Chunks.Size) <= target.LeastInvocations*target.Vector {
			size = target.LeastInvocations
		}
	case KindStockham:
		if tiling := p.stockham(c); tiling.Lines*n.Row.Radix/tiling.Radixes[0] > target.LeastInvocations {
			size = usualInvocations
		}
	}
	if c.Portable {
		size = min(size, target.LeastInvocations)
	}
	return p.Int(int64(cmp.Or(c.Invocations, size)))
}

// sorted returns the length of the rows that a network must hold.
func (p *Planner) sorted() *ir.Expr {
	n := p.lead.Along()
	return p.Max(n.Row.Along().Hi, n.Out.Shape[len(n.Out.Shape)-1])
}

func (p *Planner) alongInvalid(c Choice) *ir.Expr {
	switch n := p.lead.Along(); {
	case c.Kind == KindRadix:
		return n.Row.Whole
	case c.Kind != KindNetwork || n.Row.Op == flow.Sort:
		return p.Bool(false)
	case n.Row.Op == flow.Deal:
		return p.Not(n.Row.Whole)
	default:
		long := p.Less(p.Int(int64(target.Elements(p.gpu.ShortSort, n.Value.Type.Size()))), p.sorted())
		return p.Or(long, p.Less(p.Int(1), cmp.Or(n.Chunks.Count, p.Int(1))))
	}
}

// scanLoses returns where an invocation for each chunk of a recurrence is faster than a workgroup.
func (p *Planner) scanLoses() *ir.Expr {
	n := p.lead.Along()
	loses := p.Less(n.Chunks.Size, p.Int(shortChunk+1))
	if n.Row.Across() {
		loses = p.Or(loses, p.Less(p.Int(int64(p.gpu.BusyLanes/8)), p.Mul(p.Points(n.Row.Batch()), n.Chunks.Count)))
	}
	return loses
}

func (t *tiler) along() Tiling {
	c := t.choice
	switch c.Kind {
	case KindSequence:
		unroll := cmp.Or(c.Unroll, 2*target.Vector)
		for unroll > 1 && (unroll*analysis.Size(t.exprs()...) > unrollSize || analysis.HasLoops(t.exprs()...)) {
			unroll /= 2
		}
		return Sequence{unroll}
	case KindAffine:
		return Affine{cmp.Or(c.Unroll, target.Vector)}
	case KindNetwork:
		padded := t.Max(t.ceilPow2(t.sorted()), t.Int(NetworkRun))
		return Network{padded, t.Max(padded, t.Times(t.variant.Invocations, NetworkRun))}
	case KindHistogram:
		return Histogram{}
	case KindRadix:
		return t.radix(c)
	case KindSelection:
		return t.selection()
	}
	return t.stockham(c)
}

// selection leaves room for some times the entries that are kept, if that is cheap: a cut costs more the more room there is.
func (t *tiler) selection() Selection {
	const leastRoom, ampleRoom, mostUnrolled = 128, 512, 16
	n := t.nest.Along()
	kept, run := t.Most(n.Out.Shape[len(n.Out.Shape)-1]), cmp.Or(t.choice.Unroll, mostUnrolled*4/n.Value.Type.Size())
	for run > 1 && (run*analysis.Size(n.Value) > unrollSize || analysis.HasLoops(n.Value)) {
		run /= 2
	}
	room := max(kept, ampleRoom-kept)
	if t.choice.Portable {
		room = leastRoom
	}
	return Selection{1 << bits.Len(uint(kept+room-1)), run}
}

// radixKeys returns how many keys a lane's registers hold.
func (p *Planner) radixKeys() int { return 64 / p.lead.Along().Value.Type.Size() }

// radix has subgroups for teams. Without those, each team is one invocation.
func (p *Planner) radix(c Choice) Radix {
	r := Radix{Teams: cmp.Or(c.Teams, radixTeams), Keys: cmp.Or(c.Unroll, p.radixKeys()), Lanes: p.Host(plan.OpSubgroupSize)}
	if c.Portable {
		r.Lanes = p.Int(1)
	}
	return r
}

func (p *Planner) stockham(c Choice) Stockham {
	n := p.lead.Along()
	length, width := n.Row.Radix, n.Value.Type.Size()
	s := Stockham{Radixes: target.Factors(length, cmp.Or(c.Unroll, 64/width))}
	// Whole rows need only fill a workgroup. The lines of a pass are neighbours in memory, so the more the better.
	elements := target.LeastInvocations * s.Radixes[0]
	if !n.Row.Along().Hi.IsInt(int64(length)) {
		elements = leastShared / width
	}
	s.Lines = 1 << (bits.Len(uint(max(elements/length, 1))) - 1)
	if s.Pitch = (length + length/PadEvery) | 1; c.Portable && s.Lines*s.Pitch*width > leastShared {
		s.Pitch = length
	}
	return s
}

// alongVariations returns the other numbers that are worth trying for a variant.
func (p *Planner) alongVariations(v Variant) (choices []Choice) {
	sizes, unrolls, teams := []int{0}, []int{0}, []int{0}
	switch v.Kind {
	case KindSequence:
		unrolls = []int{1, 4, 16}
	case KindAffine:
		sizes, unrolls = []int{128, 256, 512}, []int{4, 8}
	case KindNetwork, KindHistogram:
		sizes = []int{256}
	case KindRadix:
		unrolls, teams = []int{4, 8, 16}, []int{4, 8}
	case KindSelection:
		sizes, unrolls = []int{128, 256}, []int{4, 8, 16}
	case KindStockham:
		sizes, unrolls = []int{128, 256, 512}, []int{8, 16}
	}
	if p.dispatch.Workgroup != 0 {
		sizes = []int{0}
	}
	for _, size := range sizes {
		for _, unroll := range unrolls {
			for _, count := range teams {
				choices = append(choices, Choice{Kind: v.Kind, Aligned: v.Aligned, Invocations: size, Unroll: unroll, Teams: count})
			}
		}
	}
	return slices.Clip(choices)
}
