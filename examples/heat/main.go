// Command heat lets hot discs cool on a plate and draws the result, alone or under mpirun.
//
//	go run ./examples/heat -o heat.png
//	go build ./examples/heat && mpirun -n 4 ./heat -size 4096 -steps 20000
package main

//go:generate go tool kiln generate plate.yaml

import (
	"bytes"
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
	"github.com/kiln/kiln/runtime/mpi"
)

type options struct {
	device, output string
	size, steps    int
}

func main() {
	log.SetFlags(0)
	var o options
	flag.StringVar(&o.device, "device", "", "part of a device's name, or go (default: the best)")
	flag.StringVar(&o.output, "o", "heat.png", "the PNG `file` to write")
	flag.IntVar(&o.size, "size", 512, "the side of the plate, in cells")
	flag.IntVar(&o.steps, "steps", 2000, "the number of time steps")
	flag.Parse()
	if err := mpi.Run(func(world mpi.Comm) error { return run(context.Background(), world, o, os.Stdout) }); err != nil {
		log.Fatal("heat: ", err)
	}
}

func run(ctx context.Context, world mpi.Comm, o options, stdout io.Writer) error {
	dev, err := compute.OpenNamed(o.device)
	if err != nil {
		return err
	}
	defer dev.Close()
	m, err := NewPlate(dev, PlateDims{H: o.size, W: o.size}, compute.WithComm(world))
	if err != nil {
		return err
	}
	defer m.Close()

	m.Params.Steps = int32(o.steps)
	if err := m.Simulate(ctx); err != nil {
		return err
	}
	pixels := make([]uint8, m.Pixels.Len())
	average, averageErr := m.Average.Get()
	peak, peakErr := m.Peak.Get()
	if err := errors.Join(averageErr, peakErr, m.Pixels.Read(pixels)); err != nil {
		return err
	}
	blocks, err := mpi.Gather(world, pixels)
	if err != nil || world.Rank() > 0 {
		return err
	}

	plate := &image.RGBA{Pix: bytes.Join(blocks, nil), Stride: 4 * o.size, Rect: image.Rect(0, 0, o.size, o.size)}
	if err := picture.Save(o.output, plate); err != nil {
		return err
	}
	fmt.Fprintf(stdout, "after %d steps the average is %.4f and the peak %.4f; wrote %s\n", o.steps, average, peak, o.output)
	return nil
}
