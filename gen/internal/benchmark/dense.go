package main

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/kiln/kiln/runtime/compute"
)

var (
	exact       = tolerance{}
	elementwise = tolerance{1e-5, 2e-6}
)

// summed is the tolerance of a sum of n terms of at most 1 in size, whose errors add up as a random walk.
func summed(n int) tolerance { return tolerance{1e-5, 2e-6 * math.Sqrt(float64(n))} }

// sampled reports whether row i of n is checked. An odd step meets every row of a tile, and the last row is in a partial one.
func sampled(i, n, step int) bool { return i%step == 0 || i == n-1 }

func gelu(r *run) func() {
	rows, cols := r.size[0], r.size[1]
	x, scale, bias, residual := r.uniform("x", 1), r.uniform("scale", 1), r.uniform("bias", 1), r.uniform("r", 1)
	r.work = float64(len(x))
	return func() {
		expect[float32](r, "y", rows, elementwise, func(i int) []float64 {
			return tabulate(cols, func(j int) float64 {
				v := float64(x[i*cols+j])*float64(scale[j]) + float64(bias[j])
				return 0.5*v*(1+math.Tanh(0.7978845608*(v+0.044715*v*v*v))) + float64(residual[i*cols+j])
			})
		})
	}
}

func rules14(r *run) func() {
	v := draw(r, "v", func(source *rand.Rand) int32 { return int32(source.Uint32()) })
	r.work = float64(len(v))
	hit := func(i, k int) float64 {
		if (v[i]*1664525+1013904223)>>(k+8)&63 == int32(k) {
			return 1
		}
		return 0
	}
	return func() {
		flags := make([]float64, len(v))
		parallel(len(v), func(lo, hi int) {
			for i := lo; i < hi; i++ {
				flags[i] = total(14, func(k int) float64 { return hit(i, k) * float64(int(1)<<k) })
			}
		})
		expectAll[int32](r, "flags", exact, flags...)
		expect[int32](r, "counts", 14, exact, func(k int) []float64 {
			return []float64{total(len(v), func(i int) float64 { return hit(i, k) })}
		})
	}
}

func softmax(r *run) func() {
	rows, cols, x := r.size[0], r.size[1], r.uniform("x", 1)
	r.work = float64(len(x))
	return func() {
		expect[float32](r, "y", rows, tolerance{relative: 1e-5}, func(i int) []float64 {
			e := tabulate(cols, func(j int) float64 { return math.Exp(float64(x[i*cols+j])) })
			sum := total(cols, func(j int) float64 { return e[j] })
			return tabulate(cols, func(j int) float64 { return e[j] / sum })
		})
	}
}

func layernorm(r *run) func() {
	rows, cols := r.size[0], r.size[1]
	x, residual, gain, bias := r.uniform("x", 1), r.uniform("r", 1), r.uniform("gain", 1), r.uniform("bias", 1)
	r.work = float64(len(x))
	return func() {
		expect[float32](r, "y", rows, elementwise, func(i int) []float64 {
			h := tabulate(cols, func(j int) float64 { return float64(x[i*cols+j]) + float64(residual[i*cols+j]) })
			mean := total(cols, func(j int) float64 { return h[j] }) / float64(cols)
			deviation := math.Sqrt(total(cols, func(j int) float64 { return (h[j] - mean) * (h[j] - mean) })/float64(cols) + 1e-5)
			return tabulate(cols, func(j int) float64 { return (h[j]-mean)/deviation*float64(gain[j]) + float64(bias[j]) })
		})
	}
}

func stats(r *run) func() {
	x := r.uniform("x", 1)
	r.work = float64(len(x))
	return func() {
		expectAll[float32](r, "total", summed(len(x)), total(len(x), func(i int) float64 { return float64(x[i]) }))
		expectAll[float32](r, "squares", summed(len(x)), total(len(x), func(i int) float64 { return float64(x[i]) * float64(x[i]) }))
		expectAll[float32](r, "low", exact, float64(slices.Min(x)))
		expectAll[float32](r, "high", exact, float64(slices.Max(x)))
	}
}

func colsum(r *run) func() {
	rows, cols, x := r.size[0], r.size[1], r.uniform("x", 1)
	r.work = float64(len(x))
	return func() {
		sums := tally(2*cols, rows, func(sums []float64, i int) {
			for j, v := range x[i*cols:][:cols] {
				sums[j] += float64(v)
				sums[cols+j] += float64(v) * float64(v)
			}
		})
		expectAll[float32](r, "total", summed(rows), sums[:cols]...)
		expectAll[float32](r, "squares", summed(rows), sums[cols:]...)
	}
}

func transpose(r *run) func() {
	n, x, z := r.size[0], r.uniform("x", 1), r.uniform("z", 1)
	r.work = float64(len(x))
	return func() {
		expect[float32](r, "y", n, exact, func(i int) []float64 {
			return tabulate(n, func(j int) float64 { return float64(x[i*n+j] + z[j*n+i]) })
		})
	}
}

// histogram draws the given share of its values equal, and the rest uniformly.
func histogram(equal float64) func(*run) func() {
	return func(r *run) func() {
		v := draw(r, "v", func(source *rand.Rand) int32 {
			if source.Float64() < equal {
				return 7
			}
			return source.Int32N(256)
		})
		r.work = float64(len(v))
		return func() {
			counts := make([]float64, 256)
			for _, bin := range v {
				counts[bin]++
			}
			expectAll[int32](r, "hist", exact, counts...)
		}
	}
}

func decode(r *run) func() {
	layers, d, hidden := r.size[0], r.size[1], r.size[2]
	x, gain, up, down := r.uniform("x", 1), r.uniform("gain", 1), r.uniform("up", 1.0/16), r.uniform("down", 1.0/32)
	in, out, got := compute.BufferOf[float32](r.Instance, "x"), compute.BufferOf[float32](r.Instance, "y"), make([]float32, d)
	r.work = float64(len(up))
	r.call = func() {
		r.fail(in.Write(x))
		r.fail(r.Run(context.Background(), 0, nil))
		r.fail(out.Read(got))
	}
	return func() {
		y := tabulate(d, func(j int) float64 { return float64(x[j]) })
		for l := range layers {
			inverse := 1 / math.Sqrt(total(d, func(j int) float64 { return y[j] * y[j] })/float64(d)+1e-5)
			h := tabulate(hidden, func(i int) float64 {
				a := total(d, func(j int) float64 { return float64(up[(l*hidden+i)*d+j]) * y[j] * inverse * float64(gain[l*d+j]) })
				return a / (1 + math.Exp(-a))
			})
			for j := range y {
				y[j] += total(hidden, func(i int) float64 { return float64(down[(l*d+j)*hidden+i]) * h[i] })
			}
		}
		expectAll[float32](r, "y", tolerance{1e-5, 1e-5}, y...)
	}
}

func matmul(r *run) func() {
	m, n, k := r.size[0], r.size[1], r.size[2]
	a, b, bias := r.uniform("a", 1), r.uniform("b", 1), r.uniform("bias", 1)
	r.work = float64(m) * float64(n) * float64(k)
	return func() {
		expect[float32](r, "y", m, tolerance{1e-5, 4 * summed(k).absolute}, func(i int) []float64 {
			if !sampled(i, m, 31) {
				return nil
			}
			row := tabulate(n, func(j int) float64 { return float64(bias[j]) })
			for p := range k {
				for j := range row {
					row[j] += float64(a[i*k+p]) * float64(b[p*n+j])
				}
			}
			return tabulate(n, func(j int) float64 { return max(row[j], 0) })
		})
	}
}
