package compute

import (
	"errors"
	"testing"
)

// These benchmarks use the Vulkan device that KILN_DEVICE names, or lavapipe. Those with a kernel need glslangValidator.

// BenchmarkRoundTrip is a Write of 1 KiB, one small kernel and a Read of 1 KiB.
func BenchmarkRoundTrip(b *testing.B) {
	for _, name := range []string{vulkanName, vulkanName + "+staged", "go"} {
		b.Run(name, func(b *testing.B) {
			m, x, y := newModel(b, open(b, name), 256), ramp(256, 0, 1), make([]int32, 256)
			ctx, p := b.Context(), params(2, 0)
			must(b, m.serve(ctx, x, y, 2))
			must(b, m.serve(ctx, x, y, 2))
			b.ReportAllocs()
			for b.Loop() {
				if err := errors.Join(m.x.Write(x), m.Run(ctx, scale, p), m.y.Read(y)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkSmallKernel is the cost of one more launch: in a run of its own, in flight, and in a loop.
func BenchmarkSmallKernel(b *testing.B) {
	m, ctx, p := newModel(b, open(b, vulkanName), 256), b.Context(), params(2, 200)
	must(b, errors.Join(m.Run(ctx, scale, p), m.Run(ctx, rotate, p)))
	for _, c := range []struct {
		name     string
		launches int
		do       func() error
	}{
		{"Run", 1, func() error { return m.Run(ctx, scale, p) }},
		{"Start", 200, func() (err error) {
			for i := 0; i < 200 && err == nil; i++ {
				err = m.Start(scale, p)
			}
			return errors.Join(err, m.Wait(ctx))
		}},
		{"Loop", 200, func() error { return m.Run(ctx, rotate, p) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				if err := c.do(); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*c.launches), "ns/launch")
		})
	}
}

// BenchmarkTransfer moves 128 MiB between a Go slice and the device, beside a copy between two slices and one on the device.
func BenchmarkTransfer(b *testing.B) {
	const n = 32 << 20
	dev := open(b, vulkanName)
	m, data, other := newModel(b, dev, n), ramp(n, 0, 1), make([]int32, n)
	for _, c := range []struct {
		name string
		move func([]int32) error
	}{
		{"Write", m.u.Write},
		{"Read", m.u.Read},
		{"copy", func(s []int32) error { copy(other, s); return nil }},
	} {
		b.Run(c.name, func(b *testing.B) {
			must(b, c.move(data))
			b.SetBytes(4 * n)
			for b.Loop() {
				must(b, c.move(data))
			}
		})
	}
	b.Run("CopyBandwidth", func(b *testing.B) {
		for b.Loop() {
			rate, err := CopyBandwidth(b.Context(), dev)
			must(b, err)
			b.ReportMetric(rate/1e9, "GB/s")
		}
	})
}

// BenchmarkDerivation times what the cache saves: the lookups or the work behind a Resize and a run of 16 launches,
// without the submission. The misses go round more sizes than the cache holds.
func BenchmarkDerivation(b *testing.B) {
	for _, c := range []struct {
		name  string
		sizes int
	}{{"hit", 8}, {"miss", 2 * cacheEntries}} {
		b.Run(c.name, func(b *testing.B) {
			m, p, dims := newModel(b, open(b, vulkanName), 2*cacheEntries), params(0, 16), []int{0}
			must(b, m.Run(b.Context(), rotate, p))
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				dims[0] = 1 + i%c.sizes
				err := errors.Join(m.Resize(dims), m.walk(b.Context(), m.plan.Programs[rotate].Steps))
				if err == nil {
					_, err = m.recordingOf(m.trace)
				}
				if m.rewind(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkSoak checks 100,000 runs over 10,000 sizes for right results and flat memory.
func BenchmarkSoak(b *testing.B) {
	for _, name := range []string{vulkanName, "go"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(float64(soak(b, open(b, name), 10_000, 100_000)), "heap-growth-B")
			}
		})
	}
}
