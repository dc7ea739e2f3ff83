package arena

import (
	"cmp"
	"container/heap"
	"math"
	"slices"
)

// A ledge is a run of sections that are filled to the same height.
type ledge struct {
	lo, hi     int32
	height     int64
	prev, next *ledge
	slot       int // in the heap
}

// ledges is a heap with the lowest, then leftmost, ledge first.
type ledges []*ledge

func (h ledges) Len() int { return len(h) }
func (h ledges) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(h[i].height, h[j].height), cmp.Compare(h[i].lo, h[j].lo)) < 0
}
func (h ledges) Swap(i, j int) { h[i], h[j], h[i].slot, h[j].slot = h[j], h[i], j, i }
func (h *ledges) Push(x any) {
	l := x.(*ledge)
	l.slot, *h = len(*h), append(*h, l)
}
func (h *ledges) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// split cuts l at a section inside it and returns the right part.
func (h *ledges) split(l *ledge, at int32) *ledge {
	right := &ledge{lo: at, hi: l.hi, height: l.height, prev: l, next: l.next}
	if l.next != nil {
		l.next.prev = right
	}
	l.hi, l.next = at, right
	heap.Push(h, right)
	return right
}

// raise lifts l to a height and joins it with the neighbours that it meets there.
func (h *ledges) raise(l *ledge, height int64) {
	l.height = height
	heap.Fix(h, l.slot)
	for _, left := range []*ledge{l, l.prev} {
		if left == nil || left.next == nil || left.next.height != left.height {
			continue
		}
		right := left.next
		heap.Remove(h, right.slot)
		left.hi, left.next = right.hi, right.next
		if right.next != nil {
			right.next.prev = left
		}
	}
}

// skyline fills the arena from the bottom: the lowest ledge takes the first item that fits on it, and a ledge
// that nothing fits is given up. It needs no interference graph, so it suits inputs of any density.
func (p *problem) skyline(by order) placement {
	offsets, ranked := make(placement, len(p.items)), p.sorted(by)
	waiting := newSpanTree(p.items, ranked)
	open := ledges{{hi: int32(p.sections)}}
	for left := len(p.items); left > 0; {
		l := open[0]
		rank, ok := waiting.take(l.lo, l.hi)
		if !ok {
			open.raise(l, min(l.prev.top(), l.next.top()))
			continue
		}
		it := &p.items[ranked[rank]]
		offsets[ranked[rank]] = l.height
		if it.lo > l.lo {
			l = open.split(l, it.lo)
		}
		if it.hi < l.hi {
			open.split(l, it.hi)
		}
		open.raise(l, l.height+it.size)
		left--
	}
	return offsets
}

// top is l's height. Past either end of time stands a wall.
func (l *ledge) top() int64 {
	if l == nil {
		return math.MaxInt64
	}
	return l.height
}

// A spanTree is a k-d tree of the items' first and last sections. The root of a slice is its middle element.
type spanTree []spanNode

type spanNode struct{ own, subtree spanBounds }

// spanBounds has the latest start, the earliest end and the least rank of a set of items.
type spanBounds struct{ lo, hi, rank int32 }

var noSpans = spanBounds{-1, math.MaxInt32, math.MaxInt32}

func newSpanTree(items []item, ranked []int32) spanTree {
	t := make(spanTree, len(ranked))
	for rank, i := range ranked {
		t[rank].own = spanBounds{items[i].lo, items[i].hi, int32(rank)}
	}
	t.build(true)
	return t
}

func (t spanTree) build(onStart bool) {
	if len(t) == 0 {
		return
	}
	slices.SortFunc(t, func(a, b spanNode) int {
		if onStart {
			return cmp.Compare(a.own.lo, b.own.lo)
		}
		return cmp.Compare(a.own.hi, b.own.hi)
	})
	t[:len(t)/2].build(!onStart)
	t[len(t)/2+1:].build(!onStart)
	t.update()
}

func (t spanTree) bounds() spanBounds {
	if len(t) == 0 {
		return noSpans
	}
	return t[len(t)/2].subtree
}

func (t spanTree) update() {
	mid := len(t) / 2
	a, b, c := t[:mid].bounds(), t[mid].own, t[mid+1:].bounds()
	t[mid].subtree = spanBounds{max(a.lo, b.lo, c.lo), min(a.hi, b.hi, c.hi), min(a.rank, b.rank, c.rank)}
}

// take removes the item of least rank among those that lie within the sections from lo up to hi.
func (t spanTree) take(lo, hi int32) (rank int32, ok bool) {
	want := spanBounds{lo, hi, noSpans.rank}
	at := t.find(&want)
	if at < 0 {
		return 0, false
	}
	t.remove(at)
	return want.rank, true
}

func (b spanBounds) improves(want *spanBounds) bool {
	return b.rank < want.rank && b.lo >= want.lo && b.hi <= want.hi
}

// find lowers want.rank to that of the best match and returns its position, or -1 if there is none better.
func (t spanTree) find(want *spanBounds) (at int) {
	if !t.bounds().improves(want) {
		return -1
	}
	at, mid := -1, len(t)/2
	if t[mid].own.improves(want) {
		at, want.rank = mid, t[mid].own.rank
	}
	if i := t[mid+1:].find(want); i >= 0 {
		at = mid + 1 + i
	}
	if i := t[:mid].find(want); i >= 0 {
		at = i
	}
	return at
}

func (t spanTree) remove(at int) {
	switch mid := len(t) / 2; {
	case at < mid:
		t[:mid].remove(at)
	case at > mid:
		t[mid+1:].remove(at - mid - 1)
	default:
		t[mid].own = noSpans
	}
	t.update()
}
