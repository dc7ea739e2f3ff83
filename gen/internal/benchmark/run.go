package main

import (
	"bytes"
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
	"strconv"
	"sync"
	"time"

	"github.com/kiln/kiln/gen/internal/back/spirv"
	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/front/check"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/plan"
)

type options struct {
	root           string
	small, profile bool
	// idle is how long the device rests before a workload that has peers is timed, as it would between the requests of a service.
	idle time.Duration
}

// A run is one instance of a workload. The first error sticks, so that a workload reads as a list of steps.
type run struct {
	*compute.Instance
	spec     *ir.Spec
	compiled *compile.Result
	size     []int
	program  int
	params   []uint64
	// work is in any unit, as long as a workload and its variations agree.
	work float64
	// call, if set, replaces a run in flight as the thing to time.
	call func()
	// fetched is when a result was last read.
	fetched time.Time
	err     error
}

type result struct {
	workload
	micros, work float64
}

var (
	dimsLine = regexp.MustCompile(`(?m)^dims: .*$`)
	dimEntry = regexp.MustCompile(`(\w+): (\w+)`)
)

// load compiles the workload's spec with its first dims at size. Those that the spec fixes stay fixed unless dynamic is set.
func (w workload) load(dev *compute.Device, size []int, dynamic bool, root string) (*run, error) {
	source, err := os.ReadFile(filepath.Join(root, w.spec))
	if err != nil {
		return nil, err
	}
	if w.storage != 0 {
		source = bytes.ReplaceAll(source, []byte("type: f16"), []byte("type: "+w.storage.String()))
	}
	r := &run{size: size}
	if w.dims != nil {
		size = w.dims(size)
	}
	set, given := map[string]string{}, []int{}
	for i, dim := range dimEntry.FindAllStringSubmatch(string(dimsLine.Find(source)), len(size)) {
		name := dim[1]
		if dim[2] == "dynamic" || dynamic && name != w.fixed {
			set[name], given = "dynamic", append(given, size[i])
		} else {
			set[name] = strconv.Itoa(size[i])
		}
	}
	spec, err := check.Options{Set: set}.Load(w.spec, source)
	if err != nil {
		return nil, err
	}
	r.spec = spec
	compiled, err := compile.Spec(spec, compile.Options{NoFuse: w.noFuse})
	if err != nil {
		return nil, err
	}
	r.compiled = compiled
	sources := map[string]string{}
	for _, shader := range compiled.Shaders {
		sources[shader.Name] = shader.GLSL
	}
	compiled.Plan.Shaders = spirv.Lazy(sources)
	if w.entry != "" {
		r.program = slices.IndexFunc(compiled.Plan.Programs, func(p plan.Program) bool { return p.Name == w.entry })
	}
	r.Instance, err = compute.Load(dev, compiled.Plan, given)
	return r, err
}

// measure checks a run of a workload on fresh inputs, and then times it unless it is small.
func (w workload) measure(dev *compute.Device, opts options) (_ result, err error) {
	size, micros := w.size, 0.0
	if opts.small {
		size = w.small
	}
	r, err := w.load(dev, size, w.dynamic || opts.small && !w.program, opts.root)
	if err != nil {
		return result{}, err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	if !opts.small {
		// This builds the pipelines and records the commands, and leaves other data in every temp.
		w.prepare(r)
		r.sample(1)
	}
	verify := w.prepare(r)
	if r.fail(r.Run(context.Background(), r.program, r.params)); r.err == nil {
		verify()
	}
	if !opts.small && r.err == nil {
		micros = w.time(r, opts)
	}
	return result{w, micros, r.work}, r.err
}

// patience is how long a variation is timed before one sample after the first will do.
const patience = 1500 * time.Millisecond

// time returns the microseconds of a run, as bench/peers.py measures them.
func (w workload) time(r *run, opts options) float64 {
	runtime.GC()
	if w.hasPeers() {
		// The device has been idle since the check read its results. After the rest, only the discarded samples warm it.
		time.Sleep(opts.idle - time.Since(r.fetched))
	}
	var samples []float64
	for start := time.Now(); len(samples) < 12 && (w.hasPeers() || len(samples) < 2 || time.Since(start) < patience); {
		samples = append(samples, r.sample(w.reps))
	}
	samples = samples[min(3, len(samples)/2):]
	slices.Sort(samples)
	if opts.profile {
		times, err := compute.Profile(context.Background(), r.Instance, r.program, r.params)
		r.fail(err)
		for _, k := range times {
			fmt.Fprintf(os.Stderr, "  %-24s %4d x %v\n", k.Name, k.Launches, k.Time/time.Duration(max(k.Launches, 1)))
		}
	}
	return samples[len(samples)/2]
}

// sample returns the microseconds of each of reps runs back to back.
func (r *run) sample(reps int) float64 {
	start := time.Now()
	for range reps {
		if r.call != nil {
			r.call()
		} else {
			r.fail(r.Start(r.program, r.params))
		}
	}
	r.fail(r.Wait(context.Background()))
	return time.Since(start).Seconds() * 1e6 / float64(reps)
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

// tally returns n totals, to which add contributes for each i from 0 to count.
func tally(n, count int, add func(totals []float64, i int)) []float64 {
	var mutex sync.Mutex
	totals := make([]float64, n)
	parallel(count, func(lo, hi int) {
		// The spare capacity keeps other goroutines' totals off these cache lines.
		own := make([]float64, n, n+16)
		for i := lo; i < hi; i++ {
			add(own, i)
		}
		mutex.Lock()
		defer mutex.Unlock()
		for k, part := range own {
			totals[k] += part
		}
	})
	return totals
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

// put writes an input.
func put[T compute.Element](r *run, name string, data ...T) {
	r.fail(compute.BufferOf[T](r.Instance, name).Write(data))
}

// uniform draws an input from -scale to scale.
func (r *run) uniform(name string, scale float32) []float32 {
	return draw(r, name, func(source *rand.Rand) float32 { return (source.Float32()*2 - 1) * scale })
}

func fetch[T compute.Element](r *run, name string) []T {
	buffer := compute.BufferOf[T](r.Instance, name)
	data := make([]T, buffer.Len())
	r.fail(buffer.Read(data))
	r.fetched = time.Now()
	return data
}

// A tolerance bounds an element's error by absolute + relative * |want|.
type tolerance struct{ relative, absolute float64 }

// check compares an element of an output with its value in float64.
func (t tolerance) check(name string, at int, got, want float64) error {
	if got == want || math.Abs(got-want) <= t.absolute+t.relative*math.Abs(want) && !math.IsInf(want, 0) {
		return nil
	}
	return fmt.Errorf("%s[%d] = %v, want %v", name, at, got, want)
}

type number interface {
	uint8 | int32 | int64 | float32 | float64
}

// expectAll compares a whole output with want.
func expectAll[T number](r *run, name string, t tolerance, want ...float64) {
	expect[T](r, name, 1, t, func(int) []float64 { return want })
}

// expect compares rows of an output with what want computes in float64. It skips a row for which want returns nil.
func expect[T number](r *run, name string, rows int, t tolerance, want func(row int) []float64) {
	got := fetch[T](r, name)
	r.each(rows, func(row int) error {
		for i, w := range want(row) {
			at := row*(len(got)/rows) + i
			if err := t.check(name, at, float64(got[at]), w); err != nil {
				return err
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
