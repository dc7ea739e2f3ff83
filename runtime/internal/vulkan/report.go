package vulkan

import (
	"math"
	"slices"
	"strings"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/internal/vk"
	"github.com/kiln/kiln/runtime/plan"
)

const (
	floatControlsExtension = "VK_KHR_shader_float_controls"
	sizeControlExtension   = "VK_EXT_subgroup_size_control"
	vendorApple            = 0x106B
)

// A report is what a driver says of a device, true or not. Its methods work out what kiln may rely on, and call no driver.
type report struct {
	extensions    []string
	properties    vk.PhysicalDeviceProperties
	memory        vk.PhysicalDeviceMemoryProperties
	subgroups     vk.PhysicalDeviceSubgroupProperties
	sizes         vk.PhysicalDeviceSubgroupSizeControlProperties
	floatControls vk.PhysicalDeviceFloatControlsProperties
	driverID      uint32 // 0 if the driver does not say
	uuid          [16]byte
	maxAlloc      uint64
	claimed       plan.Features
	wideGroups    bool // subgroup operations take 64-bit integers
	matrices      []vk.CooperativeMatrixProperties
	matrixStages  uint32
}

// query asks the driver for its report, as if it lacked the hidden extensions.
func query(api *vk.API, handle vk.PhysicalDevice, hidden []string) (r report, err error) {
	if r.extensions, err = api.EnumerateDeviceExtensions(handle); err != nil {
		return r, err
	}
	r.extensions = slices.DeleteFunc(r.extensions, func(name string) bool { return slices.Contains(hidden, name) })
	var (
		core   = vk.PhysicalDeviceProperties2{Header: vk.Header{SType: vk.StructureTypePhysicalDeviceProperties2}}
		sizes  vk.PhysicalDeviceMaintenance3Properties
		ids    vk.PhysicalDeviceIDProperties
		driver vk.PhysicalDeviceDriverProperties
		units  vk.PhysicalDeviceCooperativeMatrixProperties
	)
	link := func(h *vk.Header, sType uint32) {
		h.SType = sType
		core.Chain(h)
	}
	link(&r.subgroups.Header, vk.StructureTypePhysicalDeviceSubgroupProperties)
	link(&sizes.Header, vk.StructureTypePhysicalDeviceMaintenance3Properties)
	link(&ids.Header, vk.StructureTypePhysicalDeviceIDProperties)
	if r.has("VK_KHR_driver_properties") {
		link(&driver.Header, vk.StructureTypePhysicalDeviceDriverProperties)
	}
	if r.has(sizeControlExtension) {
		link(&r.sizes.Header, vk.StructureTypePhysicalDeviceSubgroupSizeControlProperties)
	}
	if r.has(floatControlsExtension) {
		link(&r.floatControls.Header, vk.StructureTypePhysicalDeviceFloatControlsProperties)
	}
	if r.has(matrixExtension) {
		link(&units.Header, vk.StructureTypePhysicalDeviceCooperativeMatrixProperties)
		r.matrices, _ = api.GetPhysicalDeviceCooperativeMatrixProperties(handle) // the device is of use without them
	}
	api.GetPhysicalDeviceProperties2(handle, &core)
	r.properties, r.maxAlloc, r.uuid, r.driverID = core.Properties, sizes.MaxMemoryAllocationSize, ids.DeviceUUID, driver.DriverID
	r.matrixStages = units.CooperativeMatrixSupportedStages

	features := r.newFeatureChain(plan.Matrices | plan.MatrixElements)
	api.GetPhysicalDeviceFeatures2(handle, &features.core)
	r.claimed, r.wideGroups = features.enabled(), features.wideGroups.ShaderSubgroupExtendedTypes != 0

	api.GetPhysicalDeviceMemoryProperties(handle, &r.memory)
	return r, nil
}

func (r *report) has(extension string) bool { return slices.Contains(r.extensions, extension) }

func (r *report) name() string { return vk.GoString(r.properties.DeviceName[:]) }

