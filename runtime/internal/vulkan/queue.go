package vulkan

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/internal/vk"
	"github.com/kiln/kiln/runtime/plan"
)

const (
	// ringSize bounds the submissions in flight.
	ringSize = 32
	// fenceEvery spaces the fences of submissions that nobody awaits. Signalling one takes device time.
	fenceEvery = 8
	// A wait that outlasts pollTime naps between polls, which then adds under 2%.
	pollTime = 64 * napTime
	napTime  = time.Millisecond
	// sleepTime is how long a wait in the driver may miss a cancellation.
	sleepTime = 10 * time.Millisecond
)

type queue struct {
	device  *device
	api     *vk.API
	files   plan.Files
	pool    vk.CommandPool
	shaders map[string]*shader // the copy kernel's, and those of files that have been read

	// The submissions in (done, last] may be running. Ticket t has ring[t%ringSize].
	ring       [ringSize]submission
	done, last backend.Ticket
	// Fences and command buffers of finished submissions.
	fences []vk.Fence
	spare  []vk.CommandBuffer
	batch  [2]vk.CommandBuffer
}

// A submission holds what one submission has borrowed. Either may be 0.
type submission struct {
	fence     vk.Fence
	transfers vk.CommandBuffer
}

func (d *device) NewQueue(shaders plan.Files) (backend.Queue, error) {
	q := &queue{device: d, api: d.api.Fork(), files: shaders, shaders: map[string]*shader{copyShaderName: copyShader()}}
	var err error
	if q.pool, err = q.api.CreateCommandPool(d.handle, vk.CommandPoolCreateResetCommandBuffer, d.adapter.family); err != nil {
		return nil, failure("creating a command pool", err)
	}
	return q, nil
}

func (q *queue) Close() {
	q.retire(q.last)
	for _, fence := range q.fences {
		q.api.Destroy(q.device.handle, fence)
	}
	q.api.Destroy(q.device.handle, q.pool)
}

func (q *queue) Submit(ctx context.Context, b backend.Batch) (backend.Ticket, error) {
	if q.last-q.done == ringSize {
		if err := q.Wait(ctx, q.done+1); err != nil {
			return 0, err
		}
	}
	return q.submit(b)
}

func (q *queue) submit(b backend.Batch) (backend.Ticket, error) {
	var s submission
	if err := q.send(b, &s); err != nil {
		q.recycle(&s)
		return 0, failure("submitting commands", err)
	}
	q.last++
	q.ring[q.last%ringSize] = s
	return q.last, nil
}

func (q *queue) send(b backend.Batch, s *submission) (err error) {
	d, buffers := q.device, q.batch[:0]
	if len(b.Transfers) > 0 {
		if s.transfers = pop(&q.spare); s.transfers == 0 {
			if s.transfers, err = q.api.AllocateCommandBuffer(d.handle, q.pool); err != nil {
				return err
			}
		}
		r := recording{queue: q, buffer: s.transfers}
		if err := r.encode(q.api, b.Transfers, vk.CommandBufferUsageOneTimeSubmit); err != nil {
			return err
		}
		buffers = append(buffers, s.transfers)
	}
	if b.Commands != nil {
		buffers = append(buffers, b.Commands.(*recording).buffer)
	}
	if b.Awaited || (q.last+1-q.done)%fenceEvery == 0 {
		if s.fence = pop(&q.fences); s.fence == 0 {
			s.fence, err = q.api.CreateFence(d.handle)
		} else {
			err = q.api.ResetFence(d.handle, s.fence)
		}
		if err != nil {
			return err
		}
	}
	return d.submitter.submit(buffers, s.fence, q.last > q.done)
}

// pop removes and returns the last handle, or 0.
func pop[H ~uintptr](handles *[]H) (h H) {
	if n := len(*handles); n > 0 {
		h, *handles = (*handles)[n-1], (*handles)[:n-1]
	}
	return h
}

func (q *queue) recycle(s *submission) {
	if s.fence != 0 {
		q.fences = append(q.fences, s.fence)
	}
	if s.transfers != 0 {
		q.spare = append(q.spare, s.transfers)
	}
	*s = submission{}
}

// retire takes back what the submissions up to t have borrowed.
func (q *queue) retire(t backend.Ticket) {
	for q.done < t {
		q.done++
		q.recycle(&q.ring[q.done%ringSize])
	}
}

func (q *queue) Wait(ctx context.Context, t backend.Ticket) error {
	// A fence covers all earlier submissions too. Earlier fences are still waited
	// for one by one, since Vulkan does not promise that they have signalled.
	for next := q.done + 1; q.done < t; next++ {
		if next > q.last {
			if _, err := q.submit(backend.Batch{Awaited: true}); err != nil {
				return err
			}
		}
		if fence := q.ring[next%ringSize].fence; fence != 0 {
			if err := q.await(ctx, fence); err != nil {
				return err
			}
			q.retire(next)
		}
	}
	return q.device.complaints()
}

// await waits for a fence. It polls a GPU, since in a virtual machine vkWaitForFences can wake 10 ms late.
func (q *queue) await(ctx context.Context, fence vk.Fence) error {
	d, result := q.device, vk.NotReady
	// Polling would take a core away from a software device.
	if d.info.Kind != backend.Software {
		for start, polls := time.Now(), 1; result == vk.NotReady; polls++ {
			if result = q.api.GetFenceStatus(d.handle, fence); polls%1024 != 0 || result != vk.NotReady {
				continue
			}
			if err := ctx.Err(); err != nil {
				return err
			}
			if runtime.Gosched(); time.Since(start) > pollTime {
				time.Sleep(napTime)
				polls--
			}
		}
	}
	for result == vk.NotReady || result == vk.Timeout {
		if err := ctx.Err(); err != nil {
			return err
		}
		result = q.api.WaitForFence(d.handle, fence, sleepTime.Nanoseconds())
	}
	if result != vk.Success {
		return failure("waiting for "+d.info.Name, result)
	}
	return nil
}

func (q *queue) Time(ctx context.Context, ops []backend.Op) (times []time.Duration, err error) {
	d := q.device
	if d.adapter.clockBits == 0 {
		return nil, fmt.Errorf("timestamps: %w", backend.ErrUnsupported)
	}
	r := &recording{queue: q}
	defer r.Free()
	stamps := make([]uint64, 2*len(ops))
	if r.timestamps, err = q.api.CreateTimestampPool(d.handle, uint32(len(stamps))); err != nil {
		return nil, failure("creating timestamps", err)
	}
	if err := r.record(ctx, ops); err != nil {
		return nil, err
	}
	t, err := q.Submit(ctx, backend.Batch{Commands: r, Awaited: true})
	if err != nil {
		return nil, err
	}
	// The recording is freed on return, so this wait cannot be given up.
	if err := q.Wait(context.WithoutCancel(ctx), t); err != nil {
		return nil, err
	}
	if err := q.api.GetQueryPoolResults(d.handle, r.timestamps, stamps); err != nil {
		return nil, failure("reading timestamps", err)
	}
	for i := range ops {
		ticks := (stamps[2*i+1] - stamps[2*i]) & (1<<d.adapter.clockBits - 1)
		times = append(times, time.Duration(float64(ticks)*float64(d.adapter.properties.Limits.TimestampPeriod)))
	}
	return times, nil
}
