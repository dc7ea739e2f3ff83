package main

import (
	"context"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/sparse"
)

// The plain contenders have a loop for each rule, in the order that suits the cache, with their temps allocated beforehand.
// Their long sums are in float64, or their results would not pass the check.

var workloads = []entry[workload]{
	{"gelu", gelu}, {"rules14", rules14}, {"softmax", softmax}, {"layernorm", layernorm}, {"stats", stats}, {"colsum", colsum},
	{"transpose", transpose}, {"histogram", histogram}, {"heat", heat}, {"cg", cg}, {"decode", decode}, {"matmul", matmul},
}

// The sizes in scale/main.go.
const rows, cols, points = 1024, 4096, 1 << 22

func gelu() workload {
	x, scale, bias, r := floats(rows*cols, 1), floats(cols, 1), floats(cols, 1), floats(rows*cols, 1)
	h, g, y := make([]float32, len(x)), make([]float32, len(x)), make([]float32, len(x))
	return workload{plain: plain(func() {
		for i := range rows {
			for j := range cols {
				h[i*cols+j] = x[i*cols+j]*scale[j] + bias[j]
			}
		}
		for i, v := range h {
			g[i] = 0.5 * v * (1 + float32(math.Tanh(float64(0.7978845608*(v+0.044715*v*v*v)))))
		}
		for i := range y {
			y[i] = g[i] + r[i]
		}
	}, y), kiln: func(dev *compute.Device) contender {
		m := must(NewGelu(dev))
		check(m.X.Write(x), m.Scale.Write(scale), m.Bias.Write(bias), m.R.Write(r))
		return compiled(m.Run, m.Y)
	}}
}

func rules14() workload {
	v, flags, counts := ints(points, math.MaxInt32), make([]int32, points), make([]int32, 14)
	return workload{plain: plain(func() {
		clear(flags)
		clear(counts)
		for k := range int32(14) {
			for i, x := range v {
				if (x*1664525+1013904223)>>(k+8)&63 == k {
					flags[i] |= 1 << k
					counts[k]++
				}
			}
		}
	}, flags, counts), kiln: func(dev *compute.Device) contender {
		m := must(NewRules14(dev))
		check(m.V.Write(v))
		return compiled(m.Run, m.Flags, m.Counts)
	}}
}

func softmax() workload {
	x, e, y := floats(rows*cols, 1), make([]float32, rows*cols), make([]float32, rows*cols)
	return workload{plain: plain(func() {
		for i := range rows {
			top := float32(math.Inf(-1))
			for _, v := range row(x, i, cols) {
				top = max(top, v)
			}
			for j, v := range row(x, i, cols) {
				e[i*cols+j] = float32(math.Exp(float64(v - top)))
			}
		}
		for i := range rows {
			total := sum(row(e, i, cols))
			for j, v := range row(e, i, cols) {
				y[i*cols+j] = v / total
			}
		}
	}, y), kiln: func(dev *compute.Device) contender {
		m := must(NewSoftmax(dev))
		check(m.X.Write(x))
		return compiled(m.Run, m.Y)
	}}
}

func layernorm() workload {
	x, r, gain, bias := floats(rows*cols, 1), floats(rows*cols, 1), floats(cols, 1), floats(cols, 1)
	h, d, y := make([]float32, len(x)), make([]float32, len(x)), make([]float32, len(x))
	return workload{plain: plain(func() {
		for i := range h {
			h[i] = x[i] + r[i]
		}
		for i := range rows {
			mean := sum(row(h, i, cols)) / cols
			for j, v := range row(h, i, cols) {
				d[i*cols+j] = v - mean
			}
		}
		for i := range rows {
			inverse := rsqrt(dot(row(d, i, cols), row(d, i, cols))/cols + 1e-5)
			for j, v := range row(d, i, cols) {
				y[i*cols+j] = v*inverse*gain[j] + bias[j]
			}
		}
	}, y), kiln: func(dev *compute.Device) contender {
		m := must(NewLayernorm(dev))
		check(m.X.Write(x), m.R.Write(r), m.Gain.Write(gain), m.Bias.Write(bias))
		return compiled(m.Run, m.Y)
	}}
}