func (r *report) info() backend.Info {
	limits := &r.properties.Limits
	return backend.Info{
		Name:            r.name(),
		Kind:            r.kind(),
		Features:        r.features(),
		SubgroupSize:    int64(max(r.subgroups.SubgroupSize, 1)),
		Matrices:        r.matrixShapes(r.features()),
		MaxInvocations:  int64(min(limits.MaxComputeWorkGroupInvocations, limits.MaxComputeWorkGroupSize[0])),
		SharedBytes:     int64(limits.MaxComputeSharedMemorySize),
		MaxBindings:     int(min(limits.MaxPerStageDescriptorStorageBuffers, 1<<20)),
		BindingBytes:    int64(limits.MaxStorageBufferRange),
		AllocationBytes: int64(min(r.maxAlloc, math.MaxInt64)),
		MemoryBytes:     r.localBytes(),
	}
}

func (r *report) kind() backend.Kind {
	switch r.properties.DeviceType {
	case vk.PhysicalDeviceTypeDiscreteGPU:
		return backend.Discrete
	case vk.PhysicalDeviceTypeIntegratedGPU, vk.PhysicalDeviceTypeVirtualGPU:
		return backend.Integrated
	}
	return backend.Software
}

// localBytes returns the size of the largest device-local heap. A sum would count
// twice the part of a card's memory that some drivers list again as the host's window.
func (r *report) localBytes() (size int64) {
	for _, t := range r.memory.MemoryTypes[:r.memory.MemoryTypeCount] {
		if t.PropertyFlags&vk.MemoryPropertyDeviceLocal != 0 {
			size = max(size, int64(r.memory.MemoryHeaps[t.HeapIndex].Size))
		}
	}
	return size
}

// features returns those of the claimed features that work.
func (r *report) features() plan.Features {
	features := r.claimed
	if features&plan.Subgroups == 0 || !r.subgroupsWork() {
		features &^= plan.Subgroups | plan.Matrices
	}
	for t := range matrixTypes {
		if r.matrixShape(t) == (plan.MatrixShape{}) {
			features &^= plan.MatrixFeature(t)
		}
	}
	if features&plan.Matrices == 0 || !r.reachesElements() {
		features &^= plan.MatrixElements
	}
	if r.driverID == vk.DriverIDMoltenVK {
		// Metal has float atomics on device memory only, and both features include those on shared memory.
		features &^= plan.AtomicFloat32 | plan.SharedAtomicFloat32
	}
	return features
}

func (r *report) subgroupsWork() bool {
	const operations = vk.SubgroupFeatureBasic | vk.SubgroupFeatureVote | vk.SubgroupFeatureArithmetic |
		vk.SubgroupFeatureBallot | vk.SubgroupFeatureShuffle | vk.SubgroupFeatureShuffleRelative
	switch s := &r.subgroups; {
	case s.SupportedStages&vk.ShaderStageCompute == 0, s.SupportedOperations&operations != operations:
		return false
	case s.SubgroupSize < 4, s.SubgroupSize > 128:
		return false
	case r.claimed&plan.Int64 != 0 && !r.wideGroups:
		return false // a variant that needs both may combine them
	case r.driverID == vk.DriverIDMoltenVK && r.properties.VendorID != vendorApple:
		return false // there Metal picks a size for each pipeline, whatever MoltenVK reports or is asked for
	}
	return true
}

// preservedWidths lists the sizes in bits of the floats whose NaNs, infinities and signed zeros the device keeps on request.
func (r *report) preservedWidths() (widths []uint32) {
	for i, allowed := range []uint32{
		r.floatControls.ShaderSignedZeroInfNanPreserveFloat16,
		r.floatControls.ShaderSignedZeroInfNanPreserveFloat32,
		r.floatControls.ShaderSignedZeroInfNanPreserveFloat64,
	} {
		if allowed != 0 {
			widths = append(widths, 16<<i)
		}
	}
	return widths
}

// capsLoops reports whether the driver ends long loops silently.
func (r *report) capsLoops() bool {
	return r.properties.VendorID == vk.VendorIDMesa && strings.HasPrefix(r.name(), "llvmpipe")
}
