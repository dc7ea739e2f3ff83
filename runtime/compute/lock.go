package compute

import (
	"context"
	"slices"
	"sync"
)

// A lock is a readers-writer lock whose waiters take turns in order, and may give up. Taking a free one allocates nothing.
type lock struct {
	mu      sync.Mutex
	readers int
	written bool
	waiters []*waiter
}

type waiter struct {
	writes  bool
	granted chan struct{}
}

// Lock and Unlock are for a writer that never gives up.
func (l *lock) Lock()   { _ = l.acquire(context.Background(), true) }
func (l *lock) Unlock() { l.release() }

// acquire waits for the lock or for the end of ctx. Unless it fails, release must follow.
func (l *lock) acquire(ctx context.Context, writes bool) error {
	l.mu.Lock()
	if len(l.waiters) == 0 && l.take(writes) {
		l.mu.Unlock()
		return nil
	}
	w := &waiter{writes, make(chan struct{})}
	l.waiters = append(l.waiters, w)
	l.mu.Unlock()

	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.Index(l.waiters, w)
	if i < 0 {
		return nil // It was granted meanwhile.
	}
	l.waiters = slices.Delete(l.waiters, i, i+1)
	l.grant()
	return ctx.Err()
}

func (l *lock) release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.written {
		l.written = false
	} else {
		l.readers--
	}
	l.grant()
}

func (l *lock) take(writes bool) bool {
	switch {
	case l.written || writes && l.readers > 0:
		return false
	case writes:
		l.written = true
	default:
		l.readers++
	}
	return true
}

func (l *lock) grant() {
	for len(l.waiters) > 0 && l.take(l.waiters[0].writes) {
		close(l.waiters[0].granted)
		l.waiters = slices.Delete(l.waiters, 0, 1)
	}
}
