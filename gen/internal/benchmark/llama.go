package main

import (
	"fmt"
	"math"
	"slices"
)

// llama follows one token through the model. Each layer leaves a key and a value in the cache, which are checked,
// and then used as the device rounded them. The last layer shows only in the choice of the next token.
func llama(r *run) func() {
	const token = 7
	layers, d, groups, share, head, hidden, vocabulary, context := r.size[0], r.size[1], r.size[2], r.size[3], r.size[4], r.size[5], r.size[6], r.size[7]
	pos, heads := context*1000/1024, groups*share
	r.params = []uint64{token, uint64(pos)}
	// These scales keep each product near 1, and make attention, a mean of many values, count as much as the rest.
	weights := func(name string, inputs int) stored { return r.random(name, 3/math.Sqrt(float64(inputs))) }
	embed, gain, gain1, gain2 := weights("embed", d), r.random("gain", 1), r.random("gain1", 1), r.random("gain2", 1)
	wq, wk, wv, wo := weights("wq", d), weights("wk", d), weights("wv", d), weights("wo", heads*head/16)
	gate, up, down := weights("gate", d), weights("up", d), weights("down", hidden)
	keys, values := r.random("keys", 2), r.random("values", 2)
	return func() {
		newKeys, newValues, next := r.result("keys"), r.result("values"), int(fetch[int32](r, "next")[0])
		x := embed.row(token, d)
		add := func(y []float64) { x = tabulate(d, func(j int) float64 { return x[j] + y[j] }) }
		for l := range layers {
			n := rmsNorm(x, gain1.row(l, d))
			q, k, v := wq.times(l*heads*head, heads*head, n), wk.times(l*groups*head, groups*head, n), wv.times(l*groups*head, groups*head, n)
			var mixed []float64
			for g := range groups {
				first := (l*groups + g) * context
				// An angle of a thousand radians errs by a thousandth in f32.
				r.fail(newKeys.checkRow(first+pos, tolerance{absolute: 5e-3}, rope(k[g*head:][:head], pos)))
				r.fail(newValues.checkRow(first+pos, tolerance{absolute: 2e-3}, v[g*head:][:head]))
				cached := func(before, after stored) (rows [][]float64) {
					for t := range pos {
						rows = append(rows, before.row(first+t, head))
					}
					return append(rows, after.row(first+pos, head))
				}
				keys, values := cached(keys, newKeys), cached(values, newValues)
				for s := range share {
					mixed = append(mixed, attend(rope(q[(g*share+s)*head:][:head], pos), keys, values)...)
				}
			}
			add(wo.times(l*d, d, mixed))
			n = rmsNorm(x, gain2.row(l, d))
			z, u := gate.times(l*hidden, hidden, n), up.times(l*hidden, hidden, n)
			add(down.times(l*d, d, tabulate(hidden, func(i int) float64 { return silu(z[i]) * u[i] })))
		}
		logits := embed.times(0, vocabulary, rmsNorm(x, gain.row(0, d)))
		if top := slices.Max(logits); next < 0 || next >= vocabulary || !(logits[next] >= top-4e-3) {
			r.fail(fmt.Errorf("next = %d, want %d", next, slices.Index(logits, top)))
		}
	}
}

func rmsNorm(x, gain []float64) []float64 {
	root := math.Sqrt(total(len(x), func(j int) float64 { return x[j] * x[j] })/float64(len(x)) + 1e-5)
	return tabulate(len(x), func(j int) float64 { return x[j] / root * gain[j] })
}

// rope turns each element of a head's first half with its partner in the second.
func rope(x []float64, pos int) []float64 {
	half, turned := len(x)/2, make([]float64, len(x))
	for i := range half {
		sin, cos := math.Sincos(float64(pos) * math.Pow(500000, -float64(i)/float64(half)))
		turned[i], turned[half+i] = x[i]*cos-x[half+i]*sin, x[half+i]*cos+x[i]*sin
	}
	return turned
}

// attend scales its scores by an eighth at any size, as the spec does.
func attend(q []float64, keys, values [][]float64) []float64 {
	weights := tabulate(len(keys), func(t int) float64 {
		return math.Exp(total(len(q), func(e int) float64 { return q[e] * keys[t][e] }) / 8)
	})
	sum := total(len(weights), func(t int) float64 { return weights[t] })
	return tabulate(len(q), func(e int) float64 {
		return total(len(weights), func(t int) float64 { return weights[t] * values[t][e] }) / sum
	})
}
