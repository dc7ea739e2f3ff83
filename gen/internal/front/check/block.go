package check

import (
	"fmt"
	"go/token"
	"slices"

	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A block collects what a rule or a step's condition comes to. A call that needs statements of its own
// adds them here, so they precede the statement that has the call.
type block struct {
	// owner names the rule or the condition in a message.
	owner string
	stmts []*ir.Stmt
	// temps has the buffers of calls.
	temps []*ir.Buffer
	effects
	// workgroup and noFuse are the options of the block's rule and of all that it calls.
	workgroup int
	noFuse    bool
	// copies has the arrays that have been stored in temps since the last statement that changed anything.
	copies map[copyKey]value
}

type copyKey struct {
	element  *ir.Expr
	shape    string
	boundary ir.Boundary
}

// collect returns the block that check fills.
func (c *checker) collect(owner string, check func()) *block {
	outer, b := c.block, &block{owner: owner}
	c.block, c.sites = b, map[*ir.Expr]token.Pos{}
	check()
	c.block = outer
	return b
}

// emit adds statements that run at once.
func (c *checker) emit(pos token.Pos, stmts ...*ir.Stmt) {
	c.inspect(pos, stmts...)
	c.block.stmts = append(c.block.stmts, stmts...)
}

// inspect finds the errors, the requirements and the effects of statements that run at once.
func (c *checker) inspect(pos token.Pos, stmts ...*ir.Stmt) {
	if !c.spend(pos, 8*len(stmts)) {
		return
	}
	for _, s := range stmts {
		if s.Along != nil && s.Target.Declared {
			// A recurrence may read the zeros that its target starts with.
			c.block.addWrite(c.owners[s.Target], pos, false)
		}
	}
	for _, s := range stmts {
		s.Pos = c.position(pos)
		roots := operandsOf(s)
		for _, span := range s.Ranges {
			roots = append(roots, span.Lo, span.Hi)
		}
		c.addReads(pos, s.Target, roots...)
		c.checkSparse(pos, roots...)
		c.checkRangeDivisors(pos, s)
		c.checkBounds(c.block.owner, pos, s)
	}
	for _, s := range stmts {
		c.block.addWrite(c.owners[s.Target], pos, s.Op != ir.OpInvalid)
	}
}

func operandsOf(s *ir.Stmt) []*ir.Expr { return append([]*ir.Expr{s.Value, s.Cond}, s.Subs...) }

// loads returns the reads in roots of the buffers that match.
func (c *checker) loads(match func(*ir.Buffer) bool, roots ...*ir.Expr) (loads []*ir.Expr) {
	ir.Walk(func(e *ir.Expr) bool {
		if e.Op == ir.OpLoad && match(e.Buffer) {
			loads = append(loads, e)
		}
		return e.Has&ir.HasLoad != 0 && c.spend(c.latest, 1)
	}, roots...)
	return loads
}

// label returns the name for a temp that the code in hand calls name. It starts with the user's outermost
// call, and shows nothing of the standard library's insides.
func (c *checker) label(name string) string {
	switch call := c.frame.call; {
	case call == nil:
		return name
	case c.standard:
		return call.Text
	default:
		return call.Text + "." + name
	}
}

// newTemp returns all of a new temp that no rule can name.
func (c *checker) newTemp(label string, pos token.Pos, t plan.Type, shape []*ir.Expr) value {
	name := &syntax.Name{At: pos, Text: label}
	sym := &symbol{name: *name, kind: kindTemp, label: label, assigned: true}
	v := c.defineTemp(sym, pos, t, shape)
	v.whole = name
	return v
}

// defineTemp gives an undeclared temp its buffer.
func (c *checker) defineTemp(sym *symbol, pos token.Pos, t plan.Type, shape []*ir.Expr) value {
	b := &ir.Buffer{Name: sym.name.Text, Pos: c.position(pos), Type: t, Shape: shape}
	if sym.label != "" {
		c.labels[sym.label]++
		if b.Name = sym.label; c.labels[sym.label] > 1 || c.root.symbols[sym.label] != nil {
			b.Name = fmt.Sprintf("%s.%d", sym.label, c.labels[sym.label])
		}
		c.block.temps = append(c.block.temps, b)
		c.hoisted++
	}
	sym.value = c.wholeBuffer(sym, b)
	return sym.value
}

// assignWhole returns the statement that stores an array's element in all of to.
func (c *checker) assignWhole(pos token.Pos, to value, element *ir.Expr) *ir.Stmt {
	ranges, renaming := c.indexAxes(to.shape, false, pos)
	return &ir.Stmt{
		Pos: c.position(pos), Target: to.array.buffer, Subs: slices.Concat(to.prefix(), c.indexValues(ranges)),
		Value: renaming.rename(element), Ranges: ranges, Cond: c.exprs.Bool(true),
	}
}

func (c *checker) indexValues(ranges []ir.Range) []*ir.Expr {
	values := make([]*ir.Expr, len(ranges))
	for i, r := range ranges {
		values[i] = c.exprs.Var(r.Index)
	}
	return values
}

// copyOf returns a temp that holds v as type t, with any boundary that padded gave it.
func (c *checker) copyOf(v value, t plan.Type, label string, pos token.Pos) value {
	key := copyKey{element: c.as(v, t), shape: shapeKey(v.shape)}
	if p := v.padding(); p != nil {
		key.boundary = c.boundaryAs(*p, t, "the boundary of padded")
	}
	c.hoisted++
	if temp, ok := c.block.copies[key]; ok {
		return temp
	}
	if v.packed != 0 {
		t = v.packed
	}
	temp := c.newTemp(label, pos, t, v.shape)
	if v.padding() != nil {
		temp.array.buffer.Boundary = slices.Repeat([]ir.Boundary{key.boundary}, len(v.shape))
		temp.view = &view{padding: v.padding()}
	}
	c.emit(pos, c.assignWhole(pos, temp, key.element))
	if c.block.copies == nil {
		c.block.copies = map[copyKey]value{}
	}
	c.block.copies[key] = temp
	return temp
}

func shapeKey(shape []*ir.Expr) string {
	ids := make([]int, len(shape))
	for i, extent := range shape {
		ids[i] = extent.ID
	}
	return fmt.Sprint(ids)
}

// canHoist reports whether the call at name can run before its statement, and gives an error if not.
func (c *checker) canHoist(name *syntax.Name, args ...value) bool {
	if c.block == nil {
		c.errorf(name.At, "%s needs statements of its own, so it may stand only in a rule or in a step's condition", name.Text)
		return false
	}
	for _, arg := range args {
		if !arg.valid() || arg.number != nil || arg.array != nil {
			continue
		}
		for _, v := range c.as(arg, arg.defaultType()).Free {
			if !slices.Contains(c.axes[:], v) {
				c.errorf(arg.pos, "%s works on whole arrays, so its arguments cannot depend on %s; assign the argument for all values of %[2]s first, and pass the whole of that",
					name.Text, v.Name)
				return false
			}
		}
	}
	return true
}
