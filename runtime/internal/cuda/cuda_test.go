//go:build linux && !android && (amd64 || arm64) && !kiln_nogpu

package cuda

import (
	"errors"
	"maps"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebitengine/purego"
)

// A mock is a CUDA library with three cards, reached through the C calling convention as the real one is.
// Card i has the handle 10+i and the UUID {15: i}.
type mock struct {
	mode    int32
	failing string        // the function that fails
	missing string        // the function that the library lacks
	blocked chan struct{} // if set, cuInit waits for it

	mu       sync.Mutex
	loads    int
	contexts map[int32]int // users, by handle
}

func (m *mock) load() *driver {
	const failure = 999
	status := func(name string) uintptr {
		if name == m.failing {
			return failure
		}
		return 0
	}
	count := func(name string, handle int32, change int) uintptr {
		m.mu.Lock()
		defer m.mu.Unlock()
		if name != m.failing {
			m.contexts[handle] += change
		}
		return status(name)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.loads, m.contexts = m.loads+1, map[int32]int{}
	functions := map[string]any{
		"cuInit": func(uint32) uintptr {
			if m.blocked != nil {
				<-m.blocked
			}
			return status("cuInit")
		},
		"cuDeviceGetCount": func(n *int32) uintptr { *n = 3; return status("cuDeviceGetCount") },
		"cuDeviceGet":      func(handle *int32, i int32) uintptr { *handle = 10 + i; return status("cuDeviceGet") },
		"cuDeviceGetUuid": func(id *UUID, handle int32) uintptr {
			*id = UUID{15: byte(handle - 10)}
			return status("cuDeviceGetUuid")
		},
		"cuDeviceGetAttribute": func(value *int32, attribute, _ int32) uintptr {
			if *value = m.mode; attribute != 20 {
				return failure
			}
			return status("cuDeviceGetAttribute")
		},
		"cuDevicePrimaryCtxRetain":  func(_ *uintptr, handle int32) uintptr { return count("cuDevicePrimaryCtxRetain", handle, 1) },
		"cuDevicePrimaryCtxRelease": func(handle int32) uintptr { return count("cuDevicePrimaryCtxRelease", handle, -1) },
	}
	return bind(func(name string) (uintptr, error) {
		if functions[name] == nil || name == m.missing {
			return 0, errors.New("undefined symbol")
		}
		return purego.NewCallback(functions[name]), nil
	})
}

// expect lets the clock of the test's bubble pass the delay, and checks the state of the library.
func (m *mock) expect(t *testing.T, loads int, contexts map[int32]int) {
	t.Helper()
	time.Sleep(2 * delay)
	synctest.Wait()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.loads != loads || !maps.Equal(m.contexts, contexts) {
		t.Errorf("got %d loads and the contexts %v, want %d and %v", m.loads, m.contexts, loads, contexts)
	}
}

var second = UUID{15: 1}

func TestTheChosenCardIsHeldUntilRelease(t *testing.T) {
	for _, setting := range []string{"", "on", "1"} {
		t.Setenv("KILN_CUDA_CONTEXT", setting)
		synctest.Test(t, func(t *testing.T) {
			m := new(mock)
			release := hold(second, m.load)
			m.expect(t, 1, map[int32]int{11: 1})
			release()
			release()
			m.expect(t, 1, map[int32]int{11: 0})
		})
	}
}

func TestAShortProgramLoadsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := new(mock)
		release := hold(second, m.load)
		time.Sleep(delay / 2)
		release()
		m.expect(t, 0, nil)
	})
}

func TestDeclining(t *testing.T) {
	for _, setting := range []string{"off", "OFF", "0", "false"} {
		t.Setenv("KILN_CUDA_CONTEXT", setting)
		synctest.Test(t, func(t *testing.T) {
			m := new(mock)
			defer hold(second, m.load)()
			m.expect(t, 0, nil)
		})
	}
}

func TestReleaseDoesNotWaitForTheDriver(t *testing.T) {
	t.Setenv("KILN_CUDA_CONTEXT", "")
	synctest.Test(t, func(t *testing.T) {
		m := &mock{blocked: make(chan struct{})}
		release := hold(second, m.load)
		m.expect(t, 1, nil)
		release()
		close(m.blocked)
		m.expect(t, 1, nil)
	})
}

func TestNothingIsHeld(t *testing.T) {
	t.Setenv("KILN_CUDA_CONTEXT", "")
	for name, c := range map[string]struct {
		library *mock
		card    UUID
	}{
		"a hidden card":     {new(mock), UUID{15: 7}},
		"exclusive thread":  {&mock{mode: 1}, second},
		"prohibited":        {&mock{mode: 2}, second},
		"exclusive process": {&mock{mode: 3}, second},
		"an unknown mode":   {&mock{failing: "cuDeviceGetAttribute"}, second},
		"no kernel module":  {&mock{failing: "cuInit"}, second},
		"no memory":         {&mock{failing: "cuDevicePrimaryCtxRetain"}, second},
		"an old library":    {&mock{missing: "cuDeviceGetUuid"}, second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				release := hold(c.card, c.library.load)
				c.library.expect(t, 1, nil)
				release()
				c.library.expect(t, 1, nil)
			})
		})
	}
}
