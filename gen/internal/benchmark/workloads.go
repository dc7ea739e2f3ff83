package main

import (
	"slices"

	"github.com/kiln/kiln/runtime/plan"
)

// A workload is a spec at one size.
type workload struct {
	name, spec string
	// entry names the program to run, if it is not the spec's first.
	entry string
	// size has the first dims in the spec's order, or what dims makes them from.
	size, small []int
	dims        func(size []int) []int
	// reps is the number of runs in a sample, as in bench/peers.py.
	reps int
	// least is the target, if there is one: a ratio to the fastest peer, or a share of the base's throughput or of the copy rate.
	least float64
	// base names the workload whose throughput a variation is compared with. One that has neither peers nor a base names itself.
	base            string
	dynamic, noFuse bool
	// forward names the workload that this one differentiates. Its time is also given as a multiple of that one's.
	forward string
	// fixed names a short dim that stays fixed when the others are dynamic.
	fixed string
	// program marks a whole program. A small size leaves its dims fixed, and it is no part of the twelve kernels' mean.
	program bool
	// storage, if set, replaces f16 as the type of buffers.
	storage plan.Type
	// streams says that the work is bytes, whose rate is compared with a copy's.
	streams bool
	// prepare writes the inputs, and returns the check of one run's results.
	prepare func(*run) (verify func())
}

func (w workload) hasPeers() bool { return w.base == "" }

// variation returns a workload that is compared with w, and is the same so far.
func (w workload) variation(suffix string) workload {
	w.base, w.name, w.least = w.name, w.name+"/"+suffix, 0
	return w
}

// resized returns a variation with dynamic dims.
func (w workload) resized(suffix string, size ...int) workload {
	w = w.variation(suffix)
	w.size, w.dynamic = size, true
	return w
}

// respelled returns a variation from another spec in bench/specs.
func (w workload) respelled(suffix, spec string, prepare func(*run) func()) workload {
	w = w.variation(suffix)
	w.spec, w.prepare = "bench/specs/"+spec+".yaml", prepare
	return w
}

// retyped returns a variation with another type in place of f16.
func (w workload) retyped(storage plan.Type) workload {
	w = w.variation(storage.String())
	w.storage = storage
	return w
}

// keeping gives a variation the target of a share of its base's throughput.
func (w workload) keeping(share float64) workload {
	w.least = share
	return w
}

var workloads = slices.Concat(kernels(), programs(), pairs(), models(), gradients(), streams())

