package main

import (
	"cmp"
	"fmt"
	"image"
	"image/color"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kiln/kiln/examples/internal/picture"
)

var devices = []string{"go", cmp.Or(os.Getenv("KILN_DEVICE"), "llvmpipe")}

// develop returns what the command prints and writes for a photo.
func develop(t *testing.T, photo image.Image) (string, *image.NRGBA) {
	t.Helper()
	input, output := filepath.Join(t.TempDir(), "in.png"), filepath.Join(t.TempDir(), "out.png")
	if err := picture.Save(input, photo); err != nil {
		t.Fatal(err)
	}
	var report strings.Builder
	if err := run(t.Context(), input, output, 0.18, &report); err != nil {
		t.Fatal(err)
	}
	toned, err := picture.Load(output)
	if err != nil {
		t.Fatal(err)
	}
	return report.String(), toned
}

// toneMap is the spec's tone mapping in float64, not yet rounded to levels.
func toneMap(pix []uint8, key float64) []float64 {
	decode := func(level uint8) float64 {
		v := float64(level) / 255
		if v <= 0.04045 {
			return v / 12.92
		}
		return math.Pow((v+0.055)/1.055, 2.4)
	}
	luminance := func(p []uint8) float64 { return 0.2126*decode(p[0]) + 0.7152*decode(p[1]) + 0.0722*decode(p[2]) }
	var logs, peak float64
	for i := 0; i < len(pix); i += 4 {
		logs, peak = logs+math.Log(luminance(pix[i:])+0.001), max(peak, luminance(pix[i:]))
	}
	exposure := key / math.Exp(logs/float64(len(pix)/4))
	white := max(exposure*peak, 1)
	toned := make([]float64, len(pix))
	for i, level := range pix {
		exposed := exposure * luminance(pix[i&^3:])
		switch v := decode(level) * exposure * (1 + exposed/(white*white)) / (1 + exposed); {
		case i%4 == 3:
			toned[i] = float64(level)
		case v <= 0.0031308:
			toned[i] = 255 * 12.92 * v
		default:
			toned[i] = 255 * min(1.055*math.Pow(v, 1/2.4)-0.055, 1)
		}
	}
	return toned
}

func TestToneMapping(t *testing.T) {
	dark, random := image.NewNRGBA(image.Rect(0, 0, 131, 67)), rand.New(rand.NewPCG(1, 2))
	for i := range dark.Pix {
		dark.Pix[i] = uint8(255 * math.Pow(random.Float64(), 4))
	}
	black := image.NewNRGBA(image.Rect(0, 0, 1, 1))
	for _, device := range devices {
		t.Setenv("KILN_DEVICE", device)
		for _, photo := range []*image.NRGBA{dark, black} {
			_, got := develop(t, photo)
			for i, want := range toneMap(photo.Pix, 0.18) {
				if math.Abs(float64(got.Pix[i])-want) > 0.501 {
					t.Fatalf("%s: byte %d of %v is %d, want %.3f rounded", device, i, photo.Rect, got.Pix[i], want)
				}
			}
		}
	}
}

func TestStatistics(t *testing.T) {
	ramp := image.NewNRGBA(image.Rect(0, 0, 101, 90))
	for y := range 90 {
		for x := range 101 {
			ramp.SetNRGBA(x, y, color.NRGBA{uint8(x + 20), uint8(10 + y%2*200), 7, 255})
		}
	}
	// The variance of n consecutive integers is (n² - 1) / 12.
	want := fmt.Sprintf(`
red      20  120   70.00      %.2f
green    10  210  110.00     100.00
blue      7    7    7.00       0.00
alpha   255  255  255.00       0.00
`, math.Sqrt((101*101-1)/12.0))
	for _, device := range devices {
		t.Setenv("KILN_DEVICE", device)
		if report, _ := develop(t, ramp); !strings.Contains(report, want) {
			t.Errorf("%s: got\n%s\nwant%s", device, report, want)
		}
	}
}

// The loader reads its list of drivers once, so this needs a process of its own.
func TestWithoutADriver(t *testing.T) {
	if os.Getenv("VK_DRIVER_FILES") != os.DevNull {
		cmd := exec.Command(os.Args[0], "-test.run=^TestWithoutADriver$")
		cmd.Env = append(os.Environ(), "VK_ICD_FILENAMES="+os.DevNull, "VK_DRIVER_FILES="+os.DevNull, "KILN_DEVICE=")
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	grey := image.NewGray(image.Rect(0, 0, 1, 1))
	grey.Pix[0] = 200
	// A flat image moves to the key, and a luminance of 0.18 is level 118.
	if report, toned := develop(t, grey); !strings.Contains(report, "Go loops") || toned.Pix[0] != 118 {
		t.Errorf("the pixel is %v, want 118 from the Go loops:\n%s", toned.Pix, report)
	}
}
