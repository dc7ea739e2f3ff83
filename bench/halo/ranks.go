package main

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/kiln/kiln/runtime/halo"
	"github.com/kiln/kiln/runtime/mpi"
)

const batches = 60

// An indexSet is the rows that each of two ranks wants of the other's block, and how often to exchange them in a batch.
type indexSet struct {
	owned, repeats int
	rows           []int32
}

func (s indexSet) write(path string) error {
	data, err := binary.Append(nil, binary.NativeEndian, append([]int32{int32(s.owned), int32(s.repeats)}, s.rows...))
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o666)
}

func readIndexSet(path string) (indexSet, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return indexSet{}, err
	}
	words := make([]int32, max(len(data)/4, 2))
	_, err = binary.Decode(data, binary.NativeEndian, words)
	return indexSet{int(words[0]), int(words[1]), words[2:]}, err
}

// runRank prints the seconds that one exchange takes, for the index set in each file.
func runRank(files []string, goHeap bool) error {
	return mpi.Run(func(world mpi.Comm) error {
		for _, path := range files {
			set, err := readIndexSet(path)
			if err != nil {
				return err
			}
			seconds, err := set.measure(world, goHeap)
			if err != nil {
				return err
			}
			if world.Rank() == 0 {
				fmt.Println(seconds)
			}
		}
		return nil
	})
}

func (s indexSet) measure(world mpi.Comm, goHeap bool) (float64, error) {
	wanted := make([]int, len(s.rows))
	for i, row := range s.rows {
		wanted[i] = (1-world.Rank())*s.owned + int(row)
	}
	plan, err := halo.NewPlan(world, halo.Even(2*s.owned, world.Size()), wanted, halo.Options{})
	if err != nil {
		return 0, err
	}
	defer plan.Close()
	alloc := mpi.Alloc[float64]
	if goHeap {
		alloc = func(n int) []float64 { return make([]float64, n) }
	}
	owned, ghosts := alloc(s.owned), alloc(len(wanted))
	defer mpi.Free(owned)
	defer mpi.Free(ghosts)
	for i := range owned {
		owned[i] = float64(world.Rank()*s.owned + i)
	}
	exchanger := halo.NewExchanger[float64](plan, 1)
	var seconds []float64
	for range batches {
		start := time.Now()
		for range s.repeats {
			exchange, err := exchanger.Post(owned, ghosts)
			if err != nil {
				return 0, err
			}
			if err := exchange.Complete(); err != nil {
				return 0, err
			}
		}
		seconds = append(seconds, time.Since(start).Seconds()/float64(s.repeats))
	}
	for i, row := range wanted {
		if ghosts[i] != float64(row) {
			return 0, fmt.Errorf("the ghost of row %d is %v", row, ghosts[i])
		}
	}
	return slices.Min(seconds), nil
}
