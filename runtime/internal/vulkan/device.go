package vulkan

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/internal/vk"
)

type device struct {
	adapter   *Adapter
	options   Options
	info      backend.Info
	maxGroups [2]uint32
	handle    vk.Device
	submitter *submitter
	// releaseClocks lets the card slow down again. It returns at once.
	releaseClocks func()

	mu        sync.Mutex // guards the rest
	api       *vk.API
	slabs     map[slabClass][]*block
	layouts   map[int]layout // by number of bindings
	pipelines map[string]*pipeline
	// A driver cannot be interrupted while it compiles, so after Close the last of the builders destroys the device.
	builders int
	closed   bool
}

func (d *device) Info() *backend.Info { return &d.info }

func (d *device) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	d.destroyIfIdle()
	return d.complaints()
}

func (d *device) destroyIfIdle() {
	if !d.closed || d.builders > 0 {
		return
	}
	d.dropUnusedPipelines()
	for _, l := range d.layouts {
		d.api.Destroy(d.handle, l.pipeline, l.set)
	}
	d.api.DestroyDevice(d.handle)
	d.releaseClocks()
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
