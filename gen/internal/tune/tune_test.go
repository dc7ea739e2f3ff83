package tune

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"math"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/front/check"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/plan"
)

const rowSums = `
dims: {N: dynamic}
buffers:
  x: {type: f32, shape: [N, 64], role: in}
  y: {type: f32, shape: [N], role: out}
rules:
  add: y[i] = sum(x[i, k] for k)
`

func load(t *testing.T, source string) *ir.Spec {
	t.Helper()
	spec, err := check.Load("sums.yaml", []byte(source))
	if err != nil {
		t.Fatal(err)
	}
	return spec
}

func compileWith(t *testing.T, source string, entries ...Entry) (*compile.Result, []Entry) {
	t.Helper()
	result, stale, err := (&File{Entries: entries}).Compile(load(t, source), compile.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return result, stale
}

func entryFor(t *testing.T, schedule string) Entry {
	plain, _ := compileWith(t, rowSums)
	return Entry{Kernel: "add", ID: plain.Single.Kernels[0].ID, Device: "Some GPU", Dims: map[string]int{"N": 1000}, Schedule: schedule}
}

func TestAnEntryGoesBeforeTheDefaultsNearItsSizes(t *testing.T) {
	plain, _ := compileWith(t, rowSums)
	// Names are no part of a kernel's identity.
	tuned, stale := compileWith(t, strings.NewReplacer("add", "total", "y:", "sums:", "y[", "sums[").Replace(rowSums), entryFor(t, "rows invocations=1024"))
	variants := tuned.Plan.Kernels[0].Variants
	if len(stale) > 0 || len(variants) != len(plain.Plan.Kernels[0].Variants)+1 || variants[1].Model != "" {
		t.Fatalf("got the stale entries %v and the variants %+v", stale, variants)
	}
	first := variants[0]
	if first.Model != "Some GPU" || first.Invocations.Eval(nil) != 1024 {
		t.Errorf("the first variant is %+v", first)
	}
	for n, applies := range map[int64]bool{249: false, 250: true, 4000: true, 4001: false} {
		if got := first.Unless.Eval(&plan.Env{Dims: []int64{n}}) == 0; got != applies {
			t.Errorf("at N=%d it applies: %v", n, got)
		}
	}
}

func TestStaleEntriesAreIgnored(t *testing.T) {
	good, otherDim := entryFor(t, "rows invocations=1024"), entryFor(t, Default)
	otherDim.Dims = map[string]int{"Gone": 3}
	for name, test := range map[string]struct {
		source string
		entry  Entry
	}{
		"another shape":    {strings.Replace(rowSums, "64", "65", 1), good},
		"another sum":      {strings.Replace(rowSums, "x[i, k]", "2 * x[i, k]", 1), good},
		"another dim":      {rowSums, otherDim},
		"no such schedule": {rowSums, entryFor(t, "rows invocations=7")},
	} {
		plain, _ := compileWith(t, test.source)
		if result, stale := compileWith(t, test.source, test.entry); len(stale) != 1 || !reflect.DeepEqual(result.Plan, plain.Plan) {
			t.Errorf("%s: got the stale entries %v", name, stale)
		}
	}
}

func TestFileRoundTrip(t *testing.T) {
	file := &File{Version: Version}
	old, other := Entry{Kernel: "a: #b", ID: "0012e45678", Device: "GPU", Schedule: Default}, Entry{ID: "1", Device: "Other", Schedule: "map"}
	file.add([]Entry{old, other})
	better := old
	better.Schedule, better.Speedup = "map unroll=8", 1.25
	file.add([]Entry{better})
	text, err := file.Text()
	if err != nil {
		t.Fatal(err)
	}
	for _, saved := range []string{string(text), "\ufeff" + strings.ReplaceAll(string(text), "\n", "\r\n")} {
		if read, err := Parse("x.tuning", []byte(saved)); err != nil || !reflect.DeepEqual(read.Entries, []Entry{better, other}) {
			t.Errorf("got %+v and %v from\n%s", read, err, saved)
		}
	}
}

func TestABadFileNamesItsFault(t *testing.T) {
	for text, want := range map[string]string{
		"version: 2\nfuture: 1":                                     "version 2",
		"kernels: [{id: a, devise: b}]":                             "devise",
		"kernels: [{id: a}]":                                        "entry 1 needs",
		"<<<<<<< HEAD\nversion: 1":                                  "run kiln tune again",
		"kernels: [{id: a, device: b, schedule: c, dims: {N: -1}}]": "dim N is -1",
	} {
		if _, err := Parse("x.tuning", []byte(text)); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "x.tuning") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestAgreementAllowsForRoundingAlone(t *testing.T) {
	floats := func(values ...float64) *tensor.Tensor {
		made := tensor.New(plan.F32, len(values))
		for i, v := range values {
			made.Set(i, tensor.FromFloat(plan.F32, v))
		}
		return made
	}
	want := floats(100, 0, math.NaN(), math.Inf(1))
	for i, test := range []struct {
		got    *tensor.Tensor
		agrees bool
	}{
		{floats(100.001, 1e-4, math.NaN(), math.Inf(1)), true},
		{floats(101, 0, math.NaN(), math.Inf(1)), false},
		{floats(100, 0, 0, math.Inf(1)), false},
		{floats(100, math.NaN(), math.NaN(), math.Inf(1)), false},
		{floats(100, 0, math.NaN(), 1e38), false},
	} {
		if agree(test.got, want) != test.agrees {
			t.Errorf("case %d: want %v", i, test.agrees)
		}
	}
	if agree(tensor.Of(plan.I32, []uint64{1000000}), tensor.Of(plan.I32, []uint64{1000001})) {
		t.Error("integers must be equal")
	}
}

func TestASearchTimesCandidatesWithinItsBudget(t *testing.T) {
	dev, err := compute.OpenNamed(cmp.Or(os.Getenv("KILN_DEVICE"), "llvmpipe"))
	if err != nil {
		t.Fatal(err)
	}
	defer dev.Close()
	var progress strings.Builder
	search := &Search{
		Device: dev, Inputs: tensor.Inputs{Dims: []int{50}}, Progress: &progress,
		Load: func() (*ir.Spec, error) {
			return load(t, strings.Replace(rowSums, "sum(x[i, k] for k)", "x[i, 0]", 1)), nil
		},
	}
	findings, err := search.Run(t.Context(), []string{"run"}, time.Nanosecond)
	if err != nil || len(findings) != 0 || !strings.Contains(progress.String(), "longer -time") {
		t.Fatalf("with no time: got %v and %v after\n%s", findings, err, &progress)
	}
	if findings, err = search.Run(t.Context(), []string{"run"}, time.Hour); err != nil || len(findings) != 1 {
		t.Fatalf("got %v and %v", findings, err)
	}
	if f := findings[0]; f.Candidates < 4 || f.Timed != f.Candidates || strings.Count(progress.String(), ", against ") != f.Timed || f.After > f.Before {
		t.Errorf("got %+v after\n%s", f, &progress)
	}

	ctx, interrupt := context.WithCancel(t.Context())
	search.Progress = interrupter(interrupt)
	if findings, err = search.Run(ctx, []string{"run"}, time.Hour); !errors.Is(err, context.Canceled) || len(findings) != 1 || findings[0].Timed != 1 {
		t.Errorf("interrupted after one candidate: got %+v and %v", findings, err)
	}
}

// An interrupter is called at the line of a candidate.
type interrupter func()

func (interrupt interrupter) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte(", against ")) {
		interrupt()
	}
	return len(line), nil
}

