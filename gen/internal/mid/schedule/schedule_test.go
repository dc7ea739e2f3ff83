package schedule_test

import (
	"slices"
	"testing"

	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/gen/internal/testing/passtest"
	"github.com/kiln/kiln/runtime/plan"
)

const (
	large     = "{N: 4096, M: 4096}"
	normalize = "c[i, j] = a[i, j] / sum(a[i, k] for k)"
	outer     = "c[i, j] = sum(a[i, k] * grid[k, j] for k in M)"
	transpose = "c[i, j] = b[j, i]"
	diffuse   = "grid[i, j] += grid[i-1, j] + grid[i, j+1]"
	prefix    = "c[i, j] = sum(a[i, k] for k in j)"
)

// A kernel is the variants of a spec's first dispatch.
type kernel struct {
	spec     *flow.Spec
	variants []schedule.Variant
	planner  *schedule.Planner
}

func build(t *testing.T, spec *ir.Spec) kernel {
	t.Helper()
	return kernelOf(passtest.Target(t, spec))
}

func kernelOf(d *lower.Target) kernel {
	planner := schedule.NewPlanner(d.Spec, target.Vulkan(), d.Dispatch, false)
	return kernel{d.Spec, planner.Defaults(), planner}
}

// eval gives a host expression its value on a typical GPU.
func (k kernel) eval(e *ir.Expr, dims ...int64) int64 {
	image := layout.HostExpr(k.spec, nil, e)
	return image.Eval(&plan.Env{Dims: dims, SubgroupSize: 32, MaxInvocations: 1024, MaxShared: 48 << 10})
}

func (k kernel) chosen(dims ...int64) schedule.Variant {
	return k.variants[slices.IndexFunc(k.variants, func(v schedule.Variant) bool { return k.eval(v.Unless, dims...) == 0 })]
}

func TestTheVariantFollowsTheDims(t *testing.T) {
	for _, test := range []struct {
		statements string
		n, m       int64
		want       string
	}{
		{normalize, 1000, 4096, "resident4"},
		{normalize, 1000, 4095, "resident"},
		{normalize, 4000, 4095, "resident_peeled"},
		{normalize, 4000, 7, "resident"},
		{normalize, 1000, 1 << 20, "streamed"},
		{"y[i] = sum(a[i, k] for k)", 1000, 4096, "rows4"},
		{"z[j] = sum(a[k, j] for k)", 1000, 4095, "columns"},
		{"z[j] = sum(x[k] for k in range(key[j+1], key[j+2])) for j in M", 4000, 1000, "short"},
		{"z[j] = sum(x[k] for k in range(key[j+1], key[j+2])) for j in M", 400000, 1000, "segments"},
		{"y[i] = sum(a[i, k] for k in key[i])", 1000, 4096, "segments"},
		{"y[i] = sum(a[i, k] for k in key[i])", 1000, 8, "short"},
		{transpose, 1000, 1000, "transpose"},
		{transpose, 4001, 4001, "transpose_peeled"},
		{"c[i, j] = a[N-1-i, j]", 1000, 4095, "map_peeled"},
		{"c[i, j] = a[N-1-i, j]", 1000, 63, "map"},
		{prefix, 1000, 1000, "scan"},
	} {
		if got := build(t, passtest.Spec(t, passtest.Dynamic, test.statements)).chosen(test.n, test.m).Name; got != test.want {
			t.Errorf("%s at %d by %d: got %s, want %s", test.statements, test.n, test.m, got, test.want)
		}
	}
}

func TestPinnedWorkgroups(t *testing.T) {
	for _, test := range []struct {
		statements string
		pin        int
		want       int64
	}{
		{"y = x * 2", 48, 48},
		{normalize, 64, 64},
		// Invocations that combine values come in powers of two.
		{normalize, 48, 32},
		// A pass must not run past the end of its chunk.
		{prefix, 1024, target.ScanTile / target.Vector},
	} {
		spec := passtest.Spec(t, large, test.statements)
		spec.Rules[0].Workgroup = test.pin
		if k := build(t, spec); k.eval(k.chosen().Invocations) != test.want {
			t.Errorf("%s pinned to %d has %s invocations, want %d", test.statements, test.pin, k.chosen().Invocations, test.want)
		}
	}
}

func TestAPrivateFloatSumHasAVariantForEachKindOfAtomics(t *testing.T) {
	k := build(t, passtest.Spec(t, "{N: dynamic, M: 640}", "z[key[i]] += x[i]"))
	var got []plan.Features
	for _, v := range k.variants[:3] {
		got = append(got, v.Features&(plan.AtomicFloat32|plan.SharedAtomicFloat32))
		if v.Parts[0].Sinks[0].Kind == schedule.Direct {
			t.Errorf("%s has no private copy", v.Name)
		}
	}
	if want := []plan.Features{plan.AtomicFloat32 | plan.SharedAtomicFloat32, plan.SharedAtomicFloat32, 0}; !slices.Equal(got, want) {
		t.Errorf("the variants allow %b, want %b", got, want)
	}
}

func TestCandidatesIncludeWhatTheSizesRuleOut(t *testing.T) {
	k := build(t, passtest.Spec(t, "{N: 32, M: 32}", outer))
	var names []string
	for _, c := range k.planner.Candidates() {
		names = append(names, c.String())
	}
	if k.chosen().Name != "small" || !slices.Equal(names[:4], []string{"large", "small", "plain", "portable"}) || !slices.Contains(names, "large high=2 wide=2") {
		t.Errorf("got the default %s and the candidates %q", k.chosen(), names)
	}
}

// A loop that counts on several passes a dispatch must never fall back on a variant that does one.
func TestOnlyTilesRunATiledLoop(t *testing.T) {
	k := build(t, passtest.Spec(t, large, diffuse, passtest.Repeat("repeat: 9")))
	for _, v := range k.variants {
		if tiled := !v.Portable; (k.eval(v.Invalid) == 0) != tiled {
			t.Errorf("%s is invalid if %s", v.Name, v.Invalid)
		}
	}
}

func TestAScheduleIsPrintedWithItsNumbers(t *testing.T) {
	const want = "resident: 256 invocations; rows of 128 lanes, 8 x 4 a lane, resident"
	if got := build(t, passtest.Spec(t, large, normalize)).chosen().String(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
