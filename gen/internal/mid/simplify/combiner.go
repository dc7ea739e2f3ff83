package simplify

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// NoIndex is the index that argmin and argmax have over no points. No range includes it, and it loses every tie.
const NoIndex = math.MaxInt32

type combinerKey struct {
	reduction ir.Reduction
	first     ir.Type
	values    int
}

// Combiner returns how a reduction joins terms of the types that term has.
func (b *Builder) Combiner(r ir.Reduction, term *ir.Expr) *ir.Combiner {
	key := combinerKey{r, term.Type, len(term.Components())}
	if c := b.combiners[key]; c != nil {
		return c
	}
	c := &ir.Combiner{Reduction: r}
	var x, y []*ir.Expr
	for i, component := range term.Components() {
		c.X, c.Y = append(c.X, b.NewVar("x", component.Type)), append(c.Y, b.NewVar("y", component.Type))
		x, y = append(x, b.Var(c.X[i])), append(y, b.Var(c.Y[i]))
	}
	if op := r.Op(); r.IsArg() {
		// Most terms lose outright, so that is tested first.
		wins := b.And(b.Not(b.beats(op, x[0], y[0])), b.Or(b.beats(op, y[0], x[0]), b.Apply(ir.OpLt, y[1], x[1])))
		c.Next, c.Identity = b.Select(wins, b.Tuple(y...), b.Tuple(x...)), b.Tuple(b.Identity(op, term.Type), b.Int(NoIndex))
	} else if r.IsOnline() {
		top := b.Max(x[0], y[0])
		next, identity := []*ir.Expr{top}, []*ir.Expr{b.Identity(ir.OpMax, term.Type)}
		for i := 1; i < len(x); i++ {
			next = append(next, b.Add(b.Mul(x[i], b.Weight(x[0], top)), b.Mul(y[i], b.Weight(y[0], top))))
			identity = append(identity, b.Zero(term.Type))
		}
		c.Next, c.Identity = b.Tuple(next...), b.Tuple(identity...)
	} else {
		c.Next, c.Identity = b.Apply(op, x[0], y[0]), b.Identity(op, term.Type)
	}
	b.combiners[key] = c
	return c
}

// Weight returns exp(score - top), which is 1 where they are equal, though both be infinite.
func (b *Builder) Weight(score, top *ir.Expr) *ir.Expr {
	return b.Select(b.Eq(score, top), b.Float(score.Type, 1), b.Apply(ir.OpExp, b.Sub(score, top)))
}

// CombinerOf returns the combiner of the reduction e.
func (b *Builder) CombinerOf(e *ir.Expr) *ir.Combiner { return b.Combiner(e.Reduction, e.Body()) }

// Join returns x and y combined.
func (b *Builder) Join(c *ir.Combiner, x, y *ir.Expr) *ir.Expr {
	if op := c.Op(); op != ir.OpInvalid {
		return b.Apply(op, x, y)
	}
	return b.Subst(slices.Concat(c.X, c.Y), slices.Concat(x.Components(), y.Components())).Apply(c.Next)
}

// JoinAll combines values as a balanced tree.
func (b *Builder) JoinAll(c *ir.Combiner, values []*ir.Expr) *ir.Expr {
	if len(values) == 1 {
		return values[0]
	}
	half := len(values) / 2
	return b.Join(c, b.JoinAll(c, values[:half]), b.JoinAll(c, values[half:]))
}

// Masked returns a reduction's body, with its identity at the points that do not take part.
func (b *Builder) Masked(e *ir.Expr) *ir.Expr {
	return b.Select(e.Cond(), e.Body(), b.CombinerOf(e).Identity)
}

// Map returns the tuple of f's images of the components of e.
func (b *Builder) Map(e *ir.Expr, f func(i int, component *ir.Expr) *ir.Expr) *ir.Expr {
	images := slices.Clone(e.Components())
	for i, component := range images {
		images[i] = f(i, component)
	}
	return b.Tuple(images...)
}

// When returns e where cond holds, and zeros elsewhere.
func (b *Builder) When(cond, e *ir.Expr) *ir.Expr {
	return b.Map(e, func(_ int, component *ir.Expr) *ir.Expr { return b.Select(cond, component, b.Zero(component.Type)) })
}

// Identity returns the value that op leaves others unchanged by.
func (b *Builder) Identity(op ir.Op, t ir.Type) *ir.Expr {
	if t.IsFloat() {
		return b.Float(t, map[ir.Op]float64{ir.OpMul: 1, ir.OpMin: math.Inf(1), ir.OpMax: math.Inf(-1)}[op])
	}
	ones := uint64(math.MaxUint64) >> (64 - 8*t.Size())
	switch {
	case t == plan.Bool:
		return b.Bool(op == ir.OpAnd || op == ir.OpMin)
	case op == ir.OpMul:
		return b.Const(t, 1)
	case op == ir.OpAnd, op == ir.OpMin && t.IsUnsigned():
		return b.Const(t, ones)
	case op == ir.OpMin:
		return b.Const(t, ones>>1)
	case op == ir.OpMax && t.IsSigned():
		return b.Const(t, ones>>1+1)
	}
	return b.Zero(t)
}

// beats returns whether x strictly wins over y in an argmin (op is OpMin) or argmax. NaN wins.
func (b *Builder) beats(op ir.Op, x, y *ir.Expr) *ir.Expr {
	lesser, greater := x, y
	if op == ir.OpMax {
		lesser, greater = y, x
	}
	if x.Type == plan.Bool {
		return b.And(b.Not(lesser), greater)
	}
	wins := b.Apply(ir.OpLt, lesser, greater)
	if x.Type.IsFloat() {
		wins = b.Or(wins, b.And(b.Apply(ir.OpIsNaN, x), b.Not(b.Apply(ir.OpIsNaN, y))))
	}
	return wins
}
