package compute

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/internal/derive"
	"github.com/kiln/kiln/runtime/plan"
)

// A segment is the part of a run that goes to the device in one submission.
//
// Each run walks its steps and writes down a trace: the dims, then a few numbers for each op, with loops unrolled, swaps
// applied and varying expressions evaluated. That costs nanoseconds an op. The trace says all there is to know about
// the commands, so it is their key in the cache, and only a new trace is decoded and recorded.
type segment struct {
	trace []byte
	// cost estimates how long the device will take, as a share of the budget.
	cost float64
	// unordered says that there is an op since the last barrier.
	unordered bool
}

// A code starts each op of a trace. The comments name the numbers that follow.
type code int64

const (
	codeBarrier   code = iota
	codeDispatch       // kernel, variant, number of buffers, buffers, windows, -1, values of derive.Kernel.Varying
	codeFill           // buffer, word
	codeCopy           // from, to
	codeCopySlice      // from, offset, to
	codeFetch          // buffer, which goes to its mirror
	codeRearm          // index of the status word that becomes plan.Unset
)

func (s *segment) put(n int64) { s.trace = binary.AppendVarint(s.trace, n) }

// emit starts an op.
func (in *Instance) emit(c code, numbers ...int64) {
	if len(in.trace) == 0 {
		in.trace = append(in.trace, in.binding.key...)
	}
	in.put(int64(c))
	for _, n := range numbers {
		in.put(n)
	}
	in.unordered = c != codeBarrier
	if in.unordered {
		in.cost += 1.0 / segmentOps
	}
}

func (in *Instance) barrier() {
	if in.unordered {
		in.emit(codeBarrier)
	}
}

// use returns where buffer i is now, given the swaps so far, and counts its traffic.
func (in *Instance) use(i int) int64 {
	in.cost += in.budget.cost(in.binding.Buffers[i].Bytes, derive.Work{})
	return int64(in.where[i])
}

func (in *Instance) dispatch(d plan.Dispatch) {
	kernel := &in.binding.Kernels[d.Kernel]
	if kernel.Idle {
		return
	}
	in.emit(codeDispatch, int64(d.Kernel), int64(kernel.Variant), int64(len(d.Buffers)))
	var bytes int64
	for _, i := range d.Buffers {
		in.put(int64(in.where[i]))
		bytes += in.binding.Buffers[i].Bytes
	}
	// A window is a binding, and the first byte and the size of what it takes of its buffer.
	for s := range d.Slices {
		slice := &d.Slices[s]
		e := &in.binding.Buffers[d.Buffers[slice.Binding]]
		if bytes -= e.Bytes - e.SliceBytes(); !in.env.BindsWhole(e.Bytes) {
			start, size := e.Window(e.SliceOffset(slice.Index.Eval(&in.env)))
			in.put(int64(slice.Binding))
			in.put(start)
			in.put(size)
		}
	}
	in.put(-1)
	in.cost += in.budget.cost(bytes, kernel.Work(&in.env))
	for _, e := range kernel.Varying {
		in.put(e.Eval(&in.env))
	}
}

func (in *Instance) copy(c plan.Copy) {
	if from := &in.binding.Buffers[c.From]; !c.Sliced {
		in.emit(codeCopy, in.use(c.From), in.use(c.To))
	} else if from.Bytes > 0 {
		in.emit(codeCopySlice, int64(in.where[c.From]), from.SliceOffset(c.Index.Eval(&in.env)), in.use(c.To))
	}
}

// fetch adds a copy of buffer i to its mirror. The mirror is in.mirror(in.where[i]), once the segment has been awaited.
func (in *Instance) fetch(i int) error {
	if err := in.reserveMirror(in.where[i]); err != nil {
		return err
	}
	in.emit(codeFetch, in.use(i))
	return nil
}

// A recording is the commands of a segment.
type recording struct {
	commands backend.Commands
	lastUse  backend.Ticket
}

