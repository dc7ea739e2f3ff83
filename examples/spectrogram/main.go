// Command spectrogram draws how the frequencies in a WAV file change with time. Its channels are mixed into one.
//
//	go run ./examples/spectrogram -o out/song.png song.wav
package main

//go:generate go tool kiln generate spectrum.yaml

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
	device, input, output string
	width                 int
	depth                 float64
}

func main() {
	log.SetFlags(0)
	var o options
	flag.StringVar(&o.device, "device", "", "part of a device's name, or go (default: the best)")
	flag.StringVar(&o.output, "o", "out/spectrogram.png", "the PNG `file` to write")
	flag.IntVar(&o.width, "width", 1200, "the most columns that the picture may have")
	flag.Float64Var(&o.depth, "depth", 90, "the `decibels` between the loudest point and black")
	flag.Parse()
	if o.input = flag.Arg(0); flag.NArg() != 1 {
		log.Print("usage: spectrogram [flags] FILE.wav")
		flag.PrintDefaults()
		os.Exit(2)
	}
	if err := run(context.Background(), o, os.Stdout); err != nil {
		log.Fatal("spectrogram: ", err)
	}
}

func run(ctx context.Context, o options, stdout io.Writer) error {
	if o.width < 1 || !(o.depth > 0) {
		return errors.New("-width and -depth must be more than 0")
	}
	file, err := os.ReadFile(o.input)
	if err != nil {
		return err
	}
	s, err := decodeWAV(file)
	if err != nil {
		return fmt.Errorf("%s: %w", o.input, err)
	}
	dev, err := compute.OpenNamed(o.device)
	if err != nil {
		return err
	}
	defer dev.Close()
	// A column stands for a whole number of samples, so there may be fewer than width.
	stride := (len(s.samples)-1)/o.width + 1
	drawing, err := draw(ctx, dev, s.samples, (len(s.samples)-1)/stride+1, float32(o.depth))
	if err != nil {
		return err
	}
	if err := picture.Save(o.output, drawing); err != nil {
		return err
	}
	if s.cut {
		fmt.Fprintf(stdout, "%s is shorter than its header says; drew what is there\n", o.input)
	}
	fmt.Fprintf(stdout, "%.2f s across and 0 to %d Hz upwards; wrote %s\n", float64(len(s.samples))/float64(s.rate), s.rate/2, o.output)
	return nil
}

func draw(ctx context.Context, dev *compute.Device, samples []float32, columns int, depth float32) (*image.NRGBA, error) {
	m, err := NewSpectrum(dev, SpectrumDims{Samples: len(samples), Columns: columns})
	if err != nil {
		return nil, err
	}
	defer m.Close()
	m.Params.Depth = depth
	if err := m.Signal.Write(samples); err != nil {
		return nil, err
	}
	if err := m.Draw(ctx); err != nil {
		return nil, err
	}
	drawing := image.NewNRGBA(image.Rect(0, 0, columns, SpectrumBins))
	return drawing, m.Pixels.Read(drawing.Pix)
}
