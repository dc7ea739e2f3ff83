package vk

import "unsafe"

// functions holds the address of the Vulkan function that each field names.
type functions struct {
	EnumeratePhysicalDevices, EnumerateDeviceExtensionProperties               uintptr
	GetPhysicalDeviceProperties2, GetPhysicalDeviceFeatures2                   uintptr
	GetPhysicalDeviceMemoryProperties, GetPhysicalDeviceQueueFamilyProperties  uintptr
	CreateDevice, DestroyDevice, GetDeviceQueue, QueueSubmit                   uintptr
	CreateBuffer, DestroyBuffer, GetBufferMemoryRequirements, BindBufferMemory uintptr
	AllocateMemory, FreeMemory, MapMemory                                      uintptr
	CreateShaderModule, DestroyShaderModule                                    uintptr
	CreatePipelineCache, DestroyPipelineCache, GetPipelineCacheData            uintptr
	CreateDescriptorSetLayout, DestroyDescriptorSetLayout                      uintptr
	CreatePipelineLayout, DestroyPipelineLayout                                uintptr
	CreateComputePipelines, DestroyPipeline                                    uintptr
	CreateDescriptorPool, DestroyDescriptorPool                                uintptr
	AllocateDescriptorSets, UpdateDescriptorSets                               uintptr
	CreateCommandPool, DestroyCommandPool                                      uintptr
	AllocateCommandBuffers, FreeCommandBuffers                                 uintptr
	BeginCommandBuffer, EndCommandBuffer                                       uintptr
	CmdBindPipeline, CmdBindDescriptorSets, CmdPushConstants, CmdDispatch      uintptr
	CmdCopyBuffer, CmdFillBuffer, CmdPipelineBarrier                           uintptr
	CreateFence, DestroyFence, ResetFences, GetFenceStatus, WaitForFences      uintptr
	CreateQueryPool, DestroyQueryPool, GetQueryPoolResults                     uintptr
	CmdResetQueryPool, CmdWriteTimestamp                                       uintptr
}

// optionalFunctions holds those of extensions, which are 0 where no driver has them.
type optionalFunctions struct {
	GetPhysicalDeviceCooperativeMatrixPropertiesKHR uintptr
}

func (a *API) EnumeratePhysicalDevices(instance Instance) ([]PhysicalDevice, error) {
	return list[PhysicalDevice](a, func(count, items uintptr) error {
		return a.check(a.fn.EnumeratePhysicalDevices, uintptr(instance), count, items)
	})
}

func (a *API) EnumerateDeviceExtensions(p PhysicalDevice) ([]string, error) {
	return extensionNames(a, a.fn.EnumerateDeviceExtensionProperties, uintptr(p), 0)
}

func (a *API) GetPhysicalDeviceProperties2(p PhysicalDevice, out *PhysicalDeviceProperties2) {
	a.call(a.fn.GetPhysicalDeviceProperties2, uintptr(p), ref(a, out))
}

func (a *API) GetPhysicalDeviceFeatures2(p PhysicalDevice, out *PhysicalDeviceFeatures2) {
	a.call(a.fn.GetPhysicalDeviceFeatures2, uintptr(p), ref(a, out))
}

func (a *API) GetPhysicalDeviceMemoryProperties(p PhysicalDevice, out *PhysicalDeviceMemoryProperties) {
	a.call(a.fn.GetPhysicalDeviceMemoryProperties, uintptr(p), ref(a, out))
}

func (a *API) GetPhysicalDeviceQueueFamilyProperties(p PhysicalDevice) []QueueFamilyProperties {
	families, _ := list[QueueFamilyProperties](a, func(count, items uintptr) error {
		a.call(a.fn.GetPhysicalDeviceQueueFamilyProperties, uintptr(p), count, items)
		return nil
	})
	return families
}

// GetPhysicalDeviceCooperativeMatrixProperties is only for a device that lists the extension.
func (a *API) GetPhysicalDeviceCooperativeMatrixProperties(p PhysicalDevice) ([]CooperativeMatrixProperties, error) {
	fn := a.optional.GetPhysicalDeviceCooperativeMatrixPropertiesKHR
	if fn == 0 {
		return nil, ErrorExtensionNotPresent
	}
	blank := CooperativeMatrixProperties{Header: Header{SType: StructureTypeCooperativeMatrixProperties}}
	return listFrom(a, blank, func(count, items uintptr) error { return a.check(fn, uintptr(p), count, items) })
}

func (a *API) CreateDevice(p PhysicalDevice, info *DeviceCreateInfo) (Device, error) {
	return create[Device](a, a.fn.CreateDevice, p, info)
}

