package main

import (
	"cmp"
	"fmt"
	"image"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kiln/kiln/internal/mpitest"
	"github.com/kiln/kiln/runtime/mpi"
)

var devices = []string{"go", cmp.Or(os.Getenv("KILN_DEVICE"), "llvmpipe")}

type result struct {
	average, peak float64
	picture       *image.RGBA
}

// simulate returns what rank 0 prints and draws.
func simulate(t *testing.T, world mpi.Comm, device string, steps int) (r result) {
	t.Helper()
	o := options{device: device, output: filepath.Join(t.TempDir(), "heat.png"), size: 50, steps: steps}
	var out strings.Builder
	if err := run(t.Context(), world, o, &out); err != nil {
		t.Fatal(err)
	}
	if world.Rank() > 0 {
		return r
	}
	if _, err := fmt.Sscanf(out.String(), "after %d steps the average is %f and the peak %f;", &steps, &r.average, &r.peak); err != nil {
		t.Fatalf("%q: %v", out.String(), err)
	}
	file, err := os.Open(o.output)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	picture, err := png.Decode(file)
	if err != nil {
		t.Fatal(err)
	}
	r.picture = picture.(*image.RGBA)
	return r
}

func TestHeatSpreadsAndIsConserved(t *testing.T) {
	const discs = math.Pi * (0.15*0.15 + 0.2*0.2 + 0.06*0.06)
	for _, device := range devices {
		start, end := simulate(t, mpi.Single(), device, 0), simulate(t, mpi.Single(), device, 200)
		if math.Abs(start.average-discs) > 0.005 || start.peak != 1 || end.average != start.average || end.peak > 0.6 || end.peak <= end.average {
			t.Errorf("%s: the average goes from %v to %v, and the peak from %v to %v", device, start.average, end.average, start.peak, end.peak)
		}
		if hot, cold := start.picture.RGBAAt(35, 31), start.picture.RGBAAt(45, 5); hot.B != 255 || cold.R != 0 {
			t.Errorf("%s: a disc is %v and the plate %v", device, hot, cold)
		}
	}
}

func TestSamePictureUnderMPI(t *testing.T) {
	mpitest.Run(t, []mpitest.Job{{Launcher: mpitest.OpenMPI, Ranks: 3}}, func(t *testing.T, world mpi.Comm) {
		for _, device := range devices {
			got := simulate(t, world, device, 70)
			if world.Rank() > 0 {
				continue
			}
			want := simulate(t, mpi.Single(), device, 70)
			if got.average != want.average || got.peak != want.peak {
				t.Errorf("%s: the average and the peak are %v and %v, want %v and %v", device, got.average, got.peak, want.average, want.peak)
			}
			for i, level := range want.picture.Pix {
				// Rounding may tip a level.
				if math.Abs(float64(got.picture.Pix[i])-float64(level)) > 1 {
					t.Fatalf("%s: byte %d of the picture is %d, want %d", device, i, got.picture.Pix[i], level)
				}
			}
		}
	})
}
