package compute

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kiln/kiln/runtime/pool"
)

// serve is one request to a service: Resize, Write, Run and Read, with a check of the result.
func (m model) serve(ctx context.Context, x, y []int32, p int32) error {
	n := [1]int{len(x)}
	bits := [2]uint64{uint64(p)}
	if err := errors.Join(m.Resize(n[:]), m.x.Write(x), m.Run(ctx, scale, bits[:]), m.y.Read(y)); err != nil {
		return err
	}
	for i := range x {
		if y[i] != x[i]*p {
			return fmt.Errorf("with N=%d and p=%d, y[%d] is %d", len(x), p, i, y[i])
		}
	}
	return nil
}

func raceEnabled() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func TestWarmRunsAllocateNothing(t *testing.T) {
	if raceEnabled() {
		t.Skip("the race detector makes sync.Pool drop values, and purego has one")
	}
	for _, name := range []string{"go", vulkanName, vulkanName + "+staged"} {
		dev := open(t, name)
		m, x, y := newModel(t, dev, 1), ramp(200_000, 1, 1), make([]int32, 200_000)
		ctx, p, loop := t.Context(), int32(0), params(20, 30)
		round := func() {
			for _, n := range []int{100, 7, 200_000, 3000, 1} {
				p++
				must(t, m.serve(ctx, x[:n], y[:n], p))
			}
			must(t, m.u.Set(0))
			must(t, m.Start(guardedUntil, loop))
			must(t, m.Start(gather, loop))
			must(t, m.Wait(ctx))
			if u, err := m.u.Get(); u != 20 || err != nil {
				t.Fatalf("got %d, %v", u, err)
			}
		}
		for range 4 {
			round()
		}
		dev.ResetStats()
		if allocs := testing.AllocsPerRun(10, round); allocs != 0 {
			t.Errorf("%s: %v heap allocations a round", name, allocs)
		}
		s := dev.Stats()
		if s.Host.Total().Count+s.Device.Total().Count+s.Layouts.Misses+s.Commands.Misses+s.Staging.Misses+s.Pipelines.Misses != 0 || s.Commands.Hits == 0 {
			t.Errorf("%s: warm rounds did new work:\n%v", name, s)
		}
	}
}

func heapBytes() int64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

// soak serves requests of more sizes than the cache holds, and returns the growth of the heap once it is full.
func soak(t testing.TB, dev *Device, sizes, runs int) (growth int64) {
	m, x, y := newModel(t, dev, sizes), ramp(sizes, -7, 3), make([]int32, sizes)
	must(t, m.serve(t.Context(), x, y, 1))
	defer m.Close()
	var full pool.Stats
	for i := range runs {
		n := i * 7919 % sizes
		if must(t, m.serve(t.Context(), x[:n], y[:n], int32(i))); i == cacheEntries+cacheEntries/8 {
			full, growth = dev.Stats(), -heapBytes()
		}
	}
	growth += heapBytes()
	if s := dev.Stats(); s.Device != full.Device || s.Host != full.Host || s.Layouts.Evictions <= full.Layouts.Evictions || growth > 1<<20 {
		t.Errorf("the heap grew by %d bytes, and the counts went from\n%v\nto\n%v", growth, full, s)
	}
	return growth
}

// BenchmarkSoak is the same at full size.
func TestMemoryStaysFlat(t *testing.T) {
	for _, name := range []string{"go", vulkanName} {
		soak(t, open(t, name), 5000, 9000)
	}
}

func TestInstancesOnManyGoroutines(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(1))
	onDevices(t, func(t *testing.T, dev *Device) {
		var all sync.WaitGroup
		for g := range 16 {
			all.Go(func() {
				in, err := Load(dev, testPlan(), []int{0})
				for i := 0; i < 12 && err == nil; i++ {
					n := (g + i) % 4 * 9001
					err = wrap(in).serve(t.Context(), ramp(n, int32(g), 1), make([]int32, n), int32(i))
				}
				if err != nil || in.Close() != nil {
					t.Errorf("goroutine %d: %v", g, err)
				}
			})
		}
		all.Wait()
		if live := dev.Stats().Device.Live; live.Count != 0 {
			t.Errorf("%+v are left", live)
		}
	})
}

func TestStatsAdviseOnGrowth(t *testing.T) {
	dev := open(t, "go")
	m := newModel(t, dev, 1)
	for n := 16; n <= 4096; n *= 4 {
		must(t, m.Resize([]int{n}))
	}
	s := dev.Stats()
	// Each of x, y, u and the arena grew five times. The params, the status and the table take 16 bytes each.
	if s.Host.Avoidable.Count != 20 || s.Host.Live.Count != 7 || s.Host.Small != (pool.Amount{Count: 6, Bytes: 96}) || s.Host.Total().Count != 27 {
		t.Errorf("got\n%v", s)
	}
	if want := "test: capacity grew 5 times: start at N=4096"; !strings.Contains(s.String(), want) {
		t.Errorf("got\n%v\nwant %s", s, want)
	}
	dev.ResetStats()
	if after := dev.Stats(); after.Host != (pool.Allocations{Live: s.Host.Live}) || after.Layouts.Misses != 0 || after.Specs != nil {
		t.Errorf("after a reset:\n%v", after)
	}
}

func TestPipelinesPersist(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("KILN_CACHE", dir)
	check := func(want pool.Lookups) {
		t.Helper()
		dev := open(t, validated())
		for range 2 { // The second instance uses the first one's pipeline.
			must(t, newModel(t, dev, 1).serve(t.Context(), []int32{3}, []int32{0}, 2))
		}
		if got := dev.Stats().Pipelines; got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	check(pool.Lookups{Misses: 1}) // one: kernels that do not run are not built
	check(pool.Lookups{Hits: 1})
	files, err := filepath.Glob(filepath.Join(dir, "*"))
	must(t, err)
	must(t, os.Truncate(files[0], 40))
	check(pool.Lookups{Misses: 1})
	check(pool.Lookups{Hits: 1})
}
