package main

import (
	"cmp"
	"image"
	"image/color"
	"io"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/kiln/kiln/examples/internal/picture"
)

// spectrogram draws samples on a device, by way of files.
func spectrogram(t *testing.T, device string, samples []float32, width int) *image.NRGBA {
	t.Helper()
	o := options{device, filepath.Join(t.TempDir(), "in.wav"), filepath.Join(t.TempDir(), "out.png"), width, 80}
	if err := os.WriteFile(o.input, []byte(wav(tagFloat, 1, 32, pack(samples))), 0o666); err != nil {
		t.Fatal(err)
	}
	if err := run(t.Context(), o, io.Discard); err != nil {
		t.Fatal(err)
	}
	drawing, err := picture.Load(o.output)
	if err != nil {
		t.Fatal(err)
	}
	return drawing
}

var black = color.NRGBA{0, 0, 4, 255}

// The second tone is 40 dB below the first, which is half of the depth and so the middle of the palette.
func TestTonesLieAtTheirTimeFrequencyAndLevel(t *testing.T) {
	samples := make([]float32, 12000)
	for i := range samples {
		bin, amplitude := 64.0, 1.0
		if i >= len(samples)/2 {
			bin, amplitude = 300, 0.01
		}
		samples[i] = float32(amplitude * math.Sin(2*math.Pi*bin*float64(i)/SpectrumWindow))
	}
	for _, device := range []string{"go", cmp.Or(os.Getenv("KILN_DEVICE"), "llvmpipe")} {
		drawing := spectrogram(t, device, samples, 10)
		for at, want := range map[image.Point]color.NRGBA{{2, 64}: {252, 255, 164, 255}, {7, 300}: {188, 55, 84, 255}, {2, 300}: black, {7, 64}: black} {
			if got := drawing.NRGBAAt(at.X, SpectrumBins-1-at.Y); got != want {
				t.Errorf("%s: column %d, bin %d is %v, want %v", device, at.X, at.Y, got, want)
			}
		}
	}
}

func TestAClickShowsWhereverItFallsInAWideColumn(t *testing.T) {
	for at := 5000; at < 10000; at += 700 {
		samples := make([]float32, 15000)
		samples[at] = 1
		if spectrogram(t, "go", samples, 3).NRGBAAt(1, 100) == black {
			t.Errorf("a click at sample %d does not show", at)
		}
	}
}

func TestSilenceIsBlack(t *testing.T) {
	if drawing := spectrogram(t, "go", []float32{0}, 100); drawing.Rect.Dx() != 1 || drawing.NRGBAAt(0, 7) != black {
		t.Errorf("the picture is %v, of colour %v", drawing.Rect, drawing.At(0, 7))
	}
}
