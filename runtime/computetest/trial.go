package computetest

import (
	"context"
	"errors"
	"slices"

	"github.com/kiln/kiln/internal/sample"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/plan"
)

// A trial is one run with its inputs.
type trial struct {
	plan     *plan.Plan
	program  int
	dims     []int
	given    map[string]float64 // params
	integers sample.Integers
	signed   bool
}

// run returns the bytes of the out and state buffers, by index. They are valid after a fault too.
func (tr trial) run(ctx context.Context, dev *compute.Device) (results [][]byte, err error) {
	in, err := compute.Load(dev, tr.plan, tr.dims)
	if err != nil {
		return nil, err
	}
	defer func() {
		if closeErr := in.Close(); closeErr != nil {
			err = closeErr
		}
	}()
	if err := tr.fill(in); err != nil {
		return nil, err
	}
	runErr := in.Run(ctx, tr.program, tr.params())
	if _, isFault := errors.AsType[*compute.FaultError](runErr); runErr != nil && !isFault {
		return nil, runErr
	}
	results = make([][]byte, len(tr.plan.Buffers))
	for i, b := range tr.plan.Buffers {
		if b.Role == plan.Out || b.Role == plan.State {
			buffer := compute.BytesOf(in, b.Name)
			results[i] = make([]byte, buffer.Len())
			if err := buffer.Read(results[i]); err != nil {
				return nil, err
			}
		}
	}
	return results, runErr
}

func (tr trial) fill(in *compute.Instance) error {
	source, env := sample.NewSource(tr.integers), environment(tr.plan, tr.dims)
	source.Signed = tr.signed
	var ofMatrices []int
	for _, m := range tr.plan.Sparse {
		rows, cols := int(m.Rows.Eval(env)), int(m.Cols.Eval(env))
		ptr, col, values := sample.Band(tr.plan.Buffers[m.Values].Type, rows, cols)
		if err := compute.WriteSparseBytes(in, m.Name, rows, cols, ptr, col, values); err != nil {
			return err
		}
		ofMatrices = append(ofMatrices, m.Ptr, m.Col, m.Values)
	}
	for i, b := range tr.plan.Buffers {
		if (b.Role == plan.In || b.Role == plan.State) && !slices.Contains(ofMatrices, i) {
			buffer := compute.BytesOf(in, b.Name)
			if err := buffer.Write(source.Array(b.Type, buffer.Len()/b.Type.Size()*b.Type.Block())); err != nil {
				return err
			}
		}
	}
	return nil
}

// params returns the values that are given, else the defaults, else small ones.
func (tr trial) params() []uint64 {
	values := make([]uint64, len(tr.plan.Params))
	for i, p := range tr.plan.Params {
		switch value, ok := tr.given[p.Name]; {
		case ok:
			values[i] = sample.Bits(p.Type, value)
		case p.HasDefault:
			values[i] = p.Default
		case p.Type.IsFloat():
			values[i] = sample.Bits(p.Type, 0.25)
		case tr.integers == sample.Distinct:
			values[i] = sample.Bits(p.Type, 3)
		default:
			values[i] = sample.Bits(p.Type, float64(min(3, tr.integers.Bound-1)))
		}
	}
	return values
}
