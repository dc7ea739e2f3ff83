//go:build !linux && !darwin && !windows

package cpu

// memoryBytes returns 0, since the size of the machine's memory is not known.
func memoryBytes() int64 { return 0 }
