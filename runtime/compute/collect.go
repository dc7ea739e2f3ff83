package compute

import (
	"maps"
	"runtime"
)

// An Instance and a Device are only pointers to their state, so that the collector can find them unreachable while the
// state is still there to be freed. Buffers and operations in progress keep an Instance alive, and its state keeps the
// Device. No state may refer to the Instance that the user holds, so callbacks get one of their own.

// The cleanups may wait for runs in flight, and so leave the runtime's goroutine.

func cleanUpInstance(s *instanceState) { go s.collect() }

func cleanUpDevice(s *deviceState) { go s.close() }

// collect closes an instance that has been dropped, with nobody left to hear of an error.
// It leaves the communicator to the end of the job, since only all ranks together can free one.
func (s *instanceState) collect() {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = (&Instance{s}).free()
}

// reclaim frees the dropped instances now, and reports whether there were any. The
// collector cannot see that a GPU is full, and might otherwise not run for minutes.
func (d *deviceState) reclaim() (freed bool) {
	if d.closing.Err() != nil {
		return false // The caller may be closing one of them.
	}
	d.mu.Lock()
	instances := maps.Clone(d.instances)
	d.mu.Unlock()
	runtime.GC()
	for state, handle := range instances {
		if handle.Value() == nil {
			state.collect()
			freed = true
		}
	}
	return freed
}
