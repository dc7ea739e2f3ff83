// Package vulkan runs kernels on a Vulkan device.
package vulkan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/internal/vk"
	"github.com/kiln/kiln/runtime/plan"
)

// An Adapter is a device that can be opened.
type Adapter struct {
	Info backend.Info

	api        *vk.API // only ever forked
	validate   bool
	handle     vk.PhysicalDevice
	properties vk.PhysicalDeviceProperties
	memory     vk.PhysicalDeviceMemoryProperties
	extensions []string
	family     uint32
	clockBits  uint32
	maxAlloc   uint64
	wideGroups bool // subgroup operations take 64-bit integers
}

// Instances are never destroyed, because some drivers fail after being unloaded and loaded again.
var (
	plainAdapters     = sync.OnceValues(func() ([]*Adapter, error) { return findAdapters(false) })
	validatedAdapters = sync.OnceValues(func() ([]*Adapter, error) { return findAdapters(true) })
)

// Adapters lists the usable devices, best first. With validate, any message from
// the validation layer makes a later Wait or Close fail.
func Adapters(validate bool) ([]*Adapter, error) {
	if validate {
		return validatedAdapters()
	}
	return plainAdapters()
}

func findAdapters(validate bool) ([]*Adapter, error) {
	api, instance, err := vk.NewInstance(validate)
	if err != nil {
		return nil, err
	}
	handles, err := api.EnumeratePhysicalDevices(instance)
	if err != nil {
		return nil, fmt.Errorf("no Vulkan driver found a device: %w", err)
	}
	var adapters []*Adapter
	for _, handle := range handles {
		a := &Adapter{api: api, validate: validate, handle: handle}
		if a.probe() {
			adapters = append(adapters, a)
		}
	}
	if len(adapters) == 0 {
		return nil, errors.New("no device has Vulkan 1.1 and a compute queue")
	}
	slices.SortStableFunc(adapters, func(a, b *Adapter) int { return cmp.Compare(a.Info.Kind, b.Info.Kind) })
	return adapters, nil
}

// probe fills in a and reports whether kiln can use it.
func (a *Adapter) probe() bool {
	properties := vk.PhysicalDeviceProperties2{Header: vk.Header{SType: vk.StructureTypePhysicalDeviceProperties2}}
	subgroups := vk.PhysicalDeviceSubgroupProperties{Header: vk.Header{SType: vk.StructureTypePhysicalDeviceSubgroupProperties}}
	sizes := vk.PhysicalDeviceMaintenance3Properties{Header: vk.Header{SType: vk.StructureTypePhysicalDeviceMaintenance3Properties}}
	properties.Chain(&subgroups.Header)
	properties.Chain(&sizes.Header)
	a.api.GetPhysicalDeviceProperties2(a.handle, &properties)
	a.properties, a.maxAlloc = properties.Properties, sizes.MaxMemoryAllocationSize

	families := a.api.GetPhysicalDeviceQueueFamilyProperties(a.handle)
	// A queue without graphics has less to flush between submissions.
	family := slices.IndexFunc(families, func(f vk.QueueFamilyProperties) bool {
		return f.QueueFlags&(vk.QueueCompute|vk.QueueGraphics) == vk.QueueCompute
	})
	if family < 0 {
		family = slices.IndexFunc(families, func(f vk.QueueFamilyProperties) bool { return f.QueueFlags&vk.QueueCompute != 0 })
	}
	var err error
	a.extensions, err = a.api.EnumerateDeviceExtensions(a.handle)
	if err != nil || family < 0 || a.properties.APIVersion < vk.Version11 {
		return false
	}
	a.family, a.clockBits = uint32(family), families[family].TimestampValidBits
	a.api.GetPhysicalDeviceMemoryProperties(a.handle, &a.memory)

	limits := &a.properties.Limits
	a.Info = backend.Info{
		Name:           vk.GoString(a.properties.DeviceName[:]),
		Kind:           kindOf(a.properties.DeviceType),
		Features:       a.probeFeatures(&subgroups),
		SubgroupSize:   int64(max(subgroups.SubgroupSize, 1)),
		MaxInvocations: int64(min(limits.MaxComputeWorkGroupInvocations, limits.MaxComputeWorkGroupSize[0])),
		SharedBytes:    int64(limits.MaxComputeSharedMemorySize),
		MaxBindings:    int(min(limits.MaxPerStageDescriptorStorageBuffers, 1<<20)),
		BindingBytes:   int64(limits.MaxStorageBufferRange),
	}
	return true
}

