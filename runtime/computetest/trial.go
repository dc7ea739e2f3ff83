package computetest

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/kiln/kiln/internal/sample"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/plan"
)

// A trial is one run with its inputs.
type trial struct {
	plan    *plan.Plan
	program int
	dims    []int
	bound   int // of integers
	signed  bool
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
	source, env := sample.NewSource(tr.bound), environment(tr.plan, tr.dims)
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
			if err := buffer.Write(source.Array(b.Type, buffer.Len()/b.Type.Size())); err != nil {
				return err
			}
		}
	}
	return nil
}

// params returns the defaults, and small values for params without one.
func (tr trial) params() []uint64 {
	values := make([]uint64, len(tr.plan.Params))
	for i, p := range tr.plan.Params {
		switch {
		case p.HasDefault:
			values[i] = p.Default
		case p.Type.IsFloat():
			values[i] = sample.Bits(p.Type, 0.25)
		case tr.bound == sample.Distinct:
			values[i] = sample.Bits(p.Type, 3)
		default:
			values[i] = sample.Bits(p.Type, float64(min(3, tr.bound-1)))
		}
	}
	return values
}

func environment(p *plan.Plan, dims []int) *plan.Env {
	env := &plan.Env{Dims: make([]int64, len(p.Dims))}
	for i, n := range dims {
		env.Dims[i] = int64(n)
	}
	return env
}

// maxGrowth bounds the elements that the choice of dims adds to the buffers.
const maxGrowth = 1 << 18

// chooseDims draws dims that meet the spec's conditions, from ever smaller ranges until the buffers are small enough.
func chooseDims(p *plan.Plan) (dims []int, ok bool) {
	n := 0
	for n < len(p.Dims) && !p.Dims[n].Hidden {
		n++
	}
	random, least := rand.New(rand.NewPCG(1, 1)), elements(p, environment(p, slices.Repeat([]int{1}, n)))
	for _, scale := range []int{256, 128, 64, 32, 16, 8, 4, 2, 1, 4096} {
		for try := range 1000 {
			drawn := make([]int, n)
			for i := range drawn {
				// The later tries have equal dims, or dims of any proportions.
				switch {
				case try%2 == 1 && i > 0:
					drawn[i] = drawn[0]
				case try < 500:
					drawn[i] = scale + random.IntN(scale)
				default:
					drawn[i] = 1 + random.IntN(2*scale)
				}
			}
			env := environment(p, drawn)
			if slices.ContainsFunc(p.Requires, func(r plan.Requirement) bool { return r.Holds.Eval(env) == 0 }) {
				continue
			}
			if size := elements(p, env); size <= least+maxGrowth {
				return drawn, true
			} else if !ok || size < elements(p, environment(p, dims)) {
				dims, ok = drawn, true
			}
			break
		}
	}
	return dims, ok
}

func elements(p *plan.Plan, env *plan.Env) (sum float64) {
	for _, b := range p.Buffers {
		product := 1.0
		for i := range b.Shape {
			product *= float64(max(b.Shape[i].Eval(env), 0))
		}
		sum += product
	}
	return sum
}
