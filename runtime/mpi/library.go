//go:build (darwin || linux) && (amd64 || arm64) && !android && !ios && !kiln_nogpu

package mpi

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/ebitengine/purego"
)

// A handle is an MPI object: a pointer in Open MPI, and an int in the low half in MPICH.
type handle = uintptr

// An abi holds what differs between Open MPI and MPICH.
type abi struct {
	world, byteType, errorsReturn handle
	anySource                     int32
	sourceField                   int // of MPI_Status, counted in ints
}

var mpichABI = abi{world: 0x44000000, byteType: 0x4c00010d, errorsReturn: 0x54000001, anySource: -2, sourceField: 2}

const threadSerialized = 2

// A library is the loaded MPI. Goroutines take turns at it, and none blocks inside it.
type library struct {
	abi
	so                                                                                       uintptr
	initThread, finalize, errorString, setErrhandler, commRank, commSize, commIdup, commFree uintptr
	isend, issend, irecv, iprobe, getCount, ibarrier, test, schedYield                       uintptr

	heap *cHeap
	// mainThread initialises MPI, and so must also finalize it.
	mainThread *thread

	mu        sync.Mutex
	finalized bool
	args      [8]uintptr
	// C writes its results here. The library is on the heap, so these do not move.
	number int32
	status [8]int32
	text   [1024]byte
}

func loadLibrary(l launcher) (*library, error) {
	names := libraryNames(l)
	var errs []error
	for _, name := range names {
		// Open MPI's plugins take their symbols from the global scope.
		so, err := purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_GLOBAL)
		if err == nil {
			return bind(so)
		}
		errs = append(errs, err)
	}
	return nil, fmt.Errorf("cannot load %s; install it, or set %s to its path (%w)", strings.Join(names, " or "), libraryVariable, errs[0])
}

func libraryNames(l launcher) []string {
	if name := os.Getenv(libraryVariable); name != "" {
		return []string{name}
	}
	var beside []string
	if mpiexec, err := exec.LookPath("mpiexec"); err == nil {
		for _, name := range l.libraries {
			path := filepath.Join(filepath.Dir(mpiexec), "..", "lib", name)
			if _, err := os.Stat(path); err == nil {
				beside = append(beside, path)
			}
		}
	}
	return slices.Concat(beside, l.libraries)
}

func bind(so uintptr) (*library, error) {
	var errs []error
	find := func(name string) uintptr {
		address, err := purego.Dlsym(so, name)
		errs = append(errs, err)
		return address
	}
	lib := &library{
		abi:        mpichABI,
		so:         so,
		initThread: find("MPI_Init_thread"), finalize: find("MPI_Finalize"),
		errorString: find("MPI_Error_string"), setErrhandler: find("MPI_Comm_set_errhandler"),
		commRank: find("MPI_Comm_rank"), commSize: find("MPI_Comm_size"), commIdup: find("MPI_Comm_idup"), commFree: find("MPI_Comm_free"),
		isend: find("MPI_Isend"), issend: find("MPI_Issend"), irecv: find("MPI_Irecv"), test: find("MPI_Test"),
		iprobe: find("MPI_Iprobe"), getCount: find("MPI_Get_count"), ibarrier: find("MPI_Ibarrier"),
		schedYield: find("sched_yield"),
	}
	if world, err := purego.Dlsym(so, "ompi_mpi_comm_world"); err == nil {
		lib.abi = abi{world: world, byteType: find("ompi_mpi_byte"), errorsReturn: find("ompi_mpi_errors_return"), anySource: -1}
	}
	var err error
	lib.heap, err = loadCHeap()
	return lib, errors.Join(append(errs, err)...)
}

