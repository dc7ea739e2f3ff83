package compute

import (
	"context"
	"errors"

	"github.com/kiln/kiln/runtime/internal/backend"
)

// Generated is a pointer to a type that kiln generated from a spec, or an *Instance.
type Generated interface {
	Wait(ctx context.Context) error
}

// A probe makes Instance.Wait name its instance and return. That reaches the instance
// inside a generated type, with no method that could clash with a spec's names.
type probe struct {
	context.Context
	found *Instance
}

// instanceOf returns nil if m wraps no instance.
func instanceOf(m Generated) *Instance {
	p := &probe{Context: context.Background()}
	if m != nil {
		_ = m.Wait(p)
	}
	return p.found
}

// Warm builds the pipelines that the programs of m need at its current dims, so that no run has to. It runs nothing and
// changes no buffer. The pipelines serve all instances on the device. If ctx ends first, Warm may be called again.
func Warm(ctx context.Context, m Generated) error {
	in := instanceOf(m)
	if in == nil {
		return invalid("Warm takes a type that kiln generated, not %T", m)
	}
	if err := in.enter(ctx); err != nil {
		return err
	}
	defer in.leave()
	if err := in.ctx.Err(); err != nil {
		return err
	}
	for program := range in.programs {
		if err := in.build(program); err != nil {
			return err
		}
	}
	// Copies may be a kernel too, and even a program without any brings its results back with one.
	return in.queue.Build(in.ctx, backend.Op{Kind: backend.Copy})
}

// build readies the kernels of a program at the current dims. It comes before the
// first step, so that a failure leaves the buffers alone and the Go loops can take over.
func (in *Instance) build(program int) error {
	b := in.binding
	if b.built[program] || in.engine.direct() {
		return nil
	}
	for k, launched := range usageOf(in.plan, in.plan.Programs[program].VulkanSteps(&in.env)).launches {
		if !launched {
			continue
		}
		err := in.buildKernel(k)
		if in.mayFallBack(err) && !errors.Is(err, ErrOutOfMemory) && in.lookUpAt(&in.spare, b.Dims).refusal == nil {
			b.refusal = err
			return in.fallBack(err)
		} else if err != nil {
			return err
		}
	}
	b.built[program] = true
	return nil
}

// buildKernel settles on the first variant of kernel k, from the chosen one on, that the driver can build.
func (in *Instance) buildKernel(k int) error {
	var failures error
	for kernel, ok := in.binding.Kernels[k], true; ok; kernel, ok = kernel.Next(&in.env, in.engine.backend.Info()) {
		var err error
		if !kernel.Idle {
			err = in.queue.Build(in.ctx, backend.Op{
				Kind:     backend.Dispatch,
				Launch:   kernel.Launch(&in.env, make([]int64, len(kernel.Varying))),
				Bindings: make([]backend.Region, len(in.plan.Kernels[k].Writes)),
			})
		}
		switch {
		case err == nil:
			in.binding.Kernels[k] = kernel
			return nil
		case !errors.Is(err, ErrUnsupported) && !errors.Is(err, ErrOutOfMemory): // Some compilers report any failure as the latter.
			return err
		}
		failures = errors.Join(failures, err)
	}
	return failures
}
