package vulkan

import (
	"slices"
	"testing"

	"github.com/kiln/kiln/runtime/internal/vk"
	"github.com/kiln/kiln/runtime/plan"
)

const (
	f16, bf16, f32   = vk.ComponentTypeFloat16, vk.ComponentTypeBfloat16, vk.ComponentTypeFloat32
	i8, u8, i32, u32 = vk.ComponentTypeSint8, vk.ComponentTypeUint8, vk.ComponentTypeSint32, vk.ComponentTypeUint32
)

type listed = vk.CooperativeMatrixProperties

func unit(m, n, k uint32, factor, sum vk.ComponentType) listed {
	return listed{MSize: m, NSize: n, KSize: k, AType: factor, BType: factor, CType: sum, ResultType: sum, Scope: vk.ScopeSubgroup}
}

// reportOf returns the report of a device that claims every matrix feature.
func reportOf(units ...listed) report {
	return report{
		claimed:       plan.Subgroups | plan.Matrices,
		subgroups:     vk.PhysicalDeviceSubgroupProperties{SubgroupSize: 32, SupportedStages: vk.ShaderStageCompute, SupportedOperations: 0xFF},
		matrices:      units,
		floatControls: vk.PhysicalDeviceFloatControlsProperties{ShaderRoundingModeRTEFloat16: 1, ShaderDenormPreserveFloat16: 1},
		matrixStages:  vk.ShaderStageCompute,
	}
}

func TestMatrixShapes(t *testing.T) {
	changed := func(u listed, change func(*listed)) listed {
		change(&u)
		return u
	}
	shape := func(rows, cols, depth int64) plan.MatrixShape {
		return plan.MatrixShape{Rows: rows, Cols: cols, Depth: depth}
	}
	cube, deep := shape(16, 16, 16), shape(16, 16, 32)
	for name, c := range map[string]struct {
		units []listed
		want  plan.MatrixShapes
	}{
		"NVIDIA": {[]listed{
			unit(16, 16, 16, f16, f16), unit(16, 8, 16, f16, f16), unit(16, 8, 8, f16, f16),
			unit(16, 16, 16, f16, f32), unit(16, 8, 16, f16, f32), unit(16, 8, 8, f16, f32),
			unit(16, 16, 32, u8, u32), unit(16, 16, 32, i8, i32), unit(16, 8, 32, u8, u32), unit(16, 8, 32, i8, i32),
			unit(16, 16, 16, bf16, f32),
		}, plan.MatrixShapes{plan.F16: cube, plan.BF16: cube, plan.I8: deep, plan.U8: deep}},
		"AMD RDNA 3": {[]listed{
			unit(16, 16, 16, f16, f16), unit(16, 16, 16, f16, f32), unit(16, 16, 16, u8, u32), unit(16, 16, 16, u8, i32), unit(16, 16, 16, i8, i32),
			changed(unit(16, 16, 16, i8, i32), func(u *listed) { u.SaturatingAccumulation = 1 }),
			changed(unit(16, 16, 16, i8, i32), func(u *listed) { u.BType = u8 }),
		}, plan.MatrixShapes{plan.F16: cube, plan.I8: cube, plan.U8: cube}},
		"Intel Alchemist": {[]listed{unit(8, 8, 16, f16, f32), unit(8, 8, 32, i8, i32), unit(8, 8, 32, u8, u32)},
			plan.MatrixShapes{plan.F16: shape(8, 8, 16), plan.I8: shape(8, 8, 32), plan.U8: shape(8, 8, 32)}},
		"Intel Xe2": {[]listed{unit(8, 16, 16, f16, f16), unit(8, 16, 16, f16, f32), unit(8, 16, 16, bf16, f32), unit(8, 16, 32, i8, i32)},
			plan.MatrixShapes{plan.F16: shape(8, 16, 16), plan.BF16: shape(8, 16, 16), plan.I8: shape(8, 16, 32)}},
		"other sums": {units: []listed{
			unit(16, 16, 16, f16, f16), unit(16, 16, 16, u8, i32),
			changed(unit(16, 16, 16, f16, f32), func(u *listed) { u.ResultType = f16 }),
			changed(unit(16, 16, 16, f16, f32), func(u *listed) { u.CType = f16 }),
			changed(unit(16, 16, 16, i8, i32), func(u *listed) { u.SaturatingAccumulation = 1 }),
		}},
		"mixed factors": {units: []listed{changed(unit(16, 16, 16, i8, i32), func(u *listed) { u.BType = u8 })}},
		"workgroups":    {units: []listed{changed(unit(16, 16, 16, f16, f32), func(u *listed) { u.Scope = 2 })}},
		"other extents": {units: []listed{
			unit(4, 8, 8, f16, f32), unit(64, 16, 16, f16, f32), unit(16, 32, 16, f16, f32), unit(16, 12, 16, f16, f32),
			unit(16, 16, 32, f16, f32), unit(16, 16, 4, f16, f32), unit(16, 16, 64, i8, i32),
		}},
	} {
		for range 2 {
			r := reportOf(c.units...)
			info := r.info()
			if info.Matrices != c.want {
				t.Errorf("%s: got %v, want %v", name, info.Matrices, c.want)
			}
			for factor := range matrixTypes {
				if got := info.Features&plan.MatrixFeature(factor) != 0; got != (c.want[factor].Rows > 0) {
					t.Errorf("%s: it has the feature for %v: %t", name, factor, got)
				}
			}
			slices.Reverse(c.units)
		}
	}
}

