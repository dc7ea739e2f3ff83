package compute

import (
	"context"
	"encoding/binary"
	"math"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/internal/derive"
	"github.com/kiln/kiln/runtime/plan"
)

// A look at a guarded loop costs a round trip, and a pass past its stop a few idle launches. Batches double between these sizes.
const (
	firstBatch = 8
	maxBatch   = 128
)

// A walker turns the steps of a run into segments.
type walker struct {
	segment
	budget budget
	// unawaited is the cost of the segments since the last that was submitted as awaited.
	unawaited float64
	env       plan.Env
	// where gives the buffer whose storage each buffer has for now. Only swaps and rotations change it.
	where []int
	// blocking says that the caller waits for the run, so it should stay cancellable.
	blocking bool
}

func newWalker(p *plan.Plan, device *backend.Info) walker {
	w := walker{env: plan.Env{Params: make([]int64, len(p.Params))}, where: make([]int, len(p.Buffers))}
	w.suit(device)
	w.rewind()
	return w
}

// suit sets what depends on the device.
func (w *walker) suit(device *backend.Info) {
	env := derive.Env(device)
	env.Dims, env.Params = w.env.Dims, w.env.Params
	w.budget, w.env = budgetOf(device.Kind), env
}

// rewind drops what is left of a run.
func (w *walker) rewind() {
	w.segment = segment{trace: w.trace[:0]}
	w.env.Passes = w.env.Passes[:0]
	for i := range w.where {
		w.where[i] = i
	}
}

func (in *Instance) walk(ctx context.Context, steps []plan.Step) (err error) {
	for _, step := range steps {
		switch step := step.(type) {
		case plan.Dispatch:
			// The end of a pass is the better place for a cut, since its segments repeat.
			err = in.group.absorb(in.cutAt(ctx, 2))
			in.dispatch(step)
		case plan.Fill:
			in.emit(codeFill, in.use(step.Buffer), int64(step.Word))
		case plan.Copy:
			in.copy(step)
		case plan.Barrier:
			in.barrier()
			err = in.group.absorb(in.cutAt(ctx, 2))
		case plan.Loop:
			err = in.loop(ctx, step)
		case plan.Communicate:
			err = in.communicate(ctx, step)
		default:
			err = invalid("%s: the plan has a step of type %T", in.plan.Name, step)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// cutAt ends the segment if it has reached a cost.
func (in *Instance) cutAt(ctx context.Context, cost float64) error {
	if in.cost < cost {
		return nil
	}
	previous := in.last
	if err := in.flush(ctx, in.blocking); err != nil || !in.blocking {
		return err
	}
	// One segment in reserve keeps the device busy. More would only delay a cancellation.
	return in.await(ctx, previous)
}

func (in *Instance) loop(ctx context.Context, l plan.Loop) error {
	count := l.Count.Eval(&in.env)
	if count <= 0 {
		return nil
	}
	depth := len(in.env.Passes)
	in.env.Passes = append(in.env.Passes, 0)
	if l.Stops {
		in.emit(codeRearm, int64(1+depth))
		in.barrier()
	}
	if err := in.walk(ctx, l.Test); err != nil {
		return err
	}
	walked, stop, err := in.passes(ctx, l, count)
	if err != nil {
		return err
	}
	in.env.Passes = in.env.Passes[:depth]
	if walked%2 == 1 {
		in.swap(l.Swaps)
	}
	if min(walked, stop)%2 == 1 && len(l.Swaps) > 0 {
		for _, s := range l.Swaps {
			in.emit(codeCopy, in.use(s.Spare), in.use(s.Home))
		}
		in.barrier()
	}
	for _, r := range l.Rotations {
		r.Restore(walked, func(buffer int) {
			in.emit(codeCopy, in.use(buffer), in.use(r.Spare))
			in.barrier()
			in.swap([]plan.Swap{{Home: buffer, Spare: r.Spare}})
		})
	}
	return nil
}

// passes walks the body of the innermost loop until it has seen the stop, which a guarded loop may overrun.
func (in *Instance) passes(ctx context.Context, l plan.Loop, count int64) (walked, stop int64, err error) {
	depth := len(in.env.Passes) - 1
	batch, nextLook := int64(1), int64(1)
	switch {
	case l.Guarded:
		batch, nextLook = firstBatch, firstBatch
	case len(l.Test) > 0:
		nextLook = 0
	}
	for stop = math.MaxInt64; ; walked++ {
		due := walked == nextLook
		if walked == count {
			// Only swaps care where a finished loop stopped.
			due = l.Guarded && len(l.Swaps) > 0
		}
		if l.Stops && due {
			if stop, err = in.group.stop(in.look(ctx, depth)); err != nil {
				return 0, 0, err
			}
			nextLook += batch
			if l.Guarded {
				batch = min(2*batch, maxBatch)
			}
		}
		if walked >= min(count, stop) {
			return walked, stop, nil
		}
		if err := in.group.pass(in.cutAt(ctx, 1)); err != nil {
			return 0, 0, err
		}
		in.env.Passes[depth] = walked
		in.cost += 1.0 / segmentOps / 16 // Even an empty pass must lead to a cut, which checks ctx.
		if err := in.walk(ctx, l.Body); err != nil {
			return 0, 0, err
		}
		in.swap(l.Swaps)
		for _, r := range l.Rotations {
			r.Rotate(in.where)
		}
	}
}

func (w *walker) swap(swaps []plan.Swap) {
	for _, s := range swaps {
		w.where[s.Home], w.where[s.Spare] = w.where[s.Spare], w.where[s.Home]
	}
}

// look runs all steps so far, and returns the number of passes after which the loop at depth stops.
func (in *Instance) look(ctx context.Context, depth int) (int64, error) {
	in.barrier()
	if err := in.fetch(in.status); err != nil {
		return 0, err
	}
	if err := in.complete(ctx); err != nil {
		return 0, err
	}
	if word := in.statusWord(1 + depth); word != plan.Unset {
		return int64(word), nil
	}
	return math.MaxInt64, nil
}

// complete ends the segment and waits for it.
func (in *Instance) complete(ctx context.Context) error {
	if err := in.flush(ctx, true); err != nil {
		return err
	}
	return in.await(ctx, in.last)
}

// statusWord returns a word of the status as last fetched.
func (in *Instance) statusWord(index int) uint32 {
	return binary.LittleEndian.Uint32(in.mirror(in.status)[4*index:])
}

func (in *Instance) rearmOp(index int64) backend.Op {
	return backend.Op{Kind: backend.Fill, To: in.region(in.status).Slice(4*index, 4), Word: plan.Unset}
}
