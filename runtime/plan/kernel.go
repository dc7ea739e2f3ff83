package plan

import (
	"strings"
	"sync/atomic"
)

// A Kernel is one fused computation. A Vulkan device runs the first variant that suits it; Go runs Loops.
type Kernel struct {
	Name string
	// Writes says for each binding whether the kernel may change it.
	Writes   []bool
	Variants []Variant
	Loops    []Loops
	// Operations is roughly the arithmetic of one launch, in simple operations on 32 bits. It may mention
	// params and pass numbers. Where it is the zero Expr, the Items and Cost of Loops stand in.
	Operations Expr
	// Only restricts the kernel to the back end whose steps launch it.
	Only Backend
}

// Features is a set of optional abilities of a device.
type Features uint32

const (
	// Int64 is shaderInt64.
	Int64 Features = 1 << iota
	// Float64 is shaderFloat64.
	Float64
	// Subgroups means that compute shaders have the basic, vote, ballot, arithmetic and both shuffle operations,
	// and that a workgroup whose size is a multiple of the subgroup size (4 to 128) has only full subgroups of that size.
	Subgroups
	// AtomicFloat32 is shaderBufferFloat32AtomicAdd and shaderSharedFloat32AtomicAdd.
	AtomicFloat32
	// AtomicInt64 is shaderBufferInt64Atomics.
	AtomicInt64
	// SharedAtomicFloat32 is shaderSharedFloat32AtomicAdd alone.
	SharedAtomicFloat32
	// SharedAtomicInt64 is shaderSharedInt64Atomics.
	SharedAtomicInt64
	// AtomicFloat64 is shaderBufferFloat64AtomicAdd and shaderSharedFloat64AtomicAdd.
	AtomicFloat64
	// MatrixF16 means that the subgroups of compute shaders multiply cooperative matrices of f16 and add in f32, in the
	// MatrixShape of that type. It includes Subgroups, the Vulkan memory model at device scope, and the factors' scalar type.
	MatrixF16
	// MatrixBF16 is the same for bf16.
	MatrixBF16
	// MatrixI8 is the same for i8, which adds in i32 and wraps, and MatrixU8 for u8, which adds in u32.
	MatrixI8
	MatrixU8
	// MatrixElements means that a subgroup can also reduce the rows of a cooperative matrix, learn the place of each
	// element, and take sums as factors, with VK_NV_cooperative_matrix2. It includes SPIR-V 1.6, with subgroups of one size.
	MatrixElements
)

// The ids of a shader's specialization constants, each 32 bits wide.
const (
	// SubgroupSizeID is the device's subgroup size.
	SubgroupSizeID = iota
	// CapsLoopsID is 1 where the driver ends long loops silently, as lavapipe does.
	CapsLoopsID
	// InvocationsID is Variant.Invocations.
	InvocationsID
	// FirstConstantID is Variant.Constants[0]; the others follow.
	FirstConstantID
)

// MaxArgs bounds len(Variant.Args), so that the push constants fit the 128 bytes that every device has.
const MaxArgs = 31

// A Variant is one shader for a kernel. It suits a device that has its Needs, Invocations and
// SharedBytes, at dims for which Unless is 0. Binding i is storage buffer i of descriptor set 0.
type Variant struct {
	// Shader names the SPIR-V in Plan.Shaders.
	Shader string
	// Model, if set, restricts a tuned variant to the devices of that model: see ModelOf.
	Model       string
	Unless      Expr
	Needs       Features
	Invocations Expr
	SharedBytes Expr
	Constants   []Expr
	// Groups is the number of workgroups; 0 dispatches nothing. The runtime may launch
	// any x by y grid that has at least as many.
	Groups Expr
	// Args are i32 push constants. They follow a first one, which is Groups.
	// Only Args may mention params and pass numbers.
	Args []Expr
}

// ModelOf returns a device's name without the driver's details, which follow it in brackets.
func ModelOf(device string) string {
	model, _, _ := strings.Cut(device, " (")
	return model
}

// Loops is one phase of a kernel as Go code. Phases run in order.
type Loops struct {
	// Items is the number of independent pieces of work. Calls of Run for
	// ranges [lo, hi) that do not overlap may be concurrent.
	Items Expr
	// Cost is roughly the number of operations in one item. It decides whether goroutines pay.
	Cost Expr
	Args []Expr
	// ScratchBytes is the least length of Frame.Scratch.
	ScratchBytes Expr
	Run          func(f *Frame, lo, hi int)
	// Polls says that Run looks at Frame.Stop wherever one item can take much longer than Cost says.
	// The runtime itself looks between calls, and limits their items to keep them short.
	Polls bool
}

// A Frame is what Loops.Run works on. Every slice of bytes starts at a multiple of 8.
type Frame struct {
	// Buffers has the storage of each binding, padding included.
	Buffers [][]byte
	Args    []int32
	// Scratch belongs to the calling goroutine. Its contents are arbitrary.
	Scratch []byte
	// Stop is set when the run has been given up. Run may then return at any point.
	Stop atomic.Bool
}
