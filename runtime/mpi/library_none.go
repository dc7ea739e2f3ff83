//go:build !((darwin || linux) && (amd64 || arm64)) || android || ios || kiln_nogpu

package mpi

import (
	"fmt"
	"runtime"
)

func openWorld(launcher) (job, error) {
	return nil, fmt.Errorf("this build cannot load it: it has the tag kiln_nogpu, or %s/%s is not supported", runtime.GOOS, runtime.GOARCH)
}
