package work

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/runtime/plan"
)

// entriesPerRow is assumed for a csr matrix that is not given. It is that of seeded data.
const entriesPerRow = 5

// Sizes is all that is known before a run.
type Sizes struct {
	// Env has every dim and param, and the device's limits.
	plan.Env
	// Scalars has, by name, the values of in buffers that hold one integer.
	Scalars map[string]int64
}

// SizesOf returns the sizes of a run of p, which is not distributed, on a typical GPU.
func SizesOf(p *plan.Plan, in tensor.Inputs) Sizes {
	s := Sizes{plan.Env{Dims: make([]int64, len(p.Dims)), SubgroupSize: 32, MaxInvocations: 1024, MaxShared: 48 << 10}, map[string]int64{}}
	for i, dim := range in.Dims {
		s.Dims[i] = int64(dim)
	}
	for i, param := range p.Params {
		s.Params = append(s.Params, tensor.Int(param.Type, in.Params[i]))
	}
	for _, m := range p.Sparse {
		s.Dims[m.Entries] = max(m.Rows.Eval(&s.Env), 0) * min(max(m.Cols.Eval(&s.Env), 0), entriesPerRow)
		if t := in.Buffers[m.Name]; t != nil {
			s.Dims[m.Entries] = int64(t.Len())
		}
	}
	for _, b := range p.Buffers {
		if t := in.Buffers[b.Name]; t != nil && b.Role == plan.In && len(b.Shape) == 0 && b.Type.IsInteger() {
			s.Scalars[b.Name] = tensor.Int(b.Type, t.At(0))
		}
	}
	return s
}

// A host evaluates the host expressions of steps inside some loops.
type host struct {
	*Counter
	around  []*layout.Loop
	env     plan.Env
	planned map[*ir.Expr]*plan.Expr
}

func (c *Counter) newHost(around []*layout.Loop) *host {
	return &host{c, around, c.sizes.Env, map[*ir.Expr]*plan.Expr{}}
}

func (h *host) eval(e *ir.Expr) float64 {
	if v, ok := e.Int(); ok {
		return float64(v)
	}
	if h.planned[e] == nil {
		planned := layout.HostExpr(h.spec, h.around, e)
		h.planned[e] = &planned
		h.consult(planned)
	}
	return float64(h.planned[e].Eval(&h.env))
}

func (h *host) consult(e plan.Expr) {
	if e.Op == plan.OpParam {
		h.Consulted[h.spec.Source.Params[e.Value]] = true
	}
	for _, arg := range e.Args {
		h.consult(arg)
	}
}

// elements returns the size of a buffer.
func (h *host) elements(b *ir.Buffer) float64 {
	n := 1.0
	for _, extent := range b.Shape {
		n *= max(h.eval(extent), 0)
	}
	return n
}

// scalar returns the value of a load, if it was given.
func (h *host) scalar(load *ir.Expr) (value float64, ok bool) {
	v, ok := h.sizes.Scalars[load.Buffer.Name]
	return float64(v), ok && load.Buffer.Role == plan.In && slices.Contains(h.spec.Homes, load.Buffer)
}
