package check

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// Ranges of the IR step by 1, so "i in range(lo, hi, step)" becomes an index k that counts the steps, with lo + step*k for i.

// stepSuffix ends the name of such a k, which messages show.
const stepSuffix = "_step"

// stride checks the step of a range, and returns 0 after an error.
func (c *checker) stride(e syntax.Expr) int64 {
	v, before := c.value(e), len(c.errs)
	x := c.wantInteger(v, "the step of a range")
	if x == nil || len(c.errs) > before {
		return 0
	}
	f := c.canonical(x)
	switch step, fixed := f.expr.Int(); {
	case !fixed || v.isArray():
		c.errorf(e.Pos(), "the step of a range must be a constant; for another, count the steps, as in for k in n, and use lo + step * k")
	case f.trouble != "" || step > math.MaxInt32:
		c.errorf(e.Pos(), "the step of this range %s", overflows)
	case step <= 0:
		c.errorf(e.Pos(), "the step of a range must be positive, not %d; to count down, subtract the index from the end, as in N-1-i", step)
	default:
		return step
	}
	return 0
}

// countSteps has the variable of an index that has just been declared count its steps.
func (c *checker) countSteps(x *index) {
	if l := c.frame.innermost()[x.name.Text]; l != nil && l.index == x {
		l.value = c.broadcast(x.name.At, []value{x.lo}, typed(c.stepped(x.lo.expr, x.step, c.exprs.Var(x.variable))))
	}
	x.variable.Name += stepSuffix
	count := c.broadcast(x.hi.pos, []value{x.lo, x.hi}, typed(c.stepCount(x.lo.expr, x.hi.expr, x.step)))
	x.lo, x.hi = typed(c.exprs.Int(0)), count
}

// steppedArrays returns the variables of the indexes in scope whose steps start at a whole array. Reducing such
// an index would mix the loops of different elements.
func (c *checker) steppedArrays() (vars []*ir.Var) {
	for _, s := range c.frame.scopes {
		for _, l := range s {
			if l.index != nil && l.index.step > 1 && l.value.isArray() {
				vars = append(vars, l.index.variable)
			}
		}
	}
	return vars
}

// stepped returns lo + step*k.
func (c *checker) stepped(lo *ir.Expr, step int64, k *ir.Expr) *ir.Expr {
	offset := c.exprs.Apply(ir.OpMul, k, c.exprs.Int(step))
	if lo.IsInt(0) {
		return offset
	}
	return c.exprs.Apply(ir.OpAdd, offset, lo)
}

// stepCount returns the number of points in range(lo, hi, step). Nothing that it evaluates wraps.
func (c *checker) stepCount(lo, hi *ir.Expr, step int64) *ir.Expr {
	t := c.exprs
	zero, one, stride := t.Int(0), t.Int(1), t.Int(step)
	first, loFixed := lo.Int()
	if end, hiFixed := hi.Int(); loFixed && hiFixed {
		return t.Int(min((max(end-first, 0)+step-1)/step, math.MaxInt32))
	}
	if loFixed && first >= step-1 && c.isNatural(hi) {
		// Rounding up cannot overflow here, and this is the form in which the optimiser proves subscripts.
		return c.canonical(t.Apply(ir.OpDiv, t.Apply(ir.OpSub, hi, t.Int(first-step+1)), stride)).expr
	}
	last := t.Apply(ir.OpSub, hi, one)
	var count *ir.Expr
	if c.isNatural(lo) {
		count = t.Apply(ir.OpAdd, t.Apply(ir.OpDiv, t.Apply(ir.OpSub, last, lo), stride), one)
	} else {
		// The ends may be 2^31 or more apart, so each is divided by itself.
		floor := func(x *ir.Expr) *ir.Expr {
			return t.Apply(ir.OpSub, t.Apply(ir.OpDiv, x, stride), t.Convert(plan.I32, t.Apply(ir.OpLt, t.Apply(ir.OpRem, x, stride), zero)))
		}
		whole := t.Apply(ir.OpMin, t.Apply(ir.OpSub, floor(last), floor(lo)), t.Int(math.MaxInt32-1))
		count = t.Apply(ir.OpAdd, whole, t.Convert(plan.I32, t.Apply(ir.OpLe, t.Apply(ir.OpMod, lo, stride), t.Apply(ir.OpMod, last, stride))))
	}
	return c.canonical(t.Apply(ir.OpSelect, t.Apply(ir.OpLt, lo, hi), count, zero)).expr
}

// reduceBySteps is Table.Reduce for ranges that still lack the steps of their indexes.
func (c *checker) reduceBySteps(kind ir.Reduction, body, cond *ir.Expr, ranges []ir.Range, indexes []*index) *ir.Expr {
	t, ranges := c.exprs, slices.Clone(ranges)
	var start *ir.Expr
	for i, x := range indexes {
		r := ranges[i]
		if x.step <= 1 {
			continue
		}
		if kind == ir.Sum && subscriptsSparse(body, r.Index) || isPrefix(r, body) {
			// Leaving out the other points keeps a sum over stored entries, and a scan in linear time.
			stride := t.Int(x.step)
			onStep := t.Apply(ir.OpEq, t.Apply(ir.OpMod, t.Var(r.Index), stride), c.canonical(t.Apply(ir.OpMod, r.Lo, stride)).expr)
			if !cond.IsBool(true) {
				onStep = t.Apply(ir.OpLogicalAnd, onStep, cond)
			}
			cond = onStep
			continue
		}
		r.Index.Name = x.name.Text + stepSuffix
		images := map[*ir.Expr]*ir.Expr{t.Var(r.Index): c.stepped(r.Lo, x.step, t.Var(r.Index))}
		replace := func(e *ir.Expr) *ir.Expr { return c.replaceIndex(e, r.Index, images) }
		body, cond, start = replace(body), replace(cond), r.Lo
		ranges[i].Lo, ranges[i].Hi = t.Int(0), c.stepCount(r.Lo, r.Hi, x.step)
		for j := i + 1; j < len(ranges); j++ {
			ranges[j].Lo, ranges[j].Hi = replace(ranges[j].Lo), replace(ranges[j].Hi)
		}
	}
	result := t.Reduce(kind, body, cond, ranges...)
	if kind.IsArg() && start != nil {
		return t.Apply(ir.OpSelect, t.Apply(ir.OpLt, result, t.Int(0)), t.Int(-1), c.stepped(start, indexes[0].step, result))
	}
	return result
}

// isPrefix reports whether only the end of r follows indexes, and those are ones that the body does not use.
func isPrefix(r ir.Range, body *ir.Expr) bool {
	return len(r.Lo.Free) == 0 && len(r.Hi.Free) > 0 && r.Hi.Has&ir.HasLoad == 0 && !body.UsesAny(r.Hi.Free)
}

// replaceIndex returns e with an index replaced by its image, and adds what it has rewritten to images.
func (c *checker) replaceIndex(e *ir.Expr, index *ir.Var, images map[*ir.Expr]*ir.Expr) *ir.Expr {
	if image := images[e]; image != nil {
		return image
	}
	if !e.Uses(index) || !c.spend(c.latest, 2+len(e.Args)) {
		return e
	}
	args := make([]*ir.Expr, len(e.Args))
	for i, arg := range e.Args {
		args[i] = c.replaceIndex(arg, index, images)
	}
	images[e] = c.exprs.WithArgs(e, args)
	if pos := c.sites[e]; pos.IsValid() {
		c.sites[images[e]] = pos
	}
	return images[e]
}
