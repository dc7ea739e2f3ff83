package schedule

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/gen/internal/mid/pipeline"
	"github.com/kiln/kiln/gen/internal/target"
)

const (
	// maxRegisters bounds the estimate of an invocation's.
	maxRegisters = 200
	// maxStepSize bounds the expression nodes of a step.
	maxStepSize = 8000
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
	for range (marchSite{s, machine, []*pipeline.Pipeline{line}, false, true}).marches() {
		return true
	}
	return false
}

// MarchTime estimates the time of a dispatch that runs the first of some pipelines, if a usual GPU can run them all in one kernel.
func MarchTime(s *flow.Spec, machine *target.Machine, lines ...*pipeline.Pipeline) (time float64, ok bool) {
	// Tiles that suit any number of columns also suit aligned ones.
	shapes := marchSite{s, machine, lines, false, false}.ranked()
	if len(shapes) == 0 {
		return 0, false
	}
	return shapes[0].time, true
}

type timedShape struct {
	Shape
	time float64
}

// ranked returns the shapes that fit, fastest first by the estimate.
func (s marchSite) ranked() (shapes []timedShape) {
	for m := range s.marches() {
		shapes = append(shapes, timedShape{m.Shape, s.time(m)})
		if s.machine.X["all"] != 0 && !s.portable && (len(s.lines) > 1 || s.machine.X["T"] == 1) { // ZZ
			fmt.Println("SHAPE", s.aligned, m.Shape, s.debug(m)) // ZZ
		} // ZZ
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
		for _, shape := range s.layouts() {
			for _, shape.Staged = range staged {
				for shape.Ahead = range 2 {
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

const maxBlock = 16

// fits reports whether a march has a core, and room in a workgroup.
func (s marchSite) fits(m March) bool {
	invocations, bytes := s.limits()
	if s.machine.X["V"] != 0 && !s.portable { // ZZ
		return m.sharedBytes() <= bytes && m.rim(pipeline.Rows) < m.tile(pipeline.Rows) && m.rim(pipeline.Cols) < m.tile(pipeline.Cols) // ZZ
	} // ZZ
	return m.invocations() <= invocations && m.sharedBytes() <= bytes && m.registers() <= maxRegisters &&
		m.rim(pipeline.Rows) <= m.core(pipeline.Rows) && m.rim(pipeline.Cols) <= m.core(pipeline.Cols) &&
		m.points()*analysis.Size(m.Steps[0].Exprs()...) <= maxStepSize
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
	least, most := m.lengths()
	if x := s.machine.X["L"]; x != 0 { // ZZ
		least, most = x, x // ZZ
	} // ZZ
	count := math.Ceil(planes / min(max(math.Floor(tiles*planes/float64(s.busyGroups(m))), float64(least)), float64(most)))
	step := float64(m.Block[pipeline.Planes])
	own := math.Ceil(planes / count / step)
	return cover{tiles * count, own + float64(m.Steps[0].Warm)/step, own * step, points}
}

func (s marchSite) debug(m March) string { // ZZ
	return fmt.Sprintf("%.0f %v %.4v %v %d %d %d", s.time(m), s.stepLoad(m), s.traffic(m), s.cover(m), m.Steps[0].Warm, m.registers(), m.sharedBytes()) // ZZ
} // ZZ

func (s marchSite) time(m March) float64 { return 1 }
