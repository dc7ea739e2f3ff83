package schedule

import (
	"cmp"
	"iter"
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
	planes, rows, widths := []int{1}, []int{1}, []int{0}
	if s.grid().Places[pipeline.Rows] >= 0 {
		rows, widths = []int{1, 2, 4}, []int{16, 32, 64, 128}
	}
	if !s.portable && s.grid().Places[pipeline.Planes] >= 0 {
		planes = []int{1, 2, 4}
	}
	for _, u := range planes {
		for _, r := range rows {
			for _, v := range []int{1, 2, 4} {
				for _, size := range s.workgroups(v) {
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

// workgroups returns the sizes that are worth trying for blocks of some columns.
func (s marchSite) workgroups(cols int) []int {
	switch {
	case s.portable:
		return []int{target.LeastInvocations}
	case cols == target.Vector && s.run(cols) < cols && s.isFlat():
		// Ragged blocks gather their stores, at a barrier where a small workgroup waits least.
		return []int{64}
	case cols == 2 && s.run(target.Vector) == target.Vector && s.isFlat():
		// Pairs take two accesses where a vector would take one.
		return nil
	}
	return []int{128, 256, 512}
}

// run returns the most columns, up to a block's, that are all inside the grid or all outside.
func (s marchSite) run(cols int) int {
	width, run := s.extent(pipeline.Cols), 1
	for run < min(cols, target.Vector) && (s.MultipleOf(width, 2*run) || s.aligned && width.Op == ir.OpDim) {
		run *= 2
	}
	return run
}

// isFlat reports whether the grid has planes and columns alone.
func (s marchSite) isFlat() bool {
	return s.grid().Places[pipeline.Planes] >= 0 && s.grid().Places[pipeline.Rows] < 0
}

// fits reports whether a march has a core, and room in a workgroup.
func (s marchSite) fits(m March) bool {
	invocations, bytes := s.limits()
	return m.invocations() <= invocations && m.sharedBytes() <= bytes && m.registers() <= maxRegisters &&
		m.rim(pipeline.Rows) <= m.core(pipeline.Rows) && m.rim(pipeline.Cols) <= m.core(pipeline.Cols) &&
		m.points()*s.size <= maxStepSize
}
