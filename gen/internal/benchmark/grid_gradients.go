package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/kiln/kiln/gen/internal/data/datafile"
	"github.com/kiln/kiln/gen/internal/report/explain"
)

// heatGradient relies on the stencil's symmetry: the gradient is the seed, diffused.
func heatGradient(r *run) func() {
	const passes = 100
	start, seed := r.uniform("start", 1), r.uniform("seed", 1)
	r.work = float64(len(start) * passes)
	return func() {
		r.expectDiffused("u", start, passes, fivePoint)
		r.expectDiffused("dstart", seed, passes, fivePoint)
		r.expectLoss(fetch[float32](r, "u"), seed)
	}
}

// A plate is a grid with a conductivity for each cell. Its patches have a rim of zeros.
type plate struct {
	grid     box
	start, k patch
}

var laplace = star(-4, []float64{1}, 1, 2)

func newPlate(r *run) plate {
	p := plate{grid: gridOf(r.size[:2]...)}
	p.start = p.patch(r.uniform("start", 1))
	p.k = p.patch(draw(r, "k", func(source *rand.Rand) float32 { return 0.05 + 0.15*source.Float32() }))
	r.work = float64(p.grid.volume() * r.size[2])
	return p
}

func (p plate) patch(data []float32) patch {
	return cut(p.grid.grown(1, radiusOf(laplace)), p.grid, data)
}

// sweep calls visit for each row, with its place in a patch and the Laplacian of u along it.
func (p plate) sweep(u patch, visit func(at int, bent []float64)) {
	parallel(p.grid.side(1), func(lo, hi int) {
		bent := make([]float64, p.grid.side(2))
		for i := lo; i < hi; i++ {
			u.convolve(bent, point{0, i, 0}, laplace)
			visit(u.index(point{0, i, 0}), bent)
		}
	})
}

// step sets next to the state after u.
func (p plate) step(next, u patch) {
	p.sweep(u, func(at int, bent []float64) {
		for j, b := range bent {
			next.values[at+j] = u.values[at+j] + p.k.values[at+j]*b
		}
	})
}

// after returns the state some passes after u.
func (p plate) after(u patch, passes int) patch {
	u, next := patch{u.box, slices.Clone(u.values)}, zeros(u.box)
	for range passes {
		p.step(next, u)
		u, next = next, u
	}
	return u
}

// gradient returns that by the conductivity, given that by the last state. It keeps a state for each stretch of passes, and all of one stretch.
func (p plate) gradient(du patch, passes int) (dk patch) {
	const stretch = 32
	starts, states := []patch{p.start}, make([]patch, stretch)
	for done := stretch; done < passes; done += stretch {
		starts = append(starts, p.after(starts[len(starts)-1], stretch))
	}
	for i := range states {
		states[i] = zeros(du.box)
	}
	dk, flow := zeros(du.box), zeros(du.box)
	for s, start := range slices.Backward(starts) {
		states := states[:min(stretch, passes-s*stretch)]
		copy(states[0].values, start.values)
		for i := range states[1:] {
			p.step(states[i+1], states[i])
		}
		for _, u := range slices.Backward(states) {
			p.sweep(u, func(at int, bent []float64) {
				for j, b := range bent {
					dk.values[at+j] += du.values[at+j] * b
					flow.values[at+j] = du.values[at+j] * p.k.values[at+j]
				}
			})
			p.sweep(flow, func(at int, bent []float64) { addScaled(du.values[at:][:len(bent)], 1, bent) })
		}
	}
	return dk
}

func conductivity(r *run) func() {
	p := newPlate(r)
	return func() {
		r.expectIn(p.grid, "u", fetch[float32](r, "u"), p.grid.index, tolerance{absolute: 1e-6}, p.after(p.start, r.size[2]))
	}
}

// conductivityGradient also checks that the passes are not all kept, and that a second run gives the same bits.
func conductivityGradient(r *run) func() {
	p, seed := newPlate(r), r.uniform("seed", 1)
	return func() {
		got, want := fetch[float32](r, "dk"), p.gradient(p.patch(seed), r.size[2])
		r.expectIn(p.grid, "dk", got, p.grid.index, tolerance{1e-5, 1e-4 * rootMeanSquare(want.values)}, want)
		r.expectLoss(fetch[float32](r, "u"), seed)
		r.expectArenaUnder("gradient", 512<<20)
		r.fail(r.Run(context.Background(), r.program, r.params))
		if !slices.EqualFunc(got, fetch[float32](r, "dk"), func(a, b float32) bool { return math.Float32bits(a) == math.Float32bits(b) }) {
			r.fail(errors.New("dk has other bits in a second run"))
		}
	}
}

// expectArenaUnder needs a spec whose dims are fixed.
func (r *run) expectArenaUnder(program string, limit int64) {
	report, err := explain.At(r.compiled, datafile.NewLoader(r.spec), explain.SampleRanks)
	if err != nil {
		r.fail(err)
	} else if size := report.Programs[program].ArenaBytes; size >= limit {
		r.fail(fmt.Errorf("the arena has %d bytes, want under %d", size, limit))
	}
}
