package glsl_test

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/back/glsl"
	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/spirv"
	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/plan"
)

var (
	valueTypes  = []ir.Type{plan.Bool, plan.I32, plan.U32, plan.I64, plan.U64, plan.F32, plan.F64}
	packedTypes = []ir.Type{plan.Bool, plan.I8, plan.U8, plan.I16, plan.U16, plan.F16, plan.BF16}
)

// A rig builds one kernel by hand and runs it on the device that KILN_DEVICE names.
type rig struct {
	ir.Table
	kir.Kernel
	t                   *testing.T
	groups, invocations int
	constants           []plan.Expr
	data                []*tensor.Tensor
	// local numbers an invocation in its workgroup, and global among all.
	local, global *ir.Expr
	// edit, if set, changes the shader's source, to stand in for another driver.
	edit *strings.Replacer
}

func newRig(t *testing.T, groups, invocations int) *rig {
	r := &rig{t: t, groups: groups, invocations: invocations, Kernel: kir.Kernel{Name: "test"}}
	r.local = r.input("local", kir.Invocation, 0)
	r.global = r.Apply(ir.OpAdd, r.Apply(ir.OpMul, r.input("group", kir.Group, 0), r.input("size", kir.Invocations, 0)), r.local)
	return r
}

func (r *rig) input(name string, source kir.Source, index int) *ir.Expr {
	v := r.NewVar(name, plan.I32)
	r.Inputs = append(r.Inputs, kir.Input{Var: v, Source: source, Index: index})
	return r.Var(v)
}

func (r *rig) constant(value int) *ir.Expr {
	r.constants = append(r.constants, plan.Const(int64(value)))
	return r.input("constant", kir.Constant, len(r.constants)-1)
}

// bind adds a binding. After run, data holds what the kernel left in it.
func (r *rig) bind(data *tensor.Tensor, written bool) *kir.Memory {
	m := &kir.Memory{Name: "data", Type: data.Type, Written: written}
	r.Bindings, r.data = append(r.Bindings, m), append(r.data, data)
	return m
}

func (r *rig) add(stmts ...kir.Stmt) { r.Body = append(r.Body, stmts...) }

func (r *rig) load(m *kir.Memory, index *ir.Expr) *ir.Expr {
	v := r.NewVar("x", m.Type.Value())
	r.add(&kir.Load{Dst: []*ir.Var{v}, From: m, Index: index})
	return r.Var(v)
}

// output stores values, each in a row with an element for each invocation.
func (r *rig) output(values ...*ir.Expr) *tensor.Tensor {
	n, typ := r.groups*r.invocations, values[0].Type
	if typ == plan.Bool {
		typ = plan.U32
	}
	data := tensor.New(typ, len(values)*n)
	m := r.bind(data, true)
	for i, value := range values {
		r.add(&kir.Store{To: m, Index: r.Apply(ir.OpAdd, r.global, r.Int(int64(i*n))), Values: []*ir.Expr{r.Convert(typ, value)}})
	}
	return data
}

func tensorOf(typ ir.Type, values []uint64) *tensor.Tensor {
	data := tensor.New(typ, len(values))
	for i, value := range values {
		data.Set(i, value)
	}
	return data
}

