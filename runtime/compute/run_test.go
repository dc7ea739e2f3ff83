package compute

import (
	"context"
	"errors"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kiln/kiln/runtime/plan"
)

func TestRun(t *testing.T) {
	onDevices(t, func(t *testing.T, dev *Device) {
		// These sizes take the empty, the riding and the staged paths, and several goroutines.
		for _, n := range []int{0, 1, 1001, 300_001} {
			m := newModel(t, dev, n)
			expect(t, m.y, make([]int32, n)...)
			must(t, m.x.Write(ramp(n, 1, 1)))
			for _, p := range []int32{3, -2, 0} {
				must(t, m.Run(t.Context(), scale, params(p, 0)))
				expect(t, m.y, ramp(n, p, p)...)
				must(t, m.Run(t.Context(), twoStages, params(p, 0)))
			}
			expect(t, m.u, ramp(n, 1, 1)...)
			must(t, m.Run(t.Context(), fillAndCopy, params(0, 0)))
			expect(t, m.u, ramp(n, 7, 0)...)
			expect(t, m.y, ramp(n, 1, 1)...)
			must(t, m.Close())
		}
	})
}

func TestRunsInFlightKeepTheirParamsAndInputs(t *testing.T) {
	onDevices(t, func(t *testing.T, dev *Device) {
		const n = 3000 // The mailbox fills several times.
		m, sum := newModel(t, dev, n), int32(0)
		for i := range int32(100) {
			must(t, m.x.Write(ramp(n, i, 0)))
			must(t, m.Start(twoStages, params(i+1, 0)))
			if sum += i * (i + 1); i == 70 {
				expect(t, m.u, ramp(n, sum, 0)...)
			}
		}
		for range 3 * 32 { // past the ring of submissions
			must(t, m.Start(twoStages, params(1, 0)))
			sum += 99
		}
		must(t, m.Wait(t.Context()))
		expect(t, m.u, ramp(n, sum, 0)...)
	})
}

func TestFaults(t *testing.T) {
	onDevices(t, func(t *testing.T, dev *Device) {
		m := newModel(t, dev, 3)
		must(t, m.x.Write([]int32{2, 3, 0}))
		err := m.Run(t.Context(), gather, params(0, 0))
		if fault, ok := errors.AsType[*FaultError](err); !ok || *fault != (FaultError{plan.BadRead, "lookup", "table"}) {
			t.Fatalf("got %v, want a bad read", err)
		}
		if text := err.Error(); !strings.Contains(text, "rule lookup") || !strings.Contains(text, "buffer table") {
			t.Errorf("%q does not name the rule and the buffer", text)
		}
		expect(t, m.y, 30, 0, 10)

		// A fault outlasts later runs in flight and refused ones, and is reported once.
		must(t, m.x.Write([]int32{-1, 0, 0}))
		must(t, m.Start(gather, params(0, 0)))
		must(t, m.x.Write([]int32{0, 1, 2}))
		must(t, m.Start(gather, params(0, 0)))
		refused(t, m.Run(t.Context(), gather, nil), ErrInvalid)
		if fault, ok := errors.AsType[*FaultError](m.Wait(t.Context())); !ok || fault.Rule != "later" {
			t.Fatalf("got %v, want the fault of the first run", fault)
		}
		must(t, m.Wait(t.Context()))
		must(t, m.Run(t.Context(), twoGathers, params(0, 0)))
		expect(t, m.u, 10, 20, 30)
	})
}

func rotated(u []int32) []int32 {
	u = append(slices.Clone(u[1:]), u[0])
	for i := range u {
		u[i]++
	}
	return u
}

func TestLoops(t *testing.T) {
	onDevices(t, func(t *testing.T, dev *Device) {
		m := newModel(t, dev, 5)
		for _, c := range []struct{ limit, count int32 }{
			{9, -1}, {9, 0}, {9, 1}, {0, 5}, {9, 4}, {4, 7}, {5, 7}, {9, 8}, {17, 50}, {18, 50}, {40, math.MaxInt32}, {1000, 21}, {1000, 22},
		} {
			for _, program := range []int{rotateUntil, rotateWhile, guardedUntil} {
				want := []int32{0, -1, 0, -1, 1}
				must(t, m.u.Write(want))
				for pass := int32(0); pass < c.count && (pass == 0 && program != rotateWhile || want[0] < c.limit); pass++ {
					want = rotated(want)
				}
				must(t, m.Run(t.Context(), program, params(c.limit, c.count)))
				if got := contents(t, m.u); !slices.Equal(got, want) {
					t.Errorf("program %d, %+v: got %v, want %v", program, c, got, want)
				}
			}
		}
	})
}

func TestLongLoopsReplayAFewSegments(t *testing.T) {
	onDevices(t, func(t *testing.T, dev *Device) {
		m := newModel(t, dev, 2)
		const passes = 3001
		must(t, m.u.Write([]int32{0, 5}))
		must(t, m.Run(t.Context(), rotate, params(0, passes)))
		expect(t, m.u, passes+5, passes)
		if c := dev.Stats().Commands; c.Misses > 3 || c.Hits < 3 {
			t.Errorf("the loop took %+v, want short segments that repeat", c)
		}
	})
}

func TestNestedLoops(t *testing.T) {
	onDevices(t, func(t *testing.T, dev *Device) {
		m := newModel(t, dev, 3)
		for _, c := range [][2]int32{{3, 4}, {2, 300}, {3, 0}} {
			want := []int32{1, 20, 300}
			must(t, m.u.Write(want))
			for outer := range c[0] {
				for i := range want {
					want[i] += 1000*outer*c[1] + c[1]*(c[1]-1)/2
				}
				want = rotated(want)
			}
			must(t, m.Run(t.Context(), nested, params(c[0], c[1])))
			expect(t, m.u, want...)
		}
	})
}

