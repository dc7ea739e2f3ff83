// Command photo prints statistics of each channel of a PNG or JPEG, and writes it tone-mapped.
// It runs on the best GPU, or as Go loops without one; KILN_DEVICE chooses another device.
//
//	go run ./examples/photo -o out/photo.png holiday.jpg
package main

//go:generate go tool kiln generate photo.yaml

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/kiln/kiln/examples/internal/picture"
	"github.com/kiln/kiln/runtime/compute"
)

func main() {
	log.SetFlags(0)
	output := flag.String("o", "out/photo.png", "the PNG `file` to write")
	key := flag.Float64("key", 0.18, "the average luminance to aim for, above 0 and up to 1")
	flag.Parse()
	if flag.NArg() != 1 || !(*key > 0 && *key <= 1) {
		log.Print("usage: photo [flags] IMAGE")
		flag.PrintDefaults()
		os.Exit(2)
	}
	if err := run(context.Background(), flag.Arg(0), *output, float32(*key), os.Stdout); err != nil {
		log.Fatal("photo: ", err)
	}
}

func run(ctx context.Context, input, output string, key float32, stdout io.Writer) error {
	photo, err := picture.Load(input)
	if err != nil {
		return err
	}
	dev, err := compute.Open()
	if err != nil {
		return err
	}
	defer dev.Close()
	m, err := NewPhoto(dev, PhotoDims{H: photo.Rect.Dy(), W: photo.Rect.Dx()})
	if err != nil {
		return err
	}
	defer m.Close()

	m.Params.Key = key
	if err := m.Pixels.Write(photo.Pix); err != nil {
		return err
	}
	if err := m.Develop(ctx); err != nil {
		return err
	}
	var low, high [4]int32
	var mean, deviation [4]float32
	exposure, err := m.Exposure.Get()
	err = errors.Join(err, m.Low.Read(low[:]), m.High.Read(high[:]), m.Mean.Read(mean[:]), m.Deviation.Read(deviation[:]), m.Toned.Read(photo.Pix))
	if err != nil {
		return err
	}
	if err := picture.Save(output, photo); err != nil {
		return err
	}

	fmt.Fprintf(stdout, "%d x %d pixels on %s\n\n", photo.Rect.Dx(), photo.Rect.Dy(), dev.Info())
	fmt.Fprintln(stdout, "        min  max    mean  deviation")
	for c, name := range []string{"red", "green", "blue", "alpha"} {
		fmt.Fprintf(stdout, "%-6s %4d %4d %7.2f %10.2f\n", name, low[c], high[c], mean[c], deviation[c])
	}
	fmt.Fprintf(stdout, "\nexposed by %.2f and tone-mapped; wrote %s\n", exposure, output)
	return nil
}