func kindOf(deviceType uint32) backend.Kind {
	switch deviceType {
	case vk.PhysicalDeviceTypeDiscreteGPU:
		return backend.Discrete
	case vk.PhysicalDeviceTypeIntegratedGPU, vk.PhysicalDeviceTypeVirtualGPU:
		return backend.Integrated
	}
	return backend.Software
}

// capsLoops reports whether the driver ends long loops silently.
func (a *Adapter) capsLoops() bool {
	return a.properties.VendorID == vk.VendorIDMesa && strings.HasPrefix(a.Info.Name, "llvmpipe")
}

// A featureChain is the optional features that kiln uses, linked for a query or for creating a device.
type featureChain struct {
	core       vk.PhysicalDeviceFeatures2
	sizes      vk.PhysicalDeviceSubgroupSizeControlFeatures
	wideGroups vk.PhysicalDeviceShaderSubgroupExtendedTypesFeatures
	floats     vk.PhysicalDeviceShaderAtomicFloatFeatures
	integers   vk.PhysicalDeviceShaderAtomicInt64Features
	extensions []string
}

// newFeatureChain links the structures of the extensions that a has.
func (a *Adapter) newFeatureChain() *featureChain {
	c := new(featureChain)
	c.core.SType = vk.StructureTypePhysicalDeviceFeatures2
	link := func(extension string, h *vk.Header, sType uint32) {
		if slices.Contains(a.extensions, extension) {
			h.SType = sType
			c.core.Chain(h)
			c.extensions = append(c.extensions, extension)
		}
	}
	link("VK_EXT_subgroup_size_control", &c.sizes.Header, vk.StructureTypePhysicalDeviceSubgroupSizeControlFeatures)
	link("VK_KHR_shader_subgroup_extended_types", &c.wideGroups.Header, vk.StructureTypePhysicalDeviceShaderSubgroupExtendedTypesFeatures)
	link("VK_EXT_shader_atomic_float", &c.floats.Header, vk.StructureTypePhysicalDeviceShaderAtomicFloatFeatures)
	link("VK_KHR_shader_atomic_int64", &c.integers.Header, vk.StructureTypePhysicalDeviceShaderAtomicInt64Features)
	return c
}

// flags returns the booleans that make up each feature.
func (c *featureChain) flags() map[plan.Features][]*uint32 {
	return map[plan.Features][]*uint32{
		plan.Int64:               {&c.core.Features.ShaderInt64},
		plan.Float64:             {&c.core.Features.ShaderFloat64},
		plan.Subgroups:           {&c.sizes.SubgroupSizeControl, &c.sizes.ComputeFullSubgroups},
		plan.AtomicFloat32:       {&c.floats.ShaderBufferFloat32AtomicAdd, &c.floats.ShaderSharedFloat32AtomicAdd},
		plan.SharedAtomicFloat32: {&c.floats.ShaderSharedFloat32AtomicAdd},
		plan.AtomicInt64:         {&c.integers.ShaderBufferInt64Atomics},
	}
}

func (a *Adapter) probeFeatures(subgroups *vk.PhysicalDeviceSubgroupProperties) plan.Features {
	c := a.newFeatureChain()
	a.api.GetPhysicalDeviceFeatures2(a.handle, &c.core)
	a.wideGroups = c.wideGroups.ShaderSubgroupExtendedTypes != 0
	var features plan.Features
	for feature, flags := range c.flags() {
		if !slices.ContainsFunc(flags, func(flag *uint32) bool { return *flag == 0 }) {
			features |= feature
		}
	}
	const operations = vk.SubgroupFeatureBasic | vk.SubgroupFeatureVote | vk.SubgroupFeatureArithmetic |
		vk.SubgroupFeatureBallot | vk.SubgroupFeatureShuffle | vk.SubgroupFeatureShuffleRelative
	if subgroups.SupportedStages&vk.ShaderStageCompute == 0 || subgroups.SupportedOperations&operations != operations ||
		subgroups.SubgroupSize < 4 || subgroups.SubgroupSize > 128 ||
		features&plan.Int64 != 0 && !a.wideGroups { // A variant that needs both may combine them.
		features &^= plan.Subgroups
	}
	return features
}

// enable returns a chain with just the given features on, so that the validation layer reports the use of any other.
func (a *Adapter) enable(features plan.Features) *featureChain {
	c := a.newFeatureChain()
	for feature, flags := range c.flags() {
		if features&feature != 0 {
			for _, flag := range flags {
				*flag = 1
			}
		}
	}
	if a.wideGroups && features&plan.Subgroups != 0 {
		c.wideGroups.ShaderSubgroupExtendedTypes = 1
	}
	// A device that lists this extension requires it.
	if portability := "VK_KHR_portability_subset"; slices.Contains(a.extensions, portability) {
		c.extensions = append(c.extensions, portability)
	}
	return c
}
