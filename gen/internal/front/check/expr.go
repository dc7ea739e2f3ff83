package check

import (
	"go/token"

	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// value checks an expression. It visits every operand, so that one error does not hide another.
func (c *checker) value(e syntax.Expr) value {
	c.depth++
	defer func() { c.depth-- }()
	if !c.spend(e.Pos(), 2+len(c.frame.scopes)/4) {
		return value{}
	}
	var v value
	switch e := e.(type) {
	case *syntax.Name:
		v = c.name(e)
	case *syntax.Number:
		v = c.bounded(exact(e.Value), e.At)
	case *syntax.Unary:
		v = c.unary(e.Op, e.At, c.value(e.X))
	case *syntax.Binary:
		v = c.binary(e.Op.String(), e.OpAt, c.value(e.X), c.value(e.Y))
	case *syntax.Index:
		v = c.element(e)
	case *syntax.Call:
		v = c.call(e)
	case *syntax.Reduce:
		v = c.reduceOver(e)
	}
	v.pos = e.Pos()
	return v
}

func (c *checker) values(list []syntax.Expr) []value {
	values := make([]value, len(list))
	for i, e := range list {
		values[i] = c.value(e)
	}
	return values
}

// scalar checks an expression that stands among subscripts.
func (c *checker) scalar(e syntax.Expr) value { return c.mustBeScalar(c.value(e)) }

// mustBeScalar refuses a whole array. It lets the axes of "..." pass, and any array in a scalar func,
// since that applies to each element of its arguments.
func (c *checker) mustBeScalar(v value) value {
	if v.isArray() && v.whole != nil && !c.frame.elementwise() {
		name := c.wholeName(v)
		return c.errorf(name.At, "%s is a whole array here, but a statement uses subscripts or whole arrays, not both; give %s subscripts", name.Text, name.Text)
	}
	return v
}

// wholeName returns the name of an array in v, at a place that is not inside some func.
func (c *checker) wholeName(v value) syntax.Name {
	name := *v.whole
	if name.At < v.pos || c.position(name.At).Line != c.position(v.pos).Line {
		name.At = v.pos
	}
	return name
}

// condition checks what follows "if" or "while", which may be absent.
func (c *checker) condition(e syntax.Expr, check func(syntax.Expr) value) value {
	if e == nil {
		return typed(c.exprs.Bool(true))
	}
	v := check(e)
	if c.want(v, plan.Bool, "a condition") == nil {
		return value{}
	}
	return v
}

// constant checks an expression that must be a constant of type t, and returns nil after an error.
func (c *checker) constant(e syntax.Expr, t plan.Type, what string) *ir.Expr {
	defer c.enter(&frame{constant: true})()
	return c.want(c.mustBeConstant(c.value(e), e.Pos(), what), t, what)
}

func (c *checker) mustBeConstant(v value, pos token.Pos, what string) value {
	if v.valid() && v.number == nil && (v.expr == nil || v.expr.Op != ir.OpConst) {
		return c.errorf(pos, "%s must be a constant expression: it may use numbers, consts and fixed dims", what)
	}
	return v
}