// loadCHeap takes the process's allocator, not one that MPI may bring, since Alloc's memory outlives the library.
func loadCHeap() (*cHeap, error) {
	calloc, err1 := purego.Dlsym(purego.RTLD_DEFAULT, "calloc")
	free, err2 := purego.Dlsym(purego.RTLD_DEFAULT, "free")
	return &cHeap{
		cAlloc: func(size int) unsafe.Pointer {
			address, _, _ := purego.SyscallN(calloc, 1, uintptr(size))
			return *(*unsafe.Pointer)(unsafe.Pointer(&address))
		},
		cFree: func(p unsafe.Pointer) { purego.SyscallN(free, uintptr(p)) },
	}, errors.Join(err1, err2)
}

func (lib *library) start() error {
	lib.mu.Lock()
	defer lib.mu.Unlock()
	lib.mainThread = newThread()
	if err := lib.mainThread.do(func() error { return lib.call(lib.initThread, 0, 0, threadSerialized, addr(&lib.number)) }); err != nil {
		return err
	}
	if lib.number < threadSerialized {
		return errors.New("the library was built without MPI_THREAD_SERIALIZED, which goroutines need")
	}
	return lib.call(lib.setErrhandler, lib.world, lib.errorsReturn)
}

func (lib *library) stop() error {
	lib.mu.Lock()
	defer lib.mu.Unlock()
	defer lib.mainThread.release()
	err := lib.mainThread.do(func() error { return lib.call(lib.finalize) })
	lib.finalized = true
	if err != nil || lib.abi != mpichABI {
		return err
	}
	// Recent MPICH takes leave of its launcher in an atexit handler. Go's exit runs none, and the
	// launcher would then kill the ranks that are still running. Unloading the library runs it.
	return lib.mainThread.do(func() error { return purego.Dlclose(lib.so) })
}

// call calls an MPI function. The caller holds mu.
func (lib *library) call(fn uintptr, args ...uintptr) error {
	if lib.finalized {
		return errClosed
	}
	// Arguments in a slice that is kept cost no allocation.
	code, _, _ := purego.SyscallN(fn, lib.args[:copy(lib.args[:], args)]...)
	if int32(code) == 0 {
		return nil
	}
	lib.text[0] = 0
	purego.SyscallN(lib.errorString, code, addr(&lib.text), addr(&lib.number))
	text, _, _ := bytes.Cut(lib.text[:], []byte{0})
	return fmt.Errorf("mpi: %s", text)
}

// done tests a request once. A request that fails is done.
func (lib *library) done(request *handle) (bool, error) {
	lib.mu.Lock()
	defer lib.mu.Unlock()
	return lib.testLocked(request)
}

// testLocked is done for a caller that holds mu. It leaves the request's status in lib.status.
func (lib *library) testLocked(request *handle) (bool, error) {
	err := lib.call(lib.test, addr(request), addr(&lib.number), addr(&lib.status))
	return err != nil || lib.number != 0, err
}

// messageLength returns the bytes in the message that lib.status describes. The caller holds mu.
func (lib *library) messageLength() (int, error) {
	if err := lib.call(lib.getCount, addr(&lib.status), lib.byteType, addr(&lib.number)); err != nil {
		return 0, err
	}
	return int(lib.number), nil
}

func (lib *library) wait(request *handle) error {
	for idle := (idler{}); ; idle.pause(lib) {
		if done, err := lib.done(request); done {
			return err
		}
	}
}

// An idler spends the time between polls: at first none, for latency; then what other
// threads want of the core, for ranks that share one; and in a long wait it sleeps.
type idler struct {
	polls int
	since time.Time
}

const (
	untimedPolls = 16 // most waits end before the clock is worth reading
	shortWait    = 250 * time.Microsecond
	longWait     = 20 * time.Millisecond
	nap          = 100 * time.Microsecond
)

func (i *idler) pause(lib *library) {
	if i.polls++; i.polls < untimedPolls {
		return
	} else if i.polls == untimedPolls {
		i.since = time.Now()
	}
	if waited := time.Since(i.since); waited > longWait {
		time.Sleep(nap)
	} else if waited > shortWait {
		purego.SyscallN(lib.schedYield)
	}
}
