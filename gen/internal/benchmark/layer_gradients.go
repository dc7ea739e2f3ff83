package main

import (
	"cmp"
	"math"
	"slices"
)

// expectLoss checks the sum of an output's products with the seed.
func (r *run) expectLoss(y, seed []float32) {
	sums := tally(2, len(y), func(sums []float64, i int) {
		term := float64(y[i]) * float64(seed[i])
		sums[0], sums[1] = sums[0]+term, sums[1]+term*term
	})
	expectAll[float32](r, "loss", tolerance{1e-5, 1e-5 * math.Sqrt(sums[1])}, sums[0])
}

// convGradient takes the ReLU's slopes from the y that it has checked, since rounding decides those near the kink.
func convGradient(r *run) func() {
	height, width, channels, filters := r.size[1], r.size[2], r.size[3], r.size[4]
	pixels := r.size[0] * height * width
	forward := conv(r)
	x, w, seed := r.result("x"), r.result("w"), r.random("seed", 1)
	// beside returns the pixel that a tap reaches, or with a sign of -1 the one from which it reaches this.
	beside := func(pixel, tap, sign int) (other int, inside bool) {
		down, right := sign*(tap/3-1), sign*(tap%3-1)
		i, j := pixel/width%height+down, pixel%width+right
		return pixel + down*width + right, i >= 0 && i < height && j >= 0 && j < width
	}
	return func() {
		forward()
		dx, dw, dbias := r.result("dx"), r.result("dw"), r.result("dbias")
		y, dz, x, w := r.result("y").values(), seed.values(), x.values(), w.values()
		r.expectLoss(y, dz)
		for i := range dz {
			if y[i] == 0 {
				dz[i] = 0
			}
		}
		r.fail(dbias.checkRow(0, onMatrixUnits(pixels), tally(filters, pixels, func(sum []float64, pixel int) { addScaled(sum, 1, dz[pixel*filters:]) })))
		r.each(pixels, func(pixel int) error {
			if !sampled(pixel, pixels, spaced(pixels, 16000)) {
				return nil
			}
			want := make([]float64, channels)
			for tap := range 9 {
				if from, inside := beside(pixel, tap, -1); inside {
					for f, g := range dz[from*filters:][:filters] {
						addScaled(want, float64(g), w[(f*9+tap)*channels:])
					}
				}
			}
			return dx.checkRow(pixel, onMatrixUnits(9*filters), want)
		})
		r.each(9*filters, func(row int) error {
			if !sampled(row, 9*filters, spaced(9*filters, 100)) {
				return nil
			}
			want := make([]float64, channels)
			for pixel := range pixels {
				if to, inside := beside(pixel, row%9, 1); inside {
					addScaled(want, float64(dz[pixel*filters+row/9]), x[to*channels:])
				}
			}
			return dw.checkRow(row, onMatrixUnits(pixels), want)
		})
	}
}

// A walk is a row of sums of products, and the sum of the squares of its terms' sizes.
type walk struct {
	sums    []float64
	squares float64
}

func walks(n, width int) []walk {
	rows := make([]walk, n)
	for i := range rows {
		rows[i].sums = make([]float64, width)
	}
	return rows
}

// add adds a multiple of x. size is that of the multiple before anything in it cancelled.
func (w *walk) add(scale, size float64, x []float32) {
	addScaled(w.sums, scale, x)
	w.squares += size * size
}

// check lets each term be rounded a few times to the output's type, and those errors add up as a random walk.
func (w walk) check(got stored, row int) error {
	return got.checkRow(row, tolerance{1e-5, (2e-5 + 4*roundoff(got.Type)) * math.Sqrt(w.squares)}, w.sums)
}

// attentionGradient checks all of a few heads.
func attentionGradient(r *run) func() {
	heads, n, width := r.size[0], r.size[1], r.size[2]
	forward := attention(true)(r)
	q, k, v, seed := r.result("query"), r.result("key"), r.result("value"), r.random("seed", 1)
	return func() {
		forward()
		gotQ, gotK, gotV := r.result("dquery"), r.result("dkey"), r.result("dvalue")
		q, k, v, seed := q.values(), k.values(), v.values(), seed.values()
		r.expectLoss(r.result("y").values(), seed)
		r.each(heads, func(h int) (err error) {
			if !sampled(h, heads, spaced(heads, 3)) {
				return nil
			}
			at := h * n * width
			dq, dk, dv := headGradients(n, width, q[at:], k[at:], v[at:], seed[at:])
			for i := 0; i < n && err == nil; i++ {
				err = cmp.Or(dq[i].check(gotQ, h*n+i), dk[i].check(gotK, h*n+i), dv[i].check(gotV, h*n+i))
			}
			return err
		})
	}
}

// headGradients is the backward pass of one causal head.
func headGradients(n, width int, q, k, v, seed []float32) (dq, dk, dv []walk) {
	dq, dk, dv = walks(n, width), walks(n, width), walks(n, width)
	scale := 1 / math.Sqrt(float64(width))
	for i := range n {
		query, dy, y := q[i*width:][:width], seed[i*width:][:width], make([]float64, width)
		weights := tabulate(i+1, func(j int) float64 { return math.Exp(scale * dot(query, k[j*width:])) })
		sum := total(i+1, func(j int) float64 { return weights[j] })
		for j := range weights {
			weights[j] /= sum
			addScaled(y, weights[j], v[j*width:])
		}
		terms := tabulate(width, func(e int) float64 { return y[e] * float64(dy[e]) })
		mean, spread := total(width, func(e int) float64 { return terms[e] }), rootMeanSquare(terms)/scale
		for j, p := range weights {
			dp := dot(dy, v[j*width:])
			ds, size := scale*p*(dp-mean), scale*p*(math.Abs(dp)+math.Abs(mean)+spread)
			dq[i].add(ds, size, k[j*width:])
			dk[j].add(ds, size, query)
			dv[j].add(p, p, dy)
		}
		// The gradient by a row's maximum is 0 but for rounding, and goes to the key that won.
		dk[slices.Index(weights, slices.Max(weights))].squares += dq[i].squares
	}
	return dq, dk, dv
}
