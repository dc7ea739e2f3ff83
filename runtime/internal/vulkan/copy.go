package vulkan

import (
	"crypto/sha256"
	_ "embed"
	"math"
	"slices"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/plan"
)

// copySPIRV is from: glslangValidator --target-env vulkan1.1 -g0 -o copy.spv copy.comp
//
//go:embed copy.spv
var copySPIRV []byte

// copyShaderName is no file name, so no plan has it.
const copyShaderName = "<copy>"

var copyKernel = &plan.Kernel{Name: "copy"}

func copyShader() *shader { return &shader{copySPIRV, sha256.Sum256(copySPIRV)} }

// withCopyKernels returns ops with each copy of whole words as a dispatch. On NVIDIA
// GPUs vkCmdCopyBuffer reaches a fifth of a kernel's speed, and takes 5 µs longer to start.
func (d *device) withCopyKernels(ops []backend.Op) []backend.Op {
	ops, invocations := slices.Clone(ops), min(d.info.MaxInvocations, 256)
	for i, op := range ops {
		size := op.To.Size
		if op.Kind != backend.Copy || size%4 != 0 || size > min(d.info.BindingBytes, 4*math.MaxInt32) ||
			op.From.Offset%plan.Alignment+op.To.Offset%plan.Alignment != 0 || isParted(op.From) || isParted(op.To) {
			continue
		}
		ops[i] = backend.Op{Kind: backend.Dispatch, Bindings: []backend.Region{op.From, op.To}, Launch: &backend.Launch{
			Kernel: copyKernel, Shader: copyShaderName, Invocations: int32(invocations),
			Groups: int32(size/16/invocations + 1), Args: []int32{int32(size / 4)},
		}}
	}
	return ops
}
