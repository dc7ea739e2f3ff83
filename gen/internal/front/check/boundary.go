package check

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A padding is a boundary whose constant has no type yet. Without a fill, the constant is the zero of any type.
type padding struct {
	edge ir.Edge
	fill value
}

var (
	edgeNames = []string{"zero", "clamp", "wrap", "mirror"}
	edges     = []ir.Edge{ir.EdgeConstant, ir.EdgeClamp, ir.EdgeWrap, ir.EdgeMirror}
)

func (c *checker) boundaries(b *ir.Buffer, decl syntax.Buffer) bool {
	if decl.PerAxis && len(decl.Boundary) != len(b.Shape) {
		c.errorf(decl.BoundaryPos, "buffer %s has rank %d, so its boundary list needs one entry for each axis, not %d", b.Name, len(b.Shape), len(decl.Boundary))
		return false
	}
	defer c.enter(&frame{constant: true})()
	what := "the boundary of buffer " + b.Name
	for _, e := range decl.Boundary {
		p := c.boundary(e, b.Type.Value(), what)
		if p == nil {
			return false
		}
		b.Boundary = append(b.Boundary, c.boundaryAs(*p, b.Type.Value(), what))
	}
	if !decl.PerAxis {
		b.Boundary = slices.Repeat(b.Boundary, len(b.Shape))
	}
	if len(b.Boundary) == 0 {
		b.Boundary = nil
	}
	return true
}

// boundary checks one for elements of type t, which is 0 if it is not known yet. It returns nil after an error.
func (c *checker) boundary(e syntax.Expr, t plan.Type, what string) *padding {
	if name, ok := e.(*syntax.Name); ok {
		switch word := name.Text; {
		case slices.Contains(edgeNames, word):
			return &padding{edge: edges[slices.Index(edgeNames, word)]}
		case !c.isKnown(word):
			c.errorf(name.At, "unknown boundary %s (use zero, clamp, wrap, mirror or a constant)%s", word, diag.DidYouMean(word, edgeNames))
			return nil
		}
	}
	fill := c.value(e)
	if fill.expr != nil && !fill.isArray() {
		fill.expr = c.canonical(fill.expr).expr
	}
	if fill = c.mustBeConstant(fill, e.Pos(), what); !fill.valid() || t != 0 && c.want(fill, t, what) == nil {
		return nil
	}
	return &padding{ir.EdgeConstant, fill}
}

func (c *checker) boundaryAs(p padding, t plan.Type, what string) ir.Boundary {
	if p.edge != ir.EdgeConstant {
		return ir.Boundary{Edge: p.edge}
	}
	fill := c.want(p.fill, t, what)
	if fill == nil {
		fill = c.exprs.Const(t, 0)
	}
	return ir.Boundary{Edge: p.edge, Value: fill}
}

// padded checks "padded(x, boundary)", given x.
func (c *checker) padded(e *syntax.Call, x value) value {
	var t plan.Type
	if x.expr != nil {
		t = x.expr.Type
	}
	p := c.boundary(e.Args[1], t, "the boundary of padded")
	switch {
	case p == nil || !x.valid():
		return value{}
	case x.array != nil && x.array.buffer != nil && x.array.buffer.Entries != nil:
		return c.errorf(e.Pos(), "csr buffer %s cannot have a boundary", x.array.name.Text)
	case !x.isArray() && x.array == nil:
		return c.errorf(e.Pos(), "padded takes a whole array, and this is a single value; write padded(x, zero)[i-1]")
	case x.isArray():
		x.view = &view{x.prefix(), p}
	}
	return x
}
