package generated

import (
	"cmp"
	"errors"
	"io"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/sparse"
)

func open(t *testing.T, name string) *compute.Device {
	t.Helper()
	dev, err := compute.OpenNamed(name)
	check(t, err)
	t.Cleanup(func() { check(t, dev.Close()) })
	return dev
}

// onBoth runs a test on the Go loops, and on the Vulkan device that KILN_DEVICE names or lavapipe.
func onBoth(t *testing.T, test func(*testing.T, *compute.Device)) {
	for _, name := range []string{"go", cmp.Or(os.Getenv("KILN_DEVICE"), "llvmpipe")} {
		t.Run(name, func(t *testing.T) { test(t, open(t, name)) })
	}
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

type number interface{ int32 | float32 }

// piece is how many elements the tests hold on the host at a time.
const piece = 1 << 16

// fill sets each element of b from its index.
func fill[T number](t *testing.T, b *compute.Buffer[T], value func(i int) T) {
	t.Helper()
	for start, values := 0, make([]T, piece); start < b.Len(); start += piece {
		values = values[:min(piece, b.Len()-start)]
		for i := range values {
			values[i] = value(start + i)
		}
		check(t, b.WriteAt(values, start))
	}
}

// expect compares each element of b with the value for its index. The tolerance is relative, for values above 1.
func expect[T number](t *testing.T, b *compute.Buffer[T], tolerance float64, value func(i int) float64) {
	t.Helper()
	for start, values := 0, make([]T, piece); start < b.Len(); start += piece {
		values = values[:min(piece, b.Len()-start)]
		check(t, b.ReadAt(values, start))
		for i, got := range values {
			if want := value(start + i); !(math.Abs(float64(got)-want) <= tolerance*max(math.Abs(want), 1)) {
				t.Fatalf("element %d is %v, want %v", start+i, got, want)
			}
		}
	}
}

// sign is 1 for even numbers and -1 for odd ones.
func sign(i int) float32 { return float32(1 - i%2*2) }

func TestNorm(t *testing.T) {
	onBoth(t, func(t *testing.T, dev *compute.Device) {
		m, err := NewNorm(dev, NormDims{Rows: 3})
		check(t, err)
		fill(t, m.Gain, func(j int) float32 { return float32(j) })
		m.Params.Eps = 9
		for _, rows := range []int{3, 17} {
			check(t, m.Resize(NormDims{Rows: rows}))
			// Each row lies 4 above and below its mean, so it is divided by √(16 + 9).
			fill(t, m.X, func(i int) float32 { return float32(i/NormCols) + 4*sign(i) })
			check(t, m.Normalize(t.Context()))
			expect(t, m.Y, 1e-6, func(i int) float64 { return 0.8 * float64(sign(i)) * float64(i%NormCols) })
		}
	})
}

func TestCg(t *testing.T) {
	const side = 45
	want := func(i int) float64 { return float64(i % 7) }
	laplacian, b := sparse.NewBuilder[float32](side*side, side*side), make([]float32, side*side)
	for i := range b {
		add := func(j int, value float32) {
			laplacian.Add(i, j, value)
			b[i] += value * float32(want(j))
		}
		// A diagonal a little above 4 makes 100 passes enough, and not so many that the residual underflows.
		add(i, 4.05)
		for _, j := range []int{i - side, i - 1, i + 1, i + side} {
			if j >= 0 && j < len(b) {
				add(j, -1)
			}
		}
	}
	matrix, err := laplacian.Build()
	check(t, err)
	onBoth(t, func(t *testing.T, dev *compute.Device) {
		m, err := NewCg(dev, CgDims{N: len(b)})
		check(t, err)
		check(t, m.A.Write(matrix), m.B.Write(b), m.Solve(t.Context()))
		expect(t, m.X, 1e-4, want)
	})
}

func TestDecode(t *testing.T) {
	const d, hidden = DecodeD, DecodeHidden
	wave := func(i int) float32 { return float32(i*7919%101-50) / 500 }
	y := make([]float64, d)
	for j := range y {
		y[j] = float64(wave(j))
	}
	for layer := range DecodeLayers {
		var squares float64
		for _, v := range y {
			squares += v * v
		}
		h := make([]float64, hidden)
		for i := range h {
			for j, v := range y {
				h[i] += float64(wave((layer*hidden+i)*d+j)) * v / math.Sqrt(squares/d+1e-5) * float64(wave(layer*d+j))
			}
			h[i] /= 1 + math.Exp(-h[i])
		}
		for j := range y {
			for i, v := range h {
				y[j] += float64(wave((layer*d+j)*hidden+i)) * v
			}
		}
	}
	onBoth(t, func(t *testing.T, dev *compute.Device) {
		m, err := NewDecode(dev)
		check(t, err)
		for _, b := range []*compute.Buffer[float32]{m.X, m.Gain, m.Up, m.Down} {
			fill(t, b, wave)
		}
		check(t, m.Step(t.Context()))
		expect(t, m.Y, 1e-4, func(j int) float64 { return y[j] })
	})
}

func creator[M io.Closer](create func(*compute.Device, ...compute.Option) (M, error)) func(*compute.Device) error {
	return func(dev *compute.Device) error {
		m, err := create(dev)
		if err != nil {
			return err
		}
		return m.Close()
	}
}

// Most workloads have buffers of 256 MiB, and a device with the least limits, as lavapipe is in this, binds 128.
func TestTooLargeForTheDevice(t *testing.T) {
	dev := open(t, "llvmpipe+minimal")
	for name, c := range map[string]struct {
		create func(*compute.Device) error
		buffer string
	}{
		"colsum": {creator(NewColsum), "x"}, "gelu": {creator(NewGelu), "x"}, "heat": {creator(NewHeat), "u"},
		"histogram": {creator(NewHistogram), "v"}, "layernorm": {creator(NewLayernorm), "x"}, "rules14": {creator(NewRules14), "v"},
		"softmax": {creator(NewSoftmax), "x"}, "stats": {creator(NewStats), "x"}, "transpose": {creator(NewTranspose), "x"},
	} {
		if err := c.create(dev); !errors.Is(err, compute.ErrTooLarge) || !strings.Contains(err.Error(), "buffer "+c.buffer+" ") {
			t.Errorf("%s: got %v, want ErrTooLarge for buffer %s", name, err, c.buffer)
		}
	}
	// Its buffers are 64 MiB, but a run takes minutes without a GPU.
	check(t, creator(NewMatmul)(dev))
}
