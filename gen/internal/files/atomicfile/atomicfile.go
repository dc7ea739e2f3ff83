// Package atomicfile writes files by renaming, so that a run that fails or is killed leaves each one old or new, and whole.
package atomicfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
)

// Staged ends the name of a file that is yet to be renamed. That name starts with a dot and the final name.
const Staged = ".kiln-tmp"

// A File is a path with its new contents.
type File struct {
	Path string
	Data io.Reader
}

// Write writes all files under other names, and only then renames them, in order. Each keeps the permissions of the one that it replaces.
func Write(files ...File) error {
	suffix := fmt.Sprintf(".%08x%s", rand.Uint32(), Staged)
	staged := func(f File) string { return filepath.Join(filepath.Dir(f.Path), "."+filepath.Base(f.Path)+suffix) }
	for _, f := range files {
		defer os.Remove(staged(f))
		if err := f.stage(staged(f)); errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s and another output would be one file, through a link or because the folder ignores letter case", f.Path)
		} else if err != nil {
			return f.failed(err)
		}
	}
	for _, f := range files {
		if err := os.Rename(staged(f), f.Path); err != nil {
			return f.failed(err)
		}
	}
	return nil
}

func (f File) stage(path string) (err error) {
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, out.Close()) }()
	if old, err := os.Stat(f.Path); err == nil && old.Mode().IsRegular() {
		// Some file systems have no permissions to set, which is no reason to fail.
		_ = out.Chmod(old.Mode().Perm())
	}
	if _, err := io.Copy(out, f.Data); err != nil {
		return err
	}
	// Otherwise a power cut can keep the rename and lose the bytes.
	return out.Sync()
}

// failed gives the cause of an error of package os under the file's own name, in place of the staged one.
func (f File) failed(err error) error {
	return &fs.PathError{Op: "write", Path: f.Path, Err: cmp.Or(errors.Unwrap(err), err)}
}
