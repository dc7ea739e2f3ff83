package schedule

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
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
	}
	if s.grid().Places[pipeline.Planes] >= 0 && !s.portable {
		planes = []int{1, 2, 4}
	}
	for _, u := range planes {
		for _, r := range rows {
			for _, v := range []int{1, 2, 4} {
				for _, size := range []int{128, 256, 512} {
					for _, l := range lanes {
						for k := range 4 {
							l = cmp.Or(l, size)
							shape := Shape{Block: pipeline.Offset{u, r, v}, Teams: size / l, Lanes: l, Ahead: k & 1, Staged: k > 1}
							if shape.Staged && !slices.ContainsFunc(s.grid().Loaded, func(f *pipeline.Field) bool { return f.Spread }) {
								continue
							}
							if m := s.march(shape); size <= invocations && s.fits(m) {
								shapes, times[shape] = append(shapes, shape), s.time(m)
								if s.machine.X["all"] != 0 && !s.portable && (len(s.lines) > 1 || s.machine.X["T"] == 1) {
									fmt.Println("SHAPE", s.aligned, u, r, v, size/l, l, k&1, k/2, s.load(m))
								}
							}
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
	for _, room := range m.PatchRooms() {
		bytes += room.Elements * max(room.Type.Size(), 4)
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
	for _, p := range step.Patches {
		apron := m.ApronOf(p)
		bytes += m.Turns(apron) * (m.Block[pipeline.Planes]*apron.Run*sharedSize(p.Field) + 8)
	}
	for _, s := range step.Stages {
		stage = max(stage, len(s.Fields))
	}
	for _, out := range step.Outputs {
		stage = max(stage, len(out.Components))
	}
	return fixedRegisters + bytes/4 + stage*m.points()
}

type load struct {
	points, work, moves, loads, loadWords, sharedOps, sharedWords, gathered, barriers, own, halo, written, waste, warm, length, groups, regs, shared float64
}

func (s marchSite) load(m March) (l load) {
	step, fresh := m.Steps[0], float64(m.Block[pipeline.Planes])
	l.points, l.work = float64(m.points()), float64(analysis.Work(step.Exprs()...))
	l.barriers = float64(roundUp(len(step.Rounds), 2))
	if len(step.Patches) > 0 {
		l.barriers = float64(len(step.Rounds) + 2)
	}
	cols := m.Block[pipeline.Cols]
	for _, c := range step.Columns {
		l.moves += float64(c.Hi - c.Lo)
		size := float64(sharedSize(c.Field) / 4)
		switch c.Source {
		case Received:
			l.sharedOps, l.sharedWords = l.sharedOps+fresh, l.sharedWords+fresh*size
		case Patched:
			l.sharedOps, l.sharedWords = l.sharedOps+fresh/float64(max(cols/4*4, 1)), l.sharedWords+fresh*size*float64(1+cols/2%2)
		case Loaded:
			stride, _ := s.strideOf(c.Field)
			span := float64(stride*cols*c.Field.Value.Buffer.Type.Size()) / 4
			if m.Run*stride%4 == 0 && size == 1 && (c.Col >= 0 && c.Col < cols || m.Run == 4) {
				l.loads, l.loadWords = l.loads+fresh/4, l.loadWords+fresh*max(span, 1)/4
			} else {
				l.loads, l.loadWords = l.loads+fresh, l.loadWords+fresh*(max(span, 1)+0.5)
			}
		}
	}
	for _, p := range step.Patches {
		apron := m.ApronOf(p)
		turns := fresh * float64(m.Turns(apron))
		l.loads, l.sharedOps = l.loads+turns, l.sharedOps+turns+l.points/float64(max(cols/4*4, 1))
		l.sharedWords += l.points + turns*float64(apron.Run)
	}
	for _, round := range step.Rounds {
		for _, packet := range round.Packets {
			l.sharedOps, l.sharedWords = l.sharedOps+1, l.sharedWords+float64(len(packet))
		}
	}
	for _, f := range step.Loaded {
		size, area := float64(f.Value.Buffer.Type.Size()), 1.0
		for d := pipeline.Rows; d <= pipeline.Cols; d++ {
			core, more := m.tile(d)-m.rim(d), f.Reach.Hi[d]-f.Reach.Lo[d]
			if d == pipeline.Cols && (more > 0 || m.Run < 4 && !s.MultipleOf(s.extent(d), 4)) {
				more += 8
			}
			area *= float64(core+more) / float64(core)
		}
		l.own, l.halo = l.own+size, l.halo+size*(area-1)
	}
	for i, out := range step.Outputs {
		l.written += float64(len(out.Components) * out.Components[0].Out.Type.Size())
		if m.Gathered[i] {
			l.gathered += l.points * float64(len(out.Components))
		}
	}
	l.waste, l.groups = 1, 1
	for d := pipeline.Rows; d <= pipeline.Cols; d++ {
		extent, core := nominalExtent, m.tile(d)-m.rim(d)
		if fixed, ok := s.extent(d).Int(); ok {
			extent = max(int(fixed), 1)
		}
		l.waste *= float64(roundUp(extent, core)) / float64(extent) * float64(m.tile(d)) / float64(core)
		l.groups *= float64(roundUp(extent, core) / core)
	}
	length, _ := s.sized(m).Length.Int()
	l.warm, l.length, l.regs, l.shared = float64(step.Warm), float64(length), float64(m.registers()), float64(m.sharedBytes())
	return l
}

func (s marchSite) strideOf(f *pipeline.Field) (int, bool) {
	last := slices.IndexFunc(f.Value.Args, func(sub *ir.Expr) bool {
		place, _ := s.grid().PlaceOf(sub)
		return place == s.grid().Places[pipeline.Cols]
	})
	n, ok := s.Product(f.Value.Buffer.Shape[last+1:]...).Int()
	return max(int(n), 1), ok
}

// time estimates that of a march for each point of its grid.
func (s marchSite) time(m March) float64 {
	l := s.load(m)
	if l.length == 0 {
		l.length = 12*l.warm + 1
	}
	waste := l.waste * (1 + l.warm/l.length)
	issued := stepTime + barrierTime*l.barriers + l.points*l.work + l.moves + 4*l.loads + l.sharedOps + 6*l.gathered
	words := l.loadWords + l.sharedWords + 2*l.gathered
	time := math.Hypot(max(issued, wordTime*words)/l.points*waste, byteTime*(l.own*(1+l.warm/l.length)+l.written+l.halo/2))
	return time * max(1, l.regs/110)
}
