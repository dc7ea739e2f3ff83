package compute

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/runtime/plan"
	"github.com/kiln/kiln/runtime/sparse"
)

// refused checks the kind of an error and that it names the cause.
func refused(t testing.TB, err, kind error, parts ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got %v, want %v", err, kind)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q does not mention %q", err, part)
		}
	}
}

// Bytes make every offset and size odd at times, and the sizes straddle the limit of small transfers.
func TestBuffersAgreeWithASlice(t *testing.T) {
	onDevices(t, func(t *testing.T, dev *Device) {
		for _, role := range []plan.Role{plan.In, plan.State} {
			p := storagePlan(plan.U8)
			p.Buffers[0].Role = role
			source := rand.NewChaCha8([32]byte{})
			random, in := rand.New(source), load(t, dev, p, []int{0, 1})
			m, cols, want := BufferOf[uint8](in, "m"), 1, []byte(nil)
			for range 1000 {
				lo := random.IntN(len(want) + 1)
				part := want[lo:][:random.IntN(len(want)-lo+1)]
				switch random.IntN(4) {
				case 0:
					had := cols
					if random.IntN(3) == 0 {
						cols = 1 + random.IntN(7)
					}
					rows := random.IntN([]int{4, 40, 40_000}[random.IntN(3)])
					must(t, in.Resize([]int{rows, cols}))
					want = resized(want, []int{len(want) / had, had}, []int{rows, cols})
				case 1, 2:
					source.Read(part)
					must(t, m.WriteAt(part, lo))
				case 3:
					got := make([]byte, len(part))
					if must(t, m.ReadAt(got, lo)); !slices.Equal(got, part) {
						t.Fatalf("%d bytes at %d of %v differ", len(part), lo, m.Shape())
					}
				}
			}
			expect(t, m, want...)
		}
	})
}

func TestLargeTransfers(t *testing.T) {
	dev := open(t, validated())
	for _, n := range []int{minChunkBytes/4 + 1, 5*halfBytes/4 + 3} {
		m := BufferOf[int32](load(t, dev, storagePlan(plan.I32), []int{n, 1}), "m")
		must(t, m.Write(ramp(n, 5, 3)))
		expect(t, m, ramp(n, 5, 3)...)
	}
	if s := dev.Stats().Staging; s.Misses != 1 || s.Hits != 3 {
		t.Errorf("staging had %+v, want one area used four times", s)
	}
}

func TestLargeBufferStartsAsZero(t *testing.T) {
	const n = 2*clearBytes + 5
	m := BufferOf[uint8](load(t, open(t, "go+poison"), storagePlan(plan.U8), []int{n, 1}), "m")
	must(t, m.WriteAt([]uint8{1, 2, 3}, 0))
	want := make([]uint8, n)
	copy(want, []uint8{1, 2, 3})
	expect(t, m, want...)
}

func TestScalars(t *testing.T) {
	onDevices(t, func(t *testing.T, dev *Device) {
		p := storagePlan(plan.Bool)
		p.Dims, p.Buffers[0].Shape = nil, nil
		flag := BufferOf[bool](load(t, dev, p, nil), "m")
		for _, want := range []bool{false, true, false} {
			if got, err := flag.Get(); got != want || err != nil {
				t.Errorf("got %t, %v; want %t", got, err, want)
			}
			must(t, flag.Set(!want))
		}
	})
}

func TestBadArguments(t *testing.T) {
	dev := open(t, "go")
	m := newModel(t, dev, 3)
	refused(t, m.x.Write(make([]int32, 2)), ErrInvalid, "x has 3", "slice has 2")
	refused(t, m.y.Read(make([]int32, 4)), ErrInvalid, "y has 3", "slice has 4")
	refused(t, m.x.WriteAt(make([]int32, 2), 2), ErrInvalid, "offset 2")
	refused(t, m.x.ReadAt(nil, -1), ErrInvalid, "offset -1")
	refused(t, m.x.Set(1), ErrInvalid, "x has 3")
	refused(t, BufferOf[float32](m.Instance, "x").Write(make([]float32, 3)), ErrInvalid, "i32", "float32")
	refused(t, BytesOf(m.Instance, "t").Read(nil), ErrInvalid, `"t"`)
	refused(t, SparseOf[int32](m.Instance, "x").Write(sparse.CSR[int32]{}), ErrInvalid, "csr")
	refused(t, m.Run(t.Context(), 99, params(0, 0)), ErrInvalid, "program 99")
	refused(t, m.Start(scale, nil), ErrInvalid, "2 params")
	refused(t, m.Resize(nil), ErrInvalid, "1 dims")
	_, err := Load(nil, testPlan(), []int{1})
	refused(t, err, ErrInvalid, "device is nil")
	_, err = Load(dev, &plan.Plan{Version: 2}, nil)
	refused(t, err, ErrInvalid, "format 2")
}

func TestRefusedDimsChangeNothing(t *testing.T) {
	onDevices(t, func(t *testing.T, dev *Device) {
		m := newModel(t, dev, 2)
		must(t, m.u.Write([]int32{4, 5}))
		dev.ResetStats()
		for range 2 {
			refused(t, m.Resize([]int{13131}), ErrInvalid, "N=13131", "must not be")
			refused(t, m.Resize([]int{-1}), ErrInvalid, "N is negative")
			refused(t, m.Resize([]int{1 << 31}), ErrTooLarge, "dim N", "2147483647")
		}
		if s := dev.Stats().Layouts; s.Misses != 3 || s.Hits != 3 {
			t.Errorf("layouts had %+v, want each refusal derived once", s)
		}
		expect(t, m.u, 4, 5)
	})
}

