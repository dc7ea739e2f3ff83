//go:build !((darwin || linux) && (amd64 || arm64)) || android || ios

package mpi

import (
	"fmt"
	"runtime"
)

func openWorld(launcher) (job, error) {
	return nil, fmt.Errorf("kiln cannot load it on %s/%s", runtime.GOOS, runtime.GOARCH)
}
