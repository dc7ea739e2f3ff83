package compute

import (
	"context"
	"slices"
	"time"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/plan"
)

// KernelTime sums the launches of one kernel in a run. Fills and copies have the names "(fill)" and "(copy)".
type KernelTime struct {
	Name string
	// Kernel is the index of the kernel in the plan, or -1. On Vulkan, Variant is that of the variant that ran.
	Kernel, Variant int
	Launches        int
	Time            time.Duration
	// Bytes counts each bound buffer once a launch. It is the traffic of a kernel that passes over each once.
	Bytes int64
}

type profile struct {
	kernels []KernelTime
	// keys has the kernel of each entry, since kernels of one rule share a name.
	keys []*plan.Kernel
}

var fills, copies = &plan.Kernel{Name: "(fill)"}, &plan.Kernel{Name: "(copy)"}

// Profile is Instance.Run with each launch run alone and timed by the device's clock. Kernels come in order of first launch.
func Profile(ctx context.Context, in *Instance, program int, params []uint64) ([]KernelTime, error) {
	if err := in.enter(ctx); err != nil {
		return nil, err
	}
	defer in.leave()
	in.profile = new(profile)
	defer func() { in.profile = nil }()
	if err := in.run(program, params); err != nil {
		return nil, err
	}
	for k := range in.plan.Kernels {
		if i := slices.Index(in.profile.keys, &in.plan.Kernels[k]); i >= 0 {
			in.profile.kernels[i].Kernel, in.profile.kernels[i].Variant = k, in.binding.Kernels[k].Variant
		}
	}
	return in.profile.kernels, nil
}

// time runs a segment for Profile.
func (in *Instance) time(ctx context.Context, ops []backend.Op) error {
	if err := in.drain(ctx); err != nil || len(ops) == 0 {
		return err
	}
	times, err := in.queue.Time(ctx, ops)
	if err != nil {
		return err
	}
	for i, op := range ops {
		switch {
		case op.Kind == backend.Dispatch:
			in.profile.add(op.Launch.Kernel, times[i], op.Bindings...)
		case op.Kind == backend.Fill:
			in.profile.add(fills, times[i], op.To)
		case op.Kind == backend.Copy && !slices.ContainsFunc(in.slots, func(s slot) bool { return s.mirror.Memory == op.To.Memory }):
			in.profile.add(copies, times[i], op.From, op.To)
		}
	}
	return nil
}

func (p *profile) add(kernel *plan.Kernel, t time.Duration, regions ...backend.Region) {
	i := slices.Index(p.keys, kernel)
	if i < 0 {
		i, p.keys, p.kernels = len(p.keys), append(p.keys, kernel), append(p.kernels, KernelTime{Name: kernel.Name, Kernel: -1})
	}
	k := &p.kernels[i]
	k.Launches++
	k.Time += t
	for _, r := range regions {
		k.Bytes += r.Size
	}
}

// CopyBandwidth measures the bytes a second, read plus written, at which the device copies within its own memory.
// It is the best of a few copies of 256 MiB, or 64 MiB without a discrete GPU.
func CopyBandwidth(ctx context.Context, dev *Device) (float64, error) {
	size := int64(64 << 20)
	if dev.Info().Kind == DiscreteGPU {
		size = min(256<<20, dev.backend.Info().BindingBytes)
	}
	shape := []plan.Expr{plan.Const(size)}
	in, err := Load(dev, &plan.Plan{
		Version:  plan.Version1,
		Name:     "CopyBandwidth",
		Buffers:  []plan.Buffer{{Name: "from", Type: plan.U8, Role: plan.In, Shape: shape}, {Name: "to", Type: plan.U8, Role: plan.Out, Shape: shape}},
		Programs: []plan.Program{{Steps: []plan.Step{plan.Copy{From: 0, To: 1}}}},
	}, nil)
	if err != nil {
		return 0, err
	}
	defer in.Close()
	best := 0.0
	for range 5 {
		times, err := Profile(ctx, in, 0, nil)
		if err != nil {
			return 0, err
		}
		best = max(best, float64(times[0].Bytes)/times[0].Time.Seconds())
	}
	return best, nil
}
