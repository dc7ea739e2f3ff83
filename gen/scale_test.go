//go:build unix

package gen

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A ruleShape makes specs of any number of rules. In its texts, # stands for a rule's number and @ for the one before.
type ruleShape struct {
	name, buffer, first, rule, last string
}

var ruleShapes = []ruleShape{
	{name: "outputs", buffer: "y#: {type: f32, shape: [N], role: out}", rule: "y# = x * # + 1"},
	{name: "chain", first: "t0 = x", rule: "t# = max(t@ * 0.5 + #, x)", last: "y = t@"},
	{name: "flags", rule: "flags[i] |= 1 << (# % 32) if v[i] % 1009 == #; counts[@] += 1 for i in N if v[i] % 1009 == #"},
	{name: "reductions", buffer: "c#: {type: i32, role: out}", rule: "c# = count(x > #)"},
}

func (s ruleShape) spec(rules int) []byte {
	var buffers, steps strings.Builder
	line := func(to *strings.Builder, prefix, text string, n int) {
		if text != "" {
			strings.NewReplacer("#", fmt.Sprint(n), "@", fmt.Sprint(n-1)).WriteString(to, "  "+prefix+text+"\n")
		}
	}
	line(&steps, "first: ", s.first, 0)
	for n := 1; n <= rules; n++ {
		line(&buffers, "", s.buffer, n)
		line(&steps, "r#: ", s.rule, n)
	}
	line(&steps, "last: ", s.last, rules+1)
	return fmt.Appendf(nil, `dims: {N: dynamic}
buffers:
  x: {type: f32, shape: [N], role: in}
  v: {type: i32, shape: [N], role: in}
  y: {type: f32, shape: [N], role: state}
  flags: {type: u32, shape: [N], role: state}
  counts: {type: i32, shape: [%d], role: state}
%srules:
%s`, rules, &buffers, &steps)
}

// BenchmarkRules generates specs of many rules from nothing, glslang included.
func BenchmarkRules(b *testing.B) {
	for _, shape := range ruleShapes {
		for _, rules := range []int{100, 1000} {
			b.Run(fmt.Sprint(shape.name, "/", rules), func(b *testing.B) { measure(b, Spec{"rules.yaml", shape.spec(rules)}) })
		}
	}
}

// BenchmarkGrowth explains the specs of each family at three sizes.
func BenchmarkGrowth(b *testing.B) {
	for _, f := range families {
		for _, n := range []int{f.size, 2 * f.size, 4 * f.size} {
			b.Run(fmt.Sprint(f.name, "/", n), func(b *testing.B) {
				source := f.spec(n)
				measureWork(b, func() error { return explainSpec(source) })
			})
		}
	}
}

// measure generates spec. It also reports the CPU time of glslang.
func measure(b *testing.B, spec Spec) {
	children := cpuTime(syscall.RUSAGE_CHILDREN)
	var outputs []Output
	measureWork(b, func() (err error) {
		outputs, err = Generate(b.Context(), []Spec{spec}, Options{Package: "p"})
		return err
	})
	b.ReportMetric((cpuTime(syscall.RUSAGE_CHILDREN)-children).Seconds()/float64(b.N), "glslang-cpu-s/op")
	// Beside the Go file, each shader has its GLSL and its SPIR-V.
	b.ReportMetric(float64(len(outputs[0].Files)/2), "shaders")
}

// measureWork runs the benchmark's loop, and reports kiln's CPU time and peak memory.
func measureWork(b *testing.B, work func() error) {
	debug.FreeOSMemory()
	stop, peak := make(chan struct{}), make(chan uint64)
	go func() { peak <- watchMemory(stop) }()
	own := cpuTime(syscall.RUSAGE_SELF)
	var err error
	for err == nil && b.Loop() {
		err = work()
	}
	close(stop)
	b.ReportMetric(float64(<-peak)/(1<<20), "peak-MiB")
	if err != nil {
		b.Fatal(err)
	}
	b.ReportMetric((cpuTime(syscall.RUSAGE_SELF)-own).Seconds()/float64(b.N), "kiln-cpu-s/op")
}

func cpuTime(who int) time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(who, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// watchMemory returns the most memory that the Go runtime held before stop closed.
func watchMemory(stop <-chan struct{}) (peak uint64) {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	for tick := time.Tick(10 * time.Millisecond); ; {
		metrics.Read(samples)
		peak = max(peak, samples[0].Value.Uint64()-samples[1].Value.Uint64())
		select {
		case <-stop:
			return peak
		case <-tick:
		}
	}
}

// BenchmarkSpecs generates each shipped spec from nothing.
func BenchmarkSpecs(b *testing.B) {
	paths, err := filepath.Glob("../spec/*.yaml")
	if len(paths) == 0 {
		b.Fatal("found no specs: ", err)
	}
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			b.Fatal(err)
		}
		b.Run(filepath.Base(path), func(b *testing.B) { measure(b, Spec{path, source}) })
	}
}
