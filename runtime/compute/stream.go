package compute

import (
	"context"
	"slices"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/pool"
)

const (
	// smallBytes is the most that rides with a run instead of taking a submission of its own.
	smallBytes   = 64 << 10
	mailboxBytes = 4 * smallBytes
	// maxPending bounds the transfers that wait for a run.
	maxPending = 64
)

// A stream is an instance's submissions, and the transfers that will ride with the next.
type stream struct {
	queue      backend.Queue
	last, done backend.Ticket
	pending    []backend.Op
	// The mailbox holds the data of small writes until the device has copied it.
	mailbox allocation
	letters *pool.Arena[byte]
}

// transfer queues a fill or a copy ahead of the next submission.
func (s *stream) transfer(op backend.Op) {
	if op.To.Size == 0 {
		return
	}
	if s.willWrite(op.To) || s.willWrite(op.From) {
		s.pending = append(s.pending, backend.Op{Kind: backend.Barrier})
	}
	s.pending = append(s.pending, op)
}

func (s *stream) willWrite(r backend.Region) bool {
	return slices.ContainsFunc(s.pending, func(op backend.Op) bool { return op.To.Overlaps(r) })
}

// submit submits the pending transfers and then commands, which may be nil.
func (s *stream) submit(ctx context.Context, commands backend.Commands, awaited bool) error {
	if commands == nil && len(s.pending) == 0 {
		return nil
	}
	t, err := s.queue.Submit(ctx, backend.Batch{Transfers: s.pending, Commands: commands, Awaited: awaited})
	if err != nil {
		return err
	}
	s.last, s.pending = t, s.pending[:0]
	return nil
}

// submitWith submits the pending transfers and then ops. On failure ops are forgotten, so they may name memory that is about to go.
func (s *stream) submitWith(ctx context.Context, ops ...backend.Op) error {
	n := len(s.pending)
	s.pending = append(append(s.pending, backend.Op{Kind: backend.Barrier}), ops...)
	err := s.submit(ctx, nil, true)
	if err != nil {
		s.pending = s.pending[:n]
	}
	return err
}

// transferNow is submitWith, and waits for all work.
func (s *stream) transferNow(ctx context.Context, ops ...backend.Op) error {
	if err := s.submitWith(ctx, ops...); err != nil {
		return err
	}
	return s.await(ctx, s.last)
}

// drain submits the pending transfers and waits for all work.
func (s *stream) drain(ctx context.Context) error {
	if err := s.submit(ctx, nil, true); err != nil {
		return err
	}
	return s.await(ctx, s.last)
}

// await waits for the submission t and all before it.
func (s *stream) await(ctx context.Context, t backend.Ticket) error {
	if t <= s.done {
		return nil
	}
	if err := s.queue.Wait(ctx, t); err != nil {
		return err
	}
	s.done = t
	if s.idle() && len(s.pending) == 0 && s.letters != nil {
		s.letters.Reset()
	}
	return nil
}

// idle reports whether all submitted work is known to be done.
func (s *stream) idle() bool { return s.done == s.last }
