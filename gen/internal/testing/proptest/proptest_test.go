package proptest_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/testing/hazard"
	"github.com/kiln/kiln/gen/internal/testing/proptest"
	"github.com/kiln/kiln/gen/internal/testing/specgen"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/plan"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the seed of the first random spec")
	specs     = flag.Uint64("specs", 28, "how many random specs to run")
	small     = flag.Bool("small", false, "draw only small specs, which have recurrences, sorts, transforms, sparse reductions and reuse")
	grids     = flag.Bool("grids", false, "draw only programs on grids: chains of stencils, short axes and loops of them")
	models    = flag.Bool("models", false, "draw only the parts of models: narrow and quantised products, attention and long softmaxes")
	gradients = flag.Bool("gradients", false, "draw only specs that take gradients")
	stride    = flag.Uint64("stride", 1, "the step from one seed to the next")
	mode      = flag.String("mode", "", "run random specs in this mode alone: optimised, minimal, unoptimised, forced, passes-off, or any for one that the seed picks")
	favour    = flag.String("schedule", "", "force the schedules that have this in their names, skip the random specs that can take none, and fail if none runs")
	shrink    = flag.Int("shrink", 40, "how many smaller cases to try for each failure")
	long      = flag.Bool("long", false, "also run the fixtures of billions of points")
	found     = flag.String("found", filepath.Join("testdata", "found"), "the folder in which failures are saved")
)

func seeds(count uint64) []uint64 {
	seeds := make([]uint64, count)
	for i := range count {
		seeds[i] = *firstSeed + i**stride
	}
	return seeds
}

func newRunner(t *testing.T) *proptest.Runner {
	runner, err := proptest.NewRunner()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := runner.Close(); err != nil {
			t.Error(err)
		}
	})
	return runner
}

// modesFor returns the modes that a value of -mode asks for.
func modesFor(t *testing.T, mode string, seed uint64) []proptest.Mode {
	switch {
	case *favour != "":
		return []proptest.Mode{proptest.Forced}
	case mode == "":
		return proptest.Modes
	case mode == "any":
		return []proptest.Mode{proptest.Modes[rand.New(rand.NewPCG(seed, 1)).IntN(len(proptest.Modes))]}
	case !slices.Contains(proptest.Modes, proptest.Mode(mode)):
		t.Fatalf("-mode must be any, or one of %v", proptest.Modes)
	}
	return []proptest.Mode{proptest.Mode(mode)}
}

func TestRandom(t *testing.T) {
	switch {
	case *small:
		testRandom(t, "small", specgen.GenerateSmall, *specs, *mode)
	case *grids:
		testRandom(t, "grid", specgen.GenerateGrid, *specs, *mode)
	case *models:
		testRandom(t, "model", specgen.GenerateModel, *specs, *mode)
	case *gradients:
		testRandom(t, "gradient", specgen.GenerateGradient, *specs, *mode)
	default:
		testRandom(t, "seed", specgen.Generate, *specs, *mode)
	}
}

func TestGridSpecs(t *testing.T) { testRandom(t, "grid", specgen.GenerateGrid, 12, "any") }

func TestModelSpecs(t *testing.T) { testRandom(t, "model", specgen.GenerateModel, 5, "any") }

// The seeds from 3 on have few kernels.
func TestGradientSpecs(t *testing.T) {
	testRandom(t, "gradient3+", func(n uint64) *specgen.Case { return specgen.GenerateGradient(3 + n) }, 3, "any")
}

// One spec of each theme, in one mode each.
func TestSmallSpecs(t *testing.T) { testRandom(t, "small", specgen.GenerateSmall, 20, "any") }

