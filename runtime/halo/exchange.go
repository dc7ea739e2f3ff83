package halo

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/kiln/kiln/runtime/mpi"
)

// Number is the element types that can be exchanged.
type Number = mpi.Number

// An Exchanger moves rows by a plan. It keeps the contexts of finished exchanges, so once warm it allocates nothing.
//
// Any number of exchanges, of any of a plan's exchangers, may be in flight and complete in any order, but all
// ranks must post them in the same order. A plan and its exchangers are for one goroutine at a time.
type Exchanger[T Number] struct {
	plan      *Plan
	width     int
	schedules []schedule // of each neighbour
	idle      []*context[T]
}

// A context is the memory of one exchange in flight.
type context[T Number] struct {
	owner    *Exchanger[T]
	room     []uint64 // for packed rows, from the plan
	requests []mpi.Request
	uses     int
}

// An Exchange is one that has been posted.
type Exchange[T Number] struct {
	context *context[T]
	use     int
}

// NewExchanger returns an exchanger of rows that have width elements each.
func NewExchanger[T Number](plan *Plan, width int) *Exchanger[T] {
	x := &Exchanger[T]{plan: plan, width: width}
	for _, s := range plan.schedules {
		if width == 1 {
			s = s.smoothed(breakEvenBytes / int(unsafe.Sizeof(*new(T))))
		}
		x.schedules = append(x.schedules, s)
	}
	return x
}

// Volumes returns the bytes that this rank sends and receives in one exchange.
func (x *Exchanger[T]) Volumes() (send, receive int) {
	row := x.width * int(unsafe.Sizeof(*new(T)))
	return row * len(x.plan.sends), row * len(x.plan.ghosts)
}

// Post starts to send rows of owned, which is this rank's block, and to receive into ghosts, which has a row for each
// of the plan's Ghosts. Until the exchange is complete, owned may be read but not changed, and ghosts not used.
// Slices from mpi.Alloc save a copy on each side.
func (x *Exchanger[T]) Post(owned, ghosts []T) (Exchange[T], error) {
	return x.post(owned, x.plan.owned, ghosts, func(c *context[T], neighbor int, sends Range) []T {
		if c.room == nil {
			size, _ := x.Volumes()
			c.room = x.plan.rooms.take(size)
		}
		packed := unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(c.room))), len(x.plan.sends)*x.width)
		return pack(x.schedules[neighbor], owned, x.rows(packed, sends), x.width)
	})
}

// PostPacked is Post for a caller that has gathered the plan's Sends itself, as a GPU does.
func (x *Exchanger[T]) PostPacked(packed, ghosts []T) (Exchange[T], error) {
	return x.post(packed, len(x.plan.sends), ghosts, func(_ *context[T], _ int, sends Range) []T { return x.rows(packed, sends) })
}

func (x *Exchanger[T]) rows(data []T, r Range) []T { return data[r.Lo*x.width : r.Hi*x.width] }

func (x *Exchanger[T]) post(source []T, rows int, ghosts []T, message func(c *context[T], neighbor int, sends Range) []T) (Exchange[T], error) {
	p := x.plan
	if len(source) != rows*x.width || len(ghosts) != len(p.ghosts)*x.width || x.width < 0 {
		return Exchange[T]{}, fmt.Errorf("halo: got %d elements to send from and %d for ghosts, but the plan has %d and %d rows of %d",
			len(source), len(ghosts), rows, len(p.ghosts), x.width)
	}
	if len(x.idle) == 0 {
		x.idle = append(x.idle, &context[T]{owner: x})
	}
	c := x.idle[len(x.idle)-1]
	x.idle = x.idle[:len(x.idle)-1]
	// Receives go first, so that messages land in place and not in MPI's own buffers.
	for _, n := range p.neighbors {
		if n.Ghosts.Len() > 0 {
			c.requests = append(c.requests, p.comm.Receive(n.Rank, bytesOf(x.rows(ghosts, n.Ghosts))))
		}
	}
	for i, n := range p.neighbors {
		if n.Sends.Len() > 0 {
			c.requests = append(c.requests, p.comm.Send(n.Rank, bytesOf(message(c, i, n.Sends))))
		}
	}
	return Exchange[T]{c, c.uses}, nil
}

var errNotInFlight = errors.New("halo: the exchange is not in flight")

// Complete waits until the ghosts have arrived and the rows that were sent may change again.
func (e Exchange[T]) Complete() error {
	c := e.context
	if c == nil || c.uses != e.use {
		return errNotInFlight
	}
	err := c.owner.plan.comm.Wait(c.requests)
	c.owner.plan.rooms.put(c.room)
	c.room, c.requests, c.uses = nil, c.requests[:0], c.uses+1
	c.owner.idle = append(c.owner.idle, c)
	return err
}

func bytesOf[T Number](data []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(data))), len(data)*int(unsafe.Sizeof(*new(T))))
}
