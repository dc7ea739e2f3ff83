package compute

import (
	"bytes"
	"context"
	"encoding/binary"
	"math"
	"slices"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/internal/derive"
	"github.com/kiln/kiln/runtime/plan"
)

// poisonWord is NaN in every float type.
const poisonWord = 0x7FFF7FFF

// runState is what lasts from one run to the next.
type runState struct {
	programs []usage
	// The buffers with these roles, or -1.
	params, status int
	// sent is what the params buffer holds, and next is scratch space for its new contents.
	sent, next []byte
	profile    *profile
	faultState
}

// A usage says for each buffer whether a program binds it, and whether it may change it; and for each kernel whether it launches it.
type usage struct{ uses, writes, launches []bool }

func newRunState(p *plan.Plan) runState {
	withRole := func(role plan.Role) int {
		return slices.IndexFunc(p.Buffers, func(b plan.Buffer) bool { return b.Role == role })
	}
	s := runState{params: withRole(plan.Params), status: withRole(plan.Status), sent: make([]byte, 8*len(p.Params))}
	for _, program := range p.Programs {
		u := usageOf(p, program.Steps)
		if u.add(p, program.GoSteps); program.Alternative != nil {
			u.add(p, program.Alternative.Steps)
		}
		s.programs = append(s.programs, u)
	}
	return s
}

func usageOf(p *plan.Plan, steps []plan.Step) usage {
	u := usage{make([]bool, len(p.Buffers)), make([]bool, len(p.Buffers)), make([]bool, len(p.Kernels))}
	u.add(p, steps)
	return u
}

func (u *usage) add(p *plan.Plan, steps []plan.Step) {
	mark := func(write bool, buffers ...int) {
		for _, i := range buffers {
			u.uses[i], u.writes[i] = true, u.writes[i] || write
		}
	}
	for _, step := range steps {
		switch step := step.(type) {
		case plan.Dispatch:
			u.launches[step.Kernel] = true
			for binding, i := range step.Buffers {
				mark(p.Kernels[step.Kernel].Writes[binding], i)
			}
		case plan.Fill:
			mark(true, step.Buffer)
		case plan.Copy:
			mark(false, step.From)
			mark(true, step.To)
		case plan.Loop:
			u.add(p, step.Test)
			u.add(p, step.Body)
			for _, s := range step.Swaps {
				mark(true, s.Home, s.Spare)
			}
			for _, r := range step.Rotations {
				mark(true, r.Buffers...)
				mark(true, r.Spare)
			}
		case plan.Communicate:
			mark(false, step.Reads...)
			mark(true, step.Writes...)
		}
	}
}

// Run runs the program with that index in the plan, and waits for it and all runs before it.
// Params has the bits of each of the plan's params. If ctx ends or the device is closed first, Run returns that error;
// the buffers that the program writes then hold arbitrary values.
func (in *Instance) Run(ctx context.Context, program int, params []uint64) error {
	if err := in.enter(ctx); err != nil {
		return err
	}
	defer in.leave()
	return in.run(program, params)
}

func (in *Instance) run(program int, params []uint64) error {
	in.blocking, in.undo = true, undoNothing
	err := in.begin(in.ctx, program, params)
	if err == nil {
		err = in.finish(in.ctx)
	}
	if err != nil {
		in.rewind()
		in.restoreFaults()
	}
	return in.agree(err)
}

// Start is Run without the wait. It keeps no reference to params, and later runs, Writes and Reads are ordered
// after it. It still blocks on the Go loops, for a loop with while or until, and when many runs are in flight.
func (in *Instance) Start(program int, params []uint64) error {
	if err := in.enter(context.Background()); err != nil {
		return err
	}
	defer in.leave()
	defer in.rewind()
	in.blocking = false
	err := in.begin(in.ctx, program, params)
	if err == nil {
		err = in.flush(in.ctx, false)
	}
	return in.agree(err)
}

