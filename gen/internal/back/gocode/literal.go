package gocode

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/kiln/kiln/runtime/plan"
)

// A literal prints a plan as Go. It works by reflection, so a field that plans gain is printed or refused, never dropped.
type literal struct {
	// named has the code for some fields, by their addresses.
	named map[any]jen.Code
	// plan is the one being printed.
	plan  *plan.Plan
	exprs exprs
	err   error
}

// value returns v as an expression. Unless typed, it is an element of a slice literal and may leave out its type.
func (l *literal) value(v reflect.Value, typed bool) jen.Code {
	switch x := v.Interface().(type) {
	case plan.Expr:
		return l.exprs.code(l.exprs.intern(x, l.plan), true)
	case *plan.Plan:
		defer func(outer *plan.Plan) { l.plan = outer }(l.plan)
		l.plan = x
		l.named[&x.Version] = jen.Qual(planPath, fmt.Sprint("Version", x.Version))
	}
	switch v.Kind() {
	case reflect.Bool:
		return jen.Lit(v.Bool())
	case reflect.String:
		return text(v.String())
	case reflect.Pointer:
		return jen.Op("&").Add(l.value(v.Elem(), true))
	case reflect.Interface:
		return l.value(v.Elem(), true)
	case reflect.Slice, reflect.Array:
		return l.list(v, typed)
	case reflect.Struct:
		return l.structure(v, typed)
	}
	switch {
	case !v.CanInt() && !v.CanUint():
		l.err = fmt.Errorf("cannot print a %s of the plan", v.Type())
		return jen.Nil()
	case v.Type().PkgPath() != "":
		return enum(v)
	case v.CanInt():
		return integer(v.Int())
	case v.Uint() > 0xFFFF:
		return jen.Id(fmt.Sprintf("%#x", v.Uint())) // unsigned fields hold bits
	}
	return integer(v.Uint())
}

// text returns a string literal. A table's bytes are all escaped, 32 to a line, so that none is taken for a character.
func text(s string) jen.Code {
	if !strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsPrint(r) || r == '\uFFFD' }) {
		return jen.Lit(s)
	}
	// The compiler handles a long sum of strings badly.
	width := max(32, len(s)/1000)
	var quoted strings.Builder
	for i := range len(s) {
		if i > 0 && i%width == 0 {
			quoted.WriteString("\" +\n\"")
		}
		fmt.Fprintf(&quoted, `\x%02x`, s[i])
	}
	return jen.Id(`"` + quoted.String() + `"`)
}

func typeOf(t reflect.Type) *jen.Statement {
	switch {
	case t.PkgPath() != "":
		return jen.Qual(t.PkgPath(), t.Name())
	case t.Kind() == reflect.Slice:
		return jen.Index().Add(typeOf(t.Elem()))
	case t.Kind() == reflect.Array:
		return jen.Index(jen.Lit(t.Len())).Add(typeOf(t.Elem()))
	case t.Kind() == reflect.Pointer:
		return jen.Op("*").Add(typeOf(t.Elem()))
	}
	return jen.Id(t.Name())
}

// composite returns a literal of v's type, on one line if v is small.
func composite(v reflect.Value, typed bool, elements []jen.Code) jen.Code {
	code := jen.Null()
	if typed {
		code = typeOf(v.Type())
	}
	if weight(v) <= maxLineWeight {
		return code.Values(elements...)
	}
	return code.Add(lines(elements...))
}

// maxLineWeight is about what fits a line.
const maxLineWeight = 9

// weight estimates the length of v's code. It stops counting past maxLineWeight.
func weight(v reflect.Value) (sum float64) {
	if v.IsZero() || !v.CanInterface() {
		return 0
	} else if e, ok := v.Interface().(plan.Expr); ok {
		return 1 + min(float64(len(e.Args)), 1.5) // long ones have names
	}
	switch v.Kind() {
	case reflect.Interface:
		return maxLineWeight + 1 // steps take a line each
	case reflect.String:
		return 1 + float64(v.Len())/12
	case reflect.Struct:
		for i := 0; i < v.NumField() && sum <= maxLineWeight; i++ {
			sum += weight(v.Field(i))
		}
		return sum
	case reflect.Slice:
		element := v.Type().Elem()
		if element.Kind() == reflect.Struct && element != reflect.TypeFor[plan.Expr]() && v.Len() > 0 {
			return maxLineWeight + 1
		}
		for i := 0; i < v.Len() && sum <= maxLineWeight; i++ {
			if element.Kind() == reflect.Int || element.Kind() == reflect.Bool {
				sum += 0.25
			} else {
				sum += weight(v.Index(i))
			}
		}
		return sum
	}
	return 1
}

func (l *literal) list(v reflect.Value, typed bool) jen.Code {
	elements := make([]jen.Code, v.Len())
	for i := range elements {
		elements[i] = l.value(v.Index(i), false)
		if d, ok := v.Index(i).Interface().(plan.Dispatch); ok {
			elements[i] = l.describe(d).Line().Add(elements[i])
		}
	}
	return composite(v, typed, elements)
}

// describe spells out the indexes of a dispatch.
func (l *literal) describe(d plan.Dispatch) *jen.Statement {
	names := make([]string, len(d.Buffers))
	for i, b := range d.Buffers {
		names[i] = l.plan.Buffers[b].Name
	}
	return comment("Launch %s on %s.", l.plan.Kernels[d.Kernel].Name, strings.Join(names, ", "))
}

func (l *literal) structure(v reflect.Value, typed bool) jen.Code {
	var fields []jen.Code
	for field, value := range v.Fields() {
		if !field.IsExported() {
			l.err = fmt.Errorf("cannot print %s.%s of the plan", v.Type(), field.Name)
			continue
		}
		var code jen.Code
		if value.CanAddr() {
			code = l.named[value.Addr().Interface()]
		}
		// An int is mostly an index, where 0 says as much as any other.
		empty := value.IsZero() && value.Kind() != reflect.Int || value.Kind() == reflect.Slice && value.Len() == 0
		if code == nil && !empty {
			code = l.value(value, true)
		}
		if code != nil {
			fields = append(fields, jen.Id(field.Name).Op(":").Add(code))
		}
	}
	return composite(v, typed, fields)
}
