package vulkan

import (
	"context"
	"slices"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/internal/vk"
)

// A recording is a command buffer and what it refers to.
type recording struct {
	queue       *queue
	buffer      vk.CommandBuffer
	descriptors vk.DescriptorPool
	dispatches  []dispatch
	// timestamps, if not 0, gets the times before and after each op.
	timestamps vk.QueryPool
}

type dispatch struct {
	pipeline *pipeline
	set      vk.DescriptorSet
}

func (q *queue) Record(ctx context.Context, ops []backend.Op) (backend.Commands, error) {
	r := &recording{queue: q}
	if err := r.record(ctx, ops); err != nil {
		r.Free()
		return nil, err
	}
	return r, nil
}

func (r *recording) Free() {
	q := r.queue
	if r.buffer != 0 {
		q.api.FreeCommandBuffer(q.device.handle, q.pool, r.buffer)
	}
	q.api.Destroy(q.device.handle, r.descriptors, r.timestamps)
	for _, d := range r.dispatches {
		d.pipeline.users.Add(-1)
	}
}

func (r *recording) record(ctx context.Context, ops []backend.Op) error {
	q := r.queue
	ops = q.device.withCopyKernels(ops)
	var bindings [][]backend.Region
	for i := range ops {
		if op := &ops[i]; op.Kind == backend.Dispatch {
			if err := checkBindings(op); err != nil {
				return err
			}
			p, err := q.pipeline(ctx, op)
			if err != nil {
				return err
			}
			r.dispatches = append(r.dispatches, dispatch{pipeline: p})
			bindings = append(bindings, op.Bindings)
		}
	}
	err := r.bind(bindings)
	if err == nil {
		r.buffer, err = q.api.AllocateCommandBuffer(q.device.handle, q.pool)
	}
	if err == nil {
		err = r.encode(q.api, ops, vk.CommandBufferUsageSimultaneousUse)
	}
	if err != nil {
		return failure("recording commands", err)
	}
	return nil
}

// bind gives each dispatch a descriptor set. Those with equal bindings, as in the passes of a loop, share one.
func (r *recording) bind(bindings [][]backend.Region) (err error) {
	if len(bindings) == 0 {
		return nil
	}
	api, device := r.queue.api, r.queue.device.handle
	first := make([]int, len(bindings))
	sets, size := uint32(0), vk.DescriptorPoolSize{Type: vk.DescriptorTypeStorageBuffer, DescriptorCount: 1}
	for i, regions := range bindings {
		first[i] = slices.IndexFunc(bindings, func(other []backend.Region) bool { return slices.Equal(other, regions) })
		if first[i] == i {
			sets++
			size.DescriptorCount += uint32(len(regions))
		}
	}
	if r.descriptors, err = api.CreateDescriptorPool(device, sets, size); err != nil {
		return err
	}
	var writes []vk.WriteDescriptorSet
	for i, regions := range bindings {
		d := &r.dispatches[i]
		if first[i] < i {
			d.set = r.dispatches[first[i]].set
			continue
		}
		if d.set, err = api.AllocateDescriptorSet(device, r.descriptors, d.pipeline.layout.set); err != nil {
			return err
		}
		for binding, region := range regions {
			writes = append(writes, vk.WriteDescriptorSet{
				Header:          vk.Header{SType: vk.StructureTypeWriteDescriptorSet},
				DstSet:          d.set,
				DstBinding:      uint32(binding),
				DescriptorCount: 1,
				DescriptorType:  vk.DescriptorTypeStorageBuffer,
				BufferInfo:      new(locate(region)),
			})
		}
	}
	api.UpdateDescriptorSets(device, writes)
	return nil
}

// A commandWriter is the part of *vk.API that encode uses, so that tests can see which barriers it writes.
type commandWriter interface {
	BeginCommandBuffer(c vk.CommandBuffer, flags uint32) error
	CmdPipelineBarrier(c vk.CommandBuffer, srcStages, srcAccess, dstStages, dstAccess uint32)
	CmdBindPipeline(c vk.CommandBuffer, p vk.Pipeline)
	CmdBindDescriptorSet(c vk.CommandBuffer, layout vk.PipelineLayout, set vk.DescriptorSet)
	CmdPushConstants(c vk.CommandBuffer, layout vk.PipelineLayout, values []int32)
	CmdDispatch(c vk.CommandBuffer, x, y uint32)
	CmdFillBuffer(c vk.CommandBuffer, dst vk.Buffer, offset, size uint64, word uint32)
	CmdCopyBuffer(c vk.CommandBuffer, src, dst vk.Buffer, region vk.BufferCopy)
	EndCommandBuffer(c vk.CommandBuffer) error
}

