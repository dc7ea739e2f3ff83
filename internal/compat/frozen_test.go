package compat

import (
	"errors"
	"slices"
	"testing"

	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/half"
	"github.com/kiln/kiln/runtime/mpi"
	"github.com/kiln/kiln/runtime/sparse"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect[T compute.Element](t *testing.T, b *compute.Buffer[T], want ...T) {
	t.Helper()
	got := make([]T, b.Len())
	if must(t, b.Read(got)); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestFrozen(t *testing.T) {
	for _, device := range []string{"vulkan", "go"} {
		t.Run(device, func(t *testing.T) { use(t, device) })
		t.Run(device+" distributed", func(t *testing.T) { use(t, device, compute.WithComm(mpi.Single())) })
	}
}

func use(t *testing.T, device string, opts ...compute.Option) {
	dev, err := compute.OpenNamed(device)
	must(t, err)
	m, err := NewFrozen(dev, FrozenDims{N: 3}, opts...)
	must(t, err)
	must(t, m.Resize(FrozenDims{N: 5}))
	line, err := FrozenLineOf(m.U.Shape())
	if lo, hi := m.Block(); err != nil || line != (FrozenLine{N: m.Dims().N}) || lo != 0 || hi != 5 || FrozenCountsElements != FrozenBins {
		t.Errorf("shape %v (%v), block %d to %d", line, err, lo, hi)
	}

	must(t, m.Keys.Write([]uint8{0, 3, 3, 1, 9}))
	if fault, ok := errors.AsType[*compute.FaultError](m.Tally(t.Context())); !ok || fault.Rule != "count" {
		t.Errorf("key 9 gave %v", fault)
	}
	must(t, m.Keys.WriteAt([]uint8{0}, 4))
	must(t, m.StartTally())
	must(t, m.Wait(t.Context()))
	expect(t, m.Hist, 2, 10, 0, 2000)

	// The peak goes from 16 to 8, 6, 5 and 4.375.
	must(t, m.U.Write([]float32{16, 0, 0, 0, 0}))
	must(t, m.Settle(t.Context()))
	expect(t, m.Passes, 4)
	expect(t, m.U, 4.375, 3.5625, 2.25, 2.25, 3.5625)
	m.Params = FrozenParams{Limit: 1, Rate: 0.5}
	must(t, m.U.Write([]float32{16, 0, 0, 0, 0}))
	must(t, m.Settle(t.Context()))
	expect(t, m.U, 0, 8, 0, 0, 8)

	must(t, m.A.Write(sparse.CSR[float32]{Rows: 5, Cols: 5, Ptr: []int32{0, 2, 2, 2, 2, 3}, Col: []int32{1, 4, 1}, Values: []float32{1, 0.5, -2}}))
	must(t, m.Apply(t.Context()))
	expect(t, m.Product, half.NewF16(12.0), 0, 0, 0, half.NewF16(-16.0))
	must(t, m.Close())
	must(t, dev.Close())
}
