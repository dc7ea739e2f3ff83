package vulkan

import (
	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/internal/cuda"
	"github.com/kiln/kiln/runtime/internal/diskcache"
	"github.com/kiln/kiln/runtime/internal/stats"
	"github.com/kiln/kiln/runtime/internal/vk"
	"github.com/kiln/kiln/runtime/plan"
)

// Options changes how a device is opened. All but Stats and Cache serve tests.
type Options struct {
	Stats *stats.Recorder
	Cache *diskcache.Cache
	// Minimal lowers the limits to those that Vulkan guarantees, and hides all features but Keep.
	Minimal bool
	Keep    plan.Features
	// MaxGroups, if positive, lowers the number of workgroups along x.
	MaxGroups uint32
	// BindingBytes, if positive, lowers the size of a binding, and that from which a stack takes several allocations to four times as much.
	BindingBytes int64
	// Staged leaves backend.Window memory unmapped.
	Staged bool
}

// Open opens the device.
func (a *Adapter) Open(o Options) (backend.Device, error) {
	d := &device{
		adapter:   a,
		options:   o,
		info:      a.Info,
		maxGroups: [2]uint32(a.properties.Limits.MaxComputeWorkGroupCount[:]),
		api:       a.api.Fork(),
		slabs:     map[slabClass][]*block{},
		layouts:   map[int]layout{},
		pipelines: map[string]*pipeline{},
	}
	if o.Minimal {
		d.info.Features &= o.Keep
		d.info.Matrices = a.matrixShapes(d.info.Features)
		d.info.MaxInvocations, d.info.SharedBytes, d.info.BindingBytes = 128, 16<<10, 128<<20
		d.maxGroups, d.info.AllocationBytes = [2]uint32{65535, 65535}, 1<<30
	}
	if o.BindingBytes > 0 {
		d.info.BindingBytes, d.info.AllocationBytes = min(d.info.BindingBytes, o.BindingBytes), min(d.info.AllocationBytes, 4*o.BindingBytes)
	}
	if o.MaxGroups > 0 {
		d.maxGroups[0] = min(d.maxGroups[0], o.MaxGroups)
	}

	features := a.enable(d.info.Features)
	info := vk.DeviceCreateInfo{
		Header:               vk.Header{SType: vk.StructureTypeDeviceCreateInfo},
		QueueCreateInfoCount: 1,
		QueueCreateInfos: &vk.DeviceQueueCreateInfo{
			Header:           vk.Header{SType: vk.StructureTypeDeviceQueueCreateInfo},
			QueueFamilyIndex: a.family,
			QueueCount:       1,
			QueuePriorities:  new(float32(1)),
		},
	}
	info.EnabledExtensionNames, info.EnabledExtensionCount = vk.CStrings(features.extensions)
	info.Chain(&features.core.Header)
	var err error
	if d.handle, err = d.api.CreateDevice(a.handle, &info); err != nil {
		return nil, failure("opening "+a.Info.Name, err)
	}
	d.submitter = newSubmitter(a.api.Fork(), d.api.GetDeviceQueue(d.handle, a.family))
	d.releaseClocks = func() {}
	if a.driverID == vk.DriverIDNVIDIAProprietary {
		d.releaseClocks = cuda.Hold(a.uuid)
	}
	return d, nil
}
