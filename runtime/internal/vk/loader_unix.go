//go:build ((linux && !android) || (darwin && !ios)) && (amd64 || arm64) && !kiln_nogpu

package vk

import (
	"cmp"
	"runtime"

	"github.com/ebitengine/purego"
)

// openLoader returns vkGetInstanceProcAddr.
func openLoader() (uintptr, error) {
	// libvulkan.so, without the version, comes only with development packages.
	names := []string{"libvulkan.so.1"}
	if runtime.GOOS == "darwin" {
		names = []string{"libvulkan.1.dylib", "/usr/local/lib/libvulkan.1.dylib", "/opt/homebrew/lib/libvulkan.1.dylib", "libMoltenVK.dylib"}
	}
	var first error
	for _, name := range names {
		library, err := purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_LOCAL)
		if err == nil {
			return purego.Dlsym(library, "vkGetInstanceProcAddr")
		}
		first = cmp.Or(first, err)
	}
	return 0, first
}
