package lower

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// Inputs are the host expressions behind a kernel's args and specialization constants.
type Inputs struct{ Args, Constants []*ir.Expr }

// Close completes Kernel: it drops dead code, turns host values into inputs, and names shared expressions.
// For Go, which has no specialization constants and hoists nothing, forGo is set.
func (b *Builder) Close(forGo bool) (Inputs, error) {
	k := b.Kernel
	k.Body = kir.Prune(b.Table, b.scope.block)
	c := &closer{Builder: b, forGo: forGo, images: map[*ir.Expr]*ir.Expr{}}
	// What the device cannot compute comes first; the args that are left over save it divisions.
	ir.Walk(func(e *ir.Expr) bool {
		if e.Op == ir.OpDim || e.Op == ir.OpPass || e.Op == ir.OpHost {
			c.image(e)
			return false
		}
		return true
	}, k.Body.Exprs()...)
	if len(c.Args) > plan.MaxArgs && !forGo {
		return Inputs{}, fmt.Errorf("one kernel needs %d dynamic dims and pass numbers, and can take %d", len(c.Args), plan.MaxArgs)
	}
	k.Body.Rewrite(c.image)
	for _, memory := range k.Shared {
		memory.Len = c.image(memory.Len)
	}
	if f := k.Fragment; f != nil {
		f.Rows, f.Cols, f.Depth = c.image(f.Rows), c.image(f.Cols), c.image(f.Depth)
	}
	for _, m := range k.Matrices {
		m.Strips, m.Across, m.Gap = c.image(m.Strips), c.image(m.Across), c.image(m.Gap)
	}
	k.Body = kir.Share(b.Table, k.Body, forGo)
	return c.Inputs, kir.Verify(k)
}

type closer struct {
	*Builder
	Inputs
	forGo  bool
	images map[*ir.Expr]*ir.Expr
}

// image builds with the plain table, since simplifying would undo it.
func (c *closer) image(e *ir.Expr) *ir.Expr {
	if c.images[e] == nil {
		c.images[e] = c.rewrite(e)
	}
	return c.images[e]
}

func (c *closer) rewrite(e *ir.Expr) *ir.Expr {
	switch e.Op {
	case ir.OpDim:
		return c.input(e.Dim.Name, e)
	case ir.OpPass:
		return c.input(e.Pass.Name, e)
	case ir.OpHost:
		return c.input("derived", e)
	case ir.OpParam:
		v := c.NewVar(e.Param.Name, e.Type)
		index := slices.Index(c.Target.Source.Params, e.Param)
		c.Kernel.Inputs = append(c.Kernel.Inputs, kir.Input{Var: v, Source: kir.Param, Index: index, From: c.Target.Bind(c.Target.Params, false)})
		return c.Var(v)
	case ir.OpQuo:
		if quotient := c.quotient(e); quotient != nil {
			return quotient
		}
	case ir.OpRest:
		whole := c.Table.Apply(ir.OpMul, c.Table.Apply(ir.OpQuo, e.Args...), e.Args[1])
		return c.image(c.Table.Apply(ir.OpSub, e.Args[0], whole))
	}
	args := make([]*ir.Expr, len(e.Args))
	for i, arg := range e.Args {
		args[i] = c.image(arg)
	}
	return c.WithArgs(e, args)
}

// quotient has the host do a division of dims, or prepare a multiplication for a division by them.
func (c *closer) quotient(e *ir.Expr) *ir.Expr {
	x, d := e.Args[0], e.Args[1]
	if c.forGo || len(c.Args)+2 > plan.MaxArgs || !d.OfDims() || c.specialized(d) {
		return nil
	}
	if x.OfDims() {
		return c.input("quotient", e)
	}
	magic, shift := c.image(c.Host(plan.OpMagic, d)), c.image(c.Host(plan.OpCeilLog2, d))
	doubled := c.Table.Apply(ir.OpShl, c.Table.Convert(plan.U32, c.image(x)), c.Int(1))
	high := c.Table.Apply(ir.OpMulhi, doubled, c.Table.Convert(plan.U32, magic))
	return c.Table.Convert(plan.I32, c.Table.Apply(ir.OpShr, high, c.Table.Apply(ir.OpAnd, shift, c.Int(31))))
}

// specialized reports whether the driver knows e when it compiles the shader.
func (c *closer) specialized(e *ir.Expr) bool {
	known := true
	ir.Walk(func(e *ir.Expr) bool {
		known = known && e.Op != ir.OpHost && (e.Op != ir.OpDim || slices.Contains(c.constants, e.Dim))
		return known
	}, e)
	return known
}

func (c *closer) input(name string, e *ir.Expr) *ir.Expr {
	input := kir.Input{Var: c.NewVar(name, plan.I32), Source: kir.Arg, Index: len(c.Args)}
	if slices.Contains(c.constants, e.Dim) && !c.forGo {
		input.Source, input.Index, c.Constants = kir.Constant, len(c.Constants), append(c.Constants, e)
	} else {
		c.Args = append(c.Args, e)
	}
	c.Kernel.Inputs = append(c.Kernel.Inputs, input)
	return c.Var(input.Var)
}
