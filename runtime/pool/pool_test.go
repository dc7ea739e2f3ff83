package pool_test

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kiln/kiln/runtime/pool"
)

func TestPoolIsBounded(t *testing.T) {
	var made atomic.Int32
	p := pool.New(3, func() (*int, error) { made.Add(1); return new(int), nil })
	var users sync.WaitGroup
	for range 16 {
		users.Go(func() {
			for range 100 {
				p.With(func(uses *int) error { *uses++; runtime.Gosched(); return nil })
			}
		})
	}
	users.Wait()
	total := 0
	for _, uses := range p.Drain() {
		total += *uses
	}
	if made.Load() > 3 || total != 1600 || len(p.Drain()) != 0 {
		t.Errorf("made %d values, which were used %d times", made.Load(), total)
	}
}

func TestWithAlwaysGivesBack(t *testing.T) {
	failure, attempts := errors.New("failure"), 0
	p := pool.New(1, func() (int, error) {
		if attempts++; attempts == 1 {
			return 0, failure
		}
		return attempts, nil
	})
	for range 2 { // first from create, then from use
		if err := p.With(func(int) error { return failure }); err != failure {
			t.Errorf("got %v", err)
		}
	}
	func() {
		defer func() { _ = recover() }()
		p.With(func(int) error { panic(failure) })
	}()
	if v, err := p.Get(); v != 2 || err != nil {
		t.Errorf("got %d, %v; want the one value made", v, err)
	}
}

func TestAdviceFollowsTheCounts(t *testing.T) {
	for want, s := range map[string]pool.Stats{
		"":                    {Specs: []pool.SpecStats{{Loads: 16, Growths: 1, Peak: []pool.Dim{{Name: "N", Value: 1}}}}},
		"loaded 9 times":      {Specs: []pool.SpecStats{{Loads: 9, Closes: 8}}},
		"7 layouts were":      {Layouts: pool.Lookups{Evictions: 7}, Commands: pool.Lookups{Evictions: 7}},
		"70 recordings were":  {Commands: pool.Lookups{Evictions: 70}},
		"start at M=2, N=300": {Specs: []pool.SpecStats{{Growths: 5, Peak: []pool.Dim{{Name: "M", Value: 2}, {Name: "N", Value: 300}}}}},
	} {
		if got := s.Advice(); len(got) != min(len(want), 1) || !strings.Contains(strings.Join(got, ""), want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func ExamplePool_With() {
	buffers := pool.New(4, func() ([]byte, error) { return make([]byte, 1<<10), nil })
	err := buffers.With(func(b []byte) error {
		fmt.Println(len(b))
		return nil
	})
	fmt.Println(err)
	// Output:
	// 1024
	// <nil>
}

func ExampleArena() {
	arena := pool.NewArena(make([]float32, 100))
	row, _ := arena.Alloc(60)
	_, ok := arena.Alloc(60)
	fmt.Println(len(row), cap(row), ok, arena.Used())
	arena.Reset()
	_, ok = arena.Alloc(100)
	fmt.Println(ok)
	// Output:
	// 60 60 false 60
	// true
}

func ExampleStats() {
	fmt.Print(pool.Stats{
		Device:  pool.Allocations{Large: pool.Amount{Count: 41, Bytes: 900000}, Avoidable: pool.Amount{Count: 40, Bytes: 890000}},
		Layouts: pool.Lookups{Hits: 960, Misses: 41},
		Specs:   []pool.SpecStats{{Name: "norm", Loads: 1, Growths: 40, Peak: []pool.Dim{{Name: "Rows", Value: 4096}}}},
	})
	// Output:
	// allocations  host  bytes  device  bytes
	// under 64 B   0     0      0       0
	// under 1 KiB  0     0      0       0
	// larger       0     0      41      900000
	// avoidable    0     0      40      890000
	// live         0     0      0       0
	//
	// lookups    hits  misses  evictions
	// staging    0     0       0
	// layouts    960   41      0
	// commands   0     0       0
	// pipelines  0     0       0
	//
	// norm: capacity grew 40 times: start at Rows=4096
}
