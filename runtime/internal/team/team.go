// Package team splits a range of work over goroutines that outlast it.
package team

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// spinTime is how long a goroutine polls before it sleeps. The next kernel of a program usually comes sooner than a wake-up.
const spinTime = 50 * time.Microsecond

// A Job is work that can be done in any pieces. Concurrent calls have different members, each below Team.Size.
type Job interface {
	Do(member, lo, hi int)
}

// A Team is safe for concurrent use. Its goroutines start on first need.
type Team struct {
	size int

	busy    sync.Mutex // held by the caller whose job the helpers work on
	wake    chan struct{}
	helpers sync.WaitGroup

	// round is odd while a job is open. Helpers hold working for reading while they are inside one.
	round        atomic.Uint64
	working      sync.RWMutex
	sleepers     atomic.Int32
	job          Job
	items, piece int
	next         atomic.Int64
}

// New returns a team of size members, the caller of Run included.
func New(size int) *Team { return &Team{size: max(size, 1)} }

// Size returns the number of members.
func (t *Team) Size() int { return t.size }

// Run does items [0, n) in pieces of at least grain, and allocates nothing. A caller
// that finds the team at work does its job alone, since all processors are then in use.
func (t *Team) Run(job Job, n, grain int) {
	if n/2 < grain || t.size == 1 || !t.busy.TryLock() {
		job.Do(0, 0, n)
		return
	}
	defer t.busy.Unlock()
	if t.wake == nil {
		t.start()
	}
	// Several pieces a member even out late starts and uneven items.
	t.job, t.items, t.piece = job, n, max(grain, (n-1)/(8*t.size)+1)
	t.next.Store(0)
	t.round.Add(1)
	defer t.finish()
	for range min(int(t.sleepers.Load()), n/t.piece-1) {
		select {
		case t.wake <- struct{}{}:
		default:
		}
	}
	t.work(0)
}

func (t *Team) start() {
	t.wake = make(chan struct{}, t.size-1)
	for member := 1; member < t.size; member++ {
		t.helpers.Go(func() { t.help(member) })
	}
}

// finish closes the job and waits for the helpers inside it.
func (t *Team) finish() {
	t.round.Add(1)
	if !spin(t.working.TryLock) {
		t.working.Lock()
	}
	t.job = nil
	t.working.Unlock()
}

func (t *Team) work(member int) {
	for {
		lo := t.next.Add(int64(t.piece)) - int64(t.piece)
		if lo >= int64(t.items) {
			return
		}
		t.job.Do(member, int(lo), int(lo)+min(t.piece, t.items-int(lo)))
	}
}

func (t *Team) help(member int) {
	var round uint64
	opened := func() bool {
		previous := round
		round = t.round.Load()
		return round != previous && round%2 == 1
	}
	for {
		if !spin(opened) && !t.sleep(opened) {
			return
		}
		t.working.RLock()
		if t.round.Load() == round {
			t.work(member)
		}
		t.working.RUnlock()
	}
}

// sleep waits until opened, or reports false once the team is closed.
func (t *Team) sleep(opened func() bool) bool {
	t.sleepers.Add(1)
	defer t.sleepers.Add(-1)
	for !opened() {
		if _, ok := <-t.wake; !ok {
			return false
		}
	}
	return true
}

// spin polls done for spinTime, and reports whether it came true.
func spin(done func() bool) bool {
	for start := time.Now(); time.Since(start) < spinTime; runtime.Gosched() {
		for range 64 {
			if done() {
				return true
			}
		}
	}
	return false
}

// Close ends the goroutines. The team must not be used again.
func (t *Team) Close() {
	t.busy.Lock()
	defer t.busy.Unlock()
	if t.wake != nil {
		close(t.wake)
		t.helpers.Wait()
	}
}
