package mpi

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
)

// Single returns the communicator of a process that is alone: rank 0 of 1.
func Single() Comm { return InProcess(1)[0] }

// InProcess returns a communicator for each of a number of ranks that are
// goroutines of this process. It lets a test cover several ranks without mpirun.
func InProcess(ranks int) []Comm {
	h := newHub(ranks)
	comms := make([]Comm, ranks)
	for rank := range comms {
		comms[rank] = &member{hub: h, rank: rank}
	}
	return comms
}

// A hub is what the ranks of one in-process communicator share.
type hub struct {
	size    int
	mu      sync.Mutex
	changed sync.Cond
	routes  map[route]*queue
	// meeting is the collective call at which ranks are arriving.
	meeting *meeting
}

func newHub(size int) *hub {
	h := &hub{size: size, routes: map[route]*queue{}}
	h.changed.L = &h.mu
	return h
}

type route struct{ from, to int }

// A queue holds the unmatched halves of a route's transfers, which are all sends or all receives.
type queue struct{ halves []*half }

type half struct {
	data          []byte
	sending, done bool
	err           error
}

type meeting struct {
	arrived int
	mail    map[int][]Message
	dup     *hub
}

// A member is one rank's end of a hub.
type member struct {
	*hub
	rank   int
	halves slots[half]
}

func (m *member) Rank() int    { return m.rank }
func (m *member) Size() int    { return m.size }
func (m *member) Close() error { return nil }

func (m *member) Send(to int, data []byte) Request {
	return m.start(route{m.rank, to}, half{data: data, sending: true, err: checkPeer(m, to)})
}

func (m *member) Receive(from int, data []byte) Request {
	return m.start(route{from, m.rank}, half{data: data, err: checkPeer(m, from)})
}

// start buffers nothing, so a program that would deadlock on large messages does so here on any.
func (m *member) start(way route, started half) Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	r, mine := m.halves.take()
	if *mine = started; mine.err != nil {
		mine.done = true
		return r
	}
	q := m.routes[way]
	if q == nil {
		q = &queue{}
		m.routes[way] = q
	}
	if len(q.halves) == 0 || q.halves[0].sending == mine.sending {
		q.halves = append(q.halves, mine)
		return r
	}
	send, receive := q.halves[0], mine
	if q.halves = slices.Delete(q.halves, 0, 1); mine.sending {
		send, receive = receive, send
	}
	if copy(receive.data, send.data) < len(send.data) {
		receive.err = fmt.Errorf("mpi: a message of %d bytes was truncated to %d", len(send.data), len(receive.data))
	}
	send.done, receive.done = true, true
	m.changed.Broadcast()
	return r
}

func (m *member) Wait(requests []Request) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range requests {
		h := m.halves.all[r]
		for !h.done {
			m.changed.Wait()
		}
		err, *h = cmp.Or(err, h.err), half{}
		m.halves.release(r)
	}
	return err
}

// meet lets this rank add to the current meeting, and returns that once all ranks have.
func (m *member) meet(add func(*meeting)) *meeting {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.meeting == nil {
		m.meeting = &meeting{mail: map[int][]Message{}}
	}
	current := m.meeting
	add(current)
	if current.arrived++; current.arrived == m.size {
		m.meeting = nil
		m.changed.Broadcast()
	}
	for current.arrived < m.size {
		m.changed.Wait()
	}
	return current
}

func (m *member) Deliver(messages []Message) (received []Message, err error) {
	received = m.meet(func(at *meeting) {
		for _, message := range messages {
			err = cmp.Or(err, checkPeer(m, message.Peer))
			at.mail[message.Peer] = append(at.mail[message.Peer], Message{m.rank, slices.Clone(message.Data)})
		}
	}).mail[m.rank]
	slices.SortStableFunc(received, func(a, b Message) int { return a.Peer - b.Peer })
	return received, err
}

func (m *member) Dup() (Comm, error) {
	at := m.meet(func(at *meeting) {
		if at.dup == nil {
			at.dup = newHub(m.size)
		}
	})
	return &member{hub: at.dup, rank: m.rank}, nil
}
