package ir

// A Reduction is the way in which OpReduce combines its points.
type Reduction uint8

// The reductions. The body of Count, Any and All is bool. In the optimiser, Mean, Count, Any and All have
// become others, and ArgMin and ArgMax combine tuples of a value and an index.
const (
	Sum Reduction = iota + 1
	Prod
	Mean
	Min
	Max
	Count
	Any
	All
	ArgMin
	ArgMax
	// BitAnd, BitOr and BitXor come from accumulating statements, never from check.
	BitAnd
	BitOr
	BitXor
	// Compose chains the steps of an affine recurrence. It is only ever a Combiner's, and the only one that does not commute.
	Compose
	// Online combines tuples of a score and some values. It gives the greatest score, and each value's sum with
	// the weight exp(score - greatest). Equal infinite scores weigh 1. The optimiser makes it, with 1 as the first value.
	Online
	// OnlineNarrow is Online where the weights of the last value may be rounded to that value's storage type.
	OnlineNarrow
)

var reductionNames = [...]string{"", "sum", "prod", "mean", "min", "max", "count", "any", "all", "argmin", "argmax", "and", "or", "xor", "compose", "online", "narrowonline"}

// Op returns the operation that joins two partial results. That of ArgMin and ArgMax joins their values.
func (r Reduction) Op() Op {
	switch r {
	case Prod:
		return OpMul
	case Min, ArgMin:
		return OpMin
	case Max, ArgMax:
		return OpMax
	case All, BitAnd:
		return OpAnd
	case Any, BitOr:
		return OpOr
	case BitXor:
		return OpXor
	}
	return OpAdd
}

// IsArg reports whether r gives an index.
func (r Reduction) IsArg() bool { return r == ArgMin || r == ArgMax }

// IsOnline reports whether r keeps a running maximum.
func (r Reduction) IsOnline() bool { return r == Online || r == OnlineNarrow }

// ReductionOf returns the reduction that combines with op.
func ReductionOf(op Op) Reduction {
	return map[Op]Reduction{OpAdd: Sum, OpMul: Prod, OpMin: Min, OpMax: Max, OpAnd: BitAnd, OpOr: BitOr, OpXor: BitXor}[op]
}

func (r Reduction) String() string { return reductionNames[r] }

// A Combiner is an associative operation on tuples, with its identity. A scalar is a tuple of one.
type Combiner struct {
	Reduction Reduction
	// Next is X and Y combined.
	X, Y           []*Var
	Next, Identity *Expr
}

// Op returns the operation that c is, or OpInvalid if c takes several values.
func (c *Combiner) Op() Op {
	if len(c.X) > 1 {
		return OpInvalid
	}
	return c.Reduction.Op()
}

// IsFloatSum reports whether c rounds more the more terms it takes.
func (c *Combiner) IsFloatSum() bool { return c.Op() == OpAdd && c.Identity.Type.IsFloat() }

// Tuple groups values. One value stands for itself.
func (t *Table) Tuple(values ...*Expr) *Expr {
	if len(values) == 1 {
		return values[0]
	}
	return t.Apply(OpTuple, values...)
}

// Components returns the values of a tuple, or else e alone.
func (e *Expr) Components() []*Expr {
	if e.Op == OpTuple {
		return e.Args
	}
	return []*Expr{e}
}

// Project returns the i'th component of the result of the reduction e. Each is a reduction of its own with i in Bits,
// so that passes can treat it as a scalar; lowering runs them in one loop.
func (t *Table) Project(e *Expr, i int) *Expr {
	component := *e
	component.Bits, component.Type = uint64(i), e.Body().Components()[i].Type
	return t.Intern(component)
}

// Whole returns all components of the result of the reduction e.
func (t *Table) Whole(e *Expr) *Expr {
	components := make([]*Expr, len(e.Body().Components()))
	for i := range components {
		components[i] = t.Project(e, i)
	}
	return t.Tuple(components...)
}

// ReduceLike returns the same component of the same kind of reduction as e, of other operands.
func (t *Table) ReduceLike(e, body, cond *Expr, ranges ...Range) *Expr {
	like := t.Reduce(e.Reduction, body, cond, ranges...)
	if body.Op == OpTuple {
		return t.Project(like, int(e.Bits))
	}
	return like
}

// Peel returns the body and the condition that the reduction e has over its first n ranges alone.
func (t *Table) Peel(e *Expr, n int) (body, cond *Expr) {
	if n == len(e.Bound) {
		return e.Body(), e.Cond()
	}
	return t.Whole(t.Reduce(e.Reduction, e.Body(), e.Cond(), e.Ranges()[n:]...)), t.Bool(true)
}
