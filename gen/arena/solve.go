package arena

import (
	"cmp"
	"math"
	"slices"
)

// A cell is an item that the search has yet to place. All placed items that it interferes with lie under it.
type cell struct {
	lo, hi     int32
	item, rank int32
	size       int64
	// base is the top of the placed items under the cell, and least its lowest possible offset.
	// When least is higher, the base has been tried, and the cell waits for another to rest on.
	base, least int64
}

func (c *cell) waits() bool         { return c.least > c.base }
func (c *cell) meets(d *cell) bool  { return c.lo < d.hi && d.lo < c.hi }
func (c *cell) isLike(d *cell) bool { return c.lo == d.lo && c.hi == d.hi && c.size == d.size }

// solve places cells within capacity, or reports that it cannot. It reorders them and raises their bounds.
func (s *search) solve(cells []cell, capacity int64) bool {
	if len(cells) == 0 {
		return true
	}
	lo, hi := int32(math.MaxInt32), int32(0)
	for i := range cells {
		lo, hi = min(lo, cells[i].lo), max(hi, cells[i].hi)
	}
	if !s.support(cells, capacity) || !s.fitsSections(cells, capacity, lo, hi) {
		s.patience--
		return false
	}
	defer func(mark int) { s.stack = s.stack[:mark] }(len(s.stack))
	if parts := s.split(cells, lo, hi); parts != nil {
		return s.solveParts(parts, capacity)
	}

	// A cell that meets all others can always be moved to the top.
	for i, c := range cells {
		if c.lo == lo && c.hi == hi {
			s.offsets[c.item] = capacity - c.size
			return s.solve(s.pushWithout(cells, i), capacity-c.size)
		}
	}

	key := fingerprint(cells, capacity)
	if _, known := s.failed[key]; known || s.exhausted() {
		s.patience--
		return false
	}
	next := lowest(cells)
	if s.focused {
		next = s.mostPressed(cells, capacity, lo, hi)
	}
	if s.branch(cells, next, capacity) {
		return true
	}
	if !s.exhausted() {
		s.failed[key] = struct{}{}
	}
	return false
}

// lowest returns the cell of least rank among the lowest, which are the last.
func lowest(cells []cell) int {
	next := len(cells) - 1
	for i := next - 1; i >= 0 && cells[i].least == cells[next].least; i-- {
		if cells[i].rank < cells[next].rank {
			next = i
		}
	}
	return next
}

// mostPressed returns a cell that none can lie under, for the section with the most trouble and the fewest choices.
func (s *search) mostPressed(cells []cell, capacity int64, lo, hi int32) int {
	floor, choices := s.floor, s.count
	for i := range cells {
		c := &cells[i]
		s.steps -= int(c.hi - c.lo)
		for t := c.lo; t < c.hi; t++ {
			floor[t] = c.least
		}
	}
	clear(choices[lo:hi])
	s.ready = s.ready[:0]
	for i := range cells {
		c := &cells[i]
		if !c.waits() && !slices.ContainsFunc(floor[c.lo:c.hi], func(f int64) bool { return f < c.least }) {
			s.ready = append(s.ready, i)
			for t := c.lo; t < c.hi; t++ {
				choices[t]++
			}
		}
	}
	next, most := 0, 0.0
	for _, i := range s.ready {
		c := &cells[i]
		for t := c.lo; t < c.hi; t++ {
			n := float64(choices[t])
			if floor[t]+s.load[t] < capacity {
				n++ // there is room to leave a gap
			}
			if pressure := s.trouble[t] / (n * n); pressure > most || pressure == most && c.rank < cells[next].rank {
				next, most = i, pressure
			}
		}
	}
	return next
}

// branch tries both fates of a cell that none can lie under: it rests on its base, or it lies higher.
func (s *search) branch(cells []cell, next int, capacity int64) bool {
	c, mark := cells[next], len(s.stack)
	s.offsets[c.item] = c.base
	rest := s.pushWithout(cells, next)
	for i := range rest {
		if d := &rest[i]; d.meets(&c) {
			d.base = max(d.base, c.base+c.size)
			d.least = max(d.least, d.base)
		}
	}
	if s.solve(rest, capacity) {
		return true
	}
	s.stack = s.stack[:mark]
	for i := range cells {
		if d := &cells[i]; d.isLike(&c) && d.least == c.least {
			d.least++
		}
	}
	return !s.exhausted() && s.solve(cells, capacity)
}

func (s *search) pushWithout(cells []cell, i int) []cell {
	mark := len(s.stack)
	s.stack = append(append(s.stack, cells[:i]...), cells[i+1:]...)
	return s.stack[mark:]
}

