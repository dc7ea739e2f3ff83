package main

import "slices"

// A workload is a spec at one size.
type workload struct {
	name, spec string
	// size has the dims in the spec's order; for cg, the sides of its grid.
	size, small []int
	// reps is the number of runs in a sample, as in bench/peers.py.
	reps int
	// least is the target ratio to the fastest peer, if there is one.
	least float64
	// base names the workload whose throughput a variation is compared with.
	base            string
	dynamic, noFuse bool
	// program marks a whole program. Its dims stay fixed at any size, and it is no part of the twelve kernels' mean.
	program bool
	// prepare writes the inputs, and returns the check of one run's results.
	prepare func(*run) (verify func())
}

var workloads = func() []workload {
	matrix, awkward, little := []int{16384, 4096}, []int{10007, 3001}, []int{37, 301}
	vector, prime, short := []int{1 << 26}, []int{67108859}, []int{100003}
	var all, variations []workload
	vary := func(w workload, suffix string, size ...int) workload {
		w.base, w.name, w.size, w.dynamic = w.name, w.name+"/"+suffix, size, true
		return w
	}
	add := func(name string, least float64, reps int, prepare func(*run) func(), size, awkward, small []int) workload {
		w := workload{name: name, spec: "spec/" + name + ".yaml", size: size, small: small, reps: reps, least: least, prepare: prepare}
		all, variations = append(all, w), append(variations, vary(w, "dynamic", awkward...))
		return w
	}
	add("gelu", 1, 10, gelu, matrix, awkward, little)
	rules := add("rules14", 1.25, 10, rules14, vector, prime, short)
	rows := add("softmax", 1.1, 10, softmax, matrix, awkward, little)
	add("layernorm", 0.97, 10, layernorm, matrix, awkward, little)
	add("stats", 1.2, 10, stats, vector, prime, short)
	add("colsum", 1.3, 10, colsum, matrix, awkward, little)
	add("transpose", 0.97, 10, transpose, []int{8192}, []int{8191}, []int{131})
	bins := add("histogram", 3, 10, histogram(0), vector, prime, short)
	heat := add("heat", 3, 1, diffusion(100, fivePoint), []int{8192, 8192}, []int{10007, 6007}, []int{45, 67})
	solve := add("cg", 1.3, 1, cg(laplacian), []int{2048, 2048}, []int{2039, 2053}, []int{83, 79})
	add("decode", 0.8, 50, decode, []int{12, 256, 1024}, []int{12, 251, 1021}, []int{3, 31, 67})
	add("matmul", 0.7, 10, matmul, []int{4096, 4096, 4096}, []int{4099, 4093, 3001}, []int{70, 67, 45})

	skewed, nine, solid := vary(bins, "skewed", vector...), vary(heat, "9-point", 8192, 8192), vary(heat, "3-D", 256, 512, 512)
	skewed.prepare = histogram(0.9)
	nine.spec, nine.prepare = "bench/specs/stencil9.yaml", diffusion(100, ninePoint)
	solid.spec, solid.prepare, solid.small = "bench/specs/stencil3d.yaml", diffusion(20, sevenPoint), []int{9, 11, 13}
	uneven, unfused := vary(solve, "power-law", 2048, 2048), vary(rules, "no-fuse", vector...)
	uneven.prepare, unfused.noFuse, unfused.dynamic = cg(powerLaw), true, false
	variations = append(variations, vary(rows, "short", 1<<20, 64), vary(rows, "long", 671, 100000), nine, solid, skewed, uneven, unfused)
	return slices.Concat(all, variations, programs)
}()

var programs = []workload{
	program("sort", "sort", 1, 3, sorting, []int{1 << 26}, []int{20011}),
	program("fft", "fft", 1.5, 10, spectrum, []int{8192, 4096}, []int{5, 512}),
	program("montecarlo", "montecarlo", 1.5, 2, montecarlo, []int{1 << 21, 256}, []int{1009, 64}),
	program("recurrence", "recurrence", 1.05, 10, recurrence, []int{4096, 16384}, []int{37, 301}),
	program("sort/batch", "sort_rows", 0, 3, sorting, []int{65536, 1000}, []int{7, 100}),
	program("fft/long", "fft", 0, 10, spectrum, []int{1, 1 << 22}, []int{1, 1 << 15}),
	program("recurrence/long", "recurrence", 0, 10, recurrence, []int{1, 1 << 26}, []int{1, 100003}),
	program("topk", "topk", 0, 10, topk, []int{1024, 128256, 40}, []int{3, 5003, 40}),
}

func program(name, spec string, least float64, reps int, prepare func(*run) func(), size, small []int) workload {
	return workload{name: name, spec: "bench/specs/" + spec + ".yaml", size: size, small: small, reps: reps, least: least, prepare: prepare, program: true}
}
