package mpi_test

import (
	"fmt"
	"log"

	"github.com/kiln/kiln/runtime/mpi"
)

// The same program runs alone and under mpirun.
func ExampleRun() {
	err := mpi.Run(func(world mpi.Comm) error {
		greetings, err := mpi.Gather(world, fmt.Appendf(nil, "rank %d of %d", world.Rank(), world.Size()))
		for _, greeting := range greetings {
			fmt.Printf("%s\n", greeting)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: rank 0 of 1
}
