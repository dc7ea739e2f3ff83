// Command conductivity solves an inverse problem. It warms a flawed plate in stripes, measures the temperatures some time later
// with noise, and from those alone recovers the conductivity of every cell. It draws the true field, and beside it the one found.
//
//	go run ./examples/conductivity -o out/conductivity.png
package main

//go:generate go tool kiln generate plate.yaml

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"image"
	"io"
	"log"
	"os"

	"github.com/kiln/kiln/examples/internal/picture"
	"github.com/kiln/kiln/runtime/compute"
)

type options struct {
	device, output string
	size, attempts int
}

func main() {
	log.SetFlags(0)
	var o options
	flag.StringVar(&o.device, "device", "", "part of a device's name, or go (default: the best)")
	flag.StringVar(&o.output, "o", "out/conductivity.png", "the PNG `file` to write")
	flag.IntVar(&o.size, "size", 128, "the side of the plate, in cells")
	flag.IntVar(&o.attempts, "attempts", 100, "the number of times to simulate and improve the guess")
	flag.Parse()
	if err := run(context.Background(), o, os.Stdout); err != nil {
		log.Fatal("conductivity: ", err)
	}
}

func run(ctx context.Context, o options, stdout io.Writer) error {
	if min(o.size, o.attempts) < 1 {
		return errors.New("-size and -attempts must be at least 1")
	}
	dev, err := compute.OpenNamed(o.device)
	if err != nil {
		return err
	}
	defer dev.Close()
	m, err := NewPlate(dev, PlateDims{N: o.size})
	if err != nil {
		return err
	}
	defer m.Close()

	if err := m.Measure(ctx); err != nil {
		return err
	}
	for attempt := 1; attempt <= o.attempts; attempt++ {
		m.Params.Attempt = int32(attempt)
		if err := m.Improve(ctx); err != nil {
			return err
		}
		if attempt == 1 || attempt%10 == 0 || attempt == o.attempts {
			misfit, misfitErr := m.Misfit.Get()
			wrong, wrongErr := m.Wrong.Get()
			if err := errors.Join(misfitErr, wrongErr); err != nil {
				return err
			}
			fmt.Fprintf(stdout, "attempt %d: the temperatures are off by %.4f, and the conductivity by %.1f%%\n", attempt, misfit, 100*wrong)
		}
	}

	fields := image.NewRGBA(image.Rect(0, 0, 2*o.size, o.size))
	if err := errors.Join(m.Draw(ctx), m.Pixels.Read(fields.Pix)); err != nil {
		return err
	}
	if err := picture.Save(o.output, fields); err != nil {
		return err
	}
	fmt.Fprintln(stdout, "wrote", o.output)
	return nil
}
