package gocode

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/kiln/kiln/gen/internal/front/check"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// fixedDims writes a constant for each dim that has one value.
func (f *file) fixedDims() {
	var constants []jen.Code
	for _, dim := range f.Spec.Fixed {
		if n, ok := dim.Value.Int(); ok {
			constants = append(constants, jen.Id(f.declareFresh(f.typeName+check.GoName(dim.Name), dim.Pos)).Op("=").Add(integer(n)))
		}
	}
	if len(constants) > 0 {
		f.doc("The fixed dims of %s.", f.specName())
		f.Const().Defs(constants...)
	}
}

// api writes the spec's own type, with its dims, params, constructor and methods.
func (f *file) api() {
	f.declare(f.typeName, f.whole())
	f.dimsType()
	f.paramsType()
	f.instanceType()
	f.constructor()
	for i, p := range f.Spec.Programs {
		f.program(i, p)
	}
	f.doc("Wait blocks until all started runs have ended, and returns their error.")
	f.method("Wait", f.whole()).Params(contextParam()).Error().Block(jen.Return(onInstance("Wait", jen.Id("ctx"))))
	if len(f.userDims()) > 0 {
		f.resize()
	}
	if dim := f.Spec.Distribute; dim != nil {
		f.doc("Block returns the range of %s that this rank holds. Without compute.WithComm it is all of it.", dim.Name)
		f.method("Block", f.whole()).Params().Params(jen.List(jen.Id("lo"), jen.Id("hi")).Int()).Block(jen.Return(onInstance("Block")))
	}
	f.doc("Close waits for started runs and frees the buffers. It returns their fault, unless an earlier call has.")
	f.method("Close", f.whole()).Params().Error().Block(jen.Return(onInstance("Close")))
}

func (f *file) method(name string, pos ir.Pos) *jen.Statement {
	return f.Func().Params(jen.Id("m").Op("*").Id(f.typeName)).Id(f.member(f.typeName, name, pos))
}

func onInstance(method string, args ...jen.Code) *jen.Statement {
	return jen.Id("m").Dot("instance").Dot(method).Call(args...)
}

func contextParam() jen.Code { return jen.Id("ctx").Qual("context", "Context") }

func (f *file) userDims() []*ir.Dim {
	return slices.DeleteFunc(slices.Clone(f.Spec.Dims), func(d *ir.Dim) bool { return d.Hidden })
}

func (f *file) dimsType() {
	dims := f.userDims()
	if len(dims) == 0 {
		return
	}
	f.doc("%sDims has the dims of %[1]s that are given at run time.", f.typeName)
	f.Type().Id(f.declare(f.typeName+"Dims", dims[0].Pos)).StructFunc(func(g *jen.Group) {
		for _, d := range dims {
			g.Id(check.GoName(d.Name)).Int()
		}
	})
}

// dimsList returns the fields of the variable dims as a slice.
func (f *file) dimsList() jen.Code {
	if len(f.userDims()) == 0 {
		return jen.Nil()
	}
	return jen.Index().Int().ValuesFunc(func(g *jen.Group) {
		for _, d := range f.userDims() {
			g.Id("dims").Dot(check.GoName(d.Name))
		}
	})
}

func (f *file) paramsType() {
	params := f.Spec.Params
	if len(params) == 0 {
		return
	}
	name := f.declare(f.typeName+"Params", params[0].Pos)
	var fields, bits []jen.Code
	for _, p := range params {
		field := jen.Id(check.GoName(p.Name)).Add(goType(p.Type))
		if !p.HasDefault {
			field.Add(comment("no default"))
		}
		fields, bits = append(fields, field), append(bits, toBits(p.Type, jen.Id("p").Dot(check.GoName(p.Name))))
	}
	f.doc("%s has the scalars of %s that may change at each run.", name, f.typeName)
	f.Type().Id(name).Struct(fields...)

	array := jen.Index(jen.Lit(len(params))).Uint64()
	f.Line()
	f.Func().Params(jen.Id("p").Op("*").Id(name)).Id(f.member(name, "bits", params[0].Pos)).Params().Add(array).Block(
		jen.Return(array.Clone().Add(lines(bits...))),
	)
}

func (f *file) hostBuffers() []*ir.Buffer {
	return slices.DeleteFunc(slices.Clone(f.Spec.Buffers), func(b *ir.Buffer) bool { return roleNames[b.Role] == "" })
}

var roleNames = map[plan.Role]string{plan.In: "in", plan.Out: "out", plan.State: "state"}

// handle returns the name of b's type in package compute.
func handle(b *ir.Buffer) string {
	if b.Entries != nil {
		return "Sparse"
	}
	return "Buffer"
}

func (f *file) instanceType() {
	f.doc("%s runs the programs of %s. One %[1]s is not for concurrent use, but different ones are independent.", f.typeName, f.variantName())
	f.Type().Id(f.typeName).StructFunc(func(g *jen.Group) {
		if len(f.Spec.Params) > 0 {
			g.Add(comment("Params starts at the spec's defaults. Each run reads it as it starts."))
			g.Id(f.member(f.typeName, "Params", f.whole())).Id(f.typeName + "Params").Line()
		}
		for _, b := range f.hostBuffers() {
			g.Id(f.member(f.typeName, check.GoName(b.Name), b.Pos)).Op("*").Qual(computePath, handle(b)).Types(goType(b.Type)).
				Add(comment("%s, %s%s", roleNames[b.Role], describe(b.Shape), describeBlocks(b.Type)))
		}
		g.Line().Id(f.member(f.typeName, "instance", f.whole())).Op("*").Qual(computePath, "Instance")
		if len(f.userDims()) > 0 {
			g.Id(f.member(f.typeName, "dims", f.whole())).Id(f.typeName + "Dims")
		}
	})
}

