//go:build linux || darwin

package compute

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// A named pipe in place of a pipeline's cache file holds up its build for as long as the test likes.
func TestEndWhileAPipelineBuilds(t *testing.T) {
	for _, e := range endings {
		dir := t.TempDir()
		t.Setenv("KILN_CACHE", dir)
		must(t, newModel(t, open(t, validated()), 1).Run(t.Context(), scale, params(0, 0)))
		files, err := filepath.Glob(filepath.Join(dir, "*"))
		must(t, err)
		saved, err := os.ReadFile(files[0])
		must(t, err)
		must(t, os.Remove(files[0]))
		must(t, syscall.Mkfifo(files[0], 0o600))

		dev := open(t, validated())
		m := newModel(t, dev, 1)
		var pipe *os.File
		e.interrupt(t, dev, m.runner(scale, params(0, 0)), func() {
			pipe, err = os.OpenFile(files[0], os.O_WRONLY, 0)
			must(t, err)
		})
		_, err = pipe.Write(saved)
		must(t, err)
		must(t, pipe.Close())
		if e.want != ErrClosed {
			must(t, m.serve(t.Context(), []int32{3}, []int32{0}, 2))
		}
		eventually(t, "the build ends", func() bool { return !hasGoroutine("vulkan.(*device).complete") })
	}
}
