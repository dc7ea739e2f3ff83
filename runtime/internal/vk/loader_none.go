//go:build !(((linux && !android) || (darwin && !ios) || windows) && (amd64 || arm64)) || kiln_nogpu

package vk

import (
	"fmt"
	"runtime"
)

func openLoader() (uintptr, error) {
	return 0, fmt.Errorf("this build has the tag kiln_nogpu, or %s/%s is not supported", runtime.GOOS, runtime.GOARCH)
}

// Without a loader there is no function to call.

func invoke(uintptr, []uintptr) uintptr { panic("vk: no loader") }

func newCallback(messageCallback) uintptr { panic("vk: no loader") }
