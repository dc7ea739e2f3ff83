// Dist builds an archive from which kiln runs outside the checkout. Run it in the repository's root:
//
//	go run ./gen/internal/dist [-o DIR]
//
// GOOS and GOARCH are its own settings too, so another platform is named with -os and -arch.
package main

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
)

// shipped has the patterns of the files that go with the command.
var shipped = []string{"README.md", "LICENSE", "docs/*.*", "spec/*.*"}

func main() {
	dir := flag.String("o", "dist", "write the archive to `DIR`")
	goos := flag.String("os", runtime.GOOS, "build for this GOOS")
	goarch := flag.String("arch", runtime.GOARCH, "build for this GOARCH")
	flag.Parse()
	archive, err := build(".", *dir, *goos, *goarch, "-trimpath", "-ldflags=-s -w")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(archive)
}

// build returns the path of the archive that it makes of the repository at root.
func build(root, dir, goos, goarch string, buildFlags ...string) (string, error) {
	work, err := os.MkdirTemp("", "kiln-dist")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(work)
	cmd := exec.Command("go", slices.Concat([]string{"build", "-o", work}, buildFlags, []string{"./gen/cmd/kiln"})...)
	cmd.Dir, cmd.Stderr = root, os.Stderr
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch)
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("go build: %w", err)
	}

	name := fmt.Sprintf("kiln-%s-%s", goos, goarch)
	archive := filepath.Join(dir, name+".tar.gz")
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", err
	}
	file, err := os.Create(archive)
	if err != nil {
		return "", err
	}
	zipped := gzip.NewWriter(file)
	files := tar.NewWriter(zipped)
	return archive, errors.Join(
		add(files, name, os.DirFS(work), 0o755, "kiln*"),
		add(files, name, os.DirFS(root), 0o644, shipped...),
		files.Close(), zipped.Close(), file.Close())
}

// add leaves out owners and times, so that one commit gives one archive.
func add(archive *tar.Writer, folder string, from fs.FS, mode int64, patterns ...string) error {
	for _, pattern := range patterns {
		names, err := fs.Glob(from, pattern)
		if err != nil {
			return err
		}
		for _, name := range names {
			data, err := fs.ReadFile(from, name)
			if err != nil {
				return err
			}
			if err := archive.WriteHeader(&tar.Header{Name: path.Join(folder, name), Mode: mode, Size: int64(len(data))}); err != nil {
				return err
			}
			if _, err := archive.Write(data); err != nil {
				return err
			}
		}
	}
	return nil
}