func (a *API) DestroyDevice(d Device) { a.call(a.fn.DestroyDevice, uintptr(d), 0) }

func (a *API) GetDeviceQueue(d Device, family uint32) (q Queue) {
	a.call(a.fn.GetDeviceQueue, uintptr(d), uintptr(family), 0, ref(a, &q))
	return q
}

// QueueSubmit submits one batch. The fence may be 0.
func (a *API) QueueSubmit(q Queue, buffers []CommandBuffer, fence Fence) error {
	a.submit = SubmitInfo{
		Header:             Header{SType: StructureTypeSubmitInfo},
		CommandBufferCount: uint32(len(buffers)),
		CommandBuffers:     unsafe.SliceData(buffers),
	}
	return a.check(a.fn.QueueSubmit, uintptr(q), 1, ref(a, &a.submit), uintptr(fence))
}

func (a *API) CreateBuffer(d Device, size int64, usage uint32) (Buffer, error) {
	return create[Buffer](a, a.fn.CreateBuffer, d, &BufferCreateInfo{
		Header: Header{SType: StructureTypeBufferCreateInfo},
		Size:   uint64(size),
		Usage:  usage,
	})
}

func (a *API) GetBufferMemoryRequirements(d Device, b Buffer) (r MemoryRequirements) {
	a.call(a.fn.GetBufferMemoryRequirements, uintptr(d), uintptr(b), ref(a, &r))
	return r
}

func (a *API) AllocateMemory(d Device, size uint64, memoryType uint32) (DeviceMemory, error) {
	return create[DeviceMemory](a, a.fn.AllocateMemory, d, &MemoryAllocateInfo{
		Header:          Header{SType: StructureTypeMemoryAllocateInfo},
		AllocationSize:  size,
		MemoryTypeIndex: memoryType,
	})
}

func (a *API) BindBufferMemory(d Device, b Buffer, m DeviceMemory) error {
	return a.check(a.fn.BindBufferMemory, uintptr(d), uintptr(b), uintptr(m), 0)
}

// MapMemory returns the first size bytes of m. The slice dangles once m is freed.
func (a *API) MapMemory(d Device, m DeviceMemory, size int64) ([]byte, error) {
	var data *byte
	if err := a.check(a.fn.MapMemory, uintptr(d), uintptr(m), 0, uintptr(size), 0, ref(a, &data)); err != nil {
		return nil, err
	}
	return unsafe.Slice(data, size), nil
}

func (a *API) CreateShaderModule(d Device, code []uint32) (ShaderModule, error) {
	return create[ShaderModule](a, a.fn.CreateShaderModule, d, &ShaderModuleCreateInfo{
		Header:   Header{SType: StructureTypeShaderModuleCreateInfo},
		CodeSize: uintptr(4 * len(code)),
		Code:     unsafe.SliceData(code),
	})
}

func (a *API) CreatePipelineCache(d Device, data []byte) (PipelineCache, error) {
	return create[PipelineCache](a, a.fn.CreatePipelineCache, d, &PipelineCacheCreateInfo{
		Header:          Header{SType: StructureTypePipelineCacheCreateInfo},
		InitialDataSize: uintptr(len(data)),
		InitialData:     unsafe.SliceData(data),
	})
}

func (a *API) GetPipelineCacheData(d Device, c PipelineCache) ([]byte, error) {
	var size uintptr
	if err := a.check(a.fn.GetPipelineCacheData, uintptr(d), uintptr(c), ref(a, &size), 0); err != nil || size == 0 {
		return nil, err
	}
	data := make([]byte, size)
	err := a.check(a.fn.GetPipelineCacheData, uintptr(d), uintptr(c), ref(a, &size), ref(a, &data[0]))
	return data[:size], err
}

func (a *API) CreateDescriptorSetLayout(d Device, bindings []DescriptorSetLayoutBinding) (DescriptorSetLayout, error) {
	return create[DescriptorSetLayout](a, a.fn.CreateDescriptorSetLayout, d, &DescriptorSetLayoutCreateInfo{
		Header:       Header{SType: StructureTypeDescriptorSetLayoutCreateInfo},
		BindingCount: uint32(len(bindings)),
		Bindings:     unsafe.SliceData(bindings),
	})
}

func (a *API) CreatePipelineLayout(d Device, set DescriptorSetLayout, push PushConstantRange) (PipelineLayout, error) {
	return create[PipelineLayout](a, a.fn.CreatePipelineLayout, d, &PipelineLayoutCreateInfo{
		Header:                 Header{SType: StructureTypePipelineLayoutCreateInfo},
		SetLayoutCount:         1,
		SetLayouts:             &set,
		PushConstantRangeCount: 1,
		PushConstantRanges:     &push,
	})
}

