package diskcache

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestDamagedFilesAreMisses(t *testing.T) {
	t.Setenv("KILN_CACHE", filepath.Join(t.TempDir(), "new"))
	c, key := Default(), []byte("key")
	c.Put(key, []byte("data"))
	if got := Default().Get(key); string(got) != "data" {
		t.Fatalf("got %q", got)
	}
	whole, err := os.ReadFile(c.path(key))
	if err != nil {
		t.Fatal(err)
	}
	miss := func(key, file []byte) {
		t.Helper()
		if err := os.WriteFile(c.path(key), file, 0o600); err != nil {
			t.Fatal(err)
		}
		if got := c.Get(key); got != nil {
			t.Errorf("got %q from the file %x", got, file)
		}
	}
	miss([]byte("another key"), whole)
	for i := range whole {
		miss(key, whole[:i])
		whole[i]++
		miss(key, whole)
		whole[i]--
	}
}

func TestUnusableCachesAreEmpty(t *testing.T) {
	for _, dir := range []string{"off", filepath.Join(os.DevNull, "kiln")} {
		t.Setenv("KILN_CACHE", dir)
		Default().Put([]byte("key"), []byte("data"))
		if got := Default().Get([]byte("key")); got != nil {
			t.Errorf("%s: got %q", dir, got)
		}
	}
}

func TestTrimRemovesOnlyItsOwnOldFiles(t *testing.T) {
	c := &Cache{dir: t.TempDir()}
	other := filepath.Join(c.dir, "notes.txt")
	if err := os.WriteFile(other, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	age := func(path string, hours int) {
		if err := os.Chtimes(path, time.Time{}, time.Now().Add(time.Duration(-hours)*time.Hour)); err != nil {
			t.Fatal(err)
		}
	}
	age(other, 99)
	for i := range byte(6) {
		c.Put([]byte{i}, []byte{i})
		age(c.path([]byte{i}), int(i))
	}
	c.trim(5)
	for i := range byte(6) {
		if kept := c.Get([]byte{i}) != nil; kept != (i < 3) {
			t.Errorf("the file of age %d: kept is %t", i, kept)
		}
	}
	if _, err := os.Stat(other); err != nil {
		t.Error(err)
	}
}
