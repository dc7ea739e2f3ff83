package compute

import (
	"testing"

	"github.com/kiln/kiln/runtime/plan"
)

func TestEachBackEndTakesItsOwnSteps(t *testing.T) {
	// Vulkan adds x * p through a large temp that the Go loops lack, and they add it through y, twice.
	p := testPlan()
	p.Buffers[bufT].Only, p.Buffers[bufT].Offset = plan.VulkanBackend, 1<<20
	own := p.Kernels[kAdd]
	own.Variants, own.Only = nil, plan.GoBackend
	p.Kernels[kAdd].Loops, p.Kernels[kAdd].Only = nil, plan.VulkanBackend
	p.Kernels = append(p.Kernels, own)
	add := run(len(p.Kernels)-1, bufY, bufU)
	p.Programs = []plan.Program{{
		Steps:   p.Programs[twoStages].Steps,
		GoSteps: []plan.Step{run(kScale, bufX, bufY, bufParams), plan.Barrier{}, add, plan.Barrier{}, add},
	}}
	onDevices(t, func(t *testing.T, dev *Device) {
		m := wrap(load(t, dev, p, []int{3}))
		must(t, m.x.Write(ramp(3, 1, 1)))
		must(t, Warm(t.Context(), m))
		must(t, m.Run(t.Context(), 0, params(10, 0)))
		onGo, step := dev.Info().Kind == GoLoops, int32(10)
		if onGo {
			step = 20
		}
		expect(t, m.u, ramp(3, step, step)...)
		if arena := m.binding.ArenaBytes; (arena == 0) != onGo {
			t.Errorf("the arena has %d bytes", arena)
		}
	})
}

func TestATunedVariantIsOnlyForItsModel(t *testing.T) {
	dev := open(t, vulkanName)
	for model, want := range map[string]int{plan.ModelOf(dev.Info().Name): 0, "another GPU": 1} {
		p := testPlan()
		k := &p.Kernels[kScale]
		k.Variants = append(k.Variants, k.Variants[0])
		k.Variants[0].Model = model
		times, err := Profile(t.Context(), load(t, dev, p, []int{3}), scale, params(1, 0))
		must(t, err)
		if times[0].Variant != want {
			t.Errorf("with the first variant for %q, variant %d ran", model, times[0].Variant)
		}
	}
}