func TestLimits(t *testing.T) {
	dev := open(t, validated()+"+minimal")
	_, err := Load(dev, storagePlan(plan.U8), []int{1 << 16, 1 << 15})
	refused(t, err, ErrTooLarge, "buffer m", "2^31")
	_, err = Load(dev, storagePlan(plan.F32), []int{1<<25 + 1, 1})
	refused(t, err, ErrTooLarge, "buffer m", "134217728")
	load(t, dev, storagePlan(plan.F32), []int{1<<31 - 1, 0})

	p := testPlan()
	p.Kernels[kAdd].Variants[0].Needs = plan.Float64
	_, err = Load(dev, p, []int{1})
	refused(t, err, ErrUnsupported, "kernel add", "shaderFloat64")
	p.Kernels[kAdd].Loops = nil
	_, err = Load(open(t, "go"), p, []int{1})
	refused(t, err, ErrUnsupported, "kernel add", "without Go loops")
}

func TestUseAfterClose(t *testing.T) {
	onDevices(t, func(t *testing.T, dev *Device) {
		first, second := newModel(t, dev, 1), newModel(t, dev, 1)
		must(t, first.Start(rotate, params(0, 100)))
		must(t, second.Start(rotate, params(0, 100)))
		must(t, first.Close())
		must(t, dev.Close())
		for _, m := range []model{first, second} {
			_, err := m.u.Get()
			for _, err := range []error{
				err, m.x.Set(1), m.Resize([]int{2}), m.Wait(t.Context()), m.Start(scale, params(0, 0)), m.Run(t.Context(), scale, params(0, 0)),
			} {
				refused(t, err, ErrClosed)
			}
			must(t, m.Close())
		}
		_, err := Load(dev, testPlan(), []int{1})
		refused(t, err, ErrClosed)
	})
}

func TestSparse(t *testing.T) {
	rows, cols, entries := plan.Leaf(plan.OpDim, 0), plan.Leaf(plan.OpDim, 1), []plan.Expr{plan.Leaf(plan.OpDim, 2)}
	p := storagePlan(plan.I32)
	p.Dims = append(p.Dims, plan.Dim{Name: "entries", Hidden: true})
	p.Buffers = []plan.Buffer{
		{Name: "ptr", Type: plan.I32, Role: plan.In, Shape: []plan.Expr{plan.Apply(plan.OpAdd, rows, plan.Const(1))}},
		{Name: "col", Type: plan.I32, Role: plan.In, Shape: entries},
		{Name: "values", Type: plan.I8, Role: plan.In, Shape: entries},
	}
	p.Sparse = []plan.Sparse{{Name: "A", Rows: rows, Cols: cols, Entries: 2, Ptr: 0, Col: 1, Values: 2}}
	onDevices(t, func(t *testing.T, dev *Device) {
		in := load(t, dev, p, []int{2, 3})
		holds := func(ptr, col []int32, values ...int8) {
			t.Helper()
			expect(t, BufferOf[int32](in, "ptr"), ptr...)
			expect(t, BufferOf[int32](in, "col"), col...)
			expect(t, BufferOf[int8](in, "values"), values...)
		}
		holds([]int32{0, 0, 0}, nil)
		a := SparseOf[int8](in, "A")
		m := sparse.CSR[int8]{Rows: 2, Cols: 3, Ptr: []int32{0, 2, 3}, Col: []int32{2, 0, 1}, Values: []int8{7, 8, 9}}
		must(t, a.Write(m))

		bad := m
		bad.Col = []int32{2, 0, 3}
		refused(t, a.Write(bad), ErrInvalid, "buffer A", "col[2]")
		refused(t, a.Write(bad), sparse.ErrInvalid)
		bad.Cols = 4
		refused(t, a.Write(bad), ErrInvalid, "2 by 3", "2 by 4")
		holds(m.Ptr, m.Col, 7, 8, 9)

		must(t, in.Resize([]int{4, 3}))
		holds([]int32{0, 2, 3, 3, 3}, m.Col, 7, 8, 9)
		must(t, in.Resize([]int{4, 9}))
		holds([]int32{0, 2, 3, 3, 3}, m.Col, 7, 8, 9)
		must(t, in.Resize([]int{5, 2}))
		holds([]int32{0, 1, 2, 2, 2, 2}, []int32{0, 1}, 8, 9)
		must(t, in.Resize([]int{2, 3}))
		must(t, a.Write(m))
		must(t, in.Resize([]int{1, 3}))
		holds([]int32{0, 2}, m.Col[:2], 7, 8)
		must(t, in.Resize([]int{1, 2}))
		holds([]int32{0, 1}, []int32{0}, 8)
		must(t, in.Resize([]int{1, 0}))
		must(t, in.Resize([]int{1, 2}))
		holds([]int32{0, 0}, nil)
		must(t, WriteSparseBytes(in, "A", 1, 2, []int32{0, 1}, []int32{1}, []byte{255}))
		holds([]int32{0, 1}, []int32{1}, -1)
	})
}
