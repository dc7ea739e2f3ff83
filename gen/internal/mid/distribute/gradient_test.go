package distribute_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/kiln/kiln/gen/internal/data/execute"
	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/interp"
	"github.com/kiln/kiln/gen/internal/testing/specgen"
	"github.com/kiln/kiln/internal/mpitest"
	"github.com/kiln/kiln/runtime/mpi"
	"github.com/kiln/kiln/runtime/plan"
)

const classifier = `
imports: [nn]
dims: {Batch: dynamic, In: 5, Hidden: 8, Classes: 4, Steps: 12}
distribute: Batch
buffers:
  x:      {type: f32, shape: [Batch, In], role: in}
  label:  {type: i32, shape: [Batch], role: in}
  w:      {type: f32, shape: [Hidden, In], role: state}
  b:      {type: f32, shape: [Hidden], role: state}
  v:      {type: f32, shape: [Classes, Hidden], role: state}
  losses: {type: f32, shape: [Steps], role: out}
rules:
  start: |
    w, b, v = w / 8, b / 8, v / 8
    mw, vw, mb, vb, mv, vv = 0 * w, 0 * w, 0 * b, 0 * b, 0 * v, 0 * v
  learn: |
    loss = nn.cross_entropy(nn.linear(nn.silu(nn.linear(x, w, b)), v, 0), label)
    losses[step] = loss
    dw, db, dv = grad(loss, w, b, v)
    nn.adam(w, dw, mw, vw, step + 1, 0.02)
    nn.adam(b, db, mb, vb, step + 1, 0.02)
    nn.adam(v, dv, mv, vv, step + 1, 0.02)
programs:
  run: [start, {repeat: Steps, as: step, steps: [learn]}]
`

func TestTrainingUnderMPI(t *testing.T) {
	if !mpitest.IsRank() {
		t.Setenv(shadersVariable, t.TempDir())
	}
	mpitest.Run(t, []mpitest.Job{{Launcher: mpitest.OpenMPI, Ranks: 3}}, func(t *testing.T, world mpi.Comm) {
		dev, p := openDevice(t), build(t, classifier, options())
		p.useShaders(shaderCache{filepath.Join(os.Getenv(shadersVariable), "classifier"), p.plan.Shaders})
		// Uneven blocks, and an empty one.
		for _, rows := range []int{37, 2} {
			in := p.inputs(rows)
			got := must(execute.RunRanks(t.Context(), dev, world, p.plan, "run", in))(t)
			if world.Rank() > 0 {
				continue
			}
			if err := differ(got, must(execute.Run(t.Context(), dev, p.plan, "run", in))(t), 1e-5); err != nil {
				t.Errorf("%d rows: %v", rows, err)
			}
			losses := got.Get("losses")
			if first, last := tensor.Float(plan.F32, losses.At(0)), tensor.Float(plan.F32, losses.At(losses.Len()-1)); !(last < 0.9*first) {
				t.Errorf("%d rows: the loss goes from %v to %v", rows, first, last)
			}
		}
	})
}

// plate has more passes than lie between two checkpoints, and a reach that differs on each side.
const plate = `
buffers:
  start:  {type: f32, shape: [N, M], role: in}
  rate:   {type: f32, shape: [M], role: in}
  u:      {type: f32, shape: [N, M], boundary: %s}
  dstart: {type: f32, shape: [N, M], role: out}
  drate:  {type: f32, shape: [M], role: out}
rules:
  begin: u = start / 4
  step: u[i, j] += (rate[j] + 5) / 128 * (u[i-1, j] + u[i+2, j] * u[i+1, j-1] - 2 * u[i, j])
  judge: |
    loss = sum(u * u)
    dstart, drate = grad(loss, start, rate)
programs:
  run: [begin, {repeat: 19, steps: [step]}, judge]
`

const convolution = `
buffers:
  x:  {type: f32, shape: [N, M], role: in, boundary: zero}
  w:  {type: f32, shape: [5, 3], role: in}
  dx: {type: f32, shape: [N, M], role: out}
  dw: {type: f32, shape: [5, 3], role: out}
rules:
  r: |
    y[i, j] = sum(x[i+a-2, j+b-1] * w[a, b] for a, b) for i in N, j in M
    loss = sum(y * y) / 64
    dx, dw = grad(loss, x, w)
`

const batchOfImages = `
imports: [nn]
buffers:
  x:  {type: f32, shape: [N, 2, 6, 6], role: in}
  w:  {type: f32, shape: [3, 2, 3, 3], role: in}
  dx: {type: f32, shape: [N, 2, 6, 6], role: out}
  dw: {type: f32, shape: [3, 2, 3, 3], role: out}
rules:
  r: |
    loss = sum(nn.max_pool2d(nn.conv2d(x, w, 1, 1), 2))
    dx, dw = grad(loss, x, w)
`

const embedding = `
buffers:
  token:  {type: i32, shape: [N], role: in}
  scale:  {type: f32, shape: [N], role: in}
  table:  {type: f32, shape: [4, M], role: in}
  dtable: {type: f32, shape: [4, M], role: out}
  dscale: {type: f32, shape: [N], role: out}
rules:
  r: |
    loss = sum(pow(table[token[i], j] * scale[i], 2) for i, j)
    dtable, dscale = grad(loss, table, scale)
`

// peak has a winner that one rank alone holds, and a replicated buffer with the split dim as its second axis.
const peak = `
buffers:
  x:  {type: f32, shape: [N, M], role: in}
  w:  {type: f32, shape: [M, N], role: in}
  dx: {type: f32, shape: [N, M], role: out}
  dw: {type: f32, shape: [M, N], role: out}
rules:
  r: |
    y[j, i] = pow(sum(w[k, i] * w[j, i] for k), 2)
    loss = max(max(x), -9) + sum(y)
    dx, dw = grad(loss, x, w)
`

var gradients = flag.Bool("gradients", false, "also check listed and random gradients against the interpreter")

func skipWithoutGradients(t *testing.T) {
	if !*gradients {
		t.Skip("it takes a minute, and runs with -gradients")
	}
}

func TestRandomGradients(t *testing.T) {
	skipWithoutGradients(t)
	checkRandom(t, specgen.GenerateGradient, *seeds/8, true)
}

func TestGradientsMatchTheInterpreter(t *testing.T) {
	skipWithoutGradients(t)
	sources := map[string]string{"convolution": convolution, "images": batchOfImages, "embedding": embedding, "peak": peak}
	for _, boundary := range []string{"zero", "clamp", "wrap", "mirror", "0.5"} {
		sources["plate_"+boundary] = fmt.Sprintf(plate, boundary)
	}
	dev := openDevice(t)
	for name, source := range sources {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := build(t, head+source, options())
			// Uneven blocks; and thin ones, with fewer rows than a reflection reaches.
			for _, layout := range []struct{ rows, ranks int }{{11, 3}, {2, 3}} {
				in := p.inputs(layout.rows, 4)
				want := must(interp.Run(t.Context(), p.spec, "run", in))(t)
				mpitest.InProcess(layout.ranks, func(world mpi.Comm) {
					got, err := execute.RunRanks(t.Context(), dev, world, p.plan, "run", in)
					if err == nil && world.Rank() == 0 {
						err = differ(got, want, 1e-4)
					}
					if err != nil {
						t.Errorf("%d rows, rank %d of %d: %v", layout.rows, world.Rank(), layout.ranks, err)
					}
				})
			}
		})
	}
}
