package vulkan

import (
	"encoding/binary"
	"fmt"

	"github.com/kiln/kiln/runtime/internal/vk"
	"github.com/kiln/kiln/runtime/plan"
)

// build compiles a shader. The caller has api to itself.
func (d *device) build(api *vk.API, name string, spirv []byte, constants []int32, l layout) (vk.Pipeline, error) {
	code, err := words(spirv)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", name, err)
	}
	code = keepFloatsExact(code, d.adapter.preservedWidths())
	if d.adapter.floatControls.ShaderDenormPreserveFloat16 != 0 {
		code = keepSubnormalHalves(code)
	}
	module, err := api.CreateShaderModule(d.handle, code)
	if err != nil {
		return 0, err
	}
	defer api.Destroy(d.handle, module)

	// Each pipeline has a cache file of its own, so processes never have to merge theirs.
	p := &d.adapter.properties
	key := fmt.Appendln(nil, p.VendorID, p.DeviceID, p.DriverVersion, p.PipelineCacheUUID, d.info.Features, constants)
	for _, word := range code {
		key = binary.LittleEndian.AppendUint32(key, word)
	}
	saved := d.options.Cache.Get(key)
	d.options.Stats.Pipelines.Count(saved != nil)
	cache, err := api.CreatePipelineCache(d.handle, saved)
	if err != nil {
		return 0, err
	}
	defer api.Destroy(d.handle, cache)

	handle, err := api.CreateComputePipeline(d.handle, cache, &vk.ComputePipelineCreateInfo{
		Header: vk.Header{SType: vk.StructureTypeComputePipelineCreateInfo},
		Stage:  d.stage(module, constants),
		Layout: l.pipeline,
	})
	if err != nil {
		return 0, err
	}
	if saved == nil {
		if data, err := api.GetPipelineCacheData(d.handle, cache); err == nil {
			d.options.Cache.Put(key, data)
		}
	}
	return handle, nil
}

func (d *device) stage(module vk.ShaderModule, constants []int32) vk.PipelineShaderStageCreateInfo {
	entries := make([]vk.SpecializationMapEntry, len(constants))
	for i := range entries {
		entries[i] = vk.SpecializationMapEntry{ConstantID: uint32(i), Offset: uint32(4 * i), Size: 4}
	}
	stage := vk.PipelineShaderStageCreateInfo{
		Header: vk.Header{SType: vk.StructureTypePipelineShaderStageCreateInfo},
		Stage:  vk.ShaderStageCompute,
		Module: module,
		Name:   vk.CString("main"),
		SpecializationInfo: &vk.SpecializationInfo{
			MapEntryCount: uint32(len(entries)),
			MapEntries:    &entries[0],
			DataSize:      uintptr(4 * len(constants)),
			Data:          &constants[0],
		},
	}
	if d.info.Features&plan.Subgroups != 0 && int64(constants[plan.InvocationsID])%d.info.SubgroupSize == 0 {
		stage.Flags = vk.PipelineShaderStageCreateRequireFullSubgroups
	}
	return stage
}
