package arena

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// optimum tries every order of stacking the buffers, each on top of the earlier ones that it meets.
func optimum(buffers []Buffer, tops []int64, height, best int64) int64 {
	if height >= best || !slices.Contains(tops, 0) {
		return min(height, best)
	}
	for i, b := range buffers {
		if tops[i] > 0 {
			continue
		}
		var base int64
		for j, c := range buffers {
			if interfere(b, c) {
				base = max(base, tops[j])
			}
		}
		tops[i] = base + b.Size
		best = optimum(buffers, tops, max(height, tops[i]), best)
		tops[i] = 0
	}
	return best
}

// tight returns buffers that keep about height bytes live at each of the given times.
func tight(rng *rand.Rand, times int, height int64) (buffers []Buffer) {
	live := make([]int64, times)
	for t := range times {
		for live[t] < height {
			b := Buffer{t, min(t+1+rng.IntN(3), times), 1 + rng.Int64N(height-live[t])}
			for u := b.Lower; u < b.Upper; u++ {
				live[u] += b.Size
			}
			buffers = append(buffers, b)
		}
	}
	return buffers
}

func TestSearchFindsTheOptimum(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	improved := 0
	for tried := 0; tried < 1500; {
		buffers := tight(rng, 5+rng.IntN(2), 5+rng.Int64N(6))
		if len(buffers) > 8 {
			continue
		}
		tried++
		greedy, _ := Plan(buffers, Options{})
		layout, _ := Plan(buffers, Options{Steps: 1e7})
		if err := Check(buffers, layout, 1); err != nil {
			t.Fatalf("%v: %v", buffers, err)
		}
		if layout.Size == layout.LowerBound && greedy.Size == layout.Size {
			continue
		}
		improved++
		if want := optimum(buffers, make([]int64, len(buffers)), 0, math.MaxInt64); layout.Size != want {
			t.Fatalf("%v: size %d, want %d", buffers, layout.Size, want)
		}
	}
	if improved == 0 {
		t.Error("no input needed the search")
	}
}

// TestSearchIsComplete cuts a rectangle into buffers, so that a perfect layout exists.
func TestSearchIsComplete(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	var cut func(b Buffer, depth int) []Buffer
	cut = func(b Buffer, depth int) []Buffer {
		first, second := b, b
		switch {
		case depth == 0 || b.Size < 2 || b.Upper-b.Lower < 2:
			return []Buffer{b}
		case depth%2 == 0:
			first.Size = 1 + rng.Int64N(b.Size-1)
			second.Size -= first.Size
		default:
			first.Upper = b.Lower + 1 + rng.IntN(b.Upper-b.Lower-1)
			second.Lower = first.Upper
		}
		return append(cut(first, depth-1), cut(second, depth-1)...)
	}
	for range 200 {
		buffers := cut(Buffer{0, 40, 100}, 6)
		layout, _ := Plan(buffers, Options{Steps: 1e8})
		if err := Check(buffers, layout, 1); err != nil || layout.Size != 100 {
			t.Fatalf("%v: size %d, %v", buffers, layout.Size, err)
		}
	}
}

// hardSteps is what kiln plan allows by default.
const hardSteps = 10_000_000_000

const hardCapacity = 1 << 20

func hardSet(tb testing.TB) (names []string, sets [][]Buffer) {
	files, _ := filepath.Glob("../../../shared/data/minimalloc/*.csv")
	if len(files) == 0 {
		tb.Skip("../shared/data/minimalloc is absent")
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			tb.Fatal(err)
		}
		var buffers []Buffer
		for _, row := range strings.Fields(string(data))[1:] {
			var b Buffer
			if _, err := fmt.Sscanf(row, "%d,%d,%d,%d", new(int), &b.Lower, &b.Upper, &b.Size); err != nil {
				tb.Fatal(err)
			}
			buffers = append(buffers, b)
		}
		names, sets = append(names, filepath.Base(file)[:1]), append(sets, buffers)
	}
	return names, sets
}

func TestHardSetFits(t *testing.T) {
	names, sets := hardSet(t)
	for i, buffers := range sets {
		layout, err := Plan(buffers, Options{Capacity: hardCapacity, Steps: hardSteps})
		if err == nil {
			err = Check(buffers, layout, 1)
		}
		if err != nil {
			t.Errorf("%s: %v", names[i], err)
		}
	}
}

// BenchmarkHardSet reports each method's size as a multiple of the capacity.
func BenchmarkHardSet(b *testing.B) {
	names, sets := hardSet(b)
	for i, buffers := range sets {
		b.Run(names[i], func(b *testing.B) {
			colored, _ := Color(buffers, 1)
			greedy, _ := Plan(buffers, Options{})
			var searched Layout
			for b.Loop() {
				searched, _ = Plan(buffers, Options{Capacity: hardCapacity, Steps: hardSteps})
			}
			b.ReportMetric(float64(colored.Size)/hardCapacity, "colored")
			b.ReportMetric(float64(greedy.Size)/hardCapacity, "greedy")
			b.ReportMetric(float64(searched.Size)/hardCapacity, "searched")
		})
	}
}

// BenchmarkLarge plans and checks 100,000 buffers whose lifetimes reach the given length.
func BenchmarkLarge(b *testing.B) {
	const n = 100_000
	for _, longest := range []int{10, 150, 5000, n} {
		b.Run(fmt.Sprint(longest), func(b *testing.B) {
			rng := rand.New(rand.NewPCG(3, 3))
			buffers := make([]Buffer, n)
			for i := range buffers {
				lower := rng.IntN(n)
				buffers[i] = Buffer{lower, lower + 1 + rng.IntN(longest), 1 + rng.Int64N(1<<20)}
			}
			var layout Layout
			for b.Loop() {
				layout, _ = Plan(buffers, Options{Steps: hardSteps})
				if err := Check(buffers, layout, 1); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(layout.Size)/float64(layout.LowerBound), "of-bound")
		})
	}
}
