package check

import (
	"fmt"
	"go/token"
	"maps"
	"math"
	"math/big"
	"slices"

	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// declarations checks all but rules and programs.
func (c *checker) declarations() {
	c.declareFuncs()
	c.declareValues()
	for _, decl := range c.file.Shapes {
		c.shapes[decl.Name.Text] = nil
	}
	// Buffers come last: they need the shapes, and nothing before them may need a buffer.
	for _, sym := range c.ordered {
		if sym.kind != kindBuffer {
			c.resolve(sym, sym.name.At)
		}
	}
	for _, decl := range c.file.Shapes {
		if extents, ok := c.extentList(decl.Extents, "shape "+decl.Name.Text); ok && !decl.Bad {
			shape := &ir.Shape{Name: decl.Name.Text, Pos: c.position(decl.Name.At), Extents: extents}
			c.shapes[shape.Name] = shape
			c.spec.Shapes = append(c.spec.Shapes, shape)
		}
	}
	for _, sym := range c.ordered {
		c.record(sym, c.resolve(sym, sym.name.At))
	}
	c.checkFuncs()
	c.distribute()
}

func (c *checker) declareValues() {
	for _, decl := range c.file.Dims {
		c.declare(decl.Name, kindDim).define = func() value { return c.defineDim(decl) }
	}
	for _, decl := range c.file.Consts {
		sym := c.declare(decl.Name, kindConst)
		sym.define = func() value { return c.defineConst(sym, decl) }
	}
	for _, decl := range c.file.Params {
		c.declare(decl.Name, kindParam).define = func() value { return c.defineParam(decl) }
	}
	for _, decl := range c.file.Buffers {
		sym := c.declare(decl.Name, kindBuffer)
		sym.define = func() value { return c.defineBuffer(sym, decl) }
	}
	for _, program := range c.file.Programs {
		c.declarePasses(program.Steps)
	}
	for _, rule := range c.file.Rules {
		for _, stmt := range rule.Stmts {
			if c.symbols[stmt.Target.Text] == nil {
				c.declare(stmt.Target, kindTemp)
			}
		}
	}
}

func (c *checker) declarePasses(steps []syntax.Step) {
	for _, step := range steps {
		loop, ok := step.(*syntax.Loop)
		if !ok {
			continue
		}
		if as := loop.As; as != nil && (c.symbols[as.Text] == nil || c.symbols[as.Text].kind != kindPass) {
			c.declare(*as, kindPass).value = typed(c.exprs.Pass(&ir.Pass{Name: as.Text}))
		}
		c.declarePasses(loop.Steps)
	}
}

// record lists a declared symbol in the spec.
func (c *checker) record(sym *symbol, v value) {
	switch {
	case !v.valid():
	case sym.kind == kindDim && v.expr.Op == ir.OpDim && v.expr.Dim.Name == sym.name.Text:
		c.spec.Dims = append(c.spec.Dims, v.expr.Dim)
	case sym.kind == kindDim:
		c.spec.Fixed = append(c.spec.Fixed, ir.NamedExtent{Name: sym.name.Text, Pos: c.position(sym.name.At), Value: v.expr})
	case sym.kind == kindParam:
		c.spec.Params = append(c.spec.Params, v.expr.Param)
	case sym.kind == kindBuffer:
		c.spec.Buffers = append(c.spec.Buffers, sym.buffer)
		if entries := sym.buffer.Entries; entries != nil {
			c.spec.Dims = append(c.spec.Dims, entries)
		}
	}
}

func (c *checker) defineDim(decl syntax.Dim) value {
	name := decl.Name.Text
	if decl.Dynamic {
		return typed(c.exprs.Dim(&ir.Dim{Name: name, Pos: c.position(decl.Name.At)}))
	}
	e := c.extent(decl.Value, "dim "+name)
	if e == nil {
		return value{}
	}
	_, literal := decl.Value.(*syntax.Number)
	if v, fixed := e.Int(); fixed && (v < 0 || v == 0 && literal) {
		return c.errorf(decl.Value.Pos(), "dim %s is %d, but a fixed dim must be positive; only a dynamic one may be 0", name, v)
	}
	return typed(e)
}

func (c *checker) defineParam(decl syntax.Param) value {
	if decl.Bad {
		return value{}
	}
	p := &ir.Param{Name: decl.Name.Text, Pos: c.position(decl.Name.At), Type: decl.Type}
	if decl.Default != nil {
		if e := c.constant(decl.Default, p.Type, "the default of param "+p.Name); e != nil {
			p.Default, p.HasDefault = e.Bits, true
		}
	}
	return typed(c.exprs.Param(p))
}

func (c *checker) extentList(list []syntax.Expr, owner string) ([]*ir.Expr, bool) {
	var extents []*ir.Expr
	for _, e := range list {
		extent := c.extent(e, "an extent of "+owner)
		if extent != nil && extent.Op == ir.OpConst && !c.isNatural(extent) {
			c.errorf(e.Pos(), "an extent of %s is negative: %s", owner, extent)
			extent = nil
		}
		extents = append(extents, extent)
	}
	return extents, !slices.Contains(extents, nil)
}

func (c *checker) defineBuffer(sym *symbol, decl syntax.Buffer) value {
	b := &ir.Buffer{Name: decl.Name.Text, Pos: c.position(decl.Name.At), Type: decl.Type, Role: decl.Role, Declared: true}
	var ok bool
	if decl.ShapeName == nil {
		b.Shape, ok = c.extentList(decl.Extents, "buffer "+b.Name)
	} else if b.Named = c.namedShape(decl.ShapeName); b.Named != nil {
		b.Shape, ok = b.Named.Extents, true
	}
	if !ok || decl.Bad || !c.boundaries(b, decl) || !c.sparseFormat(b, decl) {
		return value{}
	}
	c.limitSize(b, decl.Name.At)
	for _, extent := range b.Shape {
		if !c.isNatural(extent) {
			c.extents[extent] = true
			c.require(c.exprs.Apply(ir.OpLe, c.exprs.Int(0), extent), fmt.Sprintf("the extent %s of buffer %s is negative", extent, b.Name))
		}
	}
	return c.wholeBuffer(sym, b)
}

func (c *checker) namedShape(name *syntax.Name) *ir.Shape {
	shape, known := c.shapes[name.Text]
	switch sym := c.symbols[name.Text]; {
	case known || c.stopped:
	case sym != nil && sym.kind == kindDim:
		c.errorf(name.At, "%s is a dim, not a shape: write [%s]", name.Text, name.Text)
	default:
		c.errorf(name.At, "unknown shape %s%s", name.Text, diag.DidYouMean(name.Text, slices.Sorted(maps.Keys(c.shapes))))
	}
	return shape
}

// limitSize refuses a buffer that is sure to be stored and too large. A temp may yet be fused away.
func (c *checker) limitSize(b *ir.Buffer, pos token.Pos) {
	if b.Role == plan.Temp || b.Entries != nil {
		return
	}
	size := big.NewInt(1)
	for _, extent := range b.Shape {
		// A dynamic extent counts as 0, which it may be.
		v, _ := extent.Int()
		size.Mul(size, big.NewInt(v))
	}
	if size.Cmp(big.NewInt(math.MaxInt32)) > 0 {
		c.errorf(pos, "buffer %s has %s elements; the limit for a stored buffer is under 2^31 (2147483648)", b.Name, size)
	}
}

var edgeNames = []string{"zero", "clamp", "wrap", "mirror"}

func (c *checker) boundaries(b *ir.Buffer, decl syntax.Buffer) bool {
	if decl.PerAxis && len(decl.Boundary) != len(b.Shape) {
		c.errorf(decl.BoundaryPos, "buffer %s has rank %d, so its boundary list needs one entry for each axis, not %d", b.Name, len(b.Shape), len(decl.Boundary))
		return false
	}
	for _, e := range decl.Boundary {
		boundary, ok := c.boundary(b, e)
		if !ok {
			return false
		}
		b.Boundary = append(b.Boundary, boundary)
	}
	if !decl.PerAxis {
		b.Boundary = slices.Repeat(b.Boundary, len(b.Shape))
	}
	if len(b.Boundary) == 0 {
		b.Boundary = nil
	}
	return true
}

func (c *checker) boundary(b *ir.Buffer, e syntax.Expr) (ir.Boundary, bool) {
	if name, ok := e.(*syntax.Name); ok {
		switch word := name.Text; {
		case word == "zero":
			return ir.Boundary{Edge: ir.EdgeConstant, Value: c.exprs.Const(b.Type.Value(), 0)}, true
		case slices.Contains(edgeNames, word):
			return ir.Boundary{Edge: map[string]ir.Edge{"clamp": ir.EdgeClamp, "wrap": ir.EdgeWrap, "mirror": ir.EdgeMirror}[word]}, true
		case c.symbols[word] == nil && !slices.Contains(predeclaredNames, word):
			c.errorf(name.At, "unknown boundary %s (use zero, clamp, wrap, mirror or a constant)%s", word, diag.DidYouMean(word, edgeNames))
			return ir.Boundary{}, false
		}
	}
	fill := c.constant(e, b.Type.Value(), "the boundary of buffer "+b.Name)
	return ir.Boundary{Edge: ir.EdgeConstant, Value: fill}, fill != nil
}

func (c *checker) distribute() {
	name := c.file.Distribute
	if name == nil {
		return
	}
	var dynamic []string
	for _, dim := range c.spec.Dims {
		if dim.Name == name.Text {
			c.spec.Distribute = dim
			return
		}
		dynamic = append(dynamic, dim.Name)
	}
	if sym := c.symbols[name.Text]; sym == nil || sym.kind != kindDim || sym.value.valid() {
		c.errorf(name.At, "distribute must name a dynamic dim, and %s is not one%s", name.Text, diag.DidYouMean(name.Text, dynamic))
	}
}
