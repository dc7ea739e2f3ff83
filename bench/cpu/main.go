// Command cpu times the twelve workloads as kiln's Go loops, as plain loops on one goroutine and on lavapipe, and checks that all agree.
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
	fmt.Printf("%s/%s, %s, GOMAXPROCS=%d, %s\n\n", runtime.GOOS, runtime.GOARCH, runtime.Version(), runtime.GOMAXPROCS(0), lavapipe.Info().Name)
	fmt.Println("| workload | Go loops, ms | plain Go / Go loops | lavapipe / Go loops |\n|---|---|---|---|")
	var logs []float64
	var note string
	for _, entry := range workloads {
		if flag.NArg() > 0 && !slices.Contains(flag.Args(), entry.name) {
			continue
		}
		w := entry.make()
		contenders := []contender{w.plain, w.kiln(loops), w.kiln(lavapipe)}
		if w.gonum != nil {
			contenders = append(contenders, *w.gonum)
		}
		ms := race(entry.name, contenders)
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
func race(name string, contenders []contender) []float64 {
	ctx := context.Background()
	var want [][]float64
	for i, c := range contenders {
		if check(c.run(ctx)); i == 0 {
			want = c.result()
		}
		for j, got := range c.result() {
			if err := compare(got, want[j]); err != nil {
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

// compare allows each element an error of 1e-4 of the greatest, which covers sums in another order.
func compare(got, want []float64) error {
	if len(got) != len(want) {
		return fmt.Errorf("%d elements, want %d", len(got), len(want))
	}
	tolerance := 1e-4 * max(slices.Max(want), -slices.Min(want))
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
