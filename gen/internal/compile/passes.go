package compile

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/gen/internal/mid/partition"
	"github.com/kiln/kiln/gen/internal/mid/quant"
	"github.com/kiln/kiln/gen/internal/mid/rewrite"
)

// A Pass is one step from a checked program to its place in a plan.
type Pass struct {
	Name, Does string
	run        func(*state) error
	// without runs in place of a pass that is off. It is nil if the program cannot do without.
	without func(*state) error
	// dump is nil if the program itself shows what the pass did.
	dump func(*state) string
}

// Optional reports whether the pass can be switched off.
func (p Pass) Optional() bool { return p.without != nil }

// Passes returns all passes, in order.
func Passes() []Pass { return slices.Concat(neutralPasses, targetPasses, finalPasses) }

// neutralPasses give the versioned program, which is the same for all hardware.
var neutralPasses = []Pass{
	{Name: "version", Does: "give each assignment a new value; spell out boundaries and faults", run: do(func(s *state) {
		s.versioned = flow.Build(s.Spec, s.source, s.strategy)
	})},
	{Name: "checks", Does: "drop the bounds checks that a statement's own tests rule out", run: onVersioned(rewrite.DropChecks), without: skip},
	{Name: "repeats", Does: "turn accumulation over repeated indexes into reductions", run: onVersioned(rewrite.FoldRepeats)},
	{Name: "scans", Does: "turn prefixes and suffixes into scans", run: onVersioned(rewrite.Scans), without: skip},
	{Name: "lift", Does: "compute shared reductions once, and write out short ones", run: onVersioned(rewrite.Lift), without: skip},
	{Name: "fours", Does: "take four points a pass where they share their work", run: onVersioned(rewrite.Fours), without: skip},
	{Name: "define", Does: "make each assignment a whole new value or an update", run: onVersioned(rewrite.Define)},
	{Name: "copies", Does: "have a backward pass read the originals of its copies", run: onVersioned(rewrite.Copies), without: skip},
	{Name: "settle", Does: "have the floats that decide a scan of integers round alike in all kernels", run: onVersioned(rewrite.Settle)},
	{Name: "seed", Does: "have a loop's first pass read the inputs that start it", run: onVersioned(rewrite.Seed), without: skip},
	{Name: "dead", Does: "drop what no result depends on", run: onVersioned(flow.DropDead)},
}

// targetPasses arrange a copy of that program as kernels, once for Vulkan and once for the Go loops.
var targetPasses = []Pass{
	{Name: "decompose", Does: "turn long sorts and transforms into passes", run: do(func(s *state) { partition.Decompose(s.versioned, s.machine) })},
	{Name: "factors", Does: "store the factors of narrow products in their narrow type", without: skip, run: do(func(s *state) {
		partition.Factors(s.versioned, s.machine)
	})},
	{Name: "online", Does: "take a maximum and the sums that it weighs in one pass", without: skip, run: do(func(s *state) {
		partition.Online(s.versioned, s.machine)
	})},
	{Name: "search", Does: "find the top K of a product from the best of each block", without: skip, run: do(func(s *state) {
		partition.Search(s.versioned, s.machine, s.scheduler().TilesPairs)
	})},
	{Name: "tables", Does: "compute tables of all pairs inside the reductions that read them", without: skip, run: do(func(s *state) {
		partition.InlineTables(s.versioned, s.machine, s.scheduler().TilesPairs)
	})},
	{Name: "slice", Does: "compute in a loop over slices what is too large to store", without: skip, run: do(func(s *state) {
		partition.Slice(s.versioned, s.machine)
	})},
	{Name: "split", Does: "split the reductions and scans that have too few results", without: skip, run: do(func(s *state) {
		s.idle = partition.Split(s.versioned, s.machine, s.scheduler().TilesPairs)
	})},
	{Name: "inline", Does: "recompute cheap values where they are read", run: onFused(fuse.Inline), without: skip},
	{Name: "recompute", Does: "have rows repeat a total rather than wait for it", without: skip, run: do(func(s *state) {
		partition.Recompute(s.versioned, s.machine)
	})},
	{Name: "totals", Does: "take a scan's total from the totals of its chunks", run: onVersioned(partition.ShareChunkTotals), without: skip},
	{Name: "blocks", Does: "have a reduction along a quantised row take the elements that share their bytes together", without: skip, run: do(func(s *state) {
		quant.Group(s.versioned, s.machine)
	})},
	{Name: "dequantise", Does: "spell out the loads of quantised buffers as arithmetic on words", run: do(func(s *state) {
		quant.Dequantise(s.versioned, s.machine)
	})},
	{Name: "pad", Does: "copy the factors of large narrow products to rows of whole runs", without: skip, run: do(func(s *state) {
		partition.Pad(s.versioned, s.machine)
	})},
	{Name: "narrow", Does: "store parts of statements that read too many buffers", run: func(s *state) error { return fuse.Narrow(s.fusing()) }},
	{Name: "chain", Does: "take both small products of a loop's pass in one dispatch", without: skip, run: do(func(s *state) {
		fuse.Chain(s.fusing(), s.machine)
	})},
	{Name: "group", Does: "fuse nodes into loop nests", run: onFused(fuse.Group), without: onFused(fuse.GroupSingly)},
	{Name: "pipeline", Does: "fuse the nests on a grid across short axes and neighbours", run: onFused(fuse.Pipelines), without: skip},
	{Name: "pack", Does: "put independent nests in one dispatch", run: onFused(fuse.Pack), without: onFused(fuse.PackSingly)},
	{Name: "timetile", Does: "do several passes of a stencil in one dispatch", without: skip, run: do(func(s *state) {
		partition.TimeTile(s.fused, s.machine)
	})},
	{Name: "rotate", Does: "have a loop trade the buffers that it would copy", run: onFused(fuse.Rotate), without: skip},
	{Name: "slots", Does: "give each stored value a buffer, in place where that is safe", run: do(func(s *state) {
		s.laid = layout.Assign(s.fused, !s.options.NoAlias)
	})},
}

// finalPasses finish the arrangement that has been chosen.
var finalPasses = []Pass{
	{Name: "schedule", Does: "map each kernel onto workgroups, or goroutines", run: do((*state).schedule), dump: (*state).schedules},
	{Name: "emit", Does: "write the GLSL and the Go", run: (*state).emit, dump: (*state).code},
	{Name: "order", Does: "add barriers, and find the lifetimes of temps", run: do(func(s *state) { s.laid.Order() })},
	{Name: "serialize", Does: "delay steps where that lowers the peak of live bytes", without: skip, run: do(func(s *state) {
		if !s.options.NoAlias {
			s.laid.Serialize(layout.NominalBytes(s.Spec))
		}
	})},
	{Name: "place", Does: "give temps their offsets in the arena", run: func(s *state) error {
		// The words of a quantised buffer have no place of their own.
		for home, words := range s.AllWords() {
			s.indexes[words] = s.index(home)
		}
		return s.laid.Place(layout.NominalBytes(s.Spec), !s.options.NoAlias)
	}},
}

func skip(*state) error { return nil }

func do(pass func(*state)) func(*state) error {
	return func(s *state) error { pass(s); return nil }
}

func onVersioned(pass func(*flow.Program)) func(*state) error {
	return do(func(s *state) { pass(s.versioned) })
}

func onFused(pass func(*fuse.Program)) func(*state) error {
	return do(func(s *state) { pass(s.fusing()) })
}