func testRandom(t *testing.T, prefix string, generate func(uint64) *specgen.Case, count uint64, mode string) {
	runner := newRunner(t)
	t.Cleanup(func() {
		ran := runner.Ran.Counts()
		t.Logf("these schedules ran: %v", ran)
		if *favour != "" && !slices.ContainsFunc(slices.Collect(maps.Keys(ran)), func(name string) bool { return strings.Contains(name, *favour) }) {
			t.Errorf("none has %q in its name", *favour)
		}
	})
	for _, seed := range seeds(count) {
		modes := modesFor(t, mode, seed)
		t.Run(fmt.Sprint(prefix, seed), func(t *testing.T) {
			t.Parallel()
			random := generate(seed)
			c, err := proptest.FromRandom(t.Context(), random)
			if err != nil {
				t.Fatalf("%v\n%s", err, random.Source)
			}
			if c.Favour = *favour; c.Favour != "" {
				// An error recurs below, where the case is shrunk.
				if has, err := c.HasFavoured(); !has && err == nil {
					t.Skipf("no kernel can take a schedule with %q in its name", c.Favour)
				}
			}
			failure := checkRandom(t.Context(), runner, c, modes...)
			if failure == nil {
				return
			}
			random.Shrink(*shrink, func(smaller *specgen.Case) bool {
				candidate, err := proptest.FromRandom(t.Context(), smaller)
				if err != nil {
					return false
				}
				candidate.Favour = c.Favour
				still := checkRandom(t.Context(), runner, candidate, failure.Mode)
				if still != nil {
					c, failure = candidate, still
				}
				return still != nil
			})
			stem := filepath.Join(*found, fmt.Sprint(prefix, seed))
			t.Errorf("%v\ndims %v, params %v, saved as %s.yaml:\n%s", failure, c.Inputs.Dims, c.Inputs.Params, stem, c.Source)
			if err := os.MkdirAll(*found, 0o777); err != nil {
				t.Fatal(err)
			}
			if err := c.Write(stem); err != nil {
				t.Fatal(err)
			}
		})
	}
}

// checkRandom allows for the place where two documented limits meet: without 64-bit atomics one invocation does
// all of some scatters, and older lavapipes fail a run in which one loops too long. The case must then pass
// with only those serial variants replaced, so that a cut in any other kernel is still a failure.
func checkRandom(ctx context.Context, runner *proptest.Runner, c *proptest.Case, modes ...proptest.Mode) *proptest.Failure {
	failure := runner.Check(ctx, c, modes...)
	if failure == nil || failure.Mode != proptest.Minimal {
		return failure
	}
	if fault, ok := errors.AsType[*compute.FaultError](failure.Err); !ok || fault.Fault != plan.LoopCut {
		return failure
	}
	if err := runner.CheckSparingSerial(ctx, c); err != nil {
		failure.Err = errors.Join(failure.Err, fmt.Errorf("without serial variants: %w", err))
		return failure
	}
	return runner.Check(ctx, c, modes[slices.Index(modes, proptest.Minimal)+1:]...)
}

func TestOnlyALoneScatterExcusesALoopCut(t *testing.T) {
	const head = `
dims: {N: 2000000}
buffers:
  most: {type: i64, shape: [8], role: out}
  spun: {type: f32, role: state}
funcs:
  spin(v): |
    for k in N { v = v * 0.5 + 1 }
    v
rules:
  scatter: most[(k * k) & 7] max= i64(k) for k in N
`
	runner := newRunner(t)
	for source, excused := range map[string]bool{head: true, head + "  other: spun = spin(spun)": false} {
		c := &proptest.Case{Source: source, Programs: []string{"run"}}
		var err error
		if c.Want, err = c.Reference(t.Context()); err != nil {
			t.Fatal(err)
		}
		if runner.Check(t.Context(), c, proptest.Minimal) == nil {
			t.Skip("this driver does not cut loops")
		}
		if failure := checkRandom(t.Context(), runner, c, proptest.Minimal); (failure == nil) != excused {
			t.Errorf("got %v, want it excused: %t\n%s", failure, excused, source)
		}
	}
}

func TestFixturesOnDevice(t *testing.T) {
	runner := newRunner(t)
	eachFixture(t, false, func(t *testing.T, c *proptest.Case) {
		modes := []proptest.Mode{proptest.Optimised, proptest.Minimal}
		if strings.Contains(t.Name(), "/found/") {
			// It may have been found in any mode. The others are about the optimiser, and slow without it.
			modes = proptest.Modes
		}
		if failure := runner.Check(t.Context(), c, modes...); failure != nil {
			t.Error(failure)
		}
	})
}

func TestLongFixturesOnDevice(t *testing.T) {
	if !*long {
		t.Skip("they take a minute on lavapipe; -long runs them")
	}
	runner := newRunner(t)
	eachFixture(t, true, func(t *testing.T, c *proptest.Case) {
		if failure := runner.Check(t.Context(), c, proptest.Optimised); failure != nil {
			t.Error(failure)
		}
	})
}

