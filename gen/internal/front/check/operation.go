package check

import (
	"go/constant"
	"go/token"
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// An operation is an operator or function whose operands have one type.
type operation struct {
	name  string
	op    ir.Op
	takes typeSet
}

// operators has the binary operators, and the functions that an assignment may use.
var operators = map[string]operation{
	"+": {"+", ir.OpAdd, numbers}, "-": {"-", ir.OpSub, numbers}, "*": {"*", ir.OpMul, numbers}, "/": {"/", ir.OpDiv, numbers},
	"%": {"%", ir.OpRem, integers}, "<<": {"<<", ir.OpShl, integers}, ">>": {">>", ir.OpShr, integers},
	"&": {"&", ir.OpAnd, integers | bools}, "|": {"|", ir.OpOr, integers | bools}, "^": {"^", ir.OpXor, integers | bools},
	"&^": {"&^", ir.OpAnd, integers},
	"&&": {"&&", ir.OpLogicalAnd, bools}, "||": {"||", ir.OpLogicalOr, bools},
	"==": {"==", ir.OpEq, numbers | bools}, "!=": {"!=", ir.OpNe, numbers | bools},
	"<": {"<", ir.OpLt, numbers}, "<=": {"<=", ir.OpLe, numbers}, ">": {">", ir.OpLt, numbers}, ">=": {">=", ir.OpLe, numbers},
	"min": {"min", ir.OpMin, numbers}, "max": {"max", ir.OpMax, numbers},
}

func (c *checker) unary(op token.Token, pos token.Pos, x value) value {
	switch op {
	case token.SUB:
		return c.apply(operation{"-", ir.OpNeg, numbers}, pos, x)
	case token.XOR:
		return c.apply(operation{"^", ir.OpComplement, integers}, pos, x)
	case token.NOT:
		return c.apply(operation{"!", ir.OpNot, bools}, pos, x)
	}
	if !x.valid() || !c.takes(operation{name: "+", takes: numbers}, pos, x) {
		return value{}
	}
	return x
}

func (c *checker) binary(name string, pos token.Pos, x, y value) value {
	o := operators[name]
	switch name {
	case ">", ">=":
		x, y = y, x
	case "&^":
		y = c.apply(operation{name, ir.OpComplement, integers}, pos, c.typedLike(y, x))
	case "<<", ">>":
		return c.shift(o, pos, x, y)
	}
	return c.apply(o, pos, x, y)
}

// typedLike gives an untyped v the type of other, if that has one which v fits.
func (c *checker) typedLike(v, other value) value {
	if v.valid() && other.expr != nil && v.fits(other.expr.Type) {
		return c.withType(v, other.expr.Type)
	}
	return v
}

// takes reports whether o takes an operand like x, and gives an error if not.
func (c *checker) takes(o operation, pos token.Pos, x value) bool {
	if x.types()&o.takes != 0 {
		return true
	}
	var hint string
	switch {
	case o.op == ir.OpRem && x.types() == floats:
		hint = "; for floats write mod(x, y)"
	case o.op == ir.OpXor && x.types() == floats:
		hint = "; for a power write pow(x, y)"
	case o.takes == floats:
		hint = "; convert it with f32(...)"
	case x.types() == bools:
		hint = "; i32(b) turns a bool into 0 or 1"
	}
	c.errorf(pos, "%s takes %s, not %s%s", o.name, o.takes, x.describe(), hint)
	return false
}

// common finds the type that operands share. If none is typed it returns no type, and the types that all could have.
func (c *checker) common(o operation, pos token.Pos, args []value) (t plan.Type, types typeSet, ok bool) {
	if !allValid(args...) {
		return 0, 0, false
	}
	types = o.takes
	first := args[max(slices.IndexFunc(args, func(v value) bool { return v.expr != nil }), 0)]
	for _, arg := range args {
		if !c.takes(o, pos, arg) {
			return 0, 0, false
		}
		if types &= arg.types(); types == 0 || first.expr != nil && !arg.fits(first.expr.Type) {
			c.mismatch(o, pos, first, arg)
			return 0, 0, false
		}
	}
	if first.expr != nil {
		return first.expr.Type, types, true
	}
	if types == numbers && slices.ContainsFunc(args, func(v value) bool { return v.defaultType().IsFloat() }) {
		types = floats
	}
	return 0, types, true
}

func (c *checker) mismatch(o operation, pos token.Pos, x, y value) {
	to := x.defaultType()
	// Suggest the conversion that loses least.
	if other := y.defaultType(); setOf(other) > setOf(to) || setOf(other) == setOf(to) && other.Size() > to.Size() {
		to = other
	}
	c.errorf(pos, "%s has operands of mismatched types: %s and %s; nothing converts by itself, so write %s(...)", o.name, x.describe(), y.describe(), to)
}

// generic builds a value of type t now, or without a type an open value.
func (c *checker) generic(t plan.Type, types typeSet, build func(plan.Type) *ir.Expr) value {
	if t != 0 {
		return typed(build(t))
	}
	return c.newOpen(types, build)
}

func allNumbers(args ...value) bool {
	return !slices.ContainsFunc(args, func(v value) bool { return v.number == nil })
}

// apply checks an operation on args, element by element if some are arrays.
func (c *checker) apply(o operation, pos token.Pos, args ...value) value {
	t, types, ok := c.common(o, pos, args)
	if !ok {
		return value{}
	}
	if allNumbers(args...) && o.op != ir.OpMulhi && !countsBits(o.op) {
		if v, ok := c.fold(o, pos, args); ok {
			v.pos = args[0].pos
			return v
		}
	}
	if t == 0 && (givesBool(o.op) || countsBits(o.op)) {
		// The context says nothing about these operands.
		if t = plan.I32; types == floats {
			t = plan.F32
		}
	}
	if types == numbers && (o.op == ir.OpDiv || o.op == ir.OpMod) {
		// Untyped integers divide as integers, whatever their context.
		types = integers
	}
	return c.broadcast(pos, args, c.generic(t, types, func(t plan.Type) *ir.Expr {
		operands := make([]*ir.Expr, len(args))
		for i, arg := range args {
			operands[i] = c.as(arg, t)
		}
		if result, ok := foldBools(o.op, operands); ok {
			return c.exprs.Bool(result)
		}
		return c.exprs.Apply(o.op, operands...)
	}))
}

func givesBool(op ir.Op) bool {
	return op == ir.OpEq || op == ir.OpNe || op == ir.OpLt || op == ir.OpLe || op == ir.OpIsNaN || op == ir.OpIsInf
}

func countsBits(op ir.Op) bool { return op == ir.OpPopcount || op == ir.OpClz || op == ir.OpCtz }

// shift checks <<, >> and rotl, whose count has a type of its own.
func (c *checker) shift(o operation, pos token.Pos, x, count value) value {
	t, _, ok := c.common(o, pos, []value{x})
	if !ok || !count.valid() || !c.takes(o, pos, count) {
		return value{}
	}
	if n := count.number; n != nil && o.op != ir.OpRotl {
		switch whole := n.integer(); {
		case constant.Sign(whole) >= 0:
			if x.number != nil {
				v, _ := c.fold(o, pos, []value{x, count})
				return v
			}
			count.number = exact(foldExact(ir.OpMin, whole, constant.MakeInt64(math.MaxInt32)))
		case c.frame.function == nil:
			return c.errorf(count.pos, "the shift count %s is negative", n)
		}
	}
	by := c.wantInteger(count, "a shift count")
	return c.broadcast(pos, []value{x, count}, c.generic(t, integers, func(t plan.Type) *ir.Expr {
		return c.exprs.Apply(o.op, c.as(x, t), by)
	}))
}
