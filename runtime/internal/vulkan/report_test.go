package vulkan

import (
	"slices"
	"testing"

	"github.com/kiln/kiln/runtime/internal/vk"
	"github.com/kiln/kiln/runtime/plan"
)

func TestOnlyFeaturesThatWorkAreUsed(t *testing.T) {
	const (
		nvidia, amd, intel        = 0x10DE, 0x1002, 0x8086
		nvidiaDriver, radv, anv   = 4, 3, 6
		moltenVK, honeykrisp      = vk.DriverIDMoltenVK, 26
		floatAtomics              = plan.AtomicFloat32 | plan.SharedAtomicFloat32
		metal                     = plan.Int64 | plan.Subgroups | floatAtomics
		desktop                   = plan.Int64 | plan.Float64 | plan.Subgroups | plan.AtomicInt64
		allOperations, noShuffles = 0xFF, 0x0F
	)
	for _, c := range []struct {
		name                             string
		driver, vendor, size, operations uint32
		claimed, want                    plan.Features
	}{
		{"NVIDIA", nvidiaDriver, nvidia, 32, allOperations, desktop | floatAtomics, desktop | floatAtomics},
		{"RADV", radv, amd, 64, allOperations, desktop | plan.SharedAtomicFloat32, desktop | plan.SharedAtomicFloat32},
		{"ANV", anv, intel, 32, allOperations, desktop, desktop},
		{"MoltenVK on Apple silicon", moltenVK, vendorApple, 32, allOperations, metal, plan.Int64 | plan.Subgroups},
		{"MoltenVK on AMD", moltenVK, amd, 64, allOperations, metal, plan.Int64},
		{"MoltenVK on AMD, reporting 32", moltenVK, amd, 32, allOperations, metal, plan.Int64},
		{"MoltenVK on Intel", moltenVK, intel, 32, allOperations, metal, plan.Int64},
		{"Apple silicon without Metal", honeykrisp, vendorApple, 32, allOperations, metal, metal},
		{"no shuffles", 0, intel, 32, noShuffles, desktop, desktop &^ plan.Subgroups},
		{"subgroups of one", 0, intel, 1, allOperations, desktop, desktop &^ plan.Subgroups},
	} {
		r := report{driverID: c.driver, claimed: c.claimed, wideGroups: true}
		r.properties.VendorID = c.vendor
		r.subgroups = vk.PhysicalDeviceSubgroupProperties{SubgroupSize: c.size, SupportedStages: vk.ShaderStageCompute, SupportedOperations: c.operations}
		if got := r.info().Features; got != c.want {
			t.Errorf("%s: got features %06b, want %06b", c.name, got, c.want)
		}
	}
}

func TestSharedFloatAtomicsAreAFeatureOfTheirOwn(t *testing.T) {
	r := report{extensions: []string{"VK_EXT_shader_atomic_float"}}
	c := r.enable(plan.SharedAtomicFloat32)
	if c.floats.ShaderSharedFloat32AtomicAdd != 1 || c.floats.ShaderBufferFloat32AtomicAdd != 0 || c.enabled() != plan.SharedAtomicFloat32 {
		t.Errorf("got the flags %+v, which stand for %06b", c.floats, c.enabled())
	}
}

func TestMemoryIsTheLargestLocalHeap(t *testing.T) {
	r := report{memory: vk.PhysicalDeviceMemoryProperties{
		MemoryTypeCount: 3,
		MemoryTypes: [32]vk.MemoryType{
			{PropertyFlags: mappable, HeapIndex: 1},
			{PropertyFlags: vk.MemoryPropertyDeviceLocal},
			{PropertyFlags: vk.MemoryPropertyDeviceLocal | mappable, HeapIndex: 2},
		},
		MemoryHeaps: [16]vk.MemoryHeap{{Size: 8 << 30}, {Size: 32 << 30}, {Size: 256 << 20}},
	}}
	if got := r.info().MemoryBytes; got != 8<<30 {
		t.Errorf("got %d bytes, want 8 GiB", got)
	}
}

func TestLavapipesReport(t *testing.T) {
	const lavapipe = 13
	adapters, err := Adapters(false)
	at := slices.IndexFunc(adapters, func(a *Adapter) bool { return a.driverID == lavapipe })
	if at < 0 {
		t.Fatalf("no driver calls itself lavapipe (%v)", err)
	}
	a := adapters[at]
	if widths := a.preservedWidths(); !slices.Contains(widths, 32) || !slices.Contains(widths, 64) {
		t.Errorf("it preserves floats of %v bits", widths)
	}
	if a.uuid == [16]byte{} || a.Info.MemoryBytes < a.Info.BindingBytes {
		t.Errorf("it has the UUID %x and %d bytes of memory", a.uuid, a.Info.MemoryBytes)
	}
}
