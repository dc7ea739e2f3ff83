package datafile

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/data/tensor"
)

// Assume is Partial for a caller that needs only sizes. Dims of which the inputs say nothing get the value dim,
// and params with neither a value nor a default get the bits param. Assumed has their names. The loader keeps these values.
func (l *Loader) Assume(dim int, param uint64) (in tensor.Inputs, assumed []string, err error) {
	equations := l.equations()
	for _, d := range l.userDims() {
		_, given := l.dims[d.Name]
		constrained := slices.ContainsFunc(equations, func(eq equation) bool { return slices.Contains(unknown(eq.extents, nil), d) })
		if !given && !constrained {
			l.dims[d.Name], assumed = dim, append(assumed, d.Name)
		}
	}
	for _, p := range l.spec.Params {
		if _, given := l.params[p]; !given && !p.HasDefault {
			l.params[p], assumed = param, append(assumed, p.Name)
		}
	}
	in, err = l.Partial()
	return in, assumed, err
}
