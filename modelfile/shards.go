package modelfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/kiln/kiln/internal/textfile"
)

// An index says which file holds each tensor of a sharded .safetensors model.
type index struct {
	Files map[string]string `json:"weight_map"`
}

func parseIndex(data []byte) (ix index, err error) {
	if err := json.Unmarshal([]byte(textfile.Decode(data)), &ix); err != nil {
		return ix, fmt.Errorf("it is not the index of a .safetensors model: %w", err)
	}
	if len(ix.Files) == 0 {
		return ix, errors.New("it has no weight_map, so it is not the index of a .safetensors model")
	}
	for _, name := range slices.Sorted(maps.Keys(ix.Files)) {
		if !filepath.IsLocal(ix.Files[name]) {
			return ix, Tensor{Name: name}.errorf("its file %s is not in the folder of the index", quote(ix.Files[name]))
		}
	}
	return ix, nil
}

// addShards adds the tensors that an index lists.
func (f *File) addShards(path string) error {
	p, err := openPart(path)
	if err != nil {
		return err
	}
	var ix index
	err = p.guard(int64(len(p.data)), func() (err error) {
		ix, err = parseIndex(p.data)
		return err
	})
	err = errors.Join(err, p.close())
	if err != nil {
		return inFile(path, err)
	}
	for _, shard := range slices.Compact(slices.Sorted(maps.Values(ix.Files))) {
		h, err := f.open(filepath.Join(filepath.Dir(path), shard))
		if err != nil {
			return err
		}
		h.tensors = slices.DeleteFunc(h.tensors, func(t stored) bool { return ix.Files[t.Name] != shard })
		if err := f.add(h); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(ix.Files)) {
		if _, ok := f.byName[name]; !ok {
			return inFile(path, Tensor{Name: name}.errorf("the index puts it in %s, which lacks it", quote(ix.Files[name])))
		}
	}
	return nil
}

// splitName matches the name of a file that llama-gguf-split wrote, around its number.
var splitName = regexp.MustCompile(`(?i)^(.*-)\d{5}(-of-\d{5}\.gguf)$`)

// addSplits adds a file. If that is part of a split .gguf model, it adds all the parts in order.
func (f *File) addSplits(path string) error {
	given, err := f.open(path)
	if err != nil {
		return err
	}
	count := given.integer("split.count")
	if count <= 1 {
		return f.add(given)
	}
	around := splitName.FindStringSubmatch(path)
	if around == nil {
		return inFile(path, fmt.Errorf("it is one of %d files, which are found by a name that ends like -00001-of-%05[1]d.gguf", count))
	}
	for i := range count {
		name := fmt.Sprintf("%s%05d%s", around[1], i+1, around[2])
		h := given
		if name != path {
			if h, err = f.open(name); err != nil {
				return err
			}
		}
		if number, of := h.integer("split.no"), h.integer("split.count"); number != i || of != count {
			return inFile(name, fmt.Errorf("its header makes it file %d of %d, want %d of %d", number+1, of, i+1, count))
		}
		if err := f.add(h); err != nil {
			return err
		}
	}
	if want := f.integer("split.tensors.count"); want != len(f.tensors) {
		return inFile(path, fmt.Errorf("its %d files have %d tensors, but their header says %d", count, len(f.tensors), want))
	}
	return nil
}

// integer returns the value of a key, or 0 if that is no integer.
func (h header) integer(key string) int {
	v, ok := h.metadata[key]
	if !ok {
		return 0
	}
	n, _ := only(v, value.ints)
	return n
}
