package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kiln/kiln/gen/internal/back/spirv"
	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/front/check"
	"github.com/kiln/kiln/runtime/compute"
)

type options struct {
	root           string
	small, profile bool
	// idle is how long the device rests before a workload is timed, as it would between the requests of a service.
	idle time.Duration
}

// A run is one instance of a workload. The first error sticks, so that a workload reads as a list of steps.
type run struct {
	*compute.Instance
	size   []int
	params []uint64
	// work is in any unit, as long as a workload and its variations agree.
	work float64
	// call, if set, replaces a run in flight as the thing to time.
	call func()
	err  error
}

type result struct {
	workload
	micros, work float64
}

var (
	dimsLine = regexp.MustCompile(`(?m)^dims: .*$`)
	fixedDim = regexp.MustCompile(`(\w+): \d+`)
)

// load compiles the workload's spec, with all its dims dynamic or else fixed at size.
func (w workload) load(dev *compute.Device, size []int, dynamic bool, root string) (*compute.Instance, error) {
	source, err := os.ReadFile(filepath.Join(root, w.spec))
	if err != nil {
		return nil, err
	}
	source = dimsLine.ReplaceAllFunc(source, func(line []byte) []byte {
		axis := -1
		return fixedDim.ReplaceAllFunc(line, func(dim []byte) []byte {
			if axis++; dynamic {
				return fixedDim.ReplaceAll(dim, []byte("$1: dynamic"))
			}
			return fixedDim.ReplaceAll(dim, fmt.Append(nil, "$1: ", size[axis]))
		})
	})
	spec, err := check.Load(w.spec, source)
	if err != nil {
		return nil, err
	}
	compiled, err := compile.Spec(spec, compile.Options{NoFuse: w.noFuse})
	if err != nil {
		return nil, err
	}
	sources := map[string]string{}
	for _, shader := range compiled.Shaders {
		sources[shader.Name] = shader.GLSL
	}
	compiled.Plan.Shaders = spirv.Lazy(sources)
	switch {
	case strings.HasSuffix(w.spec, "cg.yaml"):
		return compute.Load(dev, compiled.Plan, []int{size[0] * size[1]})
	case dynamic:
		return compute.Load(dev, compiled.Plan, size)
	}
	return compute.Load(dev, compiled.Plan, nil)
}

// measure times a workload, unless it is small, and checks a run on fresh inputs.
func (w workload) measure(dev *compute.Device, opts options) (_ result, err error) {
	r, micros := &run{size: w.size}, 0.0
	if opts.small {
		r.size = w.small
	}
	if r.Instance, err = w.load(dev, r.size, w.dynamic || opts.small && !w.program, opts.root); err != nil {
		return result{}, err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	if !opts.small {
		w.prepare(r)
		micros = w.time(r, opts)
	}
	verify := w.prepare(r)
	if r.fail(r.Run(context.Background(), 0, r.params)); r.err == nil {
		verify()
	}
	return result{w, micros, r.work}, r.err
}

// time returns the microseconds of a run, as bench/peers.py measures them.
func (w workload) time(r *run, opts options) float64 {
	ctx := context.Background()
	if r.call == nil {
		r.call = func() { r.fail(r.Start(0, r.params)) }
	}
	sample := func(int) float64 {
		start := time.Now()
		for range w.reps {
			r.call()
		}
		r.fail(r.Wait(ctx))
		return time.Since(start).Seconds() * 1e6 / float64(w.reps)
	}
	// This builds the pipelines and records the commands. After the rest, only the three discarded samples warm the device.
	sample(0)
	runtime.GC()
	if r.err == nil {
		time.Sleep(opts.idle)
	}
	samples := tabulate(12, sample)
	slices.Sort(samples[3:])
	if opts.profile {
		times, err := compute.Profile(ctx, r.Instance, 0, r.params)
		r.fail(err)
		for _, k := range times {
			fmt.Fprintf(os.Stderr, "  %-24s %4d x %v\n", k.Name, k.Launches, k.Time/time.Duration(max(k.Launches, 1)))
		}
	}
	return samples[3+4]
}

func (r *run) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// parallel calls body for ranges that cover 0 to n.
func parallel(n int, body func(lo, hi int)) {
	var group sync.WaitGroup
	step := n/runtime.GOMAXPROCS(0) + 1
	for lo := 0; lo < n; lo += step {
		group.Go(func() { body(lo, min(lo+step, n)) })
	}
	group.Wait()
}

// each calls check for 0 to n on all cores, and keeps an error if there are any.
func (r *run) each(n int, check func(i int) error) {
	var mutex sync.Mutex
	parallel(n, func(lo, hi int) {
		var err error
		for i := lo; i < hi && err == nil; i++ {
			err = check(i)
		}
		mutex.Lock()
		defer mutex.Unlock()
		r.fail(err)
	})
}

// draw fills an input with fresh random values, and returns them.
func draw[T compute.Element](r *run, name string, value func(*rand.Rand) T) []T {
	buffer := compute.BufferOf[T](r.Instance, name)
	data := make([]T, buffer.Len())
	parallel(len(data), func(lo, hi int) {
		source := rand.New(rand.NewPCG(rand.Uint64(), 0))
		for i := lo; i < hi; i++ {
			data[i] = value(source)
		}
	})
	r.fail(buffer.Write(data))
	return data
}

// uniform draws an input from -scale to scale.
func (r *run) uniform(name string, scale float32) []float32 {
	return draw(r, name, func(source *rand.Rand) float32 { return (source.Float32()*2 - 1) * scale })
}

func fetch[T compute.Element](r *run, name string) []T {
	buffer := compute.BufferOf[T](r.Instance, name)
	data := make([]T, buffer.Len())
	r.fail(buffer.Read(data))
	return data
}

// A tolerance bounds an element's error by absolute + relative * |want|.
type tolerance struct{ relative, absolute float64 }

// expect compares rows of an output with what want computes in float64. It skips a row for which want returns nil.
func expect[T float32 | int32](r *run, name string, rows int, t tolerance, want func(row int) []float64) {
	got := fetch[T](r, name)
	r.each(rows, func(row int) error {
		for i, w := range want(row) {
			if at := row*(len(got)/rows) + i; !(math.Abs(float64(got[at])-w) <= t.absolute+t.relative*math.Abs(w)) {
				return fmt.Errorf("%s[%d] = %v, want %v", name, at, got[at], w)
			}
		}
		return nil
	})
}

// tabulate returns f at 0 to n.
func tabulate(n int, f func(i int) float64) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = f(i)
	}
	return values
}

// total returns the sum of f from 0 to n.
func total(n int, f func(i int) float64) (sum float64) {
	for i := range n {
		sum += f(i)
	}
	return sum
}
