package gocode

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/kiln/kiln/runtime/plan"
)

// A literal prints a plan as Go. It works by reflection, so a field that plans gain is printed or refused, never dropped.
type literal struct {
	// named has the code for some fields, by their addresses.
	named map[any]term
	// plan is the one being printed.
	plan  *plan.Plan
	exprs exprs
	err   error
}

// value returns v as an expression. Unless typed, it is an element of a slice literal and may leave out its type.
func (l *literal) value(v reflect.Value, typed bool) term {
	switch x := v.Interface().(type) {
	case plan.Expr:
		return l.exprs.code(l.exprs.intern(x, l.plan), true)
	case *plan.Plan:
		defer func(outer *plan.Plan) { l.plan = outer }(l.plan)
		l.plan = x
		l.named[&x.Version] = qualified(planPath, fmt.Sprint("Version", x.Version))
	}
	switch v.Kind() {
	case reflect.Bool:
		return word(strconv.FormatBool(v.Bool()))
	case reflect.String:
		return text(v.String())
	case reflect.Pointer:
		return l.value(v.Elem(), true).prefixed("&")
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
		return word("nil")
	case v.Type().PkgPath() != "":
		return enum(v)
	case v.CanUint() && v.Uint() > 0xFFFF:
		return word(fmt.Sprintf("%#x", v.Uint())) // unsigned fields hold bits
	}
	return word(fmt.Sprint(v.Interface()))
}

// textWidth is that of a line of a string. It leaves room for the indentation and a key.
const textWidth = 80

// text returns a string literal, or a sum of them with one a line.
func text(s string) term {
	var pieces []string
	if strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsPrint(r) || r == '\uFFFD' }) {
		pieces = escaped(s)
	} else {
		for _, piece := range wrap(s, pieceLength(s, textWidth)) {
			pieces = append(pieces, strconv.Quote(piece))
		}
	}
	if len(pieces) == 0 {
		return word(`""`)
	}
	t := word(strings.Join(pieces, " +\n"))
	t.tall = len(pieces) > 1
	return t
}

// pieceLength is more than usual for a large table, since the compiler handles a long sum of strings badly.
func pieceLength(s string, usual int) int { return max(usual, len(s)/1000) }

// escaped returns a table's bytes as literals. All are escaped, so that none is taken for a character.
func escaped(s string) (literals []string) {
	for chunk := range slices.Chunk([]byte(s), pieceLength(s, textWidth/len(`\x00`))) {
		var escapes []byte
		for _, b := range chunk {
			escapes = fmt.Appendf(escapes, `\x%02x`, b)
		}
		literals = append(literals, `"`+string(escapes)+`"`)
	}
	return literals
}

func typeOf(t reflect.Type) term {
	switch {
	case t.PkgPath() != "":
		return qualified(t.PkgPath(), t.Name())
	case t.Kind() == reflect.Slice:
		return typeOf(t.Elem()).prefixed("[]")
	case t.Kind() == reflect.Array:
		return typeOf(t.Elem()).prefixed(fmt.Sprintf("[%d]", t.Len()))
	case t.Kind() == reflect.Pointer:
		return typeOf(t.Elem()).prefixed("*")
	}
	return word(t.Name())
}

func composite(v reflect.Value, typed bool, elements []term) term {
	head := word("")
	if typed {
		head = typeOf(v.Type())
	}
	return bracket(head, "{", "}", elements...)
}

func (l *literal) list(v reflect.Value, typed bool) term {
	elements := make([]term, v.Len())
	for i := range elements {
		elements[i] = l.value(v.Index(i), false)
		if d, ok := v.Index(i).Interface().(plan.Dispatch); ok {
			elements[i].note = l.describe(d)
		}
	}
	t := composite(v, typed, elements)
	// Buffers, kernels, steps and the like take a line each.
	element := v.Type().Elem()
	isRecord := element.Kind() == reflect.Interface || element.Kind() == reflect.Struct && element != reflect.TypeFor[plan.Expr]()
	t.tall = t.tall || isRecord && len(elements) > 1
	return t
}

// describe spells out the indexes of a dispatch.
func (l *literal) describe(d plan.Dispatch) string {
	names := make([]string, len(d.Buffers))
	for i, b := range d.Buffers {
		names[i] = l.plan.Buffers[b].Name
	}
	return fmt.Sprintf("Launch %s on %s.", l.plan.Kernels[d.Kernel].Name, strings.Join(names, ", "))
}

func (l *literal) structure(v reflect.Value, typed bool) term {
	var fields []term
	for field, value := range v.Fields() {
		if !field.IsExported() {
			l.err = fmt.Errorf("cannot print %s.%s of the plan", v.Type(), field.Name)
			continue
		}
		var code term
		named := false
		if value.CanAddr() {
			code, named = l.named[value.Addr().Interface()]
		}
		if !named {
			// An int is mostly an index, where 0 says as much as any other.
			if value.IsZero() && value.Kind() != reflect.Int || value.Kind() == reflect.Slice && value.Len() == 0 {
				continue
			}
			code = l.value(value, true)
		}
		code.key = field.Name
		fields = append(fields, code)
	}
	return composite(v, typed, fields)
}