// encode writes ops to the command buffer. It allocates nothing unless there is a dispatch.
func (r *recording) encode(api commandWriter, ops []backend.Op, usage uint32) error {
	if err := api.BeginCommandBuffer(r.buffer, usage); err != nil {
		return err
	}
	if r.timestamps != 0 {
		r.queue.api.CmdResetQueryPool(r.buffer, r.timestamps, uint32(2*len(ops)))
	}
	// Each barrier names only the stages on its two sides; the chain of barriers covers the rest.
	// The first follows earlier submissions, which may have used either stage.
	before, due := uint32(vk.PipelineStageComputeShader|vk.PipelineStageTransfer), true
	dispatches, toHost := 0, false
	for i := range ops {
		op := &ops[i]
		if op.Kind == backend.Barrier {
			due = true
		} else if due || r.timestamps != 0 {
			after := stagesOf(ops[i:])
			api.CmdPipelineBarrier(r.buffer, before, accessOf(before)&writeAccess, after, accessOf(after))
			before, due = after, false
		}
		r.stamp(2 * i)
		switch op.Kind {
		case backend.Dispatch:
			r.dispatch(api, dispatches, op.Launch)
			dispatches++
			toHost = toHost || op.Launch.Kernel == copyKernel && onHost(op.Bindings[1])
		case backend.Fill:
			for at, size := range pieces(op.To, op.To) {
				to := locate(op.To.Slice(at, size))
				offset, size := inWords(to)
				api.CmdFillBuffer(r.buffer, to.Buffer, offset, size, op.Word)
			}
		case backend.Copy:
			for at, size := range pieces(op.To, op.From) {
				from, to := locate(op.From.Slice(at, size)), locate(op.To.Slice(at, size))
				api.CmdCopyBuffer(r.buffer, from.Buffer, to.Buffer, vk.BufferCopy{SrcOffset: from.Offset, DstOffset: to.Offset, Size: to.Range})
			}
			toHost = toHost || onHost(op.To)
		}
		r.stamp(2*i + 1)
	}
	if toHost {
		// A fence alone does not make the copies visible to the host.
		api.CmdPipelineBarrier(r.buffer, before|vk.PipelineStageTransfer, accessOf(before)&writeAccess|vk.AccessTransferWrite, vk.PipelineStageHost, vk.AccessHostRead)
	}
	return api.EndCommandBuffer(r.buffer)
}

func (r *recording) stamp(query int) {
	if r.timestamps != 0 {
		r.queue.api.CmdWriteTimestamp(r.buffer, vk.PipelineStageBottomOfPipe, r.timestamps, uint32(query))
	}
}

func (r *recording) dispatch(api commandWriter, i int, launch *backend.Launch) {
	d := r.dispatches[i]
	if i == 0 || d != r.dispatches[i-1] {
		api.CmdBindPipeline(r.buffer, d.pipeline.handle)
		api.CmdBindDescriptorSet(r.buffer, d.pipeline.layout.pipeline, d.set)
	}
	api.CmdPushConstants(r.buffer, d.pipeline.layout.pipeline, append([]int32{launch.Groups}, launch.Args...))
	x, y := grid(uint32(launch.Groups), r.queue.device.maxGroups)
	api.CmdDispatch(r.buffer, x, y)
}

// grid lays out at least n workgroups, with fewer than y to spare. Vulkan's least limits hold any int32.
func grid(n uint32, limit [2]uint32) (x, y uint32) {
	y = min((n-1)/limit[0]+1, limit[1])
	return (n-1)/y + 1, y
}

// stagesOf returns the stages of the ops up to the first barrier.
func stagesOf(ops []backend.Op) (stages uint32) {
	for i := range ops {
		switch ops[i].Kind {
		case backend.Barrier:
			return stages
		case backend.Dispatch:
			stages |= vk.PipelineStageComputeShader
		default:
			stages |= vk.PipelineStageTransfer
		}
	}
	return stages
}

const writeAccess = vk.AccessShaderWrite | vk.AccessTransferWrite

func accessOf(stages uint32) (access uint32) {
	if stages&vk.PipelineStageComputeShader != 0 {
		access |= vk.AccessShaderRead | vk.AccessShaderWrite
	}
	if stages&vk.PipelineStageTransfer != 0 {
		access |= vk.AccessTransferRead | vk.AccessTransferWrite
	}
	return access
}
