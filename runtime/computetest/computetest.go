// Package computetest compares a spec's Vulkan kernels with its Go loops. The test that "kiln generate -test" writes calls it:
//
//	func TestNormKiln(t *testing.T) {
//		computetest.Compare(t, normPlan(), computetest.Options{})
//	}
package computetest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/internal/sample"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/plan"
)

// Options has what [Compare] cannot learn from a plan.
type Options struct {
	// Scatters names the programs that assign through subscripts read from buffers.
	// Where two points hit one element either value is right, so their inputs must not repeat a subscript.
	Scatters []string
}

// Compare runs each program of p, as a subtest, on Vulkan and on the Go loops with the same seeded inputs. Integers must
// be equal, and floats equal up to rounding. The Vulkan device is the one that KILN_DEVICE names, else the best,
// lavapipe included; without one the test fails. A program for which no valid inputs are found is skipped, saying why.
func Compare(t *testing.T, p *plan.Plan, opts Options) {
	name := os.Getenv("KILN_DEVICE")
	if base, _, _ := strings.Cut(name, "+"); base == "" || base == "go" {
		name = "vulkan"
	}
	devices := [2]*compute.Device{open(t, name), open(t, "go")}
	dims, ok := chooseDims(p)
	if !ok {
		t.Skip("found no dims that meet the spec's conditions")
	}
	for index, program := range p.Programs {
		t.Run(program.Name, func(t *testing.T) {
			var fault *compute.FaultError
			for _, bound := range sample.Integers {
				err := compare(t.Context(), devices, trial{p, index, dims, bound, false})
				if err == nil {
					err = compare(t.Context(), devices, trial{p, index, dims, bound, true})
				}
				switch {
				case err == nil:
					return
				case !errors.As(err, &fault):
					t.Fatalf("with dims %v: %v", dims, err)
				case slices.Contains(opts.Scatters, program.Name):
					t.Skipf("distinct integers do not suit this program, and others could collide: %v", fault)
				}
			}
			t.Skipf("no seeded inputs suit this program: %v", fault)
		})
	}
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

// compare returns a *compute.FaultError only if the inputs are to blame.
func compare(ctx context.Context, devices [2]*compute.Device, tr trial) error {
	vulkan, vulkanErr := tr.run(ctx, devices[0])
	loops, loopsErr := tr.run(ctx, devices[1])
	// A fault that reaches no result need not be reported, so one device may be silent about it.
	for i, err := range []error{vulkanErr, loopsErr} {
		if _, isFault := errors.AsType[*compute.FaultError](err); err != nil && !isFault {
			return fmt.Errorf("on %s: %w", devices[i].Info().Name, err)
		}
	}
	if vulkanErr != nil && loopsErr != nil {
		return loopsErr
	}
	for i, b := range tr.plan.Buffers {
		if err := differ(b.Type, vulkan[i], loops[i]); err != nil {
			return fmt.Errorf("buffer %s on %s and on the Go loops: %w", b.Name, devices[0].Info().Name, err)
		}
	}
	return nil
}
