// Package backend is the narrow interface between package compute and whatever runs kernels: Vulkan, Go or a fake.
package backend

import (
	"context"
	"errors"
	"time"

	"github.com/kiln/kiln/runtime/plan"
)

// The kinds of failure. Package compute exports them.
var (
	ErrNoDevice    = errors.New("no such device")
	ErrUnsupported = errors.New("not supported by the device")
	ErrOutOfMemory = errors.New("out of memory")
	ErrDeviceLost  = errors.New("device lost")
	ErrTooLarge    = errors.New("too large")
	ErrInvalid     = errors.New("invalid argument")
)

// A Kind is a class of devices. Better ones come first.
type Kind uint8

const (
	Discrete Kind = iota
	Integrated
	Software // a Vulkan driver that runs on the CPU
	Go       // runs plan.Loops; its submissions are done when Submit returns, and all its memory is mapped
)

// Info describes a device.
type Info struct {
	Name           string
	Kind           Kind
	Features       plan.Features
	SubgroupSize   int64
	Matrices       plan.MatrixShapes
	MaxInvocations int64
	SharedBytes    int64
	MaxBindings    int
	BindingBytes   int64
	// AllocationBytes is the most that Alloc gives.
	AllocationBytes int64
	// MemoryBytes is the size of the memory that holds buffers, or 0 if it is not known.
	MemoryBytes int64
}

// A Device is safe for concurrent use. Work from all its queues starts in the order of submission.
type Device interface {
	Info() *Info
	// Alloc returns memory of arbitrary contents.
	Alloc(size int64, place Place) (Memory, error)
	// AllocSlices is Alloc of Local memory past AllocationBytes. A dispatch may bind only what one of the slices needs: see plan.Slice.
	// The first quarter of AllocationBytes is in one piece, and can be bound too.
	AllocSlices(size, sliceBytes int64) (Memory, error)
	NewQueue(shaders plan.Files) (Queue, error)
	// Close must follow that of all queues, and the freeing of all memory. It does not wait for a Build that was given up.
	Close() error
}

// A Place says where memory should lie.
type Place uint8

const (
	// Local is the device's own memory.
	Local Place = iota
	// Window is Local memory that is mapped if the device allows it. The host should only write it.
	Window
	// Host is always mapped, and fast for the host to read.
	Host
)

// Memory is one allocation. It starts at a multiple of plan.Alignment as the device sees it.
type Memory interface {
	Size() int64
	// Bytes is nil unless the memory is mapped. It dangles after Free.
	Bytes() []byte
	// Free must wait until no submitted work uses the memory.
	Free()
}

// A Region is a range of bytes in a Memory.
type Region struct {
	Memory       Memory
	Offset, Size int64
}

// Slice returns size bytes of r, from offset.
func (r Region) Slice(offset, size int64) Region { return Region{r.Memory, r.Offset + offset, size} }

// Bytes returns the bytes of a region of mapped memory.
func (r Region) Bytes() []byte { return r.Memory.Bytes()[r.Offset:][:r.Size:r.Size] }

// Overlaps reports whether r and s have a byte in common.
func (r Region) Overlaps(s Region) bool {
	return r.Memory == s.Memory && r.Offset < s.Offset+s.Size && s.Offset < r.Offset+r.Size
}

// An OpKind says which fields of an Op count.
type OpKind uint8

const (
	Barrier  OpKind = iota // orders all earlier ops before all later ones
	Dispatch               // Launch, Bindings
	Fill                   // To, whose offset and size are multiples of 4, and Word
	Copy                   // From, To
)

// An Op is one command. No region is empty.
type Op struct {
	Kind     OpKind
	From, To Region
	Word     uint32
	Launch   *Launch
	Bindings []Region
}

// A Launch is a kernel with all its expressions evaluated.
type Launch struct {
	Kernel *plan.Kernel

	// For Vulkan: the chosen variant.
	Shader      string
	Invocations int32
	Constants   []int32
	Groups      int32
	Args        []int32

	// For Go: one for each of Kernel.Loops.
	Phases []Phase
}

// A Phase holds the values of a plan.Loops.
type Phase struct {
	Items, Cost, ScratchBytes int64
	Args                      []int32
}

// Commands is a recorded list of ops.
type Commands interface {
	// Free must wait until no submitted work uses the commands.
	Free()
}

// A Ticket numbers the submissions of a queue, from 1.
type Ticket uint64

// A Batch is one submission. It is ordered after all earlier ones, and its Transfers before its Commands.
type Batch struct {
	// Transfers has no Dispatch. It is not kept.
	Transfers []Op
	// Commands may be nil.
	Commands Commands
	// Awaited says that a Wait will follow soon.
	Awaited bool
}

// A Queue runs the work of one instance. It is not for concurrent use.
// Submit and Wait allocate nothing once warm.
type Queue interface {
	// Build compiles what it takes to record op, whose regions may be empty. If ctx ends first, that goes on in the background.
	// A shader that the driver refuses gives ErrUnsupported.
	Build(ctx context.Context, op Op) error
	// Record keeps ops, and builds what is missing. The Commands may be submitted any number of times, even while they run.
	Record(ctx context.Context, ops []Op) (Commands, error)
	// Submit may leave out any part of the commands once ctx is done, but none of the transfers.
	Submit(ctx context.Context, b Batch) (Ticket, error)
	// Wait returns when the submission and all earlier ones are done, and the host can read what they copied to Host memory.
	Wait(ctx context.Context, t Ticket) error
	// Time runs ops one by one after all earlier work, and returns how long the device took over each.
	Time(ctx context.Context, ops []Op) ([]time.Duration, error)
	// Close must follow the end of all work, and the freeing of all Commands.
	Close()
}
