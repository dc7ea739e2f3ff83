package main

import "math/rand/v2"

// A point is a depth, a row and a column. A grid of two dimensions has a depth of one.
type point [3]int

func (p point) plus(q point) point { return point{p[0] + q[0], p[1] + q[1], p[2] + q[2]} }

// A box is the points from lo up to hi.
type box struct{ lo, hi point }

// gridOf returns the box of a whole array of two or three dimensions.
func gridOf(size ...int) box {
	grid := box{hi: point{1, 1, 1}}
	copy(grid.hi[3-len(size):], size)
	return grid
}

func (b box) side(axis int) int { return b.hi[axis] - b.lo[axis] }

func (b box) volume() int { return b.side(0) * b.side(1) * b.side(2) }

// index returns the place of a point in an array that holds the box.
func (b box) index(p point) int {
	return ((p[0]-b.lo[0])*b.side(1)+p[1]-b.lo[1])*b.side(2) + p[2] - b.lo[2]
}

// grown returns the box with a margin of n times radius.
func (b box) grown(n int, radius point) box {
	for axis, r := range radius {
		b.lo[axis], b.hi[axis] = b.lo[axis]-n*r, b.hi[axis]+n*r
	}
	return b
}

func (b box) within(other box) box {
	for axis := range b.lo {
		b.lo[axis], b.hi[axis] = max(b.lo[axis], other.lo[axis]), min(b.hi[axis], other.hi[axis])
	}
	return b
}

// rows calls visit, on all cores, with the first point of each row.
func (b box) rows(visit func(first point)) {
	parallel(b.side(0)*b.side(1), func(lo, hi int) {
		for row := lo; row < hi; row++ {
			visit(b.lo.plus(point{row / b.side(1), row % b.side(1), 0}))
		}
	})
}

// probes returns the parts of a grid to check: two opposite corners, and along each axis a rod from edge to edge,
// which crosses every seam between tiles.
func (b box) probes() []box {
	corner := point{16, 160, 160}
	parts := []box{box{b.lo, b.lo}.grown(1, corner).within(b), box{b.hi, b.hi}.grown(1, corner).within(b)}
	for along := range b.lo {
		if b.side(along) == 1 {
			continue
		}
		at := b.lo.plus(point{rand.IntN(b.side(0)), rand.IntN(b.side(1)), rand.IntN(b.side(2))})
		rod := box{at, at}.grown(1, point{8, 8, 8}).within(b)
		rod.lo[along], rod.hi[along] = b.lo[along], b.hi[along]
		parts = append(parts, rod)
	}
	return parts
}

// A patch holds the values of a box.
type patch struct {
	box
	values []float64
}

func zeros(b box) patch { return patch{b, make([]float64, b.volume())} }

// cut returns the part of an array that lies in b, with zeros outside its grid.
func cut(b, grid box, data []float32) patch {
	p, inside := zeros(b), b.within(grid)
	inside.rows(func(first point) {
		row := p.row(first, inside.side(2))
		for j, v := range data[grid.index(first):][:len(row)] {
			row[j] = float64(v)
		}
	})
	return p
}

func (p patch) row(first point, n int) []float64 { return p.values[p.index(first):][:n] }

// expectIn compares the points of b in an output with a patch. at gives a point's place in the output.
func (r *run) expectIn(b box, name string, got []float32, at func(point) int, t tolerance, want patch) {
	r.each(b.volume(), func(i int) error {
		p := b.lo.plus(point{i / b.side(2) / b.side(1), i / b.side(2) % b.side(1), i % b.side(2)})
		return t.check(name, at(p), float64(got[at(p)]), want.values[want.index(p)])
	})
}
