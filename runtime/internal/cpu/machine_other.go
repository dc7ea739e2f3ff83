//go:build !linux

package cpu

func machineBytes() int64 { return addressableBytes() }
