package proptest

import (
	"crypto/sha256"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/pipeline"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

// ToyGPU returns numbers so small that the splits and schedules of large programs apply to small ones.
func ToyGPU() *target.GPU {
	return &target.GPU{
		Machine: target.Machine{
			Name: "a toy GPU", BusyPoints: 64, BusyProduct: 512, BusyRows: 8, LongRow: 64, Recomputable: 16, MaxPartials: 12,
			PointsPerPartial: 512, TermsPerPartial: 4, ScanChunk: 512, SmallNest: 16,
			ShortSort: 64, SortChunk: 1536, ShortFFT: 64, FFTPass: 32, SearchBlock: 16, MostStored: 1 << 12, MostReduced: 1 << 12,
			RegisterTiles: true, ProductsPerCopy: 2,
			LeastPipeline: 2, ShortAxis: 9, Multiprocessors: 2, LaunchElements: 1 << 15,
		},
		BusyLanes: 16, BusyTiles: 1, SharedBytes: target.UsualShared, ResidentGroups: 3, LineLanes: 4, TinyNest: 2, PrivatePoints: 4, OwnedTerms: 16,
	}
}

// options returns how a mode compiles c. What is random in them follows from its source.
func (c *Case) options(mode Mode) compile.Options {
	random := randomFor(c.Source)
	switch mode {
	case Unoptimised:
		return compile.Options{NoFuse: true, NoAlias: true}
	case Forced:
		options := compile.Options{Prefer: c.anyCandidate}
		if random.IntN(4) > 0 {
			options.GPU = ToyGPU()
		}
		return options
	case PassesOff:
		optional := slices.DeleteFunc(compile.Passes(), func(pass compile.Pass) bool { return !pass.Optional() })
		var options compile.Options
		for range 1 + random.IntN(3) {
			options.Off = append(options.Off, optional[random.IntN(len(optional))].Name)
		}
		return options
	}
	return compile.Options{}
}

func randomFor(text string) *rand.Rand { return rand.New(rand.NewChaCha8(sha256.Sum256([]byte(text)))) }

// anyCandidate picks a schedule that suits c's dims, and a favoured one if there is any.
// One on matrix units is followed by the same with its usual numbers, which more devices can run, and by one that needs none.
func (c *Case) anyCandidate(k compile.Kernel) []compile.Preference {
	random, candidates := randomFor(c.Source+k.ID), c.suitable(k)
	first := pickSchedule(random, candidates)
	if favoured := c.favoured(candidates); len(favoured) > 0 {
		first = pickSchedule(random, favoured)
	}
	preferences := []compile.Preference{{Choice: first}}
	if !first.Kind.OnMatrixUnits() {
		return preferences
	}
	if usual := slices.IndexFunc(candidates, func(choice schedule.Choice) bool { return choice.String() == first.Stem() }); usual >= 0 && candidates[usual] != first {
		preferences = append(preferences, compile.Preference{Choice: candidates[usual]})
	}
	candidates = slices.DeleteFunc(candidates, func(choice schedule.Choice) bool { return choice.Kind.OnMatrixUnits() })
	return append(preferences, compile.Preference{Choice: pickSchedule(random, candidates)})
}

func (c *Case) suitable(k compile.Kernel) []schedule.Choice {
	env := c.GivenEnv()
	return slices.DeleteFunc(k.Candidates(), func(choice schedule.Choice) bool { return !k.Suits(choice, env) })
}

func (c *Case) favoured(candidates []schedule.Choice) []schedule.Choice {
	return slices.DeleteFunc(slices.Clone(candidates), func(choice schedule.Choice) bool { return c.Favour == "" || !strings.Contains(choice.Stem(), c.Favour) })
}

// pickSchedule picks a kind, with a bias to the special ones that come first, and then its numbers.
func pickSchedule(random *rand.Rand, candidates []schedule.Choice) schedule.Choice {
	stem := candidates[0].Stem()
	if random.IntN(2) == 0 {
		stems := slices.DeleteFunc(slices.Clone(candidates), func(choice schedule.Choice) bool { return choice.String() != choice.Stem() })
		stem = stems[random.IntN(len(stems))].Stem()
	}
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(choice schedule.Choice) bool { return choice.Stem() != stem })
	return candidates[random.IntN(len(candidates))]
}

// HasFavoured reports whether the mode Forced gives any kernel with work to do a schedule that c favours.
func (c *Case) HasFavoured() (bool, error) {
	var has atomic.Bool
	options := c.options(Forced)
	options.Prefer = func(k compile.Kernel) []compile.Preference {
		if k.HasPoints(c.GivenEnv()) && len(c.favoured(c.suitable(k))) > 0 {
			has.Store(true)
		}
		return nil
	}
	_, err := c.Compile(options)
	return has.Load(), err
}

// GivenEnv is Env without the hidden dims, on which it never depends whether a schedule suits.
func (c *Case) GivenEnv() *plan.Env {
	return c.Env(&plan.Plan{Dims: make([]plan.Dim, len(c.Inputs.Dims))})
}

// Coverage counts the variants that have run, by their names and by their features. Goroutines may share it.
type Coverage struct {
	mu     sync.Mutex
	counts map[string]int
}

func (c *Coverage) add(variants []schedule.Variant) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counts == nil {
		c.counts = map[string]int{}
	}
	for _, v := range variants {
		for _, label := range Labels(v) {
			c.counts[label]++
		}
	}
}

// Counts returns how often each label has run.
func (c *Coverage) Counts() map[string]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.counts)
}

// Labels returns a variant's name, and a word for each path through an emitter that the name does not tell.
func Labels(v schedule.Variant) []string {
	labels := []string{v.Name}
	note := func(label string, holds bool) {
		if holds {
			labels = append(labels, label)
		}
	}
	for _, part := range v.Parts {
		note("tally", part.Tally != nil)
		note("guards first", part.SkipsGuarded)
		note("drains", part.DrainTiles > 0)
		for _, sink := range part.Sinks {
			note("copies", sink.Kind == schedule.Copied)
			note("coalesces", sink.Coalesces)
			note("spills", sink.Spills)
			note("cache", sink.Kind == schedule.Cached)
		}
		if n := part.Nest.Along(); n != nil {
			note("rows in chunks", n.Row.Op == flow.Summary)
		}
		switch tiling := part.Tiling.(type) {
		case schedule.Map:
			note("unrolled map", tiling.Unroll > 2)
		case schedule.Rows:
			note("jammed rows", tiling.Jam.Points > 1)
			note("preloaded rows", tiling.Preload > 0)
			note("twins", tiling.Twins > 0)
		case schedule.Decode:
			note("wide runs", tiling.Wide)
		case schedule.Columns:
			note("jammed columns", tiling.Jam.Points > 1)
		case schedule.March:
			step := tiling.Steps[0]
			note("march in time", part.Nest.TimeTile != nil && !v.Portable)
			note("march of stages", len(step.Rounds) > 0)
			note("march in three dimensions", step.Places[pipeline.Rows] >= 0)
			note("march with patches", len(step.Patches) > 0)
			note("march of components", slices.ContainsFunc(step.Outputs, func(out *pipeline.Output) bool { return len(out.Components) > 1 }))
			note("march inland", tiling.Inland)
			note("gathered stores", slices.Contains(tiling.Gathered, true))
		case schedule.Scan:
			note("filtered scan", tiling.Filter != nil)
			for _, member := range part.Nest.Members {
				note("scan of columns", member.Chunks.Across)
				note("scan in chunks", member.Chunks.Index != nil)
				note("scan of tuples", member.Kind == flow.Scan && member.Others != nil)
			}
		}
	}
	return labels
}
