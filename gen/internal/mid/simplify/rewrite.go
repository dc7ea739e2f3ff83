package simplify

import (
	"maps"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// Rebuild returns e with other operands, simplified.
func (b *Builder) Rebuild(e *ir.Expr, args []*ir.Expr) *ir.Expr {
	switch e.Op {
	case ir.OpConst, ir.OpVar, ir.OpDim, ir.OpParam, ir.OpPass, ir.OpFault:
		return e
	case ir.OpLoad:
		return b.Load(e.Buffer, args...)
	case ir.OpConvert:
		return b.Convert(e.Stored, args[0])
	case ir.OpHost:
		return b.Host(plan.Op(e.Bits), args...)
	case ir.OpReduce, ir.OpLoop, ir.OpResult, ir.OpBitcast, ir.OpStopGrad, ir.OpStored:
		return b.WithArgs(e, args)
	}
	return b.Apply(e.Op, args...)
}

// A Rewriter maps expressions bottom-up, each distinct one once.
type Rewriter struct {
	b    *Builder
	skip func(*ir.Expr) bool
	rule func(*ir.Expr) *ir.Expr
	done map[*ir.Expr]*ir.Expr
}

// Rewriter returns a rewriter that hands each node to rule, with its operands already rewritten. It does not
// enter a node for which skip is true. What rule returns may depend only on variables that the node depends on, or on axes.
func (b *Builder) Rewriter(skip func(*ir.Expr) bool, rule func(*ir.Expr) *ir.Expr) *Rewriter {
	return &Rewriter{b, skip, rule, map[*ir.Expr]*ir.Expr{}}
}

// LoadRewriter returns a rewriter that hands each load to rule.
func (b *Builder) LoadRewriter(rule func(load *ir.Expr) *ir.Expr) *Rewriter {
	return b.Rewriter(func(e *ir.Expr) bool { return e.Has&ir.HasLoad == 0 }, func(e *ir.Expr) *ir.Expr {
		if e.Op == ir.OpLoad {
			return rule(e)
		}
		return e
	})
}

// Rewrite returns the image of e.
func (r *Rewriter) Rewrite(e *ir.Expr) *ir.Expr {
	if r.skip(e) {
		return e
	}
	image, ok := r.done[e]
	if !ok {
		image = e
		if args := mapAll(e.Args, r.Rewrite); !slices.Equal(args, e.Args) {
			image = r.b.Rebuild(e, args)
		}
		if image.Op == e.Op {
			image = r.rule(image)
		}
		r.done[e] = image
	}
	return image
}

func mapAll(exprs []*ir.Expr, f func(*ir.Expr) *ir.Expr) []*ir.Expr {
	images := make([]*ir.Expr, len(exprs))
	for i, e := range exprs {
		images[i] = f(e)
	}
	return images
}

// A Subst replaces variables with expressions, all at once.
type Subst struct {
	b      *Builder
	values map[*ir.Var]*ir.Expr
	done   map[*ir.Expr]*ir.Expr
	// Inside a binder, outer takes what uses none of bound. Sharing its memory keeps chains of reductions linear.
	outer *Subst
	bound []*ir.Var
}

// Subst returns the substitution of values for vars.
func (b *Builder) Subst(vars []*ir.Var, values []*ir.Expr) *Subst {
	s := &Subst{b: b, values: map[*ir.Var]*ir.Expr{}, done: map[*ir.Expr]*ir.Expr{}}
	for i, v := range vars {
		if values[i].Var != v {
			s.values[v] = values[i]
		}
	}
	return s
}

// All applies the substitution to each of exprs.
func (s *Subst) All(exprs []*ir.Expr) []*ir.Expr { return mapAll(exprs, s.Apply) }

// Apply returns e after the substitution.
func (s *Subst) Apply(e *ir.Expr) *ir.Expr {
	if !slices.ContainsFunc(e.Free, func(v *ir.Var) bool { return s.values[v] != nil }) {
		return e
	}
	if e.Op == ir.OpVar {
		return s.values[e.Var]
	}
	if s.outer != nil && !e.UsesAny(s.bound) {
		return s.outer.Apply(e)
	}
	image, ok := s.done[e]
	if !ok {
		if len(e.Bound) > 0 {
			image = s.binder(e)
		} else {
			image = s.b.Rebuild(e, s.All(e.Args))
		}
		s.done[e] = image
	}
	return image
}

// binder substitutes inside a reduction or loop. A bound variable is renamed where a value would capture it,
// and where its range changes, since what is known of a variable never does.
func (s *Subst) binder(e *ir.Expr) *ir.Expr {
	inner := &Subst{s.b, maps.Clone(s.values), map[*ir.Expr]*ir.Expr{}, s, e.Bound}
	for _, v := range e.Bound {
		delete(inner.values, v)
	}
	captures := func(v *ir.Var) bool {
		return slices.ContainsFunc(e.Free, func(free *ir.Var) bool { return s.values[free] != nil && s.values[free].Uses(v) })
	}
	rebind := func(r ir.Range, in *Subst) ir.Range {
		moved := ir.Range{Index: r.Index, Lo: in.Apply(r.Lo), Hi: in.Apply(r.Hi)}
		if moved != r || captures(r.Index) {
			inner.values[r.Index] = s.b.LoopIndex(r.Index.Name, moved.Lo, moved.Hi)
			moved.Index = inner.values[r.Index].Var
		}
		return moved
	}
	if e.Op == ir.OpReduce {
		ranges := e.Ranges()
		for i, r := range ranges {
			ranges[i] = rebind(r, inner)
		}
		return s.b.ReduceLike(e, inner.Apply(e.Body()), inner.Apply(e.Cond()), ranges...)
	}
	loop := e.FuncLoop()
	loop.Range, loop.Init, loop.Carried = rebind(loop.Range, s), s.All(loop.Init), slices.Clone(loop.Carried)
	for i, v := range loop.Carried {
		if captures(v) {
			loop.Carried[i] = s.b.NewVar(v.Name, v.Type)
			inner.values[v] = s.b.Var(loop.Carried[i])
		}
	}
	loop.While, loop.Next = inner.Apply(loop.While), inner.All(loop.Next)
	return s.b.Loop(loop)[0].Args[0]
}

// LoopIndex is Index for bounds that a spec wrote, which may wrap.
func (b *Builder) LoopIndex(name string, lo, hi *ir.Expr) *ir.Expr {
	if !b.Exact(lo) {
		lo = b.Int(int64(anyInt32.lo))
	}
	if !b.Exact(hi) && !hi.OfDims() {
		hi = b.Int(int64(anyInt32.hi))
	}
	return b.Index(name, lo, hi)
}

// Length returns hi - lo for bounds that a spec wrote. It is not positive if the range is empty, however far apart they are.
func (b *Builder) Length(lo, hi *ir.Expr) *ir.Expr {
	length := b.Canonical(b.Sub(hi, lo))
	if lo.IsInt(0) || length.OfDims() || b.Exact(length) {
		return length
	}
	return b.Sub(hi, b.Min(lo, hi))
}

// Replacer returns a rewriter that replaces each key of images with its value.
func (b *Builder) Replacer(images map[*ir.Expr]*ir.Expr) *Rewriter {
	r := b.Rewriter(func(*ir.Expr) bool { return false }, func(e *ir.Expr) *ir.Expr { return e })
	maps.Copy(r.done, images)
	return r
}
