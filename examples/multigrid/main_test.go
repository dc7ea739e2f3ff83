package main

import (
	"cmp"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/kiln/kiln/runtime/compute"
)

// The five-point stencil is exact for this solution, which is cubic in x and quadratic in y.
func TestFindsAKnownSolution(t *testing.T) {
	want := sample(func(x, y float64) float64 { return (x - x*x*x) * (y - y*y) })
	f := sample(func(x, y float64) float64 { return 6*x*(y-y*y) + 2*(x-x*x*x) })
	for _, device := range []string{"go", cmp.Or(os.Getenv("KILN_DEVICE"), "llvmpipe")} {
		dev, err := compute.OpenNamed(device)
		if err != nil {
			t.Fatal(err)
		}
		u, history, err := solve(t.Context(), dev, f, 1e-9)
		if err != nil {
			t.Fatal(err)
		}
		for i := range u {
			if !(math.Abs(u[i]-want[i]) < 1e-9) {
				t.Fatalf("%s: u[%d] = %v, want %v", device, i, u[i], want[i])
			}
		}
		// A cycle that lacked a level would leave the smooth part of the error, and soon stall.
		for i := 1; i < len(history); i++ {
			if history[i] > 0.2*history[i-1] {
				t.Fatalf("%s: the residuals fall slowly: %.1e", device, history)
			}
		}
		if err := dev.Close(); err != nil {
			t.Error(err)
		}
	}
}

func TestSaysWhenItCannotConverge(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), "go", 1e-30, &out); err == nil || strings.Count(out.String(), "\n") != 1+PoissonLimit {
		t.Errorf("got the error %v after\n%s", err, &out)
	}
}
