package mpi

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
)

// A Reducer combines data over all ranks. The zero Reducer is ready, and allocates nothing once it has seen its largest data.
type Reducer struct {
	other    []byte
	requests [2]Request
}

// AllReduce replaces data, which has one length on all ranks, with its combination over them. It is collective.
//
// combine stores in low the combination of low and high, of which low stands for the lower ranks. It must be associative.
// All ranks make the same calls of it, so they get the same bits. They exchange about log2(Size) messages each.
func (r *Reducer) AllReduce(c Comm, data []byte, combine func(low, high []byte)) error {
	r.other = slices.Grow(r.other[:0], len(data))[:len(data)]
	// Recursive doubling needs a power of two, so the first ranks pair up, and the even one acts for both.
	rank, active := c.Rank(), 1<<(bits.Len(uint(c.Size()))-1)
	pairs := c.Size() - active
	if rank < 2*pairs && rank%2 == 1 {
		if err := r.wait(c, c.Send(rank-1, data)); err != nil {
			return err
		}
		return r.wait(c, c.Receive(rank-1, data))
	}
	paired := rank < 2*pairs
	if paired {
		if err := r.wait(c, c.Receive(rank+1, r.other)); err != nil {
			return err
		}
		combine(data, r.other)
	}
	place := max(rank/2, rank-pairs)
	for bit := 1; bit < active; bit *= 2 {
		partner := place ^ bit
		peer := partner + min(partner, pairs)
		if err := r.wait(c, c.Receive(peer, r.other), c.Send(peer, data)); err != nil {
			return err
		}
		if rank < peer {
			combine(data, r.other)
		} else {
			combine(r.other, data)
			copy(data, r.other)
		}
	}
	if paired {
		return r.wait(c, c.Send(rank+1, data))
	}
	return nil
}

func (r *Reducer) wait(c Comm, requests ...Request) error {
	return c.Wait(r.requests[:copy(r.requests[:], requests)])
}

// Gather returns on rank 0 the data of every rank, in order, and nil elsewhere. It is collective.
func Gather(c Comm, data []byte) ([][]byte, error) {
	messages, err := c.Deliver([]Message{{Peer: 0, Data: data}})
	var all [][]byte
	for _, m := range messages {
		all = append(all, m.Data)
	}
	return all, err
}

// A RankError is the error of one rank, as Agree gives it to all.
type RankError struct {
	Rank    int
	Message string
	// Err is the error itself, on a rank where it arose.
	Err error
}

func (e *RankError) Error() string { return fmt.Sprintf("rank %d: %s", e.Rank, e.Message) }
func (e *RankError) Unwrap() error { return e.Err }

// Agree returns nil if err is nil on every rank, and else a *RankError for the lowest rank on which it is not.
// It is collective. Ranks that may fail alone call it so as to stop together.
func Agree(c Comm, err error) error {
	if c.Size() == 1 {
		return err
	}
	const none = 1<<32 - 1
	var (
		r      Reducer
		text   []byte
		header = binary.LittleEndian.AppendUint64(nil, none<<32)
	)
	if err != nil {
		text = []byte(err.Error())
		binary.LittleEndian.PutUint64(header, uint64(c.Rank())<<32|uint64(len(text)))
	}
	failure := r.AllReduce(c, header, func(low, high []byte) {
		binary.LittleEndian.PutUint64(low, min(binary.LittleEndian.Uint64(low), binary.LittleEndian.Uint64(high)))
	})
	length, rank := binary.LittleEndian.Uint32(header), binary.LittleEndian.Uint32(header[4:])
	if failure != nil || rank == none {
		return failure
	}
	shared := make([]byte, length)
	if int(rank) == c.Rank() {
		copy(shared, text)
	}
	failure = r.AllReduce(c, shared, func(low, high []byte) {
		for i := range low {
			low[i] |= high[i]
		}
	})
	if string(shared) != string(text) {
		err = nil
	}
	return cmp.Or[error](failure, &RankError{int(rank), string(shared), err})
}
