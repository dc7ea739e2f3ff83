package check

import (
	"go/token"

	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A value is a checked expression. It is typed, an untyped constant, or open; the zero value is invalid.
type value struct {
	expr   *ir.Expr
	number *number
	open   *open
	pos    token.Pos
	// shape has the extents of a whole array, whose element is written in terms of checker.axes.
	shape []*ir.Expr
	// whole names an array that gave the value its shape. It is nil if the shape is only that of "...".
	whole *syntax.Name
	// array is set if the value is a buffer or a table, or a sub-array of one, and so may take subscripts.
	array *symbol
	view  *view
	// packed is the storage type that the value was just loaded from or converted to, or 0.
	packed plan.Type
}

func typed(e *ir.Expr) value { return value{expr: e} }

// storedAs notes that v comes straight from an element of type t. No copy can be quantised, so that is not noted.
func (v value) storedAs(t plan.Type) value {
	if v.packed = 0; t != t.Value() && !t.IsQuantised() {
		v.packed = t
	}
	return v
}

func (v value) valid() bool   { return v.expr != nil || v.number != nil || v.open != nil }
func (v value) isArray() bool { return len(v.shape) > 0 }

func allValid(values ...value) bool {
	for _, v := range values {
		if !v.valid() {
			return false
		}
	}
	return true
}

// An open value is untyped without being constant: 1 << k, a table's element, select(c, 1, 2).
// It takes its type from its context, as Go's shifts do.
type open struct {
	id    int
	types typeSet
	build func(plan.Type) *ir.Expr
	built map[plan.Type]*ir.Expr
}

func (c *checker) newOpen(types typeSet, build func(plan.Type) *ir.Expr) value {
	c.open++
	return value{open: &open{id: c.open, types: types, build: build}}
}

// A typeSet is the types that an operation takes, or that an untyped value can have.
type typeSet uint8

const (
	bools typeSet = 1 << iota
	integers
	floats
	numbers = integers | floats
)

func setOf(t plan.Type) typeSet {
	switch {
	case t.IsInteger():
		return integers
	case t.IsFloat():
		return floats
	}
	return bools
}

func (s typeSet) has(t plan.Type) bool { return s&setOf(t) != 0 }

func (s typeSet) String() string {
	return [...]string{bools: "bools", integers: "integers", floats: "floats", numbers: "numbers",
		bools | integers: "integers or bools", bools | numbers: "numbers or bools"}[s]
}

// types returns the types that v could have.
func (v value) types() typeSet {
	switch {
	case v.expr != nil:
		return setOf(v.expr.Type)
	case v.open != nil:
		return v.open.types
	case v.number.integer() != nil:
		return numbers
	}
	return floats
}

// defaultType returns the type of v where its context asks for none.
func (v value) defaultType() plan.Type {
	switch {
	case v.expr != nil:
		return v.expr.Type
	case v.open != nil && v.open.types == floats, v.number != nil && v.number.isFloat():
		return plan.F32
	}
	return plan.I32
}

// describe names v's type for a message.
func (v value) describe() string {
	if v.number != nil {
		return "the constant " + v.number.String()
	}
	return v.defaultType().String()
}

// fits reports whether v has type t or may adapt to it. A constant may still be out of range.
func (v value) fits(t plan.Type) bool {
	if v.expr != nil {
		return v.expr.Type == t
	}
	return v.types().has(t)
}

// as returns v, which fits t, as an expression.
func (c *checker) as(v value, t plan.Type) *ir.Expr {
	switch {
	case v.expr != nil:
		return v.expr
	case v.number != nil:
		return c.exprs.Const(t, c.bits(v.number, t, v.pos))
	}
	if v.open.built[t] == nil {
		if v.open.built == nil {
			v.open.built = map[plan.Type]*ir.Expr{}
		}
		faults := c.faults
		v.open.built[t] = v.open.build(t)
		c.remember(faults, func() { delete(v.open.built, t) })
	}
	return v.open.built[t]
}

// withDefaultType gives an untyped value its default type.
func (c *checker) withDefaultType(v value) value {
	if !v.valid() {
		return v
	}
	return c.withType(v, v.defaultType())
}

// withType gives v a type that it fits.
func (c *checker) withType(v value, t plan.Type) value {
	v.expr, v.number, v.open = c.as(v, t), nil, nil
	return v
}

// want returns v as type t, or nil. what names the place for a message.
func (c *checker) want(v value, t plan.Type, what string) *ir.Expr {
	switch {
	case !v.valid():
	case v.fits(t):
		return c.as(v, t)
	case t == plan.Bool:
		c.errorf(v.pos, "%s must be bool, not %s; compare it, as in x != 0", what, v.describe())
	default:
		c.errorf(v.pos, "%s must be %s, not %s; convert it with %s(...)", what, t, v.describe(), t)
	}
	return nil
}

// wantInteger returns v as any integer type, or nil.
func (c *checker) wantInteger(v value, what string) *ir.Expr {
	switch {
	case !v.valid():
		return nil
	case v.types()&integers == 0:
		c.errorf(v.pos, "%s must be an integer, not %s; convert it with i32(...)", what, v.describe())
		return nil
	case v.expr != nil:
		return v.expr
	}
	return c.as(v, plan.I32)
}
