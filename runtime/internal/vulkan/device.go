package vulkan

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/kiln/kiln/runtime/internal/backend"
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
	// Staged leaves backend.Window memory unmapped.
	Staged bool
}

type device struct {
	adapter   *Adapter
	options   Options
	info      backend.Info
	maxGroups [2]uint32
	handle    vk.Device
	submitter *submitter

	mu        sync.Mutex // guards the rest
	api       *vk.API
	slabs     map[slabClass][]*block
	layouts   map[int]layout // by number of bindings
	pipelines map[string]*pipeline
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
		d.info.MaxInvocations, d.info.SharedBytes, d.info.BindingBytes = 128, 16<<10, 128<<20
		d.maxGroups = [2]uint32{65535, 65535}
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
	return d, nil
}

func (d *device) Info() *backend.Info { return &d.info }

func (d *device) Close() error {
	d.dropUnusedPipelines()
	for _, l := range d.layouts {
		d.api.Destroy(d.handle, l.pipeline, l.set)
	}
	d.api.DestroyDevice(d.handle)
	return d.complaints()
}

// complaints returns what the validation layer has reported, if it is on.
func (d *device) complaints() error {
	if !d.adapter.validate {
		return nil
	}
	if messages := vk.TakeMessages(); len(messages) > 0 {
		return fmt.Errorf("the Vulkan validation layer reports:\n%s", strings.Join(messages, "\n"))
	}
	return nil
}

// failure gives a Vulkan error its kind and says what failed.
func failure(doing string, err error) error {
	result, _ := errors.AsType[vk.Result](err)
	switch result {
	case vk.ErrorOutOfHostMemory, vk.ErrorOutOfDeviceMemory, vk.ErrorMemoryMapFailed, vk.ErrorTooManyObjects:
		return fmt.Errorf("%s: %w (%w)", doing, backend.ErrOutOfMemory, err)
	case vk.ErrorDeviceLost:
		return fmt.Errorf("%s: %w (%w)", doing, backend.ErrDeviceLost, err)
	}
	return fmt.Errorf("%s: %w", doing, err)
}
