package compute

import (
	"bytes"
	"context"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/kiln/kiln/runtime/internal/stats"
)

// eventually collects garbage until done holds.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if runtime.GC(); time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

func hasGoroutine(function string) bool {
	stacks := make([]byte, 1<<20)
	return bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte(function))
}

func closes(r *stats.Recorder) (n int) {
	for _, spec := range r.Read().Specs {
		n += int(spec.Closes)
	}
	return n
}

func TestDroppedDeviceIsFreed(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(1))
	type key struct{}
	for _, name := range []string{"go", validated()} {
		dev, err := OpenNamed(name)
		must(t, err)
		state, m := dev.deviceState, newModel(t, dev, 1<<18)
		must(t, m.Run(context.WithValue(t.Context(), key{}, m), rotate, params(0, 2)))
		must(t, m.Start(rotate, params(0, 3)))
		must(t, newModel(t, dev, 1<<18).Start(rotate, params(0, 5)))

		// A buffer alone keeps its instance and its device.
		u := m.u
		eventually(t, "the other instance is freed", func() bool { return closes(&state.stats) == 1 })
		runtime.GC()
		expect(t, u, ramp(1<<18, 5, 0)...)

		eventually(t, "the device is freed", func() bool {
			s := state.stats.Read()
			return state.closing.Err() != nil && s.Host.Live.Count+s.Device.Live.Count == 0 && !hasGoroutine("team.(*Team).help") && !hasGoroutine("(*deviceState).close")
		})
	}
}

func TestSharerOutlivesADroppedOwner(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(1))
	onDevices(t, func(t *testing.T, dev *Device) {
		owner := newModel(t, dev, 3)
		sharer := newModel(t, dev, 3, Share("x", owner.u))
		must(t, owner.Start(rotate, params(0, 100)))
		eventually(t, "the owner is freed", func() bool { return closes(&dev.stats) == 1 })
		must(t, sharer.Run(t.Context(), scale, params(2, 0)))
		expect(t, sharer.y, 200, 200, 200)
	})
}

func TestFullDeviceFreesDroppedInstances(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	dev, f := openFake(t, "go")
	m := newModel(t, dev, 1)
	newModel(t, dev, 1000)
	f.failure, f.calls, f.failAt = ErrOutOfMemory, 0, 1
	must(t, m.Resize([]int{1000}))
	if n := closes(&dev.stats); n != 1 {
		t.Errorf("%d instances were freed", n)
	}
	runtime.KeepAlive(m)
}
