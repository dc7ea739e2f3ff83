package cpu

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/internal/team"
	"github.com/kiln/kiln/runtime/plan"
)

const (
	// pieceCost is the least number of operations, some ten microseconds' worth, that pay for another goroutine.
	pieceCost = 1 << 15
	// fillGrain is the same for the words of a fill.
	fillGrain = 1 << 17
)

// A queue does all work inside Submit, one op after another.
type queue struct {
	team   *team.Team
	last   backend.Ticket
	copier team.Copier
	fill   fillJob
	phase  phaseJob
}

type commands struct{ ops []backend.Op }

func (*commands) Free() {}

func (q *queue) Record(ops []backend.Op) (backend.Commands, error) { return &commands{ops}, nil }

func (q *queue) Submit(ctx context.Context, b backend.Batch) (backend.Ticket, error) {
	for i := range b.Transfers {
		q.do(&b.Transfers[i])
	}
	if c, ok := b.Commands.(*commands); ok {
		for i := 0; i < len(c.ops) && ctx.Err() == nil; i++ {
			q.do(&c.ops[i])
		}
	}
	q.last++
	return q.last, nil
}

func (q *queue) Wait(context.Context, backend.Ticket) error { return nil }

func (q *queue) Time(ctx context.Context, ops []backend.Op) ([]time.Duration, error) {
	times := make([]time.Duration, len(ops))
	for i := range ops {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		start := time.Now()
		q.do(&ops[i])
		times[i] = time.Since(start)
	}
	return times, nil
}

func (q *queue) Close() {}

func (q *queue) do(op *backend.Op) {
	switch op.Kind {
	case backend.Copy:
		q.copier.Copy(op.To.Bytes(), op.From.Bytes())
	case backend.Fill:
		q.fill = fillJob{op.To.Bytes(), op.Word}
		q.team.Run(&q.fill, int(op.To.Size/4), fillGrain)
		q.fill.to = nil
	case backend.Dispatch:
		q.dispatch(op)
	}
}

func (q *queue) dispatch(op *backend.Op) {
	job := &q.phase
	job.buffers = job.buffers[:0]
	for _, region := range op.Bindings {
		job.buffers = append(job.buffers, region.Bytes())
	}
	for i := range op.Launch.Phases {
		job.Phase, job.run = &op.Launch.Phases[i], op.Launch.Kernel.Loops[i].Run
		if job.Items <= 0 {
			continue
		}
		grain, frames := max(pieceCost/max(job.Cost, 1), 1), job.frames
		if job.Items/2 < grain {
			frames = frames[:1]
		}
		// Scratch grows here, not on first use: any member may take a piece in a later run, which must not allocate.
		for member := range frames {
			if frame := &frames[member]; int64(len(frame.Scratch)) < job.ScratchBytes {
				frame.Scratch = aligned(job.ScratchBytes)
			}
		}
		q.team.Run(job, int(job.Items), int(grain))
	}
	clear(job.buffers)
}

// A phaseJob runs one phase of a kernel, with a frame for each member of the team.
type phaseJob struct {
	*backend.Phase
	run     func(f *plan.Frame, lo, hi int)
	buffers [][]byte
	frames  []plan.Frame
}

func (j *phaseJob) Do(member, lo, hi int) {
	frame := &j.frames[member]
	frame.Buffers, frame.Args = j.buffers, j.Args
	j.run(frame, lo, hi)
}

type fillJob struct {
	to   []byte
	word uint32
}

func (j *fillJob) Do(_, lo, hi int) {
	to := j.to[4*lo : 4*hi]
	if j.word == 0 {
		clear(to)
		return
	}
	binary.LittleEndian.PutUint32(to, j.word)
	for n := 4; n < len(to); n *= 2 {
		copy(to[n:], to[:n])
	}
}
