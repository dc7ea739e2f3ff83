package schedule

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/mid/pipeline"
	"github.com/kiln/kiln/gen/internal/target"
)

// nominalPoints stands for those of a grid's dynamic extents.
const nominalPoints = 1 << 26

// A cover is how marches cover a grid: how many there are, and the steps of each.
type cover struct{ marches, steps, length, points float64 }

// cover takes dynamic extents to be equal and large.
func (s marchSite) cover(m March) cover {
	fixed, dynamic := 1.0, 0.0
	for _, axis := range s.grid().Axes {
		if extent, ok := axis.Hi.Int(); ok {
			fixed *= float64(max(extent, 1))
		} else {
			dynamic++
		}
	}
	tiles, planes, points := 1.0, 1.0, 1.0
	for place, axis := range s.grid().Axes {
		known, ok := axis.Hi.Int()
		extent := float64(max(known, 1))
		if !ok {
			extent = max(math.Pow(nominalPoints/fixed, 1/dynamic), float64(m.tile(pipeline.Rows)), LeastLanes)
		}
		switch d := pipeline.Direction(slices.Index(s.grid().Places[:], place)); {
		case d < 0:
			tiles *= extent
		case d == pipeline.Planes:
			planes = extent
		case ok:
			tiles *= math.Ceil(extent / float64(m.core(d)))
		default:
			tiles *= extent/float64(m.core(d)) + 0.5
		}
		points *= extent
	}
	length, _ := m.Length(s.Spec, s.Int(int64(tiles)), s.Int(int64(planes))).Int()
	own := float64(length)
	return cover{tiles * math.Ceil(planes/own), (own + float64(m.Steps[0].Warm)) / float64(m.Block[pipeline.Planes]), own, points}
}

// Times are in cycles of one lane. They are fitted to some hundreds of marches on an H100, with a median error of 12%.
const (
	// These are the times to issue a step and each part of its load.
	stepTime, arithmeticTime, moveTime, loadTime, sharedTime, gatherTime, barrierTime = 7.3, 0.4, 1.7, 5.1, 0.83, 11, 3.9
	// cachedIssue is the longest step whose code stays in the instruction cache, and missCost what each doubling adds beyond that.
	cachedIssue, missCost = 1100, 0.37
	// wordTime is that of a word of shared memory or of the first cache, and byteTime that of a byte of device memory.
	wordTime, byteTime = 3.7, 5
	// These are how long a step waits: for loads that are ahead, for others that their neighbours have ahead, for those
	// that are not, at a barrier, and for each cycle of its own.
	aheadWait, lateWait, loadWait, barrierWait, issueWait = 610, 1000, 820, 27, 1.3
	// These are the bytes that one is worth: in a halo, in that of a patch whose loads are not ahead, in a partly stored sector,
	// in a sector that takes two stores, and in the planes by which a march starts early.
	haloCost, apronCost, raggedCost, pairCost, warmCost = 0.8, 1.9, 3.3, 1.36, 0.48
	// groupCost is what each doubling of a workgroup adds to its steps, and stallCost what loads add that nothing overlaps.
	groupCost, stallCost = 0.043, 0.2
	// overlap is the power of the norm that combines the times of a GPU's units: 1 if they took turns, and infinite if none ever waited.
	overlap = 2.1
	// launchTime is in cycles of the whole GPU.
	launchTime = 2800
	// lanesPerMultiprocessor is the operations that one issues in a cycle.
	lanesPerMultiprocessor = 128
)

// time estimates the cycles of a march's dispatch.
func (s marchSite) time(m March) float64 {
	l, c := s.stepLoad(m), s.cover(m)
	size := float64(m.invocations())
	issue := stepTime + arithmeticTime*l.arithmetic + moveTime*l.moves + loadTime*l.loads + sharedTime*l.shared + gatherTime*l.gathered + barrierTime*l.barriers
	issue *= 1 + missCost*math.Log2(max(issue/cachedIssue, 1))
	// Registers that the workgroup cannot have spill to memory.
	issue *= math.Pow(max(float64(m.allocated())*size/registerFile, 1), 4) * (1 + groupCost*math.Log2(size/target.LeastInvocations))
	wait := issueWait*issue + barrierWait*l.barriers*math.Sqrt(size/target.LeastInvocations)
	switch {
	case m.Ahead == 0:
		wait += loadWait
	case l.late:
		wait += aheadWait + lateWait
	default:
		wait += aheadWait
	}
	lanes, steps := float64(s.machine.Multiprocessors*lanesPerMultiprocessor), c.marches*c.steps*size
	norm := 0.0
	for _, time := range []float64{
		issue * steps / lanes,
		wordTime * (l.words + 2*l.gathered) * steps / lanes,
		byteTime * s.bytes(m, c) * c.points / lanes,
		wait * c.steps * max(c.marches/float64(m.Multiprocessors*m.Occupancy), 1),
	} {
		norm += math.Pow(time, overlap)
	}
	busy := math.Pow(norm, 1/overlap)
	if m.Ahead == 0 && len(m.Steps[0].Patches) == 0 {
		busy *= 1 + stallCost
	}
	return launchTime + busy
}

// bytes returns what a march's traffic for a point is worth in plain loads.
func (s marchSite) bytes(m March, c cover) float64 {
	t, step := s.traffic(m), m.Steps[0]
	halo, stored := haloCost*t.halo, t.stored
	if m.Ahead == 0 && len(step.Patches) > 0 {
		halo = apronCost * t.halo
	}
	if m.Block[pipeline.Cols] == 2 && !slices.Contains(m.Gathered, true) {
		stored *= pairCost
	}
	return (t.loaded+halo)*(1+warmCost*float64(step.Warm)/c.length) + stored + raggedCost*t.ragged
}
