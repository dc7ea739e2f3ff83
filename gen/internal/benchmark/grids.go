package main

import (
	"math"
	"math/rand/v2"
)

// A layout gives the place of component c of item i, where n items have parts components each.
type layout func(i, n, c, parts int) int

func interleaved(i, _, c, parts int) int { return i*parts + c }
func planar(i, n, c, _ int) int          { return c*n + i }

// A tap is the weight of the neighbour at an offset.
type tap struct {
	offset point
	weight float64
}

// star returns the taps along some axes. arms has the weights at a distance of one, two and so on.
func star(center float64, arms []float64, axes ...int) []tap {
	taps := []tap{{weight: center}}
	for _, axis := range axes {
		for i, weight := range arms {
			for _, side := range []int{-1, 1} {
				taps = append(taps, tap{weight: weight})
				taps[len(taps)-1].offset[axis] = side * (i + 1)
			}
		}
	}
	return taps
}

var (
	fivePoint   = star(0.2, []float64{0.2}, 1, 2)
	sevenPoint  = star(0.4, []float64{0.1}, 0, 1, 2)
	ninePoint   = append(star(0.4, []float64{0.1}, 1, 2), tap{point{0, -1, -1}, 0.05}, tap{point{0, -1, 1}, 0.05}, tap{point{0, 1, -1}, 0.05}, tap{point{0, 1, 1}, 0.05})
	eighthOrder = star(3*-205.0/72, []float64{8.0 / 5, -1.0 / 5, 8.0 / 315, -1.0 / 560}, 0, 1, 2)
)

func radiusOf(taps []tap) (radius point) {
	for _, t := range taps {
		for axis, offset := range t.offset {
			radius[axis] = max(radius[axis], offset, -offset)
		}
	}
	return radius
}

// convolve sets row to the weighted sums of p around the points from first on.
func (p patch) convolve(row []float64, first point, taps []tap) {
	clear(row)
	for _, t := range taps {
		for j, v := range p.row(first.plus(t.offset), len(row)) {
			row[j] += t.weight * v
		}
	}
}

func diffusion(passes int, taps []tap) func(*run) func() {
	return func(r *run) func() {
		start := r.uniform("u", 1)
		r.work = float64(len(start) * passes)
		return func() { r.expectDiffused("u", start, passes, taps) }
	}
}

// expectDiffused follows each probe of an output through the passes, with the shrinking margin that can still reach it.
func (r *run) expectDiffused(name string, start []float32, passes int, taps []tap) {
	grid, radius, got := gridOf(r.size...), radiusOf(taps), fetch[float32](r, name)
	for _, probe := range grid.probes() {
		region := probe.grown(passes, radius).within(grid.grown(1, radius))
		u, next := cut(region, grid, start), zeros(region)
		for left := passes - 1; left >= 0; left-- {
			live := probe.grown(left, radius).within(grid)
			live.rows(func(first point) { u.convolve(next.row(first, live.side(2)), first, taps) })
			u, next = next, u
		}
		r.expectIn(probe, name, got, grid.index, tolerance{absolute: 1e-6}, u)
	}
}

// wave is stable for any number of runs, since speeds are below 1.
func wave(r *run) func() {
	const passes = 10
	grid, radius := gridOf(r.size[0], r.size[0], r.size[0]), radiusOf(eighthOrder)
	start, earlier, speed := r.uniform("u", 1), r.uniform("before", 1), draw(r, "speed", (*rand.Rand).Float32)
	r.work = float64(len(start))
	return func() {
		gotU, gotBefore := fetch[float32](r, "u"), fetch[float32](r, "before")
		for _, probe := range grid.probes() {
			region := probe.grown(passes, radius).within(grid.grown(1, radius))
			u, before, bend := cut(region, grid, start), cut(region, grid, earlier), zeros(region)
			for left := passes - 1; left >= 0; left-- {
				live := probe.grown(left, radius).within(grid)
				live.rows(func(first point) {
					n := live.side(2)
					now, then, bent := u.row(first, n), before.row(first, n), bend.row(first, n)
					u.convolve(bent, first, eighthOrder)
					for j, s := range speed[grid.index(first):][:n] {
						then[j] = 2*now[j] - then[j] + 0.1*float64(s)*bent[j]
					}
				})
				u, before = before, u
			}
			r.expectIn(probe, "u", gotU, grid.index, tolerance{1e-5, 2e-5}, u)
			r.expectIn(probe, "before", gotBefore, grid.index, tolerance{1e-5, 2e-5}, before)
		}
	}
}

