package halo

import "github.com/kiln/kiln/runtime/mpi"

// rooms is the idle memory for packed rows. It comes from mpi.Alloc, so that MPI sends from it without
// a copy. That memory must be freed, so it belongs to the plan, which is closed, and not to an exchanger.
type rooms struct{ idle [][]uint64 } // words are aligned for any element

// take returns room for size bytes. A room that is too small is replaced, so all grow to the widest rows in use.
func (r *rooms) take(size int) []uint64 {
	words := (size + 7) / 8
	if last := len(r.idle) - 1; last >= 0 {
		room := r.idle[last]
		if r.idle = r.idle[:last]; len(room) >= words {
			return room
		}
		mpi.Free(room)
	}
	return mpi.Alloc[uint64](words)
}

func (r *rooms) put(room []uint64) {
	if room != nil {
		r.idle = append(r.idle, room)
	}
}

func (r *rooms) free() {
	for _, room := range r.idle {
		mpi.Free(room)
	}
	r.idle = nil
}
