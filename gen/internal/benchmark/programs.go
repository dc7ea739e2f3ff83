package main

import (
	"fmt"
	"math"
	"math/bits"
	"math/cmplx"
	"math/rand/v2"

	"github.com/kiln/kiln/gen/internal/testing/philox"
)

// sorting needs no sort of its own: pairs of a key and its index that rise strictly are the stable order of a row.
func sorting(r *run) func() {
	n, x := r.size[len(r.size)-1], r.uniform("x", 1)
	return func() {
		sorted, order := fetch[float32](r, "sorted"), fetch[int32](r, "order")
		r.each(len(x), func(i int) error {
			row := x[i-i%n:][:n]
			if order[i] < 0 || int(order[i]) >= n || row[order[i]] != sorted[i] {
				return fmt.Errorf("sorted[%d] = %v, which is not the key at order[%[1]d] = %[3]d", i, sorted[i], order[i])
			}
			if i%n > 0 && !(sorted[i-1] < sorted[i] || sorted[i-1] == sorted[i] && order[i-1] < order[i]) {
				return fmt.Errorf("at %d, key %d (%v) follows key %d (%v)", i, order[i], sorted[i], order[i-1], sorted[i-1])
			}
			return nil
		})
	}
}

// topk checks that each result beats the next, and that only the other results beat the last.
func topk(r *run) func() {
	rows, n, k, x := r.size[0], r.size[1], r.size[2], r.uniform("x", 1)
	return func() {
		best, at := fetch[float32](r, "best"), fetch[int32](r, "at")
		r.each(rows, func(i int) error {
			row, best, at := x[i*n:][:n], best[i*k:][:k], at[i*k:][:k]
			beats := func(a, b int32) bool { return row[a] > row[b] || row[a] == row[b] && a < b }
			for j := range k {
				if at[j] < 0 || int(at[j]) >= n || row[at[j]] != best[j] || j > 0 && !beats(at[j-1], at[j]) {
					return fmt.Errorf("row %d gives %v at %v, which is wrong at place %d", i, best, at, j)
				}
			}
			better := 0
			for j := range int32(n) {
				if beats(j, at[k-1]) {
					better++
				}
			}
			if better != k-1 {
				return fmt.Errorf("in row %d, %d elements beat the last result, want %d", i, better, k-1)
			}
			return nil
		})
	}
}

// spectrum allows an error in proportion to the mean power, 2n/3, since a transform spreads its rounding over all bins.
func spectrum(r *run) func() {
	rows, n, re, im := r.size[0], r.size[1], r.uniform("xr", 1), r.uniform("xi", 1)
	return func() {
		roots := make([]complex128, n/2)
		for k := range roots {
			roots[k] = cmplx.Rect(1, -2*math.Pi*float64(k)/float64(n))
		}
		expect[float32](r, "power", rows, tolerance{1e-5, 1e-5 * 2 * float64(n) / 3}, func(i int) []float64 {
			z := radix2(re[i*n:][:n], im[i*n:][:n], roots)
			return tabulate(n, func(k int) float64 { return real(z[k])*real(z[k]) + imag(z[k])*imag(z[k]) })
		})
	}
}

// radix2 transforms a row whose length is a power of two, given the first half of its roots of unity.
func radix2(re, im []float32, roots []complex128) []complex128 {
	n := len(re)
	z := make([]complex128, n)
	for i := range z {
		z[bits.Reverse(uint(i))>>(bits.LeadingZeros(uint(n))+1)] = complex(float64(re[i]), float64(im[i]))
	}
	for half := 1; half < n; half *= 2 {
		stride := n / (2 * half)
		for start := 0; start < n; start += 2 * half {
			for k := range half {
				even, odd := z[start+k], z[start+k+half]*roots[k*stride]
				z[start+k], z[start+k+half] = even+odd, even-odd
			}
		}
	}
	return z
}

// montecarlo follows every path with the same random numbers. Other numbers would move the price fifty times the tolerance.
func montecarlo(r *run) func() {
	const seed = 1
	paths, steps := r.size[0], r.size[1]
	r.params = []uint64{seed}
	return func() {
		payoff := make([]float64, paths)
		r.each(paths, func(path int) error {
			var level, sum float64
			var z [4]float64
			for t := range steps {
				if t%4 == 0 {
					z = philox.Normals(philox.Words(seed, uint32(path), uint32(t)))
				}
				level += 0.0001 + 0.0125*z[t%4]
				sum += 100 * math.Exp(level)
			}
			payoff[path] = max(sum/float64(steps)-100, 0)
			return nil
		})
		price := total(paths, func(path int) float64 { return payoff[path] }) / float64(paths)
		expectAll[float32](r, "price", tolerance{relative: 2e-5}, price)
	}
}

func recurrence(r *run) func() {
	channels, n := r.size[0], r.size[1]
	a, b := draw(r, "a", (*rand.Rand).Float32), r.uniform("b", 1)
	return func() {
		expect[float32](r, "h", channels, elementwise, func(c int) []float64 {
			h := 0.0
			return tabulate(n, func(t int) float64 {
				h = float64(a[c*n+t])*h + float64(b[c*n+t])
				return h
			})
		})
	}
}