// The nine directions of the lattice, with their weights.
var directions = [9]tap{
	{point{0, 0, 0}, 4.0 / 9}, {point{0, 0, 1}, 1.0 / 9}, {point{0, 1, 0}, 1.0 / 9}, {point{0, 0, -1}, 1.0 / 9}, {point{0, -1, 0}, 1.0 / 9},
	{point{0, 1, 1}, 1.0 / 36}, {point{0, 1, -1}, 1.0 / 36}, {point{0, -1, -1}, 1.0 / 36}, {point{0, -1, 1}, 1.0 / 36},
}

// lbm starts within a hundredth of a fluid at rest, which keeps it stable.
func lbm(place layout) func(*run) func() {
	const passes = 20
	return func(r *run) func() {
		height, width := r.size[0], r.size[1]
		grid, radius, cells := gridOf(height, width), point{0, 1, 1}, height*width
		start := r.uniform("f", 0.01)
		parallel(cells, func(lo, hi int) {
			for cell := lo; cell < hi; cell++ {
				for q, d := range directions {
					at := place(cell, cells, q, 9)
					start[at] = float32(d.weight) * (1 + start[at])
				}
			}
		})
		put(r, "f", start...)
		r.work = float64(cells)
		onTorus := func(p point, q int) int {
			return place((p[1]%height+height)%height*width+(p[2]%width+width)%width, cells, q, 9)
		}
		return func() {
			got := fetch[float32](r, "f")
			for _, probe := range grid.probes() {
				region := probe.grown(passes, radius)
				var f, next [9]patch
				for q := range f {
					f[q], next[q] = zeros(region), zeros(region)
					region.rows(func(first point) {
						for j := range region.side(2) {
							f[q].values[region.index(first)+j] = float64(start[onTorus(first.plus(point{0, 0, j}), q)])
						}
					})
				}
				for left := passes - 1; left >= 0; left-- {
					live := probe.grown(left, radius)
					live.rows(func(first point) { streamAndCollide(&f, &next, first, live.side(2)) })
					f, next = next, f
				}
				for q := range f {
					r.expectIn(probe, "f", got, func(p point) int { return onTorus(p, q) }, tolerance{relative: 1e-5}, f[q])
				}
			}
		}
	}
}

// streamAndCollide sets n cells of next, from first on.
func streamAndCollide(f, next *[9]patch, first point, n int) {
	var g, out [9][]float64
	for q, d := range directions {
		g[q], out[q] = f[q].row(first.plus(point{0, -d.offset[1], -d.offset[2]}), n), next[q].row(first, n)
	}
	for j := range n {
		var rho, ux, uy float64
		for q, d := range directions {
			rho, ux, uy = rho+g[q][j], ux+float64(d.offset[2])*g[q][j], uy+float64(d.offset[1])*g[q][j]
		}
		ux, uy = ux/rho, uy/rho
		for q, d := range directions {
			cu := 3 * (float64(d.offset[2])*ux + float64(d.offset[1])*uy)
			out[q][j] = g[q][j] + 1.2*(d.weight*rho*(1+cu+0.5*cu*cu-1.5*(ux*ux+uy*uy))-g[q][j])
		}
	}
}

// sharpen is checked exactly: the blur is a multiple of 2^-16 below 256, which an f32 holds.
func sharpen(place layout) func(*run) func() {
	binomial := [9]int32{1, 8, 28, 56, 70, 56, 28, 8, 1}
	return func(r *run) func() {
		height, width := r.size[0], r.size[1]
		image := draw(r, "image", func(source *rand.Rand) uint8 { return uint8(source.Uint32()) })
		r.work = float64(len(image))
		pixels := height * width
		step := place(1, pixels, 0, 4)
		return func() {
			got := fetch[uint8](r, "sharp")
			r.each(4*height, func(row int) error {
				i, c := row/4, row%4
				down := make([]int32, width+8)
				for t, weight := range binomial {
					source := image[place(min(max(i+t-4, 0), height-1)*width, pixels, c, 4):]
					for j := range width {
						down[j+4] += weight * int32(source[j*step])
					}
				}
				for j := range 4 {
					down[j], down[width+4+j] = down[4], down[width+3]
				}
				first := place(i*width, pixels, c, 4)
				for j := range width {
					at := first + j*step
					blend := int32(image[at]) << 17
					for t, weight := range &binomial {
						blend -= weight * down[j+t]
					}
					want := math.RoundToEven(float64(min(max(blend, 0), 255<<16)) / (1 << 16))
					if err := exact.check("sharp", at, float64(got[at]), want); err != nil {
						return err
					}
				}
				return nil
			})
		}
	}
}
