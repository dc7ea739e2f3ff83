//go:build linux && (amd64 || arm64) && !kiln_nogpu

package vk

import (
	"runtime"
	"slices"
	"testing"

	"github.com/ebitengine/purego"
)

func TestResultIsTheLowHalfOfTheRegister(t *testing.T) {
	lost := purego.NewCallback(func() uintptr { return 0x1234_0000_FFFF_FFFC })
	if err := new(API).check(lost); err != ErrorDeviceLost {
		t.Errorf("got %v, want %v", err, ErrorDeviceLost)
	}
}

// A driver calls back into Go under the validation layer. The stack may then move, and the collector run.
func TestArgumentsStayPutDuringACall(t *testing.T) {
	var deepen func(n int) byte
	deepen = func(n int) byte {
		var frame [1024]byte
		if n > 0 {
			frame[n] = deepen(n - 1)
		}
		return frame[n]
	}
	store := purego.NewCallback(func(p *uint64) uintptr {
		deepen(1000)
		runtime.GC()
		*p = 42
		return 0
	})
	a, local := new(API), uint64(0)
	if a.call(store, ref(a, &local)); local != 42 {
		t.Errorf("the callee's store was lost: got %d", local)
	}
}

func TestPortabilityDevicesAreEnumerated(t *testing.T) {
	for _, available := range [][]string{nil, {portabilityExtension}} {
		info, want := instanceInfo(available, false), slices.Contains(available, portabilityExtension)
		if (info.Flags == InstanceCreateEnumeratePortability) != want || int(info.EnabledExtensionCount) != len(available) {
			t.Errorf("with %v: flags %d and %d extensions", available, info.Flags, info.EnabledExtensionCount)
		}
	}
}