func stats() workload {
	x, out := floats(points, 1), make([]float32, 4)
	return workload{plain: plain(func() {
		low, high := x[0], x[0]
		for _, v := range x {
			low = min(low, v)
		}
		for _, v := range x {
			high = max(high, v)
		}
		out[0], out[1], out[2], out[3] = sum(x), dot(x, x), low, high
	}, out[:1], out[1:2], out[2:3], out[3:]), kiln: func(dev *compute.Device) contender {
		m := must(NewStats(dev))
		check(m.X.Write(x))
		return compiled(m.Run, m.Total, m.Squares, m.Low, m.High)
	}}
}

func colsum() workload {
	x, total, squares := floats(rows*cols, 1), make([]float32, cols), make([]float32, cols)
	return workload{plain: plain(func() {
		clear(total)
		clear(squares)
		for i := range rows {
			for j, v := range row(x, i, cols) {
				total[j] += v
			}
		}
		for i := range rows {
			for j, v := range row(x, i, cols) {
				squares[j] += v * v
			}
		}
	}, total, squares), kiln: func(dev *compute.Device) contender {
		m := must(NewColsum(dev))
		check(m.X.Write(x))
		return compiled(m.Run, m.Total, m.Squares)
	}}
}

func transpose() workload {
	const n = 2048
	x, z, y := floats(n*n, 1), floats(n*n, 1), make([]float32, n*n)
	return workload{plain: plain(func() {
		for i := range n {
			for j := range n {
				y[i*n+j] = x[i*n+j] + z[j*n+i]
			}
		}
	}, y), kiln: func(dev *compute.Device) contender {
		m := must(NewTranspose(dev))
		check(m.X.Write(x), m.Z.Write(z))
		return compiled(m.Run, m.Y)
	}}
}

func histogram() workload {
	v, hist := ints(points, 256), make([]int32, 256)
	return workload{plain: plain(func() {
		clear(hist)
		for _, x := range v {
			hist[x]++
		}
	}, hist), kiln: func(dev *compute.Device) contender {
		m := must(NewHistogram(dev))
		check(m.V.Write(v))
		return compiled(m.Run, m.Hist)
	}}
}

func heat() workload {
	const n = 1024
	start := floats(n*n, 1)
	field, spare := append([]float32(nil), start...), make([]float32, n*n)
	return workload{plain: plain(func() {
		u, next := field, spare
		at := func(i, j int) float32 {
			if i < 0 || i >= n || j < 0 || j >= n {
				return 0
			}
			return u[i*n+j]
		}
		for range 100 {
			for i := range n {
				for j := range n {
					next[i*n+j] = u[i*n+j] + 0.2*(at(i-1, j)+at(i+1, j)+at(i, j-1)+at(i, j+1)-4*u[i*n+j])
				}
			}
			u, next = next, u
		}
	}, field), kiln: func(dev *compute.Device) contender {
		m := must(NewHeat(dev))
		check(m.U.Write(start))
		return compiled(m.Run, m.U)
	}}
}

// laplacian returns the five-point Laplacian of a square grid.
func laplacian(side int) sparse.CSR[float32] {
	a := sparse.CSR[float32]{Rows: side * side, Cols: side * side, Ptr: []int32{0}}
	for point := range side * side {
		for _, step := range [][3]int{{-1, 0, -1}, {0, -1, -1}, {0, 0, 4}, {0, 1, -1}, {1, 0, -1}} {
			if i, j := point/side+step[0], point%side+step[1]; min(i, j) >= 0 && max(i, j) < side {
				a.Col, a.Values = append(a.Col, int32(i*side+j)), append(a.Values, float32(step[2]))
			}
		}
		a.Ptr = append(a.Ptr, int32(len(a.Col)))
	}
	return a
}

func cg() workload {
	a := laplacian(512)
	n := a.Rows
	b, x, r, p, q := floats(n, 1), make([]float32, n), make([]float32, n), make([]float32, n), make([]float32, n)
	return workload{plain: plain(func() {
		clear(x)
		copy(r, b)
		copy(p, b)
		rho := dot(b, b)
		for range 100 {
			for i := range q {
				var total float32
				for k := a.Ptr[i]; k < a.Ptr[i+1]; k++ {
					total += a.Values[k] * p[a.Col[k]]
				}
				q[i] = total
			}
			alpha := rho / dot(p, q)
			for i := range x {
				x[i] += alpha * p[i]
				r[i] -= alpha * q[i]
			}
			next := dot(r, r)
			beta := next / rho
			for i := range p {
				p[i] = r[i] + beta*p[i]
			}
			rho = next
		}
	}, x), kiln: func(dev *compute.Device) contender {
		m := must(NewCg(dev, CgDims{N: n}))
		check(m.A.Write(a), m.B.Write(b))
		return compiled(m.Solve, m.X)
	}}
}

