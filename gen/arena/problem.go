package arena

import (
	"cmp"
	"slices"
)

// An item is a buffer that takes room: size units in the sections from lo up to hi.
type item struct {
	lo, hi int32
	size   int64
	buffer int     // its index in the caller's list
	length float64 // of its lifetime, in the caller's time
}

// A problem is a list of buffers in the form that every method works on. Time is cut into
// sections, one for each largest set of items that are live together, and sizes count units.
type problem struct {
	items    []item
	buffers  int
	sections int
	unit     int64   // bytes; a multiple of the alignment that divides every size
	live     []int64 // by section
	peak     int64
	pairs    int64 // that interfere
}

func newProblem(buffers []Buffer, alignment int64) (*problem, error) {
	if err := validate(buffers, alignment); err != nil {
		return nil, err
	}
	alignment = max(alignment, 1)
	p := &problem{buffers: len(buffers)}
	for i, b := range buffers {
		if b.Size > 0 && b.Lower < b.Upper {
			size := (b.Size + alignment - 1) / alignment * alignment
			p.items = append(p.items, item{size: size, buffer: i, length: float64(uint64(b.Upper) - uint64(b.Lower))})
			p.unit = gcd(p.unit, size)
		}
	}
	p.unit = max(p.unit, 1)
	for i := range p.items {
		p.items[i].size /= p.unit
	}
	p.cut(buffers)
	return p, nil
}

// cut sweeps over time. A section closes at the first end that follows a start.
func (p *problem) cut(buffers []Buffer) {
	starts := p.sorted(func(a, b *item) int { return cmp.Compare(buffers[a.buffer].Lower, buffers[b.buffer].Lower) })
	ends := p.sorted(func(a, b *item) int { return cmp.Compare(buffers[a.buffer].Upper, buffers[b.buffer].Upper) })
	var live, count int64
	for _, e := range ends {
		ending, grew := &p.items[e], false
		for ; len(starts) > 0; starts = starts[1:] {
			starting := &p.items[starts[0]]
			if buffers[starting.buffer].Lower >= buffers[ending.buffer].Upper {
				break
			}
			starting.lo, grew = int32(len(p.live)), true
			p.pairs += count
			live += starting.size
			count++
		}
		if grew {
			p.live = append(p.live, live)
			p.peak = max(p.peak, live)
		}
		ending.hi = int32(len(p.live))
		live -= ending.size
		count--
	}
	p.sections = len(p.live)
}

// An order ranks items; the lesser goes first.
type order func(a, b *item) int

func bySize(a, b *item) int {
	return cmp.Or(cmp.Compare(b.size, a.size), cmp.Compare(b.length, a.length))
}

func byLength(a, b *item) int {
	return cmp.Or(cmp.Compare(b.hi-b.lo, a.hi-a.lo), cmp.Compare(b.size, a.size))
}

func byArea(a, b *item) int {
	return cmp.Compare(float64(b.size)*float64(b.hi-b.lo), float64(a.size)*float64(a.hi-a.lo))
}

func byStart(a, b *item) int { return cmp.Compare(a.lo, b.lo) }

// sorted returns the indexes of the items in the given order, ties in the caller's.
func (p *problem) sorted(by order) []int32 {
	indexes := make([]int32, len(p.items))
	for i := range indexes {
		indexes[i] = int32(i)
	}
	slices.SortFunc(indexes, func(a, b int32) int { return cmp.Or(by(&p.items[a], &p.items[b]), cmp.Compare(a, b)) })
	return indexes
}

// interference returns for each item those that are live with it.
func (p *problem) interference() [][]int32 {
	graph := make([][]int32, len(p.items))
	started := p.sorted(byStart)
	for at, a := range started {
		for _, b := range started[at+1:] {
			if p.items[b].lo >= p.items[a].hi {
				break
			}
			graph[a], graph[b] = append(graph[a], b), append(graph[b], a)
		}
	}
	return graph
}

// A placement has each item's offset in units.
type placement []int64

func (p *problem) height(offsets placement) (height int64) {
	for i, offset := range offsets {
		height = max(height, offset+p.items[i].size)
	}
	return height
}

func (p *problem) layout(offsets placement) Layout {
	layout := Layout{Offsets: make([]int64, p.buffers), Size: p.height(offsets) * p.unit, LowerBound: p.peak * p.unit}
	for i, offset := range offsets {
		layout.Offsets[p.items[i].buffer] = offset * p.unit
	}
	return layout
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
