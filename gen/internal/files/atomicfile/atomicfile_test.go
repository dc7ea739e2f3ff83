package atomicfile

import (
	"bufio"
	"errors"
	"io"
	"maps"
	"os"
	"strings"
	"testing"
	"testing/iotest"
)

var note = Kind{"a note", func(r *bufio.Reader) bool {
	word, _ := r.ReadString(' ')
	return word == "note "
}}

func newNote(path string) File { return File{path, strings.NewReader("note 2")} }

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// contents returns what each name in the current folder reads as.
func contents(t *testing.T) map[string]string {
	entries, err := os.ReadDir(".")
	must(t, err)
	files := map[string]string{}
	for _, e := range entries {
		data, _ := os.ReadFile(e.Name())
		files[e.Name()] = string(data)
	}
	return files
}

func TestFailureChangesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("old", []byte("note 1"), 0o666), os.WriteFile("spec", []byte("rules: {}"), 0o666),
		os.WriteFile("locked", []byte("note 1"), 0o444), os.WriteFile("input", []byte("note 1"), 0o666),
		os.Mkdir("folder", 0o777), os.Symlink("spec", "to-spec"), os.Symlink("input", "to-input"), os.Symlink("old", "to-old"))
	before := contents(t)
	for want, last := range map[string]File{
		"write input: disk full":       {"input", io.MultiReader(strings.NewReader("no"), iotest.ErrReader(errors.New("disk full")))},
		"spec is not a note":           newNote("spec"),
		"to-spec is not a note":        newNote("to-spec"),
		"locked is read-only":          newNote("locked"),
		"folder is a folder":           newNote("folder"),
		"is a link to the input input": newNote("to-input"),
		"would be one file":            newNote("to-old"),
		"write absent/new: ":           newNote("absent/new"),
	} {
		err := note.Write([]File{newNote("old"), newNote("new"), last}, []string{"input"})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		if after := contents(t); !maps.Equal(after, before) {
			t.Fatalf("%s: the folder is now %q", want, after)
		}
	}
}

func TestReplace(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("private", []byte("note 1"), 0o600), os.Link("private", "backup"), os.WriteFile("empty", nil, 0o666),
		os.WriteFile("target", []byte("note 1"), 0o666), os.Symlink("target", "link"))
	must(t, note.Write([]File{newNote("private"), newNote("empty"), newNote("link"), newNote(os.DevNull)}, []string{"private", "link"}))
	want := map[string]string{"private": "note 2", "backup": "note 1", "empty": "note 2", "target": "note 2", "link": "note 2"}
	if got := contents(t); !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if info, err := os.Stat("private"); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the permissions were lost: %v, %v", info, err)
	}
}
