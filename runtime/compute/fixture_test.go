package compute

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/kiln/kiln/runtime/plan"
)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "kiln-cache")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Setenv("KILN_CACHE", dir)
	code := m.Run()
	os.RemoveAll(dir)
	os.Exit(code)
}

// vulkanName is the Vulkan device under test. Set KILN_DEVICE to test a GPU.
var vulkanName = cmp.Or(os.Getenv("KILN_DEVICE"), "llvmpipe")

// open opens a device for a test, which fails if anything leaks or the validation layer complains.
func open(t testing.TB, name string) *Device {
	t.Helper()
	dev, err := OpenNamed(name)
	if err != nil {
		t.Fatal(err)
	}
	return closedAtEnd(t, dev)
}

func closedAtEnd(t testing.TB, dev *Device) *Device {
	t.Cleanup(func() {
		if err := dev.Close(); err != nil {
			t.Error(err)
		}
		if s := dev.Stats(); s.Host.Live.Count != 0 || s.Device.Live.Count != 0 {
			t.Errorf("memory is left after Close:\n%v", s)
		}
	})
	return dev
}

// validated names the device under test with the validation layer on. A machine with a GPU may not have the layer.
func validated() string {
	if vulkanName == "llvmpipe" {
		return vulkanName + "+validate"
	}
	return vulkanName
}

// onDevices runs a test on each way of executing a plan.
func onDevices(t *testing.T, test func(t *testing.T, dev *Device)) {
	for _, name := range []string{"go+poison", validated(), validated() + "+poison+staged+minimal+groups=3"} {
		t.Run(name, func(t *testing.T) { test(t, open(t, name)) })
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load(t testing.TB, dev *Device, p *plan.Plan, dims []int, opts ...Option) *Instance {
	t.Helper()
	in, err := Load(dev, p, dims, opts...)
	must(t, err)
	return in
}

func contents[T Element](t testing.TB, b *Buffer[T]) []T {
	t.Helper()
	got := make([]T, b.Len())
	must(t, b.Read(got))
	return got
}

func expect[T Element](t testing.TB, b *Buffer[T], want ...T) {
	t.Helper()
	if got := contents(t, b); !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got[:min(len(got), 40)], want[:min(len(want), 40)])
	}
}

// ramp returns first, first+step, and so on.
func ramp(n int, first, step int32) []int32 {
	s := make([]int32, n)
	for i := range s {
		s[i] = first + int32(i)*step
	}
	return s
}

// sources compiles the GLSL of the test kernels on first use.
type sources struct{ sync.Map }

var shaders sources

func (s *sources) ReadFile(name string) ([]byte, error) {
	compile, _ := s.Load(name)
	return compile.(func() ([]byte, error))()
}

func compileGLSL(source string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "kiln-glsl")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	out := filepath.Join(dir, "out.spv")
	cmd := exec.Command("glslangValidator", "--stdin", "-S", "comp", "--target-env", "vulkan1.1", "-o", out)
	cmd.Stdin = strings.NewReader(source)
	if text, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("glslangValidator: %w\n%s", err, text)
	}
	return os.ReadFile(out)
}

// kernel makes a kernel over n items with bindings of i32, named as in "x *y", where a star means written.
// In GLSL the item is i and the args are a[0] and on. In Go the bindings are b[0] and on.
func kernel(name, bindings string, n plan.Expr, args []plan.Expr, glsl string, goCode func(i int32, a []int32, b [4][]int32)) plan.Kernel {
	k := plan.Kernel{Name: name}
	source := `#version 450
layout(local_size_x_id = 2) in;
layout(constant_id = 0) const int subgroupSize = 0;
layout(constant_id = 1) const int capsLoops = 0;
layout(constant_id = 3) const int constant = 0;
layout(push_constant) uniform Args { int groups, n, a[2]; };
`
	for i, binding := range strings.Fields(bindings) {
		binding, writes := strings.CutPrefix(binding, "*")
		k.Writes = append(k.Writes, writes)
		source += fmt.Sprintf("layout(binding = %d) %s buffer B%[1]d { int %[3]s[]; };\n", i, map[bool]string{false: "readonly"}[writes], binding)
	}
	source += `void main() {
	uint group = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
	int i = int(group * gl_WorkGroupSize.x + gl_LocalInvocationID.x);
	if (group >= groups || i >= n) return;
` + glsl + "\n}\n"
	shaders.LoadOrStore(name, sync.OnceValues(func() ([]byte, error) { return compileGLSL(source) }))
	k.Variants = []plan.Variant{{
		Shader:      name,
		Invocations: plan.Const(64),
		Groups:      plan.Apply(plan.OpDiv, plan.Apply(plan.OpAdd, n, plan.Const(63)), plan.Const(64)),
		Args:        append([]plan.Expr{n}, args...),
	}}
	k.Loops = []plan.Loops{{Items: n, Cost: plan.Const(8), Args: args, Run: func(f *plan.Frame, lo, hi int) {
		var b [4][]int32
		for i, bytes := range f.Buffers {
			b[i] = unsafe.Slice((*int32)(unsafe.Pointer(&bytes[0])), len(bytes)/4)
		}
		for i := lo; i < hi; i++ {
			goCode(int32(i), f.Args, b)
		}
	}}}
	return k
}

