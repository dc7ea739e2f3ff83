// Command filter draws the edges in a PNG or JPEG with a chain of filters: grey, blur, Sobel, threshold.
//
//	go run ./examples/filter -o out/edges.png holiday.jpg
package main

//go:generate go tool kiln generate edges.yaml

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"image"
	"log"
	"os"

	"github.com/kiln/kiln/examples/internal/picture"
	"github.com/kiln/kiln/runtime/compute"
)

func main() {
	log.SetFlags(0)
	output := flag.String("o", "out/edges.png", "the PNG `file` to write")
	threshold := flag.Float64("threshold", 12, "the least slope of an edge, in grey levels a pixel")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Print("usage: filter [flags] IMAGE")
		flag.PrintDefaults()
		os.Exit(2)
	}
	if err := run(flag.Arg(0), *output, float32(*threshold)); err != nil {
		log.Fatal("filter: ", err)
	}
}

func run(input, output string, threshold float32) error {
	photo, err := picture.Load(input)
	if err != nil {
		return err
	}
	dev, err := compute.Open()
	if err != nil {
		return err
	}
	defer dev.Close()
	drawing, inked, err := trace(context.Background(), dev, photo, threshold)
	if err != nil {
		return err
	}
	if err := picture.Save(output, drawing); err != nil {
		return err
	}
	fmt.Printf("%d of %d pixels lie on an edge; wrote %s\n", inked, len(drawing.Pix), output)
	return nil
}

// trace returns the edges of a photo in black on white, and the number of black pixels.
func trace(ctx context.Context, dev *compute.Device, photo *image.NRGBA, threshold float32) (*image.Gray, int32, error) {
	m, err := NewEdges(dev, EdgesDims{H: photo.Rect.Dy(), W: photo.Rect.Dx()})
	if err != nil {
		return nil, 0, err
	}
	defer m.Close()
	m.Params.Threshold = threshold
	if err := m.Pixels.Write(photo.Pix); err != nil {
		return nil, 0, err
	}
	if err := m.Trace(ctx); err != nil {
		return nil, 0, err
	}
	drawing := image.NewGray(photo.Rect)
	inked, err := m.Inked.Get()
	return drawing, inked, errors.Join(err, m.Drawing.Read(drawing.Pix))
}