// Wait waits for all started runs, and returns their fault unless a Read has. If ctx ends first they go on, and Wait may be called again.
func (in *Instance) Wait(ctx context.Context) error {
	if p, ok := ctx.(*probe); ok {
		p.found = in
		return nil
	}
	if err := in.enter(ctx); err != nil {
		return err
	}
	defer in.leave()
	defer in.rewind()
	return in.agree(in.finish(in.ctx))
}

// begin walks a program, and leaves its last segment open.
func (in *Instance) begin(ctx context.Context, program int, params []uint64) error {
	if err := in.enterRun(in.prepare(program, params), program, params); err != nil {
		return err
	}
	return in.walk(ctx, derive.Steps(&in.plan.Programs[program], &in.env, in.engine.backend.Info()))
}

// prepare queues what must precede a program.
func (in *Instance) prepare(program int, params []uint64) error {
	if program < 0 || program >= len(in.programs) {
		return invalid("%s has no program %d", in.plan.Name, program)
	}
	if len(params) != len(in.plan.Params) {
		return invalid("%s takes %d params, got %d", in.plan.Name, len(in.plan.Params), len(params))
	}
	if err := in.ctx.Err(); err != nil {
		return err
	}
	if err := in.build(program); err != nil {
		return err
	}
	u := &in.programs[program]
	if err := in.takeShared(u); err != nil {
		return err
	}
	if in.blocking {
		if err := in.saveFaults(); err != nil {
			return err
		}
	}
	if err := in.setParams(params, in.params >= 0 && u.uses[in.params]); err != nil {
		return err
	}
	for i := range in.slots {
		s := &in.slots[i]
		if s.storage == nil || !u.uses[i] {
			continue
		}
		if s.former != nil && u.writes[i] && in.plan.Buffers[i].Role == plan.Out {
			in.discard(i) // A program starts the outs that it assigns at zero, so their overlap is not worth moving.
		}
		if err := in.settle(i); err != nil {
			return err
		}
		s.fresh = s.fresh && !u.writes[i]
	}
	if in.status >= 0 && u.uses[in.status] && len(in.plan.Sites) > 0 {
		in.suspect = true
	}
	if in.device.poison {
		in.transfer(backend.Op{Kind: backend.Fill, To: in.arena.region(in.binding.ArenaBytes), Word: poisonWord})
	}
	return nil
}

// setParams gives the params to the host's expressions, and to the device if kernels read them and they have changed.
func (in *Instance) setParams(params []uint64, bound bool) error {
	in.next = in.next[:0]
	for i, bits := range params {
		in.next = binary.LittleEndian.AppendUint64(in.next, bits)
		switch in.plan.Params[i].Type {
		case plan.I32:
			in.env.Params[i] = int64(int32(bits))
		case plan.U64:
			in.env.Params[i] = int64(min(bits, math.MaxInt64))
		default:
			in.env.Params[i] = int64(bits)
		}
	}
	if !bound || bytes.Equal(in.next, in.sent) {
		return nil
	}
	if err := in.write(in.params, 0, in.next[:min(int64(len(in.next)), in.region(in.params).Size)]); err != nil {
		return err
	}
	in.sent, in.next = in.next, in.sent
	return nil
}

// finish ends the open segment with copies of the status and of the small results that the host is likely to read, and waits.
func (in *Instance) finish(ctx context.Context) error {
	brings := func(i int) bool {
		s := &in.slots[i]
		return s.wanted && !s.fresh && s.rank == 0 && s.former == nil && s.valid == s.extent.Bytes && s.valid <= smallBytes && in.plan.Buffers[i].Role != plan.In
	}
	first := true
	for i := range in.slots {
		if brings(i) || i == in.status && in.suspect {
			if first {
				in.barrier()
				first = false
			}
			if err := in.fetch(i); err != nil {
				return err
			}
		}
	}
	if err := in.complete(ctx); err != nil {
		return err
	}
	for i := range in.slots {
		if brings(i) {
			in.slots[i].fresh, in.slots[i].wanted = true, false
		}
	}
	return in.takeAllFaults()
}
