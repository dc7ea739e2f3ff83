// Command halo times package halo beside PETSc's VecScatter, on two ranks of this machine and on the same index sets.
//
//	apt-get install libpetsc-real-dev
//	go run ./bench/halo
//
// Package halo runs twice: on slices from mpi.Alloc, and on slices from make, which it must copy.
// The three take turns for a number of rounds, and each figure is from its fastest batch of exchanges.
package main

import (
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

//go:embed petsc/scatter.c
var petscSource []byte

func main() {
	log.SetFlags(0)
	rounds := flag.Int("rounds", 5, "how often each program runs")
	goHeap := flag.Bool("make", false, "as a rank, exchange slices from make and not from mpi.Alloc")
	flag.Parse()
	var err error
	if flag.NArg() > 0 {
		err = runRank(flag.Args(), *goHeap)
	} else {
		err = compare(max(*rounds, 1))
	}
	if err != nil {
		log.Fatal(err)
	}
}

// A workload is the float64s that each rank wants of the other: half of its block.
type workload struct {
	bytes     int
	scattered bool
}

func (w workload) indexSet() indexSet {
	count := w.bytes / 8
	set := indexSet{owned: 2 * count, repeats: min(max(4<<20/w.bytes, 4), 200)}
	for row := range set.owned {
		set.rows = append(set.rows, int32(row))
	}
	if w.scattered {
		rand.New(rand.NewPCG(1, 2)).Shuffle(set.owned, func(i, j int) { set.rows[i], set.rows[j] = set.rows[j], set.rows[i] })
	}
	set.rows = set.rows[:count]
	slices.Sort(set.rows)
	return set
}

func compare(rounds int) error {
	dir, err := os.MkdirTemp("", "halo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	workloads := []workload{{bytes: 8}}
	for _, scattered := range []bool{false, true} {
		for bytes := 1 << 10; bytes <= 4<<20; bytes *= 4 {
			workloads = append(workloads, workload{bytes, scattered})
		}
	}
	var files []string
	for i, w := range workloads {
		files = append(files, filepath.Join(dir, strconv.Itoa(i)))
		if err := w.indexSet().write(files[i]); err != nil {
			return err
		}
	}
	self, selfErr := os.Executable()
	petsc, petscErr := buildPETSc(dir)
	if err := errors.Join(selfErr, petscErr); err != nil {
		return err
	}
	var allocated, made, theirs []float64
	for range rounds {
		var err1, err2, err3 error
		allocated, err1 = improve(allocated, files, self)
		made, err2 = improve(made, files, self, "-make")
		theirs, err3 = improve(theirs, files, petsc)
		if err := errors.Join(err1, err2, err3); err != nil {
			return err
		}
	}
	fmt.Println("| rows | bytes each way | VecScatter, µs | mpi.Alloc, µs | ratio | make, µs | ratio |\n|---|--:|--:|--:|--:|--:|--:|")
	for i, w := range workloads {
		fmt.Printf("| %s | %d | %.2f | %.2f | %.2f | %.2f | %.2f |\n", map[bool]string{false: "contiguous", true: "scattered"}[w.scattered], w.bytes,
			theirs[i]*1e6, allocated[i]*1e6, allocated[i]/theirs[i], made[i]*1e6, made[i]/theirs[i])
	}
	return nil
}

func buildPETSc(dir string) (string, error) {
	source, program := filepath.Join(dir, "scatter.c"), filepath.Join(dir, "scatter")
	if err := os.WriteFile(source, petscSource, 0o666); err != nil {
		return "", err
	}
	flags, err := output("pkg-config", "--cflags", "--libs", "petsc")
	if err != nil {
		return "", fmt.Errorf("PETSc is missing (Debian: libpetsc-real-dev): %w", err)
	}
	_, err = output("mpicc", append([]string{"-O2", "-o", program, source}, flags...)...)
	return program, err
}

// improve runs a program on two ranks, and returns for each file the lesser of its seconds and those in best.
func improve(best []float64, files []string, program string, flags ...string) ([]float64, error) {
	words, err := output("mpirun", slices.Concat([]string{"--allow-run-as-root", "--use-hwthread-cpus", "--bind-to", "hwthread", "-n", "2",
		"--mca", "pml", "ob1", "--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo", program}, flags, files)...)
	if err != nil {
		return nil, err
	}
	if len(words) != len(files) {
		return nil, fmt.Errorf("%s printed %q for %d index sets", program, words, len(files))
	}
	seconds := make([]float64, len(words))
	for i, word := range words {
		if seconds[i], err = strconv.ParseFloat(word, 64); err != nil {
			return nil, err
		}
		if best != nil {
			seconds[i] = min(seconds[i], best[i])
		}
	}
	return seconds, nil
}

// output returns the words that a command prints.
func output(name string, args ...string) ([]string, error) {
	cmd := exec.Command(name, args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return strings.Fields(string(out)), nil
}
