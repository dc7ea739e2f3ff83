package vulkan

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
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
	built  sync.Once
	handle vk.Pipeline
	layout layout
	err    error
	users  atomic.Int64 // dispatches in live recordings; it leaves 0 only under the device's mu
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
		if err != nil {
			return nil, err
		}
		q.shaders[name] = &shader{spirv, sha256.Sum256(spirv)}
	}
	return q.shaders[name], nil
}

// pipeline returns the pipeline of a dispatch with one more user, building it on first use.
func (q *queue) pipeline(op *backend.Op) (*pipeline, error) {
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
	d, key := q.device, string(s.digest[:])+fmt.Sprint(len(op.Bindings), constants)
	p := d.usePipeline(key)
	p.built.Do(func() {
		if p.layout, p.err = d.layout(len(op.Bindings)); p.err == nil {
			p.handle, p.err = d.build(q.api, op.Launch.Shader, s.spirv, constants, p.layout)
		}
		if p.err != nil {
			// The next use tries again.
			d.mu.Lock()
			defer d.mu.Unlock()
			delete(d.pipelines, key)
		}
	})
	if p.err != nil {
		return nil, failure("building kernel "+op.Launch.Kernel.Name, p.err)
	}
	return p, nil
}

func (d *device) usePipeline(key string) *pipeline {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.pipelines[key] == nil {
		if len(d.pipelines) >= maxPipelines {
			d.dropUnusedPipelines()
		}
		d.pipelines[key] = new(pipeline)
	}
	d.pipelines[key].users.Add(1)
	return d.pipelines[key]
}

func (d *device) dropUnusedPipelines() {
	for key, p := range d.pipelines {
		if p.users.Load() == 0 {
			d.api.Destroy(d.handle, p.handle)
			delete(d.pipelines, key)
		}
	}
}
