package main

import (
	"bytes"
	"cmp"
	"image"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/kiln/kiln/examples/internal/picture"
	"github.com/kiln/kiln/runtime/compute"
)

// edges is the chain as plain loops, in integers.
func edges(photo *image.NRGBA, threshold int) (drawing []uint8) {
	width, height := photo.Rect.Dx(), photo.Rect.Dy()
	inside := func(x, y int) (int, int) { return min(max(x, 0), width-1), min(max(y, 0), height-1) }
	grey := func(x, y int) int {
		p := photo.NRGBAAt(inside(x, y))
		return (77*int(p.R) + 150*int(p.G) + 29*int(p.B) + 128) / 256
	}
	blurred := func(x, y int) int {
		x, y = inside(x, y)
		sum, binomial := 128, []int{1, 4, 6, 4, 1}
		for k := range 25 {
			sum += binomial[k/5] * binomial[k%5] * grey(x+k%5-2, y+k/5-2)
		}
		return sum / 256
	}
	for y := range height {
		for x := range width {
			var dx, dy int
			for k, weight := range []int{1, 2, 1} {
				dx += weight * (blurred(x+1, y+k-1) - blurred(x-1, y+k-1))
				dy += weight * (blurred(x+k-1, y+1) - blurred(x+k-1, y-1))
			}
			level := uint8(255)
			if dx*dx+dy*dy >= 64*threshold*threshold {
				level = 0
			}
			drawing = append(drawing, level)
		}
	}
	return drawing
}

func TestSameAsPlainLoops(t *testing.T) {
	for _, device := range []string{"go", cmp.Or(os.Getenv("KILN_DEVICE"), "llvmpipe")} {
		dev, err := compute.OpenNamed(device)
		if err != nil {
			t.Fatal(err)
		}
		for _, size := range []image.Point{{1, 1}, {2, 9}, {64, 20}, {131, 67}} {
			noise := image.NewNRGBA(image.Rectangle{Max: size})
			rand.NewChaCha8([32]byte{}).Read(noise.Pix)
			got, inked, err := trace(t.Context(), dev, noise, 6)
			if err != nil {
				t.Fatal(err)
			}
			want := edges(noise, 6)
			if black := bytes.Count(want, []byte{0}); !bytes.Equal(got.Pix, want) || int(inked) != black {
				t.Errorf("%s: the drawing of %v differs; it counts %d black pixels, want %d", device, size, inked, black)
			}
		}
		if err := dev.Close(); err != nil {
			t.Error(err)
		}
	}
}

func TestStepBecomesALine(t *testing.T) {
	step := &image.Gray{Pix: bytes.Repeat([]uint8{0, 0, 0, 0, 160, 160, 160, 160}, 3), Stride: 8, Rect: image.Rect(0, 0, 8, 3)}
	input, output := filepath.Join(t.TempDir(), "in.png"), filepath.Join(t.TempDir(), "out.png")
	if err := picture.Save(input, step); err != nil {
		t.Fatal(err)
	}
	// Blurred, a row is 0 0 10 50 110 150 160 160, and its slopes are 0 5 25 50 50 25 5 0.
	if err := run(input, output, 26); err != nil {
		t.Fatal(err)
	}
	got, err := picture.Load(output)
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range bytes.Repeat([]uint8{255, 255, 255, 0, 0, 255, 255, 255}, 3) {
		if got.Pix[4*i] != want {
			t.Errorf("pixel %d is %d, want %d", i, got.Pix[4*i], want)
		}
	}
}
