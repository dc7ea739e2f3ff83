package distribute_test

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/kiln/kiln/internal/mpitest"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/mpi"
	"github.com/kiln/kiln/runtime/sparse"
)

const replicatedSpec = head + `params: {scale: f32, shift: f32}
buffers:
  x: {type: f32, shape: [N], role: in}
  w: {type: f32, shape: [M], role: in}
  T: {type: f32, shape: [M, M], role: in, format: csr}
  total: {type: f32, shape: [M], role: state}
  later: {type: f32, shape: [M], role: in}
  y: {type: f32, shape: [M], role: out}
rules:
  add: total[k] += sum(x[i] for i) * scale + w[k] + sum(T[k, j] * w[j] for j) + shift
  copy: y = later
programs:
  run: [add]
  other: [copy]
`

// A replicator is one of three ranks that run replicatedSpec. The last is the one that strays.
type replicator struct {
	*testing.T
	*compute.Instance
	load   func(...compute.Option) *compute.Instance
	world  mpi.Comm
	strays bool
}

// either returns the second value on the rank that strays.
func either[T any](r replicator, usual, stray T) T {
	if r.strays {
		return stray
	}
	return usual
}

func (r replicator) write(name string, offset int, values ...float32) {
	r.Helper()
	report(r.T, compute.BufferOf[float32](r.Instance, name).WriteAt(values, offset))
}

func (r replicator) run(program int, shift float32) error {
	return r.Instance.Run(r.Context(), program, []uint64{0, uint64(math.Float32bits(shift))})
}

func (r replicator) differsIn(err error, what string) {
	r.Helper()
	if !errors.Is(err, compute.ErrInvalid) || !strings.Contains(err.Error(), "the ranks differ in "+what) {
		r.Errorf("rank %d got %v, want an error that names %s", r.world.Rank(), err, what)
	}
}

func (r replicator) expectTotal(want ...float32) {
	r.Helper()
	var got [2]float32
	if report(r.T, compute.BufferOf[float32](r.Instance, "total").Read(got[:])); got != [2]float32(want) {
		r.Errorf("rank %d has the total %v, want %v", r.world.Rank(), got, want)
	}
}

func TestRanksMustAgreeOnReplicatedInputs(t *testing.T) {
	p := build(t, replicatedSpec, options())
	devices := []*compute.Device{openDevice(t), openDevice(t), openDevice(t)}
	for name, test := range map[string]func(replicator){
		"a param": func(r replicator) {
			r.differsIn(r.run(0, either[float32](r, 1, 2)), "param shift")
			r.differsIn(r.Start(0, []uint64{either[uint64](r, 0, 1), 0}), "param scale")
			r.differsIn(r.run(either(r, 0, 1), 1), "the program")
			report(r.T, r.run(0, 1))
			r.expectTotal(1, 1)
		},
		"an input, until it is put right": func(r replicator) {
			r.write("w", 0, 1, either[float32](r, 2, 3))
			r.differsIn(r.run(0, 0), "buffer w")
			r.differsIn(r.run(0, 0), "buffer w")
			if r.strays {
				r.write("w", 1, 2)
			}
			report(r.T, r.run(0, 0))
			r.expectTotal(1, 2)
		},
		"state that one rank writes": func(r replicator) {
			report(r.T, r.run(0, 1))
			if r.strays {
				r.write("total", 0, 5)
			}
			r.differsIn(r.run(0, 1), "buffer total")
		},
		"one write, on either side of a run": func(r replicator) {
			r.write("total", 0, either(r, []float32{0}, nil)...)
			report(r.T, r.run(0, 1))
			r.write("total", 0, either(r, nil, []float32{0})...)
			r.differsIn(r.run(0, 1), "buffer total")
		},
		"the same contents by other writes": func(r replicator) {
			if r.strays {
				r.write("total", 1, 4)
				r.write("total", 0, 3)
				r.write("w", 0, 0, 0)
			} else {
				r.write("total", 0, 3, 4)
			}
			report(r.T, r.run(0, 1))
			r.expectTotal(4, 5)
		},
		"blocks, and what the program does not read": func(r replicator) {
			r.write("x", 0, float32(r.world.Rank()))
			r.write("y", 0, float32(r.world.Rank()))
			r.write("later", 0, float32(r.world.Rank()))
			report(r.T, r.run(0, 0))
			r.differsIn(r.run(1, 0), "buffer later")
			r.write("later", 0, 7)
			report(r.T, r.run(1, 0))
		},
		"a matrix": func(r replicator) {
			matrix := func(col int32, value float32) sparse.CSR[float32] {
				return sparse.CSR[float32]{Rows: 2, Cols: 2, Ptr: []int32{0, 1, 1}, Col: []int32{col}, Values: []float32{value}}
			}
			buffer := compute.SparseOf[float32](r.Instance, "T")
			for _, stray := range []sparse.CSR[float32]{matrix(1, 1), matrix(0, 2), {Rows: 2, Cols: 2, Ptr: []int32{0, 0, 0}}} {
				report(r.T, buffer.Write(either(r, matrix(0, 1), stray)))
				r.differsIn(r.run(0, 0), "buffer T,")
			}
			report(r.T, errors.Join(buffer.Write(matrix(0, 1)), r.run(0, 0)))
		},
		"a buffer that is written through its owner": func(r replicator) {
			w := compute.BufferOf[float32](r.load(), "w")
			report(r.T, w.Write([]float32{1, either[float32](r, 2, 3)}))
			r.Instance = r.load(compute.WithComm(r.world), compute.Share("w", w))
			r.differsIn(r.run(0, 0), "buffer w")
			report(r.T, errors.Join(w.Write([]float32{1, 2}), r.run(0, 0)))
			r.expectTotal(1, 2)
			report(r.T, w.WriteAt([]float32{either[float32](r, 2, 3)}, 0))
			r.differsIn(r.run(0, 0), "buffer w")
		},
	} {
		t.Run(name, func(t *testing.T) {
			mpitest.InProcess(len(devices), func(world mpi.Comm) {
				load := func(options ...compute.Option) *compute.Instance {
					in := must(compute.Load(devices[world.Rank()], p.plan, []int{6, 2}, options...))(t)
					t.Cleanup(func() { report(t, in.Close()) })
					return in
				}
				test(replicator{t, load(compute.WithComm(world)), load, world, world.Rank() == world.Size()-1})
			})
		})
	}
}