func TestCancel(t *testing.T) {
	onDevices(t, func(t *testing.T, dev *Device) {
		m := newModel(t, dev, 4)
		for _, program := range []int{rotate, guardedUntil, rotateUntil, spin} {
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
			if err := m.Run(ctx, program, params(math.MaxInt32, math.MaxInt32)); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("program %d: got %v, want the context's error", program, err)
			}
			cancel()
			must(t, m.u.Write([]int32{1, 2, 3, 4}))
			if err := m.Run(ctx, rotate, params(0, 1)); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("got %v from a context that had ended", err)
			}
			must(t, m.Run(t.Context(), rotate, params(0, 1)))
			expect(t, m.u, 3, 4, 5, 2)
		}
	})
}

func TestVariantChoice(t *testing.T) {
	p := testPlan()
	n := plan.Leaf(plan.OpDim, 0)
	k := kernel("constants", "x *y p", n, nil, "y[i] = i == 0 ? constant : i == 1 ? int(gl_WorkGroupSize.x) : i == 2 ? capsLoops : subgroupSize;", nil)
	variant := func(id int64, change func(*plan.Variant)) plan.Variant {
		v := k.Variants[0]
		v.Constants = []plan.Expr{plan.Const(id)}
		change(&v)
		return v
	}
	k.Variants = []plan.Variant{
		variant(0, func(v *plan.Variant) { v.Shader, v.Unless = "never read", plan.Const(1) }),
		variant(1, func(v *plan.Variant) { v.Needs, v.Unless = plan.Subgroups, plan.Apply(plan.OpLess, plan.Const(4), n) }),
		variant(2, func(v *plan.Variant) { v.Invocations = plan.Const(256) }),
		variant(3, func(v *plan.Variant) { v.SharedBytes = plan.Const(16<<10 + 1) }),
		variant(4, func(v *plan.Variant) { v.Needs = plan.Float64 }),
		variant(5, func(v *plan.Variant) { v.Invocations = plan.Leaf(plan.OpMaxInvocations, 0) }),
	}
	p.Kernels[kScale] = k
	for _, c := range []struct {
		switches         string
		n                int
		variant, members int32
	}{{"", 4, 1, 64}, {"", 5, 2, 256}, {"+minimal+wide", 4, 4, 64}, {"+minimal", 4, 5, 128}} {
		dev := open(t, validated()+c.switches)
		m := wrap(load(t, dev, p, []int{c.n}))
		must(t, m.Run(t.Context(), scale, params(0, 0)))
		want := []int32{c.variant, c.members, 0, int32(dev.backend.Info().SubgroupSize)}
		if strings.HasPrefix(dev.Info().Name, "llvmpipe") {
			want[2] = 1
		}
		if got := contents(t, m.y)[:4]; !slices.Equal(got, want) {
			t.Errorf("%+v: got %v, want %v", c, got, want)
		}
	}
}

func TestMoreWorkgroupsThanOneAxisHolds(t *testing.T) {
	const n = 65535*64 + 1000
	m := newModel(t, open(t, validated()+"+minimal"), n)
	must(t, m.x.Write(ramp(n, 0, 1)))
	must(t, m.Run(t.Context(), twoStages, params(2, 0)))
	expect(t, m.u, ramp(n, 0, 2)...)
}

// The validation layer is only worth its silence if it can speak.
func TestValidationFindsAMissingBarrier(t *testing.T) {
	p := testPlan()
	p.Programs[twoStages].Steps = []plan.Step{plan.Fill{Buffer: bufT}, plan.Copy{From: bufT, To: bufU}}
	m := wrap(load(t, open(t, "llvmpipe+validate"), p, []int{4}))
	if err := m.Run(t.Context(), twoStages, params(1, 0)); err == nil || !regexp.MustCompile("READ.AFTER.WRITE").MatchString(err.Error()) {
		t.Errorf("got %v, want a hazard", err)
	}
}

func TestPoison(t *testing.T) {
	p := testPlan()
	p.Programs[twoStages].Steps = p.Programs[twoStages].Steps[2:] // reads the temp without writing it
	for _, name := range []string{"go", validated()} {
		m := wrap(load(t, open(t, name+"+poison"), p, []int{2}))
		must(t, m.Run(t.Context(), twoStages, params(1, 0)))
		if got := contents(t, m.u)[1]; !math.IsNaN(float64(math.Float32frombits(uint32(got)))) {
			t.Errorf("%s: the arena holds %#x, want NaN", name, got)
		}
	}
}

func TestProfile(t *testing.T) {
	onDevices(t, func(t *testing.T, dev *Device) {
		const n = 1 << 14
		m := newModel(t, dev, n)
		expect(t, m.u, make([]int32, n)...) // The copy that brings u along must not be listed.
		times, err := Profile(t.Context(), m.Instance, rotate, params(0, 3))
		must(t, err)
		expect(t, m.u, ramp(n, 3, 0)...)
		for i := range times {
			if times[i].Time <= 0 || times[i].Time > time.Minute {
				t.Errorf("implausible time: %+v", times[i])
			}
			times[i].Time = 0
		}
		want := []KernelTime{{Name: "rotate", Kernel: kRotate, Launches: 3, Bytes: 3 * 8 * n}, {Name: "(copy)", Kernel: -1, Launches: 1, Bytes: 8 * n}}
		if !slices.Equal(times, want) {
			t.Errorf("got %+v, want %+v", times, want)
		}
	})
}

func TestCopyBandwidth(t *testing.T) {
	rate, err := CopyBandwidth(t.Context(), open(t, validated()))
	must(t, err)
	if rate < 1e6 || rate > 1e14 {
		t.Errorf("implausible rate: %g bytes a second", rate)
	}
}