func decode() workload {
	const layers, d, hidden = 12, 256, 1024
	x, gain, up, down := floats(d, 1), floats(layers*d, 1), floats(layers*hidden*d, 0.05), floats(layers*d*hidden, 0.05)
	y, n, h := make([]float32, d), make([]float32, d), make([]float32, hidden)
	return workload{plain: plain(func() {
		copy(y, x)
		for layer := range layers {
			inverse := rsqrt(dot(y, y)/d + 1e-5)
			for j := range n {
				n[j] = y[j] * inverse * gain[layer*d+j]
			}
			for i := range h {
				a := dot(row(up, layer*hidden+i, d), n)
				h[i] = a / (1 + float32(math.Exp(float64(-a))))
			}
			for j := range y {
				y[j] += dot(row(down, layer*d+j, hidden), h)
			}
		}
	}, y), kiln: func(dev *compute.Device) contender {
		m := must(NewDecode(dev))
		check(m.X.Write(x), m.Gain.Write(gain), m.Up.Write(up), m.Down.Write(down))
		return compiled(m.Step, m.Y)
	}}
}

func matmul() workload {
	const n = 512
	a, b, bias := floats(n*n, 1), floats(n*n, 1), floats(n, 1)
	c, y := make([]float32, n*n), make([]float32, n*n)
	activate := func() {
		for i := range n {
			for j, v := range row(c, i, n) {
				y[i*n+j] = max(v+bias[j], 0)
			}
		}
	}
	sgemm := plain(func() {
		gonum.Implementation{}.Sgemm(blas.NoTrans, blas.NoTrans, n, n, n, 1, a, n, b, n, 0, c, n)
		activate()
	}, y)
	return workload{gonum: &sgemm, plain: plain(func() {
		clear(c)
		for i := range n {
			for k, factor := range row(a, i, n) {
				for j, v := range row(b, k, n) {
					c[i*n+j] += factor * v
				}
			}
		}
		activate()
	}, y), kiln: func(dev *compute.Device) contender {
		m := must(NewMatmul(dev))
		check(m.A.Write(a), m.B.Write(b), m.Bias.Write(bias))
		return compiled(m.Run, m.Y)
	}}
}

func plain[T float32 | int32](run func(), outputs ...[]T) contender {
	return contender{
		run:    func(context.Context) error { run(); return nil },
		result: func() [][]float64 { return widen(outputs) },
	}
}

func compiled[T float32 | int32](run func(context.Context) error, buffers ...*compute.Buffer[T]) contender {
	return contender{run: run, result: func() [][]float64 {
		outputs := make([][]T, len(buffers))
		for i, buffer := range buffers {
			outputs[i] = make([]T, buffer.Len())
			check(buffer.Read(outputs[i]))
		}
		return widen(outputs)
	}}
}

func widen[T float32 | int32](outputs [][]T) [][]float64 {
	wide := make([][]float64, len(outputs))
	for i, output := range outputs {
		for _, v := range output {
			wide[i] = append(wide[i], float64(v))
		}
	}
	return wide
}

func floats(n int, scale float32) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(rand.NormFloat64()) * scale
	}
	return values
}

func ints(n int, limit int32) []int32 {
	values := make([]int32, n)
	for i := range values {
		values[i] = rand.Int32N(limit)
	}
	return values
}

func row(matrix []float32, i, length int) []float32 { return matrix[i*length : (i+1)*length] }

func rsqrt(x float32) float32 { return 1 / float32(math.Sqrt(float64(x))) }

func sum(x []float32) float32 {
	total := 0.0
	for _, v := range x {
		total += float64(v)
	}
	return float32(total)
}

func dot(x, y []float32) float32 {
	total := 0.0
	for i, v := range x {
		total += float64(v * y[i])
	}
	return float32(total)
}
