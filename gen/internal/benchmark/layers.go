package main

import (
	"fmt"
	"math"
	"slices"
)

// onMatrixUnits is the tolerance of a sum of n products of inputs from -1 to 1. The units truncate, so their errors add up
// in proportion to n. This is a tenth of the bound on all sums, and far less than an average term.
func onMatrixUnits(n int) tolerance { return tolerance{1e-5, 1e-5 * float64(n) / 4} }

// spaced returns a step for sampled that checks about so many of n rows, or all of fewer.
func spaced(n, about int) int { return n/about | 1 }

func silu(x float64) float64 { return x / (1 + math.Exp(-x)) }

func gemm(r *run) func() {
	m, n, k := r.size[0], r.size[1], r.size[2]
	x, w, bias := r.random("x", 1), r.random("w", 1), r.random("bias", 1)
	r.work = float64(m) * float64(n) * float64(k)
	return func() {
		y, x, w := r.result("y"), x.values(), w.values()
		r.each(m, func(i int) error {
			if !sampled(i, m, spaced(m, 256)) {
				return nil
			}
			return y.checkRow(i, onMatrixUnits(k), tabulate(n, func(j int) float64 { return silu(dot(x[i*k:][:k], w[j*k:]) + bias.at(j)) }))
		})
	}
}

func conv(r *run) func() {
	height, width, channels, filters := r.size[1], r.size[2], r.size[3], r.size[4]
	pixels := r.size[0] * height * width
	x, w, bias := r.random("x", 1), r.random("w", 1), r.random("bias", 1)
	r.work = float64(pixels) * float64(w.Len())
	return func() {
		y, x, w := r.result("y"), x.values(), w.values()
		r.each(pixels, func(pixel int) error {
			if !sampled(pixel, pixels, spaced(pixels, 16000)) {
				return nil
			}
			return y.checkRow(pixel, onMatrixUnits(9*channels), tabulate(filters, func(f int) float64 {
				return max(0, bias.at(f)+total(9, func(tap int) float64 {
					down, right := tap/3-1, tap%3-1
					if i, j := pixel/width%height+down, pixel%width+right; i < 0 || i >= height || j < 0 || j >= width {
						return 0
					}
					return dot(x[(pixel+down*width+right)*channels:][:channels], w[(f*9+tap)*channels:])
				}))
			}))
		})
	}
}

// attention lets weights that are rounded like the values err as a random walk, since a long row's mean is itself small.
func attention(roundsWeights bool) func(*run) func() {
	return func(r *run) func() {
		n, width := r.size[1], r.size[2]
		rows := r.size[0] * n
		q, k, v := r.random("query", 1), r.random("key", 1), r.random("value", 1)
		r.work = float64(q.Len()) * float64(n)
		rounding := 0.0
		if roundsWeights {
			rounding = roundoff(v.Type)
		}
		return func() {
			y, q, k, v := r.result("y"), q.values(), k.values(), v.values()
			r.each(rows, func(row int) error {
				if !sampled(row, rows, spaced(rows, 1+(1<<24)/n)) {
					return nil
				}
				weights, squares, mix := 0.0, 0.0, make([]float64, width)
				for j := row - row%n; j <= row; j++ {
					weight := math.Exp(dot(q[row*width:][:width], k[j*width:]) / math.Sqrt(float64(width)))
					weights, squares = weights+weight, squares+weight*weight
					for e, value := range v[j*width:][:width] {
						mix[e] += weight * float64(value)
					}
				}
				t := tolerance{1e-5, 2e-6 + 3*rounding*math.Sqrt(squares)/weights}
				return y.checkRow(row, t, tabulate(width, func(e int) float64 { return mix[e] / weights }))
			})
		}
	}
}

// nearest checks each result's score and their order, and for some queries that nothing else clearly beats the last.
func nearest(r *run) func() {
	queries, n, width, k := r.size[0], r.size[1], r.size[2], r.size[3]
	query, corpus := r.random("query", 1), r.random("corpus", 1)
	return func() {
		best, at, query, corpus := fetch[float32](r, "best"), fetch[int32](r, "at"), query.values(), corpus.values()
		t := onMatrixUnits(width)
		r.each(queries, func(q int) error {
			best, at := best[q*k:][:k], at[q*k:][:k]
			score := func(i int) float64 { return dot(query[q*width:][:width], corpus[i*width:]) }
			for j, i := range at {
				if i < 0 || int(i) >= n || slices.Index(at, i) < j || j > 0 && !(best[j-1] > best[j] || best[j-1] == best[j] && at[j-1] < i) {
					return fmt.Errorf("query %d gives %v at %v, which is wrong at place %d", q, best, at, j)
				}
				if err := t.check("best", q*k+j, float64(best[j]), score(int(i))); err != nil {
					return err
				}
			}
			if !sampled(q, queries, spaced(queries, 48)) {
				return nil
			}
			for i := range n {
				if s := score(i); s > float64(best[k-1])+2*t.absolute && !slices.Contains(at, int32(i)) {
					return fmt.Errorf("query %d gives %v at %v, want %v at %d among them", q, best, at, s, i)
				}
			}
			return nil
		})
	}
}

// matvec counts as its work the bytes that it must move.
func matvec(r *run) func() {
	m, k := r.size[0], r.size[1]
	w, x := r.random("w", 1), r.random("x", 1)
	r.work = float64(len(w.Data) + len(x.Data) + 4*m)
	return func() { expectAll[float32](r, "y", summed(k), w.times(0, m, x.row(0, k))...) }
}
