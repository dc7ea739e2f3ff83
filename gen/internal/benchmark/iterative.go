package main

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/sparse"
)

// A tap is the weight of the neighbour at an offset in depth, row and column.
type tap struct {
	offset [3]int
	weight float64
}

func star(center, arm float64, axes ...int) []tap {
	taps := []tap{{weight: center}}
	for _, axis := range axes {
		for _, side := range []int{-1, 1} {
			taps = append(taps, tap{weight: arm})
			taps[len(taps)-1].offset[axis] = side
		}
	}
	return taps
}

var (
	fivePoint  = star(0.2, 0.2, 1, 2)
	sevenPoint = star(0.4, 0.1, 0, 1, 2)
	ninePoint  = append(star(0.4, 0.1, 1, 2), tap{[3]int{0, -1, -1}, 0.05}, tap{[3]int{0, -1, 1}, 0.05}, tap{[3]int{0, 1, -1}, 0.05}, tap{[3]int{0, 1, 1}, 0.05})
)

// diffusion checks boxes at two corners and at random places, each wider than a tile. A box depends only on the cells within passes of it.
func diffusion(passes int, taps []tap) func(*run) func() {
	return func(r *run) func() {
		size, reach := [3]int{1, 1, 1}, [3]int{4, 160, 160}
		copy(size[3-len(r.size):], r.size)
		u := r.uniform("u", 1)
		r.work = float64(len(u) * passes)
		return func() {
			got, errs := fetch[float32](r, "u"), make([]error, 6)
			parallel(len(errs), func(first, last int) {
				for n := first; n < last; n++ {
					var lo, hi [3]int
					for a := range lo {
						room := max(size[a]-reach[a], 0)
						lo[a] = []int{0, room, rand.IntN(room + 1)}[min(n, 2)]
						hi[a] = min(lo[a]+reach[a], size[a])
					}
					errs[n] = checkBox(u, got, size, lo, hi, passes, taps)
				}
			})
			for _, err := range errs {
				r.fail(err)
			}
		}
	}
}

func checkBox(start, got []float32, size, lo, hi [3]int, passes int, taps []tap) error {
	// The region has a rim of zeros, which is right at the edge of the grid and too far away to matter elsewhere.
	var from, to, side [3]int
	for a := range side {
		from[a], to[a] = max(lo[a]-passes, 0), min(hi[a]+passes, size[a])
		side[a] = to[a] - from[a] + 2
	}
	each := func(lo, hi [3]int, visit func(local, global int)) {
		for k := lo[0]; k < hi[0]; k++ {
			for i := lo[1]; i < hi[1]; i++ {
				for j := lo[2]; j < hi[2]; j++ {
					visit(((k-from[0]+1)*side[1]+i-from[1]+1)*side[2]+j-from[2]+1, (k*size[1]+i)*size[2]+j)
				}
			}
		}
	}
	u, next := make([]float64, side[0]*side[1]*side[2]), make([]float64, side[0]*side[1]*side[2])
	each(from, to, func(local, global int) { u[local] = float64(start[global]) })
	for range passes {
		each(from, to, func(local, _ int) {
			next[local] = 0
			for _, t := range taps {
				next[local] += t.weight * u[local+(t.offset[0]*side[1]+t.offset[1])*side[2]+t.offset[2]]
			}
		})
		u, next = next, u
	}
	var err error
	each(lo, hi, func(local, global int) {
		if !(math.Abs(float64(got[global])-u[local]) <= 1e-6) {
			err = fmt.Errorf("u[%d] = %v, want %v", global, got[global], u[local])
		}
	})
	return err
}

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
