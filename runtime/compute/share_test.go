package compute

import (
	"sync"
	"testing"

	"github.com/kiln/kiln/runtime/plan"
)

func TestShare(t *testing.T) {
	onDevices(t, func(t *testing.T, dev *Device) {
		first := newModel(t, dev, 3)
		second := newModel(t, dev, 3, Share("x", first.y))
		expect(t, second.x, 0, 0, 0)
		pipeline := func(n int) {
			t.Helper()
			must(t, first.x.Write(ramp(n, 1, 1)))
			must(t, first.Start(scale, params(2, 0)))
			must(t, second.Run(t.Context(), scale, params(5, 0)))
			expect(t, second.y, ramp(n, 10, 10)...)
		}
		pipeline(3)

		refused(t, second.Resize([]int{5000}), ErrInvalid, "owner first")
		must(t, first.Resize([]int{5000}))
		refused(t, second.Run(t.Context(), scale, params(5, 0)), ErrInvalid, "[3]", "[5000]")
		refused(t, second.x.Read(make([]int32, 3)), ErrInvalid, "[5000]")
		must(t, second.Resize([]int{5000}))
		expect(t, second.x, append([]int32{2, 4, 6}, make([]int32, 4997)...)...)
		pipeline(5000)

		// The storage moves while the borrower keeps its dims, and so its recorded commands.
		must(t, first.Resize([]int{90_000}))
		must(t, first.Resize([]int{5000}))
		pipeline(5000)

		must(t, second.x.Write(ramp(5000, 9, 0)))
		expect(t, first.y, ramp(5000, 9, 0)...)
		must(t, first.Close())
		must(t, second.Run(t.Context(), scale, params(2, 0)))
		expect(t, second.y, ramp(5000, 18, 0)...)
	})
}

func TestShareRefusals(t *testing.T) {
	dev := open(t, "go")
	owner, closed := newModel(t, dev, 3), newModel(t, dev, 3)
	must(t, closed.Close())
	floats := BufferOf[float32](load(t, dev, storagePlan(plan.F32), []int{3, 1}), "m")
	for want, opts := range map[string][]Option{
		"cannot be the same storage": {Share("x", owner.y), Share("y", owner.y)},
		"shared twice":               {Share("x", owner.y), Share("x", owner.u)},
		"another device":             {Share("x", newModel(t, open(t, "go"), 3).x)},
		"holds f32, not i32":         {Share("x", floats)},
		"has shape [4]":              {Share("x", newModel(t, dev, 4).x)},
		`buffer "z"`:                 {Share("z", owner.x)},
		"is nil":                     {Share[int32]("x", nil)},
	} {
		_, err := Load(dev, testPlan(), []int{3}, opts...)
		refused(t, err, ErrInvalid, want)
	}
	_, err := Load(dev, testPlan(), []int{3}, Share("x", closed.x))
	refused(t, err, ErrClosed)

	p := testPlan()
	p.Buffers[bufU].Role = plan.In
	load(t, dev, p, []int{3}, Share("x", owner.x), Share("u", owner.x))
}

func TestSharedStateTakesRunsInTurn(t *testing.T) {
	onDevices(t, func(t *testing.T, dev *Device) {
		const n, users, runs = 100, 4, 25
		owner := newModel(t, dev, n)
		must(t, owner.x.Write(ramp(n, 0, 1)))
		var all sync.WaitGroup
		for range users {
			all.Go(func() {
				in, err := Load(dev, testPlan(), []int{n}, Share("u", owner.u), Share("x", owner.x))
				for i := 0; i < runs && err == nil; i++ {
					err = in.Start(twoStages, params(1, 0))
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		all.Wait()
		expect(t, owner.u, ramp(n, 0, users*runs)...)
	})
}