// Compiling is far cheaper than running, so many more plans can be checked than run.
func TestPlansHaveNoHazards(t *testing.T) {
	for _, seed := range seeds(4 * *specs) {
		var randoms []*specgen.Case
		switch {
		case *small:
			randoms = append(randoms, specgen.GenerateSmall(seed))
		case *grids:
			randoms = append(randoms, specgen.GenerateGrid(seed))
		case *models:
			randoms = append(randoms, specgen.GenerateModel(seed))
		case *gradients:
			randoms = append(randoms, specgen.GenerateGradient(seed))
		default:
			randoms = append(randoms, specgen.Generate(seed), specgen.GenerateSmall(seed), specgen.GenerateGrid(seed))
			if seed%9 == 0 {
				randoms = append(randoms, specgen.GenerateModel(seed))
			}
		}
		for _, random := range randoms {
			for _, options := range []compile.Options{{}, {NoFuse: true}} {
				if _, err := proptest.Unjudged(random).Compile(options); err != nil {
					t.Errorf("seed %d, %+v: %v\n%s", seed, options, err, random.Source)
				}
			}
		}
	}
}

func TestRemovingABarrierIsCaught(t *testing.T) {
	c, err := proptest.Read(testdata, "testdata/pitfalls/barriers")
	if err != nil {
		t.Fatal(err)
	}
	result, err := c.Compile(compile.Options{})
	if err != nil {
		t.Fatal(err)
	}
	p := result.Plan
	mutants := withoutABarrier(p.Programs[0].Steps)
	if len(mutants) < 3 {
		t.Fatalf("the plan has %d barriers between steps, want at least 3", len(mutants))
	}
	for _, p.Programs[0].Steps = range mutants {
		if hazard.Check(p, c.Env(p)) == nil {
			t.Errorf("no hazard found in %+v", p.Programs[0].Steps)
		}
	}
}

// withoutABarrier lists the ways to remove a barrier that follows some work.
func withoutABarrier(steps []plan.Step) (mutants [][]plan.Step) {
	for i, step := range steps {
		switch step := step.(type) {
		case plan.Barrier:
			if i > 0 {
				mutants = append(mutants, slices.Delete(slices.Clone(steps), i, i+1))
			}
		case plan.Loop:
			for _, step.Body = range withoutABarrier(step.Body) {
				mutants = append(mutants, slices.Replace(slices.Clone(steps), i, i+1, plan.Step(step)))
			}
		}
	}
	return mutants
}

func TestAWrongResultIsCaughtAndSaved(t *testing.T) {
	c, err := proptest.FromRandom(t.Context(), specgen.Generate(0))
	if err != nil {
		t.Fatal(err)
	}
	c.Want[0].Data[c.Want[0].Type.Size()-1] ^= 0x41
	dir := t.TempDir()
	if err := c.Write(filepath.Join(dir, "wrong")); err != nil {
		t.Fatal(err)
	}
	saved, err := proptest.Read(os.DirFS(dir), "wrong")
	if err != nil {
		t.Fatal(err)
	}
	if failure := newRunner(t).Check(t.Context(), saved, proptest.Optimised); failure == nil || !strings.Contains(failure.Error(), "] 1 of ") {
		t.Errorf("got %v, want one wrong element", failure)
	}
}

func TestASavedCaseKeepsItsBlocksAndTolerances(t *testing.T) {
	var random *specgen.Case
	for seed := uint64(0); random == nil || len(random.Tolerances) == 0 || !strings.Contains(random.Source, "type: q"); seed++ {
		random = specgen.GenerateModel(seed)
	}
	c, err := proptest.FromRandom(t.Context(), random)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := c.Write(filepath.Join(dir, "saved")); err != nil {
		t.Fatal(err)
	}
	saved, err := proptest.Read(os.DirFS(dir), "saved")
	if err != nil {
		t.Fatal(err)
	}
	if err := saved.Judge(saved.Reference(t.Context())); err != nil || !maps.Equal(saved.Tolerances, c.Tolerances) {
		t.Errorf("got the error %v and the tolerances %v, want %v", err, saved.Tolerances, c.Tolerances)
	}
}
