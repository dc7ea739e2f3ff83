package compute

import (
	"errors"
	"fmt"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/plan"
)

// The kinds of error, for errors.Is. A run may also return a *FaultError or its context's error.
var (
	// ErrNoDevice means that no device has the name asked for.
	ErrNoDevice = backend.ErrNoDevice
	// ErrUnsupported means that the device lacks something that a kernel needs.
	ErrUnsupported = backend.ErrUnsupported
	// ErrOutOfMemory means that an allocation failed.
	ErrOutOfMemory = backend.ErrOutOfMemory
	// ErrDeviceLost means that the device has failed. Close it and open it again.
	ErrDeviceLost = backend.ErrDeviceLost
	// ErrTooLarge means that a dim or a buffer is past a limit of kiln or of the device.
	ErrTooLarge = backend.ErrTooLarge
	// ErrInvalid means that dims, a slice's length, a matrix or an option do not fit the spec.
	ErrInvalid = backend.ErrInvalid
	// ErrClosed means that the instance or its device has been closed.
	ErrClosed = errors.New("used after Close")
)

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// A FaultError reports that a kernel met a bad subscript or divisor, or a total or a range that an i32 cannot count. The run still went to its end,
// with 0 for the bad value and the bad write dropped. Of several faults it is the first in the spec.
type FaultError struct {
	Fault plan.Fault
	Rule  string
	// Buffer is the one that was read for plan.BadRead, else the statement's target.
	Buffer string
}

func (e *FaultError) Error() string {
	switch e.Fault {
	case plan.BadRead:
		return fmt.Sprintf("rule %s: a subscript is out of range in a read of buffer %s", e.Rule, e.Buffer)
	case plan.BadWrite:
		return fmt.Sprintf("rule %s: a subscript is out of range in a write to buffer %s", e.Rule, e.Buffer)
	case plan.DivideByZero:
		return fmt.Sprintf("rule %s: integer division by zero while computing %s", e.Rule, e.Buffer)
	case plan.Overflow:
		return fmt.Sprintf("rule %s: a count or sum does not fit i32 while computing %s; add in i64, as in sum(i64(x))", e.Rule, e.Buffer)
	case plan.TooManyPoints:
		return fmt.Sprintf("rule %s: a range has 2^31 points or more while computing %s; divide it between two indexes", e.Rule, e.Buffer)
	case plan.Collision:
		return fmt.Sprintf("rule %s: grad cannot go through a colliding =, and two points collide in one element of %s; accumulate with +=", e.Rule, e.Buffer)
	}
	return fmt.Sprintf("rule %s: the driver cut a loop short while computing %s; use a GPU or the Go loops", e.Rule, e.Buffer)
}
