// Command cpu times the twelve workloads as kiln's Go loops, as plain loops on one goroutine and on lavapipe, and checks that all agree.
// It also times sorting and Fourier transforms against the libraries that a Go programmer would use.
// It is a module of its own so that kiln does not depend on gonum.
//
//	cd bench/cpu && go generate && go run .
package main

//go:generate go run ./scale

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"runtime"
	"slices"
	"time"

	"github.com/kiln/kiln/runtime/compute"
)

// A contender is one way to do a workload.
type contender struct {
	run func(context.Context) error
	// result has the outputs of the last run.
	result func() [][]float64
}

// A workload has its data, and makes its contenders.
type workload struct {
	plain contender
	kiln  func(*compute.Device) contender
	// gonum is set for the matrix product.
	gonum *contender
}

var rounds = flag.Int("rounds", 7, "how often the contenders take turns; each figure is the best round")

func main() {
	log.SetFlags(0)
	flag.Parse()
	loops, lavapipe := must(compute.OpenNamed("go")), must(compute.OpenNamed("llvmpipe"))
	fmt.Printf("%s/%s, %s, GOMAXPROCS=%d, %s\n", runtime.GOOS, runtime.GOARCH, runtime.Version(), runtime.GOMAXPROCS(0), lavapipe.Info().Name)
	if chosen := named(workloads); len(chosen) > 0 {
		againstPlainGo(chosen, loops, lavapipe)
	}
	if chosen := named(duels); len(chosen) > 0 {
		againstLibraries(chosen, loops)
	}
}

// An entry is something to time, whose data is made only if it is chosen.
type entry[T any] struct {
	name string
	make func() T
}

// named returns the entries that the command line names, or all if it names none.
func named[T any](entries []entry[T]) []entry[T] {
	return slices.DeleteFunc(slices.Clone(entries), func(e entry[T]) bool { return flag.NArg() > 0 && !slices.Contains(flag.Args(), e.name) })
}

func againstLibraries(chosen []entry[duel], loops *compute.Device) {
	fmt.Println("\n| workload | Go loops, ms | library | its time, ms | library / Go loops |\n|---|---|---|---|---|")
	for _, entry := range chosen {
		d := entry.make()
		ms := race(entry.name, append(d.rivals, d.kiln(loops)), d.share)
		own, best := ms[len(d.rivals)], slices.Min(ms[:len(d.rivals)])
		fmt.Printf("| %s | %.1f | %s | %.1f | %.2f |\n", entry.name, own, d.library, best, best/own)
	}
}

func againstPlainGo(chosen []entry[workload], loops, lavapipe *compute.Device) {
	fmt.Println("\n| workload | Go loops, ms | plain Go / Go loops | lavapipe / Go loops |\n|---|---|---|---|")
	var logs []float64
	var note string
	for _, entry := range chosen {
		w := entry.make()
		contenders := []contender{w.plain, w.kiln(loops), w.kiln(lavapipe)}
		if w.gonum != nil {
			contenders = append(contenders, *w.gonum)
		}
		ms := race(entry.name, contenders, rounding)
		fmt.Printf("| %s | %.2f | %.1f | %.1f |\n", entry.name, ms[1], ms[0]/ms[1], ms[2]/ms[1])
		if logs = append(logs, math.Log(ms[0]/ms[1])); w.gonum != nil {
			note = fmt.Sprintf("On %s, gonum's Sgemm / Go loops is %.2f.\n", entry.name, ms[3]/ms[1])
		}
	}
	mean := 0.0
	for _, l := range logs {
		mean += l / float64(len(logs))
	}
	fmt.Printf("\nThe geometric mean of plain Go / Go loops is %.2f.\n%s", math.Exp(mean), note)
}

// race checks each contender's first result against the first contender's, and returns their best times in milliseconds.
func race(name string, contenders []contender, share float64) []float64 {
	ctx := context.Background()
	var want [][]float64
	for i, c := range contenders {
		if check(c.run(ctx)); i == 0 {
			want = c.result()
		}
		for j, got := range c.result() {
			if err := compare(got, want[j], share); err != nil {
				log.Fatalf("%s, contender %d, output %d: %v", name, i, j, err)
			}
		}
	}
	best := slices.Repeat([]float64{math.Inf(1)}, len(contenders))
	for range *rounds {
		for i, c := range contenders {
			start := time.Now()
			check(c.run(ctx))
			best[i] = min(best[i], time.Since(start).Seconds()*1e3)
		}
	}
	return best
}

// rounding is the share of error that covers sums in another order.
const rounding = 1e-4

// compare allows each element an error of a share of the greatest.
func compare(got, want []float64, share float64) error {
	if len(got) != len(want) {
		return fmt.Errorf("%d elements, want %d", len(got), len(want))
	}
	tolerance := share * max(slices.Max(want), -slices.Min(want))
	for i := range want {
		if !(math.Abs(got[i]-want[i]) <= tolerance) {
			return fmt.Errorf("element %d is %g, want %g", i, got[i], want[i])
		}
	}
	return nil
}

func check(errs ...error) {
	if err := errors.Join(errs...); err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
