package datafile

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A format is a kind of data file. Its name is both its extension and the prefix that overrides one.
type format string

const (
	rawFormat         format = "raw"
	npyFormat         format = "npy"
	marketFormat      format = "mtx"
	csvFormat         format = "csv"
	npzFormat         format = "npz"
	safetensorsFormat format = "safetensors"
	ggufFormat        format = "gguf"
)

var formats = []format{rawFormat, npyFormat, marketFormat, csvFormat, npzFormat, safetensorsFormat, ggufFormat}

func (f format) hasNamedTensors() bool {
	return f == npzFormat || f == safetensorsFormat || f == ggufFormat
}

func (f format) holdsBlocks() bool { return f == rawFormat || f == ggufFormat }

func notBlocks(typ plan.Type) error {
	return fmt.Errorf("kiln does not quantise; give it a %s tensor of a .gguf file, or a raw file of its blocks", strings.ToUpper(typ.String()))
}

// A source is a file, and how to read it.
type source struct {
	path   string
	format format
	// explicit says that a prefix gave the format.
	explicit bool
	gzipped  bool
	// tensor is empty unless the argument names one.
	tensor string
}

// parseSource reads [FORMAT:]FILE[:TENSOR] as an input for b. A colon in the name of a file that exists is part of that name.
func parseSource(value string, b *ir.Buffer) (source, error) {
	var s source
	if prefix, rest, ok := strings.Cut(value, ":"); ok && slices.Contains(formats, format(prefix)) && !exists(value) {
		s.format, s.explicit, value = format(prefix), true, rest
	}
	s.path, s.tensor = splitTensor(value)
	if info, err := os.Stat(s.path); err != nil {
		return s, err
	} else if info.IsDir() {
		return s, fmt.Errorf("%s is a folder, want a file", s.path)
	}
	ext, gzipped := extension(s.path)
	switch {
	case s.explicit:
		// Only bytes have any use for compressed data.
		s.gzipped = gzipped && (s.format != rawFormat || b.Type.Size() > 1 && isGzip(s.path))
	case s.tensor == "" && takesAsBytes(b, ext):
		s.format = rawFormat
	default:
		var err error
		if s.format, err = formatOf(ext, b.Type, s.path); err != nil {
			return s, err
		}
		s.gzipped = gzipped
	}
	if s.tensor != "" && !s.format.hasNamedTensors() {
		return s, fmt.Errorf("%s: only .npz, .safetensors and .gguf files have named tensors", value)
	}
	return s, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// splitTensor cuts FILE:TENSOR after the longest FILE that exists. Both may hold colons.
func splitTensor(value string) (path, tensor string) {
	if exists(value) {
		return value, ""
	}
	path = value
	for at := len(value) - 1; at > len(filepath.VolumeName(value)); at-- {
		if value[at] != ':' {
			continue
		}
		if exists(value[:at]) {
			return value[:at], value[at+1:]
		}
		// If no file is found, the error should name the one that was meant.
		if ext, _ := extension(value[:at]); format(ext).hasNamedTensors() {
			path, tensor = value[:at], value[at+1:]
		}
	}
	return path, tensor
}

// extension returns that of path in lower case and without its dot, or the one before a final .gz.
// The index of a sharded model has that of its shards.
func extension(path string) (ext string, gzipped bool) {
	name, gzipped := strings.CutSuffix(strings.ToLower(path), ".gz")
	if strings.HasSuffix(name, ".safetensors.index.json") && !gzipped {
		return string(safetensorsFormat), false
	}
	return strings.TrimPrefix(filepath.Ext(name), "."), gzipped
}

// takesAsBytes reports whether b gets a file with this extension as it lies on disk.
// A spec that scans or hashes a string of bytes must be able to take a .csv or .gz file like any other.
func takesAsBytes(b *ir.Buffer, ext string) bool {
	if b.Type.Size() > 1 || b.Entries != nil {
		return false
	}
	switch f := format(ext); {
	case f == npyFormat || f == marketFormat || typeNamed(ext) == b.Type:
		return false
	case f == csvFormat || ext == "tsv" || f.hasNamedTensors():
		return b.Type != plan.Bool && len(b.Shape) == 1
	}
	return true
}

// formatOf returns the format that an extension stands for.
func formatOf(ext string, typ plan.Type, path string) (format, error) {
	switch named := typeNamed(ext); {
	case slices.Contains(formats, format(ext)):
		return format(ext), nil
	case ext == "tsv":
		return csvFormat, nil
	case ext == "" || ext == "bin" || named == typ:
		return rawFormat, nil
	case named != 0:
		return "", fmt.Errorf("%s: its name says that it holds %v, want %v; write raw:%[1]s to take its bytes as %[3]v", path, named, typ)
	case ext == "json":
		return "", fmt.Errorf("%s: a .json file names its inputs itself; give it as -in %[1]s", path)
	}
	return "", fmt.Errorf("%s: kiln does not read .%s files, only .npy, .npz, .csv, .mtx, .safetensors and .gguf; "+
		"write csv:%[1]s if it is a table of numbers, or raw:%[1]s if it is bare %[3]v elements", path, ext, typ)
}

// typeNamed returns the type that has this name in a spec or in NumPy, or 0.
func typeNamed(name string) plan.Type {
	for typ := plan.Bool; typ <= plan.Q6_K; typ++ {
		if d, ok := dtypes[typ]; name == typ.String() || ok && name == d.name {
			return typ
		}
	}
	return 0
}

// read returns what s holds, with the elements of b.
func (s source) read(b *ir.Buffer) (c contents, err error) {
	if b.Type.IsQuantised() && !s.format.holdsBlocks() {
		return c, notBlocks(b.Type)
	}
	if s.format.hasNamedTensors() {
		c.Tensor, err = s.readNamed(b)
		return c, err
	}
	data, err := readFile(s.path, s.gzipped)
	if err != nil {
		return c, err
	}
	switch s.format {
	case npyFormat:
		c.Tensor, err = decodeNPY(data, b.Type)
	case marketFormat:
		c.Tensor, err = decodeMarket(data, b.Type)
	case csvFormat:
		c.Tensor, err = decodeCSV(data, b.Type, len(b.Shape))
	default:
		c.flat = true
		if !s.explicit {
			err = checkRaw(data, b.Type)
		}
		if err == nil {
			c.Tensor, err = decodeRaw(data, b)
		}
	}
	return c, err
}
