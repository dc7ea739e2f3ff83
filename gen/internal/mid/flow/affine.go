package flow

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// Affine returns the step of a first-order Recurrence as the tuple (a, b) of the map y -> a*y + b, or nil if it is none.
// If the step can choose to ignore y, a third component says when: 0 times y would keep a NaN that the choice drops.
func (s *Spec) Affine(n *Node) *ir.Expr {
	if n.Row.Op != Recurrence || len(n.Row.Taps) != 1 || len(n.Others) > 0 || n.Value.Type == plan.Bool {
		return nil
	}
	m := (&affineSplitter{s, n.Row.Taps[0].Var, map[*ir.Expr]*affine{}}).split(n.Value)
	if m == nil {
		return nil
	}
	a, b := s.orZero(m.a, n.Value.Type), s.orZero(m.b, n.Value.Type)
	if m.resets.IsBool(false) || !n.Value.Type.IsFloat() {
		return s.Tuple(a, b)
	}
	return s.Tuple(a, b, s.Convert(plan.I32, m.resets))
}

// ApplyAffine returns an affine map's image of y.
func (s *Spec) ApplyAffine(m, y *ir.Expr) *ir.Expr {
	parts := m.Components()
	image := s.Add(s.Mul(parts[0], y), parts[1])
	if len(parts) == 2 {
		return image
	}
	return s.Select(s.Eq(parts[2], s.Int(0)), image, parts[1])
}

// Composer returns the combiner that composes affine maps of m's types. It does not commute: X is applied first.
func (s *Spec) Composer(m *ir.Expr) *ir.Combiner {
	c := &ir.Combiner{Reduction: ir.Compose}
	var x, y []*ir.Expr
	for i, component := range m.Components() {
		c.X, c.Y = append(c.X, s.NewVar("x", component.Type)), append(c.Y, s.NewVar("y", component.Type))
		x, y = append(x, s.Var(c.X[i])), append(y, s.Var(c.Y[i]))
	}
	next := []*ir.Expr{s.Mul(y[0], x[0]), s.ApplyAffine(s.Tuple(y...), x[1])}
	identity := []*ir.Expr{s.Identity(ir.OpMul, m.Type), s.Zero(m.Type)}
	if len(x) > 2 {
		next, identity = append(next, s.Apply(ir.OpOr, x[2], y[2])), append(identity, s.Int(0))
	}
	c.Next, c.Identity = s.Tuple(next...), s.Tuple(identity...)
	return c
}

// An affine is an expression as a*y + b, where a nil term is absent. Resets holds where it does not look at y.
type affine struct{ a, b, resets *ir.Expr }

type affineSplitter struct {
	*Spec
	y    *ir.Var
	done map[*ir.Expr]*affine
}

func (s *Spec) orZero(e *ir.Expr, t ir.Type) *ir.Expr {
	if e == nil {
		return s.Zero(t)
	}
	return e
}

// split returns nil if e is not affine in y.
func (s *affineSplitter) split(e *ir.Expr) *affine {
	if !e.Uses(s.y) {
		// After a fault no value matters.
		return &affine{b: e, resets: s.Bool(e.Op != ir.OpFault)}
	}
	m, ok := s.done[e]
	if !ok {
		m = s.splitOperation(e)
		s.done[e] = m
	}
	return m
}

func (s *affineSplitter) splitOperation(e *ir.Expr) *affine {
	switch args := e.Args; {
	case e.Op == ir.OpVar:
		return &affine{a: s.Identity(ir.OpMul, e.Type), resets: s.Bool(false)}
	case e.Op == ir.OpNeg:
		return s.scaled(args[0], func(term *ir.Expr) *ir.Expr { return s.Apply(ir.OpNeg, term) })
	case e.Op == ir.OpSub:
		return s.split(s.Table.Apply(ir.OpAdd, args[0], s.Table.Apply(ir.OpNeg, args[1])))
	case e.Op == ir.OpFma:
		return s.split(s.Table.Apply(ir.OpAdd, s.Table.Apply(ir.OpMul, args[0], args[1]), args[2]))
	case e.Op == ir.OpMul && !args[0].Uses(s.y):
		return s.scaled(args[1], func(term *ir.Expr) *ir.Expr { return s.Mul(args[0], term) })
	case (e.Op == ir.OpMul || e.Op == ir.OpDiv && e.Type.IsFloat()) && !args[1].Uses(s.y):
		return s.scaled(args[0], func(term *ir.Expr) *ir.Expr { return s.Apply(e.Op, term, args[1]) })
	case e.Op == ir.OpAdd:
		return s.joined(args[0], args[1], func(x, y *affine) *affine {
			return &affine{s.sum(x.a, y.a), s.sum(x.b, y.b), s.And(x.resets, y.resets)}
		})
	case e.Op == ir.OpSelect && !args[0].Uses(s.y):
		choose := func(x, y *ir.Expr) *ir.Expr { return s.Select(args[0], s.orZero(x, e.Type), s.orZero(y, e.Type)) }
		return s.joined(args[1], args[2], func(x, y *affine) *affine {
			return &affine{choose(x.a, y.a), choose(x.b, y.b), choose(x.resets, y.resets)}
		})
	}
	return nil
}

func (s *affineSplitter) scaled(e *ir.Expr, scale func(term *ir.Expr) *ir.Expr) *affine {
	m := s.split(e)
	if m == nil {
		return nil
	}
	image := &affine{a: scale(m.a), resets: m.resets}
	if m.b != nil {
		image.b = scale(m.b)
	}
	return image
}

func (s *affineSplitter) joined(x, y *ir.Expr, join func(x, y *affine) *affine) *affine {
	if parts := []*affine{s.split(x), s.split(y)}; !slices.Contains(parts, nil) {
		return join(parts[0], parts[1])
	}
	return nil
}

func (s *affineSplitter) sum(x, y *ir.Expr) *ir.Expr {
	if x == nil {
		return y
	} else if y == nil {
		return x
	}
	return s.Add(x, y)
}
