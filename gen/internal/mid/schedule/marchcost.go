package schedule

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/gen/internal/mid/pipeline"
	"github.com/kiln/kiln/gen/internal/target"
)

// Times are in issue slots: that of one invocation's addition on a busy GPU.
const (
	// byteTime is that of a byte of device memory, and wordTime that of a word of shared memory or of the first cache.
	byteTime = 9
	wordTime = 4
	// stepTime is what a step takes besides its points, and barrierTime what each of its barriers does.
	stepTime    = 30
	barrierTime = 16
)

const (
	// maxRegisters is what an invocation can have, and fixedRegisters what it needs besides its columns.
	maxRegisters   = 220
	fixedRegisters = 24
	// maxStepSize bounds the expression nodes of a step.
	maxStepSize = 8000
	// nominalExtent stands for a dynamic one.
	nominalExtent = 1000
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
	_, _, ok := marchSite{s, machine, []*pipeline.Pipeline{line}, false, true}.bestShape()
	return ok
}

// MarchTime estimates the time that the first of some pipelines takes for each point, if a usual GPU can run them all in one kernel.
func MarchTime(s *flow.Spec, machine *target.Machine, lines ...*pipeline.Pipeline) (time float64, ok bool) {
	_, time, ok = marchSite{s, machine, lines, false, false}.bestShape()
	return time, ok
}

func (s marchSite) bestShape() (best Shape, time float64, ok bool) {
	shapes := s.shapes()
	if len(shapes) == 0 {
		return best, 0, false
	}
	return shapes[0], s.time(s.march(shapes[0])), true
}

// shapes returns those that fit, fastest first by the estimate.
func (s marchSite) shapes() (shapes []Shape) {
	times := map[Shape]float64{}
	invocations, _ := s.limits()
	planes, rows, lanes := []int{1}, []int{1}, []int{0}
	if s.grid().Places[pipeline.Rows] >= 0 {
		rows, lanes = []int{1, 2, 4}, []int{8, 16, 32, 64}
	} else if s.grid().Places[pipeline.Planes] >= 0 && !s.portable {
		planes = []int{1, 2, 4}
	}
	for _, u := range planes {
		for _, r := range rows {
			for _, v := range []int{1, 2, 4} {
				for _, size := range []int{128, 256, 512} {
					for _, l := range lanes {
						l = cmp.Or(l, size)
						shape := Shape{Block: pipeline.Offset{u, r, v}, Teams: size / l, Lanes: l, Staged: len(s.grid().Stages) > 0}
						if m := s.march(shape); size <= invocations && s.fits(m) {
							shapes, times[shape] = append(shapes, shape), s.time(m)
						}
					}
				}
			}
		}
	}
	slices.SortStableFunc(shapes, func(a, b Shape) int { return cmp.Compare(times[a], times[b]) })
	return shapes
}

func (m March) points() int { return m.Block[0] * m.Block[1] * m.Block[2] }

// fits reports whether a march has a core, and room in a workgroup.
func (s marchSite) fits(m March) bool {
	invocations, bytes := s.limits()
	if s.machine.X["V"] != 0 && !s.portable {
		return m.sharedBytes() <= bytes && m.rim(pipeline.Rows) < m.tile(pipeline.Rows) && m.rim(pipeline.Cols) < m.tile(pipeline.Cols)
	}
	return m.Teams*m.Lanes <= invocations && m.sharedBytes() <= bytes && m.registers() <= maxRegisters &&
		2*m.rim(pipeline.Rows) <= m.tile(pipeline.Rows) && 2*m.rim(pipeline.Cols) <= m.tile(pipeline.Cols) &&
		m.points()*analysis.Size(m.Steps[0].Exprs()...) <= maxStepSize
}

// Margin returns the most invocations by which one that sends a packet is from its reader. A mailbox has as many to spare at each end.
func (m March) Margin() (margin int) {
	for _, step := range m.Steps {
		for _, c := range step.Columns {
			if _, away := step.Owner(c.Tap(0)); c.Source == Received {
				distance := away[pipeline.Rows]*m.Lanes + away[pipeline.Cols]
				margin = max(margin, distance, -distance)
			}
		}
	}
	return margin
}

func (m March) sharedBytes() (bytes int) {
	size, margin := m.Teams*m.Lanes, m.Margin()
	for box, packets := range m.Mailboxes {
		bytes += (packets*size + 2*margin) * box.Width * max(box.Type.Size(), 4)
	}
	for i, out := range m.Steps[0].Outputs {
		if elements := size * m.points() * len(out.Components); m.Gathered[i] {
			bytes += (elements + elements/Banks) * max(out.Components[0].Value.Type.Size(), 4)
		}
	}
	return bytes
}

// Banks is the number of words of shared memory that a subgroup can reach at once.
const Banks = 32

// registers estimates what an invocation holds: what it carries and has loaded, and the results of one stage.
func (m March) registers() int {
	step, bytes, stage := m.Steps[0], 0, 0
	for _, c := range step.Columns {
		bytes += (c.Hi - c.Lo) * sharedSize(c.Field)
		if c.Source == Loaded {
			bytes += m.Block[pipeline.Planes] * sharedSize(c.Field)
		}
	}
	for _, s := range step.Stages {
		stage = max(stage, len(s.Fields))
	}
	for _, out := range step.Outputs {
		stage = max(stage, len(out.Components))
	}
	return fixedRegisters + bytes/4 + stage*m.points()
}

// time estimates that of a march for each point of its grid.
func (s marchSite) time(m March) float64 {
	step, points := m.Steps[0], float64(m.points())
	issued, words, bytes := float64(stepTime+barrierTime*len(step.Rounds)), 0.0, 0.0
	issued += points * float64(analysis.Work(step.Exprs()...))
	for _, c := range step.Columns {
		issued += float64(c.Hi - c.Lo)
		if fresh := float64(m.Block[pipeline.Planes]); c.Source == Received {
			issued, words = issued+fresh/2, words+fresh
		} else if c.Source == Loaded && m.Run == target.Vector {
			issued, words = issued+fresh, words+fresh
		} else if c.Source == Loaded {
			issued, words = issued+3*fresh, words+fresh*float64(max(m.Block[pipeline.Cols], 2))
		}
	}
	for _, round := range step.Rounds {
		for _, packet := range round.Packets {
			issued, words = issued+1, words+float64(len(packet))
		}
	}
	for _, f := range step.Loaded {
		bytes += float64(f.Value.Buffer.Type.Size())
	}
	for i, out := range step.Outputs {
		bytes += float64(len(out.Components) * out.Components[0].Out.Type.Size())
		if values := points * float64(len(out.Components)); m.Gathered[i] {
			issued, words = issued+6*values+barrierTime, words+2*values
		}
	}
	_, length := m.lengths()
	waste := 1 + float64(step.Warm)/float64(length)
	for d := pipeline.Rows; d <= pipeline.Cols; d++ {
		extent, core := nominalExtent, m.tile(d)-m.rim(d)
		if fixed, ok := s.extent(d).Int(); ok {
			extent = max(int(fixed), 1)
		}
		waste *= float64(roundUp(extent, core)) / float64(extent) * float64(m.tile(d)) / float64(core)
	}
	time := math.Hypot(max(issued, wordTime*words)/points*waste, byteTime*bytes)
	if registers := m.registers(); registers > 128 {
		time *= float64(registers) / 128
	}
	return time
}

func (m March) Debug() string {
	return fmt.Sprint("regs ", m.registers(), " sh ", m.sharedBytes()>>10, " rounds ", len(m.Steps[0].Rounds), " warm ", m.Steps[0].Warm)
}
