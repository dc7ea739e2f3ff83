package atomicfile

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// A Kind is a format of file. One that a user names as an output is replaced only if it has the output's kind.
type Kind struct {
	// Name has its article, as in "a NumPy file".
	Name    string
	Matches func(*bufio.Reader) bool
}

// Write is the package's Write for files of this kind. It follows links, and writes straight to a pipe or a device.
// It writes nothing if any path holds something else, is read-only, or is a link to one of the inputs.
func (k Kind) Write(files []File, inputs []string) error {
	var regular, streams []File
	for _, f := range files {
		info, err := os.Stat(f.Path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			regular = append(regular, f)
		case err != nil:
			return err
		case info.IsDir():
			return fmt.Errorf("%s is a folder, not %s", f.Path, k.Name)
		case !info.Mode().IsRegular():
			streams = append(streams, f)
		default:
			if err := cmp.Or(k.checkReplaceable(f.Path, info), checkLink(f.Path, info, inputs)); err != nil {
				return err
			}
			if f.Path, err = filepath.EvalSymlinks(f.Path); err != nil {
				return err
			}
			regular = append(regular, f)
		}
	}
	for _, f := range streams {
		if err := f.stream(); err != nil {
			return err
		}
	}
	return Write(regular...)
}

// Check refuses a file that Write would not replace, so that a long job can fail before it starts.
func (k Kind) Check(path string) error {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		return k.checkReplaceable(path, info)
	}
	return nil
}

func (k Kind) checkReplaceable(path string, info fs.FileInfo) error {
	old, err := os.Open(path)
	if err != nil {
		return err
	}
	defer old.Close()
	switch {
	case info.Size() > 0 && !k.Matches(bufio.NewReader(old)):
		return fmt.Errorf("%s is not %s, so kiln will not replace it; move it, or write elsewhere", path, k.Name)
	case info.Mode().Perm()&0o222 == 0:
		return fmt.Errorf("%s is read-only, so kiln will not replace it", path)
	}
	return nil
}

// checkLink refuses a link to an input that was given under another name, since the user may not know that the two are one.
func checkLink(path string, target fs.FileInfo, inputs []string) error {
	link, err := os.Lstat(path)
	if err != nil || link.Mode()&fs.ModeSymlink == 0 {
		return err
	}
	for _, input := range inputs {
		read, readErr := os.Stat(input)
		named, namedErr := os.Lstat(input)
		if readErr == nil && namedErr == nil && os.SameFile(read, target) && !os.SameFile(named, link) {
			return fmt.Errorf("%s is a link to the input %s, so kiln will not replace it", path, input)
		}
	}
	return nil
}

func (f File) stream() error {
	out, err := os.OpenFile(f.Path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, f.Data)
	return cmp.Or(err, out.Close())
}
