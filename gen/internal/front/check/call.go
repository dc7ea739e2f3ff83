package check

import (
	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
)

// anyArity marks a function that counts its arguments itself.
const anyArity = -1

// arrayBuiltins has the number of arguments of each function that looks at an argument as a whole.
var arrayBuiltins = map[string]int{
	"len": anyArity, "reshape": anyArity, "padded": 2, "flat_index": 1, "cast": 2,
	"sort": 1, "argsort": 1, "topk": 2, "fft": 2, "ifft": 2, "grad": anyArity, "stopgrad": 1,
}

// call checks "name(args)" where one value is wanted.
func (c *checker) call(e *syntax.Call) value {
	switch results := c.results(e); len(results) {
	case 0:
		return value{}
	case 1:
		return results[0]
	default:
		return c.errorf(e.Pos(), "%s gives %d results, so it must be all of an assignment's right side, as in a, b = %[1]s(...); write _ for one that you do not need",
			e.Func.Text, len(results))
	}
}

// valuesFor checks the right side of an assignment to n targets: a value for each, or one call.
func (c *checker) valuesFor(list []syntax.Expr, n int) []value {
	if len(list) == n {
		return c.values(list)
	}
	call := list[0].(*syntax.Call)
	results := c.allResults(call)
	if len(results) == n {
		return results
	}
	if len(results) > 0 && allValid(results...) {
		c.errorf(call.Pos(), "assignment mismatch: %d on the left, and %s gives %s", n, call.Func.Text, plural(len(results), "result"))
	}
	return make([]value, n)
}

// allResults is value for a call that may give several.
func (c *checker) allResults(call *syntax.Call) []value {
	c.depth++
	defer func() { c.depth-- }()
	if !c.spend(call.Pos(), 2+len(c.frame.scopes)/4) {
		return nil
	}
	return c.results(call)
}

// results checks a call. After an error it may return none. The spec's funcs and types hide built-in functions.
func (c *checker) results(e *syntax.Call) (results []value) {
	name := &e.Func
	_, isType := c.types[name.Text]
	if f := c.function(name.Text); f != nil {
		results = c.inline(f, name, c.values(e.Args))
	} else if arity, ok := arrayBuiltins[name.Text]; ok && !isType {
		results = c.arrayBuiltin(e, arity)
	} else {
		results = []value{c.scalarBuiltin(name, c.values(e.Args))}
	}
	for i := range results {
		results[i].pos = e.Pos()
	}
	return results
}

func (c *checker) arrayBuiltin(e *syntax.Call, arity int) []value {
	name := &e.Func
	switch {
	case arity != anyArity && !c.arity(name, arity, len(e.Args)):
		if name.Text != "padded" {
			c.values(e.Args)
		}
		return nil
	case name.Text == "len":
		return []value{c.extentOf(e)}
	case name.Text == "reshape":
		return []value{c.reshape(e)}
	case name.Text == "padded":
		return []value{c.padded(e, c.value(e.Args[0]))}
	}
	args := c.values(e.Args)
	if !allValid(args...) {
		return nil
	}
	switch name.Text {
	case "flat_index":
		return []value{c.flatIndex(name, args[0])}
	case "cast":
		return []value{c.broadcast(name.At, args[:1], c.convert(args[0], args[1].defaultType()))}
	case "grad":
		return c.grad(name, args)
	case "stopgrad":
		return []value{c.stopGrad(name, args[0])}
	case "sort":
		return c.sort(ir.Sort, name, args[0])
	case "argsort":
		return c.sort(ir.ArgSort, name, args[0])
	case "topk":
		return c.topK(name, args[0], args[1])
	case "fft":
		return c.fft(ir.FFT, name, args)
	}
	return c.fft(ir.InverseFFT, name, args)
}

func (c *checker) arity(name *syntax.Name, want, got int) bool {
	if got != want {
		c.errorf(name.At, "%s takes %s, not %d", name.Text, plural(want, "argument"), got)
	}
	return got == want
}
