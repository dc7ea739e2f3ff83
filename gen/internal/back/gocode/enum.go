package gocode

import (
	"fmt"
	"reflect"

	"github.com/dave/jennifer/jen"

	"github.com/kiln/kiln/runtime/plan"
)

//go:generate go run ./constnames

// enum returns a value of a named integer type: a constant, a union of features, or else a number.
func enum(v reflect.Value) term {
	if name, ok := constNames[v.Interface()]; ok {
		return qualified(planPath, name)
	}
	if set, ok := v.Interface().(plan.Features); ok && set != 0 {
		lowest := set & -set
		if rest := set &^ lowest; rest != 0 {
			a, b := enum(reflect.ValueOf(lowest)), enum(reflect.ValueOf(rest))
			return term{head: jen.Add(a.head).Op("|").Add(b.head), width: a.width + len(" | ") + b.width}
		}
	}
	return call(typeOf(v.Type()), word(fmt.Sprintf("%d", v.Interface()))).flat()
}
