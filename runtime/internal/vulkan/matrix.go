package vulkan

import (
	"math/bits"

	"github.com/kiln/kiln/runtime/internal/vk"
	"github.com/kiln/kiln/runtime/plan"
)

const (
	matrixExtension   = "VK_KHR_cooperative_matrix"
	bfloat16Extension = "VK_KHR_shader_bfloat16"
	elementsExtension = "VK_NV_cooperative_matrix2"
)

// matrixTypes has Vulkan's names for each type of factors and for the type in which their products add up.
var matrixTypes = map[plan.Type]struct{ factor, sum vk.ComponentType }{
	plan.F16:  {vk.ComponentTypeFloat16, vk.ComponentTypeFloat32},
	plan.BF16: {vk.ComponentTypeBfloat16, vk.ComponentTypeFloat32},
	plan.I8:   {vk.ComponentTypeSint8, vk.ComponentTypeSint32},
	plan.U8:   {vk.ComponentTypeUint8, vk.ComponentTypeUint32},
}

// matrixShape returns the largest listed shape that shaders can use for factors of type t, or the zero shape.
func (r *report) matrixShape(t plan.Type) (best plan.MatrixShape) {
	if r.matrixStages&vk.ShaderStageCompute == 0 {
		return best
	}
	if t == plan.F16 && !r.roundsToHalves() {
		return best
	}
	want := matrixTypes[t]
	for _, m := range r.matrices {
		shape := plan.MatrixShape{Rows: int64(m.MSize), Cols: int64(m.NSize), Depth: int64(m.KSize)}
		typed := m.AType == want.factor && m.BType == want.factor && m.CType == want.sum && m.ResultType == want.sum
		if typed && m.Scope == vk.ScopeSubgroup && m.SaturatingAccumulation == 0 && usable(shape, t) && volume(shape) > volume(best) {
			best = shape
		}
	}
	return best
}

// roundsToHalves reports whether the device can convert to f16 as kiln does: to the nearest even, subnormals too. Lavapipe keeps those unasked.
func (r *report) roundsToHalves() bool {
	return r.floatControls.ShaderRoundingModeRTEFloat16 != 0 && (r.floatControls.ShaderDenormPreserveFloat16 != 0 || r.capsLoops())
}

// reachesElements reports whether the shaders that need plan.MatrixElements can run. They are SPIR-V 1.6, in which a driver may choose any of its subgroup sizes.
func (r *report) reachesElements() bool {
	return r.properties.APIVersion >= vk.Version13 && r.sizes.MinSubgroupSize == r.sizes.MaxSubgroupSize
}

// usable reports whether a shape keeps the promises of plan.MatrixShape.
func usable(s plan.MatrixShape, t plan.Type) bool {
	fits := func(extent, most int64) bool {
		return 8 <= extent && extent <= most && bits.OnesCount64(uint64(extent)) == 1
	}
	return fits(s.Rows, 16) && fits(s.Cols, 16) && fits(s.Depth, 32/int64(t.Size()))
}

func volume(s plan.MatrixShape) int64 { return s.Rows * s.Cols * s.Depth }

// matrixShapes returns the shapes of the given features.
func (r *report) matrixShapes(features plan.Features) (shapes plan.MatrixShapes) {
	for t := range matrixTypes {
		if features&plan.MatrixFeature(t) != 0 {
			shapes[t] = r.matrixShape(t)
		}
	}
	return shapes
}
