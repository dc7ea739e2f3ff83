package compute

import (
	"context"
	"io/fs"
	"slices"
	"testing"

	"github.com/kiln/kiln/runtime/plan"
	"github.com/kiln/kiln/runtime/pool"
)

func TestWarm(t *testing.T) {
	t.Setenv("KILN_CACHE", "off")
	onDevices(t, func(t *testing.T, dev *Device) {
		m := newModel(t, dev, 3)
		must(t, m.u.Write([]int32{4, 5, 6}))
		m.startFault(t)
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		refused(t, Warm(ended, m), context.Canceled)
		must(t, Warm(t.Context(), m))
		faulted(t, m.Wait(t.Context()), "lookup")
		expect(t, m.u, 4, 5, 6)
		expect(t, m.y, 10, 10, 0)

		dev.ResetStats()
		other := newModel(t, dev, 3)
		for program := range other.programs {
			must(t, other.Run(t.Context(), program, params(2, 3)))
			contents(t, other.u)
		}
		if built := dev.Stats().Pipelines; built != (pool.Lookups{}) {
			t.Errorf("runs after Warm built pipelines: %+v", built)
		}
		must(t, m.Close())
		refused(t, Warm(t.Context(), m), ErrClosed)
		refused(t, Warm(t.Context(), nil), ErrInvalid)
	})
}

// brokenFiles adds the shader "cut", which is half a module, and the shader "missing", which is no file.
type brokenFiles struct{}

func (brokenFiles) ReadFile(name string) ([]byte, error) {
	switch name {
	case "cut":
		code, err := shaders.ReadFile("scale")
		return code[:len(code)/8*4], err
	case "missing":
		return nil, fs.ErrNotExist
	}
	return shaders.ReadFile(name)
}

// brokenPlan is testPlan with a first variant of kernel scale that cannot be built, and that takes other args.
func brokenPlan() *plan.Plan {
	p := testPlan()
	k := &p.Kernels[kScale]
	cut := k.Variants[0]
	cut.Shader, cut.Args = "cut", append(slices.Clone(cut.Args), plan.Leaf(plan.OpParam, 0))
	k.Variants, p.Shaders = slices.Insert(k.Variants, 0, cut), brokenFiles{}
	return p
}

func TestNextVariantAfterAFailedBuild(t *testing.T) {
	dev, f := openFake(t, validated())
	p := brokenPlan()
	m := wrap(load(t, dev, p, []int{2}))
	for p := range int32(3) {
		must(t, m.serve(t.Context(), []int32{3, 4}, make([]int32, 2), p))
		must(t, m.Run(t.Context(), twoStages, params(p, 0)))
	}
	if expect(t, m.u, 9, 12); f.failedBuilds != 1 {
		t.Errorf("the failed variant was tried %d times", f.failedBuilds)
	}

	p.Kernels[kScale].Variants = p.Kernels[kScale].Variants[:1]
	m = wrap(load(t, dev, p, []int{2}))
	refused(t, m.Run(t.Context(), twoStages, params(1, 0)), ErrUnsupported, "kernel scale", "not a whole SPIR-V module")
	must(t, m.Run(t.Context(), rotate, params(0, 1)))
	expect(t, m.u, 1, 1)

	// A shader that cannot even be read is no fault of the driver, and another variant would only hide that.
	p = brokenPlan()
	p.Kernels[kScale].Variants[0].Shader = "missing"
	refused(t, Warm(t.Context(), load(t, dev, p, []int{2})), fs.ErrNotExist, "kernel scale")
}