// retire frees a recording once no run uses it. If the wait for that is given up, a later call does.
func (in *Instance) retire(r *recording) {
	// A failure here comes up again at the next wait, which reports it.
	_ = in.await(in.ctx, r.lastUse)
	in.retired = append(in.retired, r)
	in.freeRetired(in.done)
}

// freeRetired frees the retired recordings that no submission after t uses.
func (in *Instance) freeRetired(t backend.Ticket) {
	in.retired = slices.DeleteFunc(in.retired, func(r *recording) bool {
		if r.lastUse <= t {
			r.commands.Free()
		}
		return r.lastUse <= t
	})
}

// dropRecordings forgets all commands, because memory that they name has moved.
func (in *Instance) dropRecordings() {
	in.recordings.Clear()
	in.freeRetired(in.done)
}

// flush ends the segment and submits it, without waiting; in.last is then its ticket.
// Awaited says that a wait will follow soon.
func (in *Instance) flush(ctx context.Context, awaited bool) error {
	trace, cost := in.trace, in.cost
	in.segment = segment{trace: trace[:0]}
	if err := ctx.Err(); err != nil {
		return err
	}
	if len(trace) == 0 {
		return in.submit(ctx, nil, awaited)
	}
	if in.profile != nil {
		return in.time(ctx, in.decode(trace))
	}
	r, err := in.recordingOf(trace)
	if err != nil {
		return err
	}
	// The back end may join segments that nobody awaits, and the watchdog times them together.
	if in.unawaited += cost; awaited || in.unawaited >= 1 {
		awaited, in.unawaited = true, 0
	}
	if err := in.submit(ctx, r.commands, awaited); err != nil {
		return err
	}
	r.lastUse = in.last
	return ctx.Err()
}

func (in *Instance) recordingOf(trace []byte) (*recording, error) {
	r, ok := in.recordings.Get(trace)
	in.device.stats.Commands.Count(ok)
	if ok {
		return r, nil
	}
	ops := in.decode(trace)
	commands, err := in.queue.Record(in.ctx, ops)
	if err != nil {
		return nil, err
	}
	r = &recording{commands: commands}
	in.device.stats.Commands.Evicted(in.recordings.Add(trace, r, len(ops)))
	return r, nil
}

// decode turns a trace into ops.
func (in *Instance) decode(trace []byte) (ops []backend.Op) {
	trace = trace[len(in.binding.key):]
	next := func() int64 {
		n, size := binary.Varint(trace)
		trace = trace[size:]
		return n
	}
	for len(trace) > 0 {
		var op backend.Op
		switch code(next()) {
		case codeDispatch:
			kernel := &in.binding.Kernels[next()]
			next() // The variant only tells traces apart.
			op = backend.Op{Kind: backend.Dispatch, Bindings: make([]backend.Region, next())}
			for b := range op.Bindings {
				i := int(next())
				op.Bindings[b] = in.region(i).Slice(0, in.binding.Buffers[i].Padded())
			}
			for b := next(); b >= 0; b = next() {
				op.Bindings[b] = op.Bindings[b].Slice(next(), next())
			}
			values := make([]int64, len(kernel.Varying))
			for v := range values {
				values[v] = next()
			}
			op.Launch = kernel.Launch(&in.env, values)
		case codeFill:
			op = backend.Op{Kind: backend.Fill, To: in.region(int(next())), Word: uint32(next())}
			op.To.Size = derive.RoundUp(op.To.Size, 4)
		case codeCopy:
			op = backend.Op{Kind: backend.Copy, From: in.region(int(next())), To: in.region(int(next()))}
		case codeCopySlice:
			from, offset, to := in.region(int(next())), next(), in.region(int(next()))
			op = backend.Op{Kind: backend.Copy, From: from.Slice(offset, to.Size), To: to}
		case codeFetch:
			op = in.mirrorOp(int(next()))
		case codeRearm:
			op = in.rearmOp(next())
		}
		if op.Kind == backend.Barrier || op.Kind == backend.Dispatch || op.To.Size > 0 {
			ops = append(ops, op)
		}
	}
	return ops
}
