package vk

// What VK_KHR_cooperative_matrix, VK_NV_cooperative_matrix2 and VK_KHR_shader_bfloat16 add. It is kept apart because older registries cannot check it.

const (
	StructureTypePhysicalDeviceShaderBfloat16Features       = 1000141000
	StructureTypePhysicalDeviceCooperativeMatrixFeatures    = 1000506000
	StructureTypeCooperativeMatrixProperties                = 1000506001
	StructureTypePhysicalDeviceCooperativeMatrixProperties  = 1000506002
	StructureTypePhysicalDeviceCooperativeMatrix2FeaturesNV = 1000593000

	ScopeSubgroup = 3
)

// A ComponentType is a VkComponentTypeKHR.
type ComponentType uint32

const (
	ComponentTypeFloat16  ComponentType = 0
	ComponentTypeFloat32  ComponentType = 1
	ComponentTypeSint8    ComponentType = 3
	ComponentTypeSint32   ComponentType = 5
	ComponentTypeUint8    ComponentType = 7
	ComponentTypeUint32   ComponentType = 9
	ComponentTypeBfloat16 ComponentType = 1000141000
)

type PhysicalDeviceCooperativeMatrixFeatures struct {
	Header
	CooperativeMatrix uint32
	_                 uint32
}

type PhysicalDeviceCooperativeMatrix2FeaturesNV struct {
	Header
	_                                     [2]uint32
	CooperativeMatrixReductions           uint32
	CooperativeMatrixConversions          uint32
	CooperativeMatrixPerElementOperations uint32
	_                                     [2]uint32
}

type PhysicalDeviceCooperativeMatrixProperties struct {
	Header
	CooperativeMatrixSupportedStages uint32
}

type CooperativeMatrixProperties struct {
	Header
	MSize, NSize, KSize             uint32
	AType, BType, CType, ResultType ComponentType
	SaturatingAccumulation          uint32
	Scope                           uint32
}

type PhysicalDeviceShaderBfloat16Features struct {
	Header
	ShaderBFloat16Type              uint32
	_                               uint32
	ShaderBFloat16CooperativeMatrix uint32
}
