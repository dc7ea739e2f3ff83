//go:build !android && (amd64 || arm64) && !kiln_nogpu

package cuda

import "github.com/ebitengine/purego"

// The library comes with the driver. libcuda.so, without the version, may be the toolkit's stub.
func openLibrary() (uintptr, error) {
	return purego.Dlopen("libcuda.so.1", purego.RTLD_NOW|purego.RTLD_LOCAL)
}

func findSymbol(library uintptr, name string) (uintptr, error) { return purego.Dlsym(library, name) }
