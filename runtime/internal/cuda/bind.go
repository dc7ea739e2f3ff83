//go:build ((linux && !android) || windows) && (amd64 || arm64) && !kiln_nogpu

package cuda

import (
	"sync"

	"github.com/ebitengine/purego"
)

// loadDriver returns nil where the library is missing. It is never unloaded, since it starts threads of its own.
var loadDriver = sync.OnceValue(func() *driver {
	library, err := openLibrary()
	if err != nil {
		return nil
	}
	return bind(func(name string) (uintptr, error) { return findSymbol(library, name) })
})

// bind returns nil if a function is missing.
func bind(find func(name string) (uintptr, error)) *driver {
	d := new(driver)
	for name, function := range map[string]any{
		"cuInit":                    &d.init,
		"cuDeviceGetCount":          &d.count,
		"cuDeviceGet":               &d.get,
		"cuDeviceGetUuid":           &d.uuid,
		"cuDeviceGetAttribute":      &d.attribute,
		"cuDevicePrimaryCtxRetain":  &d.retain,
		"cuDevicePrimaryCtxRelease": &d.release,
	} {
		address, err := find(name)
		if err != nil {
			return nil
		}
		purego.RegisterFunc(function, address)
	}
	return d
}
