package vk

// Handles. All are 64 bits wide on the platforms that can load the library.
type (
	Instance            uintptr
	PhysicalDevice      uintptr
	Device              uintptr
	Queue               uintptr
	DeviceMemory        uintptr
	Buffer              uintptr
	Fence               uintptr
	CommandPool         uintptr
	CommandBuffer       uintptr
	ShaderModule        uintptr
	Pipeline            uintptr
	PipelineCache       uintptr
	PipelineLayout      uintptr
	DescriptorSetLayout uintptr
	DescriptorPool      uintptr
	DescriptorSet       uintptr
	QueryPool           uintptr
)

// Header starts every structure that can be part of a chain.
type Header struct {
	SType uint32
	Next  *Header
}

// Chain adds the structure that starts with next, and those that follow it, to the end of h's chain.
func (h *Header) Chain(next *Header) {
	for h.Next != nil {
		h = h.Next
	}
	h.Next = next
}

// The structures have Vulkan's names, less prefixes and vendor suffixes. Blank fields stand for unused members.

type ApplicationInfo struct {
	Header
	_          [2]uint64
	EngineName *byte
	_          uint32
	APIVersion uint32
}

type InstanceCreateInfo struct {
	Header
	Flags                 uint32
	ApplicationInfo       *ApplicationInfo
	EnabledLayerCount     uint32
	EnabledLayerNames     **byte
	EnabledExtensionCount uint32
	EnabledExtensionNames **byte
}

type ValidationFeatures struct {
	Header
	EnabledValidationFeatureCount uint32
	EnabledValidationFeatures     *uint32
	_                             [2]uint64
}

type DebugUtilsMessengerCreateInfo struct {
	Header
	_               uint32
	MessageSeverity uint32
	MessageType     uint32
	UserCallback    uintptr
	_               uint64
}

type DebugUtilsMessengerCallbackData struct {
	Header
	_       [3]uint64
	Message *byte
	_       [6]uint64
}

type ExtensionProperties struct {
	ExtensionName [256]byte
	_             uint32
}

type LayerProperties struct {
	LayerName   [256]byte
	SpecVersion uint32
	_           [65]uint32
}

type PhysicalDeviceProperties2 struct {
	Header
	Properties PhysicalDeviceProperties
}

type PhysicalDeviceProperties struct {
	APIVersion        uint32
	DriverVersion     uint32
	VendorID          uint32
	DeviceID          uint32
	DeviceType        uint32
	DeviceName        [256]byte
	PipelineCacheUUID [16]byte
	Limits            PhysicalDeviceLimits
	_                 [5]uint32
}

type PhysicalDeviceLimits struct {
	_                                   [7]uint32
	MaxStorageBufferRange               uint32
	_                                   [11]uint32
	MaxPerStageDescriptorStorageBuffers uint32
	_                                   [34]uint32
	MaxComputeSharedMemorySize          uint32
	MaxComputeWorkGroupCount            [3]uint32
	MaxComputeWorkGroupInvocations      uint32
	MaxComputeWorkGroupSize             [3]uint32
	_                                   [22]uint64
	TimestampPeriod                     float32
	_                                   [9]uint64
}

type PhysicalDeviceSubgroupProperties struct {
	Header
	SubgroupSize        uint32
	SupportedStages     uint32
	SupportedOperations uint32
	_                   uint32
}

type PhysicalDeviceMaintenance3Properties struct {
	Header
	_                       uint32
	MaxMemoryAllocationSize uint64
}

type PhysicalDeviceIDProperties struct {
	Header
	DeviceUUID [16]byte
	_          [8]uint32
}

type PhysicalDeviceDriverProperties struct {
	Header
	DriverID uint32
	_        [129]uint32
}

type PhysicalDeviceFloatControlsProperties struct {
	Header
	_                                     [2]uint32
	ShaderSignedZeroInfNanPreserveFloat16 uint32
	ShaderSignedZeroInfNanPreserveFloat32 uint32
	ShaderSignedZeroInfNanPreserveFloat64 uint32
	ShaderDenormPreserveFloat16           uint32
	_                                     [5]uint32
	ShaderRoundingModeRTEFloat16          uint32
	_                                     [5]uint32
}

type PhysicalDeviceFeatures2 struct {
	Header
	Features PhysicalDeviceFeatures
}

type PhysicalDeviceFeatures struct {
	_             [39]uint32
	ShaderFloat64 uint32
	ShaderInt64   uint32
	_             [14]uint32
}

type PhysicalDeviceSubgroupSizeControlFeatures struct {
	Header
	SubgroupSizeControl  uint32
	ComputeFullSubgroups uint32
}

type PhysicalDeviceSubgroupSizeControlProperties struct {
	Header
	MinSubgroupSize, MaxSubgroupSize uint32
	_                                [2]uint32
}

type PhysicalDeviceMaintenance4Features struct {
	Header
	Maintenance4 uint32
}

type PhysicalDeviceShaderSubgroupExtendedTypesFeatures struct {
	Header
	ShaderSubgroupExtendedTypes uint32
}

type PhysicalDeviceShaderAtomicInt64Features struct {
	Header
	ShaderBufferInt64Atomics uint32
	ShaderSharedInt64Atomics uint32
}

