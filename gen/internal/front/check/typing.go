package check

import (
	"go/token"
	"maps"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A typing decides the types of the locals that start untyped in one call of a scalar func.
//
// They first get their default types. If that gives errors, the body is checked again with them untyped,
// and each takes the first type that is assigned to it. That repeats until a pass learns nothing new.
type typing struct {
	// defaulted is set once a local has taken its default type.
	defaulted bool
	// blind is set if an argument is invalid, so that nothing can be learned.
	blind bool
	// types is nil in the first attempt. It has the type of each local, by where that is first set.
	types   map[token.Pos]plan.Type
	learned bool
	// carried has a guess for each local that a loop changes, but that is still untyped.
	carried map[token.Pos]plan.Type
}

// withTypedLocals returns what check gives once the locals of the current frame have the types that they need.
func (c *checker) withTypedLocals(args []value, check func() []value) []value {
	t := &typing{blind: !allValid(args...)}
	c.frame.typing = t
	errs, faults, lasting, undo := len(c.errs), c.faults, c.lasting, len(c.undo)
	results := check()
	for again := t.defaulted && c.faults > faults; again && !c.stopped && c.lasting == lasting; again = t.learned || len(t.carried) > 0 {
		for _, forget := range slices.Backward(c.undo[undo:]) {
			forget()
		}
		c.errs, c.faults, c.undo = c.errs[:errs], faults, c.undo[:undo]
		if t.types == nil {
			t.types = map[token.Pos]plan.Type{}
		}
		if !t.learned {
			maps.Copy(t.types, t.carried)
		}
		t.learned, t.carried = false, map[token.Pos]plan.Type{}
		results = check()
	}
	return results
}

// remember notes how to drop something that was cached since there were so many faults, if it met one.
// Otherwise it would hide the error from a later attempt.
func (c *checker) remember(faults int, forget func()) {
	if c.faults > faults {
		c.undo = append(c.undo, forget)
	}
}

// learnedType gives an untyped v the type found for the local that is first set at pos, if there is one.
func (c *checker) learnedType(pos token.Pos, v value) value {
	if t := c.frame.typing.types[pos]; t != 0 && v.valid() && v.expr == nil && v.fits(t) {
		return c.withType(v, t)
	}
	return v
}

// firstValue returns v as the value that a local starts with.
func (c *checker) firstValue(pos token.Pos, v value) value {
	t := c.frame.typing
	switch {
	case t.types == nil:
	case t.blind && v.expr == nil:
		return value{}
	case t.types[pos] == 0:
		return v
	default:
		v = c.learnedType(pos, v)
	}
	t.defaulted = t.defaulted || v.valid() && v.expr == nil
	return c.withDefaultType(v)
}

// learn notes that the untyped l is given v.
func (c *checker) learn(l *local, v value) {
	t := c.frame.typing
	switch {
	case t.types == nil || t.types[l.first] != 0 || !v.valid():
	case v.expr == nil:
		if t.carried[l.first] == plan.I32 {
			t.carried[l.first] = v.defaultType()
		}
	case l.value.fits(v.expr.Type):
		t.types[l.first], t.learned = v.expr.Type, true
	default:
		t.types[l.first], t.learned = l.value.defaultType(), true
	}
}

// standIn returns a value for an untyped local inside a loop, in a pass that only looks for types.
func (c *checker) standIn(l *local) value {
	t, first := c.frame.typing, l.value
	if t.carried[l.first] == 0 {
		t.carried[l.first] = first.defaultType()
	}
	types := first.types()
	if first.defaultType().IsFloat() {
		types = floats
	}
	v := c.newOpen(types, func(wanted plan.Type) *ir.Expr {
		// A conversion takes any type, and a comparison asks for a default one.
		if guess := t.carried[l.first]; !c.converting && (guess == plan.I32 || guess == plan.F32 && wanted != plan.I32) {
			t.carried[l.first] = wanted
		}
		return c.exprs.Var(c.exprs.NewVar("local", wanted))
	})
	v.shape, v.whole = first.shape, first.whole
	return v
}
