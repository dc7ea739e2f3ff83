// Package picture reads and writes the examples' image files.
package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/draw"
	_ "image/jpeg"
	"image/png"
	"os"
	"path/filepath"
)

// Load reads a PNG or JPEG of any colour model. Its Pix is rows of 8-bit red, green, blue and alpha, with no padding.
func Load(path string) (*image.NRGBA, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	decoded, _, err := image.Decode(bytes.NewReader(data))
	if errors.Is(err, image.ErrFormat) {
		return nil, fmt.Errorf("%s is not a PNG or JPEG", path)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	// Drawing multiplies by alpha and divides again, which would round translucent colours.
	if ready, ok := decoded.(*image.NRGBA); ok {
		return ready, nil
	}
	converted := image.NewNRGBA(decoded.Bounds())
	draw.Draw(converted, converted.Rect, decoded, converted.Rect.Min, draw.Src)
	return converted, nil
}

// Save writes a PNG, and makes its folder if need be.
func Save(path string, picture image.Image) error {
	var file bytes.Buffer
	if err := png.Encode(&file, picture); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, file.Bytes(), 0o666)
}
