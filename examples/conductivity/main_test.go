package main

import (
	"cmp"
	"flag"
	"fmt"
	"image"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kiln/kiln/examples/internal/picture"
)

var long = flag.Bool("long", false, "also run under Vulkan, where building the pipelines takes lavapipe many seconds")

func TestRecoversTheFlaws(t *testing.T) {
	devices := []string{"go"}
	if *long {
		devices = append(devices, cmp.Or(os.Getenv("KILN_DEVICE"), "llvmpipe"))
	}
	for _, device := range devices {
		o := options{device: device, output: filepath.Join(t.TempDir(), "fields.png"), size: 32, attempts: 60}
		var out strings.Builder
		if err := run(t.Context(), o, &out); err != nil {
			t.Fatal(err)
		}
		var misfits, percents []float64
		for line := range strings.Lines(out.String()) {
			var misfit, percent float64
			if _, err := fmt.Sscanf(line, "attempt %d: the temperatures are off by %f, and the conductivity by %f%%", new(int), &misfit, &percent); err == nil {
				misfits, percents = append(misfits, misfit), append(percents, percent)
			}
		}
		// The noise alone leaves a misfit of 0.002.
		if len(misfits) != 7 || misfits[0] < 0.02 || percents[0] < 30 || misfits[6] > 0.003 || percents[6] > 8 {
			t.Errorf("%s: the progress is\n%s", device, out.String())
		}
		fields, err := picture.Load(o.output)
		if err != nil {
			t.Fatal(err)
		}
		level := func(x, y int) int { c := fields.NRGBAAt(x, y); return int(c.R) + int(c.G) + int(c.B) }
		for want, at := range map[int]image.Point{91: {9, 9}, 612: {21, 20}, 367: {26, 4}} {
			if truth, found := level(at.X, at.Y), level(o.size+at.X, at.Y); max(truth-want, want-truth) > 1 || max(found-want, want-found) > 30 {
				t.Errorf("%s: at %v the true field has the brightness %d and the one found %d, want %d", device, at, truth, found, want)
			}
		}
	}
}