func TestAnEarlierDefaultHidesALaterEntry(t *testing.T) {
	small := entryFor(t, Default)
	small.Dims = map[string]int{"N": 100}
	tuned, _ := compileWith(t, rowSums, small, entryFor(t, "rows invocations=1024"))
	for n, applies := range map[int64]bool{250: false, 400: false, 401: true} {
		if got := tuned.Plan.Kernels[0].Variants[0].Unless.Eval(&plan.Env{Dims: []int64{n}}) == 0; got != applies {
			t.Errorf("at N=%d it applies: %v", n, got)
		}
	}
}

func TestAnEntryOutlivesEditsElsewhere(t *testing.T) {
	scaled := strings.Replace(rowSums, "x[i, k]", "a * x[i, k]", 1) + "params: {a: f32}"
	plain, _ := compileWith(t, scaled)
	entry := Entry{ID: plain.Single.Kernels[0].ID, Device: "Some GPU", Schedule: "rows  unroll=8 invocations=1024"}
	edited := strings.NewReplacer("{a:", "{unused: i32, a:", "{N:", "{Unused: dynamic, N:").Replace(scaled)
	if _, stale := compileWith(t, edited, entry); len(stale) > 0 {
		t.Errorf("got the stale entries %v", stale)
	}
}

func TestAShortSearchForgetsNothing(t *testing.T) {
	old := Entry{ID: "1", Device: "GPU", Schedule: "map unroll=8", Speedup: 1.2}
	for _, test := range []struct {
		schedule string
		speedup  float64
		timed    int
		replaces bool
	}{{Default, 0, 1, false}, {"map", 1.1, 1, false}, {"map", 1.3, 1, true}, {Default, 0, 2, true}} {
		file, found := &File{Entries: []Entry{old}}, Entry{ID: "1", Device: "GPU", Schedule: test.schedule, Speedup: test.speedup}
		file.Record([]Finding{{Entry: found, Timed: test.timed, Candidates: 2}})
		if len(file.Entries) != 1 || (file.Entries[0].Schedule != old.Schedule) != test.replaces {
			t.Errorf("%+v: got %+v", test, file.Entries)
		}
	}
}
