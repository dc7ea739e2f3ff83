package gpu_test

import (
	"slices"
	"testing"

	"github.com/kiln/kiln/gen/internal/back/gpu"
	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/gen/internal/testing/passtest"
	"github.com/kiln/kiln/runtime/plan"
)

const (
	large     = "{N: 4096, M: 4096}"
	normalize = "c[i, j] = a[i, j] / sum(a[i, k] for k)"
	product   = "c[i, j] = sum(a[i, k] * b[k, j] for k)"
	outer     = "c[i, j] = sum(a[i, k] * grid[k, j] for k in M)"
	transpose = "c[i, j] = b[j, i]"
	histogram = "hist[key[i]] += 1"
	diffuse   = "grid[i, j] += grid[i-1, j] + grid[i, j+1]"
	prefix    = "c[i, j] = sum(a[i, k] for k in j)"
)

// A kernel is the variants of a spec's first dispatch.
type kernel struct {
	spec     *flow.Spec
	variants []gpu.Variant
}

func build(t *testing.T, spec *ir.Spec) kernel {
	t.Helper()
	target := passtest.Fuse(t, spec, flow.Strategy{}).Target()
	variants, err := gpu.Variants(target)
	if err != nil {
		t.Fatal(err)
	}
	return kernel{target.Spec, variants}
}

// eval gives a host expression its value on a typical GPU.
func (k kernel) eval(e *ir.Expr, dims ...int64) int64 {
	image := layout.HostExpr(k.spec, nil, e)
	return image.Eval(&plan.Env{Dims: dims, SubgroupSize: 32, MaxInvocations: 1024})
}

func (k kernel) chosen(dims ...int64) gpu.Variant {
	return k.variants[slices.IndexFunc(k.variants, func(v gpu.Variant) bool { return k.eval(v.Unless, dims...) == 0 })]
}

func TestTheVariantFollowsTheDims(t *testing.T) {
	for _, test := range []struct {
		statements string
		n, m       int64
		want       string
	}{
		{normalize, 1000, 4096, "resident4"},
		{normalize, 1000, 4095, "resident"},
		{normalize, 1000, 1 << 20, "streamed"},
		{outer, 4096, 4096, "large4"},
		{outer, 300, 300, "small"},
		{outer, 3, 3, "plain"},
		{"y[i] = sum(a[i, k] for k)", 1000, 4096, "rows4"},
		{"z[j] = sum(a[k, j] for k)", 1000, 4095, "columns"},
		{"z[j] = sum(x[k] for k in range(key[j+1], key[j+2])) for j in M", 4000, 1000, "short"},
		{"z[j] = sum(x[k] for k in range(key[j+1], key[j+2])) for j in M", 400000, 1000, "segments"},
		{"y[i] = sum(a[i, k] for k in key[i])", 1000, 4096, "segments"},
		{"y[i] = sum(a[i, k] for k in key[i])", 1000, 8, "short"},
		{transpose, 1000, 1000, "transpose"},
		{prefix, 1000, 1000, "scan"},
	} {
		if got := build(t, passtest.Spec(t, passtest.Dynamic, test.statements)).chosen(test.n, test.m).Name; got != test.want {
			t.Errorf("%s at %d by %d: got %s, want %s", test.statements, test.n, test.m, got, test.want)
		}
	}
}

func TestTheLastVariantSuitsEveryDevice(t *testing.T) {
	for _, statements := range []string{normalize, product, transpose, histogram, diffuse, prefix, "total = sum(x)", "y[i] = sum(A[i, j] * x[j] for j)"} {
		k := build(t, passtest.Spec(t, large, statements, passtest.Repeat("repeat: 9")))
		last := k.variants[len(k.variants)-1]
		subgroups := len(passtest.All[*kir.Shuffle](last.Kernel.Body)) + len(passtest.All[*kir.SubgroupReduce](last.Kernel.Body))
		if !last.Unless.IsBool(false) || k.eval(last.Invocations, 9) > 128 || k.eval(last.SharedBytes, 9) > 16<<10 || subgroups > 0 {
			t.Errorf("%s: %s applies unless %s, and takes %s invocations, %s bytes and %d subgroup operations",
				statements, last.Name, last.Unless, last.Invocations, last.SharedBytes, subgroups)
		}
	}
}

func TestAResidentRowIsReadOnce(t *testing.T) {
	k := build(t, passtest.Spec(t, large, normalize))
	body, loaded, stored := k.chosen().Kernel.Body, 0, 0
	for _, load := range passtest.All[*kir.Load](body) {
		loaded += len(load.Dst)
	}
	for _, store := range passtest.All[*kir.Store](body) {
		stored += len(store.Values)
	}
	if loops := len(passtest.All[*kir.For](body)); loaded != stored || loaded < 8 || loops != 0 {
		t.Errorf("an invocation loads %d elements and stores %d, in %d loops", loaded, stored, loops)
	}
}

// Lavapipe runs a workgroup's invocations in step, so only the code can show that a barrier is missing.
func TestABarrierComesBetweenWritingAndReadingSharedMemory(t *testing.T) {
	for _, statements := range []string{product, transpose, histogram, diffuse} {
		best := build(t, passtest.Spec(t, "{N: 32768, M: 32768}", statements, passtest.Repeat("repeat: 9"))).chosen().Kernel
		written, reads := map[*kir.Memory]bool{}, 0
		best.Body.Each(func(stmt kir.Stmt) {
			switch s := stmt.(type) {
			case *kir.Barrier:
				clear(written)
			case *kir.Store:
				written[s.To] = true
			case *kir.Atomic:
				written[s.To] = true
			case *kir.Load:
				if slices.Contains(best.Shared, s.From) {
					if reads++; written[s.From] {
						t.Fatalf("%s reads %s with no barrier since it was written", statements, s.From)
					}
				}
			}
		})
		if reads == 0 {
			t.Errorf("%s does not use shared memory", statements)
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
	k := build(t, passtest.Spec(t, "{N: dynamic, M: 64}", "z[key[i]] += x[i]"))
	var got []plan.Features
	for _, v := range k.variants[:3] {
		got = append(got, v.Kernel.Allows&(plan.AtomicFloat32|plan.SharedAtomicFloat32))
		if len(v.Kernel.Shared) == 0 {
			t.Errorf("%s has no private copy", v.Name)
		}
	}
	if want := []plan.Features{plan.AtomicFloat32 | plan.SharedAtomicFloat32, plan.SharedAtomicFloat32, 0}; !slices.Equal(got, want) {
		t.Errorf("the variants allow %b, want %b", got, want)
	}
}
