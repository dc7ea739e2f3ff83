package execute

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/mpi"
	"github.com/kiln/kiln/runtime/plan"
	"github.com/kiln/kiln/runtime/sparse"
)

// RunRanks is Run for a distributed spec, on all ranks of world. Each has the whole of the inputs
// and uses its own block of them. Rank 0 gets the whole of the outputs, and the others get none.
func RunRanks(ctx context.Context, dev *compute.Device, world mpi.Comm, p *plan.Plan, program string, in tensor.Inputs) (_ tensor.Outputs, err error) {
	s, err := Load(dev, p, tensor.Inputs{Dims: in.Dims, Params: in.Params}, compute.WithComm(world))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if err := s.WriteBlocks(in.Buffers); err != nil {
		return nil, err
	}
	if err := s.Run(ctx, program); err != nil {
		return nil, err
	}
	return s.Gather(world)
}

// WriteBlocks is Write for a distributed instance, given whole buffers.
func (s *Session) WriteBlocks(buffers map[string]*tensor.Tensor) error {
	lo, hi := s.Instance.Block()
	blocks := maps.Clone(buffers)
	for _, name := range s.plan.Distributed.Partition.Split {
		if t := buffers[name]; t != nil {
			blocks[name] = rowsOf(t, lo, hi)
		}
	}
	return s.Write(blocks)
}

func rowsOf(t *tensor.Tensor, lo, hi int) *tensor.Tensor {
	block := &tensor.Tensor{Type: t.Type, Shape: slices.Concat([]int{hi - lo}, t.Shape[1:])}
	width := tensor.Count(t.Shape[1:])
	first, end := lo*width, hi*width
	if t.IsSparse() {
		rows := sparse.CSR[struct{}]{Ptr: t.Ptr, Col: t.Col, Values: make([]struct{}, t.Len())}.Slice(lo, hi)
		block.Ptr, block.Col = rows.Ptr, rows.Col
		first, end = int(t.Ptr[lo]), int(t.Ptr[hi])
	}
	block.Data = t.Data[t.Type.Bytes(int64(first)):t.Type.Bytes(int64(end))]
	return block
}

// Gather is Outputs for a distributed instance. It returns whole buffers on rank 0, and nothing elsewhere.
func (s *Session) Gather(world mpi.Comm) (tensor.Outputs, error) {
	outputs, err := s.Outputs()
	if err := mpi.Agree(world, err); err != nil {
		return nil, err
	}
	_, end := s.Instance.Block()
	ends, err := mpi.Gather(world, binary.AppendUvarint(nil, uint64(end)))
	if err != nil {
		return nil, err
	}
	for _, t := range outputs {
		if !slices.Contains(s.plan.Distributed.Partition.Split, t.Name) {
			continue
		}
		blocks, err := mpi.Gather(world, t.Data)
		if err != nil {
			return nil, err
		}
		if world.Rank() == 0 {
			rows, _ := binary.Uvarint(ends[len(ends)-1])
			t.Shape[0], t.Data = int(rows), bytes.Join(blocks, nil)
		}
	}
	if world.Rank() > 0 {
		return nil, nil
	}
	return outputs, nil
}
