package modelfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/kiln/kiln/runtime/plan"
)

// inFolder makes a folder with the given files the current one.
func inFolder(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, data := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o777), os.WriteFile(name, []byte(data), 0o666)); err != nil {
			t.Fatal(err)
		}
	}
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}

// shard returns a .safetensors file whose tensors each hold the first byte of their name.
func shard(names ...string) string {
	var members []string
	var data []byte
	for i, name := range names {
		members = append(members, fmt.Sprintf(`%q:{"dtype":"I8","shape":[1],"data_offsets":[%d,%d]}`, name, i, i+1))
		data = append(data, name[0])
	}
	return sized("{"+strings.Join(members, ",")+"}") + string(data)
}

// split returns a file of a split .gguf model, with one such tensor.
func split(number, count, tensors uint32, name string) string {
	integer := func(key string, value uint32) string { return sized(key) + u32(4) + u32(value) }
	pairs := []string{integer("split.no", number), integer("split.count", count), integer("split.tensors.count", tensors), integer("only."+name, 1)}
	return gguf(pairs, []string{entry(name, 24, 0, 1)}, name)
}

func TestOpen(t *testing.T) {
	const both = `{"metadata": {"total_size": 3}, "weight_map": {"a": "1.safetensors", "b": "1.safetensors", "c": "sub/2.safetensors"}}`
	inFolder(t, map[string]string{
		"1.safetensors": shard("a", "b"), "sub/2.safetensors": shard("c", "a"), "cut.safetensors": strings.TrimSuffix(shard("z"), "z"),
		"blob": shard("a"), "empty.gguf": "",
		"model.safetensors.index.json": both, "bom.JSON": "\ufeff" + both + "\r\n",
		"lacks.json":   `{"weight_map": {"z": "1.safetensors"}}`,
		"lost.json":    `{"weight_map": {"a": "1.safetensors", "z": "3.safetensors"}}`,
		"cut.json":     `{"weight_map": {"z": "cut.safetensors"}}`,
		"sub/out.json": `{"weight_map": {"a": "../1.safetensors"}}`,
		"config.json":  `{"vocab_size": 3}`, "half.json": both[:40],

		"m-00001-of-00002.gguf": split(0, 2, 2, "a"), "m-00002-of-00002.gguf": split(1, 2, 2, "b"),
		"lost-00001-of-00002.gguf": split(0, 2, 2, "a"), "renamed.gguf": split(0, 2, 2, "a"), "merged.gguf": split(0, 0, 1, "a"),
		"mixed-00001-of-00002.gguf": split(0, 2, 2, "a"), "mixed-00002-of-00002.gguf": split(1, 3, 3, "b"),
		"twice-00001-of-00002.gguf": split(0, 2, 2, "a"), "twice-00002-of-00002.gguf": split(1, 2, 2, "a"),
		"few-00001-of-00002.gguf": split(0, 2, 3, "a"), "few-00002-of-00002.gguf": split(1, 2, 3, "b"),
	})
	for path, want := range map[string]string{
		"1.safetensors": "a=a b=b .", "blob": "a=a .", "model.safetensors.index.json": "a=a b=b c=c .", "bom.JSON": "a=a b=b c=c .",
		"m-00001-of-00002.gguf": "a=a b=b .", "m-00002-of-00002.gguf": "a=a b=b .general.alignment only.a only.b", "merged.gguf": "a=a .",

		"none.gguf":    "open none.gguf: ",
		"sub":          "open sub: it is not a regular file",
		"empty.gguf":   "open empty.gguf: the file ends inside its header",
		"lacks.json":   `open lacks.json: tensor "z": the index puts it in "1.safetensors", which lacks it`,
		"lost.json":    "open 3.safetensors: ",
		"cut.json":     `open cut.safetensors: tensor "z": its I8 elements of shape [1] end past the end`,
		"sub/out.json": `tensor "a": its file "../1.safetensors" is not in the folder of the index`,
		"config.json":  "it has no weight_map",
		"half.json":    "it is not the index of a .safetensors model",

		"lost-00001-of-00002.gguf":  "open lost-00002-of-00002.gguf: ",
		"renamed.gguf":              "ends like -00001-of-00002.gguf",
		"mixed-00001-of-00002.gguf": "open mixed-00002-of-00002.gguf: its header makes it file 2 of 3, want 2 of 2",
		"twice-00001-of-00002.gguf": `tensor "a": twice-00001-of-00002.gguf has it too`,
		"few-00001-of-00002.gguf":   "its 2 files have 2 tensors, but their header says 3",
	} {
		f, err := Open(path)
		if err != nil {
			refused(t, err, want)
			continue
		}
		got := ""
		for _, tensor := range f.Tensors() {
			data, err := f.Bytes(tensor.Name, tensor.Type)
			got += fmt.Sprintf("%s=%s ", tensor.Name, data)
			check(t, err)
		}
		if got += "." + strings.Join(f.Keys(), " "); !strings.HasPrefix(got, want) {
			t.Errorf("%s has %s, want %s", path, got, want)
		}
		check(t, f.Close())
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestUseAfterClose(t *testing.T) {
	inFolder(t, map[string]string{"m.gguf": wholeGGUF})
	f, err := Open("m.gguf")
	check(t, err)
	check(t, f.Close())
	check(t, f.Close())
	if _, err := Read[int8](f, "w"); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("a read gave %v", err)
	}
	if name, err := Metadata[string](f, "name"); name != "tiny" {
		t.Errorf("the name is %q, %v", name, err)
	}
}

func TestFileCutOffWhileOpen(t *testing.T) {
	if runtime.GOOS == "windows" || runtime.GOARCH == "wasm" {
		t.Skip("A mapped file cannot be cut off here.")
	}
	const count = 1 << 18
	whole := sized(fmt.Sprintf(`{"w":{"dtype":"F32","shape":[%d],"data_offsets":[0,%d]}}`, count, 4*count)) + strings.Repeat("data", count)
	same, wider := newBuffer[float32](t, plan.F32, count), newBuffer[float64](t, plan.F64, count)
	// The last size leaves every page in place.
	for _, size := range []int{0, len(whole) / 2, len(whole) - 1} {
		inFolder(t, map[string]string{"m": whole})
		f, err := Open("m")
		check(t, err)
		during := f.read("w", plan.F32, func(_ Tensor, data []byte) error {
			check(t, os.Truncate("m", int64(size)))
			return convert(make([]byte, len(data)), plan.F32, data, plan.F32, 0)
		})
		_, after := Read[float32](f, "w")
		for _, err := range []error{during, after, Write(same, f, "w"), Write(wider, f, "w")} {
			refused(t, err, `tensor "w": m has been cut off`)
		}
		check(t, f.Close())
	}
}

func FuzzIndex(f *testing.F) {
	f.Add([]byte(`{"weight_map": {"a": "1.safetensors", "b": "sub/../2.safetensors"}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		ix, err := parseIndex(data)
		for _, name := range ix.Files {
			if path := filepath.Join("model", name); err == nil && !strings.HasPrefix(path+string(filepath.Separator), "model"+string(filepath.Separator)) {
				t.Errorf("the index leads to %s", path)
			}
		}
	})
}
