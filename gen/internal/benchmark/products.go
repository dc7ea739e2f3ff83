package main

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/kiln/kiln/runtime/half"
)

func dot(x, y []float32) (sum float64) {
	for i, v := range x {
		sum += float64(v) * float64(y[i])
	}
	return sum
}

// halves draws an input of 16-bit floats from -scale to scale, and returns their values.
func halves[H interface {
	half.F16 | half.BF16
	Float32() float32
}](r *run, name string, scale float32, round func(float32) H) []float32 {
	stored := draw(r, name, func(source *rand.Rand) H { return round((source.Float32()*2 - 1) * scale) })
	values := make([]float32, len(stored))
	parallel(len(values), func(lo, hi int) {
		for i := lo; i < hi; i++ {
			values[i] = stored[i].Float32()
		}
	})
	return values
}

// kmeans lets a point that is almost as near to two centres go to either, and allows for that in those two alone.
func kmeans(r *run) func() {
	n, dims, centres := r.size[0], r.size[1], r.size[2]
	x, centre := r.uniform("x", 1), r.uniform("centre", 1)
	r.work = float64(n) * float64(dims) * float64(centres)
	return func() {
		// With a row for each coordinate, the sums of all the distances advance together.
		across := tabulate(dims*centres, func(i int) float64 { return float64(centre[i%centres*dims+i/centres]) })
		// A cluster's totals are those of its coordinates, its size, and its doubtful points.
		width := dims + 2
		totals := tally(centres*width, n, func(totals []float64, i int) {
			var room [256]float64
			point, distance := x[i*dims:][:dims], room[:centres]
			for d, v := range point {
				for k, c := range across[d*centres:][:len(distance)] {
					distance[k] += (float64(v) - c) * (float64(v) - c)
				}
			}
			least := slices.Min(distance)
			nearest := slices.Index(distance, least)
			for d, v := range point {
				totals[nearest*width+d] += float64(v)
			}
			totals[nearest*width+dims]++
			for k, other := range distance {
				if k != nearest && other <= least*(1+2e-6) {
					totals[nearest*width+dims+1]++
					totals[k*width+dims+1]++
				}
			}
		})
		got := fetch[float32](r, "moved")
		r.each(len(got), func(i int) error {
			cluster := totals[i/dims*width:][:width]
			size, doubtful := max(cluster[dims], 1), cluster[dims+1]
			return tolerance{1e-5, 2e-6 + 2*doubtful/size}.check("moved", i, float64(got[i]), cluster[i%dims]/size)
		})
	}
}

// nbody allows an error in proportion to the sizes of the pulls on a body, and less than an average one of them.
func nbody(place layout) func(*run) func() {
	return func(r *run) func() {
		n, at, mass := r.size[0], r.uniform("at", 1), r.uniform("mass", 1)
		r.work = float64(n) * float64(n)
		return func() {
			var x [3][]float64
			for c := range x {
				x[c] = tabulate(n, func(i int) float64 { return float64(at[place(i, n, c, 3)]) })
			}
			got := fetch[float32](r, "pull")
			r.each(n, func(i int) error {
				if !sampled(i, n, 7) {
					return nil
				}
				var px, py, pz, sizes float64
				for j, m := range mass {
					dx, dy, dz := x[0][j]-x[0][i], x[1][j]-x[1][i], x[2][j]-x[2][i]
					square := dx*dx + dy*dy + dz*dz + 1e-3
					w := float64(m) / (square * math.Sqrt(square))
					px, py, pz, sizes = px+w*dx, py+w*dy, pz+w*dz, sizes+math.Abs(w*dx)+math.Abs(w*dy)+math.Abs(w*dz)
				}
				for c, want := range []float64{px, py, pz} {
					at := place(i, n, c, 3)
					if err := (tolerance{absolute: 2e-6 * sizes}).check("pull", at, float64(got[at]), want); err != nil {
						return err
					}
				}
				return nil
			})
		}
	}
}

