// Package mpi connects the processes that mpirun starts.
//
// It loads Open MPI or MPICH when a program runs under their launcher, so a
// program builds without cgo and needs no MPI library when it runs alone.
package mpi

import (
	"errors"
	"fmt"
)

// A Comm is a channel between ranks. Messages from one rank to another are received in the order
// in which they were sent. Every rank must make collective calls, and make them in the same order.
//
// One Comm is not for concurrent use; Dup gives another goroutine its own.
type Comm interface {
	// Rank returns this process's number, from 0 up to Size.
	Rank() int
	Size() int

	// Send and Receive start a transfer, which owns data until Wait returns. A
	// message must not be longer than the data that receives it. Wait reports errors.
	// Between processes, data is copied unless it comes from Alloc.
	Send(to int, data []byte) Request
	Receive(from int, data []byte) Request
	// Wait finishes all of requests, each of which must be waited for once.
	Wait(requests []Request) error

	// Deliver sends messages to ranks that do not expect them, and returns those for this rank in
	// order of their senders. It is collective, yet a rank's cost follows only its own messages.
	Deliver(messages []Message) ([]Message, error)

	// Dup returns a channel between the same ranks whose messages are separate. It is collective.
	Dup() (Comm, error)
	// Close frees a Comm that Dup returned, and does nothing to others.
	Close() error
}

// A Request names a transfer that a Comm has started.
type Request int

// A Message is what Deliver carries. Peer is the receiver on the way out, and the sender on the way in.
type Message struct {
	Peer int
	Data []byte
}

// ErrUnavailable is wrapped by the errors that say why a process under a launcher cannot use MPI.
var ErrUnavailable = errors.New("MPI is unavailable")

var errClosed = errors.New("mpi: the communicator is closed")

func checkPeer(c Comm, peer int) error {
	if peer < 0 || peer >= c.Size() {
		return fmt.Errorf("mpi: there is no rank %d among %d", peer, c.Size())
	}
	return nil
}

// slots hands out reusable values, and numbers them as requests.
type slots[T any] struct {
	all  []*T
	free []Request
}

func (s *slots[T]) take() (Request, *T) {
	if n := len(s.free) - 1; n >= 0 {
		r := s.free[n]
		s.free = s.free[:n]
		return r, s.all[r]
	}
	s.all = append(s.all, new(T))
	return Request(len(s.all) - 1), s.all[len(s.all)-1]
}

func (s *slots[T]) release(r Request) { s.free = append(s.free, r) }
