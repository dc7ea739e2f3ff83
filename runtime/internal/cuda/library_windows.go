//go:build (amd64 || arm64) && !kiln_nogpu

package cuda

import "syscall"

func openLibrary() (syscall.Handle, error) { return syscall.LoadLibrary("nvcuda.dll") }

func findSymbol(library syscall.Handle, name string) (uintptr, error) {
	return syscall.GetProcAddress(library, name)
}
