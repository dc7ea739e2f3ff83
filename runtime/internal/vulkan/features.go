package vulkan

import (
	"slices"

	"github.com/kiln/kiln/runtime/internal/vk"
	"github.com/kiln/kiln/runtime/plan"
)

// A featureChain is the optional features that kiln uses, linked for a query or for creating a device.
type featureChain struct {
	core       vk.PhysicalDeviceFeatures2
	sizes      vk.PhysicalDeviceSubgroupSizeControlFeatures
	wideGroups vk.PhysicalDeviceShaderSubgroupExtendedTypesFeatures
	floats     vk.PhysicalDeviceShaderAtomicFloatFeatures
	integers   vk.PhysicalDeviceShaderAtomicInt64Features
	matrices   vk.PhysicalDeviceCooperativeMatrixFeatures
	model      vk.PhysicalDeviceVulkanMemoryModelFeatures
	narrow     vk.PhysicalDeviceShaderFloat16Int8Features
	bfloat16   vk.PhysicalDeviceShaderBfloat16Features
	elements   vk.PhysicalDeviceCooperativeMatrix2FeaturesNV
	localSizes vk.PhysicalDeviceMaintenance4Features
	extensions []string
}

// newFeatureChain links the structures of the extensions that the device has, and those for matrices only if they are wanted.
// None of the extensions depends on more than Vulkan 1.1.
func (r *report) newFeatureChain(wanted plan.Features) *featureChain {
	c := new(featureChain)
	c.core.SType = vk.StructureTypePhysicalDeviceFeatures2
	link := func(extension string, h *vk.Header, sType uint32) {
		if r.has(extension) {
			h.SType = sType
			c.core.Chain(h)
			c.extensions = append(c.extensions, extension)
		}
	}
	link(sizeControlExtension, &c.sizes.Header, vk.StructureTypePhysicalDeviceSubgroupSizeControlFeatures)
	link("VK_KHR_shader_subgroup_extended_types", &c.wideGroups.Header, vk.StructureTypePhysicalDeviceShaderSubgroupExtendedTypesFeatures)
	link("VK_EXT_shader_atomic_float", &c.floats.Header, vk.StructureTypePhysicalDeviceShaderAtomicFloatFeatures)
	link("VK_KHR_shader_atomic_int64", &c.integers.Header, vk.StructureTypePhysicalDeviceShaderAtomicInt64Features)
	if wanted&plan.Matrices != 0 && r.has(matrixExtension) {
		link(matrixExtension, &c.matrices.Header, vk.StructureTypePhysicalDeviceCooperativeMatrixFeatures)
		link("VK_KHR_vulkan_memory_model", &c.model.Header, vk.StructureTypePhysicalDeviceVulkanMemoryModelFeatures)
		link("VK_KHR_shader_float16_int8", &c.narrow.Header, vk.StructureTypePhysicalDeviceShaderFloat16Int8Features)
	}
	if wanted&plan.MatrixBF16 != 0 {
		link(bfloat16Extension, &c.bfloat16.Header, vk.StructureTypePhysicalDeviceShaderBfloat16Features)
	}
	if wanted&plan.MatrixElements != 0 && r.has(matrixExtension) && r.has(elementsExtension) {
		link(elementsExtension, &c.elements.Header, vk.StructureTypePhysicalDeviceCooperativeMatrix2FeaturesNV)
		// SPIR-V 1.6 needs this for a workgroup's size to be a specialization constant.
		link("VK_KHR_maintenance4", &c.localSizes.Header, vk.StructureTypePhysicalDeviceMaintenance4Features)
	}
	return c
}

// flags returns the booleans that make up each feature.
func (c *featureChain) flags() map[plan.Features][]*uint32 {
	// With the memory model on, the atomics of all other shaders need its device scope too.
	matrices := func(factors ...*uint32) []*uint32 {
		return append(factors, &c.matrices.CooperativeMatrix, &c.model.VulkanMemoryModel, &c.model.VulkanMemoryModelDeviceScope)
	}
	return map[plan.Features][]*uint32{
		plan.Int64:               {&c.core.Features.ShaderInt64},
		plan.Float64:             {&c.core.Features.ShaderFloat64},
		plan.Subgroups:           {&c.sizes.SubgroupSizeControl, &c.sizes.ComputeFullSubgroups},
		plan.AtomicFloat32:       {&c.floats.ShaderBufferFloat32AtomicAdd, &c.floats.ShaderSharedFloat32AtomicAdd},
		plan.SharedAtomicFloat32: {&c.floats.ShaderSharedFloat32AtomicAdd},
		plan.AtomicInt64:         {&c.integers.ShaderBufferInt64Atomics},
		plan.SharedAtomicInt64:   {&c.integers.ShaderSharedInt64Atomics},
		plan.AtomicFloat64:       {&c.floats.ShaderBufferFloat64AtomicAdd, &c.floats.ShaderSharedFloat64AtomicAdd},
		plan.MatrixF16:           matrices(&c.narrow.ShaderFloat16),
		plan.MatrixBF16:          matrices(&c.bfloat16.ShaderBFloat16Type, &c.bfloat16.ShaderBFloat16CooperativeMatrix),
		plan.MatrixI8:            matrices(&c.narrow.ShaderInt8),
		plan.MatrixU8:            matrices(&c.narrow.ShaderInt8),
		plan.MatrixElements: {
			&c.elements.CooperativeMatrixReductions, &c.elements.CooperativeMatrixConversions,
			&c.elements.CooperativeMatrixPerElementOperations, &c.localSizes.Maintenance4,
		},
	}
}

// enabled returns the features whose flags are all set.
func (c *featureChain) enabled() (features plan.Features) {
	for feature, flags := range c.flags() {
		if !slices.ContainsFunc(flags, func(flag *uint32) bool { return *flag == 0 }) {
			features |= feature
		}
	}
	return features
}

// enable returns a chain with just the given features on, so that the validation layer reports the use of any other.
func (r *report) enable(features plan.Features) *featureChain {
	c := r.newFeatureChain(features)
	for feature, flags := range c.flags() {
		if features&feature != 0 {
			for _, flag := range flags {
				*flag = 1
			}
		}
	}
	if r.wideGroups && features&plan.Subgroups != 0 {
		c.wideGroups.ShaderSubgroupExtendedTypes = 1
	}
	// These have no structure to link. A device that lists the portability subset requires it.
	for _, extension := range []string{floatControlsExtension, "VK_KHR_portability_subset"} {
		if r.has(extension) {
			c.extensions = append(c.extensions, extension)
		}
	}
	return c
}
