package cpu

import (
	"time"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/internal/team"
	"github.com/kiln/kiln/runtime/plan"
)

const (
	// pieceCost is the least number of operations, some ten microseconds' worth, that pay for another goroutine.
	pieceCost = 1 << 15
	// trustedCost is the number of operations in the first call of loops whose items cannot run long unseen.
	trustedCost = 1 << 22
)

// A phaseJob runs one phase of a kernel.
type phaseJob struct {
	*backend.Phase
	loops   *plan.Loops
	buffers [][]byte
	members []member
}

// A member is what one goroutine of the team works with.
type member struct {
	frame plan.Frame
	pace  pace
}

// dispatch runs the phases of a kernel in order.
func (j *phaseJob) dispatch(t *team.Team, op *backend.Op) {
	j.buffers = j.buffers[:0]
	for _, region := range op.Bindings {
		j.buffers = append(j.buffers, region.Bytes())
	}
	for i := range op.Launch.Phases {
		j.Phase, j.loops = &op.Launch.Phases[i], &op.Launch.Kernel.Loops[i]
		if j.Items <= 0 {
			continue
		}
		grain, members := max(pieceCost/max(j.Cost, 1), 1), j.members
		if j.Items/2 < grain {
			members = members[:1]
		}
		first := pace{items: max(grain/8, 1)}
		if j.loops.Polls {
			first.items = max(trustedCost/max(j.Cost, 1), 1)
		}
		// Scratch grows here, not on first use: any member may take a piece in a later run, which must not allocate.
		for i := range members {
			m := &members[i]
			if m.pace = first; int64(len(m.frame.Scratch)) < j.ScratchBytes {
				m.frame.Scratch = aligned(j.ScratchBytes)
			}
		}
		t.Run(j, int(j.Items), int(grain))
	}
	clear(j.buffers)
}

func (j *phaseJob) Do(member, lo, hi int) {
	m := &j.members[member]
	m.frame.Buffers, m.frame.Args = j.buffers, j.Args
	for lo < hi && !m.frame.Stop.Load() {
		if int64(hi-lo) <= m.pace.items {
			j.loops.Run(&m.frame, lo, hi)
			return
		}
		start, next := time.Now(), lo+int(m.pace.items)
		j.loops.Run(&m.frame, lo, next)
		m.pace.adjust(time.Since(start))
		lo = next
	}
}

// callTime is about how long a call of Loops.Run should take, so that a run can be given up between two.
const callTime = 16 * time.Millisecond

// A pace is the number of items for each call. It goes by the clock, since Cost is only a guess.
type pace struct {
	items int64
	// first is how long the first call took. Most of it may be a cost of each call, which more items would spread.
	first time.Duration
}

func (p *pace) adjust(took time.Duration) {
	if p.first == 0 {
		p.first = took
	}
	switch {
	case took < callTime/8:
		p.items *= 8
	case took < callTime+p.first:
		p.items *= 2
	}
}
