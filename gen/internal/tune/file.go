// Package tune finds the fastest of each kernel's schedules on one device, and keeps the answers in a file beside the spec.
package tune

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/kiln/kiln/internal/textfile"
)

// Version is that of the file's format.
const Version = 1

// Default in Entry.Schedule says that no candidate beat the kernel's defaults.
const Default = "default"

// A File is what has been measured for one spec.
type File struct {
	Version int     `yaml:"version"`
	Entries []Entry `yaml:"kernels"`
}

// An Entry is the best schedule for one kernel, on one model of device, near some sizes.
type Entry struct {
	// Kernel is the name, for people. ID identifies it.
	Kernel   string         `yaml:"kernel"`
	ID       string         `yaml:"id"`
	Device   string         `yaml:"device"`
	Dims     map[string]int `yaml:"dims,omitempty,flow"`
	Schedule string         `yaml:"schedule"`
	// Speedup is the kernel's time with its defaults over its time with Schedule.
	Speedup float64 `yaml:"speedup,omitempty"`
}

// Path returns where the tuning file of a spec lies.
func Path(spec string) string { return strings.TrimSuffix(spec, filepath.Ext(spec)) + ".tuning" }

// Parse reads a tuning file. An empty one has no entries.
func Parse(path string, data []byte) (*File, error) {
	file := &File{Version: Version}
	decoder := yaml.NewDecoder(strings.NewReader(textfile.Decode(data)))
	decoder.KnownFields(true)
	err := decoder.Decode(file)
	if file.Version != Version {
		return nil, fmt.Errorf("%s has version %d, and this kiln reads version %d", path, file.Version, Version)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s: %w\nmend it, or delete it and run kiln tune again", path, err)
	}
	for i, e := range file.Entries {
		if e.ID == "" || e.Device == "" || e.Schedule == "" {
			return nil, fmt.Errorf("%s: entry %d needs an id, a device and a schedule", path, i+1)
		}
		for name, size := range e.Dims {
			if size < 0 || size > math.MaxInt32 {
				return nil, fmt.Errorf("%s: entry %d: dim %s is %d, and must be from 0 to 2^31-1", path, i+1, name, size)
			}
		}
	}
	return file, nil
}

// Text returns the file as Parse reads it.
func (f *File) Text() ([]byte, error) {
	text := bytes.NewBufferString("# The fastest schedules that kiln tune has found. kiln generate reads this file; check it in.\n")
	encoder := yaml.NewEncoder(text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(f), encoder.Close())
	return text.Bytes(), err
}

// add puts entries first, in place of those for the same kernel, device and sizes.
func (f *File) add(entries []Entry) {
	kept := slices.DeleteFunc(f.Entries, func(old Entry) bool { return slices.ContainsFunc(entries, old.sameCase) })
	f.Entries = slices.Concat(entries, kept)
}

// Record adds the findings that say something. A search that was cut short replaces an entry only with a larger speedup.
func (f *File) Record(findings []Finding) {
	var entries []Entry
	for _, found := range findings {
		outdone := slices.ContainsFunc(f.Entries, func(old Entry) bool { return old.sameCase(found.Entry) && old.Speedup >= found.Speedup })
		if complete := found.Timed == found.Candidates; complete || found.Timed > 0 && !outdone {
			entries = append(entries, found.Entry)
		}
	}
	f.add(entries)
}

func (e Entry) sameCase(other Entry) bool {
	return e.ID == other.ID && e.Device == other.Device && maps.Equal(e.Dims, other.Dims)
}
