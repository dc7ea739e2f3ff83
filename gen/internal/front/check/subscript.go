package check

import (
	"go/token"
	"slices"

	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A view lets a value take subscripts though it is not all of a buffer. If it is not part of one either,
// or has another boundary, they go to a copy, which the optimiser fuses away.
type view struct {
	// prefix has the subscripts that chose a sub-array.
	prefix  []*ir.Expr
	padding *padding
}

func (v value) prefix() []*ir.Expr {
	if v.view == nil {
		return nil
	}
	return v.view.prefix
}

func (v value) padding() *padding {
	if v.view == nil {
		return nil
	}
	return v.view.padding
}

// subscriptable returns v, which may now take subscripts.
func (v value) subscriptable() value {
	if v.array == nil && v.view == nil && v.isArray() {
		v.view = new(view)
	}
	return v
}

// A selection is the checked subscripts of a read or a write.
type selection struct {
	subs     []*ir.Expr
	operands []value
	// kept has the extents of the axes without subscripts: the leading ones, or else the last.
	kept    []*ir.Expr
	leading bool
}

// with returns a subscript for each axis, given those of the kept ones.
func (s *selection) with(kept []*ir.Expr) []*ir.Expr {
	if s.leading {
		return slices.Concat(kept, s.subs)
	}
	return slices.Concat(s.subs, kept)
}

// element checks "array[subs]".
func (c *checker) element(e *syntax.Index) value {
	array := c.indexed(e)
	if e.Leading && len(e.Subs) == 0 {
		array.whole = nil
		return array
	}
	s := c.subscripts(e, array, true)
	switch {
	case s == nil:
		return value{}
	case len(s.kept) > 0 && !s.leading:
		if array.array != nil && !c.keepsBoundary(array) && !inside(s.subs, array.shape) {
			// Only a copy has padded's boundary on these axes.
			array.array, array.view = nil, &view{padding: array.padding()}
		}
		return c.subArray(&e.Array, array, s.subs)
	}
	v := c.read(&e.Array, array, s.with(c.axisSubscripts(s.kept)))
	if len(s.kept) > 0 {
		v = c.asArray(v)
	}
	return c.broadcast(e.Pos(), append(s.operands, value{shape: s.kept}), v)
}

// inside reports whether subs are constants within the first extents of a shape.
func inside(subs, shape []*ir.Expr) bool {
	for axis, sub := range subs {
		at, fixed := sub.Int()
		if extent, _ := shape[axis].Int(); !fixed || at < 0 || at >= extent {
			return false
		}
	}
	return true
}

// asArray returns v in a form that can have a shape. A constant cannot, since folding would drop it.
func (c *checker) asArray(v value) value {
	if v.number == nil {
		return v
	}
	types := numbers
	if v.number.isFloat() {
		types = floats
	}
	return c.newOpen(types, func(t plan.Type) *ir.Expr { return c.as(v, t) })
}

// indexed returns the array that e subscripts.
func (c *checker) indexed(e *syntax.Index) value {
	if e.Of != nil {
		return c.value(e.Of).subscriptable()
	}
	array := c.name(&e.Array)
	if array.pos = e.Pos(); array.valid() && array.array == nil && array.view == nil && len(e.Subs) > 0 {
		return c.errorf(e.Pos(), "%s is not a buffer or a table, so it takes no subscripts", e.Array.Text)
	}
	return array
}

// subArray returns what is left of array after its first subscripts.
func (c *checker) subArray(name *syntax.Name, array value, subs []*ir.Expr) value {
	if array.array == nil {
		if !c.canHoist(name, array) {
			return value{}
		}
		array = c.copyOf(array, array.defaultType(), c.label(name.Text), c.callerPos(name.At))
	}
	shape, prefix := array.shape[len(subs):], slices.Concat(array.prefix(), subs)
	v := c.asArray(c.load(array.array, slices.Concat(prefix, c.axisSubscripts(shape)), name.At))
	v.shape, v.whole, v.array, v.view = shape, name, array.array, &view{prefix, array.padding()}
	return v
}

// read returns an element of the array at name.
func (c *checker) read(name *syntax.Name, array value, subs []*ir.Expr) value {
	if array.array != nil && c.keepsBoundary(array) {
		return c.load(array.array, slices.Concat(array.prefix(), subs), name.At)
	}
	if !c.canHoist(name, array) {
		return value{}
	}
	var known plan.Type
	if array.expr != nil {
		known = array.expr.Type
	}
	label, pos := c.label(name.Text), c.callerPos(name.At)
	c.hoisted++
	v := c.generic(known, array.types(), func(t plan.Type) *ir.Expr {
		return c.load(c.copyOf(array, t, label, pos).array, subs, pos).expr
	})
	v.packed = array.packed
	return v
}

// keepsBoundary reports whether reads outside v, a part of a buffer or a table, give what reads outside that do.
func (c *checker) keepsBoundary(v value) bool {
	p, b := v.padding(), v.array.buffer
	if p == nil || !v.isArray() {
		return true
	}
	if b == nil || b.Boundary == nil {
		return false
	}
	want := c.boundaryAs(*p, b.Type.Value(), "the boundary of padded")
	return !slices.ContainsFunc(b.Boundary[len(v.prefix()):], func(own ir.Boundary) bool { return own != want })
}

// load returns an element of a buffer or a table.
func (c *checker) load(array *symbol, subs []*ir.Expr, pos token.Pos) value {
	if array.table != nil {
		return c.tableElement(array.table, subs, pos)
	}
	load := c.exprs.Load(array.buffer, subs...)
	c.mention(load, pos)
	return typed(load).storedAs(load.Buffer.Type)
}

// subscripts checks those of a read or a write, and tells each index the axes that it subscripts alone.
// partial allows a sub-array. The result is nil unless all is valid.
func (c *checker) subscripts(e *syntax.Index, array value, partial bool) *selection {
	s := &selection{leading: e.Leading}
	for _, sub := range e.Subs {
		v := c.scalar(sub)
		x := c.wantInteger(v, "a subscript")
		s.subs, s.operands = append(s.subs, x), append(s.operands, v)
		partial = partial && !v.isArray() && (x == nil || len(x.Free) == 0)
	}
	rank, n := len(array.shape), len(e.Subs)
	if array.valid() && (n > rank || n < rank && !partial && !e.Leading) {
		array = c.errorf(e.Pos(), "%s has rank %d (shape %s), so it takes %s, not %d",
			e.Array.Text, rank, formatShape(array.shape), plural(rank, "subscript"), n)
	}
	first := 0
	if e.Leading {
		first = rank - n
	}
	for i, sub := range e.Subs {
		switch index := c.bareIndex(sub); {
		case index == nil:
		case array.valid():
			c.useAxis(index, axisUse{e.Array.Text, first + i, array.shape[first+i], sub.Pos()})
		default:
			index.excused = true
		}
	}
	if !array.valid() || slices.Contains(s.subs, nil) {
		return nil
	}
	if s.kept = array.shape[n:]; e.Leading {
		s.kept = array.shape[:first]
	}
	return s
}

func (c *checker) useAxis(x *index, use axisUse) {
	if !x.given && len(x.uses) > 0 && x.uses[0].extent != use.extent && c.mayAgree(x.uses[0].extent, use.extent) {
		return
	}
	x.uses = append(x.uses, use)
}

// bareIndex returns the index that e is, or nil.
func (c *checker) bareIndex(e syntax.Expr) *index {
	if name, ok := e.(*syntax.Name); ok {
		if l := c.frame.lookup(name.Text); l != nil {
			return l.index
		}
	}
	return nil
}
