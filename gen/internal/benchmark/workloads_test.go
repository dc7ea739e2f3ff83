package main

import (
	"strings"
	"testing"

	"github.com/kiln/kiln/runtime/compute"
)

func TestWorkloadsAreRightAtSmallSizes(t *testing.T) {
	dev, err := compute.OpenNamed("llvmpipe+poison")
	if err != nil {
		t.Fatal(err)
	}
	for _, w := range workloads {
		// Small runs have dynamic dims anyway.
		if strings.HasSuffix(w.name, "/dynamic") || w.noFuse {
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

func TestACheckFindsAWrongResult(t *testing.T) {
	dev, err := compute.OpenNamed("llvmpipe")
	if err != nil {
		t.Fatal(err)
	}
	defer dev.Close()
	w := workloads[0]
	w.prepare = func(r *run) func() {
		verify := gelu(r)
		r.uniform("bias", 1)
		return verify
	}
	if _, err := w.measure(dev, options{root: "../../..", small: true}); err == nil || !strings.Contains(err.Error(), "want") {
		t.Errorf("a run with other inputs gave the error %v", err)
	}
}