func (a *API) CreateComputePipeline(d Device, c PipelineCache, info *ComputePipelineCreateInfo) (p Pipeline, err error) {
	err = a.check(a.fn.CreateComputePipelines, uintptr(d), uintptr(c), 1, ref(a, info), 0, ref(a, &p))
	return p, err
}

func (a *API) CreateDescriptorPool(d Device, sets uint32, size DescriptorPoolSize) (DescriptorPool, error) {
	return create[DescriptorPool](a, a.fn.CreateDescriptorPool, d, &DescriptorPoolCreateInfo{
		Header:        Header{SType: StructureTypeDescriptorPoolCreateInfo},
		MaxSets:       sets,
		PoolSizeCount: 1,
		PoolSizes:     &size,
	})
}

func (a *API) AllocateDescriptorSet(d Device, pool DescriptorPool, layout DescriptorSetLayout) (set DescriptorSet, err error) {
	info := DescriptorSetAllocateInfo{
		Header:             Header{SType: StructureTypeDescriptorSetAllocateInfo},
		DescriptorPool:     pool,
		DescriptorSetCount: 1,
		SetLayouts:         &layout,
	}
	err = a.check(a.fn.AllocateDescriptorSets, uintptr(d), ref(a, &info), ref(a, &set))
	return set, err
}

func (a *API) UpdateDescriptorSets(d Device, writes []WriteDescriptorSet) {
	a.call(a.fn.UpdateDescriptorSets, uintptr(d), uintptr(len(writes)), ref(a, unsafe.SliceData(writes)), 0, 0)
}

func (a *API) CreateCommandPool(d Device, flags, family uint32) (CommandPool, error) {
	return create[CommandPool](a, a.fn.CreateCommandPool, d, &CommandPoolCreateInfo{
		Header:           Header{SType: StructureTypeCommandPoolCreateInfo},
		Flags:            flags,
		QueueFamilyIndex: family,
	})
}

func (a *API) AllocateCommandBuffer(d Device, pool CommandPool) (c CommandBuffer, err error) {
	info := CommandBufferAllocateInfo{
		Header:             Header{SType: StructureTypeCommandBufferAllocateInfo},
		CommandPool:        pool,
		CommandBufferCount: 1,
	}
	err = a.check(a.fn.AllocateCommandBuffers, uintptr(d), ref(a, &info), ref(a, &c))
	return c, err
}

func (a *API) FreeCommandBuffer(d Device, pool CommandPool, c CommandBuffer) {
	a.call(a.fn.FreeCommandBuffers, uintptr(d), uintptr(pool), 1, ref(a, &c))
}

func (a *API) BeginCommandBuffer(c CommandBuffer, flags uint32) error {
	a.begin = CommandBufferBeginInfo{Header: Header{SType: StructureTypeCommandBufferBeginInfo}, Flags: flags}
	return a.check(a.fn.BeginCommandBuffer, uintptr(c), ref(a, &a.begin))
}

func (a *API) EndCommandBuffer(c CommandBuffer) error {
	return a.check(a.fn.EndCommandBuffer, uintptr(c))
}

func (a *API) CmdBindPipeline(c CommandBuffer, p Pipeline) {
	a.call(a.fn.CmdBindPipeline, uintptr(c), PipelineBindPointCompute, uintptr(p))
}

func (a *API) CmdBindDescriptorSet(c CommandBuffer, layout PipelineLayout, set DescriptorSet) {
	a.call(a.fn.CmdBindDescriptorSets, uintptr(c), PipelineBindPointCompute, uintptr(layout), 0, 1, ref(a, &set), 0, 0)
}

func (a *API) CmdPushConstants(c CommandBuffer, layout PipelineLayout, values []int32) {
	a.call(a.fn.CmdPushConstants, uintptr(c), uintptr(layout), ShaderStageCompute, 0, uintptr(4*len(values)), ref(a, &values[0]))
}

func (a *API) CmdDispatch(c CommandBuffer, x, y uint32) {
	a.call(a.fn.CmdDispatch, uintptr(c), uintptr(x), uintptr(y), 1)
}

func (a *API) CmdCopyBuffer(c CommandBuffer, src, dst Buffer, region BufferCopy) {
	a.region = region
	a.call(a.fn.CmdCopyBuffer, uintptr(c), uintptr(src), uintptr(dst), 1, ref(a, &a.region))
}

func (a *API) CmdFillBuffer(c CommandBuffer, dst Buffer, offset, size uint64, word uint32) {
	a.call(a.fn.CmdFillBuffer, uintptr(c), uintptr(dst), uintptr(offset), uintptr(size), uintptr(word))
}

