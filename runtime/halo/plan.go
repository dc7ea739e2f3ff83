package halo

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/kiln/kiln/runtime/mpi"
)

// ErrInvalid is wrapped, on every rank, by the error that says that some rank's part of a plan is wrong.
var ErrInvalid = errors.New("invalid halo plan")

// Options tune a plan. The zero value gives the defaults.
type Options struct {
	// MinRun is the least number of consecutive rows that are packed by one block copy. 0 means 4. Among
	// scattered rows of one element, a run of under 256 bytes is gathered with them, which is faster.
	MinRun int
	// NoBlockCopies packs every row by itself.
	NoBlockCopies bool
	Order         Order
}

// An Order is the sequence in which a rank serves its neighbours.
type Order uint8

// The orders. Volumes go largest first, and ties by rank.
const (
	ByRank Order = iota
	BySendVolume
	ByReceiveVolume
)

// A Range is the positions from Lo up to Hi.
type Range struct{ Lo, Hi int }

// Len returns the number of positions.
func (r Range) Len() int { return r.Hi - r.Lo }

// A Neighbor is a rank that this one sends to or receives from.
type Neighbor struct {
	Rank int
	// Ghosts is its part of Plan.Ghosts, and Sends its part of Plan.Sends. One of them may be empty.
	Ghosts, Sends Range
}

// A Plan says which rows this rank receives and sends in an exchange. The slices that its methods return must not be changed.
type Plan struct {
	comm      mpi.Comm
	owned     int
	ghosts    []int
	sends     []int32
	neighbors []Neighbor
	schedules []schedule // of each neighbour
	rooms     rooms
}

// NewPlan agrees a plan in which this rank receives the given global rows, such as the columns of its part of a sparse
// matrix. They may come in any order and repeat, and the rank's own are left out. It is collective, and fails on all ranks or on none.
func NewPlan(comm mpi.Comm, partition Partition, needed []int, options Options) (*Plan, error) {
	requests := map[int][]int{}
	var err error
	for _, row := range needed {
		if owner := partition.Owner(row); owner < 0 {
			err = cmp.Or(err, fmt.Errorf("no rank owns row %d", row))
		} else if owner != comm.Rank() {
			requests[owner] = append(requests[owner], row)
		}
	}
	return agree(comm, partition, requests, options, err)
}

// NewPlanFrom is NewPlan for a caller that knows its neighbours: requests has the global rows that it needs of each.
func NewPlanFrom(comm mpi.Comm, partition Partition, requests map[int][]int, options Options) (*Plan, error) {
	return agree(comm, partition, requests, options, nil)
}

// agree makes the plan. A rank with a mistake still takes part in every collective call, and asks for nothing.
func agree(comm mpi.Comm, partition Partition, requests map[int][]int, options Options, mistake error) (*Plan, error) {
	own, err := comm.Dup()
	if err != nil {
		return nil, err
	}
	p := &Plan{comm: own}
	var messages []mpi.Message
	if mistake = cmp.Or(check(comm, partition, requests, options), mistake); mistake == nil {
		messages = p.ask(requests)
	}
	if messages, err = own.Deliver(messages); err != nil {
		return nil, errors.Join(err, own.Close())
	}
	if mistake == nil {
		mistake = p.serve(partition, messages)
	}
	if err := mpi.Agree(own, mistake); err != nil {
		return nil, errors.Join(fmt.Errorf("%w: %w", ErrInvalid, err), own.Close())
	}
	p.arrange(options)
	return p, nil
}

