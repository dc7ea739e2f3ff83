//go:build (amd64 || arm64) && !kiln_nogpu

package vk

import "syscall"

// openLoader returns vkGetInstanceProcAddr.
func openLoader() (uintptr, error) {
	library, err := syscall.LoadLibrary("vulkan-1.dll")
	if err != nil {
		return 0, err
	}
	return syscall.GetProcAddress(library, "vkGetInstanceProcAddr")
}
