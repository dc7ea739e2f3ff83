package halo_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/internal/mpitest"
	"github.com/kiln/kiln/runtime/halo"
	"github.com/kiln/kiln/runtime/mpi"
)

func TestUnderMPI(t *testing.T) {
	mpitest.Run(t, mpitest.Usual, func(t *testing.T, world mpi.Comm) {
		testHalo(t, world)
		testNoAllocation(t, world)
	})
}

func TestInProcess(t *testing.T) {
	for _, ranks := range []int{1, 2, 4, 7} {
		mpitest.InProcess(ranks, func(world mpi.Comm) { testHalo(t, world) })
	}
}

func testHalo(t *testing.T, world mpi.Comm) {
	for seed, options := range []halo.Options{{}, {NoBlockCopies: true, Order: halo.BySendVolume}, {MinRun: 2, Order: halo.ByReceiveVolume}} {
		testRandomPlan(t, world, uint64(seed), options)
	}
	testLargeFace(t, world)
	testMistakes(t, world)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// randomCase returns uneven blocks, some of them empty, and each rank's rows: runs and strays, with repeats and its own.
func randomCase(seed uint64, ranks int) (partition halo.Partition, needed [][]int) {
	const rows = 200
	random := rand.New(rand.NewPCG(seed, 1))
	partition = halo.Partition{0, rows}
	for range ranks - 1 {
		partition = append(partition, random.IntN(6)*rows/5)
	}
	slices.Sort(partition)
	needed = make([][]int, ranks)
	for rank := range needed {
		for range 20 {
			first := random.IntN(rows)
			for row := first; row < min(first+random.IntN(9), rows); row++ {
				needed[rank] = append(needed[rank], row)
			}
		}
	}
	return partition, needed
}

func testRandomPlan(t *testing.T, world mpi.Comm, seed uint64, options halo.Options) {
	partition, needed := randomCase(seed, world.Size())
	foreign := func(rank int) []int {
		sorted := slices.Compact(slices.Sorted(slices.Values(needed[rank])))
		return slices.DeleteFunc(sorted, func(row int) bool { return partition.Owner(row) == rank })
	}
	plan := must(halo.NewPlan(world, partition, needed[world.Rank()], options))
	defer plan.Close()
	if want := foreign(world.Rank()); !slices.Equal(plan.Ghosts(), want) {
		t.Errorf("ghosts are %v, want %v", plan.Ghosts(), want)
	}
	lo, hi := partition.Block(world.Rank())
	var sends []int32
	for rank := range world.Size() {
		for _, row := range foreign(rank) {
			if lo <= row && row < hi {
				sends = append(sends, int32(row-lo))
			}
		}
	}
	if !slices.Equal(plan.Sends(), sends) {
		t.Errorf("sends are %v, want %v", plan.Sends(), sends)
	}
	for _, n := range plan.Neighbors() {
		for i, row := range plan.Ghosts()[n.Ghosts.Lo:n.Ghosts.Hi] {
			if at, _ := plan.Ghost(row); partition.Owner(row) != n.Rank || at != n.Ghosts.Lo+i {
				t.Errorf("row %d is ghost %d, in the range of %+v", row, at, n)
			}
		}
	}
	key := func(n halo.Neighbor) int { return [...]int{n.Rank, -n.Sends.Len(), -n.Ghosts.Len()}[options.Order] }
	if !slices.IsSortedFunc(plan.Neighbors(), func(a, b halo.Neighbor) int { return key(a) - key(b) }) {
		t.Errorf("neighbours %+v are not in order %d", plan.Neighbors(), options.Order)
	}

	// Four exchanges are in flight on one plan, two of them on one exchanger, and end in reverse.
	floats := halo.NewExchanger[float32](plan, 1)
	ends := []func(){
		post(t, floats, plan, lo, hi, 1, func(i int) float32 { return float32(i) }),
		post(t, floats, plan, lo, hi, 1, func(i int) float32 { return -float32(i) }),
		post(t, halo.NewExchanger[complex128](plan, 3), plan, lo, hi, 3, func(i int) complex128 { return complex(float64(i), 1) }),
		post(t, halo.NewExchanger[int8](plan, 1), plan, lo, hi, 1, func(i int) int8 { return int8(i) }),
	}
	for _, end := range slices.Backward(ends) {
		end()
	}
	if send, receive := floats.Volumes(); send != 4*len(sends) || receive != 4*len(plan.Ghosts()) {
		t.Errorf("volumes are %d and %d for %d and %d rows", send, receive, len(sends), len(plan.Ghosts()))
	}
}

// post starts to exchange the array whose element i is value(i), and returns a function that completes and checks that.
func post[T halo.Number](t *testing.T, x *halo.Exchanger[T], plan *halo.Plan, lo, hi, width int, value func(int) T) func() {
	owned, ghosts := make([]T, (hi-lo)*width), make([]T, len(plan.Ghosts())*width)
	for i := range owned {
		owned[i] = value(lo*width + i)
	}
	exchange := must(x.Post(owned, ghosts))
	return func() {
		if err := exchange.Complete(); err != nil {
			t.Error(err)
		}
		if exchange.Complete() == nil {
			t.Error("an exchange was completed twice")
		}
		for i, got := range ghosts {
			if want := value(plan.Ghosts()[i/width]*width + i%width); got != want {
				t.Errorf("ghost element %d is %v, want %v", i, got, want)
				return
			}
		}
	}
}

func ring(world mpi.Comm, rows int) (plan *halo.Plan, lo, hi int) {
	partition := halo.Even(rows, world.Size())
	lo, hi = partition.Block(world.Rank())
	return must(halo.NewPlan(world, partition, []int{(lo + rows - 1) % rows, hi % rows}, halo.Options{})), lo, hi
}

func testLargeFace(t *testing.T, world mpi.Comm) {
	const width = 1 << 17
	plan, lo, hi := ring(world, 2*world.Size())
	defer plan.Close()
	post(t, halo.NewExchanger[float64](plan, width), plan, lo, hi, width, func(i int) float64 { return float64(i) })()
}

func testNoAllocation(t *testing.T, world mpi.Comm) {
	plan, lo, hi := ring(world, 50)
	defer plan.Close()
	x := halo.NewExchanger[float64](plan, 1)
	owned, first, second := make([]float64, hi-lo), make([]float64, len(plan.Ghosts())), make([]float64, len(plan.Ghosts()))
	if n := mpitest.Allocs(func() {
		a, b := must(x.Post(owned, first)), must(x.Post(owned, second))
		if err := errors.Join(a.Complete(), b.Complete()); err != nil {
			t.Error(err)
		}
	}); n > 0 {
		t.Errorf("two warm exchanges allocate %v times", n)
	}
	if _, err := x.Post(owned[1:], first); err == nil {
		t.Error("a short block was accepted")
	}
}

// The last rank alone makes each mistake.
func testMistakes(t *testing.T, world mpi.Comm) {
	last, good := world.Size()-1, halo.Even(10*world.Size(), world.Size())
	type mistake struct {
		want      string
		partition halo.Partition
		requests  map[int][]int
	}
	mistakes := []mistake{
		{"is not among", good, map[int][]int{world.Size(): {0}}},
		{"is not among", good, map[int][]int{-1: {0}}},
		{"names itself", good, map[int][]int{last: {10 * last}}},
		{"bounds, not", good[1:], nil},
		{"bounds decrease", append(slices.Clone(good[1:]), 0), nil},
	}
	if last > 0 {
		mistakes = append(mistakes, mistake{"asks for row 10, which this rank does not own", good, map[int][]int{0: {3, 10}}})
	}
	for _, m := range mistakes {
		if world.Rank() != last {
			m.partition, m.requests = good, map[int][]int{last: {10 * last}}
		}
		if _, err := halo.NewPlanFrom(world, m.partition, m.requests, halo.Options{}); !errors.Is(err, halo.ErrInvalid) || !strings.Contains(err.Error(), m.want) {
			t.Errorf("rank %d got %v, want %q", world.Rank(), err, m.want)
		}
	}
	if _, err := halo.NewPlan(world, good, []int{world.Rank() - 1}, halo.Options{}); err == nil || !strings.Contains(err.Error(), "no rank owns row -1") {
		t.Errorf("rank %d got %v for a row that nobody owns", world.Rank(), err)
	}
}

func TestPartition(t *testing.T) {
	p := halo.Even(3, 5)
	if !slices.Equal(p, halo.Partition{0, 1, 2, 3, 3, 3}) || !slices.Equal(halo.Even(11, 3), halo.Partition{0, 4, 8, 11}) {
		t.Errorf("got %v and %v", p, halo.Even(11, 3))
	}
	for row, want := range map[int]int{-1: -1, 0: 1, 4: 1, 5: 3, 6: -1} {
		if got := (halo.Partition{0, 0, 5, 5, 6, 6}).Owner(row); got != want {
			t.Errorf("row %d belongs to %d, want %d", row, got, want)
		}
	}
}
