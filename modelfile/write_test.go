package modelfile

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/half"
	"github.com/kiln/kiln/runtime/plan"
)

// newInstance returns one with the single buffer w.
func newInstance(t testing.TB, typ plan.Type, shape ...int) *compute.Instance {
	t.Helper()
	dev, err := compute.Open()
	check(t, err)
	t.Cleanup(func() { check(t, dev.Close()) })
	w := plan.Buffer{Name: "w", Type: typ, Role: plan.In}
	for _, extent := range shape {
		w.Shape = append(w.Shape, plan.Const(int64(extent)))
	}
	in, err := compute.Load(dev, &plan.Plan{Version: 1, Buffers: []plan.Buffer{w}}, nil)
	check(t, err)
	return in
}

func newBuffer[T compute.Element](t testing.TB, typ plan.Type, shape ...int) *compute.Buffer[T] {
	return compute.BufferOf[T](newInstance(t, typ, shape...), "w")
}

func contents[T compute.Element](t *testing.T, b *compute.Buffer[T]) []T {
	t.Helper()
	got := make([]T, b.Len())
	check(t, b.Read(got))
	return got
}

// fileOf returns a file whose tensor w starts at an odd offset.
func fileOf[T compute.Element](t testing.TB, dtype, shape string, values ...T) *File {
	data := string(bytesOf(values))
	text := fmt.Sprintf(`{"w":{"dtype":%q,"shape":[%s],"data_offsets":[0,%d]}}`, dtype, shape, len(data))
	return parse(t, sized(text+strings.Repeat(" ", 1-len(text)%2))+data)
}

func expectWritten[T compute.Element](t *testing.T, f *File, typ plan.Type, want ...T) {
	t.Helper()
	w := newBuffer[T](t, typ, len(want))
	check(t, Write(w, f, "w"))
	read, err := Read[T](f, "w")
	check(t, err)
	if written := contents(t, w); !slices.Equal(written, want) || !slices.Equal(read, want) {
		t.Errorf("as %v: wrote %v and read %v, want %v", typ, written, read, want)
	}
}

func TestConversions(t *testing.T) {
	inf := math.Inf(1)
	// The second is a tie for f16, and the third for bf16.
	singles := fileOf(t, "F32", "4", -1.5, 1+0x1p-11, 1+0x3p-8, float32(inf))
	expectWritten(t, singles, plan.F32, -1.5, 1+0x1p-11, 1+0x3p-8, float32(inf))
	expectWritten(t, singles, plan.F64, -1.5, 1+0x1p-11, 1+0x3p-8, inf)
	expectWritten[half.F16](t, singles, plan.F16, 0xbe00, 0x3c00, 0x3c0c, 0x7c00)
	expectWritten[half.BF16](t, singles, plan.BF16, 0xbfc0, 0x3f80, 0x3f82, 0x7f80)
	expectWritten[float32](t, fileOf[uint16](t, "F16", "2", 0xbe00, 1), plan.F32, -1.5, 0x1p-24)
	expectWritten[half.F16](t, fileOf[uint16](t, "BF16", "1", 0xbfc0), plan.F16, 0xbe00)
	// By way of f32, this would be rounded to a tie and then down.
	expectWritten[half.F16](t, fileOf(t, "F64", "1", 1+0x1p-11+0x1p-40), plan.F16, 0x3c01)
	expectWritten[int64](t, fileOf[int64](t, "I64", "2", -1, 1<<60), plan.I64, -1, 1<<60)
	expectWritten(t, fileOf[byte](t, "BOOL", "2", 0, 1), plan.Bool, false, true)
}

func TestRefusals(t *testing.T) {
	six := fileOf[float32](t, "F32", "2,3", 1, 2, 3, 4, 7e4, 6)
	refused(t, Write(newBuffer[float32](t, plan.F32, 3, 2), six, "w"), `tensor "w": found shape [2 3], want [3 2]`)
	refused(t, Write(newBuffer[float32](t, plan.F32, 2, 2), six, "w"), "found shape [2 3], want [2 2]")
	refused(t, Write(newBuffer[int32](t, plan.I32, 2, 3), six, "w"), `tensor "w": found type F32, want i32`)
	refused(t, Write(newBuffer[half.F16](t, plan.F16, 2, 3), six, "w"), `tensor "w": element 4 is 70000, which is too large for f16`)
	refused(t, Write(newBuffer[byte](t, plan.Q8_0, 32), six, "w"), "kiln does not quantise")
	refused(t, Write(newBuffer[int32](t, plan.F32, 2, 3), six, "w"), "buffer w holds f32, not int32")
	refused(t, Write(newBuffer[bool](t, plan.Bool, 2), fileOf[byte](t, "BOOL", "2", 0, 2), "w"), "element 1 is 2, want 0 or 1")
	refused(t, Write(newBuffer[float32](t, plan.F32, 1), fileOf[byte](t, "F8_E4M3", "1", 0), "w"), "does not read its type, F8_E4M3")
	for _, layer := range []int{-1, 4} {
		refused(t, WriteLayer(newBuffer[float32](t, plan.F32, 4, 2, 3), layer, six, "w"), "a buffer of shape [4 2 3] has no layer")
		refused(t, ReadRow(make([]float32, 3), layer, six, "w"), "its shape [2 3] has no row")
	}
	refused(t, ReadRow(make([]float32, 2), 0, six, "w"), "rows of 3 elements, but the slice has 2")
	refused(t, ReadRow(make([]half.F16, 3), 1, six, "w"), "element 4 is 70000")
	if err := Write(newBuffer[float32](t, plan.F32), six, "v"); !errors.Is(err, ErrNotFound) {
		t.Errorf("a missing tensor gave %v", err)
	}
}

