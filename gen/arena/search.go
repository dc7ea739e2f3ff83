package arena

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// maxSearched is the most items that are searched. A search holds up to half its square in cells.
const maxSearched = 2048

// A tactic is the manner of one run.
type tactic struct {
	// patience is the dead ends after which the run gives up.
	patience int
	// focused runs work on the most troubled section; others fill the arena evenly from the bottom.
	focused bool
}

// tactics are taken in turn, since no one of them suits every input.
var tactics = []tactic{{64, false}, {64, true}, {64, false}, {256, true}, {64, false}, {1024, false}}

// A search looks for a placement within a capacity, in many short depth-first runs. The runs differ
// in which items they try first: those that live in the sections where earlier runs failed.
//
// Building only grounded placements from the bottom up, bounding each section and splitting the problem in time are ideas from
// Moffitt, "MiniMalloc: A Lightweight Memory Allocator for Hardware-Accelerated Machine Learning", ASPLOS 2023.
type search struct {
	*problem
	offsets placement
	steps   int        // left for this capacity
	tactic             // what is left of this run's
	random  *rand.Rand // with a fixed seed
	trouble []float64  // by section: recent dead ends

	// What is known of subproblems, by fingerprint. It holds for every run and capacity.
	failed map[uint64]struct{}
	solved map[uint64][]placed

	stack []cell  // the subproblems of the current path
	load  []int64 // scratch, by section
	floor []int64 // scratch, by section
	count []int32 // scratch, by section
	ready []int   // scratch
}

// improve spends steps on lowering best toward goal: most on goal itself, the rest on halving the gap to it.
func (p *problem) improve(best placement, goal int64, steps int) placement {
	if len(p.items) > maxSearched || p.height(best) <= goal {
		return best
	}
	s := &search{
		problem: p,
		offsets: make(placement, len(p.items)),
		trouble: make([]float64, p.sections),
		failed:  map[uint64]struct{}{},
		solved:  map[uint64][]placed{},
		stack:   make([]cell, 0, len(p.items)*(len(p.items)+1)/2),
		load:    make([]int64, p.sections),
		floor:   make([]int64, p.sections),
		random:  rand.New(rand.NewPCG(0, 0)),
		count:   make([]int32, p.sections+1),
	}
	for target, share := goal, steps/4*3; share > 0 && target < p.height(best); {
		if s.fit(target, share) {
			best = slices.Clone(s.offsets)
		} else {
			goal = target + 1
		}
		steps -= share - s.steps
		target, share = goal+max(p.height(best)-goal, 0)/2, steps/3
	}
	return best
}

// fit reports whether it found offsets within capacity.
func (s *search) fit(capacity int64, steps int) bool {
	s.steps = steps
	for run := 0; s.steps > 0; run++ {
		s.tactic = tactics[run%len(tactics)]
		if s.solve(s.start(), capacity) {
			return true
		}
		if !s.exhausted() {
			return false // the run tried everything
		}
	}
	return false
}

func (s *search) exhausted() bool { return s.steps <= 0 || s.patience <= 0 }

// start returns the cells for a run, ranked by the trouble along their lifetimes, and lets that trouble fade.
func (s *search) start() []cell {
	for t := range s.trouble {
		s.trouble[t] = s.trouble[t]/2 + 1
	}
	sums := make([]float64, len(s.items))
	for i, it := range s.items {
		for _, trouble := range s.trouble[it.lo:it.hi] {
			sums[i] += trouble
		}
		sums[i] *= float64(1024 + s.random.IntN(512))
	}
	ranked := s.sorted(bySize)
	slices.SortStableFunc(ranked, func(a, b int32) int { return cmp.Compare(sums[b], sums[a]) })
	cells := make([]cell, len(ranked))
	for rank, i := range ranked {
		it := &s.items[i]
		cells[rank] = cell{lo: it.lo, hi: it.hi, size: it.size, item: i, rank: int32(rank)}
	}
	return cells
}
