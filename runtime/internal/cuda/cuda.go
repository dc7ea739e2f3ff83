// Package cuda holds an idle CUDA context on an NVIDIA card. Seconds after a Vulkan device was last busy, the driver
// lowers the card's clocks, and kernels then take up to five times as long. It does not while a CUDA context exists.
package cuda

import (
	"context"
	"os"
	"strconv"
	"strings"
	"time"
)

// delay is well within the four seconds for which the driver keeps the clocks of a new Vulkan device up. Starting
// CUDA takes locks in the driver and the loader, so it stays clear of start-up, and a short program never pays for it.
const delay = time.Second

// A UUID names a card in both Vulkan and CUDA, whose numberings differ.
type UUID = [16]byte

// Hold keeps a context on the card until release is called. Neither waits for the driver.
// It holds none if the user declines, or if CUDA is missing, fails or cannot see the card.
func Hold(card UUID) (release func()) { return hold(card, loadDriver) }

func hold(card UUID, load func() *driver) (release func()) {
	if declined() {
		return func() {}
	}
	ctx, release := context.WithCancel(context.Background())
	go func() {
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
		d := load()
		if d == nil {
			return
		}
		// The driver counts the users of a primary context, so other devices and CUDA libraries share this one.
		device, found := d.find(card)
		if found && d.shared(device) && ctx.Err() == nil && d.retain(new(uintptr), device) == success {
			<-ctx.Done()
			d.release(device)
		}
	}()
	return release
}

func declined() bool {
	setting := os.Getenv("KILN_CUDA_CONTEXT")
	on, err := strconv.ParseBool(setting)
	return strings.EqualFold(setting, "off") || err == nil && !on
}

type (
	result int32 // a CUresult
	device int32 // a CUdevice
)

const success result = 0

// A driver has the functions of CUDA's driver API that this package calls.
type driver struct {
	init      func(flags uint32) result
	count     func(count *int32) result
	get       func(d *device, ordinal int32) result
	uuid      func(id *UUID, d device) result
	attribute func(value *int32, attribute int32, d device) result
	retain    func(context *uintptr, d device) result
	release   func(d device) result
}

// find looks for a card among those that CUDA_VISIBLE_DEVICES leaves.
func (d *driver) find(card UUID) (_ device, found bool) {
	var count int32
	if d.init(0) != success || d.count(&count) != success {
		return 0, false
	}
	for ordinal := range count {
		var candidate device
		var id UUID
		if d.get(&candidate, ordinal) == success && d.uuid(&id, candidate) == success && id == card {
			return candidate, true
		}
	}
	return 0, false
}

// shared reports whether a card takes any number of contexts. In an exclusive mode, ours would lock other programs out.
func (d *driver) shared(card device) bool {
	const computeMode, defaultMode = 20, 0
	var mode int32
	return d.attribute(&mode, computeMode, card) == success && mode == defaultMode
}
