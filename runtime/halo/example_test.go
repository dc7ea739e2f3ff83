package halo_test

import (
	"fmt"
	"log"
	"sync"

	"github.com/kiln/kiln/runtime/halo"
	"github.com/kiln/kiln/runtime/mpi"
)

// Two ranks hold three rows each of a ring, and fetch the rows next to their blocks.
// Under mpirun, the communicator would come from mpi.Run.
func Example() {
	var wg sync.WaitGroup
	results := make([][]float64, 2)
	for rank, comm := range mpi.InProcess(2) {
		wg.Go(func() {
			partition := halo.Even(6, comm.Size())
			lo, hi := partition.Block(rank)
			plan, err := halo.NewPlan(comm, partition, []int{(lo + 5) % 6, hi % 6}, halo.Options{})
			if err != nil {
				log.Fatal(err)
			}
			defer plan.Close()

			owned := []float64{float64(lo) * 10, float64(lo+1) * 10, float64(lo+2) * 10}
			ghosts := make([]float64, len(plan.Ghosts()))
			exchange, err := halo.NewExchanger[float64](plan, 1).Post(owned, ghosts)
			if err != nil {
				log.Fatal(err)
			}
			// Work that needs no ghosts goes here.
			if err := exchange.Complete(); err != nil {
				log.Fatal(err)
			}
			results[rank] = ghosts
		})
	}
	wg.Wait()
	fmt.Println(results)
	// Output: [[30 50] [0 20]]
}
