package cpu

import (
	"encoding/binary"
	"syscall"
)

// memoryBytes returns the size of the machine's memory, or 0.
func memoryBytes() int64 {
	// Sysctl takes the number for text, and drops a zero at its end.
	text, _ := syscall.Sysctl("hw.memsize")
	var word [8]byte
	copy(word[:], text)
	return int64(binary.LittleEndian.Uint64(word[:]))
}
