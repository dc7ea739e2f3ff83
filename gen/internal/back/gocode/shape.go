package gocode

import (
	"fmt"
	"math"
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/front/check"
	"github.com/kiln/kiln/gen/internal/ir"
)

// A shapeType is the Go type of a named shape. It has a field for each extent that
// is neither fixed nor a polynomial of the others: [N, 2*N, 3] has only the field N.
type shapeType struct {
	*file
	source *ir.Shape
	name   string
	fields []shapeField
	// extents has the value of each axis, in terms of the receiver s.
	extents []jen.Code
}

type shapeField struct {
	name   string
	axis   int
	extent *ir.Expr
}

var shapeMethods = []string{"Dims", "Shape", "Elements", "Strides", "Offset", "Broadcast", "CanBroadcast", "Append", "String"}

func (f *file) shapeName(s *ir.Shape) string { return f.typeName + check.GoName(s.Name) }

func (f *file) shape(s *ir.Shape) {
	t := &shapeType{file: f, source: s, name: f.declare(f.shapeName(s), s.Pos)}
	t.chooseFields()
	f.doc("%s is the shape %s: %s.", t.name, s.Name, describe(s.Extents))
	f.Type().Id(t.name).StructFunc(func(g *jen.Group) {
		for _, field := range t.fields {
			g.Id(f.member(t.name, field.name, s.Pos)).Int()
		}
	})
	t.constants()
	t.fromSlice()
	t.indexing()
	t.conversions()
}

// chooseFields takes the plain dims first, so that other extents can follow from them.
func (t *shapeType) chooseFields() {
	names := scope{}
	for _, method := range shapeMethods {
		names[method] = true
	}
	t.extents = make([]jen.Code, len(t.source.Extents))
	for _, plain := range []bool{true, false} {
		for axis, e := range t.source.Extents {
			if (e.Op == ir.OpDim) != plain {
				continue
			}
			if _, known := t.derive(e); !known {
				t.fields = append(t.fields, shapeField{names.fresh(t.extentName(e, axis)), axis, e})
			}
			t.extents[axis], _ = t.derive(e)
		}
	}
	slices.SortFunc(t.fields, func(a, b shapeField) int { return a.axis - b.axis })
}

func (t *shapeType) extentName(e *ir.Expr, axis int) string {
	if e.Op == ir.OpDim {
		return check.GoName(e.Dim.Name)
	}
	for _, dim := range t.Spec.Fixed {
		if t.Spec.Exprs.Canonical(dim.Value) == e {
			return check.GoName(dim.Name)
		}
	}
	return fmt.Sprint("Dim", axis)
}

// derive returns e in terms of the fields, if it is one of them or a polynomial of them.
func (t *shapeType) derive(e *ir.Expr) (*jen.Statement, bool) {
	if field := t.field(e); field != nil {
		return field, true
	}
	sum := jen.Null()
	poly := t.Spec.Exprs.Poly(e)
	if n, ok := poly.Const(); ok {
		return integer(n), true
	}
	for i, term := range poly {
		coef := term.Coef
		if i > 0 && coef < 0 {
			sum, coef = sum.Op("-"), -coef
		} else if i > 0 {
			sum.Op("+")
		}
		var factors []jen.Code
		if coef != 1 || len(term.Atoms) == 0 {
			factors = append(factors, integer(coef))
		}
		for _, atom := range term.Atoms {
			field := t.field(atom)
			if field == nil {
				return nil, false
			}
			factors = append(factors, field)
		}
		sum.Add(joined("*", factors))
	}
	return sum, true
}

func (t *shapeType) field(e *ir.Expr) *jen.Statement {
	for _, field := range t.fields {
		if field.extent == e {
			return jen.Id("s").Dot(field.name)
		}
	}
	return nil
}

func joined(operator string, operands []jen.Code) *jen.Statement {
	return jen.Custom(jen.Options{Separator: operator}, operands...)
}

func (t *shapeType) constants() {
	constant := func(suffix string, value int64) (string, jen.Code) {
		name := t.declareFresh(t.name+suffix, t.source.Pos)
		return name, jen.Id(name).Op("=").Add(integer(value))
	}
	_, rank := constant("Rank", int64(len(t.extents)))
	constants, fixed := []jen.Code{rank}, []int{}
	for axis, e := range t.source.Extents {
		if n, ok := e.Int(); ok {
			name, code := constant(fmt.Sprint("Dim", axis), n)
			constants, fixed, t.extents[axis] = append(constants, code), append(fixed, int(n)), jen.Id(name)
		}
	}
	if count := tensor.Count(fixed); len(fixed) == len(t.extents) && count < math.MaxInt {
		_, elements := constant("Elements", int64(count))
		constants = append(constants, elements)
	}
	t.doc("The fixed parts of %s.", t.name)
	t.Const().Defs(constants...)
}

func (t *shapeType) array() *jen.Statement { return jen.Index(jen.Lit(len(t.extents))).Int() }

func (t *shapeType) method(name string) *jen.Statement {
	return t.Func().Params(jen.Id("s").Id(t.name)).Id(t.member(t.name, name, t.source.Pos))
}

// withDims starts a method's body by putting the extents in d.
func withDims() jen.Code { return jen.Id("d").Op(":=").Id("s").Dot("Dims").Call() }

func at(array string, axis int) *jen.Statement { return jen.Id(array).Index(jen.Lit(axis)) }

