package proptest_test

import (
	"cmp"
	"os"
	"slices"
	"testing"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/testing/proptest"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/plan"
)

// RADV and others take variants that a device with all float atomics, or with the least limits, never reaches.
func TestScattersOnDeviceWithFewerFloatAtomics(t *testing.T) {
	c := &proptest.Case{
		Source: `
dims: {N: 300000}
buffers:
  bins: {type: f32, shape: [40], role: out}
rules:
  add: bins[select(k % 8 == 0, k % 37, 39)] += 0.1 for k in N
`,
		Programs: []string{"run"}, Inexact: map[string]bool{"bins": true}, Tolerance: proptest.Tolerance{Relative: 1e-4}, Unordered: true,
	}
	var err error
	if c.Want, err = c.Reference(t.Context()); err != nil {
		t.Fatal(err)
	}
	dev, err := compute.OpenNamed(cmp.Or(os.Getenv("KILN_DEVICE"), "llvmpipe") + "+poison")
	if err != nil {
		t.Fatal(err)
	}
	defer dev.Close()
	for _, lacks := range []plan.Features{plan.AtomicFloat32, plan.AtomicFloat32 | plan.SharedAtomicFloat32} {
		result, err := c.Compile(compile.Options{})
		if err != nil {
			t.Fatal(err)
		}
		kernel := &result.Plan.Kernels[0]
		kernel.Variants = slices.DeleteFunc(kernel.Variants, func(v plan.Variant) bool { return v.Needs&lacks != 0 })
		if len(kernel.Variants) < 2 {
			t.Errorf("without the features %b, only the portable variant is left", lacks)
		}
		if _, err := c.Run(t.Context(), dev, result.Plan); err != nil {
			t.Errorf("without the features %b: %v", lacks, err)
		}
	}
}