func TestMatricesNeedMoreThanAShape(t *testing.T) {
	for name, spoil := range map[string]func(*report){
		"the feature":      func(r *report) { r.claimed &^= plan.MatrixF16 },
		"full subgroups":   func(r *report) { r.claimed &^= plan.Subgroups },
		"shuffles":         func(r *report) { r.subgroups.SupportedOperations &^= vk.SubgroupFeatureShuffle },
		"rounding to even": func(r *report) { r.floatControls.ShaderRoundingModeRTEFloat16 = 0 },
		"subnormals":       func(r *report) { r.floatControls.ShaderDenormPreserveFloat16 = 0 },
		"compute shaders":  func(r *report) { r.matrixStages = 0x10 },
	} {
		r := reportOf(unit(16, 16, 16, f16, f32))
		spoil(&r)
		if info := r.info(); info.Features&plan.Matrices != 0 || info.Matrices != (plan.MatrixShapes{}) {
			t.Errorf("without %s: got features %b and shapes %v", name, info.Features, info.Matrices)
		}
	}
}

func TestElementsNeedMoreThanTheExtension(t *testing.T) {
	for name, spoil := range map[string]func(*report){
		"":                  func(*report) {},
		"Vulkan 1.3":        func(r *report) { r.properties.APIVersion = vk.Version11 },
		"one subgroup size": func(r *report) { r.sizes.MaxSubgroupSize = 64 },
		"a shape":           func(r *report) { r.matrices = nil },
	} {
		r := reportOf(unit(16, 16, 16, f16, f32))
		r.claimed |= plan.MatrixElements
		r.properties.APIVersion, r.sizes.MinSubgroupSize, r.sizes.MaxSubgroupSize = vk.Version13, 32, 32
		spoil(&r)
		if got := r.features()&plan.MatrixElements != 0; got != (name == "") {
			t.Errorf("without %q, it has the feature: %t", name, got)
		}
	}
}

func TestOnlyWhatMatricesNeedIsEnabled(t *testing.T) {
	r := report{extensions: []string{matrixExtension, "VK_KHR_vulkan_memory_model", "VK_KHR_shader_float16_int8", bfloat16Extension, elementsExtension, "VK_KHR_maintenance4"}}
	for features, extensions := range map[plan.Features]int{0: 0, plan.MatrixF16: 3, plan.MatrixI8 | plan.MatrixU8: 3, plan.MatrixBF16: 4, plan.MatrixBF16 | plan.MatrixElements: 6} {
		c := r.enable(features)
		if c.enabled() != features || !slices.Equal(c.extensions, r.extensions[:extensions]) {
			t.Errorf("for %b: got %b and %v", features, c.enabled(), c.extensions)
		}
	}
}

func TestExtensionsThatALayerDoesNotKnow(t *testing.T) {
	for version, want := range map[uint32][]string{
		1<<22 | 3<<12 | 239: {matrixExtension, elementsExtension, bfloat16Extension},
		1<<22 | 4<<12 | 309: {bfloat16Extension},
		1<<22 | 4<<12 | 341: nil,
	} {
		if got := unknownToLayer(version); !slices.Equal(got, want) {
			t.Errorf("version %x: got %v, want %v", version, got, want)
		}
	}
}
