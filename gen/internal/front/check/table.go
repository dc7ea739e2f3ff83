package check

import (
	"go/constant"
	"go/token"
	"maps"
	"slices"

	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A table is an array of untyped constants. It becomes one buffer for each type that it is read as.
type table struct {
	name    syntax.Name
	lengths []int
	shape   []*ir.Expr
	elems   []value
	types   typeSet
	buffers map[plan.Type]*ir.Buffer
	// rows is set for a list of texts, and has the length of each.
	rows *table
}

func (c *checker) defineConst(sym *symbol, decl syntax.Const) value {
	if decl.Bad {
		return value{}
	}
	t := &table{name: decl.Name, lengths: decl.Shape, types: numbers, buffers: map[plan.Type]*ir.Buffer{}}
	if stem := c.stem; stem != "" {
		t.name.Text = stem + "." + t.name.Text
	}
	what := "const " + decl.Name.Text
	for i, e := range decl.Elems {
		v := c.mustBeConstant(c.value(e), e.Pos(), what)
		switch {
		case !v.valid():
			return value{}
		case i == 0 && v.types() == bools:
			t.types = bools
		case (v.types() == bools) != (t.types == bools):
			return c.errorf(e.Pos(), "table %s mixes bools and numbers", decl.Name.Text)
		case v.defaultType().IsFloat():
			t.types = floats
		}
		t.elems = append(t.elems, v)
	}
	if len(decl.Shape) == 0 {
		return t.elems[0]
	}
	for _, length := range decl.Shape {
		t.shape = append(t.shape, c.exprs.Int(int64(length)))
	}
	if sym.table = t; decl.Lengths != nil {
		t.rows = rowLengths(t, decl.Lengths)
	}
	v := c.readTable(t, c.axisSubscripts(t.shape), token.NoPos)
	v.shape, v.array = t.shape, sym
	return v
}

func rowLengths(of *table, lengths []int) *table {
	t := &table{name: of.name, lengths: of.lengths[:1], shape: of.shape[:1], types: numbers, buffers: map[plan.Type]*ir.Buffer{}}
	t.name.Text += ".len"
	for _, n := range lengths {
		t.elems = append(t.elems, exact(constant.MakeInt64(int64(n))).value())
	}
	return t
}

// used returns the buffers that t has become.
func (t *table) used() (buffers []*ir.Buffer) {
	if t == nil {
		return nil
	}
	for _, as := range slices.Sorted(maps.Keys(t.buffers)) {
		buffers = append(buffers, t.buffers[as])
	}
	return append(buffers, t.rows.used()...)
}

// tableElement returns t[subs], which is a constant if the subscripts are.
func (c *checker) tableElement(t *table, subs []*ir.Expr, pos token.Pos) value {
	at := 0
	for axis, sub := range subs {
		i, ok := c.canonical(sub).expr.Int()
		inside := 0 <= i && i < int64(t.lengths[axis])
		if ok && !inside && c.frame.constant {
			return c.errorf(pos, "subscript %d is outside table %s, whose extent is %d", i, t.name.Text, t.lengths[axis])
		}
		if !ok || !inside {
			return c.readTable(t, subs, pos)
		}
		at = at*t.lengths[axis] + int(i)
	}
	return t.elems[at]
}

func (c *checker) readTable(t *table, subs []*ir.Expr, pos token.Pos) value {
	if call := c.frame.call; call != nil && pos.IsValid() {
		pos = call.At
	}
	var known plan.Type
	if t.types == bools {
		known = plan.Bool
	}
	return c.generic(known, t.types, func(as plan.Type) *ir.Expr {
		load := c.exprs.Load(c.tableBuffer(t, as, pos), slices.Clone(subs)...)
		c.mention(load, pos)
		return load
	})
}

// tableBuffer returns t's elements as one type; use, if valid, is where they are read so.
func (c *checker) tableBuffer(t *table, as plan.Type, use token.Pos) *ir.Buffer {
	if b := t.buffers[as]; b != nil {
		return b
	}
	b := &ir.Buffer{Name: t.name.Text, Pos: c.position(t.name.At), Type: as, Shape: t.shape, Role: plan.Table, Data: make([]uint64, len(t.elems))}
	t.buffers[as] = b
	defer c.remember(c.faults, func() { delete(t.buffers, as) })
	for i, v := range t.elems {
		if v.expr != nil {
			b.Data[i] = v.expr.Bits
			continue
		}
		if as.IsInteger() && !inRange(v.number.integer(), as) && use.IsValid() {
			c.errorf(use, "table %s is read as %s here, and its element %s overflows %s; convert the read, as in i64(%s[i])", b.Name, as, v.number, as, b.Name)
			break
		}
		b.Data[i] = c.bits(v.number, as, v.pos)
	}
	return b
}
