package main

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kiln/kiln/examples/internal/picture"
	"github.com/kiln/kiln/internal/mpitest"
	"github.com/kiln/kiln/runtime/mpi"
)

var long = flag.Bool("long", false, "also run under Vulkan, where building the pipelines takes lavapipe many seconds")

type epoch struct{ loss, percent float64 }

// train returns the progress that rank 0 prints.
func train(t *testing.T, world mpi.Comm, o options) (epochs []epoch) {
	t.Helper()
	o.output = cmp.Or(o.output, filepath.Join(t.TempDir(), "digits.png"))
	var out strings.Builder
	if err := run(t.Context(), world, o, &out); err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(out.String()) {
		var e epoch
		if _, err := fmt.Sscanf(line, "epoch %d: loss %f, %f%%", new(int), &e.loss, &e.percent); err == nil {
			epochs = append(epochs, e)
		}
	}
	if world.Rank() == 0 && len(epochs) != o.epochs {
		t.Fatalf("the progress of %d epochs is %q", o.epochs, out.String())
	}
	return epochs
}

func TestLearnsFromFiles(t *testing.T) {
	all := scribbles(rand.New(rand.NewPCG(5, 6)), 700)
	o := options{device: "go", output: filepath.Join(t.TempDir(), "digits.png"), epochs: 2, batch: 16, scribbles: 1}
	test := all[600:]
	for _, s := range []set{all[:600], test} {
		pictures, classes := encode(s)
		o.files = append(o.files, save(t, "images.gz", gzipped(pictures)), save(t, "labels", classes))
	}
	epochs := train(t, mpi.Single(), o)
	if epochs[1].loss > epochs[0].loss/2 || epochs[1].percent < 75 {
		t.Errorf("the losses and percentages are %v", epochs)
	}
	sheet, err := picture.Load(o.output)
	if err != nil {
		t.Fatal(err)
	}
	red := 0
	for y := 0; y < sheet.Rect.Dy(); y += side {
		for x := 0; x < sheet.Rect.Dx(); x += side {
			if corner := sheet.NRGBAAt(x, y); corner.R > corner.G {
				red++
			}
		}
	}
	if wrong := 100 - int(epochs[1].percent); red != wrong {
		t.Errorf("%d images are red, and %d were guessed wrong", red, wrong)
	}
}

// expectAsAlone compares a few steps with those of one rank on the Go loops.
func expectAsAlone(t *testing.T, world mpi.Comm, device string) {
	t.Helper()
	o := options{device: device, epochs: 3, batch: 8, scribbles: 24}
	got := train(t, world, o)
	if world.Rank() > 0 {
		return
	}
	o.device = "go"
	for i, want := range train(t, mpi.Single(), o) {
		if math.Abs(got[i].loss-want.loss) > 1e-3 || got[i].percent != want.percent {
			t.Errorf("epoch %d gives %v, want %v", i+1, got[i], want)
		}
	}
}

func TestSameStepsUnderVulkan(t *testing.T) {
	if !*long {
		t.Skip("needs -long")
	}
	expectAsAlone(t, mpi.Single(), cmp.Or(os.Getenv("KILN_DEVICE"), "llvmpipe"))
}

func TestSameStepsUnderMPI(t *testing.T) {
	mpitest.Run(t, []mpitest.Job{{Launcher: mpitest.OpenMPI, Ranks: 3}}, func(t *testing.T, world mpi.Comm) { expectAsAlone(t, world, "go") })
}
