package main

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// A layer is a linear one of the classifier, with its inputs and the loss's gradient by its results for each example.
type layer struct {
	w, bias     []float32
	in, towards [][]float64
}

func (l layer) apply(x []float64) []float64 {
	return tabulate(len(l.bias), func(j int) float64 {
		sum := float64(l.bias[j])
		for k, w := range l.w[j*len(x):][:len(x)] {
			sum += float64(w) * x[k]
		}
		return sum
	})
}

// addScaled adds a multiple of x to sum.
func addScaled[T float32 | float64](sum []float64, scale float64, x []T) {
	for i, v := range x[:len(sum)] {
		sum[i] += scale * float64(v)
	}
}

func rootMeanSquare(x []float64) float64 {
	return math.Sqrt(total(len(x), func(i int) float64 { return x[i] * x[i] }) / float64(len(x)))
}

// A classifier is its layers, with a ReLU between each and the next.
type classifier []layer

// example draws the input of example n, and returns its logits.
// It avoids inputs that bring a ReLU so near its kink that rounding would decide the slope.
func (c classifier) example(n int, x []float32) (logits []float64) {
	for i := range x {
		x[i] = rand.Float32()*2 - 1
	}
	z := tabulate(len(x), func(i int) float64 { return float64(x[i]) })
	for depth, l := range c {
		if depth > 0 {
			if slices.ContainsFunc(z, func(v float64) bool { return math.Abs(v) < 1e-5 }) {
				return c.example(n, x)
			}
			z = tabulate(len(z), func(i int) float64 { return max(z[i], 0) })
		}
		l.in[n], z = z, l.apply(z)
	}
	return z
}

// propagate takes the gradient by the logits of example n back through the layers.
func (c classifier) propagate(n int, towards []float64) {
	for depth, l := range slices.Backward(c) {
		if l.towards[n] = towards; depth == 0 {
			return
		}
		back := make([]float64, len(l.in[n]))
		for j, g := range towards {
			addScaled(back, g, l.w[j*len(back):])
		}
		towards = tabulate(len(back), func(k int) float64 {
			if l.in[n][k] > 0 {
				return back[k]
			}
			return 0
		})
	}
}

// gradients sums those of the weights and the bias over the examples.
func (l layer) gradients() (dw, dbias []float64) {
	dw, dbias = make([]float64, len(l.w)), make([]float64, len(l.bias))
	width := len(dw) / len(dbias)
	parallel(len(dbias), func(lo, hi int) {
		for n, in := range l.in {
			for j := lo; j < hi; j++ {
				addScaled(dw[j*width:][:width], l.towards[n][j], in)
				dbias[j] += l.towards[n][j]
			}
		}
	})
	return dw, dbias
}

// train takes the first step of Adam, and checks every weight against a backward pass in float64.
func train(r *run) func() {
	batch, widths := r.size[0], []int{r.size[1], r.size[2], r.size[2], r.size[3]}
	var net classifier
	for i, inputs := range widths[:3] {
		w, bias := fmt.Sprint("w", i+1), fmt.Sprint("b", i+1)
		net = append(net, layer{r.uniform(w, float32(1/math.Sqrt(float64(inputs)))), r.uniform(bias, 0.01), make([][]float64, batch), make([][]float64, batch)})
		for _, moment := range []string{"m" + w, "v" + w, "m" + bias, "v" + bias} {
			r.uniform(moment, 0)
		}
	}
	x, logits := make([]float32, batch*widths[0]), make([][]float64, batch)
	r.each(batch, func(n int) error {
		logits[n] = net.example(n, x[n*widths[0]:][:widths[0]])
		return nil
	})
	put(r, "x", x...)
	label := draw(r, "label", func(source *rand.Rand) int32 { return source.Int32N(int32(widths[3])) })
	r.params, r.work = []uint64{1}, float64(batch)
	return func() {
		loss := tally(1, batch, func(loss []float64, n int) {
			z := logits[n]
			sum := total(len(z), func(k int) float64 { return math.Exp(z[k]) })
			loss[0] += (math.Log(sum) - z[label[n]]) / float64(batch)
			towards := tabulate(len(z), func(k int) float64 { return math.Exp(z[k]) / sum / float64(batch) })
			towards[label[n]] -= 1 / float64(batch)
			net.propagate(n, towards)
		})
		expectAll[float32](r, "loss", elementwise, loss...)
		for i, l := range net {
			dw, dbias := l.gradients()
			r.expectAdam(fmt.Sprint("w", i+1), l.w, dw)
			r.expectAdam(fmt.Sprint("b", i+1), l.bias, dbias)
		}
	}
}

// expectAdam checks the first step. It moves a weight by little more than its gradient's sign, so the moments must show the size.
func (r *run) expectAdam(name string, before []float32, gradient []float64) {
	w, m, v := fetch[float32](r, name), fetch[float32](r, "m"+name), fetch[float32](r, "v"+name)
	t := tolerance{1e-5, 1e-4 * rootMeanSquare(gradient)}
	r.each(len(w), func(i int) error {
		mean, size := float64(m[i])/0.1, math.Sqrt(float64(v[i])/0.001)
		return cmp.Or(
			t.check("the gradient in m"+name, i, mean, gradient[i]),
			t.check("the gradient's size in v"+name, i, size, math.Abs(gradient[i])),
			tolerance{2e-7, 2e-8}.check(name, i, float64(w[i]), float64(before[i])-1e-3*mean/(size+1e-8)))
	})
}
