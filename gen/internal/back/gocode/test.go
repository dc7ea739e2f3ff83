package gocode

import (
	"fmt"
	"math"
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/files/gopkg"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// Test returns a test file that goes with [Unit.Source]. Of values, it takes those that name the spec's dynamic dims and params.
func (u Unit) Test(pkg *gopkg.Package, values map[string]string) ([]byte, error) {
	f := u.newFile(pkg)
	dims, params, err := f.testValues(values)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", u.Spec.File, err)
	}
	var scatters []jen.Code
	for _, p := range u.Spec.Programs {
		if scatter(p.Steps) {
			scatters = append(scatters, jen.Lit(p.Name))
		}
	}
	options := jen.Dict{}
	if len(scatters) > 0 {
		options[jen.Id("Scatters")] = jen.Index().String().Values(scatters...)
	}
	addMap := func(field string, element jen.Code, entries jen.Dict) {
		if len(entries) > 0 {
			options[jen.Id(field)] = jen.Map(jen.String()).Add(element).Values(entries)
		}
	}
	addMap("Dims", jen.Int(), dims)
	addMap("Params", jen.Float64(), params)
	addMap("Precision", jen.Qual(planPath, "Type"), precisions(u.Spec))

	name := f.declare("Test"+f.typeName+"Kiln", f.whole())
	f.doc("%s runs each program of %s on Vulkan and on the Go loops, and compares the results.", name, f.specName())
	f.Func().Id(name).Params(jen.Id("t").Op("*").Qual("testing", "T")).Block(
		jen.Qual(testPath, "Compare").Call(jen.Id("t"), jen.Id(f.planName()).Call(), jen.Qual(testPath, "Options").Values(options)),
	)
	return f.render()
}

// TestTakes reports whether the test of spec can be given a value for name.
func TestTakes(spec *ir.Spec, name string) bool {
	return slices.ContainsFunc(spec.Dims, func(d *ir.Dim) bool { return d.Name == name && !d.Hidden }) ||
		slices.ContainsFunc(spec.Params, func(p *ir.Param) bool { return p.Name == name })
}

func (f *file) testValues(values map[string]string) (dims, params jen.Dict, err error) {
	dims, params = jen.Dict{}, jen.Dict{}
	for _, d := range f.userDims() {
		if text, ok := values[d.Name]; ok {
			extent, err := tensor.ParseExtent(text)
			if err != nil {
				return nil, nil, fmt.Errorf("dim %s: %w", d.Name, err)
			}
			dims[jen.Lit(d.Name)] = jen.Lit(extent)
		}
	}
	for _, p := range f.Spec.Params {
		if text, ok := values[p.Name]; ok {
			if params[jen.Lit(p.Name)], err = testParam(p.Type, text); err != nil {
				return nil, nil, fmt.Errorf("param %s (%v): %w", p.Name, p.Type, err)
			}
		}
	}
	return dims, params, nil
}

// testParam returns a value of typ as a float64 in Go.
func testParam(typ plan.Type, text string) (jen.Code, error) {
	const exact = 1 << 53
	bits, err := tensor.Parse(typ, text)
	if err != nil {
		return nil, err
	}
	switch v := tensor.Int(typ, bits); {
	case typ.IsFloat():
		x := tensor.Float(typ, bits)
		return float(x, 64, math.Float64bits(x)), nil
	case v > exact || v < -exact || typ == plan.U64 && v < 0:
		return nil, fmt.Errorf("%s is past the test's limit of 2^53", text)
	default:
		return integer(v), nil
	}
}

// scatter reports whether a step assigns with = through a subscript that is read from a buffer.
func scatter(steps []ir.Step) bool {
	loads := func(e *ir.Expr) bool { return e.Has&ir.HasLoad != 0 }
	return slices.ContainsFunc(steps, func(step ir.Step) bool {
		switch step := step.(type) {
		case *ir.Loop:
			return scatter(step.Steps)
		case *ir.Rule:
			return slices.ContainsFunc(step.Stmts, func(s *ir.Stmt) bool { return s.Op == ir.OpInvalid && slices.ContainsFunc(s.Subs, loads) })
		}
		return false
	})
}
