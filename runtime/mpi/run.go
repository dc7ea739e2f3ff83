package mpi

import (
	"cmp"
	"fmt"
	"sync/atomic"
)

// libraryVariable names the MPI library to load, where the search would not find the right one.
const libraryVariable = "KILN_MPI_LIBRARY"

var started atomic.Bool

// Run calls main with the communicator of all the ranks that mpirun started, and returns its error.
// Without a launcher, the communicator is Single and no library is loaded. Under one, Run can be called once.
//
// A process should exit after Run fails. If the other ranks do not finish too within a few seconds, Run leaves MPI
// unfinalized, so that the launcher takes that exit as a failure and ends the ranks that would wait for this one forever.
//
// The library is sought beside the mpiexec on PATH and then by the system's loader, unless KILN_MPI_LIBRARY names it.
func Run(main func(world Comm) error) error {
	if l, found := findLauncher(); found {
		return l.run(main)
	}
	return main(Single())
}

func (l launcher) run(main func(Comm) error) error {
	if started.Swap(true) {
		return fmt.Errorf("%w: a process can start it only once", ErrUnavailable)
	}
	world, err := openWorld(l)
	if err != nil {
		return fmt.Errorf("%w under %s's launcher: %w", ErrUnavailable, l.name, err)
	}
	if want := l.leastSize(); world.Size() < want {
		return fmt.Errorf("%w: %s's launcher started %d ranks, but the library sees %d; use the launcher that came with it, give srun the --mpi that it needs, or set %s",
			ErrUnavailable, l.name, want, world.Size(), libraryVariable)
	}
	err = main(world)
	return cmp.Or(err, world.leave(err != nil))
}

// A job is the communicator of all ranks, which can also end this rank's use of MPI.
type job interface {
	Comm
	// leave finalizes MPI once all ranks have come to do so. A rank that has failed waits only briefly.
	leave(failed bool) error
}
