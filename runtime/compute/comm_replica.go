package compute

import (
	"hash/crc32"
	"math/bits"
	"slices"

	"github.com/kiln/kiln/runtime/plan"
)

// Ranks that differ in a param or a replicated buffer would each solve another problem, and mix the results. So the
// checkpoint that opens a run compares a digest of the params and of each rank's writes to those buffers. Different writes
// may still leave the same contents, so only then are the buffers read back. What kernels alone have written is not compared.

// A digest is a hash that is the same in every process. It guards against mistakes, not against malice.
type digest uint64

func (d digest) with(word uint64) digest {
	const odd = 0x9E3779B97F4A7C15
	return digest(bits.RotateLeft64((uint64(d)^word)*odd, 29) + odd)
}

func (d digest) withBytes(data []byte) digest {
	return d.with(uint64(len(data))).with(uint64(crc32.ChecksumIEEE(data)))
}

// A replica is this rank's copy of a buffer that all ranks hold whole.
type replica struct {
	index int // in plan.Buffers
	// history covers the host's writes since the contents were last compared.
	history digest
	// writes is the number of the storage's hostWrites that history covers.
	writes uint64
}

// replicas returns those of an instance with other ranks, by index.
func (in *Instance) replicas() []replica {
	g := in.group
	if g.replicas == nil {
		g.replicas = []replica{}
		for i, b := range in.plan.Buffers {
			if (b.Role == plan.In || b.Role == plan.Out || b.Role == plan.State) && !in.isSplit(i) {
				g.replicas = append(g.replicas, replica{index: i})
			}
		}
	}
	return g.replicas
}

// noteWrite records that the user has written data at a byte offset in buffer i.
func (in *Instance) noteWrite(i int, offset int64, data []byte) {
	in.slots[i].hostWrites++
	if in.group == nil {
		return
	}
	replicas := in.replicas()
	if at, found := slices.BinarySearchFunc(replicas, i, func(r replica, i int) int { return r.index - i }); found {
		// The same write leaves other contents if it comes before a run or a resize, and not after.
		r := &replicas[at]
		r.history, r.writes = r.history.with(in.group.calls).with(uint64(offset)).withBytes(data), r.writes+1
	}
}

// needs reports whether the result of a program may depend on what buffer i holds beforehand.
func (in *Instance) needs(program, i int) bool {
	u := &in.programs[program]
	return u.uses[i] && !(u.writes[i] && in.plan.Buffers[i].Role == plan.Out)
}

// enterRun is the checkpoint that opens a run, which this rank has prepared with the result err.
func (in *Instance) enterRun(err error, program int, params []uint64) error {
	g := in.group
	if g == nil {
		return err
	}
	var inputs digest
	if err == nil {
		inputs = in.digestInputs(program, params)
	}
	g.open(err)
	if same, err := g.same(int64(inputs)); same || err != nil {
		return err
	}
	return in.findDifference(program, params)
}

func (in *Instance) digestInputs(program int, params []uint64) digest {
	d := digest(0).with(uint64(program))
	for _, value := range params {
		d = d.with(value)
	}
	replicas := in.replicas()
	for k := range replicas {
		r := &replicas[k]
		if !in.needs(program, r.index) {
			continue
		}
		// What went through another instance that shares the buffer is unknown here. The rank makes the histories differ.
		if writes := in.slots[r.index].hostWrites; writes != r.writes {
			r.history, r.writes = r.history.with(uint64(in.group.comm.Rank())), writes
		}
		d = d.with(uint64(r.history))
	}
	return d
}

// findDifference names the first input of a run in which the ranks differ, if there is one. It is collective.
func (in *Instance) findDifference(program int, params []uint64) error {
	g := in.group
	if err := g.require(int64(program), "the program that they run"); err != nil {
		return err
	}
	for k, value := range params {
		if err := g.require(int64(value), "param "+in.plan.Params[k].Name); err != nil {
			return err
		}
	}
	replicas := in.replicas()
	for k := range replicas {
		if in.needs(program, replicas[k].index) {
			if err := in.compare(&replicas[k]); err != nil {
				return err
			}
		}
	}
	return nil
}

// compare fails on all ranks if their writes have left a replica with different contents.
func (in *Instance) compare(r *replica) error {
	g := in.group
	if same, err := g.same(int64(r.history)); same || err != nil {
		return err
	}
	contents, err := in.digestContents(r.index)
	_ = g.absorb(err)
	name := in.plan.Buffers[r.index].Name
	if m := in.matrixOf(r.index); m != nil {
		name = m.Name
	}
	if err := g.require(int64(contents), "buffer "+name+", which is replicated: write the same values to it on all of them"); err != nil {
		return err
	}
	r.history = 0
	return nil
}

func (in *Instance) digestContents(i int) (d digest, err error) {
	const chunkBytes = 4 << 20
	size := in.binding.Buffers[i].Bytes
	chunk := make([]byte, min(size, chunkBytes))
	for at := int64(0); at < size && err == nil; at += chunkBytes {
		chunk = chunk[:min(size-at, chunkBytes)]
		err = in.read(i, at, chunk)
		d = d.withBytes(chunk)
	}
	// The run has been prepared already, and may change what the read has left in the mirror.
	in.slots[i].fresh = false
	return d, err
}
