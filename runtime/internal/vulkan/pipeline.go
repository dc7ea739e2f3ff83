package vulkan

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/internal/vk"
	"github.com/kiln/kiln/runtime/plan"
)

// maxPipelines is the number of pipelines past which a device drops those that no recording uses.
const maxPipelines = 512

// A layout serves all kernels with the same number of bindings.
type layout struct {
	set      vk.DescriptorSetLayout
	pipeline vk.PipelineLayout
}

func (d *device) layout(bindings int) (l layout, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if l, ok := d.layouts[bindings]; ok {
		return l, nil
	}
	list := make([]vk.DescriptorSetLayoutBinding, bindings)
	for i := range list {
		list[i] = vk.DescriptorSetLayoutBinding{
			Binding:         uint32(i),
			DescriptorType:  vk.DescriptorTypeStorageBuffer,
			DescriptorCount: 1,
			StageFlags:      vk.ShaderStageCompute,
		}
	}
	if l.set, err = d.api.CreateDescriptorSetLayout(d.handle, list); err != nil {
		return layout{}, err
	}
	push := vk.PushConstantRange{StageFlags: vk.ShaderStageCompute, Size: 4 * (1 + plan.MaxArgs)}
	if l.pipeline, err = d.api.CreatePipelineLayout(d.handle, l.set, push); err != nil {
		d.api.Destroy(d.handle, l.set)
		return layout{}, err
	}
	d.layouts[bindings] = l
	return l, nil
}

// A pipeline belongs to the device, so that further instances of a spec build nothing.
type pipeline struct {
	built  chan struct{} // closed once the next three are set
	handle vk.Pipeline
	layout layout
	err    error
	users  atomic.Int64 // its builder, and dispatches in live recordings; it leaves 0 only under the device's mu
}

// A shader is a module of a plan. Its digest names it among all plans.
type shader struct {
	spirv  []byte
	digest [sha256.Size]byte
}

func (q *queue) shader(name string) (*shader, error) {
	if q.shaders[name] == nil {
		if q.files == nil {
			return nil, errors.New("the plan has no shaders")
		}
		spirv, err := q.files.ReadFile(name)
		if errors.Is(err, errors.ErrUnsupported) {
			return nil, fmt.Errorf("%w: %w", backend.ErrUnsupported, err)
		} else if err != nil {
			return nil, err
		}
		q.shaders[name] = &shader{spirv, sha256.Sum256(spirv)}
	}
	return q.shaders[name], nil
}

func (q *queue) Build(ctx context.Context, op backend.Op) error {
	if op = q.device.withCopyKernels([]backend.Op{op})[0]; op.Kind != backend.Dispatch {
		return nil
	}
	p, err := q.pipeline(ctx, &op)
	if err == nil {
		p.users.Add(-1)
	}
	return err
}

// pipeline returns the pipeline of a dispatch with one more user, building it on first use.
func (q *queue) pipeline(ctx context.Context, op *backend.Op) (*pipeline, error) {
	constants := make([]int32, plan.FirstConstantID, plan.FirstConstantID+len(op.Launch.Constants))
	constants[plan.SubgroupSizeID] = int32(q.device.info.SubgroupSize)
	if q.device.adapter.capsLoops() {
		constants[plan.CapsLoopsID] = 1
	}
	constants[plan.InvocationsID] = op.Launch.Invocations
	constants = append(constants, op.Launch.Constants...)

	s, err := q.shader(op.Launch.Shader)
	if err != nil {
		return nil, failure("building kernel "+op.Launch.Kernel.Name, err)
	}
	p := q.device.usePipeline(recipe{op.Launch.Shader, s, len(op.Bindings), constants})
	if err = p.await(ctx); err == nil && p.err != nil {
		err = fmt.Errorf("kernel %s: %w", op.Launch.Kernel.Name, p.err)
	}
	if err != nil {
		p.users.Add(-1)
		return nil, err
	}
	return p, nil
}

func (p *pipeline) await(ctx context.Context) error {
	// Asking a context for its channel may allocate.
	select {
	case <-p.built:
		return nil
	default:
	}
	select {
	case <-p.built:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// A recipe is all that a pipeline is made from.
type recipe struct {
	name string
	*shader
	bindings  int
	constants []int32
}

// usePipeline returns a pipeline with one more user. A new one is built on a goroutine of its own, so that the user can give up.
func (d *device) usePipeline(r recipe) *pipeline {
	key := string(r.digest[:]) + fmt.Sprint(r.bindings, r.constants)
	d.mu.Lock()
	defer d.mu.Unlock()
	p := d.pipelines[key]
	if p == nil {
		if len(d.pipelines) >= maxPipelines {
			d.dropUnusedPipelines()
		}
		p = &pipeline{built: make(chan struct{})}
		p.users.Add(1)
		d.pipelines[key] = p
		d.builders++
		go d.complete(p, key, r)
	}
	p.users.Add(1)
	return p
}

// complete builds a new pipeline. A failure stays in the table, unless it is no fault of the shader.
func (d *device) complete(p *pipeline, key string, r recipe) {
	if p.layout, p.err = d.layout(r.bindings); p.err == nil {
		p.handle, p.err = d.build(d.adapter.api.Fork(), r.name, r.spirv, r.constants, p.layout)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if p.err != nil {
		if p.err = failure("building its pipeline", p.err); errors.Is(p.err, backend.ErrOutOfMemory) || errors.Is(p.err, backend.ErrDeviceLost) {
			delete(d.pipelines, key)
		} else {
			p.err = fmt.Errorf("%w: %w", backend.ErrUnsupported, p.err)
		}
	}
	p.users.Add(-1)
	d.builders--
	d.destroyIfIdle()
	close(p.built)
}

func (d *device) dropUnusedPipelines() {
	for key, p := range d.pipelines {
		if p.users.Load() == 0 {
			d.api.Destroy(d.handle, p.handle)
			delete(d.pipelines, key)
		}
	}
}
