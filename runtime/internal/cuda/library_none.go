//go:build !(((linux && !android) || windows) && (amd64 || arm64)) || kiln_nogpu

package cuda

func loadDriver() *driver { return nil }
