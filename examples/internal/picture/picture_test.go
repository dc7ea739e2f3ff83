package picture

import (
	"bytes"
	"image"
	"image/color"
	"image/draw"
	"image/jpeg"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestColourModels(t *testing.T) {
	bounds, orange, grey := image.Rect(0, 0, 5, 3), color.NRGBA{200, 100, 50, 255}, color.NRGBA{77, 77, 77, 255}
	for name, c := range map[string]struct {
		source draw.Image
		colour color.NRGBA
	}{
		"rgb":         {image.NewRGBA(bounds), orange},
		"rgb16":       {image.NewRGBA64(bounds), orange},
		"translucent": {image.NewNRGBA(bounds), color.NRGBA{200, 100, 50, 1}},
		"grey":        {image.NewGray(bounds), grey},
		"grey16":      {image.NewGray16(bounds), grey},
		"paletted":    {image.NewPaletted(bounds, color.Palette{grey, orange}), orange},
	} {
		c.source.Set(4, 2, c.colour)
		path := filepath.Join(t.TempDir(), "new", name+".png")
		if err := Save(path, c.source); err != nil {
			t.Fatal(err)
		}
		got, err := Load(path)
		if err != nil {
			t.Fatal(err)
		}
		if want := []uint8{c.colour.R, c.colour.G, c.colour.B, c.colour.A}; !bytes.Equal(got.Pix[4*14:], want) {
			t.Errorf("%s: the last pixel is %v, want %v", name, got.Pix[4*14:], want)
		}
	}
}

func TestJPEGAndBadFiles(t *testing.T) {
	load := func(data []byte) (*image.NRGBA, error) {
		path := filepath.Join(t.TempDir(), "photo")
		if err := os.WriteFile(path, data, 0o666); err != nil {
			t.Fatal(err)
		}
		return Load(path)
	}
	red := image.NewRGBA(image.Rect(0, 0, 5, 3))
	draw.Draw(red, red.Rect, image.NewUniform(color.RGBA{255, 0, 0, 255}), image.Point{}, draw.Src)
	var file bytes.Buffer
	if err := jpeg.Encode(&file, red, &jpeg.Options{Quality: 100}); err != nil {
		t.Fatal(err)
	}
	// JPEG's colour space rounds this red down by a level.
	if got, err := load(file.Bytes()); err != nil || !bytes.Equal(got.Pix, bytes.Repeat([]uint8{254, 0, 0, 255}, 15)) {
		t.Errorf("got %v, %v; want 15 red pixels", got, err)
	}
	for want, data := range map[string][]byte{"photo is not a PNG or JPEG": []byte("GIF89a"), "photo: unexpected EOF": file.Bytes()[:100]} {
		if _, err := load(data); err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