// support lifts each waiting cell onto the lowest top that another can have. It fails if one then passes the capacity,
// or would fit on its base under all the others: any placement from here could be changed into one that was tried.
func (s *search) support(cells []cell, capacity int64) bool {
	for changed := true; changed; {
		changed = false
		for i := len(cells) - 1; i >= 0; i-- {
			c := &cells[i]
			if !c.waits() {
				continue
			}
			bottom, top := capacity, capacity
			for j := range cells {
				if d := &cells[j]; j != i && d.meets(c) {
					bottom, top = min(bottom, d.least), min(top, d.least+d.size)
				}
			}
			s.steps -= len(cells)
			if c.base+c.size <= bottom || top+c.size > capacity || s.steps <= 0 {
				for t := c.lo; t < c.hi; t++ {
					s.trouble[t] += 1 / float64(c.hi-c.lo)
				}
				return false
			}
			if top > c.least {
				c.least, changed = top, true
			}
		}
	}
	return true
}

// fitsSections sorts cells from the highest down, and reports whether in each section,
// for each height, the cells that cannot start under it fit between it and the capacity.
func (s *search) fitsSections(cells []cell, capacity int64, lo, hi int32) bool {
	// Few cells have moved since the last sort, so insertion is fastest.
	for i := 1; i < len(cells); i++ {
		if cells[i-1].least >= cells[i].least {
			continue
		}
		c, j := cells[i], i
		for ; j > 0 && cells[j-1].least < c.least; j-- {
			cells[j] = cells[j-1]
		}
		cells[j] = c
		s.steps -= i - j
	}
	clear(s.load[lo:hi])
	for i := range cells {
		c := &cells[i]
		s.steps -= int(c.hi-c.lo) + stepsPerCell
		load, size, room := s.load[c.lo:c.hi], c.size, capacity-c.least
		for t := range load {
			if load[t] += size; load[t] > room {
				s.trouble[int(c.lo)+t]++
				return false
			}
		}
	}
	return true
}

// stepsPerCell is the cost of copying, hashing and scanning a cell, where visiting one of its sections costs 1.
const stepsPerCell = 16

// A part is cells that meet no others, so that they can be solved alone.
type part struct {
	cells   []cell
	trouble float64
	key     uint64
}

// split returns the parts of cells, the likeliest to fail first, or nil if there is only one.
func (s *search) split(cells []cell, lo, hi int32) (parts []part) {
	clear(s.count[lo : hi+1])
	for i := range cells {
		s.count[cells[i].lo+1]++
		s.count[cells[i].hi]--
	}
	from, crossing := lo, int32(0)
	for t := lo + 1; t <= hi; t++ {
		if crossing += s.count[t]; crossing > 0 {
			continue
		}
		if from == lo && t == hi {
			return nil
		}
		mark := len(s.stack)
		for i := range cells {
			if from <= cells[i].lo && cells[i].lo < t {
				s.stack = append(s.stack, cells[i])
			}
		}
		s.steps -= len(cells)
		if len(s.stack) > mark {
			parts = append(parts, part{cells: s.stack[mark:], trouble: slices.Max(s.trouble[from:t])})
		}
		from = t
	}
	slices.SortStableFunc(parts, func(a, b part) int { return cmp.Compare(b.trouble, a.trouble) })
	return parts
}

// solveParts solves each part. If one fails it remembers the solutions of those before, which will come back unchanged.
func (s *search) solveParts(parts []part, capacity int64) bool {
	for i := range parts {
		p := &parts[i]
		p.key = fingerprint(p.cells, capacity)
		solution, known := s.solved[p.key]
		for _, c := range solution {
			s.offsets[c.item] = c.offset
		}
		if known || s.solve(p.cells, capacity) {
			continue
		}
		for _, done := range parts[:i] {
			s.remember(done)
		}
		return false
	}
	return true
}

// A placed is an item with its offset.
type placed struct {
	item   int32
	offset int64
}

// leastRemembered is the size under which a part is cheaper to solve again than to keep.
const leastRemembered = 12

func (s *search) remember(p part) {
	if len(p.cells) < leastRemembered || s.solved[p.key] != nil {
		return
	}
	solution := make([]placed, len(p.cells))
	for i, c := range p.cells {
		solution[i] = placed{c.item, s.offsets[c.item]}
	}
	s.solved[p.key] = solution
}

// fingerprint identifies a subproblem, whatever the order of its cells.
func fingerprint(cells []cell, capacity int64) uint64 {
	sum := mix(^uint64(capacity))
	for i := range cells {
		c := &cells[i]
		sum += mix(mix(mix(uint64(c.item)+1)+uint64(c.base)) + uint64(c.least))
	}
	return sum
}

func mix(x uint64) uint64 {
	x = (x ^ x>>32) * 0x9e3779b97f4a7c15
	x = (x ^ x>>29) * 0xbf58476d1ce4e5b9
	return x ^ x>>32
}
