package check

import (
	"fmt"
	"go/token"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A whole array is its element at checker.axes. Those count from the last axis, and an extent of 1 is read at 0,
// so NumPy's broadcasting changes no expression: only shapes merge. A statement or a reduction then swaps the axes for indexes.

func (c *checker) newIndex(name string) *ir.Var { return c.exprs.NewVar(name, plan.I32) }

func (c *checker) axisSubscripts(shape []*ir.Expr) []*ir.Expr {
	subs := make([]*ir.Expr, len(shape))
	for axis, extent := range shape {
		if subs[axis] = c.exprs.Int(0); !extent.IsInt(1) {
			subs[axis] = c.exprs.Var(c.axes[len(shape)-1-axis])
		}
	}
	return subs
}

// wholeBuffer makes b the value of sym.
func (c *checker) wholeBuffer(sym *symbol, b *ir.Buffer) value {
	sym.buffer, c.owners[b] = b, sym
	return value{expr: c.exprs.Load(b, c.axisSubscripts(b.Shape)...), shape: b.Shape, array: sym}.storedAs(b.Type)
}

// broadcast gives result the shape that the operands have together.
func (c *checker) broadcast(pos token.Pos, operands []value, result value) value {
	if !result.valid() {
		return value{}
	}
	if result.expr != nil {
		// Every operation comes through here, and its node lists its free variables.
		c.work += len(result.expr.Free)
	}
	result.shape, result.whole, result.array, result.view, result.pos = nil, nil, nil, nil, pos
	for _, v := range operands {
		if !v.isArray() {
			continue
		}
		merged, clash := c.mergeShapes(result.shape, v.shape)
		if clash != "" {
			return c.errorf(pos, "shapes %s and %s do not broadcast: %s", formatShape(result.shape), formatShape(v.shape), clash)
		}
		if result.shape = merged; result.whole == nil {
			result.whole = v.whole
		}
	}
	return result
}

// mergeShapes returns the shape that a and b broadcast to, or says why there is none.
func (c *checker) mergeShapes(a, b []*ir.Expr) (merged []*ir.Expr, clash string) {
	if len(a) == 0 || slices.Equal(a, b) {
		return b, ""
	}
	merged = make([]*ir.Expr, max(len(a), len(b)))
	copy(merged[len(merged)-len(a):], a)
	for i, extent := range b {
		switch old := &merged[len(merged)-len(b)+i]; {
		case *old == nil || (*old).IsInt(1):
			*old = extent
		case *old != extent && !extent.IsInt(1) && !c.mayAgree(*old, extent):
			return nil, fmt.Sprintf("extents %s and %s do not agree", *old, extent)
		}
	}
	return merged, ""
}

// indexAxes returns ranges over a shape, with new indexes, and the renaming from axes to those.
func (c *checker) indexAxes(shape []*ir.Expr, reduced bool, pos token.Pos) ([]ir.Range, *renaming) {
	ranges, r := make([]ir.Range, len(shape)), c.newRenaming(pos)
	for axis, extent := range shape {
		ranges[axis] = ir.Range{Index: c.newIndex(ir.IndexName(reduced, axis)), Lo: c.exprs.Int(0), Hi: extent}
		r.vars[c.axes[len(shape)-1-axis]] = ranges[axis].Index
	}
	return ranges, r
}

// A renaming replaces variables with others or with values, and buffers with others.
type renaming struct {
	*checker
	pos     token.Pos
	vars    map[*ir.Var]*ir.Var
	values  map[*ir.Var]*ir.Expr
	buffers map[*ir.Buffer]*ir.Buffer
	done    map[*ir.Expr]*ir.Expr
}

func (c *checker) newRenaming(pos token.Pos) *renaming {
	return &renaming{c, pos, map[*ir.Var]*ir.Var{}, map[*ir.Var]*ir.Expr{}, map[*ir.Buffer]*ir.Buffer{}, map[*ir.Expr]*ir.Expr{}}
}

// fresh replaces v with a new variable from now on.
func (r *renaming) fresh(v *ir.Var) *ir.Var {
	r.vars[v] = r.exprs.NewVar(v.Name, v.Type)
	return r.vars[v]
}

func (r *renaming) rename(e *ir.Expr) *ir.Expr {
	if done := r.done[e]; done != nil {
		return done
	}
	if !r.changes(e) || !r.spend(r.pos, 2+len(e.Args)) {
		return e
	}
	if e.Op == ir.OpVar {
		if value := r.values[e.Var]; value != nil {
			return value
		}
		return r.exprs.Var(r.vars[e.Var])
	}
	if e.Op == ir.OpLoad && e.Buffer.Entries != nil && r.owners[e.Buffer].value.expr == e {
		r.misusedSparse(e, r.pos)
	}
	changed := *e
	if b := r.buffers[e.Buffer]; b != nil {
		changed.Buffer = b
	}
	// The copy of a reduction or a loop introduces variables of its own.
	changed.Bound, changed.Args = slices.Clone(e.Bound), slices.Clone(e.Args)
	for i, v := range e.Bound {
		changed.Bound[i] = r.fresh(v)
	}
	for i, arg := range e.Args {
		changed.Args[i] = r.rename(arg)
	}
	result := r.exprs.Intern(changed)
	if r.done[e] = result; e.Op == ir.OpLoad {
		r.sites[result] = r.sites[e]
	}
	return result
}

func (r *renaming) changes(e *ir.Expr) bool {
	return len(r.buffers) > 0 && e.Has&ir.HasLoad != 0 ||
		slices.ContainsFunc(e.Free, func(v *ir.Var) bool { return r.vars[v] != nil || r.values[v] != nil })
}

func (r *renaming) renameAll(list []*ir.Expr) []*ir.Expr {
	renamed := make([]*ir.Expr, len(list))
	for i, e := range list {
		renamed[i] = r.rename(e)
	}
	return renamed
}

func formatShape(shape []*ir.Expr) string {
	extents := make([]string, len(shape))
	for i, extent := range shape {
		extents[i] = extent.String()
	}
	return "[" + strings.Join(extents, ", ") + "]"
}
