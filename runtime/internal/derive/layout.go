// Package derive works out what a plan needs at given dims on a given device: sizes, offsets, variants and grids.
// It is pure, and knows no addresses.
package derive

import (
	"fmt"
	"math"
	"strings"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/plan"
)

// A Layout is a plan at one binding of its dims. Only its kernels ever change, each to its Next.
type Layout struct {
	Dims       []int64
	Buffers    []Extent
	ArenaBytes int64
	Kernels    []Kernel
}

// An Extent is the size of a buffer, and for a temp its place in the arena.
type Extent struct {
	Shape         []int64
	Bytes, Offset int64
}

// Padded returns the size of the buffer's binding.
func (e *Extent) Padded() int64 { return RoundUp(max(e.Bytes, 1), plan.Padding) }

// RoundUp rounds n up to a multiple of unit.
func RoundUp(n, unit int64) int64 { return (n + unit - 1) / unit * unit }

// Env returns the leaves that depend on the device alone.
func Env(device *backend.Info) plan.Env {
	env := plan.Env{
		MaxInvocations: device.MaxInvocations, MaxShared: device.SharedBytes, Matrices: device.Matrices,
		// What is bound whole must lie in the first part of memory that has several, as it may after shrinking.
		MaxBinding: min(device.BindingBytes, device.AllocationBytes/4),
	}
	if device.Features&plan.Subgroups != 0 {
		env.SubgroupSize = device.SubgroupSize
	}
	return env
}

// New returns the layout of p, or says why the dims are refused. It keeps dims.
func New(p *plan.Plan, dims []int64, device *backend.Info) (*Layout, error) {
	l := &Layout{Dims: dims, Buffers: make([]Extent, len(p.Buffers)), Kernels: make([]Kernel, len(p.Kernels))}
	if err := l.fill(p, device); err != nil {
		return nil, fmt.Errorf("%s%s: %w", p.Name, describeDims(p, dims), err)
	}
	return l, nil
}

// uses reports whether a device has a use for what is only for one back end.
func uses(device *backend.Info, only plan.Backend) bool {
	return only == plan.AnyBackend || (only == plan.GoBackend) == (device.Kind == backend.Go)
}

// Steps returns those that a device takes for a program, at the dims of env.
func Steps(program *plan.Program, env *plan.Env, device *backend.Info) []plan.Step {
	if device.Kind != backend.Go {
		return program.VulkanSteps(env)
	} else if program.GoSteps != nil {
		return program.GoSteps
	}
	return program.Steps
}

func describeDims(p *plan.Plan, dims []int64) string {
	var parts []string
	for i, dim := range p.Dims {
		if !dim.Hidden {
			parts = append(parts, fmt.Sprintf("%s=%d", dim.Name, dims[i]))
		}
	}
	if parts == nil {
		return ""
	}
	return " with " + strings.Join(parts, ", ")
}

func (l *Layout) fill(p *plan.Plan, device *backend.Info) error {
	env := Env(device)
	env.Dims = l.Dims
	for i, value := range l.Dims {
		if value < 0 {
			return fmt.Errorf("%w: dim %s is negative", backend.ErrInvalid, p.Dims[i].Name)
		}
		if value > math.MaxInt32 {
			return fmt.Errorf("dim %s is %w: the limit is %d", p.Dims[i].Name, backend.ErrTooLarge, math.MaxInt32)
		}
	}
	for i := range p.Requires {
		if r := &p.Requires[i]; r.Holds.Eval(&env) == 0 {
			return fmt.Errorf("%w: %s", backend.ErrInvalid, r.Message)
		}
	}
	for i := range p.Buffers {
		if !uses(device, p.Buffers[i].Only) {
			continue
		}
		if err := l.place(&l.Buffers[i], &p.Buffers[i], &env, device); err != nil {
			return err
		}
	}
	for i := range p.Kernels {
		if !uses(device, p.Kernels[i].Only) {
			continue
		}
		if err := l.Kernels[i].fill(&p.Kernels[i], &env, device); err != nil {
			return err
		}
	}
	return nil
}

func (l *Layout) place(e *Extent, b *plan.Buffer, env *plan.Env, device *backend.Info) error {
	e.Shape = make([]int64, len(b.Shape))
	for axis := range b.Shape {
		e.Shape[axis] = max(b.Shape[axis].Eval(env), 0)
	}
	if err := e.size(b, device); err != nil && b.Stacked {
		return e.sizeStack(b, device)
	} else if err != nil {
		return err
	}
	if b.Role == plan.Temp {
		e.Offset = b.Offset
		for _, i := range b.Above {
			e.Offset = max(e.Offset, l.Buffers[i].Offset+l.Buffers[i].Padded())
		}
		e.Offset = RoundUp(e.Offset, plan.Alignment)
		l.ArenaBytes = max(l.ArenaBytes, e.Offset+e.Padded())
	}
	return nil
}

// size sets the bytes of a buffer, or says why it cannot be bound whole.
func (e *Extent) size(b *plan.Buffer, device *backend.Info) error {
	elements := countElements(e.Shape)
	if elements > math.MaxInt32 {
		return fmt.Errorf("buffer %s is %w: it has shape %v, and a buffer holds under 2^31 elements", b.Name, backend.ErrTooLarge, e.Shape)
	}
	e.Bytes = b.Type.Bytes(elements)
	if e.Padded() > device.BindingBytes {
		return fmt.Errorf("buffer %s is %w: it takes %d bytes, and %s binds at most %d", b.Name, backend.ErrTooLarge, e.Bytes, device.Name, device.BindingBytes)
	}
	return nil
}

// countElements saturates at 2^31.
func countElements(shape []int64) int64 {
	const limit = math.MaxInt32 + 1
	elements := int64(1)
	for _, extent := range shape {
		elements = min(elements*min(extent, limit), limit)
	}
	return elements
}
