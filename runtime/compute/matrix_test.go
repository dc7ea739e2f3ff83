package compute

import (
	"strings"
	"sync"
	"testing"

	"github.com/kiln/kiln/runtime/plan"
)

// matrixSource multiplies the words at the start of x, as a row-major matrix, by those from word 128 on, as a column-major one.
// It ends with an atomic and a shuffle, which the memory model of such a shader affects.
const matrixSource = `#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension EXTENSION : require
layout(local_size_x_id = 2) in;
layout(constant_id = 3) const int rows = 8;
layout(constant_id = 4) const int cols = 8;
layout(constant_id = 5) const int depth = 8;
layout(constant_id = 6) const int pitch = 8;
layout(binding = 0) readonly buffer X { uint x[]; };
layout(binding = 1) buffer Y { int y[]; };
shared uint factors[256];
shared SUM sums[256];
void main() {
	for (uint i = gl_LocalInvocationID.x; i < 256; i += gl_WorkGroupSize.x) factors[i] = x[i];
	barrier();
	coopmat<FACTOR, gl_ScopeSubgroup, rows, depth, gl_MatrixUseA> a;
	coopmat<FACTOR, gl_ScopeSubgroup, depth, cols, gl_MatrixUseB> b;
	coopMatLoad(a, factors, 0, pitch, gl_CooperativeMatrixLayoutRowMajor);
	coopMatLoad(b, factors, 128, pitch, gl_CooperativeMatrixLayoutColumnMajor);
	coopMatStore(coopMatMulAdd(a, b, coopmat<SUM, gl_ScopeSubgroup, rows, cols, gl_MatrixUseAccumulator>(0)), sums, 0, cols, gl_CooperativeMatrixLayoutRowMajor);
	barrier();
	for (uint i = gl_LocalInvocationID.x; i < rows * cols; i += gl_WorkGroupSize.x) atomicExchange(y[i], subgroupShuffle(int(sums[i]), gl_SubgroupInvocationID));
}
`

func TestMatrixUnits(t *testing.T) {
	for _, c := range []struct {
		factor               plan.Type
		extension, glsl, sum string
		codes                [3]uint32 // the bits of the values
		values               [3]int32
	}{
		{plan.F16, "GL_EXT_shader_explicit_arithmetic_types_float16", "float16_t", "float", [3]uint32{0x3C00, 0xC000, 0x5C00}, [3]int32{1, -2, 256}},
		{plan.BF16, "GL_EXT_bfloat16", "bfloat16_t", "float", [3]uint32{0x3F80, 0xC000, 0x4380}, [3]int32{1, -2, 256}},
		{plan.I8, "GL_EXT_shader_explicit_arithmetic_types_int8", "int8_t", "int", [3]uint32{1, 0xFE, 100}, [3]int32{1, -2, 100}},
		{plan.U8, "GL_EXT_shader_explicit_arithmetic_types_int8", "uint8_t", "uint", [3]uint32{1, 0xFE, 100}, [3]int32{1, 254, 100}},
	} {
		t.Run(c.glsl, func(t *testing.T) {
			dev := open(t, vulkanName)
			shape := dev.backend.Info().Matrices[c.factor]
			if shape.Rows == 0 {
				t.Skip("the device has no matrix units for these factors")
			}
			source := strings.NewReplacer("EXTENSION", c.extension, "FACTOR", c.glsl, "SUM", c.sum).Replace(matrixSource)
			compile := sync.OnceValues(func() ([]byte, error) { return compileGLSL(source) })
			if _, err := compile(); err != nil && strings.Contains(err.Error(), "extension not supported") {
				t.Skip("glslang is too old")
			}
			shaders.Store(c.glsl, compile)

			extent := func(op plan.Op) plan.Expr { return plan.Apply(op, plan.Const(int64(c.factor))) }
			size, depth := int64(c.factor.Size()), extent(plan.OpMatrixDepth)
			p := testPlan()
			p.Kernels[kScale].Variants = []plan.Variant{{
				Shader: c.glsl, Needs: plan.MatrixFeature(c.factor), Invocations: plan.Leaf(plan.OpSubgroupSize, 0), Groups: plan.Const(1),
				Constants: []plan.Expr{extent(plan.OpMatrixRows), extent(plan.OpMatrixCols), depth, plan.Apply(plan.OpDiv, depth, plan.Const(4/size))},
			}}
			pick := func(element int64) int64 { return element * element / 7 % 3 }
			x, want := make([]int32, 256), make([]int32, shape.Rows*shape.Cols)
			for e := range 1024 / size {
				x[e*size/4] |= int32(c.codes[pick(e)] << (e * size % 4 * 8))
			}
			for i := range int64(len(want)) {
				for k := range shape.Depth {
					want[i] += c.values[pick(i/shape.Cols*shape.Depth+k)] * c.values[pick(512/size+i%shape.Cols*shape.Depth+k)]
				}
			}
			m := wrap(load(t, dev, p, []int{256}))
			must(t, m.x.Write(x))
			must(t, m.Run(t.Context(), scale, params(0, 0)))
			expect(t, m.y, append(want, make([]int32, 256-len(want))...)...)

			if _, err := Load(open(t, vulkanName+"+minimal"), p, []int{256}); err == nil || !strings.Contains(err.Error(), "matrix units") {
				t.Errorf("a minimal device gives %v", err)
			}
		})
	}
}
