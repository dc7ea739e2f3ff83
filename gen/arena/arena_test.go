package arena

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func interfere(a, b Buffer) bool { return max(a.Lower, b.Lower) < min(a.Upper, b.Upper) }

func drawBuffers(t *rapid.T, most int) []Buffer {
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Buffer {
		lower := rapid.IntRange(-3, 12).Draw(t, "lower")
		return Buffer{lower, lower + rapid.IntRange(0, 6).Draw(t, "length"), rapid.Int64Range(0, 20).Draw(t, "size")}
	}), 0, most).Draw(t, "buffers")
}

// overlaps is the definition that Check must agree with.
func overlaps(buffers []Buffer, offsets []int64) bool {
	for i, a := range buffers {
		for j, b := range buffers[:i] {
			if interfere(a, b) && max(offsets[i], offsets[j]) < min(offsets[i]+a.Size, offsets[j]+b.Size) {
				return true
			}
		}
	}
	return false
}

func TestEveryMethodIsValid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		buffers := drawBuffers(t, 60)
		alignment := rapid.SampledFrom([]int64{0, 1, 3, 8}).Draw(t, "alignment")
		p, _ := newProblem(buffers, alignment)
		planned, _ := Plan(buffers, Options{Alignment: alignment, Steps: 20_000})
		colored, _ := Color(buffers, alignment)

		var peak int64
		for time := -3; time < 20; time++ {
			var live int64
			for _, b := range buffers {
				if unit := max(alignment, 1); b.Lower <= time && time < b.Upper {
					live += (b.Size + unit - 1) / unit * unit
				}
			}
			peak = max(peak, live)
		}
		for name, layout := range map[string]Layout{
			"plan": planned, "color": colored, "best fit": p.layout(p.bestFit(bySize)), "skyline": p.layout(p.skyline(byLength)),
		} {
			if err := Check(buffers, layout, alignment); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			if layout.LowerBound != peak || layout.Size < peak {
				t.Fatalf("%s: size %d and lower bound %d, but the peak is %d", name, layout.Size, layout.LowerBound, peak)
			}
		}
		if again, _ := Plan(buffers, Options{Alignment: alignment, Steps: 20_000}); !slices.Equal(again.Offsets, planned.Offsets) {
			t.Fatalf("planned %v, then %v", planned.Offsets, again.Offsets)
		}
	})
}

func TestCheckFindsExactlyTheOverlaps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		buffers := drawBuffers(t, 8)
		offsets := rapid.SliceOfN(rapid.Int64Range(0, 60), len(buffers), len(buffers)).Draw(t, "offsets")
		if err := Check(buffers, Layout{Offsets: offsets, Size: 80}, 1); (err != nil) != overlaps(buffers, offsets) {
			t.Fatalf("Check gave %v", err)
		}
	})
}

func TestRefusals(t *testing.T) {
	plan := func(opts Options, buffers ...Buffer) error {
		_, err := Plan(buffers, opts)
		return err
	}
	one := []Buffer{{0, 1, 8}}
	for want, err := range map[string]error{
		"negative size":        plan(Options{}, Buffer{0, 1, -1}),
		"before its start":     plan(Options{}, Buffer{2, 1, 1}),
		"add up":               plan(Options{}, Buffer{0, 1, math.MaxInt64 / 3}, Buffer{0, 1, math.MaxInt64 / 3}),
		"alignment -1":         plan(Options{Alignment: -1}),
		"capacity -1":          plan(Options{Capacity: -1}),
		"0 offsets":            Check(one, Layout{}, 1),
		"outside the arena":    Check(one, Layout{Offsets: []int64{1}, Size: 8}, 1),
		"not a multiple of 16": Check(one, Layout{Offsets: []int64{8}, Size: 16}, 16),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestMissedCapacityKeepsThePlan(t *testing.T) {
	buffers := []Buffer{{0, 2, 8}, {1, 3, 8}}
	layout, err := Plan(buffers, Options{Capacity: 15})
	if !errors.Is(err, ErrCapacity) || layout.Size != 16 || Check(buffers, layout, 1) != nil {
		t.Errorf("got %+v, %v", layout, err)
	}
}
