// Package diskcache keeps blobs between processes. It never fails: what it cannot read or write is a miss.
package diskcache

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

const (
	maxFiles = 4096
	// suffix marks the files that trim may remove.
	suffix = ".kiln-pipeline"
)

// A Cache is a directory with one file for each key. A nil Cache holds nothing. It is safe for concurrent use.
type Cache struct {
	dir     string
	trimmed sync.Once
}

// Default returns the cache that KILN_CACHE names: a directory, "off", or by default one in the user's cache directory.
func Default() *Cache {
	switch dir := os.Getenv("KILN_CACHE"); dir {
	case "off":
		return nil
	case "":
		base, err := os.UserCacheDir()
		if err != nil {
			return nil
		}
		return &Cache{dir: filepath.Join(base, "kiln")}
	default:
		return &Cache{dir: dir}
	}
}

func (c *Cache) path(key []byte) string {
	name := sha256.Sum256(key)
	return filepath.Join(c.dir, hex.EncodeToString(name[:16])+suffix)
}

// checksum starts each file. It covers the key, so that a renamed file counts as damaged.
func checksum(key, data []byte) []byte {
	h := sha256.New()
	h.Write(key)
	h.Write(data)
	return h.Sum(nil)
}

// Get returns the data stored under key, or nil if it is missing or damaged.
func (c *Cache) Get(key []byte) []byte {
	if c == nil {
		return nil
	}
	file, err := os.ReadFile(c.path(key))
	if err != nil || len(file) < sha256.Size || !bytes.Equal(file[:sha256.Size], checksum(key, file[sha256.Size:])) {
		return nil
	}
	return file[sha256.Size:]
}

// Put stores data under key.
func (c *Cache) Put(key, data []byte) {
	if c == nil || os.MkdirAll(c.dir, 0o700) != nil {
		return
	}
	c.trimmed.Do(func() { c.trim(maxFiles) })
	f, err := os.CreateTemp(c.dir, "new-*"+suffix)
	if err != nil {
		return
	}
	_, err = f.Write(append(checksum(key, data), data...))
	if errors.Join(err, f.Close()) != nil || os.Rename(f.Name(), c.path(key)) != nil {
		os.Remove(f.Name())
	}
}

// trim removes the older half of the files once there are more than limit.
func (c *Cache) trim(limit int) {
	entries, _ := os.ReadDir(c.dir)
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return !strings.HasSuffix(e.Name(), suffix) })
	if len(entries) <= limit {
		return
	}
	var files []fs.FileInfo
	for _, e := range entries {
		if info, err := e.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, info := range files[:len(files)/2] {
		os.Remove(filepath.Join(c.dir, info.Name()))
	}
}
