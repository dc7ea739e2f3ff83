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

// brokenFiles adds two shaders that cannot be built: "cut" is half a module, and "missing" is no file.
type brokenFiles struct{ reads map[string]int }

func (b brokenFiles) ReadFile(name string) ([]byte, error) {
	switch b.reads[name]++; name {
	case "cut":
		code, err := shaders.ReadFile("scale")
		return code[:len(code)/8*4], err
	case "missing":
		return nil, fs.ErrNotExist
	}
	return shaders.ReadFile(name)
}

// brokenPlan is testPlan with two variants of kernel scale that cannot be built, before the one that can.
func brokenPlan() (*plan.Plan, brokenFiles) {
	p, files := testPlan(), brokenFiles{map[string]int{}}
	k := &p.Kernels[kScale]
	cut, missing := k.Variants[0], k.Variants[0]
	cut.Shader, missing.Shader, cut.Args = "cut", "missing", append(slices.Clone(cut.Args), plan.Leaf(plan.OpParam, 0))
	k.Variants, p.Shaders = slices.Insert(k.Variants, 0, cut, missing), files
	return p, files
}

func TestNextVariantAfterAFailedBuild(t *testing.T) {
	p, files := brokenPlan()
	dev := open(t, validated())
	m := wrap(load(t, dev, p, []int{2}))
	for p := range int32(3) {
		must(t, m.serve(t.Context(), []int32{3, 4}, make([]int32, 2), p))
		must(t, m.Run(t.Context(), twoStages, params(p, 0)))
	}
	if expect(t, m.u, 9, 12); files.reads["missing"] != 1 {
		t.Errorf("a failed variant was tried %d times", files.reads["missing"])
	}

	p.Kernels[kScale].Variants = p.Kernels[kScale].Variants[:2]
	m = wrap(load(t, dev, p, []int{2}))
	refused(t, m.Run(t.Context(), twoStages, params(1, 0)), ErrUnsupported, "kernel scale", "not a whole SPIR-V module", "does not exist")
	must(t, m.Run(t.Context(), rotate, params(0, 1)))
	expect(t, m.u, 1, 1)
}
