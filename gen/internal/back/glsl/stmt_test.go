package glsl_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/back/glsl"
	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/simplify"
	"github.com/kiln/kiln/runtime/plan"
)

func (r *rig) loop(passes *ir.Expr, body kir.Block, carries ...kir.Carry) *kir.For {
	return &kir.For{Index: r.NewVar("k", plan.I32), Lo: r.Int(0), Hi: passes, Step: r.Int(1), Body: body, Carries: carries}
}

func TestCarriesChangeAtOnce(t *testing.T) {
	r := newRig(t, 1, 16)
	a, b, out, merged := r.NewVar("a", plan.I32), r.NewVar("b", plan.I32), r.NewVar("a", plan.I32), r.NewVar("a", plan.I32)
	r.add(r.loop(r.local, kir.Block{&kir.Break{If: r.Apply(ir.OpLt, r.Int(100), r.Var(a))}},
		kir.Carry{Var: a, Out: out, Init: r.Int(0), Next: r.Var(b)},
		kir.Carry{Var: b, Init: r.Int(1), Next: r.Apply(ir.OpAdd, r.Var(a), r.Var(b))},
	), &kir.If{Cond: r.Apply(ir.OpEq, r.local, r.Int(0)), Merges: []kir.Merge{{Out: merged, Then: r.Int(7), Else: r.Var(out)}}})
	got := r.output(r.Var(merged))
	r.run()
	for i, want := range []uint64{7, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 144, 144, 144} {
		if got.At(i) != want {
			t.Errorf("invocation %d has %d, want %d", i, got.At(i), want)
		}
	}
}

func TestLoopIsRightOrReportedCut(t *testing.T) {
	for _, passes := range []uint64{1000, 65000, 70000} {
		r := newRig(t, 1, 8)
		status := tensorOf(plan.U32, []uint64{plan.Unset})
		r.Status, r.CutSite = r.bind(status, true), 5
		n, out := r.NewVar("n", plan.I32), r.NewVar("n", plan.I32)
		hi := r.load(r.bind(tensorOf(plan.I32, []uint64{passes}), false), r.Int(0))
		r.add(r.loop(hi, nil, kir.Carry{Var: n, Out: out, Init: r.Int(0), Next: r.Apply(ir.OpAdd, r.Var(n), r.Int(1))}))
		got := r.output(r.Var(out))
		r.run()
		want := uint64(plan.Unset)
		if got.At(0) != passes {
			want = 5
		}
		t.Logf("%d of %d passes ran", got.At(0), passes)
		if status.At(0) != want {
			t.Errorf("%d of %d passes ran, and the status is %#x", got.At(0), passes, status.At(0))
		}
	}
}

func TestNamesAndCommentsStayWhatTheyAre(t *testing.T) {
	r := newRig(t, 1, 1)
	r.Doc = []string{"ends in \\", "*/ #error one\n#error two\r#error three \\  ", "\x00\xff\u2028é"}
	sum := r.Int(0)
	names := []string{
		"input", "filter", "half", "a__b", "gl_Position", "GL_x", "gl", "main", "min", "k_cut", "k", "k", "k_1", "x", "x", "x_2", "x 2", "", "_", "9", "é",
		"group", "args", "float", strings.Repeat("long", 500),
	}
	for _, name := range names {
		v := r.NewVar(name, plan.I32)
		r.add(&kir.Let{Dst: v, Value: r.Apply(ir.OpMin, r.Int(1), r.Int(2))})
		sum = r.Apply(ir.OpAdd, sum, r.Var(v))
	}
	got := r.output(sum)
	r.run()
	if int(got.At(0)) != len(names) {
		t.Errorf("the sum is %d, want %d", got.At(0), len(names))
	}
}

