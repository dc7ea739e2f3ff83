// Package vulkan runs kernels on a Vulkan device.
package vulkan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/internal/vk"
)

// An Adapter is a device that can be opened.
type Adapter struct {
	Info backend.Info

	report

	api       *vk.API // only ever forked
	validate  bool
	handle    vk.PhysicalDevice
	family    uint32
	clockBits uint32
}

// Instances are never destroyed, because some drivers fail after being unloaded and loaded again.
var (
	plainAdapters     = sync.OnceValues(func() ([]*Adapter, error) { return findAdapters(false) })
	validatedAdapters = sync.OnceValues(func() ([]*Adapter, error) { return findAdapters(true) })
)

// Adapters lists the usable devices, best first. With validate, any message from
// the validation layer makes a later Wait or Close fail.
func Adapters(validate bool) ([]*Adapter, error) {
	if validate {
		return validatedAdapters()
	}
	return plainAdapters()
}

func findAdapters(validate bool) ([]*Adapter, error) {
	api, instance, err := vk.NewInstance(validate)
	if err != nil {
		return nil, err
	}
	handles, err := api.EnumeratePhysicalDevices(instance)
	if err != nil {
		return nil, fmt.Errorf("no Vulkan driver found a device: %w", err)
	}
	var hidden []string
	if validate {
		hidden = unknownToLayer(vk.ValidationLayerVersion())
	}
	var adapters []*Adapter
	for _, handle := range handles {
		a := &Adapter{api: api, validate: validate, handle: handle}
		if a.probe(hidden) {
			adapters = append(adapters, a)
		}
	}
	if len(adapters) == 0 {
		return nil, errors.New("no device has Vulkan 1.1 and a compute queue")
	}
	slices.SortStableFunc(adapters, func(a, b *Adapter) int { return cmp.Compare(a.Info.Kind, b.Info.Kind) })
	return adapters, nil
}

// unknownToLayer lists the extensions that are newer than a validation layer, which would take any use of them for an error.
func unknownToLayer(version uint32) (extensions []string) {
	if version < 1<<22|3<<12|255 {
		extensions = append(extensions, matrixExtension)
	}
	if version < 1<<22|3<<12|300 {
		extensions = append(extensions, elementsExtension)
	}
	if version < 1<<22|4<<12|311 {
		extensions = append(extensions, bfloat16Extension)
	}
	return extensions
}

// probe fills in a and reports whether kiln can use it.
func (a *Adapter) probe(hidden []string) bool {
	var err error
	if a.report, err = query(a.api, a.handle, hidden); err != nil || a.properties.APIVersion < vk.Version11 {
		return false
	}
	families := a.api.GetPhysicalDeviceQueueFamilyProperties(a.handle)
	// A queue without graphics has less to flush between submissions.
	family := slices.IndexFunc(families, func(f vk.QueueFamilyProperties) bool {
		return f.QueueFlags&(vk.QueueCompute|vk.QueueGraphics) == vk.QueueCompute
	})
	if family < 0 {
		family = slices.IndexFunc(families, func(f vk.QueueFamilyProperties) bool { return f.QueueFlags&vk.QueueCompute != 0 })
	}
	if family < 0 {
		return false
	}
	a.family, a.clockBits = uint32(family), families[family].TimestampValidBits
	a.Info = a.info()
	return true
}
