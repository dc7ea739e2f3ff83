package proptest

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/data/datafile"
	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/runtime/plan"
)

// A Tolerance lets a finite float differ from want by Absolute + Relative*|want|.
// Even the zero Tolerance equates all NaNs, and both zeros.
type Tolerance struct{ Relative, Absolute float64 }

func (tol Tolerance) equal(typ plan.Type, got, want uint64) bool {
	if !typ.IsFloat() {
		return got == want
	}
	x, y := tensor.Float(typ, got), tensor.Float(typ, want)
	if math.IsNaN(y) || math.IsInf(y, 0) {
		return x == y || math.IsNaN(x) && math.IsNaN(y)
	}
	return math.Abs(x-y) <= tol.Absolute+tol.Relative*math.Abs(y)
}

// fourierTolerance returns the tolerance of each element of a transform along the last axis, whose rows have the given parts.
// A transform of length n errs by a few roundings for each factor of 2 in n, relative to the norm of the row and not to the element.
func fourierTolerance(part, other *tensor.Tensor) func(element int) Tolerance {
	n, epsilon := part.Shape[len(part.Shape)-1], 0x1p-23
	if part.Type == plan.F64 {
		epsilon = 0x1p-52
	}
	norms := make([]float64, part.Len()/max(n, 1))
	for i := range part.Len() {
		norms[i/n] = math.Hypot(norms[i/n], math.Hypot(tensor.Float(part.Type, part.At(i)), tensor.Float(other.Type, other.At(i))))
	}
	relative := epsilon * (6 + math.Log2(float64(n)))
	return func(element int) Tolerance { return Tolerance{Absolute: relative * norms[element/n]} }
}

// tolerance returns the tolerance of each element of a buffer that c wants.
func (c *Case) tolerance(want tensor.Named) func(element int) Tolerance {
	if name, ok := c.Spectra[want.Name]; ok {
		return fourierTolerance(want.Tensor, cmp.Or(c.Want.Get(name), want.Tensor))
	}
	tol, own := c.Tolerances[want.Name]
	if !own && c.Inexact[want.Name] {
		tol = c.Tolerance
	}
	return func(int) Tolerance { return tol }
}

// compare describes how got differs from want.
func compare(got *tensor.Tensor, want tensor.Named, tolerance func(element int) Tolerance) error {
	if got == nil {
		return fmt.Errorf("%s is missing", want.Name)
	}
	if got.Type != want.Type || !slices.Equal(got.Shape, want.Shape) {
		return fmt.Errorf("%s is %v%v, want %v%v", want.Name, got.Type, got.Shape, want.Type, want.Shape)
	}
	var examples []string
	wrong := 0
	for i := range want.Len() {
		if tolerance(i).equal(want.Type, got.At(i), want.At(i)) {
			continue
		}
		if wrong++; wrong <= 3 {
			examples = append(examples, fmt.Sprintf("%s%v = %s, want %s", want.Name, subscripts(want.Shape, i),
				datafile.AppendScalar(nil, got.Type, got.At(i)), datafile.AppendScalar(nil, want.Type, want.At(i))))
		}
	}
	if wrong > 0 {
		return fmt.Errorf("%d of %d elements differ: %s", wrong, want.Len(), strings.Join(examples, "; "))
	}
	return nil
}

func subscripts(shape []int, offset int) []int {
	at := make([]int, len(shape))
	for axis, extent := range slices.Backward(shape) {
		at[axis], offset = offset%extent, offset/extent
	}
	return at
}

// Judge describes how the result of running c differs from what c wants.
func (c *Case) Judge(got tensor.Outputs, err error) error {
	if c.Error != nil {
		if err == nil || slices.ContainsFunc(c.Error, func(word string) bool { return !strings.Contains(err.Error(), word) }) {
			return fmt.Errorf("got the error %v, want one with %q", err, c.Error)
		}
		return nil
	}
	if err != nil {
		return err
	}
	for _, want := range c.Want {
		if err := compare(got.Get(want.Name), want, c.tolerance(want)); err != nil {
			return err
		}
	}
	return nil
}
