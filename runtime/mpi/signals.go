//go:build (darwin || linux) && (amd64 || arm64) && !android && !ios && !kiln_nogpu

package mpi

import (
	"syscall"
	"unsafe"

	"github.com/ebitengine/purego"
)

// keepSignals calls f, and then gives Go back the signals that MPI libraries take for their own
// backtraces. Under UCX's handler, a nil dereference would end the process instead of panicking.
func keepSignals(f func() error) error {
	sigaction, err := purego.Dlsym(purego.RTLD_DEFAULT, "sigaction")
	if err != nil {
		return err
	}
	for _, signal := range []syscall.Signal{syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGILL, syscall.SIGABRT, syscall.SIGHUP} {
		saved := new([32]uint64) // room for any system's struct sigaction
		purego.SyscallN(sigaction, uintptr(signal), 0, uintptr(unsafe.Pointer(saved)))
		defer func() { purego.SyscallN(sigaction, uintptr(signal), uintptr(unsafe.Pointer(saved)), 0) }()
	}
	return f()
}