// describe returns extents as a spec writes them.
func describe(extents []*ir.Expr) string {
	texts := make([]string, len(extents))
	for i, e := range extents {
		texts[i] = e.String()
	}
	return "[" + strings.Join(texts, ", ") + "]"
}

// describeBlocks says what the bytes of a quantised buffer are, which its Go type does not.
func describeBlocks(t plan.Type) string {
	if !t.IsQuantised() {
		return ""
	}
	return fmt.Sprintf(" as %s: %d bytes for each %d values", t, t.Size(), t.Block())
}

func (f *file) constructor() {
	var defaults, fields []jen.Code
	for _, p := range f.Spec.Params {
		if p.HasDefault {
			defaults = append(defaults, jen.Id(check.GoName(p.Name)).Op(":").Add(fromBits(p.Type, p.Default)))
		}
	}
	if len(defaults) > 0 {
		fields = append(fields, jen.Id("Params").Op(":").Id(f.typeName+"Params").Add(lines(defaults...)))
	}
	for _, b := range f.hostBuffers() {
		fields = append(fields, jen.Id(check.GoName(b.Name)).Op(":").
			Qual(computePath, handle(b)+"Of").Types(goType(b.Type)).Call(jen.Id("instance"), jen.Lit(b.Name)))
	}
	fields = append(fields, jen.Id("instance").Op(":").Id("instance"))
	dims := jen.Null()
	if len(f.userDims()) > 0 {
		dims = jen.Id("dims").Id(f.typeName + "Dims")
		fields = append(fields, jen.Id("dims").Op(":").Id("dims"))
	}

	f.doc("New%s returns a new %[1]s on dev, with all buffers zero. Close frees it.", f.typeName)
	f.Func().Id(f.declare("New"+f.typeName, f.whole())).
		Params(jen.Id("dev").Op("*").Qual(computePath, "Device"), dims, jen.Id("opts").Op("...").Qual(computePath, "Option")).
		Params(jen.Op("*").Id(f.typeName), jen.Error()).
		Block(
			jen.List(jen.Id("instance"), jen.Err()).Op(":=").
				Qual(computePath, "Load").Call(jen.Id("dev"), jen.Id(f.planName()).Call(), f.dimsList(), jen.Id("opts").Op("...")),
			jen.If(jen.Err().Op("!=").Nil()).Block(jen.Return(jen.Nil(), jen.Err())),
			jen.Return(jen.Op("&").Id(f.typeName).Add(lines(fields...)), jen.Nil()),
		)
}

func (f *file) program(index int, p *ir.Program) {
	name, pos := check.GoName(p.Name), p.Pos
	if !pos.IsValid() {
		pos = f.whole()
	}
	pack, params := jen.Null(), jen.Nil()
	if len(f.Spec.Params) > 0 {
		pack, params = jen.Id("params").Op(":=").Id("m").Dot("Params").Dot("bits").Call(), jen.Id("params").Index(jen.Empty(), jen.Empty())
	}
	f.doc("%s runs %s, and waits for the result.", name, describeSteps(p.Steps))
	f.method(name, pos).Params(contextParam()).Error().Block(pack, jen.Return(onInstance("Run", jen.Id("ctx"), jen.Lit(index), params)))
	f.doc("Start%s is %[1]s without the wait. Later runs, reads and writes are ordered after it.", name)
	f.method("Start"+name, pos).Params().Error().Block(pack, jen.Return(onInstance("Start", jen.Lit(index), params)))
}

// maxNamedSteps keeps a doc comment to about a line.
const maxNamedSteps = 6

func describeSteps(steps []ir.Step) string {
	var names []string
	for _, step := range steps[:min(len(steps), maxNamedSteps)] {
		switch step := step.(type) {
		case *ir.Rule:
			names = append(names, step.Name)
		case *ir.Loop:
			names = append(names, "a loop")
		}
	}
	if more := len(steps) - maxNamedSteps; more > 0 {
		names = append(names, fmt.Sprintf("%d more steps", more))
	}
	if len(names) == 0 {
		return "nothing"
	}
	return strings.Join(names, ", then ")
}

func (f *file) resize() {
	f.doc("Dims returns the current dims.")
	f.method("Dims", f.whole()).Params().Id(f.typeName + "Dims").Block(jen.Return(jen.Id("m").Dot("dims")))
	f.doc("Resize changes the dims. Each buffer keeps the elements whose subscripts are in both")
	f.Add(comment("its old and its new shape; the rest is zero. On failure nothing changes."))
	f.method("Resize", f.whole()).Params(jen.Id("dims").Id(f.typeName+"Dims")).Error().Block(
		jen.If(jen.Err().Op(":=").Add(onInstance("Resize", f.dimsList())), jen.Err().Op("!=").Nil()).Block(jen.Return(jen.Err())),
		jen.Id("m").Dot("dims").Op("=").Id("dims"),
		jen.Return(jen.Nil()),
	)
}
