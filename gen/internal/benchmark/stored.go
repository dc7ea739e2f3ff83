package main

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/internal/sample"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/plan"
)

// A stored is the floats of a buffer in whichever type the spec gives them. Weights would take several times the memory as float32.
type stored struct {
	name string
	*tensor.Tensor
}

func (r *run) blank(name string) (stored, *compute.Buffer[byte]) {
	typ := r.spec.Buffers[slices.IndexFunc(r.spec.Buffers, func(b *ir.Buffer) bool { return b.Name == name })].Type
	buffer := compute.BytesOf(r.Instance, name)
	return stored{name, tensor.New(typ, buffer.Shape()...)}, buffer
}

// random draws an input from -scale to scale, or a quantised one from -1 to 1.
func (r *run) random(name string, scale float64) stored {
	s, buffer := r.blank(name)
	if s.Type.IsQuantised() {
		s.Data = sample.NewSource(sample.Ranges[0]).Array(s.Type, s.Len())
	} else {
		parallel(s.Len(), func(lo, hi int) {
			source := rand.New(rand.NewPCG(rand.Uint64(), 0))
			for i := lo; i < hi; i++ {
				s.Set(i, tensor.FromFloat(plan.F32, (source.Float64()*2-1)*scale))
			}
		})
	}
	r.fail(buffer.Write(s.Data))
	return s
}

// result reads an output.
func (r *run) result(name string) stored {
	s, buffer := r.blank(name)
	r.fail(buffer.Read(s.Data))
	r.fetched = time.Now()
	return s
}

func (s stored) at(i int) float64 { return tensor.Float(plan.F32, s.At(i)) }

// row returns row i of those of n elements.
func (s stored) row(i, n int) []float64 {
	return tabulate(n, func(j int) float64 { return s.at(i*n + j) })
}

// values returns all elements, for a check that reads each many times.
func (s stored) values() []float32 {
	values := make([]float32, s.Len())
	parallel(len(values), func(lo, hi int) {
		for i := lo; i < hi; i++ {
			values[i] = float32(s.at(i))
		}
	})
	return values
}

// times returns the products of x with n rows, from the row first on.
func (s stored) times(first, n int, x []float64) []float64 {
	y := make([]float64, n)
	parallel(n, func(lo, hi int) {
		for i := lo; i < hi; i++ {
			y[i] = total(len(x), func(j int) float64 { return s.at((first+i)*len(x)+j) * x[j] })
		}
	})
	return y
}

// check compares element i with a value that has yet to be rounded to the type.
func (s stored) check(i int, t tolerance, want float64) error {
	t.relative += roundoff(s.Type)
	return t.check(s.name, i, s.at(i), want)
}

// checkRow is check for the row i of those as long as want.
func (s stored) checkRow(i int, t tolerance, want []float64) error {
	for j, w := range want {
		if err := s.check(i*len(want)+j, t, w); err != nil {
			return err
		}
	}
	return nil
}

// roundoff returns the most by which storing an f32 as typ changes it, relative to its size.
func roundoff(typ plan.Type) float64 {
	switch typ {
	case plan.F16:
		return 0x1p-11
	case plan.BF16:
		return 0x1p-8
	}
	return 0
}
