package main

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/runtime/compute"
)

var long = flag.Bool("long", false, "also run the gradients and the variations of the models' layers, and spoil the models' inputs")

func isModel(w workload) bool {
	return slices.ContainsFunc(slices.Concat(models(), gradients()), func(m workload) bool { return m.name == w.name })
}

func TestWorkloadsAreRightAtSmallSizes(t *testing.T) {
	dev, err := compute.OpenNamed("llvmpipe+poison")
	if err != nil {
		t.Fatal(err)
	}
	for _, w := range workloads {
		// Small runs of the twelve kernels have dynamic dims anyway.
		if !w.program && strings.HasSuffix(w.name, "/dynamic") || w.noFuse || isModel(w) && (!w.hasPeers() || w.forward != "") && !*long {
			continue
		}
		t.Run(w.name, func(t *testing.T) {
			if _, err := w.measure(dev, options{root: "../../..", small: true}); err != nil {
				t.Error(err)
			}
		})
	}
	if err := dev.Close(); err != nil {
		t.Error(err)
	}
}

func TestChecksFindWrongResults(t *testing.T) {
	dev, err := compute.OpenNamed("llvmpipe")
	if err != nil {
		t.Fatal(err)
	}
	defer dev.Close()
	// One element of an input changes behind the check's back.
	spoil := map[string]func(*run){
		"gelu": nudge[float32]("bias", 1), "heat": nudge[float32]("u", 1), "matmul/gated": nudge[float32]("x", 1),
		"lbm": nudge[float32]("f", 0.01), "wave": nudge[float32]("before", 0.01), "sharpen": nudge[uint8]("image", 128),
		"kmeans": nudge[float32]("x", 0.1), "nbody": nudge[float32]("mass", 1), "compact": nudge[float32]("x", 1),
		"causal": nudge[float32]("v", 0.01), "context": nudge[float32]("q", 0.01), "groups/wide": nudge[int32]("v", 1),
		"filter": nudge[float32]("img", 0.01), "filter/gradient": nudge[float32]("img", 0.1),
		"gemm": redraw("bias"), "conv": redraw("bias"), "attention/bf16": redraw("key"), "search": redraw("query"), "llama": redraw("keys"),
		"train": nudge[float32]("x", 0.01), "conv/gradient": redraw("seed"), "attention/gradient": redraw("seed"),
		"heat/gradient": nudge[float32]("seed", 1), "conductivity": nudge[float32]("start", 1), "conductivity/gradient": nudge[float32]("k", 0.02),
		"matvec/q4_k": nudge[float32]("x", 1),
		"groupby":     func(r *run) { r.uniform("tax", 1) },
		"patterns":    func(r *run) { put(r, "length", slices.Repeat([]int32{3}, r.size[1])...) },
	}
	for name, spoil := range spoil {
		w := workloads[slices.IndexFunc(workloads, func(w workload) bool { return w.name == name })]
		if isModel(w) && !*long {
			continue
		}
		prepare := w.prepare
		w.prepare = func(r *run) func() {
			defer spoil(r)
			return prepare(r)
		}
		if _, err := w.measure(dev, options{root: "../../..", small: true}); err == nil || !strings.Contains(err.Error(), "want") {
			t.Errorf("%s with another input gave the error %v", name, err)
		}
	}
}

// redraw gives an input of any type other values.
func redraw(name string) func(*run) { return func(r *run) { r.random(name, 1) } }

// nudge adds to the first element of an input.
func nudge[T number](name string, by T) func(*run) {
	return func(r *run) {
		data := fetch[T](r, name)
		data[0] += by
		put(r, name, data...)
	}
}
