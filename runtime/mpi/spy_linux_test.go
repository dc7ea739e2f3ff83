package mpi_test

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/kiln/kiln/internal/mpitest"
	"github.com/kiln/kiln/runtime/mpi"
)

// The rules that only RDMA and other libraries than ours enforce are checked by testdata/spy.c.
func TestWhatTheLibrarySees(t *testing.T) {
	if mpitest.IsRank() {
		check(t, mpi.Run(func(world mpi.Comm) error {
			testComm(t, world)
			loseThread(t)
			return nil
		}))
		return
	}
	spy := filepath.Join(t.TempDir(), "spy.so")
	if out, err := exec.Command("gcc", "-shared", "-fPIC", "-o", spy, "testdata/spy.c", "-l:libmpi.so.40").CombinedOutput(); err != nil {
		t.Fatalf("gcc: %v\n%s", err, out)
	}
	t.Setenv("KILN_MPI_LIBRARY", spy)
	const want = "spy: some messages, 0 in the Go heap; finalized on the main thread"
	if out, err := mpitest.OpenMPI.Self(t, 2).CombinedOutput(); err != nil || strings.Count(string(out), want) != 2 {
		t.Errorf("got %v, and want %q from both ranks:\n%s", err, want, out)
	}
}

// loseThread has other goroutines take the threads that the caller runs on, until the test ends.
func loseThread(t *testing.T) {
	for range 8 {
		locked := make(chan struct{})
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			close(locked)
			<-t.Context().Done()
		}()
		<-locked
	}
}