func TestOnlyUsedHelpersAreIncluded(t *testing.T) {
	r := newRig(t, 1, 1)
	r.output(r.Apply(ir.OpTanh, r.Convert(plan.F32, r.local)))
	shader, _ := r.compile()
	if !strings.Contains(shader.Source, "float k_copysign_f32(") || strings.Contains(shader.Source, "k_log") || shader.Needs != 0 {
		t.Errorf("needs %b:\n%s", shader.Needs, shader.Source)
	}
}

func TestBrokenKernelsAreRefused(t *testing.T) {
	for want, build := range map[string]func(*rig){
		"before it is defined": func(r *rig) { r.output(r.Var(r.NewVar("x", plan.I32))) },
		"no sqrt":              func(r *rig) { r.output(r.Apply(ir.OpSqrt, r.local)) },
		"neither bound":        func(r *rig) { r.load(&kir.Memory{Name: "x", Type: plan.F32}, r.local) },
		"does not allow":       func(r *rig) { r.add(&kir.Shuffle{Dst: r.NewVar("x", plan.I32), Value: r.local, Lane: r.local}) },
	} {
		r := newRig(t, 1, 1)
		build(r)
		if _, err := glsl.Emit(&r.Kernel); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

// sample returns a small value that differs between neighbours, so that sums of floats are exact.
func sample(t ir.Type, i int) uint64 {
	n := int64(i*37%101 - 50)
	switch {
	case t == plan.Bool:
		return uint64(i*37%101) / 95
	case t.IsFloat():
		return tensor.FromFloat(t, float64(n))
	case t.Size() == 8:
		n *= 1<<33 + 1
	}
	return tensor.FromInt(t, n)
}

func samples(t ir.Type, n int) *tensor.Tensor {
	data := tensor.New(t, n)
	for i := range n {
		data.Set(i, sample(t, i))
	}
	return data
}

// Each type goes from four-element loads, through shared memory, to single stores, and the other way.
func TestMemory(t *testing.T) {
	const invocations = 32
	r := newRig(t, 1, invocations)
	first, last := r.Apply(ir.OpMul, r.local, r.Int(4)), r.Apply(ir.OpLt, r.local, r.Int(invocations-1))
	length := r.Apply(ir.OpMax, r.Apply(ir.OpMul, r.constant(invocations), r.Int(4)), r.Int(1))
	var outputs []*tensor.Tensor
	for _, typ := range slices.Concat(packedTypes, valueTypes[1:]) {
		if typ == plan.U32 || typ == plan.U64 {
			continue
		}
		out := tensor.New(typ, 8*invocations)
		from, to := r.bind(samples(typ, 4*invocations), false), r.bind(out, true)
		tile := &kir.Memory{Name: "tile", Type: typ.Value(), Written: true, Len: length}
		r.Shared, outputs = append(r.Shared, tile), append(outputs, out)
		quad := &kir.Load{From: from, Index: first, If: last}
		var values, singles []*ir.Expr
		for range 4 {
			quad.Dst = append(quad.Dst, r.NewVar("x", typ.Value()))
			values = append(values, r.Var(quad.Dst[len(values)]))
		}
		r.add(quad, &kir.Store{To: tile, Index: first, Values: values}, &kir.Barrier{})
		for i := range int64(4) {
			at := r.Apply(ir.OpAdd, r.local, r.Int(i*invocations))
			r.add(&kir.Store{To: to, Index: at, Values: []*ir.Expr{r.load(tile, at)}})
			singles = append(singles, r.load(from, r.Apply(ir.OpAdd, first, r.Int(i))))
		}
		r.add(&kir.Store{To: to, Index: r.Apply(ir.OpAdd, first, r.Int(4*invocations)), Values: singles})
	}
	r.run()
	for _, out := range outputs {
		for i := range out.Len() {
			want := sample(out.Type, i%(4*invocations))
			if i/4 == invocations-1 {
				want = 0
			}
			if out.At(i) != want {
				t.Errorf("%s element %d has the bits %#x, want %#x", out.Type, i, out.At(i), want)
				break
			}
		}
	}
}

func combine(op ir.Op, t ir.Type, a, b uint64) uint64 {
	if t.IsFloat() {
		x, y := tensor.Float(t, a), tensor.Float(t, b)
		return tensor.FromFloat(t, map[ir.Op]float64{ir.OpAdd: x + y, ir.OpMin: min(x, y), ir.OpMax: max(x, y)}[op])
	}
	x, y := tensor.Int(t, a), tensor.Int(t, b)
	return tensor.FromInt(t, map[ir.Op]int64{
		ir.OpAdd: x + y, ir.OpMul: x * y, ir.OpMin: min(x, y), ir.OpMax: max(x, y), ir.OpAnd: x & y, ir.OpOr: x | y, ir.OpXor: x ^ y,
	}[op])
}

func same(t ir.Type, a, b uint64) bool {
	return a == b || t.IsFloat() && math.IsNaN(tensor.Float(t, a)) && math.IsNaN(tensor.Float(t, b))
}

type monoid struct {
	op  ir.Op
	typ ir.Type
}

// operands are samples, with one NaN among floats.
func (m monoid) operands(n int) *tensor.Tensor {
	data := samples(m.typ, n)
	if m.typ.IsFloat() {
		data.Set(n-2, tensor.FromFloat(m.typ, math.NaN()))
	}
	return data
}

func TestAtomics(t *testing.T) {
	const groups, invocations, slots = 4, 64, 4
	for _, allows := range []plan.Features{0, plan.AtomicInt64, plan.AtomicInt64 | plan.AtomicFloat32} {
		r := newRig(t, groups, invocations)
		r.Allows = allows
		slot := r.Apply(ir.OpRest, r.global, r.Int(slots))
		monoids := []monoid{
			{ir.OpAdd, plan.F32}, {ir.OpMin, plan.F32}, {ir.OpMin, plan.I32}, {ir.OpMul, plan.I32}, {ir.OpXor, plan.U32},
			{ir.OpAdd, plan.U64}, {ir.OpAdd, plan.I64}, {ir.OpXor, plan.I64}, {ir.OpAnd, plan.U64},
		}
		if allows != 0 {
			monoids = append(monoids, monoid{ir.OpAdd, plan.F64}, monoid{ir.OpMax, plan.F64}, monoid{ir.OpMax, plan.I64})
		}
		for _, m := range monoids {
			value := r.load(r.bind(m.operands(groups*invocations), false), r.global)
			r.add(&kir.Atomic{Op: m.op, To: r.bind(samples(m.typ, slots), true), Index: slot, Value: value})
		}
		r.run()
		for i, m := range monoids {
			for slot := range slots {
				want := sample(m.typ, slot)
				for at := slot; at < groups*invocations; at += slots {
					want = combine(m.op, m.typ, want, r.data[2*i].At(at))
				}
				if got := r.data[2*i+1].At(slot); !same(m.typ, got, want) {
					t.Errorf("features %b, %v: slot %d has the bits %#x, want %#x", allows, m, slot, got, want)
				}
			}
		}
	}
}

func (r *rig) combiner(op ir.Op, term *ir.Expr) *ir.Combiner {
	return simplify.New(&r.Table).Combiner(ir.ReductionOf(op), term)
}

var groupMonoids = []monoid{{ir.OpAdd, plan.F32}, {ir.OpMax, plan.F64}, {ir.OpAdd, plan.I32}, {ir.OpMin, plan.I64}, {ir.OpOr, plan.Bool}}

func TestGroupReduce(t *testing.T) {
	for _, allows := range []plan.Features{0, plan.Subgroups} {
		for _, size := range []struct{ invocations, lanes, stride int }{
			{1, 1, 1}, {4, 4, 1}, {64, 1, 16}, {24, 4, 2}, {128, 16, 1}, {256, 256, 1}, {1024, 1024, 1}, {256, 32, 4}, {256, 4, 64}, {192, 2, 32},
		} {
			t.Run(fmt.Sprint(allows, size), func(t *testing.T) {
				r := newRig(t, 2, size.invocations)
				r.Allows = allows
				lanes, stride := r.constant(size.lanes), r.constant(size.stride)
				for _, m := range groupMonoids {
					dst := r.NewVar("all", m.typ)
					value := r.load(r.bind(m.operands(2*size.invocations), false), r.global)
					r.add(&kir.GroupReduce{Dst: []*ir.Var{dst}, Combiner: r.combiner(m.op, value), Values: []*ir.Expr{value}, Lanes: lanes, Stride: stride})
					r.output(r.Var(dst))
				}
				r.run()
				for i, m := range groupMonoids {
					for n := range 2 * size.invocations {
						first := n - n/size.stride%size.lanes*size.stride
						want := r.data[2*i].At(first)
						for lane := 1; lane < size.lanes; lane++ {
							want = combine(m.op, m.typ, want, r.data[2*i].At(first+lane*size.stride))
						}
						if got := r.data[2*i+1].At(n); !same(m.typ, got, want) {
							t.Fatalf("%v: invocation %d has the bits %#x, want %#x", m, n, got, want)
						}
					}
				}
			})
		}
	}
}

func TestGroupScan(t *testing.T) {
	for _, allows := range []plan.Features{0, plan.Subgroups} {
		for _, invocations := range []int{1, 4, 256} {
			r := newRig(t, 2, invocations)
			r.Allows = allows
			monoids := []monoid{{ir.OpAdd, plan.F32}, {ir.OpAdd, plan.I64}, {ir.OpXor, plan.Bool}}
			for _, m := range monoids {
				before, total := r.NewVar("before", m.typ), r.NewVar("total", m.typ)
				value := r.load(r.bind(m.operands(2*invocations), false), r.global)
				r.add(&kir.GroupScan{Before: []*ir.Var{before}, Total: []*ir.Var{total}, Combiner: r.combiner(m.op, value), Values: []*ir.Expr{value}})
				r.output(r.Var(before), r.Var(total))
			}
			r.run()
			for i, m := range monoids {
				got, want := r.data[2*i+1], uint64(0)
				for n := range 2 * invocations {
					if n == invocations {
						want = 0
					}
					if !same(m.typ, got.At(n), want) {
						t.Fatalf("features %b, %v: invocation %d of %d has the bits %#x, want %#x", allows, m, n, invocations, got.At(n), want)
					}
					want = combine(m.op, m.typ, want, r.data[2*i].At(n))
					if total := got.At(2*invocations + n/invocations*invocations); (n+1)%invocations == 0 && !same(m.typ, total, want) {
						t.Fatalf("features %b, %v: the total of %d has the bits %#x, want %#x", allows, m, invocations, total, want)
					}
				}
			}
		}
	}
}

func TestSubgroupsFollowInvocationNumbers(t *testing.T) {
	r := newRig(t, 1, 128)
	r.Allows = plan.Subgroups
	second, sum := r.NewVar("second", plan.I32), r.NewVar("sum", plan.I32)
	r.add(&kir.Shuffle{Dst: second, Value: r.local, Lane: r.Int(1)})
	r.add(&kir.SubgroupReduce{Dst: []*ir.Var{sum}, Combiner: r.combiner(ir.OpAdd, r.local), Values: []*ir.Expr{r.local}})
	got := r.output(r.input("width", kir.SubgroupSize, 0), r.Var(second), r.Var(sum))
	r.run()
	for n := range 128 {
		width := int(got.At(n))
		first := n / width * width
		if int(got.At(128+n)) != first+1 || int(got.At(256+n)) != width*(2*first+width-1)/2 {
			t.Fatalf("with %d lanes, invocation %d has %d from lane 1 and the sum %d", width, n, got.At(128+n), got.At(256+n))
		}
	}
}
