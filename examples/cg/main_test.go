package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kiln/kiln/internal/mpitest"
	"github.com/kiln/kiln/runtime/mpi"
)

var devices = []string{"go", cmp.Or(os.Getenv("KILN_DEVICE"), "llvmpipe")}

// solve checks that the ranks converge in about as many iterations as a plain sequential solver takes.
func solve(t *testing.T, world mpi.Comm, o options, unknowns, iterations int) {
	t.Helper()
	for _, o.device = range devices {
		o.tolerance = 1e-9
		var out strings.Builder
		if err := run(t.Context(), world, o, &out); err != nil {
			t.Fatal(err)
		}
		if world.Rank() > 0 {
			continue
		}
		var n, passes int
		var residual float64
		_, err := fmt.Sscanf(out.String(), "%d unknowns, %d iterations, relative residual %g", &n, &passes, &residual)
		if err != nil || n != unknowns || max(passes-iterations, iterations-passes) > iterations/50 || !(residual < 2e-9) {
			t.Errorf("%s printed %q, want %d unknowns and %d iterations", o.device, out.String(), unknowns, iterations)
		}
	}
}

func TestGrid(t *testing.T) { solve(t, mpi.Single(), options{grid: 20}, 400, 38) }

func TestGridUnderMPI(t *testing.T) {
	mpitest.Run(t, []mpitest.Job{{Launcher: mpitest.OpenMPI, Ranks: 3}}, func(t *testing.T, world mpi.Comm) {
		solve(t, world, options{grid: 20}, 400, 38)
	})
}

func TestPowerNetwork(t *testing.T) {
	const path = "../../../shared/data/mtx/494_bus.mtx"
	if _, err := os.Stat(path); err != nil {
		t.Skip("../shared is not beside the repository")
	}
	solve(t, mpi.Single(), options{matrix: path}, 494, 410)
}

func TestSingularMatrix(t *testing.T) {
	path := filepath.Join(t.TempDir(), "singular.mtx")
	if err := os.WriteFile(path, []byte("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 1 1\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	err := run(t.Context(), mpi.Single(), options{device: "go", matrix: path}, new(strings.Builder))
	if err == nil || !strings.Contains(err.Error(), "no convergence") {
		t.Errorf("got %v", err)
	}
}
