//go:build (darwin || linux) && (amd64 || arm64) && !android && !ios && !kiln_nogpu

package mpi

import (
	"cmp"
	"runtime"
	"slices"
	"time"
)

// A native is an MPI communicator.
type native struct {
	lib        *library
	comm       *handle // nil once closed
	rank, size int
	transfers  slots[transfer]
	deliveries int
	collective handle // the request of the barrier or duplication under way
}

// Send and Receive use one tag. Deliveries alternate between two others,
// since a rank may start the next while its neighbours are still ending this one.
const (
	transferTag = iota
	firstDeliveryTag
)

// patience is how long a rank that has failed waits for the others to finish.
const patience = 5 * time.Second

func openWorld(l launcher) (job, error) {
	var lib *library
	err := keepSignals(func() (err error) {
		if lib, err = loadLibrary(l); err != nil {
			return err
		}
		return lib.start()
	})
	if err != nil {
		return nil, err
	}
	processHeap.Store(lib.heap)
	all := &native{lib: lib, comm: &lib.world}
	if all.rank, err = all.query(lib.commRank); err != nil {
		return nil, err
	}
	if all.size, err = all.query(lib.commSize); err != nil {
		return nil, err
	}
	world, err := all.Dup()
	return &nativeJob{world, all}, err
}

// A nativeJob keeps MPI_COMM_WORLD apart, so that leaving cannot be mistaken for a collective call of the program.
type nativeJob struct {
	Comm
	all *native
}

func (*nativeJob) Close() error { return nil }

func (j *nativeJob) leave(failed bool) error {
	lib, deadline := j.all.lib, time.Now().Add(patience)
	barrier, err := j.all.barrier()
	for done, idle := false, (idler{}); !done && err == nil; idle.pause(lib) {
		if done, err = lib.done(barrier); failed && time.Now().After(deadline) {
			return nil
		}
	}
	if err = cmp.Or(err, j.Comm.Close()); err != nil {
		return err
	}
	return lib.stop()
}

func (c *native) Rank() int { return c.rank }
func (c *native) Size() int { return c.size }

// locked calls f with the library's lock, unless c is closed.
func (c *native) locked(f func(comm handle) error) error {
	if c.comm == nil {
		return errClosed
	}
	c.lib.mu.Lock()
	defer c.lib.mu.Unlock()
	return f(*c.comm)
}

func (c *native) query(fn uintptr) (answer int, err error) {
	err = c.locked(func(comm handle) error {
		err := c.lib.call(fn, comm, addr(&c.lib.number))
		answer = int(c.lib.number)
		return err
	})
	return answer, err
}

func (c *native) Send(to int, data []byte) Request {
	return c.start(c.lib.isend, to, transferTag, data)
}

func (c *native) Receive(from int, data []byte) Request {
	return c.start(c.lib.irecv, from, transferTag, data)
}

func (c *native) start(fn uintptr, peer, tag int, data []byte) Request {
	r, t := c.transfers.take()
	*t = transfer{}
	t.err = t.start(c, fn, peer, tag, data)
	return r
}

func (c *native) Wait(requests []Request) (err error) {
	for _, r := range requests {
		err = cmp.Or(err, c.transfers.all[r].wait(c.lib))
		c.transfers.release(r)
	}
	return err
}

func (c *native) barrier() (*handle, error) {
	return &c.collective, c.locked(func(comm handle) error { return c.lib.call(c.lib.ibarrier, comm, addr(&c.collective)) })
}

// Deliver is the NBX algorithm: a synchronous send finishes only once it is matched, so when every
// rank has finished its own and said so in a barrier, no message remains to be found.
func (c *native) Deliver(messages []Message) (received []Message, err error) {
	tag := firstDeliveryTag + c.deliveries%2
	c.deliveries++
	var sends []*transfer
	for _, m := range messages {
		r := c.start(c.lib.issend, m.Peer, tag, m.Data)
		defer c.transfers.release(r)
		// A bad message must not keep this rank from the barrier.
		if t := c.transfers.all[r]; t.err != nil {
			err = cmp.Or(err, t.wait(c.lib))
		} else {
			sends = append(sends, t)
		}
	}
	var barrier *handle
	for done, idle := false, (idler{}); !done; idle.pause(c.lib) {
		m, found, failure := c.probe(tag)
		switch {
		case failure != nil:
		case found:
			failure = c.Wait([]Request{c.start(c.lib.irecv, m.Peer, tag, m.Data)})
			received = append(received, m)
		case len(sends) > 0:
			var sent bool
			if sent, failure = sends[0].poll(c.lib); sent {
				sends = sends[1:]
			}
		case barrier == nil:
			barrier, failure = c.barrier()
		default:
			done, failure = c.lib.done(barrier)
		}
		if failure != nil {
			return nil, failure
		}
	}
	slices.SortStableFunc(received, func(a, b Message) int { return a.Peer - b.Peer })
	return received, err
}

// probe looks for a message with the tag, and returns room for it.
func (c *native) probe(tag int) (m Message, found bool, err error) {
	lib := c.lib
	err = c.locked(func(comm handle) error {
		err := lib.call(lib.iprobe, uintptr(lib.anySource), uintptr(tag), comm, addr(&lib.number), addr(&lib.status))
		if found = err == nil && lib.number != 0; !found {
			return err
		}
		length, err := lib.messageLength()
		m = Message{int(lib.status[lib.sourceField]), make([]byte, length)}
		return err
	})
	return m, found, err
}

func (c *native) Dup() (Comm, error) {
	dup, request := &native{lib: c.lib, comm: new(handle), rank: c.rank, size: c.size}, &c.collective
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(dup.comm)
	if err := c.locked(func(comm handle) error { return c.lib.call(c.lib.commIdup, comm, addr(dup.comm), addr(request)) }); err != nil {
		return nil, err
	}
	if err := c.lib.wait(request); err != nil {
		return nil, err
	}
	return dup, nil
}

func (c *native) Close() error {
	if c.comm == nil {
		return nil
	}
	err := c.locked(func(handle) error { return c.lib.call(c.lib.commFree, addr(c.comm)) })
	c.comm = nil
	if err == errClosed {
		return nil // finalizing has freed it
	}
	return err
}