func check[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// compile prints the kernel, and checks that it is valid SPIR-V with just the capabilities that Needs says.
func (r *rig) compile() (glsl.Shader, []byte) {
	t := r.t
	t.Helper()
	shader := check(glsl.Emit(&r.Kernel))(t)
	if r.edit != nil {
		edited := r.edit.Replace(shader.Source)
		if edited == shader.Source {
			t.Fatalf("the edit changes nothing in\n%s", edited)
		}
		shader.Source = edited
	}
	module, err := spirv.Compile(t.Context(), shader.Source)
	if err != nil {
		t.Fatalf("%v\n%s", err, shader.Source)
	}
	file := filepath.Join(t.TempDir(), "test.spv")
	check(0, os.WriteFile(file, module, 0o666))(t)
	if output, err := exec.Command("spirv-val", "--target-env", "vulkan1.1", file).CombinedOutput(); err != nil {
		t.Fatalf("spirv-val: %v\n%s\n%s", err, output, shader.Source)
	}
	listing := string(check(exec.Command("spirv-dis", file).Output())(t))
	for capability, feature := range map[string]plan.Features{
		"Int64\n": plan.Int64, "Float64": plan.Float64, "GroupNonUniform": plan.Subgroups,
		"AtomicFloat32AddEXT": plan.AtomicFloat32 | plan.SharedAtomicFloat32, "AtomicFloat64AddEXT": plan.AtomicFloat64,
		"Int64Atomics": plan.AtomicInt64 | plan.SharedAtomicInt64,
	} {
		if uses := strings.Contains(listing, "OpCapability "+capability); uses != (shader.Needs&feature != 0) {
			t.Errorf("capability %q: used is %t, but Needs is %b", capability, uses, shader.Needs)
		}
	}
	return shader, module
}

type oneShader []byte

func (s oneShader) ReadFile(string) ([]byte, error) { return s, nil }

func deviceName() string { return cmp.Or(os.Getenv("KILN_DEVICE"), "llvmpipe") }

func (r *rig) run() {
	t := r.t
	t.Helper()
	shader, module := r.compile()
	p := &plan.Plan{Version: plan.Version1, Name: "test", Shaders: oneShader(module)}
	kernel := plan.Kernel{Name: "test", Variants: []plan.Variant{{
		Shader: "test.spv", Needs: shader.Needs, Constants: r.constants,
		Invocations: plan.Const(int64(r.invocations)), Groups: plan.Const(int64(r.groups)),
	}}}
	var dispatch plan.Dispatch
	for i, data := range r.data {
		p.Buffers = append(p.Buffers, plan.Buffer{Name: string(rune('A' + i)), Type: data.Type, Role: plan.State, Shape: []plan.Expr{plan.Const(int64(data.Len()))}})
		kernel.Writes, dispatch.Buffers = append(kernel.Writes, r.Bindings[i].Written), append(dispatch.Buffers, i)
	}
	p.Kernels, p.Programs = []plan.Kernel{kernel}, []plan.Program{{Name: "run", Steps: []plan.Step{dispatch}}}

	dev := check(compute.OpenNamed(deviceName()))(t)
	defer func() { check(0, dev.Close())(t) }()
	in := check(compute.Load(dev, p, nil))(t)
	defer in.Close()
	for i, data := range r.data {
		check(0, compute.BytesOf(in, p.Buffers[i].Name).Write(data.Data))(t)
	}
	check(0, in.Run(t.Context(), 0, nil))(t)
	for i, data := range r.data {
		check(0, compute.BytesOf(in, p.Buffers[i].Name).Read(data.Data))(t)
	}
}

// evaluate returns the values of exprs, by expression, for each point of the operands.
func evaluate(t *testing.T, build func(table *ir.Table, args []*ir.Expr) []*ir.Expr, operands ...*tensor.Tensor) [][]uint64 {
	t.Helper()
	return evaluateEdited(t, nil, build, operands...)
}

func evaluateEdited(t *testing.T, edit *strings.Replacer, build func(table *ir.Table, args []*ir.Expr) []*ir.Expr, operands ...*tensor.Tensor) [][]uint64 {
	t.Helper()
	const invocations = 64
	n := operands[0].Len()
	r := newRig(t, (n+invocations-1)/invocations, invocations)
	r.edit = edit
	var args []*ir.Expr
	for _, data := range operands {
		args = append(args, r.load(r.bind(data, false), r.Apply(ir.OpMin, r.global, r.Int(int64(n-1)))))
	}
	exprs := build(&r.Table, args)
	rows, outputs := map[ir.Type][]*ir.Expr{}, map[ir.Type]*tensor.Tensor{}
	var row []int
	for _, e := range exprs {
		row, rows[e.Type] = append(row, len(rows[e.Type])), append(rows[e.Type], e)
	}
	for _, typ := range valueTypes {
		if rows[typ] != nil {
			outputs[typ] = r.output(rows[typ]...)
		}
	}
	r.run()
	results := make([][]uint64, len(exprs))
	for i, e := range exprs {
		for point := range n {
			results[i] = append(results[i], outputs[e.Type].At(row[i]*r.groups*invocations+point))
		}
	}
	return results
}
