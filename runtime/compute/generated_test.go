package compute_test

import (
	"cmp"
	"errors"
	"os"
	"testing"

	"github.com/kiln/kiln/internal/compat"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/pool"
)

func TestWarmTakesAGeneratedType(t *testing.T) {
	dev, err := compute.OpenNamed(cmp.Or(os.Getenv("KILN_DEVICE"), "llvmpipe"))
	if err != nil {
		t.Fatal(err)
	}
	defer dev.Close()
	m, err := compat.NewFrozen(dev, compat.FrozenDims{N: 5})
	if err != nil {
		t.Fatal(err)
	}
	ctx := t.Context()
	if err := compute.Warm(ctx, m); err != nil || compute.DeviceOf(m) != dev.Info() {
		t.Fatalf("got %v on %v", err, compute.DeviceOf(m))
	}
	dev.ResetStats()
	if err := errors.Join(m.Tally(ctx), m.Apply(ctx), m.Settle(ctx)); err != nil || dev.Stats().Pipelines != (pool.Lookups{}) {
		t.Errorf("got %v, and runs built pipelines: %+v", err, dev.Stats().Pipelines)
	}
}
