package mpi

import "runtime"

// A thread runs functions on one thread of the operating system. Locking the caller's
// goroutine to its own would do that too, but slow it down each time that it waits for another.
type thread struct {
	calls   chan func() error
	results chan error
}

func newThread() *thread {
	t := &thread{make(chan func() error), make(chan error)}
	go func() {
		runtime.LockOSThread()
		// A thread that ended would run the destructors of a library that is no longer loaded.
		defer runtime.UnlockOSThread()
		for call := range t.calls {
			t.results <- call()
		}
	}()
	return t
}

func (t *thread) do(call func() error) error {
	t.calls <- call
	return <-t.results
}

func (t *thread) release() { close(t.calls) }
