package compute

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/kiln/kiln/runtime/mpi"
	"github.com/kiln/kiln/runtime/plan"
	"github.com/kiln/kiln/runtime/sparse"
)

// A rank that fails or is cancelled in a run cannot just return, since the others would wait for it forever. It
// notes the failure and goes on communicating up to the next checkpoint, where all ranks learn of it and stop.

// checkpointPasses is how many passes of loops may go by between checkpoints.
const checkpointPasses = 64

// errElsewhere ends the walk of a rank that has not failed itself. The agreed error replaces it.
var errElsewhere = errors.New("another rank has failed")

// absorb returns err on an instance that is alone, and else keeps it for the next checkpoint.
func (g *group) absorb(err error) error {
	if g == nil {
		return err
	}
	g.failure = cmp.Or(g.failure, err)
	return nil
}

// A tally is what all ranks learn from a vote.
type tally struct {
	failed      bool
	least, most int64
}

// vote says whether any rank has failed, and gives the range of the ranks' values. It is one small all-reduce.
func (g *group) vote(failed bool, value int64) (tally, error) {
	ballot := g.ballot[:]
	clear(ballot)
	if failed {
		ballot[0] = 1
	}
	binary.LittleEndian.PutUint64(ballot[8:], uint64(value))
	binary.LittleEndian.PutUint64(ballot[16:], uint64(^value))
	word := func(b []byte, at int) int64 { return int64(binary.LittleEndian.Uint64(b[at:])) }
	err := g.reducer.AllReduce(g.comm, ballot, func(low, high []byte) {
		for at := 0; at < len(low); at += 8 {
			binary.LittleEndian.PutUint64(low[at:], uint64(max(word(low, at), word(high, at))))
		}
	})
	return tally{ballot[0] != 0, ^word(ballot, 16), word(ballot, 8)}, err
}

// checkpoint fails on all ranks if one has absorbed a failure.
func (g *group) checkpoint(value int64) (tally, error) {
	t, err := g.vote(g.failure != nil, value)
	if err == nil && t.failed {
		err = cmp.Or(g.failure, errElsewhere)
	}
	return t, err
}

// enter is the checkpoint that opens a collective call, which this rank has prepared with the result err.
// All ranks must have the same value, or else they differ in what.
func (g *group) enter(err error, value int64, what string) error {
	if g == nil {
		return err
	}
	g.open(err)
	return g.require(value, what)
}

// open starts a collective call. A checkpoint must follow.
func (g *group) open(err error) { g.failure, g.passes, g.calls = err, 0, g.calls+1 }

// same is a checkpoint that reports whether all ranks have one value.
func (g *group) same(value int64) (bool, error) {
	t, err := g.checkpoint(value)
	return t.least == t.most, err
}

// require is a checkpoint that fails unless all ranks have one value, which stands for what.
func (g *group) require(value int64, what string) error {
	same, err := g.same(value)
	if err == nil && !same {
		return invalid("the ranks differ in %s", what)
	}
	return err
}

// pass absorbs err before a pass of a loop, and now and then is a checkpoint.
func (g *group) pass(err error) error {
	if err = g.absorb(err); g == nil {
		return err
	}
	if g.passes++; g.passes%checkpointPasses == 0 {
		_, err = g.checkpoint(0)
	}
	return err
}

// stop turns one rank's look at a loop into that of all. They could differ, as
// the devices of ranks may round differently, and would then wait for each other.
func (g *group) stop(after int64, err error) (int64, error) {
	if err = g.absorb(err); g == nil {
		return after, err
	}
	t, err := g.checkpoint(after)
	return t.least, err
}

// agree ends a collective call, which has given err on this rank. It returns the same error on all
// ranks: that of the lowest rank that has failed, or else the first fault in the spec that any has met.
func (in *Instance) agree(err error) error {
	g := in.group
	if g == nil {
		return err
	}
	site := int64(math.MaxInt64)
	if fault, ok := err.(*FaultError); ok {
		site, err = int64(slices.Index(in.plan.Sites, plan.Site{Fault: fault.Fault, Rule: fault.Rule, Buffer: fault.Buffer})), nil
	} else if err == errElsewhere {
		err = nil
	}
	err, g.failure = cmp.Or(g.failure, err), nil
	t, lost := g.vote(err != nil, site)
	switch {
	case lost != nil:
		return lost
	case t.failed:
		return g.spread(err)
	case t.least < math.MaxInt64:
		first := in.plan.Sites[t.least]
		// A buffer that distribution added is named after the user's, then a dot.
		buffer, _, _ := strings.Cut(first.Buffer, ".")
		return &FaultError{Fault: first.Fault, Rule: first.Rule, Buffer: buffer}
	}
	return nil
}

// kinds has the errors that errors.Is finds in another rank's error too.
var kinds = []error{
	context.Canceled, context.DeadlineExceeded, sparse.ErrInvalid,
	ErrInvalid, ErrUnsupported, ErrOutOfMemory, ErrDeviceLost, ErrTooLarge, ErrClosed,
}

// A sharedError is one rank's error as all ranks have it.
type sharedError struct {
	*mpi.RankError
	kinds []error
}

func (e sharedError) Unwrap() []error { return append([]error{e.RankError}, e.kinds...) }

// spread returns the error of the lowest rank whose err is not nil.
func (g *group) spread(err error) error {
	err, own := mpi.Agree(g.comm, err), err
	first, ok := err.(*mpi.RankError)
	if !ok {
		return err
	}
	var set int64
	for i, kind := range kinds {
		if first.Rank == g.comm.Rank() && errors.Is(own, kind) {
			set |= 1 << i
		}
	}
	t, err := g.vote(false, set)
	shared := sharedError{RankError: first}
	for i, kind := range kinds {
		if t.most&(1<<i) != 0 {
			shared.kinds = append(shared.kinds, kind)
		}
	}
	return cmp.Or[error](err, shared)
}
