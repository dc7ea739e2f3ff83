package distribute_test

import (
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/data/execute"
	"github.com/kiln/kiln/gen/internal/front/check"
	"github.com/kiln/kiln/gen/internal/interp"
	"github.com/kiln/kiln/gen/internal/mid/distribute"
	"github.com/kiln/kiln/gen/internal/testing/proptest"
	"github.com/kiln/kiln/gen/internal/testing/specgen"
	"github.com/kiln/kiln/internal/mpitest"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/mpi"
)

//go:embed testdata/specs.txtar
var specs []byte

var (
	firstSeed = flag.Uint64("seed", 0, "the first seed of TestRandomSpecs")
	seeds     = flag.Uint64("specs", 24, "the number of seeds that TestRandomSpecs tries")
	noFuse    = flag.Bool("no-fuse", false, "compile without fusion and aliasing")
)

func options() compile.Options { return compile.Options{NoFuse: *noFuse, NoAlias: *noFuse} }

// The rows and ranks give uneven blocks, blocks thinner than a halo, empty ones, and no rows at all.
var layouts = []struct{ rows, ranks int }{{23, 2}, {23, 3}, {7, 5}, {4, 5}, {1, 2}, {0, 2}}

func TestSpecsMatchTheInterpreter(t *testing.T) {
	dev := openDevice(t)
	for _, file := range txtar.Parse(specs).Files {
		t.Run(file.Name, func(t *testing.T) {
			t.Parallel()
			p := build(t, head+string(file.Data), options())
			for i, layout := range layouts {
				in := p.inputs(layout.rows, 4)
				want, wantErr := interp.Run(t.Context(), p.spec, "run", in)
				if i == 0 && (wantErr != nil) != strings.HasPrefix(file.Name, "fault") {
					t.Fatalf("the interpreter gives %v", wantErr)
				}
				mpitest.InProcess(layout.ranks, func(world mpi.Comm) {
					got, err := execute.RunRanks(t.Context(), dev, world, p.plan, "run", in)
					if wantErr != nil || err != nil {
						err = sameFailure(err, wantErr)
					} else if world.Rank() == 0 {
						err = differ(got, want, 1e-5)
					}
					if err != nil {
						t.Errorf("%d rows, rank %d of %d: %v", layout.rows, world.Rank(), layout.ranks, err)
					}
				})
			}
		})
	}
}

// sameFailure checks a rank's error against the interpreter's.
func sameFailure(got, want error) error {
	var fault *compute.FaultError
	switch {
	case want == nil:
		return got
	case errors.As(got, &fault) && strings.Contains(want.Error(), fault.Rule) && strings.HasSuffix(want.Error(), " "+fault.Buffer):
	case errors.Is(got, compute.ErrInvalid) && strings.Contains(got.Error(), want.Error()):
	default:
		return fmt.Errorf("got the error %v, want %v", got, want)
	}
	return nil
}

// Each random spec is distributed over each of its dynamic dims that Split accepts and that needs communication.
func TestRandomSpecs(t *testing.T) { checkRandom(t, specgen.Generate, *seeds, true) }

// Recurrences and functions of rows are rewritten even where nothing is sent.
func TestSmallRandomSpecs(t *testing.T) { checkRandom(t, specgen.GenerateSmall, *seeds/2, false) }

func checkRandom(t *testing.T, generate func(seed uint64) *specgen.Case, count uint64, mustSend bool) {
	dev := openDevice(t)
	accepted := 0
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		c := generate(seed)
		plain := must(check.Load("test.yaml", []byte(c.Source)))(t)
		for _, dim := range plain.Dims[:len(c.Inputs.Dims)] {
			source := c.Source + "distribute: " + dim.Name + "\n"
			split, err := distribute.Split(must(check.Load("test.yaml", []byte(source)))(t))
			if err != nil || len(c.Programs) > 1 || c.Faults || mustSend && !strings.Contains(fmt.Sprint(outline(split.Spec.Programs[0].Steps)), "<") {
				continue
			}
			accepted++
			t.Run(fmt.Sprint(seed, dim.Name), func(t *testing.T) {
				t.Parallel()
				p := build(t, source, options())
				want := proptest.Unjudged(c)
				want.Tolerance.Absolute = 1e-5
				want.Want = must(interp.Run(t.Context(), p.spec, c.Programs[0], c.Inputs))(t)
				mpitest.InProcess(2+int(seed%3), func(world mpi.Comm) {
					got, err := execute.RunRanks(t.Context(), dev, world, p.plan, c.Programs[0], c.Inputs)
					if world.Rank() == 0 {
						if err := want.Judge(got, err); err != nil {
							t.Errorf("%v\ndims %v\n%s", err, c.Inputs.Dims, source)
						}
					}
				})
			})
		}
	}
	if accepted == 0 {
		t.Error("no spec could be distributed")
	}
}
