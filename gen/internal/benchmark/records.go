package main

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
)

// below draws an input of integers from 0 up to n.
func below[T uint8 | int32](r *run, name string, n int32) []T {
	return draw(r, name, func(source *rand.Rand) T { return T(source.Int32N(n)) })
}

func groupby(r *run) func() {
	const groups = 6
	flag, day := below[uint8](r, "flag", 256), below[int32](r, "day", 256)
	quantity, price, discount, tax := r.uniform("quantity", 1), r.uniform("price", 1), r.uniform("discount", 1), r.uniform("tax", 1)
	r.work = float64(len(flag))
	return func() {
		totals := tally(5*groups, len(flag), func(totals []float64, i int) {
			if day[i]%50 == 0 {
				return
			}
			net := float64(price[i]) * (1 - float64(discount[i]))
			for k, term := range [5]float64{float64(quantity[i]), float64(price[i]), net, net * (1 + float64(tax[i])), 1} {
				totals[k*groups+int(flag[i]%groups)] += term
			}
		})
		// The terms reach 4 in size.
		expectAll[float32](r, "totals", summed(16*len(flag)/groups), totals[:4*groups]...)
		expectAll[int32](r, "rows", exact, totals[4*groups:]...)
	}
}

// compact also checks that the elements past those found are kept.
func compact(r *run) func() {
	x, want := draw(r, "x", (*rand.Rand).Float32), r.uniform("kept", 1)
	r.work = float64(len(x))
	return func() {
		found := 0
		for _, v := range x {
			if v > 0.5 {
				want[found] = v
				found++
			}
		}
		got := fetch[float32](r, "kept")
		r.each(len(got), func(i int) error { return exact.check("kept", i, float64(got[i]), float64(want[i])) })
		expectAll[int32](r, "found", exact, float64(found))
	}
}

// groupTotals draws values of at most 100 in size in six groups. Its result gives the groups' totals of a function of them.
func groupTotals(r *run) func(of func(float64) float64) []float64 {
	g, v := below[uint8](r, "g", 6), draw(r, "v", func(source *rand.Rand) int32 { return source.Int32N(201) - 100 })
	r.work = float64(len(g))
	return func(of func(float64) float64) []float64 {
		return tally(6, len(g), func(totals []float64, i int) { totals[g[i]] += of(float64(v[i])) })
	}
}

func itself(v float64) float64 { return v }

func groups(r *run) func() {
	totals := groupTotals(r)
	return func() {
		sums := totals(itself)
		expectAll[int32](r, "c32", exact, sums...)
		expectAll[int32](r, "s32", exact, totals(math.Abs)...)
		expectAll[float32](r, "sf", tolerance{relative: 1e-5}, sums...)
	}
}

func wideGroups(r *run) func() {
	totals := groupTotals(r)
	return func() {
		sums := totals(itself)
		expectAll[int32](r, "c32", exact, sums...)
		expectAll[int64](r, "s64", exact, sums...)
		expectAll[float64](r, "sf", exact, sums...)
	}
}

// patterns looks for random texts of one length in random bytes, where one is planted, or all but its last byte, every thousand.
func patterns(length int) func(*run) func() {
	const capacity = 16
	head := func(text []byte) int { return int(text[0])<<8 | int(text[1]) }
	return func(r *run) func() {
		n, count := r.size[0], r.size[1]
		data, texts := below[uint8](r, "data", 256), slices.Collect(slices.Chunk(below[uint8](r, "text", 256), capacity))
		slices.SortFunc(texts, bytes.Compare)
		for at := 0; at < n; at += 1000 {
			copy(data[at:], texts[rand.IntN(count)][:length-rand.IntN(2)])
		}
		start := make([]int32, 1<<16+1)
		for _, text := range texts {
			start[head(text)+1]++
		}
		for h := range 1 << 16 {
			start[h+1] += start[h]
		}
		put(r, "data", data...)
		put(r, "text", slices.Concat(texts...)...)
		put(r, "length", slices.Repeat([]int32{int32(length)}, count)...)
		put(r, "start", start...)
		r.work = float64(n)
		return func() {
			data, want := append(data, make([]byte, capacity)...), make([]int32, n)
			counts := tally(count, n, func(counts []float64, i int) {
				want[i] = -1
				for t := start[head(data[i:])]; t < start[head(data[i:])+1]; t++ {
					if bytes.HasPrefix(data[i:], texts[t][:length]) {
						want[i] = t
					}
				}
				if want[i] >= 0 {
					counts[want[i]]++
				}
			})
			got := fetch[int32](r, "found")
			r.each(n, func(i int) error { return exact.check("found", i, float64(got[i]), float64(want[i])) })
			expectAll[int32](r, "counts", exact, counts...)
		}
	}
}
