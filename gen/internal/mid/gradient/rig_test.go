package gradient_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/front/check"
	"github.com/kiln/kiln/gen/internal/interp"
	"github.com/kiln/kiln/gen/internal/ir"
)

// A sample is a spec in which the state x starts as given, and the out g has its shape. The param n is 3.
type sample struct {
	x []float64
	// rules is statements, or the lines of the section if there is a program.
	rules, program string
}

func (s sample) load() (*ir.Spec, error) {
	rules, programs := "main: |\n    "+s.rules, ""
	if s.program != "" {
		rules, programs = strings.ReplaceAll(s.rules, "\n", "\n  "), "programs: {run: "+s.program+"}"
	}
	return check.Load("test.yaml", fmt.Appendf(nil, `imports: [nn]
dims: {N: %d}
params: {n: {type: i32, default: 3}, rate: {type: f64, default: 2}}
buffers:
  x: {type: f64, shape: [N], role: state}
  g: {type: f64, shape: [N], role: out}
  y: {type: f64, shape: [N], boundary: zero}
  h: {type: f64, shape: [40, N]}
  total: {type: f64}
funcs:
  halve(v): |
    for k in 100 while v > 1 { v = v / 2 }
    v
rules:
  %s
%s
`, len(s.x), rules, programs))
}

// gradient returns g after a run of the reference.
func (s sample) gradient(t *testing.T) ([]float64, error) {
	spec, err := s.load()
	if err != nil {
		return nil, err
	}
	x := tensor.New(spec.Buffers[0].Type, len(s.x))
	for i, v := range s.x {
		x.Set(i, spec.Exprs.Float(x.Type, v).Bits)
	}
	in := tensor.Inputs{Params: []uint64{spec.Params[0].Default, spec.Params[1].Default}, Buffers: map[string]*tensor.Tensor{"x": x}}
	outputs, err := interp.Run(t.Context(), spec, "run", in)
	if err != nil {
		return nil, err
	}
	g := make([]float64, len(s.x))
	for i := range g {
		g[i] = tensor.Float(x.Type, outputs[1].Tensor.At(i))
	}
	return g, nil
}