// gated scales its weights so that both products are near 1.
func gated(r *run) func() {
	rows, d, f := r.size[0], r.size[1], r.size[2]
	scale := float32(1 / math.Sqrt(float64(d)))
	x, gate, up := r.uniform("x", 1), halves(r, "wg", scale, half.NewBF16[float32]), halves(r, "wu", scale, half.NewBF16[float32])
	r.work = 2 * float64(rows) * float64(d) * float64(f)
	return func() {
		expect[float32](r, "u", rows, tolerance{1e-5, 5e-6}, func(t int) []float64 {
			if !sampled(t, rows, 127) {
				return nil
			}
			return tabulate(f, func(j int) float64 {
				g := dot(x[t*d:][:d], gate[j*d:])
				return g / (1 + math.Exp(-g)) * dot(x[t*d:][:d], up[j*d:])
			})
		})
	}
}

func causal(r *run) func() {
	heads, n, width := r.size[0], r.size[1], r.size[2]
	q, k, v := r.uniform("q", 1), r.uniform("kk", 1), r.uniform("v", 1)
	r.work = float64(len(q)) * float64(n)
	return func() {
		expect[float32](r, "o", heads*n, tolerance{1e-5, 2e-5}, func(row int) []float64 {
			if !sampled(row, heads*n, 61) {
				return nil
			}
			weights, out := 0.0, make([]float64, width)
			for j := row - row%n; j <= row; j++ {
				weight := math.Exp(dot(q[row*width:][:width], k[j*width:]))
				weights += weight
				for e, value := range v[j*width:][:width] {
					out[e] += weight * float64(value)
				}
			}
			return tabulate(width, func(e int) float64 { return out[e] / weights })
		})
	}
}

func cachedScores(r *run) func() { return scores(r, false) }
func maskedScores(r *run) func() { return scores(r, true) }

// scores uses about a thirtieth of the cache. The scores past that are kept, or else masked.
func scores(r *run, masked bool) func() {
	heads, width, capacity := r.size[0], r.size[1], r.size[2]
	q, keys, before, last := r.uniform("q", 1), halves(r, "kc", 1, half.NewF16[float32]), r.uniform("s", 1), capacity/30
	put(r, "pos", int32(last))
	r.params, r.work = []uint64{uint64(last)}, float64(last+1)
	return func() {
		expect[float32](r, "s", heads, summed(width), func(h int) []float64 {
			return tabulate(capacity, func(j int) float64 {
				switch {
				case j <= last:
					return dot(q[h*width:][:width], keys[(h*capacity+j)*width:])
				case masked:
					return math.Inf(-1)
				}
				return float64(before[h*capacity+j])
			})
		})
	}
}

// windows calls visit for each product of a bank of 3 by 3 filters on image n, with the places of its weight, pixel and result.
func windows(n, side, filters int, visit func(weight, pixel, result int)) {
	for weight := range 9 * filters {
		o, down, right := weight/9, weight%9/3-1, weight%3-1
		for y := max(-down, 0); y < min(side-down, side); y++ {
			for x := max(-right, 0); x < min(side-right, side); x++ {
				visit(weight, (n*side+y+down)*side+x+right, ((n*filters+o)*side+y)*side+x)
			}
		}
	}
}

func filterBank(r *run) func() {
	batch, side, filters := r.size[0], r.size[1], r.size[2]
	img, w := r.uniform("img", 1), r.uniform("w", 1)
	r.work = float64(len(img) * filters)
	return func() {
		expect[float32](r, "z", batch, elementwise, func(n int) []float64 {
			z := make([]float64, filters*side*side)
			windows(n, side, filters, func(weight, pixel, result int) { z[result-n*len(z)] += float64(w[weight]) * float64(img[pixel]) })
			return z
		})
	}
}

func filterGradient(r *run) func() {
	batch, side, filters := r.size[0], r.size[1], r.size[2]
	img, dz := r.uniform("img", 1), r.uniform("dz", 1)
	r.work = float64(len(dz))
	return func() {
		expectAll[float32](r, "gw", summed(len(img)), tally(9*filters, batch, func(gw []float64, n int) {
			windows(n, side, filters, func(weight, pixel, result int) { gw[weight] += float64(dz[result]) * float64(img[pixel]) })
		})...)
	}
}