type PhysicalDeviceShaderAtomicFloatFeatures struct {
	Header
	_                            uint32
	ShaderBufferFloat32AtomicAdd uint32
	_                            uint32
	ShaderBufferFloat64AtomicAdd uint32
	_                            uint32
	ShaderSharedFloat32AtomicAdd uint32
	_                            uint32
	ShaderSharedFloat64AtomicAdd uint32
	_                            [4]uint32
}

type PhysicalDeviceShaderFloat16Int8Features struct {
	Header
	ShaderFloat16 uint32
	ShaderInt8    uint32
}

type PhysicalDeviceVulkanMemoryModelFeatures struct {
	Header
	VulkanMemoryModel            uint32
	VulkanMemoryModelDeviceScope uint32
	_                            uint32
}

type QueueFamilyProperties struct {
	QueueFlags         uint32
	_                  uint32
	TimestampValidBits uint32
	_                  [3]uint32
}

type PhysicalDeviceMemoryProperties struct {
	MemoryTypeCount uint32
	MemoryTypes     [32]MemoryType
	MemoryHeapCount uint32
	MemoryHeaps     [16]MemoryHeap
}

type MemoryType struct {
	PropertyFlags uint32
	HeapIndex     uint32
}

type MemoryHeap struct {
	Size uint64
	_    uint32
}

type DeviceQueueCreateInfo struct {
	Header
	_                uint32
	QueueFamilyIndex uint32
	QueueCount       uint32
	QueuePriorities  *float32
}

type DeviceCreateInfo struct {
	Header
	_                     uint32
	QueueCreateInfoCount  uint32
	QueueCreateInfos      *DeviceQueueCreateInfo
	_                     [2]uint64
	EnabledExtensionCount uint32
	EnabledExtensionNames **byte
	_                     uint64
}

type BufferCreateInfo struct {
	Header
	_     uint32
	Size  uint64
	Usage uint32
	_     [5]uint32
}

type MemoryRequirements struct {
	Size           uint64
	_              uint64
	MemoryTypeBits uint32
}

type MemoryAllocateInfo struct {
	Header
	AllocationSize  uint64
	MemoryTypeIndex uint32
}

type ShaderModuleCreateInfo struct {
	Header
	_        uint32
	CodeSize uintptr
	Code     *uint32
}

type PipelineCacheCreateInfo struct {
	Header
	_               uint32
	InitialDataSize uintptr
	InitialData     *byte
}

type DescriptorSetLayoutBinding struct {
	Binding         uint32
	DescriptorType  uint32
	DescriptorCount uint32
	StageFlags      uint32
	_               uint64
}

type DescriptorSetLayoutCreateInfo struct {
	Header
	_            uint32
	BindingCount uint32
	Bindings     *DescriptorSetLayoutBinding
}

type PushConstantRange struct {
	StageFlags uint32
	Offset     uint32
	Size       uint32
}

type PipelineLayoutCreateInfo struct {
	Header
	_                      uint32
	SetLayoutCount         uint32
	SetLayouts             *DescriptorSetLayout
	PushConstantRangeCount uint32
	PushConstantRanges     *PushConstantRange
}

type SpecializationMapEntry struct {
	ConstantID uint32
	Offset     uint32
	Size       uintptr
}

type SpecializationInfo struct {
	MapEntryCount uint32
	MapEntries    *SpecializationMapEntry
	DataSize      uintptr
	Data          *int32
}

type PipelineShaderStageCreateInfo struct {
	Header
	Flags              uint32
	Stage              uint32
	Module             ShaderModule
	Name               *byte
	SpecializationInfo *SpecializationInfo
}

type ComputePipelineCreateInfo struct {
	Header
	_      uint32
	Stage  PipelineShaderStageCreateInfo
	Layout PipelineLayout
	_      [2]uint64
}

type DescriptorPoolSize struct {
	Type            uint32
	DescriptorCount uint32
}

type DescriptorPoolCreateInfo struct {
	Header
	_             uint32
	MaxSets       uint32
	PoolSizeCount uint32
	PoolSizes     *DescriptorPoolSize
}

type DescriptorSetAllocateInfo struct {
	Header
	DescriptorPool     DescriptorPool
	DescriptorSetCount uint32
	SetLayouts         *DescriptorSetLayout
}

type DescriptorBufferInfo struct {
	Buffer Buffer
	Offset uint64
	Range  uint64
}

type WriteDescriptorSet struct {
	Header
	DstSet          DescriptorSet
	DstBinding      uint32
	_               uint32
	DescriptorCount uint32
	DescriptorType  uint32
	_               uint64
	BufferInfo      *DescriptorBufferInfo
	_               uint64
}

type CommandPoolCreateInfo struct {
	Header
	Flags            uint32
	QueueFamilyIndex uint32
}

type CommandBufferAllocateInfo struct {
	Header
	CommandPool        CommandPool
	_                  uint32
	CommandBufferCount uint32
}

type CommandBufferBeginInfo struct {
	Header
	Flags uint32
	_     uint64
}

type BufferCopy struct {
	SrcOffset uint64
	DstOffset uint64
	Size      uint64
}

type MemoryBarrier struct {
	Header
	SrcAccessMask uint32
	DstAccessMask uint32
}

type FenceCreateInfo struct {
	Header
	_ uint32
}

type SubmitInfo struct {
	Header
	_                  [3]uint64
	CommandBufferCount uint32
	CommandBuffers     *CommandBuffer
	_                  [2]uint64
}

type QueryPoolCreateInfo struct {
	Header
	_          uint32
	QueryType  uint32
	QueryCount uint32
	_          uint32
}
