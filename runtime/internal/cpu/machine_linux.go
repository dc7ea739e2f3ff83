package cpu

import "syscall"

// machineBytes returns the size of the machine's memory and swap.
func machineBytes() int64 {
	var info syscall.Sysinfo_t
	if syscall.Sysinfo(&info) != nil {
		return addressableBytes()
	}
	return min((int64(info.Totalram)+int64(info.Totalswap))*int64(info.Unit), addressableBytes())
}
