package cpu

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/internal/team"
)

const (
	// fillGrain is the least number of words that pay for another goroutine.
	fillGrain = 1 << 17
	// partBytes is how much of a fill or a copy is done between two looks at the context.
	partBytes = 32 << 20
)

// A queue does all work inside Submit, one op after another.
type queue struct {
	team   *team.Team
	last   backend.Ticket
	copier team.Copier
	fill   fillJob
	phase  phaseJob
	watch  watch
}

type commands struct{ ops []backend.Op }

func (*commands) Free() {}

func (q *queue) Build(context.Context, backend.Op) error { return nil }

func (q *queue) Record(_ context.Context, ops []backend.Op) (backend.Commands, error) {
	return &commands{ops}, nil
}

func (q *queue) Submit(ctx context.Context, b backend.Batch) (backend.Ticket, error) {
	for i := range b.Transfers {
		q.do(context.Background(), &b.Transfers[i])
	}
	if c, ok := b.Commands.(*commands); ok {
		q.watch.begin(ctx)
		defer q.watch.end()
		for i := 0; i < len(c.ops) && ctx.Err() == nil; i++ {
			q.do(ctx, &c.ops[i])
		}
	}
	q.last++
	return q.last, nil
}

func (q *queue) Wait(context.Context, backend.Ticket) error { return nil }

func (q *queue) Time(ctx context.Context, ops []backend.Op) ([]time.Duration, error) {
	times := make([]time.Duration, len(ops))
	q.watch.begin(ctx)
	defer q.watch.end()
	for i := 0; i < len(ops) && ctx.Err() == nil; i++ {
		start := time.Now()
		q.do(ctx, &ops[i])
		times[i] = time.Since(start)
	}
	return times, ctx.Err()
}

func (q *queue) Close() {}

func (q *queue) do(ctx context.Context, op *backend.Op) {
	if op.Kind == backend.Dispatch {
		q.phase.dispatch(q.team, op)
		return
	}
	for at := int64(0); at < op.To.Size && ctx.Err() == nil; at += partBytes {
		to := op.To.Slice(at, min(partBytes, op.To.Size-at))
		if op.Kind == backend.Copy {
			q.copier.Copy(to.Bytes(), op.From.Slice(at, to.Size).Bytes())
			continue
		}
		q.fill = fillJob{to.Bytes(), op.Word}
		q.team.Run(&q.fill, int(to.Size/4), fillGrain)
		q.fill.to = nil
	}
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
