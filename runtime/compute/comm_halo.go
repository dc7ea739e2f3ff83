package compute

import (
	"context"
	"errors"
	"slices"

	"github.com/kiln/kiln/runtime/halo"
	"github.com/kiln/kiln/runtime/mpi"
	"github.com/kiln/kiln/runtime/plan"
)

// A haloPlan is a plan.Halo at the current dims and matrix.
type haloPlan struct {
	*halo.Plan
	// packed has the local rows that kernels pack: those that the neighbours need, then those that are this rank's own ghosts.
	packed []int32
	// sources has, for each ghost of a band, its place among the rows received and then the own ones, or -1.
	// It is nil for a matrix, whose ghosts are the rows received.
	sources    []int
	exchangers map[int]*halo.Exchanger[byte] // by bytes in a row
}

func (g *group) newHaloPlan(rows halo.Partition, needed []int) (*haloPlan, error) {
	p, err := halo.NewPlan(g.comm, rows, needed, halo.Options{})
	if err != nil {
		return nil, err
	}
	return &haloPlan{Plan: p, packed: slices.Clip(p.Sends()), exchangers: map[int]*halo.Exchanger[byte]{}}, nil
}

// planBand plans the rows around this rank's block. A matrix's halo has none, and so starts empty.
func (g *group) planBand(rows halo.Partition, band *plan.Halo) (*haloPlan, error) {
	lo, hi := rows.Block(g.comm.Rank())
	var ghosts []int
	for slot := range band.Before + band.After {
		row := lo - band.Before + slot
		if slot >= band.Before {
			row += hi - lo
		}
		ghosts = append(ghosts, standIn(row, rows[len(rows)-1], band.Edge))
	}
	// An empty block computes nothing, except that the last also takes the points past the dim's end.
	if lo == hi && g.comm.Rank() < g.comm.Size()-1 {
		ghosts = slices.Repeat([]int{-1}, len(ghosts))
	}
	h, err := g.newHaloPlan(rows, slices.DeleteFunc(slices.Clone(ghosts), func(row int) bool { return row < 0 }))
	if err != nil {
		return nil, err
	}
	for _, row := range ghosts {
		source, received := h.Ghost(row)
		if row < 0 {
			source = -1
		} else if !received {
			source = len(h.Ghosts()) + len(h.packed) - len(h.Sends())
			h.packed = append(h.packed, int32(row-lo))
		}
		h.sources = append(h.sources, source)
	}
	return h, nil
}

// standIn returns the row, of n, that a read of row gives, or -1 if none.
func standIn(row, n int, edge plan.Edge) int {
	mod := func(period int) int { return (row%period + period) % period }
	switch {
	case 0 <= row && row < n:
		return row
	case n == 0 || edge == plan.Open:
		return -1
	case edge == plan.Clamp || n == 1:
		return min(max(row, 0), n-1)
	case edge == plan.Wrap:
		return mod(n)
	}
	return min(mod(2*n-2), 2*n-2-mod(2*n-2))
}

func closeHalos(halos []*haloPlan) (err error) {
	for _, h := range halos {
		err = errors.Join(err, h.Close())
	}
	return err
}

// A transit is the host's side of one buffer's exchange.
type transit struct {
	exchange halo.Exchange[byte]
	// These come from mpi.Alloc. MPI may copy between processes in ways that fail on memory that a driver has mapped.
	packed, received []byte
	ghosts           []byte
	rowBytes         int
}

func (t *transit) free() {
	mpi.Free(t.packed)
	mpi.Free(t.received)
}

// sized returns b with a new length, and arbitrary contents.
func sized(b []byte, length int) []byte { return slices.Grow(b[:0], length)[:length] }

// sizedForMPI is sized for memory from mpi.Alloc.
func sizedForMPI(b []byte, length int) []byte {
	if length <= cap(b) {
		return b[:length]
	}
	mpi.Free(b)
	return mpi.Alloc[byte](length)
}

// communicate does a step between ranks. It fails only if MPI does; see absorb.
func (in *Instance) communicate(ctx context.Context, step plan.Communicate) error {
	if in.group == nil {
		return invalid("%s: the plan communicates, but the instance has no communicator", in.plan.Name)
	}
	switch step.Comm.Op {
	case plan.Post:
		return in.postHalos(ctx, step)
	case plan.Complete:
		return in.completeHalos(ctx, step)
	}
	return in.allReduce(ctx, step)
}

// bring runs all steps so far, and brings buffers to their mirrors.
func (in *Instance) bring(ctx context.Context, buffers []int) {
	for _, i := range buffers {
		_ = in.group.absorb(in.fetch(i))
	}
	_ = in.group.absorb(in.complete(ctx))
}

// take copies what bring has brought of buffer i, unless this rank has failed.
func (in *Instance) take(data []byte, i int) {
	if in.group.failure == nil {
		copy(data, in.mirror(in.where[i]))
	}
}

// give stores data in buffer i, unless this rank has failed.
func (in *Instance) give(i int, data []byte) {
	if in.group.failure == nil {
		_ = in.group.absorb(in.write(in.where[i], 0, data[:min(int64(len(data)), in.binding.Buffers[i].Bytes)]))
	}
}

// rowBytes returns the size of one row of buffer i.
func (in *Instance) rowBytes(i int) int {
	return int(in.plan.Buffers[i].Type.Bytes(product(in.binding.Buffers[i].Shape[1:])))
}

func (in *Instance) postHalos(ctx context.Context, step plan.Communicate) (err error) {
	g := in.group
	in.bring(ctx, step.Reads)
	for k, i := range step.Reads {
		if k == len(g.transits) {
			g.transits = append(g.transits, transit{})
		}
		t, h, width := &g.transits[k], g.halos[step.Comm.Halos[k]], in.rowBytes(i)
		t.rowBytes, t.packed, t.received = width, sizedForMPI(t.packed, width*len(h.packed)), sizedForMPI(t.received, width*len(h.Ghosts()))
		in.take(t.packed, i)
		if h.exchangers[width] == nil {
			h.exchangers[width] = halo.NewExchanger[byte](h.Plan, width)
		}
		if t.exchange, err = h.exchangers[width].PostPacked(t.packed[:width*len(h.Sends())], t.received); err != nil {
			return err
		}
	}
	return nil
}

func (in *Instance) completeHalos(ctx context.Context, step plan.Communicate) (err error) {
	g := in.group
	// The device works on the steps since the post while the host waits.
	_ = g.absorb(in.flush(ctx, true))
	for k, i := range step.Writes {
		t := &g.transits[k]
		err = errors.Join(err, t.exchange.Complete())
		in.give(i, t.assemble(g.halos[step.Comm.Halos[k]]))
	}
	return err
}

// assemble returns the ghosts in the order in which kernels read them.
func (t *transit) assemble(h *haloPlan) []byte {
	if h.sources == nil {
		return t.received
	}
	t.ghosts = sized(t.ghosts, t.rowBytes*len(h.sources))
	for slot, source := range h.sources {
		ghost := t.ghosts[slot*t.rowBytes:][:t.rowBytes]
		switch own := source - len(h.Ghosts()); {
		case source < 0:
			clear(ghost)
		case own < 0:
			copy(ghost, t.received[source*t.rowBytes:])
		default:
			copy(ghost, t.packed[(len(h.Sends())+own)*t.rowBytes:])
		}
	}
	return t.ghosts
}