func (t *shapeType) fromSlice() {
	var fields []jen.Code
	for _, field := range t.fields {
		fields = append(fields, jen.Id(field.name).Op(":").Add(at("extents", field.axis)))
	}
	var valid []jen.Code
	for axis, extent := range t.extents {
		if e := t.source.Extents[axis]; e.Op != ir.OpConst {
			valid = append(valid, jen.Uint().Call(at("extents", axis)).Op("<=").Qual(shapePath, "MaxExtent"))
		}
		if !slices.ContainsFunc(t.fields, func(f shapeField) bool { return f.axis == axis }) {
			valid = append(valid, at("extents", axis).Op("==").Add(extent))
		}
	}
	accept := jen.Return(jen.Id("s"), jen.Nil())
	if len(valid) > 0 {
		accept = jen.If(joined("&&", valid)).Block(accept)
	}
	name := t.declareFresh(t.name+"Of", t.source.Pos)
	t.doc("%s returns the %s with these extents, or an error if there is none.", name, t.name)
	t.Func().Id(name).Params(jen.Id("extents").Index().Int()).Params(jen.Id(t.name), jen.Error()).Block(
		jen.If(jen.Len(jen.Id("extents")).Op("==").Lit(len(t.extents))).Block(jen.Id("s").Op(":=").Id(t.name).Values(fields...), accept),
		jen.Id("got").Op(":=").Qual(shapePath, "Borrow").Call(jen.Id("extents")),
		jen.Return(jen.Id(t.name).Values(), jen.Qual("fmt", "Errorf").Call(
			jen.Lit("extents %s do not fit the shape %s"), jen.Id("got").Dot("String").Call(), jen.Lit(t.source.Name+": "+describe(t.source.Extents)))),
	)
}

func (t *shapeType) indexing() {
	t.doc("Dims returns the extents.")
	t.method("Dims").Params().Add(t.array()).Block(jen.Return(t.array().Values(t.extents...)))

	var strides, subscripts, inside []jen.Code
	offset := jen.Lit(0)
	for axis, extent := range t.extents {
		var inner []jen.Code
		for later := axis + 1; later < len(t.extents); later++ {
			inner = append(inner, at("d", later))
		}
		if len(inner) == 0 {
			inner = append(inner, jen.Lit(1))
		}
		i := jen.Id(fmt.Sprint("i", axis))
		strides, subscripts = append(strides, joined("*", inner)), append(subscripts, i)
		inside = append(inside, jen.Lit(0).Op("<=").Add(i).Op("&&").Add(i).Op("<").Add(extent))
		switch axis {
		case 0:
			offset = i.Clone()
		case 1:
			offset = offset.Op("*").Add(at("d", axis)).Op("+").Add(i)
		default:
			offset = jen.Parens(offset).Op("*").Add(at("d", axis)).Op("+").Add(i)
		}
	}
	dims, params := jen.Null(), jen.List(subscripts...).Int()
	if len(t.extents) > 1 {
		dims.Add(withDims())
	} else if len(t.extents) == 0 {
		params, inside = jen.Null(), []jen.Code{jen.True()}
	}
	t.doc("Strides returns for each axis the elements between neighbours along it.")
	t.method("Strides").Params().Add(t.array()).Block(dims, jen.Return(t.array().Values(strides...)))
	t.doc("Offset returns the row-major position of an element, and whether the shape has that element.")
	t.method("Offset").Params(params).Params(jen.Int(), jen.Bool()).Block(dims, jen.Return(offset, joined("&&", inside)))
}

// conversions writes the methods that package shape does the work of.
func (t *shapeType) conversions() {
	all := jen.Id("d").Index(jen.Empty(), jen.Empty())
	view := jen.Id("v").Op(":=").Qual(shapePath, "Borrow").Call(all)
	other, general := jen.Id("other").Qual(shapePath, "Shape"), jen.Id("s").Dot("Shape").Call()

	t.doc("Elements returns the product of the extents, and whether they are valid and it fits an int.")
	t.method("Elements").Params().Params(jen.Int(), jen.Bool()).Block(withDims(), view, jen.Return(jen.Id("v").Dot("Elements").Call()))
	t.doc("Shape returns s as a shape of any rank. It panics if an extent is outside 0 to shape.MaxExtent.")
	t.method("Shape").Params().Qual(shapePath, "Shape").Block(withDims(), jen.Return(jen.Qual(shapePath, "Must").Call(all.Clone().Op("..."))))
	t.doc("Broadcast returns the shape that s and other broadcast to, and whether there is one.")
	t.method("Broadcast").Params(other).Params(jen.Qual(shapePath, "Shape"), jen.Bool()).Block(jen.Return(general.Clone().Dot("Broadcast").Call(jen.Id("other"))))
	t.doc("CanBroadcast reports whether s and other broadcast together.")
	t.method("CanBroadcast").Params(other).Bool().Block(jen.Return(general.Clone().Dot("CanBroadcast").Call(jen.Id("other"))))
	t.doc("Append appends the text of s to b.")
	t.method("Append").Params(jen.Id("b").Index().Byte()).Index().Byte().Block(withDims(), view, jen.Return(jen.Id("v").Dot("Append").Call(jen.Id("b"))))
	t.doc("String returns s as a spec writes it.")
	t.method("String").Params().String().Block(jen.Return(jen.String().Call(jen.Id("s").Dot("Append").Call(jen.Nil()))))
}
