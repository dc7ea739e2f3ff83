package output

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/back/spirv"
	"github.com/kiln/kiln/gen/internal/files/atomicfile"
)

const header = "// " + Mark + ". DO NOT EDIT.\n"

func put(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
}

func TestCompareAndApply(t *testing.T) {
	dir := t.TempDir()
	foreign := map[string]string{
		"a_kiln/notes.txt": header, "a_kiln/mine.comp": "#version 450\n", "a_kiln/mine.spv": "\x03\x02\x23\x07",
		"a_kiln_test.go": "package a\n", "b_kiln.go": header, ".b_kiln.go.1" + atomicfile.Staged: "",
	}
	put(t, dir, foreign)
	put(t, dir, map[string]string{
		"a_kiln.go": header + "old", "a_kiln/same.comp": strings.ReplaceAll(header, "\n", "\r\n"),
		"a_kiln/" + AttributesName: Attributes, "a_kiln/old.comp": header, "a_kiln/old.1.spv": stampPrefix, ".a_kiln.go.1" + atomicfile.Staged: "", "a_kiln/.k.comp.1" + atomicfile.Staged: "",
	})
	files := map[string][]byte{"a_kiln.go": []byte(header + "new"), "a_kiln/same.comp": []byte(header), "a_kiln/new.2.spv": {1}}

	changes, err := Compare(dir, "a", files)
	var got []string
	for _, c := range changes {
		got = append(got, fmt.Sprint(filepath.Base(c.Path), " ", c.State))
	}
	want := []string{
		"a_kiln.go changed", "new.2.spv missing",
		".a_kiln.go.1.kiln-tmp left over", ".gitattributes left over", ".k.comp.1.kiln-tmp left over", "old.1.spv left over", "old.comp left over",
	}
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %q, %v; want %q", got, err, want)
	}
	if err := Apply(changes); err != nil {
		t.Fatal(err)
	}
	if changes, err := Compare(dir, "a", files); len(changes) > 0 || err != nil {
		t.Errorf("after Apply: %v, %v", changes, err)
	}
	for name, text := range foreign {
		if data, err := os.ReadFile(filepath.Join(dir, name)); err != nil || string(data) != text {
			t.Errorf("%s, which is not this spec's, is now %q, %v", name, data, err)
		}
	}

	files["a_kiln_test.go"] = []byte(header)
	if _, err := Compare(dir, "a", files); err == nil || !strings.Contains(err.Error(), "kiln did not write") {
		t.Errorf("replacing the user's own file gave %v", err)
	}
}

func TestOnlyKilnsFilesAreReplaced(t *testing.T) {
	// A header, OpCapability Shader and OpTypeVoid.
	module := "\x03\x02\x23\x07" + strings.Repeat("\x00", 16) + "\x11\x00\x02\x00\x01\x00\x00\x00" + "\x13\x00\x02\x00\x01\x00\x00\x00"
	for _, test := range []struct {
		name, old string
		replaced  bool
	}{
		{"a_kiln/k.comp", "#version 450\n", false},
		{"a_kiln/k.comp", "// Faster than the " + header, false},
		{"a_kiln/k.comp", "\ufeff// Licence.\r\n" + strings.ReplaceAll(header, "\n", "\r\n") + "edited", true},
		{"a_kiln/k.comp", "", true},
		{"a_kiln/.gitattributes", "*.spv filter=lfs\n", false},
		{"a_kiln/.gitattributes", Attributes + "edited", true},
		{"a_kiln/k.1.spv", module, false},
		{"a_kiln/k.1.spv", module[:24], true},
		{"a_kiln/k.1.spv", module + stampPrefix, true},
	} {
		dir := t.TempDir()
		put(t, dir, map[string]string{test.name: test.old})
		changes, err := Compare(dir, "a", map[string][]byte{test.name: []byte(header)})
		if (err == nil) != test.replaced || test.replaced && len(changes) != 1 {
			t.Errorf("%s with %q: got %v, %v", test.name, test.old, changes, err)
		}
	}
}

// TestApplyStoppedEarly makes the last shader's rename fail, as if the process had died there.
func TestApplyStoppedEarly(t *testing.T) {
	dir := t.TempDir()
	old := map[string]string{"a_kiln.go": header + "embeds k.1.spv", "a_kiln/k.1.spv": stampPrefix}
	put(t, dir, old)
	changes, err := Compare(dir, "a", map[string][]byte{"a_kiln.go": []byte(header), "a_kiln/k.2.spv": {1}, "a_kiln/z.2.spv": {1}})
	if err != nil {
		t.Fatal(err)
	}
	put(t, dir, map[string]string{"a_kiln/z.2.spv/obstacle": ""})
	if Apply(changes) == nil {
		t.Fatal("Apply replaced a folder")
	}
	for name, text := range old {
		if data, _ := os.ReadFile(filepath.Join(dir, name)); string(data) != text {
			t.Errorf("%s is now %q", name, data)
		}
	}
}

func TestStampNoticesEveryChange(t *testing.T) {
	const glsl = "#version 450\nvoid main() {}\n"
	code, err := spirv.Compile(t.Context(), glsl)
	if err != nil {
		t.Fatal(err)
	}
	if IsStamped(code, glsl) {
		t.Error("a plain module passes for stamped")
	}
	module, err := Stamp(code, glsl)
	if err != nil {
		t.Fatal(err)
	}
	if !IsStamped(module, glsl) || IsStamped(module, glsl+" ") {
		t.Error("the stamp does not follow the source")
	}
	for at := range module {
		damaged := bytes.Clone(module)
		damaged[at] ^= 1
		if namesTheTool := at/4 == 2; IsStamped(damaged, glsl) != namesTheTool || IsStamped(module[:at], glsl) {
			t.Errorf("wrong verdict on a change at byte %d", at)
		}
	}
}
