package compute

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"weak"

	"github.com/kiln/kiln/runtime/internal/cpu"
	"github.com/kiln/kiln/runtime/internal/diskcache"
	"github.com/kiln/kiln/runtime/internal/stats"
	"github.com/kiln/kiln/runtime/internal/team"
	"github.com/kiln/kiln/runtime/internal/vulkan"
	"github.com/kiln/kiln/runtime/pool"
)

// A Device runs instances. It is safe for concurrent use. Once neither it nor any of its instances
// is reachable the collector frees it, but only Close does so at a known time.
type Device struct{ *deviceState }

type deviceState struct {
	*engine
	// loops takes the instances that a GPU cannot run. It is nil if the device was named.
	loops  *engine
	reason string
	poison bool
	team   *team.Team
	stats  stats.Recorder

	// closing ends when Close starts.
	closing      context.Context
	startClosing context.CancelCauseFunc
	cleanup      runtime.Cleanup

	mu        sync.Mutex
	instances map[*instanceState]weak.Pointer[Instance]
}

func newDeviceState(r request, reason string) *deviceState {
	d := &deviceState{reason: reason, poison: r.poison, team: team.New(runtime.GOMAXPROCS(0)), instances: map[*instanceState]weak.Pointer[Instance]{}}
	d.closing, d.startClosing = context.WithCancelCause(context.Background())
	return d
}

func newDevice(state *deviceState) *Device {
	d := &Device{state}
	d.cleanup = runtime.AddCleanup(d, cleanUpDevice, state)
	return d
}

func openGo(r request, reason string) *Device {
	d := newDeviceState(r, reason)
	d.engine = d.newEngine(cpu.Open(d.team, r.vulkan.BindingBytes))
	return newDevice(d)
}

func openVulkan(a *vulkan.Adapter, r request, reason string) (*Device, error) {
	d := newDeviceState(r, reason)
	r.vulkan.Stats, r.vulkan.Cache = &d.stats, diskcache.Default()
	opened, err := a.Open(r.vulkan)
	if err != nil {
		return nil, err
	}
	if d.engine = d.newEngine(opened); r.name == "" {
		d.loops = d.newEngine(cpu.Open(d.team, 0))
	}
	return newDevice(d), nil
}

// Info says what the device is and why it was chosen. [DeviceOf] says where one instance runs.
func (d *Device) Info() DeviceInfo { return describe(d.backend.Info(), d.reason) }

// Stats returns the counts since Open or ResetStats.
func (d *Device) Stats() pool.Stats { return d.stats.Read() }

// ResetStats starts the counts afresh.
func (d *Device) ResetStats() { d.stats.Reset() }

// Close ends the runs in progress with ErrClosed, closes the instances that are still open, and frees the device.
// It waits only for work that a Vulkan device has already been given. Closing again does nothing.
func (d *Device) Close() error {
	d.cleanup.Stop()
	return d.close()
}

func (d *deviceState) close() error {
	d.mu.Lock()
	closed, instances := d.closing.Err() != nil, slices.Collect(maps.Keys(d.instances))
	d.startClosing(fmt.Errorf("device %s: %w", d.backend.Info().Name, ErrClosed))
	d.mu.Unlock()
	if closed {
		return nil
	}
	var errs []error
	for _, state := range instances {
		errs = append(errs, (&Instance{state}).Close())
	}
	d.team.Close()
	return errors.Join(append(errs, d.loops.close(), d.engine.close())...)
}

func (d *deviceState) register(in *Instance) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closing.Err() != nil {
		return context.Cause(d.closing)
	}
	d.instances[in.instanceState] = weak.Make(in)
	return nil
}

func (d *deviceState) unregister(in *Instance) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.instances, in.instanceState)
}