func check(comm mpi.Comm, partition Partition, requests map[int][]int, options Options) error {
	switch {
	case len(partition) != comm.Size()+1:
		return fmt.Errorf("a partition for %d ranks has %d bounds, not %d", comm.Size(), comm.Size()+1, len(partition))
	case !slices.IsSorted(partition):
		return errors.New("the partition's bounds decrease")
	case partition[comm.Rank()+1]-partition[comm.Rank()] > math.MaxInt32:
		return errors.New("a block has 2^31 rows or more")
	case options.MinRun < 0 || options.Order > ByReceiveVolume:
		return fmt.Errorf("the options %+v are out of range", options)
	}
	for _, rank := range slices.Sorted(maps.Keys(requests)) {
		if rank < 0 || rank >= comm.Size() {
			return fmt.Errorf("neighbour %d is not among the %d ranks", rank, comm.Size())
		}
		if rank == comm.Rank() {
			return errors.New("the rank names itself as a neighbour")
		}
	}
	return nil
}

// ask numbers the ghosts, and returns the message that asks each neighbour for its share.
func (p *Plan) ask(requests map[int][]int) (messages []mpi.Message) {
	for _, rank := range slices.Sorted(maps.Keys(requests)) {
		rows := slices.Compact(slices.Sorted(slices.Values(requests[rank])))
		if len(rows) == 0 {
			continue
		}
		data := make([]byte, 0, 8*len(rows))
		for _, row := range rows {
			data = binary.LittleEndian.AppendUint64(data, uint64(row))
		}
		messages = append(messages, mpi.Message{Peer: rank, Data: data})
		p.neighbors = append(p.neighbors, Neighbor{Rank: rank, Ghosts: Range{len(p.ghosts), len(p.ghosts) + len(rows)}})
		p.ghosts = append(p.ghosts, rows...)
	}
	return messages
}

// serve records what the neighbours have asked for.
func (p *Plan) serve(partition Partition, messages []mpi.Message) error {
	lo, hi := partition.Block(p.comm.Rank())
	p.owned = hi - lo
	for _, m := range messages {
		first := len(p.sends)
		for bits := range slices.Chunk(m.Data, 8) {
			row := int(binary.LittleEndian.Uint64(bits))
			if row < lo || row >= hi {
				return fmt.Errorf("rank %d asks for row %d, which this rank does not own: it has %d up to %d", m.Peer, row, lo, hi)
			}
			p.sends = append(p.sends, int32(row-lo))
		}
		at, found := slices.BinarySearchFunc(p.neighbors, m.Peer, func(n Neighbor, rank int) int { return n.Rank - rank })
		if !found {
			p.neighbors = slices.Insert(p.neighbors, at, Neighbor{Rank: m.Peer})
		}
		p.neighbors[at].Sends = Range{first, len(p.sends)}
	}
	return nil
}

func (p *Plan) arrange(options Options) {
	switch options.Order {
	case BySendVolume:
		slices.SortStableFunc(p.neighbors, func(a, b Neighbor) int { return b.Sends.Len() - a.Sends.Len() })
	case ByReceiveVolume:
		slices.SortStableFunc(p.neighbors, func(a, b Neighbor) int { return b.Ghosts.Len() - a.Ghosts.Len() })
	}
	minRun := cmp.Or(options.MinRun, defaultMinRun)
	if options.NoBlockCopies {
		minRun = math.MaxInt
	}
	for _, n := range p.neighbors {
		p.schedules = append(p.schedules, newSchedule(p.sends[n.Sends.Lo:n.Sends.Hi], minRun))
	}
}

// Ghosts returns the global row of each ghost, ascending. Their number is the receive volume, in rows.
func (p *Plan) Ghosts() []int { return p.ghosts }

// Ghost returns the position of a global row in Ghosts, if it is there.
func (p *Plan) Ghost(row int) (position int, ok bool) { return slices.BinarySearch(p.ghosts, row) }

// Sends returns the local rows that this rank sends, in the order in which they are packed. Their number is the send volume, in rows.
func (p *Plan) Sends() []int32 { return p.sends }

// Neighbors returns the ranks that this one exchanges with, in the order in which it serves them.
func (p *Plan) Neighbors() []Neighbor { return p.neighbors }

// Close frees the plan's communicator and memory. No exchange may be in flight.
func (p *Plan) Close() error {
	p.rooms.free()
	return p.comm.Close()
}
