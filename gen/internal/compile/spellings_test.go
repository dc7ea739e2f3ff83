package compile_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/runtime/plan"
)

// largeDim is a dim's size of three digits or more.
var largeDim = regexp.MustCompile(`\b([A-Z]): \d{3,}`)

func TestEachSpellingTakesTheSameSchedule(t *testing.T) {
	for _, test := range []struct {
		specs []string
		kind  schedule.Kind
		// stores is the buffers that the march writes.
		stores int
	}{
		{[]string{"sharpen", "sharpen_planar", "sharpen_nested"}, schedule.KindMarch, 1},
		{[]string{"wave", "wave_named"}, schedule.KindMarch, 1},
		{[]string{"lbm", "lbm_interleaved"}, schedule.KindMarch, 1},
		{[]string{"nbody", "nbody_planar", "kmeans", "kmeans_temp"}, schedule.KindPairs, 0},
	} {
		for _, name := range test.specs {
			source, err := os.ReadFile(filepath.Join("..", "..", "..", "bench", "specs", name+".yaml"))
			if err != nil {
				t.Fatal(err)
			}
			for dims, text := range map[string]string{"fixed": string(source), "dynamic": largeDim.ReplaceAllString(string(source), "$1: dynamic")} {
				t.Run(name+"/"+dims, func(t *testing.T) {
					t.Parallel()
					kernels := mustBuild(t, text, compile.Options{}).Single.Kernels
					first := kernels[0].Variants[0]
					if first.Kind != test.kind {
						t.Fatalf("the first kernel is %s, want %s", first.Kind, test.kind)
					}
					if march, ok := first.Parts[0].Tiling.(schedule.March); ok && (len(kernels) != 1 || len(march.Steps[0].Outputs) != test.stores) {
						t.Errorf("got %d kernels and %d stores, want 1 and %d", len(kernels), len(march.Steps[0].Outputs), test.stores)
					}
				})
			}
		}
	}
}

func TestOnlyFewLongRowsAreSplitAtDynamicDims(t *testing.T) {
	result := mustBuild(t, `
dims: {N: dynamic, M: dynamic}
buffers:
  a: {type: f32, shape: [N, M], role: in}
  y: {type: f32, shape: [N], role: out}
rules:
  main: y[i] = sum(a[i, j] for j)
`, compile.Options{})
	for _, test := range []struct {
		rows, length int64
		dispatches   int
	}{{4, 1 << 24, 2}, {4, 100, 1}, {4096, 1 << 16, 1}} {
		env := &plan.Env{Dims: []int64{test.rows, test.length}}
		if got := len(result.Single.Program(0, env).Dispatches()); got != test.dispatches {
			t.Errorf("%d rows of %d take %d dispatches, want %d", test.rows, test.length, got, test.dispatches)
		}
	}
}
