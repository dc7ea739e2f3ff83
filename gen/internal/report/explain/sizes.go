package explain

import (
	"fmt"
	"math"
	"slices"

	"github.com/kiln/kiln/runtime/plan"
)

const (
	// sampleDim stands for a dynamic dim that is not given.
	sampleDim = 1024
	// sampleParam stands for a param without a value. It empties few ranges and leaves few buffers.
	sampleParam = 1
)

// checkDims returns the error with which a run would refuse the dims. Where an assumed dim may be
// to blame, or only the size of a buffer, it returns a note instead, since the kernels are still worth seeing.
func checkDims(p *plan.Plan, env *plan.Env, assumed []string) ([]Note, error) {
	var isAssumed func(e plan.Expr) bool
	isAssumed = func(e plan.Expr) bool {
		return e.Op == plan.OpDim && slices.Contains(assumed, p.Dims[e.Value].Name) || slices.ContainsFunc(e.Args, isAssumed)
	}
	var refusals []string
	for _, r := range p.Requires {
		if r.Holds.Eval(env) != 0 {
			continue
		}
		if !isAssumed(r.Holds) {
			return nil, fmt.Errorf("%s refuses these dims: %s", p.Name, r.Message)
		}
		refusals = append(refusals, r.Message)
	}
	for _, b := range p.Buffers {
		what := "buffer " + b.Name
		if b.Stacked {
			what, b.Shape = "each slice of "+what, b.Shape[1:]
		}
		if elements(&b, env) > math.MaxInt32 {
			refusals = append(refusals, fmt.Sprintf("%s has %s elements, and a buffer holds under 2^31", what, number(elements(&b, env))))
		}
	}
	if refusals == nil {
		return nil, nil
	}
	return []Note{{Refused, "a run would refuse these dims: " + refusals[0]}}, nil
}

func elements(b *plan.Buffer, env *plan.Env) float64 {
	n := 1.0
	for i := range b.Shape {
		n *= float64(max(b.Shape[i].Eval(env), 0))
	}
	return n
}

// stateSizes lists the dims, and the params that the counts have needed.
func (r *Report) stateSizes(assumed []string) {
	r.SampleDims, r.Params = map[string]int{}, map[string]int64{}
	state := func(name string) {
		if slices.Contains(assumed, name) {
			r.Assumed = append(r.Assumed, name)
		}
	}
	for i, dim := range r.spec.Source.Dims {
		r.SampleDims[dim.Name] = int(r.env.Dims[i])
		state(dim.Name)
	}
	for i, param := range r.spec.Source.Params {
		if r.counter.Consulted[param] {
			r.Params[param.Name] = r.env.Params[i]
			state(param.Name)
		}
	}
}
