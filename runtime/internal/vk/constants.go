package vk

// The constants have Vulkan's names, less VK_, _BIT and vendor suffixes.

const (
	StructureTypeApplicationInfo                                   = 0
	StructureTypeInstanceCreateInfo                                = 1
	StructureTypeDeviceQueueCreateInfo                             = 2
	StructureTypeDeviceCreateInfo                                  = 3
	StructureTypeSubmitInfo                                        = 4
	StructureTypeMemoryAllocateInfo                                = 5
	StructureTypeFenceCreateInfo                                   = 8
	StructureTypeQueryPoolCreateInfo                               = 11
	StructureTypeBufferCreateInfo                                  = 12
	StructureTypeShaderModuleCreateInfo                            = 16
	StructureTypePipelineCacheCreateInfo                           = 17
	StructureTypePipelineShaderStageCreateInfo                     = 18
	StructureTypeComputePipelineCreateInfo                         = 29
	StructureTypePipelineLayoutCreateInfo                          = 30
	StructureTypeDescriptorSetLayoutCreateInfo                     = 32
	StructureTypeDescriptorPoolCreateInfo                          = 33
	StructureTypeDescriptorSetAllocateInfo                         = 34
	StructureTypeWriteDescriptorSet                                = 35
	StructureTypeCommandPoolCreateInfo                             = 39
	StructureTypeCommandBufferAllocateInfo                         = 40
	StructureTypeCommandBufferBeginInfo                            = 42
	StructureTypeMemoryBarrier                                     = 46
	StructureTypePhysicalDeviceFeatures2                           = 1000059000
	StructureTypePhysicalDeviceProperties2                         = 1000059001
	StructureTypePhysicalDeviceIDProperties                        = 1000071004
	StructureTypePhysicalDeviceShaderFloat16Int8Features           = 1000082000
	StructureTypePhysicalDeviceSubgroupProperties                  = 1000094000
	StructureTypeDebugUtilsMessengerCreateInfo                     = 1000128004
	StructureTypePhysicalDeviceMaintenance3Properties              = 1000168000
	StructureTypePhysicalDeviceShaderSubgroupExtendedTypesFeatures = 1000175000
	StructureTypePhysicalDeviceShaderAtomicInt64Features           = 1000180000
	StructureTypePhysicalDeviceDriverProperties                    = 1000196000
	StructureTypePhysicalDeviceFloatControlsProperties             = 1000197000
	StructureTypePhysicalDeviceVulkanMemoryModelFeatures           = 1000211000
	StructureTypePhysicalDeviceSubgroupSizeControlProperties       = 1000225000
	StructureTypePhysicalDeviceSubgroupSizeControlFeatures         = 1000225002
	StructureTypeValidationFeatures                                = 1000247000
	StructureTypePhysicalDeviceShaderAtomicFloatFeatures           = 1000260000
	StructureTypePhysicalDeviceMaintenance4Features                = 1000413000
)

// A Result is a VkResult. Failures are negative.
type Result int32

const (
	Success                   Result = 0
	NotReady                  Result = 1
	Timeout                   Result = 2
	ErrorOutOfHostMemory      Result = -1
	ErrorOutOfDeviceMemory    Result = -2
	ErrorInitializationFailed Result = -3
	ErrorDeviceLost           Result = -4
	ErrorMemoryMapFailed      Result = -5
	ErrorLayerNotPresent      Result = -6
	ErrorExtensionNotPresent  Result = -7
	ErrorFeatureNotPresent    Result = -8
	ErrorIncompatibleDriver   Result = -9
	ErrorTooManyObjects       Result = -10
)

const (
	InstanceCreateEnumeratePortability               = 0x1
	ValidationFeatureEnableSynchronizationValidation = 4
	DebugUtilsMessageSeverityWarning                 = 0x100
	DebugUtilsMessageSeverityError                   = 0x1000
	DebugUtilsMessageTypeValidation                  = 0x2

	PhysicalDeviceTypeIntegratedGPU = 1
	PhysicalDeviceTypeDiscreteGPU   = 2
	PhysicalDeviceTypeVirtualGPU    = 3
	VendorIDMesa                    = 0x10005
	DriverIDNVIDIAProprietary       = 4
	DriverIDMoltenVK                = 14
	QueueGraphics                   = 0x1
	QueueCompute                    = 0x2

	SubgroupFeatureBasic           = 0x1
	SubgroupFeatureVote            = 0x2
	SubgroupFeatureArithmetic      = 0x4
	SubgroupFeatureBallot          = 0x8
	SubgroupFeatureShuffle         = 0x10
	SubgroupFeatureShuffleRelative = 0x20

	MemoryPropertyDeviceLocal  = 0x1
	MemoryPropertyHostVisible  = 0x2
	MemoryPropertyHostCoherent = 0x4
	MemoryPropertyHostCached   = 0x8

	BufferUsageTransferSrc   = 0x1
	BufferUsageTransferDst   = 0x2
	BufferUsageStorageBuffer = 0x20

	DescriptorTypeStorageBuffer                   = 7
	ShaderStageCompute                            = 0x20
	PipelineBindPointCompute                      = 1
	PipelineShaderStageCreateRequireFullSubgroups = 0x2

	CommandPoolCreateResetCommandBuffer = 0x2
	CommandBufferUsageOneTimeSubmit     = 0x1
	CommandBufferUsageSimultaneousUse   = 0x4

	PipelineStageComputeShader = 0x800
	PipelineStageTransfer      = 0x1000
	PipelineStageBottomOfPipe  = 0x2000
	PipelineStageHost          = 0x4000

	AccessShaderRead    = 0x20
	AccessShaderWrite   = 0x40
	AccessTransferRead  = 0x800
	AccessTransferWrite = 0x1000
	AccessHostRead      = 0x2000

	QueryTypeTimestamp = 2
	QueryResult64      = 0x1
	QueryResultWait    = 0x2
)
