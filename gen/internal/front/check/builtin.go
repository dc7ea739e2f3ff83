package check

import (
	"go/constant"
	"go/token"
	"math"

	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A builtin is an elementwise function. Those without an op are rewritten by checker.builtin.
type builtin struct {
	op    ir.Op
	arity int
	takes typeSet
}

var builtins = func() map[string]builtin {
	all := map[string]builtin{
		"select":       {arity: 3, takes: numbers | bools},
		"clamp":        {arity: 3, takes: numbers},
		"bits":         {arity: 1, takes: floats},
		"frombits":     {arity: 1, takes: integers},
		"f16frombits":  {arity: 1, takes: integers},
		"bf16frombits": {arity: 1, takes: integers},
	}
	add := func(arity int, takes typeSet, ops ...ir.Op) {
		for _, op := range ops {
			all[op.String()] = builtin{op, arity, takes}
		}
	}
	add(1, numbers, ir.OpAbs, ir.OpSign)
	add(2, numbers, ir.OpMin, ir.OpMax, ir.OpMod)
	add(1, floats, ir.OpFloor, ir.OpCeil, ir.OpTrunc, ir.OpRound, ir.OpSqrt, ir.OpRsqrt, ir.OpExp, ir.OpExp2, ir.OpExpm1,
		ir.OpLog, ir.OpLog2, ir.OpLog10, ir.OpLog1p, ir.OpSin, ir.OpCos, ir.OpTan, ir.OpAsin, ir.OpAcos, ir.OpAtan,
		ir.OpSinh, ir.OpCosh, ir.OpTanh, ir.OpErf, ir.OpErfc, ir.OpSigmoid, ir.OpIsNaN, ir.OpIsInf)
	add(2, floats, ir.OpPow, ir.OpAtan2, ir.OpHypot)
	add(3, floats, ir.OpFma)
	add(1, integers, ir.OpPopcount, ir.OpClz, ir.OpCtz)
	add(2, integers, ir.OpRotl, ir.OpMulhi)
	return all
}()

func isBuiltin(name string) bool {
	return isConversion(name) || arrayBuiltins[name] != 0 || builtins[name].arity > 0 || reductions[name].kind != 0
}

// scalarBuiltin checks the call of a conversion, a reduction or an elementwise function.
func (c *checker) scalarBuiltin(name *syntax.Name, args []value) value {
	if t, ok := c.typeNamed(name.Text); ok {
		if !c.arity(name, 1, len(args)) || !args[0].valid() || t == 0 {
			return value{}
		}
		if t.IsQuantised() {
			return c.errorf(name.At, "nothing converts to %s, which is a type for in buffers only", t)
		}
		return c.broadcast(name.At, args, c.convert(args[0], t).storedAs(t))
	}
	b, elementwise := builtins[name.Text]
	if r, ok := reductions[name.Text]; ok && (!elementwise || len(args) == 1) {
		if !c.arity(name, 1, len(args)) {
			return value{}
		}
		return c.reduceArray(r, name, args[0])
	}
	if !elementwise {
		return c.unknownFunction(name)
	}
	if b.op == ir.OpMin || b.op == ir.OpMax {
		b.arity = max(b.arity, len(args))
	}
	if !c.arity(name, b.arity, len(args)) || !allValid(args...) {
		return value{}
	}
	return c.builtin(operation{name.Text, b.op, b.takes}, name.At, args)
}

func (c *checker) builtin(o operation, pos token.Pos, args []value) value {
	switch o.name {
	case "select":
		return c.choose(o, pos, args[0], args[1], args[2])
	case "rotl":
		return c.shift(o, pos, args[0], args[1])
	case "bits", "frombits", "f16frombits", "bf16frombits":
		if !c.takes(o, pos, args[0]) {
			return value{}
		}
		return c.broadcast(pos, args, c.reinterpret(o.name, pos, args[0]))
	case "clamp":
		low := c.apply(operation{o.name, ir.OpMax, numbers}, pos, args[0], args[1])
		return c.apply(operation{o.name, ir.OpMin, numbers}, pos, low, args[2])
	case "min", "max":
		result := args[0]
		for _, arg := range args[1:] {
			if !c.spend(pos, 1) {
				return value{}
			}
			result = c.apply(o, pos, result, arg)
		}
		return result
	}
	return c.apply(o, pos, args...)
}

func (c *checker) choose(o operation, pos token.Pos, condition, x, y value) value {
	cond := c.want(condition, plan.Bool, "the condition of select")
	t, types, ok := c.common(o, pos, []value{x, y})
	if cond == nil || !ok {
		return value{}
	}
	if cond.Op == ir.OpConst && !condition.isArray() && allNumbers(x, y) {
		chosen := *y.number
		if cond.IsBool(true) {
			chosen = *x.number
		}
		if types == floats && !chosen.isFloat() {
			chosen.exact = constant.ToFloat(chosen.exact)
		}
		return chosen.value()
	}
	chosen := c.generic(t, types, func(t plan.Type) *ir.Expr {
		return c.exprs.Apply(ir.OpSelect, cond, c.as(x, t), c.as(y, t))
	})
	if x.packed == y.packed {
		chosen.packed = x.packed
	}
	return c.broadcast(pos, []value{condition, x, y}, chosen)
}

// convert checks "to(x)".
func (c *checker) convert(x value, to plan.Type) value {
	if x.number != nil {
		return c.convertNumber(x, to)
	}
	t := x.defaultType()
	if x.fits(to.Value()) {
		t = to.Value()
	}
	outer := c.converting
	c.converting = true
	e := c.as(x, t)
	if c.converting = outer; t != to {
		e = c.exprs.Convert(to, e)
	}
	return typed(e)
}

func (c *checker) convertNumber(x value, to plan.Type) value {
	n, t := x.number, to.Value()
	switch {
	case to == plan.Bool:
		return typed(c.exprs.Bool(n.float() != 0))
	case to.IsInteger() && n.isFloat():
		n = exact(saturate(n, to))
	case to.IsInteger() && to != t:
		n = exact(unwrap(c.bits(n, t, x.pos), to))
	case to.IsInteger():
		n = exact(n.exact)
	case to != t:
		return typed(c.exprs.Convert(to, c.exprs.Const(t, c.oddBits(n, x.pos))))
	}
	e := c.exprs.Const(t, c.bits(n, t, x.pos))
	switch {
	case !c.frame.constant:
		return typed(e)
	case to == plan.F32:
		return rounded(float64(math.Float32frombits(uint32(e.Bits)))).value()
	case to == plan.F64:
		return rounded(math.Float64frombits(e.Bits)).value()
	}
	return n.value()
}
