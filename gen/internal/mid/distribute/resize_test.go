package distribute_test

import (
	"errors"
	"testing"

	"github.com/kiln/kiln/gen/internal/data/execute"
	"github.com/kiln/kiln/internal/mpitest"
	"github.com/kiln/kiln/runtime/mpi"
)

const overlapSpec = `
buffers:
  square: {type: f32, shape: [N, N], role: in, format: csr}
  wide: {type: f32, shape: [N, M], role: in, format: csr}
  bytes: {type: u8, shape: [N, M, 3], role: state}
  pairs: {type: i16, shape: [N, N], role: state}
  table: {type: f16, shape: [M, M], role: state}
  blocks: {type: q4_0, shape: [N, 32*M], role: in}
  values: {type: f32, shape: [N, 32*M], role: out}
  x: {type: f32, shape: [N], role: state}
  y: {type: f32, shape: [N], role: out}
  z: {type: f32, shape: [M], role: out}
rules:
  read: values = blocks
  down: z[k] = sum(wide[i, k] * f32(i + 1) for i)
  apply: y[i] = sum(square[i, j] * (x[j] + 1) for j) + sum(wide[i, k] * f32(k + 1) for k)
`

// Several ranks keep what one keeps, on every axis and in matrices, whether or not the blocks change.
func TestResizeKeepsTheOverlap(t *testing.T) {
	dev, all := openDevice(t), map[string]program{"overlap": build(t, head+overlapSpec, options())}
	mpitest.InProcess(3, func(world mpi.Comm) {
		r, in := rank{t, world, dev, all}, all["overlap"].inputs(17, 7)
		shared, alone := r.load("overlap", in, world), r.load("overlap", in, mpi.Single())
		for _, dims := range [][]int{{17, 9}, {30, 6}, {30, 5}, {13, 8}, {9, 3}, {2, 4}, {0, 4}, {5, 4}} {
			for _, s := range []*execute.Session{shared, alone} {
				report(t, errors.Join(s.Instance.Resize(dims), s.Run(t.Context(), "run")))
			}
			if got := must(shared.Gather(world))(t); world.Rank() == 0 {
				if err := differ(got, must(alone.Outputs())(t), 0); err != nil {
					t.Errorf("at %v: %v", dims, err)
				}
			}
		}
		report(t, shared.Close())
	})
}
