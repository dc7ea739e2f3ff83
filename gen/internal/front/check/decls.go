package check

import (
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"

	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// declarations checks all but rules and programs. What an import declares is checked when it is used.
func (c *checker) declarations() {
	for _, m := range c.imported {
		leave := c.enter(&frame{module: m})
		c.declareFuncs()
		c.declareValues()
		leave()
	}
	c.declareFuncs()
	c.declareTypes()
	c.declareValues()
	c.declareTemps()
	for _, decl := range c.file.Shapes {
		c.shapes[decl.Name.Text] = &namedShape{decl: decl}
	}
	for _, sym := range c.ordered {
		if sym.kind != kindBuffer {
			c.resolve(sym, sym.name.At)
		}
	}
	for _, decl := range c.file.Shapes {
		if shape := c.namedShape(&decl.Name); shape != nil {
			c.spec.Shapes = append(c.spec.Shapes, shape)
		}
	}
	for _, sym := range c.ordered {
		c.record(sym, c.resolve(sym, sym.name.At))
	}
	c.requireSection()
	c.checkFuncs(func(f *function) bool { return f.module == c.root && f.kind == scalarFunc })
	c.distribute()
}

// unusedDeclarations checks the routines that nothing has called, and what nothing has used of local imports.
// That comes last, so that an error in one that is called can name the call. So do the limits on size, which depend on the uses.
func (c *checker) unusedDeclarations() {
	for _, m := range c.imported {
		for _, sym := range m.ordered {
			c.resolve(sym, sym.name.At)
		}
	}
	c.checkFuncs(func(f *function) bool { return !f.checked && !f.module.standard })
	c.limitSizes()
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
}

// declareTemps declares the pass numbers, and the undeclared names that rules and steps assign.
func (c *checker) declareTemps() {
	var assigned []syntax.Name
	for _, rule := range c.file.Rules {
		if !rule.Called {
			assigned = append(assigned, c.assignedNames(rule.Stmts)...)
		}
	}
	for _, program := range c.file.Programs {
		assigned = append(assigned, c.declarePasses(program.Steps)...)
	}
	for _, name := range assigned {
		if c.symbols[name.Text] == nil {
			c.declare(name, kindTemp)
		}
	}
}

// declarePasses declares the pass numbers of steps, and returns the names that their calls assign.
func (c *checker) declarePasses(steps []syntax.Step) (assigned []syntax.Name) {
	for _, step := range steps {
		switch step := step.(type) {
		case *syntax.Call:
			assigned = append(assigned, c.assignedArguments(step)...)
		case *syntax.Branch:
			assigned = append(assigned, c.declarePasses(step.Steps)...)
		case *syntax.Loop:
			if as := step.As; as != nil && (c.symbols[as.Text] == nil || c.symbols[as.Text].kind != kindPass) {
				c.declare(*as, kindPass).value = typed(c.exprs.Pass(&ir.Pass{Name: as.Text}))
			}
			assigned = append(assigned, c.declarePasses(step.Steps)...)
		}
	}
	return assigned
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
	t := c.declaredType(decl.Type)
	if decl.Bad || t == 0 {
		return value{}
	}
	// A named type may be set to one for storage, and then gives the type that it is read as.
	if _, named := c.types[decl.Type.Text]; t != t.Value() && !named {
		return c.errorf(decl.Type.At, "param %s cannot be %s, which is a type for storage only: use %s", decl.Name.Text, t, t.Value())
	}
	p := &ir.Param{Name: decl.Name.Text, Pos: c.position(decl.Name.At), Type: t.Value()}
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
	b := &ir.Buffer{Name: decl.Name.Text, Pos: c.position(decl.Name.At), Type: c.declaredType(decl.Type), Role: decl.Role, Declared: true}
	var ok bool
	if decl.ShapeName == nil {
		b.Shape, ok = c.extentList(decl.Extents, "buffer "+b.Name)
	} else if b.Named = c.namedShape(decl.ShapeName); b.Named != nil {
		b.Shape, ok = b.Named.Extents, true
	}
	if !ok || decl.Bad || b.Type == 0 || !c.boundaries(b, decl) || !c.quantised(b, decl) || !c.sparseFormat(b, decl) {
		return value{}
	}
	for _, extent := range b.Shape {
		if !c.isNatural(extent) {
			c.extents[extent] = true
			c.require(c.exprs.Apply(ir.OpLe, c.exprs.Int(0), extent), fmt.Sprintf("the extent %s of buffer %s is negative", extent, b.Name))
		}
	}
	return c.wholeBuffer(sym, b)
}

// A namedShape is checked at its first use, since len lets a dim depend on a buffer.
type namedShape struct {
	decl           syntax.Shape
	defining, done bool
	shape          *ir.Shape // nil if it has errors
}

func (c *checker) namedShape(name *syntax.Name) *ir.Shape {
	named := c.shapes[name.Text]
	switch sym := c.symbols[name.Text]; {
	case c.stopped:
	case named == nil && sym != nil && sym.kind == kindDim:
		c.errorf(name.At, "%s is a dim, not a shape: write [%s]", name.Text, name.Text)
	case named == nil:
		c.errorf(name.At, "unknown shape %s%s", name.Text, diag.DidYouMean(name.Text, slices.Sorted(maps.Keys(c.shapes))))
	case named.done:
		return named.shape
	case named.defining:
		c.errorf(name.At, "shape %s is defined in terms of itself, which is a cycle", name.Text)
	default:
		named.defining = true
		if extents, ok := c.extentList(named.decl.Extents, "shape "+name.Text); ok && !named.decl.Bad {
			named.shape = &ir.Shape{Name: name.Text, Pos: c.position(named.decl.Name.At), Extents: extents}
		}
		named.done = true
		return named.shape
	}
	return nil
}

// limitSizes refuses the buffers that are sure to be stored and too large. A temp may yet be fused away.
func (c *checker) limitSizes() {
	var stacks map[*ir.Buffer]bool
	for _, sym := range c.ordered {
		b := sym.buffer
		if sym.kind != kindBuffer || b == nil || b.Role == plan.Temp || b.Entries != nil || fixedElements(b.Shape).Cmp(maxElements) <= 0 {
			continue
		}
		if stacks == nil {
			stacks = c.spec.Stacks()
		}
		if !stacks[b] {
			c.errorf(sym.name.At, "buffer %s has %s elements; the limit for a stored buffer is under 2^31 (2147483648)", b.Name, fixedElements(b.Shape))
		} else if size := fixedElements(b.Shape[1:]); size.Cmp(maxElements) > 0 {
			c.errorf(sym.name.At, "buffer %s has %s elements in each slice along its first axis; the limit is under 2^31 (2147483648)", b.Name, size)
		}
	}
}

var maxElements = big.NewInt(math.MaxInt32)

// fixedElements counts a dynamic extent as 0, which it may be.
func fixedElements(shape []*ir.Expr) *big.Int {
	size := big.NewInt(1)
	for _, extent := range shape {
		v, _ := extent.Int()
		size.Mul(size, big.NewInt(v))
	}
	return size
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
