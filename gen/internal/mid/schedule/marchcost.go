package schedule

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/gen/internal/mid/pipeline"
	"github.com/kiln/kiln/gen/internal/target"
)

const (
	// maxRegisters bounds the estimate of an invocation's.
	maxRegisters = 200
	// maxBlock bounds the points of a step, and maxStepSize its expression nodes.
	maxBlock, maxStepSize = 16, 8000
	// nominalPoints stands for those of a grid's dynamic extents.
	nominalPoints = 1 << 24
)

// Pipeline returns the pipeline of a nest's members, if it has a large grid and a march that suits every device.
func (f Fusion) Pipeline(nest *fuse.Nest) *pipeline.Pipeline {
	if f.machine.LeastPipeline == 0 {
		return nil
	}
	if line := pipeline.New(f.Spec, nest.Source(f.machine.ShortAxis)); line != nil && Marches(f.Spec, f.machine, line) {
		return line
	}
	return nil
}

// Marches reports whether a pipeline has a grid that is worth a march, and a march for the least of devices.
func Marches(s *flow.Spec, machine *target.Machine, line *pipeline.Pipeline) bool {
	if s.HasAtMost(line.Axes, machine.LeastPipeline-1) {
		return false
	}
	for range newMarchSite(s, machine, Choice{Portable: true}, line).marches() {
		return true
	}
	return false
}

// MarchTime estimates the time of a dispatch that runs the first of some pipelines, if a usual GPU can run them all in one kernel.
func MarchTime(s *flow.Spec, machine *target.Machine, lines ...*pipeline.Pipeline) (time float64, ok bool) {
	// Tiles that suit any number of columns also suit aligned ones. A dynamic number is as likely to be either.
	for _, aligned := range []bool{false, true} {
		site := newMarchSite(s, machine, Choice{Aligned: aligned}, lines...)
		if aligned && site.extent(pipeline.Cols).Op != ir.OpDim {
			return time, true
		}
		shapes := site.ranked()
		if len(shapes) == 0 {
			return 0, false
		}
		time += shapes[0].time
	}
	return time / 2, true
}

type timedShape struct {
	Shape
	time float64
}

// ranked returns the shapes that fit, fastest first by the estimate.
func (s marchSite) ranked() (shapes []timedShape) {
	for m := range s.marches() {
		shapes = append(shapes, timedShape{m.Shape, s.time(m)})
		if s.portable {
			// Few devices need it, so it is the least code.
			break
		}
	}
	slices.SortStableFunc(shapes, func(a, b timedShape) int { return cmp.Compare(a.time, b.time) })
	return shapes
}

// marches yields those that fit, the least first.
func (s marchSite) marches() iter.Seq[March] {
	return func(yield func(March) bool) {
		staged := []bool{false}
		if slices.ContainsFunc(s.grid().Loaded, func(f *pipeline.Field) bool { return f.Spread }) {
			staged = append(staged, true)
		}
		// Without planes there is one step, and none before it to load in.
		ahead := []int{0}
		if s.grid().Places[pipeline.Planes] >= 0 {
			ahead = append(ahead, 1)
		}
		for _, shape := range s.layouts() {
			for _, shape.Staged = range staged {
				for _, shape.Ahead = range ahead {
					if m := s.march(shape); s.fits(m) && !yield(m) {
						return
					}
				}
			}
		}
	}
}

// layouts returns the blocks and workgroups that are worth trying.
func (s marchSite) layouts() (shapes []Shape) {
	sizes, planes, rows, widths := []int{128, 256, 512}, []int{1}, []int{1}, []int{0}
	if s.grid().Places[pipeline.Rows] >= 0 {
		rows, widths = []int{1, 2, 4}, []int{16, 32, 64, 128}
	}
	if s.portable {
		sizes = sizes[:1]
	} else if s.grid().Places[pipeline.Planes] >= 0 {
		planes = []int{1, 2, 4}
	}
	for _, u := range planes {
		for _, r := range rows {
			for _, v := range []int{1, 2, 4} {
				for _, size := range sizes {
					for _, width := range widths {
						if lanes := cmp.Or(width/v, size); lanes >= 8 && u*r*v <= maxBlock {
							shapes = append(shapes, Shape{Block: pipeline.Offset{u, r, v}, Teams: size / lanes, Lanes: lanes})
						}
					}
				}
			}
		}
	}
	return shapes
}

// fits reports whether a march has a core, and room in a workgroup.
func (s marchSite) fits(m March) bool {
	invocations, bytes := s.limits()
	return m.invocations() <= invocations && m.sharedBytes() <= bytes && m.registers() <= maxRegisters &&
		m.rim(pipeline.Rows) <= m.core(pipeline.Rows) && m.rim(pipeline.Cols) <= m.core(pipeline.Cols) &&
		m.points()*s.size <= maxStepSize
}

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
			extent = max(math.Pow(nominalPoints/fixed, 1/dynamic), float64(m.tile(pipeline.Rows)), leastLanes)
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

// Times are in cycles of one lane. They are fitted to some hundred marches of twenty programs on an H100, with a median error of 11%.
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
	l, t, c := s.stepLoad(m), s.traffic(m), s.cover(m)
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
	halo, stored, stall := haloCost, t.stored, 1.0
	if m.Ahead == 0 && len(m.Steps[0].Patches) > 0 {
		halo = apronCost
	} else if m.Ahead == 0 {
		stall += stallCost
	}
	if m.Block[pipeline.Cols] == 2 && !m.Gathered[0] {
		stored *= pairCost
	}
	bytes := (t.loaded+halo*t.halo)*(1+warmCost*float64(m.Steps[0].Warm)/c.length) + stored + raggedCost*t.ragged
	norm := 0.0
	for _, time := range []float64{
		issue * steps / lanes,
		wordTime * (l.words + 2*l.gathered) * steps / lanes,
		byteTime * bytes * c.points / lanes,
		wait * c.steps * max(c.marches/float64(m.Multiprocessors*m.Occupancy), 1),
	} {
		norm += math.Pow(time, overlap)
	}
	return launchTime + stall*math.Pow(norm, 1/overlap)
}
