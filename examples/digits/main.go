// Command digits trains a convolutional network, alone or under mpirun, and draws the test images in rows by what it takes them for.
// It learns from MNIST's IDX files, gzipped or not, or without any from digits that it scribbles itself.
//
//	go run ./examples/digits -o out/digits.png
//	go run ./examples/digits train-images-idx3-ubyte.gz train-labels-idx1-ubyte.gz t10k-images-idx3-ubyte.gz t10k-labels-idx1-ubyte.gz
//	go build ./examples/digits && mpirun -n 4 ./digits -batch 256
package main

//go:generate go tool kiln generate network.yaml

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"

	"github.com/kiln/kiln/examples/internal/picture"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/mpi"
)

type options struct {
	device, output           string
	files                    []string
	epochs, batch, scribbles int
}

func main() {
	log.SetFlags(0)
	var o options
	flag.StringVar(&o.device, "device", "", "part of a device's name, or go (default: the best)")
	flag.StringVar(&o.output, "o", "out/digits.png", "the PNG `file` to write")
	flag.IntVar(&o.epochs, "epochs", 3, "the number of passes over the training images")
	flag.IntVar(&o.batch, "batch", 64, "the number of images in a step, over all ranks")
	flag.IntVar(&o.scribbles, "scribbles", 6000, "the number of digits to draw if no files are given")
	flag.Parse()
	if o.files = flag.Args(); len(o.files)%2 != 0 || len(o.files) > 4 {
		log.Print("usage: digits [flags] [IMAGES LABELS [TEST_IMAGES TEST_LABELS]]")
		flag.PrintDefaults()
		os.Exit(2)
	}
	if err := mpi.Run(func(world mpi.Comm) error { return run(context.Background(), world, o, os.Stdout) }); err != nil {
		log.Fatal("digits: ", err)
	}
}

func run(ctx context.Context, world mpi.Comm, o options, stdout io.Writer) error {
	if min(o.epochs, o.batch, o.scribbles) < 1 {
		return errors.New("-epochs, -batch and -scribbles must be at least 1")
	}
	if world.Rank() > 0 {
		stdout = io.Discard
	}
	// With one seed, all ranks draw and shuffle alike.
	source := rand.New(rand.NewPCG(1, 2))
	training, test, err := sets(o, source)
	if err := mpi.Agree(world, err); err != nil {
		return err
	}
	dev, err := compute.OpenNamed(o.device)
	if err != nil {
		return err
	}
	defer dev.Close()
	m, err := NewNetwork(dev, NetworkDims{Batch: o.batch}, compute.WithComm(world))
	if err != nil {
		return err
	}
	defer m.Close()
	if err := m.Initialise(ctx); err != nil {
		return err
	}

	fmt.Fprintf(stdout, "learning from %d images, and testing on %d others\n", len(training), len(test))
	var guesses []uint8
	for epoch := range o.epochs {
		training.shuffle(source)
		loss, err := learn(ctx, m, training)
		if err != nil {
			return err
		}
		if guesses, err = classify(ctx, world, m, test); err != nil {
			return err
		}
		fmt.Fprintf(stdout, "epoch %d: loss %.4f, %.1f%% of the test right\n", epoch+1, loss, 100*test.accuracy(guesses))
	}
	if world.Rank() > 0 {
		return nil
	}
	if err := picture.Save(o.output, test.sheet(guesses)); err != nil {
		return err
	}
	fmt.Fprintln(stdout, "wrote", o.output)
	return nil
}

// show writes this rank's part of the batch that starts at first. The last batch is filled from the start of the set.
func show(m *Network, s set, first int) error {
	var pixels, labels []uint8
	lo, hi := m.Block()
	for i := lo; i < hi; i++ {
		e := s[(first+i)%len(s)]
		pixels, labels = append(pixels, e.pixels[:]...), append(labels, e.label)
	}
	return errors.Join(m.Pixels.Write(pixels), m.Label.Write(labels))
}

// learn takes a step for each batch, and returns the mean of their losses.
func learn(ctx context.Context, m *Network, s set) (float32, error) {
	var total, steps float32
	for first := 0; first < len(s); first += m.Dims().Batch {
		if err := errors.Join(show(m, s, first), m.Learn(ctx)); err != nil {
			return 0, err
		}
		loss, err := m.Loss.Get()
		if err != nil {
			return 0, err
		}
		total, steps = total+loss, steps+1
		m.Params.Step++
	}
	return total / steps, nil
}

// classify returns the class that the network gives to each example, on rank 0.
func classify(ctx context.Context, world mpi.Comm, m *Network, s set) (guesses []uint8, err error) {
	own := make([]uint8, m.Guess.Len())
	for first := 0; first < len(s); first += m.Dims().Batch {
		if err := errors.Join(show(m, s, first), m.Classify(ctx), m.Guess.Read(own)); err != nil {
			return nil, err
		}
		blocks, err := mpi.Gather(world, own)
		if err != nil {
			return nil, err
		}
		guesses = append(guesses, bytes.Join(blocks, nil)...)
	}
	return guesses[:min(len(guesses), len(s))], nil
}
