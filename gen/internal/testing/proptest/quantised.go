package proptest

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/interp"
	"github.com/kiln/kiln/internal/sample"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/plan"
)

// A QuantisedCase reads buffers of one quantised type.
type QuantisedCase struct {
	Type plan.Type
	// Blocks is the length of a row, which is a dynamic dim if Dynamic is set.
	Blocks  int
	Dynamic bool
	// Statements are separated by semicolons. Those that assign an out buffer named exact must match the reference bit for bit.
	Name, Statements string
}

const quantisedBuffers = `
  w: {type: W, shape: [M, K], role: in}
  v: {type: W, shape: [M, K], role: in}
  stack: {type: W, shape: [3, M, K], role: in}
  edged: {type: W, shape: [M, K], role: in, boundary: [wrap, 7]}
  zeroed: {type: W, shape: [M, K], role: in, boundary: zero}
  special: {type: W, shape: [M, K], role: in}
  other: {type: q8_0, shape: [M, K], role: in}
  heads: {type: f32, shape: [2, K/2], role: in}
  line: {type: W, shape: [K], role: in}
  x: {type: f32, shape: [K], role: in}
  few: {type: f32, shape: [3, K], role: in}
  many: {type: f32, shape: [17, K], role: in}
  at: {type: u8, shape: [M], role: in}
  exact: {type: f32, shape: [M, K], role: out}
  y: {type: f32, shape: [M], role: out}
  z: {type: f32, shape: [K], role: out}
  ys: {type: f32, shape: [3, M], role: out}
  table: {type: f32, shape: [17, M], role: out}
`

// QuantisedCases returns the usual ways to read each type, in rows of whole words and in rows that start anywhere.
// Unless all is set, only the first two have each type, and the others take the types in turn.
func QuantisedCases(all bool) (cases []QuantisedCase) {
	const usual = 2
	uses := [][2]string{
		{"copy", "exact = special"},
		{"matvec", "y[i] = sum(w[i, k] * x[k] for k)"},
		{"stacked", "y[i] = sum(stack[layer, i, k] * x[k] for k) + stack[2, i, 5]"},
		{"gated", "s = x * rsqrt(mean(x * x)); y[i] = tanh(sum(w[i, k] * s[k] for k)) * sum(v[i, k] * s[k] for k)"},
		{"few", "ys[t, i] = sum(few[t, k] * w[i, k] for k)"},
		{"product", "table[t, i] = sum(f16(many[t, k]) * f16(w[i, k]) for k)"},
		{"columns", "z[k] = sum(w[i, k] for i)"},
		{"gather", "exact[i, k] = w[i32(at[i]) % M, (7*k + i32(at[i])) % K]"},
		{"edges", "t = w * 2; exact[i, k] = max(edged[i-1, k-3], edged[i+1, k+2], select(k > 0, t[i, k-1], 0), t[i, min(k+1, K-1)])"},
		{"part", "y[i] = sum(w[i, k] * x[k] for k if k < 19 + i) + sum(v[i, k+3] for k in 40 if k+3 < K) + max(w[i, k] for k)"},
		{"zeros", "exact[i, k] = select(k < 9, zeroed[i-1, k], zeroed[i, k+5]); y[i] = sum(zeroed[i+1, k] * x[k] for k)"},
		{"heads", "y[i] += sum(w[i, h*(K/2) + d] * heads[h, d] for h, d)"},
		{"mixed", "y[i] = sum((w[i, k] - other[i, k]) * x[k] for k) + f32(argmax(v[i, k] for k))"},
		{"experts", "ys[t, i] = sum(stack[i32(at[t]) % 3, i, k] * few[t, k] for k) for t in 3"},
		{"not finite", "y[i] = sum(special[i, k] * abs(x[k]) for k)"},
		{"no such layer", "y[i] = sum(stack[layer + 2, i, k] * x[k] for k)"},
		{"line", "y[0] = sum(line * x); y[1] = f32(argmax(line)); z = sort(line)"},
	}
	var forms []QuantisedCase
	for _, form := range []QuantisedCase{{Blocks: 2}, {Blocks: 3, Dynamic: true}, {Blocks: 1}} {
		for form.Type = plan.Q8_0; form.Type <= plan.Q6_K; form.Type++ {
			forms = append(forms, form)
		}
	}
	for u, use := range uses {
		for f, c := range forms {
			if c.Name, c.Statements = use[0], use[1]; all || u < usual && f < 8 && (u+f+f/4)%2 == 0 || u >= usual && f == 5*u%len(forms) {
				cases = append(cases, c)
			}
		}
	}
	return cases
}

func (q QuantisedCase) String() string {
	return fmt.Sprintf("%s/%s/%d blocks, dynamic %t", q.Name, q.Type, q.Blocks, q.Dynamic)
}

// Case returns q on seeded data, with the reference's results.
func (q QuantisedCase) Case(ctx context.Context) (*Case, error) {
	const rows = 37
	c := &Case{Programs: []string{"run"}, Inexact: map[string]bool{}, Tolerance: Tolerance{Relative: 1e-4, Absolute: 2e-5}}
	c.Inputs = tensor.Inputs{Params: []uint64{1}, Buffers: map[string]*tensor.Tensor{}}
	length := q.Blocks * q.Type.Block()
	dims := fmt.Sprintf("M: %d, K: %d", rows, length)
	if q.Dynamic {
		dims, c.Inputs.Dims = "M: dynamic, K: dynamic", []int{rows, length}
	}
	c.Source = fmt.Sprintf("types: {W: %s}\ndims: {%s}\nparams: {layer: i32}\nbuffers:\n", q.Type, dims)
	words := strings.FieldsFunc(q.Statements, func(r rune) bool { return r < 'a' || r > 'z' })
	for line := range strings.Lines(quantisedBuffers) {
		if name, _, _ := strings.Cut(strings.TrimSpace(line), ":"); slices.Contains(words, name) {
			c.Source += line
		}
	}
	c.Source += "rules:\n  main: |\n    " + strings.ReplaceAll(q.Statements, "; ", "\n    ") + "\n"
	spec, err := c.Spec()
	if err != nil {
		return nil, err
	}
	data := sample.NewSource(sample.Ranges[1])
	data.Signed = true
	for _, b := range spec.Buffers {
		if b.Role == plan.In {
			shape := interp.Shape(b, interp.BindDims(spec, c.Inputs.Dims))
			c.Inputs.Buffers[b.Name] = &tensor.Tensor{Type: b.Type, Shape: shape, Data: data.Array(b.Type, tensor.Count(shape))}
		}
		c.Inexact[b.Name] = b.Name != "exact"
	}
	if t := c.Inputs.Buffers["special"]; t != nil {
		setScales(t)
	}
	c.Want, err = c.Reference(ctx)
	if fault, ok := errors.AsType[*compute.FaultError](err); ok {
		c.Error, err = []string{fault.Error()}, nil
	}
	return c, err
}

// setScales gives a tensor's first blocks the unusual f16s: subnormal, zero, huge, infinite and NaN.
func setScales(t *tensor.Tensor) {
	offset := 0
	if t.Type == plan.Q6_K {
		offset = t.Type.Size() - 2
	}
	for i, bits := range []uint16{0x0001, 0x83ff, 0x0000, 0x8000, 0xfbff, 0x7c00, 0xfc00, 0x7e00} {
		binary.LittleEndian.PutUint16(t.Data[3*i*t.Type.Size()+offset:], bits)
	}
}
