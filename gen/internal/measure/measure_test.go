package measure_test

import (
	"cmp"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/front/check"
	"github.com/kiln/kiln/gen/internal/measure"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/plan"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func load(t *testing.T, source string, options compile.Options, in tensor.Inputs) *measure.Subject {
	t.Helper()
	spec := must(check.Load("test.yaml", []byte(source)))(t)
	result := must(compile.Spec(spec, options))(t)
	result.CompileShadersOnUse()
	dev := must(compute.OpenNamed(cmp.Or(os.Getenv("KILN_DEVICE"), "llvmpipe")))(t)
	t.Cleanup(func() { dev.Close() })
	return must(measure.Load(dev, spec, result.Plan, in, measure.NewMeter(0, io.Discard)))(t)
}

func TestEveryRunStartsFromTheSameState(t *testing.T) {
	// A second run from the same state would write outside seen.
	s := load(t, `
buffers:
  given: {type: i32, role: state}
  zero: {type: i32, role: state}
  seen: {type: i32, shape: [1], role: out}
rules:
  step: |
    seen[zero] += given
    zero += 1
    given *= 3
`, compile.Options{}, tensor.Inputs{Buffers: map[string]*tensor.Tensor{"given": tensor.Of(plan.I32, []uint64{7})}})
	if runs := must(s.Runs(t.Context(), "run"))(t); runs.Repeats != 3 || runs.Median <= 0 {
		t.Errorf("got %+v, want three timed runs", runs)
	}
	must(s.Kernels(t.Context(), "run"))(t)
	out := must(s.Outputs(t.Context(), "run"))(t)
	if given, zero := out.Get("given").Data[0], out.Get("zero").Data[0]; given != 21 || zero != 1 {
		t.Errorf("got given = %d and zero = %d, want 21 and 1", given, zero)
	}
}

const bins = `
params: {shift: i32}
buffers:
  v: {type: i32, shape: [500], role: in}
  hist: {type: i32, shape: [20], role: out}
rules:
  tally: |
    at = v + shift
    hist[at[i]] += 1
`

func TestTwoPlansShareSeededInputs(t *testing.T) {
	fused := load(t, bins, compile.Options{}, tensor.Inputs{Params: []uint64{0}})
	if err := fused.Fill(t.Context(), "run"); err != nil {
		t.Fatal(err)
	}
	unfused := load(t, bins, compile.Options{NoFuse: true}, fused.Inputs())
	want, got := must(fused.Outputs(t.Context(), "run"))(t).Get("hist"), must(unfused.Outputs(t.Context(), "run"))(t).Get("hist")
	if !slices.Equal(got.Data, want.Data) || want.Data[4] == 0 {
		t.Errorf("got the histograms %v and %v, want one with several bins in use", got.Data, want.Data)
	}
	var indexes []int
	for _, k := range must(unfused.Kernels(t.Context(), "run"))(t) {
		if k.Index != measure.NoKernel && k.Name == "tally" && k.Launches == 1 {
			indexes = append(indexes, k.Index)
		}
	}
	if !slices.Equal(indexes, []int{0, 1}) {
		t.Errorf("got the kernels %v, want 0 and 1", indexes)
	}
}

func TestFillNamesTheBuffersThatNeedFiles(t *testing.T) {
	err := load(t, bins, compile.Options{}, tensor.Inputs{Params: []uint64{100}}).Fill(t.Context(), "run")
	if err == nil || !strings.HasSuffix(err.Error(), "give files for v") {
		t.Errorf("got %v", err)
	}
}
