package gpu_test

import (
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/back/gpu"
	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/gen/internal/testing/passtest"
)

const (
	large     = "{N: 4096, M: 4096}"
	normalize = "c[i, j] = a[i, j] / sum(a[i, k] for k)"
	product   = "c[i, j] = sum(a[i, k] * b[k, j] for k)"
	transpose = "c[i, j] = b[j, i]"
	histogram = "hist[key[i]] += 1"
	diffuse   = "grid[i, j] += grid[i-1, j] + grid[i, j+1]"
)

// emit returns the default variants of a spec's first dispatch, and their code.
func emit(t *testing.T, spec *ir.Spec) (variants []schedule.Variant, shaders []gpu.Shader) {
	t.Helper()
	first := passtest.Target(t, spec)
	variants = schedule.NewPlanner(first.Spec, target.Vulkan(), first.Dispatch, false).Defaults()
	for _, v := range variants {
		shader, err := gpu.Emit(first, v)
		if err != nil {
			t.Fatal(err)
		}
		shaders = append(shaders, shader)
	}
	return variants, shaders
}

func TestTheLastVariantSuitsEveryDevice(t *testing.T) {
	for _, statements := range []string{
		normalize, product, transpose, histogram, diffuse, "c[i, j] = sum(a[i, k] for k in j)", "total = sum(x)", "y[i] = sum(A[i, j] * x[j] for j)",
	} {
		variants, shaders := emit(t, passtest.Spec(t, large, statements))
		v, shader := variants[len(variants)-1], shaders[len(shaders)-1]
		invocations, _ := v.Invocations.Int()
		subgroups := len(passtest.All[*kir.Shuffle](shader.Kernel.Body)) + len(passtest.All[*kir.SubgroupReduce](shader.Kernel.Body))
		if !v.Unless.IsBool(false) || invocations > target.LeastInvocations || !shader.SharedBytes.IsInt(0) || subgroups > 0 {
			t.Errorf("%s: %s takes %s bytes and %d subgroup operations", statements, v, shader.SharedBytes, subgroups)
		}
	}
}

func TestAResidentRowIsReadOnce(t *testing.T) {
	_, shaders := emit(t, passtest.Spec(t, large, normalize))
	body, loaded, stored := shaders[0].Kernel.Body, 0, 0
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
func TestRemovingAnyBarrierIsCaught(t *testing.T) {
	for _, statements := range []string{product, transpose, histogram, diffuse} {
		_, shaders := emit(t, passtest.Spec(t, "{N: 32768, M: 32768}", statements, passtest.Repeat("repeat: 9")))
		k, barriers := shaders[0].Kernel, 0
		var without func(block kir.Block)
		without = func(block kir.Block) {
			for i, stmt := range block {
				switch s := stmt.(type) {
				case *kir.For:
					without(s.Body)
				case *kir.If:
					without(s.Then)
					without(s.Else)
				case *kir.Barrier:
					barriers++
					block[i] = &kir.If{Cond: new(ir.Table).Bool(true)}
					if err := kir.Verify(k); err == nil || !strings.Contains(err.Error(), "with no barrier since") {
						t.Errorf("%s without barrier %d: got %v", statements, barriers, err)
					}
					block[i] = s
				}
			}
		}
		if without(k.Body); barriers == 0 {
			t.Errorf("%s has no barrier", statements)
		}
	}
}
