package cpu

import (
	"context"
	"sync"
	"time"
)

// watchTime is how long the end of a context may go unseen inside a kernel.
const watchTime = 10 * time.Millisecond

// A watch sets the members' Stop flags when a submission's context ends.
// It looks on a timer, because context.AfterFunc would allocate in each run.
type watch struct {
	members []member

	mu             sync.Mutex
	ctx            context.Context // nil between submissions
	timer          *time.Timer
	armed, stopped bool
}

func (w *watch) begin(ctx context.Context) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.timer == nil:
		w.timer = time.AfterFunc(watchTime, w.look)
	case !w.armed:
		w.timer.Reset(watchTime)
	}
	w.ctx, w.armed = ctx, true
}

// end leaves the timer to run out, since in a busy queue the next submission comes first.
func (w *watch) end() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ctx = nil; w.stopped {
		w.set(false)
	}
}

func (w *watch) look() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.armed = false
	switch {
	case w.ctx == nil:
	case w.ctx.Err() != nil:
		w.set(true)
	default:
		w.armed = true
		w.timer.Reset(watchTime)
	}
}

func (w *watch) set(stop bool) {
	w.stopped = stop
	for i := range w.members {
		w.members[i].frame.Stop.Store(stop)
	}
}