func TestLayouts(t *testing.T) {
	for _, test := range []struct {
		a, b []int
		same bool
	}{
		{[]int{6, 4}, []int{2, 3, 4}, true}, {[]int{6, 4}, []int{6, 2, 2}, true}, {[]int{24}, []int{6, 4}, true}, {[]int{1, 5}, []int{5}, true},
		{nil, []int{1}, true}, {[]int{0, 4}, []int{0, 4}, true},
		{[]int{6, 4}, []int{4, 6}, false}, {[]int{6, 4}, []int{2, 2, 6}, false}, {[]int{6, 4}, []int{4}, false}, {[]int{0}, []int{1}, false},
	} {
		if sameLayout(test.a, test.b) != test.same || sameLayout(test.b, test.a) != test.same {
			t.Errorf("%v and %v: want %t", test.a, test.b, test.same)
		}
	}
}

// The tensor takes several chunks, and must not be converted whole.
func TestWriteLayer(t *testing.T) {
	const count = 3*chunkElements + 3
	stored, want := make([]half.BF16, count), make([]float32, 2*count)
	for i := range stored {
		stored[i] = half.BF16(0x3000 + i%4093)
		want[count+i] = stored[i].Float32()
	}
	f, w := fileOf(t, "BF16", fmt.Sprint(count), stored...), newBuffer[float32](t, plan.F32, 2, count)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	check(t, WriteLayer(w, 1, f, "w"))
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 2*count {
		t.Errorf("a tensor of %d bytes allocated %d", 2*count, allocated)
	}
	if !slices.Equal(contents(t, w), want) {
		t.Error("the buffer differs")
	}
}

func TestQuantisedBuffers(t *testing.T) {
	block := "\x00\x38" + "\x0f\x98" + strings.Repeat("\x88", 14) // a scale of 0.5
	f := parse(t, gguf(nil, []string{entry("w", 2, 0, 32, 8)}, strings.Repeat(block, 8)))
	w := newBuffer[byte](t, plan.Q4_0, 2, 8, 32)
	check(t, WriteLayer(w, 1, f, "w"))
	if got := contents(t, w); !bytes.Equal(got, []byte(strings.Repeat("\x00", 8*18)+strings.Repeat(block, 8))) {
		t.Errorf("the buffer holds %q", got)
	}
	// Both types take as many bytes for 256 values.
	refused(t, Write(newBuffer[byte](t, plan.Q4_K, 256), f, "w"), "found type Q4_0, want q4_k")
	refused(t, Write(newBuffer[byte](t, plan.U8, 8, 32), f, "w"), "found type Q4_0, want u8")

	want, row := make([]float32, 32), make([]float32, 32)
	want[0], want[16], want[17] = 3.5, -4, 0.5
	if check(t, ReadRow(row, 7, f, "w")); !slices.Equal(row, want) {
		t.Errorf("the row is %v", row)
	}
	in := newInstance(t, plan.F32, 2, 8, 32)
	check(t, WriteLayer(compute.BytesOf(in, "w"), 1, f, "w"))
	if got := contents(t, compute.BufferOf[float32](in, "w")); !slices.Equal(got, append(make([]float32, 256), slices.Repeat(want, 8)...)) {
		t.Errorf("the floats are %v", got)
	}
}

// The blocks and their values both come from outside kiln.
func TestSharedBlocks(t *testing.T) {
	const folder = "../../shared/next/tensors/"
	if _, err := os.Stat(folder); err != nil {
		t.Skip("There is no ../shared beside the repository.")
	}
	blocks, err := Open(folder + "blocks.gguf")
	check(t, err)
	defer blocks.Close()
	values, err := Open(folder + "values.safetensors")
	check(t, err)
	defer values.Close()
	for typ := range blockDecoders {
		got, err := Read[float32](blocks, typ.String())
		check(t, err)
		if want, err := Read[float32](values, typ.String()); len(want) == 0 || !slices.Equal(got, want) {
			t.Errorf("%v differs; %v", typ, err)
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	const count = 1 << 24
	bf16 := fileOf(b, "BF16", fmt.Sprint(count), slices.Repeat([]half.BF16{0x3f81}, count)...)
	q4K := parse(b, gguf(nil, []string{entry("w", 12, 0, count)}, strings.Repeat("\x11", sizeOf(plan.Q4_K, count))))
	for _, test := range []struct {
		name string
		f    *File
		to   plan.Type
	}{{"bf16", bf16, plan.BF16}, {"bf16-f16", bf16, plan.F16}, {"bf16-f32", bf16, plan.F32}, {"q4_k-f16", q4K, plan.F16}} {
		b.Run(test.name, func(b *testing.B) {
			w := compute.BytesOf(newInstance(b, test.to, count), "w")
			for b.Loop() {
				check(b, Write(w, test.f, "w"))
			}
			b.ReportMetric(float64(b.N)*count/1e6/b.Elapsed().Seconds(), "Mvalues/s")
		})
	}
}