// CmdPipelineBarrier records one global memory barrier.
func (a *API) CmdPipelineBarrier(c CommandBuffer, srcStages, srcAccess, dstStages, dstAccess uint32) {
	a.barrier = MemoryBarrier{Header: Header{SType: StructureTypeMemoryBarrier}, SrcAccessMask: srcAccess, DstAccessMask: dstAccess}
	a.call(a.fn.CmdPipelineBarrier, uintptr(c), uintptr(srcStages), uintptr(dstStages), 0, 1, ref(a, &a.barrier), 0, 0, 0, 0)
}

func (a *API) CreateFence(d Device) (Fence, error) {
	return create[Fence](a, a.fn.CreateFence, d, &FenceCreateInfo{Header: Header{SType: StructureTypeFenceCreateInfo}})
}

func (a *API) ResetFence(d Device, f Fence) error {
	a.fence = f
	return a.check(a.fn.ResetFences, uintptr(d), 1, ref(a, &a.fence))
}

func (a *API) GetFenceStatus(d Device, f Fence) Result {
	return a.call(a.fn.GetFenceStatus, uintptr(d), uintptr(f))
}

func (a *API) WaitForFence(d Device, f Fence, nanoseconds int64) Result {
	a.fence = f
	return a.call(a.fn.WaitForFences, uintptr(d), 1, ref(a, &a.fence), 1, uintptr(nanoseconds))
}

func (a *API) CreateTimestampPool(d Device, count uint32) (QueryPool, error) {
	return create[QueryPool](a, a.fn.CreateQueryPool, d, &QueryPoolCreateInfo{
		Header:     Header{SType: StructureTypeQueryPoolCreateInfo},
		QueryType:  QueryTypeTimestamp,
		QueryCount: count,
	})
}

func (a *API) CmdResetQueryPool(c CommandBuffer, pool QueryPool, count uint32) {
	a.call(a.fn.CmdResetQueryPool, uintptr(c), uintptr(pool), 0, uintptr(count))
}

func (a *API) CmdWriteTimestamp(c CommandBuffer, stage uint32, pool QueryPool, query uint32) {
	a.call(a.fn.CmdWriteTimestamp, uintptr(c), uintptr(stage), uintptr(pool), uintptr(query))
}

func (a *API) GetQueryPoolResults(d Device, pool QueryPool, out []uint64) error {
	return a.check(a.fn.GetQueryPoolResults, uintptr(d), uintptr(pool), 0, uintptr(len(out)),
		uintptr(8*len(out)), ref(a, &out[0]), 8, QueryResult64|QueryResultWait)
}

// An Object is a handle that a device owns.
type Object interface {
	destroyer(*functions) (fn, handle uintptr)
}

// Destroy destroys or frees objects, in order. Null handles are allowed.
func (a *API) Destroy(d Device, objects ...Object) {
	for _, object := range objects {
		fn, handle := object.destroyer(a.fn)
		a.call(fn, uintptr(d), handle, 0)
	}
}

func (h DeviceMemory) destroyer(f *functions) (fn, handle uintptr) { return f.FreeMemory, uintptr(h) }

func (h Buffer) destroyer(f *functions) (fn, handle uintptr) { return f.DestroyBuffer, uintptr(h) }

func (h Fence) destroyer(f *functions) (fn, handle uintptr) { return f.DestroyFence, uintptr(h) }

func (h CommandPool) destroyer(f *functions) (fn, handle uintptr) {
	return f.DestroyCommandPool, uintptr(h)
}

func (h ShaderModule) destroyer(f *functions) (fn, handle uintptr) {
	return f.DestroyShaderModule, uintptr(h)
}

func (h Pipeline) destroyer(f *functions) (fn, handle uintptr) { return f.DestroyPipeline, uintptr(h) }

func (h PipelineCache) destroyer(f *functions) (fn, handle uintptr) {
	return f.DestroyPipelineCache, uintptr(h)
}

func (h PipelineLayout) destroyer(f *functions) (fn, handle uintptr) {
	return f.DestroyPipelineLayout, uintptr(h)
}

func (h DescriptorSetLayout) destroyer(f *functions) (fn, handle uintptr) {
	return f.DestroyDescriptorSetLayout, uintptr(h)
}

func (h DescriptorPool) destroyer(f *functions) (fn, handle uintptr) {
	return f.DestroyDescriptorPool, uintptr(h)
}

func (h QueryPool) destroyer(f *functions) (fn, handle uintptr) {
	return f.DestroyQueryPool, uintptr(h)
}
