// Package modelfile maps .safetensors and .gguf files, and writes their tensors into the buffers of generated code.
//
//	file, err := modelfile.Open("model.gguf")
//	defer file.Close()
//	err = modelfile.Write(m.Embed, file, "token_embd.weight")
//	err = modelfile.WriteLayer(m.Up, 3, file, "blk.3.ffn_up.weight")
//
// Generated code does not import it.
package modelfile

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// ErrNotFound is wrapped by the error for a tensor or a key that a file lacks.
var ErrNotFound = errors.New("not found")

// A File is a model in one file or several. It is safe for concurrent use.
type File struct {
	header
	byName map[string]int
	parts  []*part

	// mu keeps Close from unmapping bytes that are being read.
	mu     sync.RWMutex
	closed bool
}

// A header is what a file says of itself.
type header struct {
	tensors  []stored
	metadata map[string]value
}

// Open maps a .safetensors or .gguf file, whatever its name, and checks its header. It also takes a model in several files:
// the .json index of a sharded .safetensors model, or any file of a split .gguf one.
//
// The files must not be changed until Close.
func Open(path string) (*File, error) {
	f := &File{}
	var err error
	if strings.EqualFold(filepath.Ext(path), ".json") {
		err = f.addShards(path)
	} else {
		err = f.addSplits(path)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Parse is Open for one file that is in memory, such as an embedded one. It keeps data.
func Parse(data []byte) (*File, error) {
	p := &part{data: data}
	h, err := p.parse()
	if err != nil {
		return nil, err
	}
	f := &File{}
	return f, f.add(h)
}

// open maps one file, which f then owns.
func (f *File) open(path string) (header, error) {
	p, err := openPart(path)
	if err != nil {
		return header{}, err
	}
	f.parts = append(f.parts, p)
	var h header
	err = p.guard(int64(len(p.data)), func() (err error) {
		h, err = p.parse()
		return err
	})
	return h, inFile(path, err)
}

// inFile says which file an error is about.
func inFile(path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: "open", Path: path, Err: err}
}

// add takes the tensors of one more file, and the keys that no earlier one had.
func (f *File) add(h header) error {
	if f.byName == nil {
		f.byName, f.metadata = map[string]int{}, map[string]value{}
	}
	for _, t := range h.tensors {
		if at, ok := f.byName[t.Name]; ok {
			return inFile(t.part.path, t.errorf("%s has it too", f.tensors[at].part.path))
		}
		f.byName[t.Name] = len(f.tensors)
		f.tensors = append(f.tensors, t)
	}
	for key, v := range h.metadata {
		if _, ok := f.metadata[key]; !ok {
			f.metadata[key] = v
		}
	}
	return nil
}

// Close waits for the reads in progress, and unmaps the files. Metadata and the list of tensors stay available.
func (f *File) Close() (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.parts {
		err = errors.Join(err, p.close())
	}
	f.parts, f.closed = nil, true
	return err
}

// Tensors lists the tensors in the order of the headers.
func (f *File) Tensors() []Tensor {
	tensors := make([]Tensor, len(f.tensors))
	for i, t := range f.tensors {
		tensors[i] = t.clone()
	}
	return tensors
}

// Tensor describes the tensor with a name. The error for a missing one wraps ErrNotFound.
func (f *File) Tensor(name string) (Tensor, error) {
	t, err := f.find(name)
	return t.clone(), err
}

func (t Tensor) clone() Tensor {
	t.Shape = slices.Clone(t.Shape)
	return t
}

func (f *File) find(name string) (stored, error) {
	at, ok := f.byName[name]
	if !ok {
		return stored{}, Tensor{Name: name}.errorf("%w", ErrNotFound)
	}
	return f.tensors[at], nil
}

// view calls use with the bytes of a tensor, which it must neither keep nor give to another goroutine.
func (f *File) view(t stored, use func(data []byte) error) error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.closed {
		return fs.ErrClosed
	}
	return t.part.guard(t.offset+t.size, func() error { return use(t.part.data[t.offset:][:t.size]) })
}
