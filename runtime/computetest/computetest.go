// Package computetest compares a spec's Vulkan kernels with its Go loops. The test that "kiln generate -test" writes calls it:
//
//	func TestNormKiln(t *testing.T) {
//		computetest.Compare(t, normPlan(), computetest.Options{})
//	}
package computetest

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/plan"
)

// Options has what [Compare] cannot learn from a plan.
type Options struct {
	// Scatters names the programs that assign through subscripts read from buffers.
	// Where two points hit one element either value is right, so their inputs must not repeat a subscript.
	Scatters []string
	// Dims has values for dynamic dims, by name. The others are searched for.
	Dims map[string]int
	// Params has values for params, by name, in place of their defaults. A bool is 0 or 1.
	Params map[string]float64
	// Precision says for f64 buffers, by name, whether they are computed in plan.F64 throughout or partly in plan.F32,
	// which sets their tolerance. The default is F64 unless the plan has a buffer or a param of a narrower float type.
	Precision map[string]plan.Type
}

// Compare runs each program of p, as a subtest, on Vulkan and on the Go loops with the same seeded inputs. Integers must
// be equal, and floats equal up to rounding. The Vulkan device is the one that KILN_DEVICE names, else the best,
// lavapipe included; without one the test fails. So it does if no dims and inputs are found on which a program runs without a fault.
func Compare(t *testing.T, p *plan.Plan, opts Options) {
	if err := opts.check(p); err != nil {
		t.Fatal(err)
	}
	name := os.Getenv("KILN_DEVICE")
	if base, _, _ := strings.Cut(name, "+"); base == "" || base == "go" {
		name = "vulkan"
	}
	c := comparison{[2]*compute.Device{open(t, name), open(t, "go")}, p, opts}
	candidates, err := searchDims(p, opts.Dims)
	if err != nil {
		t.Fatalf("%v\n%s", err, advice)
	}
	for index, program := range p.Programs {
		t.Run(program.Name, func(t *testing.T) {
			dims, err := c.program(t.Context(), index, candidates)
			if err != nil {
				t.Fatal(err)
			}
			t.Log("compared" + describeDims(p, dims))
		})
	}
}

const advice = "Give dims and params that suit the spec: kiln generate -test SPEC NAME=VALUE..."

func (o Options) check(p *plan.Plan) error {
	for name := range o.Dims {
		if !slices.Contains(p.Dims, plan.Dim{Name: name}) {
			return fmt.Errorf("the spec has no dynamic dim %s", name)
		}
	}
	for name := range o.Params {
		if !slices.ContainsFunc(p.Params, func(p plan.Param) bool { return p.Name == name }) {
			return fmt.Errorf("the spec has no param %s", name)
		}
	}
	return nil
}

func open(t *testing.T, name string) *compute.Device {
	dev, err := compute.OpenNamed(name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := dev.Close(); err != nil {
			t.Error(err)
		}
	})
	return dev
}
