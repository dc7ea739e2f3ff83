package modelfile

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"syscall"

	"github.com/edsrzf/mmap-go"
)

// A part is the bytes of one file.
type part struct {
	path string
	data []byte
	// mapped is nil unless data is a mapping of it.
	mapped *os.File
}

func openPart(path string) (*part, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, inFile(path, errors.New("it is not a regular file; want a .gguf or .safetensors file, or the .json index of several"))
	} else if err == nil && info.Size() == 0 {
		return nil, inFile(path, errCutOff)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := mmap.Map(file, mmap.RDONLY, 0)
	if err == nil {
		return &part{path, data, file}, nil
	}
	file.Close()
	// WebAssembly and some file systems cannot map files.
	if !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, syscall.ENODEV) {
		return nil, inFile(path, fmt.Errorf("it cannot be mapped: %w", err))
	}
	data, err = os.ReadFile(path)
	return &part{path: path, data: data}, err
}

func (p *part) parse() (h header, err error) {
	switch {
	case bytes.HasPrefix(p.data, []byte(ggufMagic)):
		h, err = parseGGUF(p.data)
	case isSafetensors(p.data):
		h, err = parseSafetensors(p.data)
	case bytes.HasPrefix(p.data, []byte("version https://git-lfs")):
		err = errors.New("it is a Git LFS pointer; fetch the model with git lfs pull")
	case len(p.data) <= 8:
		err = errCutOff
	default:
		err = fmt.Errorf("found %q at its start, want the header of a GGUF or safetensors file", p.data[:9])
	}
	for i := range h.tensors {
		h.tensors[i].part = p
	}
	return h, err
}

// guard calls read, which uses the bytes before end, and gives an error if the file did not have them all the while.
// To touch a mapped page that has been cut off, or that the disk cannot give, would otherwise end the process.
func (p *part) guard(end int64, read func() error) (err error) {
	if p.mapped == nil {
		return read()
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		failure := recover()
		if _, fault := failure.(interface{ Addr() uintptr }); fault {
			err = fmt.Errorf("%s can no longer be read; has it been changed, or has its disk failed?", p.path)
		} else if failure != nil {
			panic(failure)
		}
		// What was cut off the last page reads as zero, with no fault.
		if info, failed := p.mapped.Stat(); failed == nil && info.Size() < end {
			err = fmt.Errorf("%s has been cut off since it was opened", p.path)
		}
	}()
	return read()
}

func (p *part) close() error {
	if p.mapped == nil {
		return nil
	}
	return errors.Join((*mmap.MMap)(&p.data).Unmap(), p.mapped.Close())
}