// lower is atomicMin on a status word.
func lower(word *int32, value int32) {
	for old := atomic.LoadInt32(word); uint32(value) < uint32(old) && !atomic.CompareAndSwapInt32(word, old, value); {
		old = atomic.LoadInt32(word)
	}
}

// The buffers, kernels and programs of testPlan.
const (
	bufX = iota
	bufY
	bufU
	bufT
	bufParams
	bufStatus
	bufTable
)

const (
	kScale = iota
	kAdd
	kGather
	kRotate
	kAddPass
	kGuardedRotate
	kUntil
	kWhile
)

const (
	scale        = iota // y = x * p
	twoStages           // u += x * p, through a temp
	gather              // y[i] = table[x[i]], which may fault
	twoGathers          // gather into y and u at once
	rotate              // count times: u[i] = u[i+1] + 1
	rotateUntil         // the same, until u[0] >= p
	rotateWhile         // the same, while u[0] < p
	guardedUntil        // rotateUntil with a guarded body
	nested              // p times: count times: u += 1000*outer + inner; then rotate once
	fillAndCopy         // u = 7; y = x
	spin                // count times: nothing
)

func run(kernel int, buffers ...int) plan.Step {
	return plan.Dispatch{Kernel: kernel, Buffers: buffers}
}

func params(p, count int32) []uint64 { return []uint64{uint64(uint32(p)), uint64(uint32(count))} }

func testKernels() []plan.Kernel {
	n, one, pass := plan.Leaf(plan.OpDim, 0), plan.Const(1), plan.Leaf(plan.OpPass, 0)
	p := plan.Leaf(plan.OpParam, 0)
	return []plan.Kernel{
		kScale: kernel("scale", "x *y p", n, nil, "y[i] = x[i] * p[0];",
			func(i int32, _ []int32, b [4][]int32) { b[1][i] = b[0][i] * b[2][0] }),
		kAdd: kernel("add", "t *u", n, nil, "u[i] += t[i];",
			func(i int32, _ []int32, b [4][]int32) { b[1][i] += b[0][i] }),
		kGather: kernel("gather", "x *y *status table", n, nil,
			"if (uint(x[i]) < 3) y[i] = table[x[i]]; else { y[i] = 0; if (status[0] != 0) atomicExchange(status[0], int(x[i] < 0)); }",
			func(i int32, _ []int32, b [4][]int32) {
				if x := b[0][i]; uint32(x) < 3 {
					b[1][i] = b[3][x]
				} else {
					b[1][i] = 0
					lower(&b[2][0], int32(uint32(x)>>31))
				}
			}),
		kRotate: kernel("rotate", "u *t", n, []plan.Expr{n}, "t[i] = u[(i + 1) % n] + 1;",
			func(i int32, a []int32, b [4][]int32) { b[1][i] = b[0][(i+1)%a[0]] + 1 }),
		kAddPass: kernel("addPass", "*u", n, []plan.Expr{pass, plan.Leaf(plan.OpPass, 1)}, "u[i] += 1000 * a[0] + a[1];",
			func(i int32, a []int32, b [4][]int32) { b[0][i] += 1000*a[0] + a[1] }),
		kGuardedRotate: kernel("guardedRotate", "u *t status", n, []plan.Expr{n, pass},
			"if (uint(a[1]) < uint(status[1])) t[i] = u[(i + 1) % n] + 1;",
			func(i int32, a []int32, b [4][]int32) {
				if uint32(a[1]) < uint32(b[2][1]) {
					b[1][i] = b[0][(i+1)%a[0]] + 1
				}
			}),
		kUntil: kernel("until", "t *status", one, []plan.Expr{p, pass},
			"if (uint(a[1]) < uint(status[1]) && t[0] >= a[0]) status[1] = a[1] + 1;",
			func(_ int32, a []int32, b [4][]int32) {
				if b[0][0] >= a[0] {
					lower(&b[1][1], a[1]+1)
				}
			}),
		kWhile: kernel("while", "u *status", one, []plan.Expr{p}, "if (u[0] >= a[0]) status[1] = 0;",
			func(_ int32, a []int32, b [4][]int32) {
				if b[0][0] >= a[0] {
					b[1][1] = 0
				}
			}),
	}
}

