package main

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/sparse"
)

// laplacian is the five-point matrix of a grid.
func laplacian(height, width int) (sparse.CSR[float32], error) {
	n := height * width
	m := sparse.CSR[float32]{Rows: n, Cols: n, Ptr: []int32{0}}
	for i := range n {
		for _, j := range []int{i - width, i - 1, i, i + 1, i + width} {
			if j >= 0 && j < n && (j/width == i/width || j%width == i%width) {
				value := float32(-1)
				if j == i {
					value = 4
				}
				m.Col, m.Values = append(m.Col, int32(j)), append(m.Values, value)
			}
		}
		m.Ptr = append(m.Ptr, int32(len(m.Col)))
	}
	return m, nil
}

// powerLaw is positive definite, and a row has more than k entries with a probability of about 1/k².
// Its columns lie near the diagonal, as the Laplacian's do, so that only the lengths of the rows differ.
func powerLaw(height, width int) (sparse.CSR[float32], error) {
	n := height * width
	links, degrees := make([]int, n), make([]float64, n)
	for i := range links {
		links[i] = min(int(1.2/math.Sqrt(1-rand.Float64())), n-1-i)
		for j := i + 1; j <= i+links[i]; j++ {
			degrees[i]++
			degrees[j]++
		}
	}
	b := sparse.NewBuilder[float32](n, n)
	for i := range links {
		b.Add(i, i, 1.001)
		for j := i + 1; j <= i+links[i]; j++ {
			weight := float32(-1 / math.Sqrt(degrees[i]*degrees[j]))
			b.Add(i, j, weight)
			b.Add(j, i, weight)
		}
	}
	return b.Build()
}

// cg compares 100 iterations with the same in float64, by norm: rounding errors grow from one to the next.
func cg(matrix func(height, width int) (sparse.CSR[float32], error)) func(*run) func() {
	return func(r *run) func() {
		a, err := matrix(r.size[0], r.size[1])
		r.fail(err)
		r.fail(compute.SparseOf[float32](r.Instance, "A").Write(a))
		b, n := r.uniform("b", 1), a.Rows
		r.work = float64(8*len(a.Col) + 48*n)
		dot := func(x, y []float64) float64 { return total(n, func(i int) float64 { return x[i] * y[i] }) }
		return func() {
			start := func(i int) float64 { return float64(b[i]) }
			x, q, res, p := make([]float64, n), make([]float64, n), tabulate(n, start), tabulate(n, start)
			each := func(update func(i int)) {
				parallel(n, func(lo, hi int) {
					for i := lo; i < hi; i++ {
						update(i)
					}
				})
			}
			rho := dot(res, res)
			for range 100 {
				each(func(i int) {
					q[i] = 0
					for k := a.Ptr[i]; k < a.Ptr[i+1]; k++ {
						q[i] += float64(a.Values[k]) * p[a.Col[k]]
					}
				})
				alpha := rho / dot(p, q)
				each(func(i int) { x[i], res[i] = x[i]+alpha*p[i], res[i]-alpha*q[i] })
				next := dot(res, res)
				each(func(i int) { p[i] = res[i] + next/rho*p[i] })
				rho = next
			}
			got := fetch[float32](r, "x")
			off := tabulate(n, func(i int) float64 { return float64(got[i]) - x[i] })
			if relative := math.Sqrt(dot(off, off) / dot(x, x)); !(relative < 1e-3) {
				r.fail(fmt.Errorf("x is off by %.2g of its norm", relative))
			}
		}
	}
}
