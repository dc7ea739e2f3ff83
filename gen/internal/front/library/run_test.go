package library_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/testing/proptest"
	"github.com/kiln/kiln/runtime/plan"
)

// An array is an input or an expected result. Without a type, it takes the one under test.
type array struct {
	shape []int
	data  []float64
	typ   plan.Type
}

type arrays = map[string]array

// tabulate returns f at each element's subscripts.
func tabulate(f func(at []int) float64, shape ...int) array {
	a, at := array{shape: shape, data: make([]float64, tensor.Count(shape))}, make([]int, len(shape))
	for i := range a.data {
		for axis, rest := len(shape)-1, i; axis >= 0; axis-- {
			at[axis], rest = rest%shape[axis], rest/shape[axis]
		}
		a.data[i] = f(at)
	}
	return a
}

var source = rand.New(rand.NewPCG(1, 2))

// noise has values from -2 to 2 that every float type holds exactly.
func noise(shape ...int) array {
	return tabulate(func([]int) float64 { return float64(source.IntN(256)-128) / 64 }, shape...)
}

func vector(data ...float64) array { return array{shape: []int{len(data)}, data: data} }

func scalar(value float64) array { return array{data: []float64{value}} }

func (a array) as(typ plan.Type) array { return array{a.shape, a.data, typ} }

func (a array) at(subscripts ...int) float64 {
	flat := 0
	for axis, i := range subscripts {
		flat = flat*a.shape[axis] + i
	}
	return a.data[flat]
}

// rows applies f to each row along the last axis.
func (a array) rows(f func(row []float64, k int) float64) array {
	out, n := array{shape: a.shape}, a.shape[len(a.shape)-1]
	for i := range a.data {
		out.data = append(out.data, f(a.data[i-i%n:][:n], i%n))
	}
	return out
}

func (a array) each(f func(float64) float64) array {
	return a.rows(func(row []float64, k int) float64 { return f(row[k]) })
}

func total(n int, term func(k int) float64) (sum float64) {
	for k := range n {
		sum += term(k)
	}
	return sum
}

func (a array) tensor(typ plan.Type) *tensor.Tensor {
	if a.typ != 0 {
		typ = a.typ
	}
	t := tensor.New(typ, a.shape...)
	for i, x := range a.data {
		if typ.IsFloat() {
			t.Set(i, tensor.FromFloat(typ, x))
		} else {
			t.Set(i, tensor.FromInt(typ, int64(x)))
		}
	}
	return t
}

// An example is a rule, its inputs, and the outputs that it must give.
type example struct {
	rule     string
	in, want arrays
}

// stored returns the case in which the inputs have the given type.
func (e example) stored(typ plan.Type) *proptest.Case {
	c := &proptest.Case{Programs: []string{"run"}, Inexact: map[string]bool{}, Tolerance: proptest.Tolerance{Relative: 3e-6, Absolute: 3e-6}}
	if typ == plan.F64 {
		c.Tolerance = proptest.Tolerance{Relative: 1e-13, Absolute: 1e-13}
	}
	c.Source, c.Inputs.Buffers = "imports: [nn, random]\nbuffers:\n", map[string]*tensor.Tensor{}
	declare := func(name, role string, t *tensor.Tensor) {
		c.Source += fmt.Sprintf("  %s: {type: %s, shape: %s, role: %s}\n", name, t.Type, strings.ReplaceAll(fmt.Sprint(t.Shape), " ", ", "), role)
	}
	for _, name := range slices.Sorted(maps.Keys(e.in)) {
		c.Inputs.Buffers[name] = e.in[name].tensor(typ)
		declare(name, "in", c.Inputs.Buffers[name])
	}
	for _, name := range slices.Sorted(maps.Keys(e.want)) {
		want := e.want[name].tensor(typ.Value())
		c.Want, c.Inexact[name] = append(c.Want, tensor.Named{Name: name, Tensor: want}), want.Type.IsFloat()
		declare(name, "out", want)
	}
	c.Source += fmt.Sprintf("rules:\n  main: %q\n", e.rule)
	return c
}

// check runs examples on the reference with inputs of each type, and on the device with those of the first.
func check(t *testing.T, examples map[string]example, types ...plan.Type) {
	runner, err := proptest.NewRunner()
	if err != nil {
		t.Fatal(err)
	}
	for name, e := range examples {
		t.Run(name, func(t *testing.T) {
			for _, typ := range types {
				c := e.stored(typ)
				if err := c.Judge(c.Reference(t.Context())); err != nil {
					t.Fatalf("%v in\n%s", err, c.Source)
				}
			}
			if failure := runner.Check(t.Context(), e.stored(types[0]), proptest.Optimised); failure != nil {
				t.Error(failure)
			}
		})
	}
	if err := runner.Close(); err != nil {
		t.Error(err)
	}
}
