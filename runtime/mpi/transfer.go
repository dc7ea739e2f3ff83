//go:build (darwin || linux) && (amd64 || arm64) && !android && !ios && !kiln_nogpu

package mpi

import (
	"fmt"
	"math"
)

// A transfer is a send or a receive in flight.
type transfer struct {
	request handle
	err     error // why it did not start
	// room is the copy of the caller's data that MPI uses, if it cannot use the data itself.
	room []byte
	// destination is where a message that arrives in room belongs.
	destination []byte
}

// start calls fn, which is one of MPI's nonblocking sends or its nonblocking receive.
func (t *transfer) start(c *native, fn uintptr, peer, tag int, data []byte) (err error) {
	if len(data) > math.MaxInt32 {
		return fmt.Errorf("mpi: a message of %d bytes is over the limit of 2 GiB", len(data))
	}
	if err := checkPeer(c, peer); err != nil {
		return err
	}
	if t.room, err = c.lib.heap.borrow(data); err != nil {
		return err
	}
	var address uintptr
	switch {
	case t.room != nil && fn == c.lib.irecv:
		address, t.destination = addr(&t.room[0]), data
	case t.room != nil:
		address = addr(&t.room[0])
		copy(t.room, data)
	case len(data) > 0:
		address = addr(&data[0])
	}
	return c.locked(func(comm handle) error {
		return c.lib.call(fn, address, uintptr(len(data)), c.lib.byteType, uintptr(peer), uintptr(tag), comm, addr(&t.request))
	})
}

// poll reports whether the transfer is over, and if so ends it.
func (t *transfer) poll(lib *library) (bool, error) {
	done, length, err := t.test(lib)
	if done {
		copy(t.destination, t.room[:length])
		lib.heap.giveBack(t.room)
		*t = transfer{}
	}
	return done, err
}

// test also returns the number of bytes that have arrived in room, which may be fewer than it holds.
func (t *transfer) test(lib *library) (done bool, length int, err error) {
	if t.err != nil {
		return true, 0, t.err
	}
	lib.mu.Lock()
	defer lib.mu.Unlock()
	if done, err = lib.testLocked(&t.request); done && err == nil && t.destination != nil {
		length, err = lib.messageLength()
	}
	return done, length, err
}

func (t *transfer) wait(lib *library) error {
	for idle := (idler{}); ; idle.pause(lib) {
		if done, err := t.poll(lib); done {
			return err
		}
	}
}