// kernels returns the twelve workloads in spec/, and then their variations.
func kernels() []workload {
	matrix, awkward, little := []int{16384, 4096}, []int{10007, 3001}, []int{37, 301}
	vector, prime, short := []int{1 << 26}, []int{67108859}, []int{100003}
	var all, variations []workload
	add := func(name string, least float64, reps int, prepare func(*run) func(), size, awkward, small []int) workload {
		w := workload{name: name, spec: "spec/" + name + ".yaml", size: size, small: small, reps: reps, least: least, prepare: prepare}
		if name == "cg" {
			w.dims = func(sides []int) []int { return []int{sides[0] * sides[1]} }
		}
		all, variations = append(all, w), append(variations, w.resized("dynamic", awkward...))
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
	heat := add("heat", 3, 1, diffusion(100, fivePoint), []int{8192, 8192}, []int{10007, 6007}, []int{131, 1531})
	solve := add("cg", 1.3, 1, cg(laplacian), []int{2048, 2048}, []int{2039, 2053}, []int{83, 79})
	add("decode", 1, 50, decode, []int{12, 256, 1024}, []int{12, 251, 1021}, []int{3, 31, 67})
	product := add("matmul", 0.7, 10, matmul, []int{4096, 4096, 4096}, []int{4099, 4093, 3001}, []int{70, 67, 45})

	skewed, nine, solid := bins.resized("skewed", vector...), heat.resized("9-point", 8192, 8192), heat.resized("3-D", 256, 512, 512)
	skewed.prepare = histogram(0.9)
	nine.spec, nine.prepare = "bench/specs/stencil9.yaml", diffusion(100, ninePoint)
	solid.spec, solid.prepare, solid.small = "bench/specs/stencil3d.yaml", diffusion(20, sevenPoint), []int{9, 11, 13}
	uneven, unfused := solve.resized("power-law", 2048, 2048), rules.variation("no-fuse")
	uneven.prepare, unfused.noFuse = cg(powerLaw), true
	two := product.respelled("gated", "gated", gated)
	two.size, two.reps = []int{4096, 4096, 14336}, 1
	return slices.Concat(all, variations,
		[]workload{rows.resized("short", 1<<20, 64), rows.resized("long", 671, 100000).keeping(0.65), nine, solid, skewed, uneven, unfused, two})
}

// programs returns the whole programs, and then their variations.
func programs() []workload {
	fluid := program("lbm", "lbm", 1, 1, lbm(planar), []int{4096, 4096}, []int{37, 53})
	sound := program("wave", "wave", 1.15, 1, wave, []int{512}, []int{21})
	clusters := program("kmeans", "kmeans", 1.6, 3, kmeans, []int{1 << 21, 32, 256}, []int{2003, 32, 19})
	stars := program("nbody", "nbody", 1.2, 2, nbody(interleaved), []int{65536}, []int{301})
	photo := program("sharpen", "sharpen", 3, 3, sharpen(interleaved), []int{8192, 8192}, []int{37, 53})
	query := program("groupby", "groupby", 1.2, 3, groupby, []int{1 << 26}, []int{100003})
	filter := program("compact", "compact", 2.2, 10, compact, []int{1 << 26}, []int{100003})
	features := clusters.resized("features", 2097143, 33, 251)
	clusters.fixed = "D"
	return []workload{
		program("sort", "sort", 1, 3, sorting, []int{1 << 26}, []int{20011}),
		program("fft", "fft", 1.5, 10, spectrum, []int{8192, 4096}, []int{5, 512}),
		program("montecarlo", "montecarlo", 1.5, 2, montecarlo, []int{1 << 21, 256}, []int{1009, 64}),
		program("recurrence", "recurrence", 1.05, 10, recurrence, []int{4096, 16384}, []int{37, 301}),
		fluid, sound, clusters, stars, photo, query, filter,
		program("sort/batch", "sort_rows", 0, 3, sorting, []int{65536, 1000}, []int{7, 100}),
		program("fft/long", "fft", 0, 10, spectrum, []int{1, 1 << 22}, []int{1, 1 << 15}),
		program("recurrence/long", "recurrence", 0, 10, recurrence, []int{1, 1 << 26}, []int{1, 100003}),
		program("topk", "topk", 0, 10, topk, []int{1024, 128256, 40}, []int{3, 5003, 40}),

		fluid.resized("dynamic", 4099, 4093), fluid.respelled("interleaved", "lbm_interleaved", lbm(interleaved)),
		sound.resized("dynamic", 509), sound.respelled("named", "wave_named", wave),
		clusters.resized("dynamic", 2097143, 32, 251), features, clusters.respelled("temp", "kmeans_temp", kmeans),
		stars.resized("dynamic", 65521), stars.respelled("planar", "nbody_planar", nbody(planar)),
		photo.resized("dynamic", 8209, 8191), photo.respelled("planar", "sharpen_planar", sharpen(planar)),
		photo.respelled("nested", "sharpen_nested", sharpen(interleaved)),
		query.resized("dynamic", 67108859), query.respelled("sums", "groupby_sums", groupby),
		filter.resized("dynamic", 67108859), filter.respelled("flags", "compact_flags", compact),
	}
}

// pairs returns workloads that have no peers, each followed by the harder forms that should keep up with it.
func pairs() []workload {
	base := func(name string, reps int, prepare func(*run) func(), size, small []int) workload {
		w := program(name, name, 0, reps, prepare, size, small)
		w.base = name
		return w
	}
	attention := base("causal", 1, causal, []int{32, 4096, 128}, []int{2, 70, 16})
	long := attention.variation("long")
	long.size, long.small = []int{32, 8192, 128}, []int{1, 131, 16}

	cache := base("context", 50, cachedScores, []int{8, 64, 32768}, []int{3, 64, 301})
	masked, guarded := cache.variation("masked"), cache.variation("guarded")
	cache.entry, masked.entry, guarded.entry = "ranged", "masked", "guarded"
	masked.prepare = maskedScores

	search := base("patterns", 3, patterns(4), []int{1 << 26, 1 << 17}, []int{100003, 5003})
	longer := search.variation("long")
	longer.prepare = patterns(16)

	forward := base("filter", 10, filterBank, []int{256, 28, 32}, []int{5, 9, 4})
	backward := forward.respelled("gradient", "filter_gradient", filterGradient)
	batch := backward.resized("dynamic", 251, 29, 32)
	batch.fixed = "C"

	narrow := base("groups", 10, groups, []int{1 << 26}, []int{100003})
	return []workload{attention, long, cache, masked, guarded, search, longer, forward, backward, batch, narrow, narrow.respelled("wide", "groups_wide", wideGroups)}
}

// models returns the layers of neural networks and a whole model, and then their variations.
func models() []workload {
	layer := program("gemm", "gemm", 0.42, 10, gemm, []int{4096, 4096, 4096}, []int{72, 136, 48})
	filters := program("conv", "conv", 0.35, 10, conv, []int{64, 56, 56, 128, 128}, []int{2, 7, 9, 16, 24})
	heads := program("attention", "attention", 0.4, 10, attention(true), []int{64, 2048, 128}, []int{2, 80, 16})
	odd := func(w workload, size, small []int) workload {
		w = w.resized("dynamic", size...).keeping(0.7)
		w.small = small
		return w
	}
	uneven, long := odd(heads, []int{63, 2039, 128}, []int{3, 71, 16}), heads.variation("long")
	uneven.fixed = "D"
	long.size, long.small, long.reps = []int{32, 32768, 128}, []int{1, 200, 16}, 1
	return []workload{
		layer, filters, heads,
		program("search", "search", 2, 3, nearest, []int{256, 1 << 20, 384, 10}, []int{9, 2003, 32, 10}),
		program("llama", "llama", 1.05, 10, llama, []int{16, 2048, 8, 4, 64, 8192, 128256, 1024}, []int{2, 64, 2, 2, 16, 96, 301, 70}),

		odd(layer, []int{4099, 4093, 3001}, []int{71, 131, 45}), layer.retyped(plan.BF16).keeping(0.7),
		odd(filters, []int{63, 57, 55, 125, 127}, []int{3, 7, 5, 13, 19}), filters.retyped(plan.BF16).keeping(0.7),
		uneven, heads.retyped(plan.BF16).keeping(0.7), heads.retyped(plan.F32), heads.respelled("library", "attention_library", attention(false)), long,
	}
}

// gradients returns a step of training, and the forward and backward passes of other workloads.
func gradients() []workload {
	of := func(forward, spec string, reps int, prepare func(*run) func(), size, small []int) workload {
		w := program(forward+"/gradient", spec, 0, reps, prepare, size, small)
		w.forward = forward
		return w
	}
	heads := of("attention", "attention_gradient", 10, attentionGradient, []int{64, 2048, 128}, []int{2, 80, 16})
	wide := heads
	wide.name, wide.forward, wide.storage, wide.reps = "attention/f32/gradient", "attention/f32", plan.F32, 2
	plate := program("conductivity", "conductivity", 0, 1, conductivity, []int{1024, 1024, 1000}, []int{37, 53, 70})
	inverse := of(plate.name, "conductivity", 1, conductivityGradient, plate.size, plate.small)
	plate.base, inverse.entry = plate.name, "gradient"
	return []workload{
		program("train", "train", 0.9, 10, train, []int{4096, 784, 1024, 10}, []int{70, 45, 40, 10}),
		of("conv", "conv_gradient", 10, convGradient, []int{64, 56, 56, 128, 128}, []int{2, 7, 9, 16, 24}),
		heads, wide,
		of("heat", "heat_gradient", 1, heatGradient, []int{8192, 8192}, []int{67, 131}),
		plate, inverse,
	}
}

// streams returns a matrix-vector product in each type of weights.
func streams() (all []workload) {
	for _, storage := range []plan.Type{plan.F16, plan.Q8_0, plan.Q4_0, plan.Q4_K, plan.Q6_K} {
		w := program("matvec", "matvec", 0, 20, matvec, []int{28672, 8192}, []int{37, 768}).retyped(storage).keeping(0.7)
		w.streams = true
		all = append(all, w)
	}
	return all
}

func program(name, spec string, least float64, reps int, prepare func(*run) func(), size, small []int) workload {
	return workload{name: name, spec: "bench/specs/" + spec + ".yaml", size: size, small: small, reps: reps, least: least, prepare: prepare, program: true}
}
