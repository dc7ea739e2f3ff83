package schedule

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/pipeline"
	"github.com/kiln/kiln/gen/internal/target"
)

const (
	// sectorBytes is the least that device memory moves.
	sectorBytes = 32
	// fixedRegisters is what an invocation needs besides its columns.
	fixedRegisters = 24
	// registerFile is the registers of a multiprocessor.
	registerFile = 1 << 16
)

func (m March) points() int { return m.Block[0] * m.Block[1] * m.Block[2] }

func (m March) invocations() int { return m.Teams * m.Lanes }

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
	size, margin := m.invocations(), m.Margin()
	for box, packets := range m.Mailboxes {
		bytes += (packets*size + 2*margin) * box.Width * max(box.Type.Size(), 4)
	}
	for _, room := range m.PatchRooms() {
		bytes += room.Elements * max(room.Type.Size(), 4)
	}
	for i, out := range m.Steps[0].Outputs {
		if elements := size * m.points() * len(out.Components); m.Gathered[i] {
			bytes += elements * max(out.Components[0].Value.Type.Size(), 4)
		}
	}
	return bytes
}

// registers estimates what an invocation holds: what it carries and has loaded, and the results of one stage.
func (m March) registers() int {
	step, planes, bytes, stage := m.Steps[0], m.Block[pipeline.Planes], 0, 0
	for _, c := range step.Columns {
		bytes += (c.Hi - c.Lo) * sharedSize(c.Field)
		if c.Source == Loaded {
			bytes += planes * sharedSize(c.Field)
		}
	}
	for _, p := range step.Patches {
		// Each run also has an address in memory and one in the patch.
		apron := m.ApronOf(p)
		bytes += m.Turns(apron) * ((p.Lead-p.Plane+planes)*apron.Run*sharedSize(p.Field) + 8)
	}
	for _, s := range step.Stages {
		stage = max(stage, len(s.Fields))
	}
	for _, out := range step.Outputs {
		stage = max(stage, len(out.Components))
	}
	return fixedRegisters + bytes/4 + stage*m.points()
}

// occupancy estimates the workgroups that a multiprocessor holds.
func (m March) occupancy() int {
	const sharedFile, mostInvocations = 200 << 10, 2048
	return max(min(registerFile/m.allocated()/m.invocations(), sharedFile/(m.sharedBytes()+1<<10), mostInvocations/m.invocations()), 1)
}

// allocated returns the registers that a driver gives an invocation, which are a little more than the estimate.
func (m March) allocated() int { return roundUp(m.registers()*21/20, 8) }

// A stepLoad counts what an invocation does in a step.
type stepLoad struct {
	arithmetic, moves, barriers float64
	// loads and shared count accesses. Words counts the passes that they take through the first cache or the banks.
	loads, shared, words float64
	// gathered is the values that it stores by way of shared memory.
	gathered float64
	// late says that it loads its neighbours' inputs, which it never does ahead.
	late bool
}

func (s marchSite) stepLoad(m March) (l stepLoad) {
	step, planes, cols := m.Steps[0], float64(m.Block[pipeline.Planes]), m.Block[pipeline.Cols]
	points, width := float64(m.points()), 1.0
	if cols == target.Vector {
		width = target.Vector
	}
	l.arithmetic, l.barriers = points*float64(s.work), float64(roundUp(len(step.Rounds), 2))
	for _, c := range step.Columns {
		l.moves += float64(c.Hi - c.Lo)
		switch words := planes * float64(sharedSize(c.Field)/4); c.Source {
		case Received:
			l.shared, l.words = l.shared+planes, l.words+words
		case Patched:
			l.shared, l.words = l.shared+planes/width, l.words+words*float64(cols)/width
		case Loaded:
			l.late = l.late || c.Field.Spread && !step.Owns(c)
			// The lanes' addresses are this many words apart, and an access takes as many passes.
			stride := s.strideOf(c.Field)
			apart := max(float64(stride*cols*c.Field.Value.Buffer.Type.Size())/4, 1)
			if m.Run*stride%target.Vector == 0 && sharedSize(c.Field) == 4 {
				l.loads, l.words = l.loads+planes/target.Vector, l.words+planes*apart/target.Vector
			} else {
				l.loads, l.words = l.loads+planes, l.words+planes*(apart+0.5)
			}
		}
	}
	for _, p := range step.Patches {
		apron := m.ApronOf(p)
		turns := float64(m.Turns(apron))
		l.loads, l.shared = l.loads+planes*turns, l.shared+planes*turns+points/width
		l.words += points + planes*turns*float64(apron.Run)
		l.moves, l.barriers = l.moves+turns*float64((p.Lead-p.Plane)*apron.Run), float64(len(step.Rounds)+2)
	}
	for _, round := range step.Rounds {
		for _, packet := range round.Packets {
			l.shared, l.words = l.shared+1, l.words+float64(len(packet))
		}
	}
	for i, out := range step.Outputs {
		if m.Gathered[i] {
			l.gathered += points * float64(len(out.Components))
		}
	}
	return l
}

// strideOf returns the elements by which a loaded field's neighbouring columns lie apart.
func (s marchSite) strideOf(f *pipeline.Field) int {
	last := slices.IndexFunc(f.Value.Args, func(sub *ir.Expr) bool {
		place, _ := s.grid().PlaceOf(sub)
		return place == s.grid().Places[pipeline.Cols]
	})
	stride, _ := s.Product(f.Value.Buffer.Shape[last+1:]...).Int()
	return max(int(stride), 1)
}

// A traffic is the bytes of device memory that a march moves for each point.
type traffic struct {
	// halo is what neighbouring tiles load as well, and ragged the sectors that they store in part.
	loaded, halo, stored, ragged float64
}

func (s marchSite) traffic(m March) (t traffic) {
	step, rows, cols := m.Steps[0], pipeline.Rows, pipeline.Cols
	// straddles reports whether the core's rows may start inside a sector.
	straddles := func(size int) bool {
		return m.core(cols)*size%sectorBytes != 0 || m.Run < target.Vector && !s.MultipleOf(s.extent(cols), target.Vector)
	}
	for _, f := range step.Loaded {
		size, pitch := float64(f.Value.Buffer.Type.Size()), f.Value.Buffer.Type.Size()*s.strideOf(f)
		high, wide := float64(m.core(rows)+f.Reach.Hi[rows]-f.Reach.Lo[rows]), float64(m.core(cols)+f.Reach.Hi[cols]-f.Reach.Lo[cols])
		if f.Reach.Lo[cols] != 0 || f.Reach.Hi[cols] != 0 || straddles(pitch) {
			wide += sectorBytes / float64(pitch)
		}
		t.loaded, t.halo = t.loaded+size, t.halo+size*(high*wide/float64(m.core(rows)*m.core(cols))-1)
	}
	for _, out := range step.Outputs {
		size := out.Components[0].Out.Type.Size()
		if t.stored += float64(len(out.Components) * size); straddles(size * out.Interleaved) {
			t.ragged += float64(len(out.Components)/out.Interleaved) * sectorBytes / float64(m.core(cols))
		}
	}
	return t
}
