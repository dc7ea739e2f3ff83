package interp

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A machine is the state of one run.
type machine struct {
	spec     *ir.Spec
	ctx      context.Context
	dims     Dims
	params   map[*ir.Param]uint64
	passes   map[*ir.Pass]*uint64
	vars     map[*ir.Var]*uint64
	buffers  map[*ir.Buffer]*tensor.Tensor
	matrices map[*ir.Buffer]*matrix
	// epoch changes whenever buffers or pass numbers may have, which makes remembered values stale.
	epoch uint64
	ticks uint32
	// inBackward is set while a rule of a backward pass is compiled.
	inBackward bool
	err        error
}

func newMachine(ctx context.Context, spec *ir.Spec, in tensor.Inputs, assigned map[*ir.Buffer]bool) (*machine, error) {
	m := &machine{
		ctx:      ctx,
		spec:     spec,
		dims:     BindDims(spec, in.Dims),
		params:   map[*ir.Param]uint64{},
		passes:   map[*ir.Pass]*uint64{},
		vars:     map[*ir.Var]*uint64{},
		buffers:  map[*ir.Buffer]*tensor.Tensor{},
		matrices: map[*ir.Buffer]*matrix{},
		err:      ctx.Err(),
	}
	if len(in.Params) != len(spec.Params) {
		return nil, fmt.Errorf("got %d params, want %d", len(in.Params), len(spec.Params))
	}
	for i, p := range spec.Params {
		m.params[p] = in.Params[i]
	}
	for _, d := range spec.Dims {
		if extent, ok := m.dims[d]; !d.Hidden && (!ok || extent < 0 || extent > math.MaxInt32) {
			return nil, fmt.Errorf("dim %s needs a value from 0 to 2^31-1", d.Name)
		}
	}
	for _, requirement := range spec.Requires {
		if m.dims.Eval(requirement.Holds) == 0 {
			return nil, errors.New(requirement.Message)
		}
	}
	for _, b := range spec.Buffers {
		given := in.Buffers[b.Name]
		if given == nil || b.Role == plan.Temp || b.Role == plan.Table || b.Role == plan.Out && assigned[b] {
			continue
		}
		if err := m.adopt(b, given); err != nil {
			return nil, fmt.Errorf("buffer %s: %w", b.Name, err)
		}
	}
	return m, nil
}

// adopt makes given the first contents of b.
func (m *machine) adopt(b *ir.Buffer, given *tensor.Tensor) error {
	if shape := Shape(b, m.dims); given.Type != b.Type || !slices.Equal(given.Shape, shape) {
		return fmt.Errorf("got %v of shape %v, want %v of shape %v", given.Type, given.Shape, b.Type, shape)
	}
	if given.IsSparse() != (b.Entries != nil) {
		return errors.New("the data and the spec disagree on format: csr")
	}
	switch {
	case given.IsSparse():
		if err := given.ValidateSparse(); err != nil {
			return err
		}
		m.matrices[b] = newMatrix(given)
	case b.Role == plan.In:
		m.buffers[b] = given
	default:
		copy(m.storage(b).Data, given.Data)
	}
	return nil
}

// storage returns the contents of a dense buffer. A run pays only for the buffers that it mentions.
func (m *machine) storage(b *ir.Buffer) *tensor.Tensor {
	if t := m.buffers[b]; t != nil {
		return t
	}
	shape := Shape(b, m.dims)
	if tensor.Count(shape) > math.MaxInt32 && !m.fitsAsStack(b, shape) {
		m.fail(fmt.Errorf("buffer %s of shape %v is past the limit of 2^31-1 elements", b.Name, shape))
		clear(shape)
	}
	t := tensor.New(b.Type, shape...)
	for i, element := range b.Data {
		t.Set(i, element)
	}
	m.buffers[b] = t
	return t
}

// fitsAsStack reports whether the limit on elements applies to each slice of b, and they keep to it.
func (m *machine) fitsAsStack(b *ir.Buffer, shape []int) bool {
	// The reference holds all of it in memory, and Go cannot recover from a request that is far too large.
	const most = 1 << 35
	return m.spec.Stacks()[b] && tensor.Count(shape[1:]) <= math.MaxInt32 && int64(tensor.Count(shape)) <= most
}

// fail keeps the first error of the run.
func (m *machine) fail(err error) {
	if m.err == nil {
		m.err = err
	}
}

// running reports whether loops should go on. Now and then it looks for cancellation.
func (m *machine) running() bool {
	if m.ticks++; m.ticks%(1<<16) == 0 {
		m.fail(m.ctx.Err())
	}
	return m.err == nil
}

// cell returns the place that holds the current value of key.
func cell[K comparable](cells map[K]*uint64, key K) *uint64 {
	if cells[key] == nil {
		cells[key] = new(uint64)
	}
	return cells[key]
}
