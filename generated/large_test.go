package generated

import (
	"math"
	"testing"

	"github.com/kiln/kiln/runtime/compute"
)

// These run workloads at their full size on the Go loops, with inputs whose results are known.

func TestColsum(t *testing.T) {
	m, err := NewColsum(open(t, "go"))
	check(t, err)
	fill(t, m.X, func(i int) float32 { return float32(i%ColsumCols%29) + sign(i/ColsumCols) })
	check(t, m.Run(t.Context()))
	expect(t, m.Total, 0, func(j int) float64 { return float64(ColsumRows * (j % 29)) })
	expect(t, m.Squares, 0, func(j int) float64 { return float64(ColsumRows * (j%29*(j%29) + 1)) })
}

func TestStats(t *testing.T) {
	m, err := NewStats(open(t, "go"))
	check(t, err)
	fill(t, m.X, func(i int) float32 { return 1 + 2*sign(i) })
	check(t, m.Run(t.Context()))
	for b, want := range map[*compute.Buffer[float32]]float64{m.Total: StatsN, m.Squares: 5 * StatsN, m.Low: -1, m.High: 3} {
		expect(t, b, 1e-6, func(int) float64 { return want })
	}
}

func TestHistogram(t *testing.T) {
	m, err := NewHistogram(open(t, "go"))
	check(t, err)
	var want [256]float64
	fill(t, m.V, func(i int) int32 {
		want[i*i%251]++
		return int32(i * i % 251)
	})
	check(t, m.Run(t.Context()))
	expect(t, m.Hist, 0, func(bin int) float64 { return want[bin] })
}

func TestRules14(t *testing.T) {
	const period = 1 << 12
	var flags [period]int
	var counts [14]float64
	for v := range int32(period) {
		for k := range int32(14) {
			if (v*1664525+1013904223)>>(k+8)&63 == k {
				flags[v] |= 1 << k
				counts[k] += Rules14N / period
			}
		}
	}
	m, err := NewRules14(open(t, "go"))
	check(t, err)
	fill(t, m.V, func(i int) int32 { return int32(i % period) })
	check(t, m.Run(t.Context()))
	expect(t, m.Flags, 0, func(i int) float64 { return float64(flags[i%period]) })
	expect(t, m.Counts, 0, func(k int) float64 { return counts[k] })
}

func TestSoftmax(t *testing.T) {
	m, err := NewSoftmax(open(t, "go"))
	check(t, err)
	// Row i has one element, in column i, that is 8 above the others. Without its shift, exp would overflow.
	high := func(i int) bool { return i%SoftmaxCols == i/SoftmaxCols%SoftmaxCols }
	fill(t, m.X, func(i int) float32 {
		if high(i) {
			return 1008
		}
		return 1000
	})
	check(t, m.Run(t.Context()))
	e8 := math.Exp(8)
	expect(t, m.Y, 1e-5, func(i int) float64 {
		if high(i) {
			return e8 / (e8 + SoftmaxCols - 1)
		}
		return 1 / (e8 + SoftmaxCols - 1)
	})
}

func TestTranspose(t *testing.T) {
	m, err := NewTranspose(open(t, "go"))
	check(t, err)
	fill(t, m.X, func(i int) float32 { return float32(i % 5) })
	fill(t, m.Z, func(i int) float32 { return float32(i % 1000003) })
	check(t, m.Run(t.Context()))
	expect(t, m.Y, 0, func(i int) float64 { return float64(i%5 + (i%TransposeN*TransposeN+i/TransposeN)%1000003) })
}
