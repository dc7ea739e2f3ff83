package gocode

import (
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/kiln/kiln/gen/internal/gopkg"
	"github.com/kiln/kiln/gen/internal/ir"
)

// Test returns a test file that goes with [Unit.Source].
func (u Unit) Test(pkg *gopkg.Package) ([]byte, error) {
	f := u.newFile(pkg)
	var scatters []jen.Code
	for _, p := range u.Spec.Programs {
		if scatter(p.Steps) {
			scatters = append(scatters, jen.Lit(p.Name))
		}
	}
	options := jen.Null()
	if len(scatters) > 0 {
		options = jen.Id("Scatters").Op(":").Index().String().Values(scatters...)
	}
	name := f.declare("Test"+f.typeName+"Kiln", f.whole())
	f.doc("%s runs each program of %s on Vulkan and on the Go loops, and compares the results.", name, f.specName())
	f.Func().Id(name).Params(jen.Id("t").Op("*").Qual("testing", "T")).Block(
		jen.Qual(testPath, "Compare").Call(jen.Id("t"), jen.Id(f.planName()).Call(), jen.Qual(testPath, "Options").Values(options)),
	)
	return f.render()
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