// testPlan has the dim N, the params p and count, and the buffers x (in), y (out) and u (state), each N of i32.
func testPlan() *plan.Plan {
	n, barrier := []plan.Expr{plan.Leaf(plan.OpDim, 0)}, plan.Barrier{}
	count, swaps := plan.Leaf(plan.OpParam, 1), []plan.Swap{{Home: bufU, Spare: bufT}}
	rotation := []plan.Step{run(kRotate, bufU, bufT), barrier}
	stopping := func(kernel plan.Step) []plan.Step {
		return []plan.Step{kernel, barrier, run(kUntil, bufT, bufStatus), barrier}
	}
	programs := [][]plan.Step{
		scale:       {run(kScale, bufX, bufY, bufParams)},
		twoStages:   {run(kScale, bufX, bufT, bufParams), barrier, run(kAdd, bufT, bufU)},
		gather:      {run(kGather, bufX, bufY, bufStatus, bufTable)},
		twoGathers:  {run(kGather, bufX, bufY, bufStatus, bufTable), run(kGather, bufX, bufU, bufStatus, bufTable)},
		rotate:      {plan.Loop{Count: count, Swaps: swaps, Body: rotation}},
		rotateUntil: {plan.Loop{Count: count, Swaps: swaps, Stops: true, Body: stopping(rotation[0])}},
		rotateWhile: {plan.Loop{Count: count, Swaps: swaps, Stops: true, Body: stopping(rotation[0]),
			Test: []plan.Step{run(kWhile, bufU, bufStatus), barrier}}},
		guardedUntil: {plan.Loop{Count: count, Swaps: swaps, Stops: true, Guarded: true,
			Body: stopping(run(kGuardedRotate, bufU, bufT, bufStatus))}},
		nested: {plan.Loop{Count: plan.Leaf(plan.OpParam, 0), Swaps: swaps, Body: append([]plan.Step{
			plan.Loop{Count: count, Body: []plan.Step{run(kAddPass, bufU), barrier}}}, rotation...)}},
		fillAndCopy: {plan.Fill{Buffer: bufU, Word: 7}, plan.Copy{From: bufX, To: bufY}},
		spin:        {plan.Loop{Count: count}},
	}
	p := &plan.Plan{
		Version: plan.Version1,
		Name:    "test",
		Dims:    []plan.Dim{{Name: "N"}},
		Params:  []plan.Param{{Name: "p", Type: plan.I32}, {Name: "count", Type: plan.I32}},
		Buffers: []plan.Buffer{
			bufX:      {Name: "x", Type: plan.I32, Role: plan.In, Shape: n},
			bufY:      {Name: "y", Type: plan.I32, Role: plan.Out, Shape: n},
			bufU:      {Name: "u", Type: plan.I32, Role: plan.State, Shape: n},
			bufT:      {Name: "t", Type: plan.I32, Shape: n, Offset: 256},
			bufParams: {Type: plan.U32, Role: plan.Params, Shape: []plan.Expr{plan.Const(4)}},
			bufStatus: {Type: plan.U32, Role: plan.Status, Shape: []plan.Expr{plan.Const(3)}},
			bufTable: {Name: "table", Type: plan.I32, Role: plan.Table, Shape: []plan.Expr{plan.Const(3)},
				Data: "\x0a\x00\x00\x00\x14\x00\x00\x00\x1e\x00\x00\x00"},
		},
		Requires: []plan.Requirement{{Holds: plan.Apply(plan.OpSub, n[0], plan.Const(13131)), Message: "N must not be 13131"}},
		Sites:    []plan.Site{{Fault: plan.BadRead, Rule: "lookup", Buffer: "table"}, {Fault: plan.DivideByZero, Rule: "later", Buffer: "y"}},
		Kernels:  testKernels(),
		Shaders:  &shaders,
	}
	for _, steps := range programs {
		p.Programs = append(p.Programs, plan.Program{Steps: steps})
	}
	return p
}

// A model is to testPlan what generated code would be.
type model struct {
	*Instance
	x, y, u *Buffer[int32]
}

func wrap(in *Instance) model {
	return model{in, BufferOf[int32](in, "x"), BufferOf[int32](in, "y"), BufferOf[int32](in, "u")}
}

func newModel(t testing.TB, dev *Device, n int, opts ...Option) model {
	t.Helper()
	return wrap(load(t, dev, testPlan(), []int{n}, opts...))
}

// storagePlan has the dims Rows and Cols, no kernel, and the state buffer m of that shape.
func storagePlan(t plan.Type) *plan.Plan {
	return &plan.Plan{
		Version: plan.Version1,
		Name:    "storage",
		Dims:    []plan.Dim{{Name: "Rows"}, {Name: "Cols"}},
		Buffers: []plan.Buffer{{Name: "m", Type: t, Role: plan.State, Shape: []plan.Expr{plan.Leaf(plan.OpDim, 0), plan.Leaf(plan.OpDim, 1)}}},
	}
}
