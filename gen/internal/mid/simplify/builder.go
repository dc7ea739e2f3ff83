// Package simplify builds expressions in their simplest form, using what is known of the range of each index.
//
//	0 <= i < N:   select(0 <= i && i < N, x[(i+1)-1], 0)   becomes   x[i]
//
// Integer results are exact, wrapping included. Float arithmetic is left as written.
package simplify

import (
	"math"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A Builder makes simplified expressions in a table.
type Builder struct {
	*ir.Table
	*facts
	// final says that no variable will be replaced by a value outside its range, as inlining under a guard does.
	final bool
	// positive has the dims that are known not to be 0.
	positive  map[*ir.Dim]bool
	intervals map[*ir.Expr]interval
	proofs    map[*ir.Expr]bool
}

// facts hold wherever their subject is in scope, so all forks of a builder share them.
type facts struct {
	spans    map[*ir.Expr]span
	elements map[*ir.Buffer]span
	// slack is how far below 2^31-1 a dim stays.
	slack     map[*ir.Dim]int
	combiners map[combinerKey]*ir.Combiner
}

// A span is the values from lo to hi, both included.
type span struct{ lo, hi *ir.Expr }

// New returns a builder that knows only that dims are not negative.
func New(table *ir.Table) *Builder {
	return fresh(table, &facts{map[*ir.Expr]span{}, map[*ir.Buffer]span{}, map[*ir.Dim]int{}, map[combinerKey]*ir.Combiner{}})
}

func fresh(table *ir.Table, known *facts) *Builder {
	return &Builder{Table: table, facts: known, intervals: map[*ir.Expr]interval{}, proofs: map[*ir.Expr]bool{}}
}

// Final returns a builder for a kernel's code, which runs only when none of extents is 0.
func (b *Builder) Final(extents ...*ir.Expr) *Builder {
	fork := fresh(b.Table, b.facts)
	fork.final, fork.positive = true, map[*ir.Dim]bool{}
	for _, extent := range extents {
		if p := b.Poly(extent); len(p) == 1 {
			for _, atom := range p[0].Atoms {
				if atom.Op == ir.OpDim {
					fork.positive[atom.Dim] = true
				}
			}
		}
	}
	return fork
}

// Index returns a new i32 variable that is at least lo and less than hi.
func (b *Builder) Index(name string, lo, hi *ir.Expr) *ir.Expr {
	v := b.NewVar(name, plan.I32)
	b.LimitIndex(ir.Range{Index: v, Lo: lo, Hi: hi})
	return b.Var(v)
}

// LimitIndex records the range of an index about which nothing has been asked yet.
func (b *Builder) LimitIndex(r ir.Range) {
	last := b.Canonical(b.Sub(r.Hi, b.Int(1)))
	b.spans[b.Var(r.Index)] = span{r.Lo, last}
}

// Limit records that a pass number, which no expression uses yet, is less than count.
func (b *Builder) Limit(pass *ir.Pass, count *ir.Expr) {
	last := b.Int(math.MaxInt32 - 1)
	if count.Type == plan.I32 && b.Exact(count) {
		last = b.Sub(count, b.Int(1))
	}
	b.spans[b.Pass(pass)] = span{b.Int(0), last}
}

// LimitDim records that a dim, which no expression uses yet, is at most most.
func (b *Builder) LimitDim(dim *ir.Dim, most int) { b.slack[dim] = math.MaxInt32 - max(most, 1) }

// LimitElements records that every element of an i32 buffer is at least lo and less than hi.
func (b *Builder) LimitElements(buffer *ir.Buffer, lo, hi *ir.Expr) {
	b.elements[buffer] = span{lo, b.Sub(hi, b.Int(1))}
}

// Element returns a new variable for an element of buffer, with what is known of its range.
func (b *Builder) Element(buffer *ir.Buffer) *ir.Expr {
	s, known := b.elementSpan(buffer)
	v := b.Var(b.NewVar(buffer.Name, buffer.Type.Value()))
	if known {
		b.spans[v] = s
	}
	return v
}

func (b *Builder) elementSpan(buffer *ir.Buffer) (span, bool) {
	if s, ok := b.elements[buffer]; ok {
		return s, true
	}
	return b.typeSpan(buffer.Type)
}

func (b *Builder) typeSpan(t ir.Type) (span, bool) {
	if !t.IsInteger() || t.Size() >= 4 {
		return span{}, false
	}
	values := int64(1) << (8 * t.Size())
	if t.IsSigned() {
		return span{b.Int(-values / 2), b.Int(values/2 - 1)}, true
	}
	return span{b.Int(0), b.Int(values - 1)}, true
}

// Bounded reports whether e is made only of values whose range is known, so that a loop up to it is as long as the data.
func (b *Builder) Bounded(e *ir.Expr) bool {
	bounded := true
	ir.Walk(func(e *ir.Expr) bool {
		switch e.Op {
		case ir.OpLoad:
			_, known := b.elementSpan(e.Buffer)
			bounded = bounded && known
			return false
		case ir.OpVar:
			_, known := b.spans[e]
			bounded = bounded && known
		case ir.OpParam, ir.OpReduce, ir.OpResult:
			bounded = false
		}
		return bounded
	}, e)
	return bounded
}

// Add returns x + y.
func (b *Builder) Add(x, y *ir.Expr) *ir.Expr { return b.Apply(ir.OpAdd, x, y) }

// Sub returns x - y.
func (b *Builder) Sub(x, y *ir.Expr) *ir.Expr { return b.Apply(ir.OpSub, x, y) }

// Mul returns x * y.
func (b *Builder) Mul(x, y *ir.Expr) *ir.Expr { return b.Apply(ir.OpMul, x, y) }

// Plus returns the i32 x + k.
func (b *Builder) Plus(x *ir.Expr, k int) *ir.Expr { return b.Add(x, b.Int(int64(k))) }

// Times returns the i32 x * k.
func (b *Builder) Times(x *ir.Expr, k int) *ir.Expr { return b.Mul(x, b.Int(int64(k))) }

// Min returns the lesser of x and y.
func (b *Builder) Min(x, y *ir.Expr) *ir.Expr { return b.Apply(ir.OpMin, x, y) }

// Max returns the greater of x and y.
func (b *Builder) Max(x, y *ir.Expr) *ir.Expr { return b.Apply(ir.OpMax, x, y) }

// Between returns the i32 x, raised to lo and lowered to hi.
func (b *Builder) Between(x *ir.Expr, lo, hi int) *ir.Expr {
	return b.Max(b.Min(x, b.Int(int64(hi))), b.Int(int64(lo)))
}

// Eq returns x == y.
func (b *Builder) Eq(x, y *ir.Expr) *ir.Expr { return b.Apply(ir.OpEq, x, y) }

// Not returns !x.
func (b *Builder) Not(x *ir.Expr) *ir.Expr { return b.Apply(ir.OpNot, x) }

// Or returns x || y.
func (b *Builder) Or(x, y *ir.Expr) *ir.Expr { return b.Apply(ir.OpLogicalOr, x, y) }

// And returns whether all of conds hold, each guarding those after it.
func (b *Builder) And(conds ...*ir.Expr) *ir.Expr {
	all := b.Bool(true)
	for _, cond := range conds {
		all = b.Apply(ir.OpLogicalAnd, all, cond)
	}
	return all
}

// Select returns x if cond holds, else y.
func (b *Builder) Select(cond, x, y *ir.Expr) *ir.Expr { return b.Apply(ir.OpSelect, cond, x, y) }

// Quo returns x / d for x >= 0 and d > 0.
func (b *Builder) Quo(x, d *ir.Expr) *ir.Expr { return b.Apply(ir.OpQuo, x, d) }

// Rest returns x % d for x >= 0 and d > 0.
func (b *Builder) Rest(x, d *ir.Expr) *ir.Expr { return b.Apply(ir.OpRest, x, d) }

// CeilQuo returns x / d rounded up, for x >= 0 and d > 0. It does not overflow.
func (b *Builder) CeilQuo(x, d *ir.Expr) *ir.Expr {
	return b.Add(b.Quo(x, d), b.Min(b.Rest(x, d), b.Int(1)))
}

// Host returns an operation that only a plan.Expr has.
func (b *Builder) Host(op plan.Op, args ...*ir.Expr) *ir.Expr {
	if ofDevice := op == plan.OpMatrixRows || op == plan.OpMatrixCols || op == plan.OpMatrixDepth; len(args) == 1 && !ofDevice {
		if v, ok := args[0].Int(); ok {
			folded := plan.Apply(op, plan.Const(v))
			return b.Int(min(folded.Eval(nil), 1<<30))
		}
	}
	return b.Intern(ir.Expr{Op: ir.OpHost, Type: plan.I32, Bits: uint64(op), Args: args})
}

// Product returns the product of extents. A constant one saturates rather than wraps.
func (b *Builder) Product(extents ...*ir.Expr) *ir.Expr {
	fixed, rest := int64(1), b.Int(1)
	for _, extent := range extents {
		if v, ok := extent.Int(); ok {
			fixed = min(fixed*v, math.MaxInt32)
		} else {
			rest = b.Mul(rest, extent)
		}
	}
	return b.Mul(rest, b.Int(fixed))
}

// Zero returns the zero of a value type.
func (b *Builder) Zero(t ir.Type) *ir.Expr { return b.Const(t, 0) }

// Fault returns a zero that reports a site.
func (b *Builder) Fault(t ir.Type, site int) *ir.Expr {
	return b.Intern(ir.Expr{Op: ir.OpFault, Type: t, Bits: uint64(site)})
}

// Unflatten returns the coordinates of the flat'th point of a row-major space.
func (b *Builder) Unflatten(flat *ir.Expr, extents []*ir.Expr) []*ir.Expr {
	coords := make([]*ir.Expr, len(extents))
	for axis := len(extents) - 1; axis > 0; axis-- {
		coords[axis], flat = b.Rest(flat, extents[axis]), b.Quo(flat, extents[axis])
	}
	if len(coords) > 0 {
		coords[0] = flat
	}
	return coords
}

// Flatten is the inverse of Unflatten, and cancels its divisions.
func (b *Builder) Flatten(coords, extents []*ir.Expr) *ir.Expr {
	flat := b.Int(0)
	for axis, coord := range coords {
		flat = b.Add(b.Mul(flat, extents[axis]), b.expandRests(coord))
	}
	return b.Canonical(flat)
}

func (b *Builder) expandRests(e *ir.Expr) *ir.Expr {
	var sum ir.Poly
	for _, term := range b.Poly(e) {
		product := ir.ConstPoly(term.Coef)
		for _, atom := range term.Atoms {
			if atom.Op == ir.OpRest {
				x, d := atom.Args[0], atom.Args[1]
				atom = b.Sub(b.expandRests(x), b.Mul(b.Quo(x, d), d))
			}
			product = product.Mul(b.Poly(atom))
		}
		sum = sum.Add(product)
	}
	return b.FromPoly(sum)
}

// MultipleOf reports whether the i32 e is a multiple of k by its form.
func (b *Builder) MultipleOf(e *ir.Expr, k int) bool {
	for _, term := range b.Poly(e) {
		if term.Coef%int64(k) != 0 {
			return false
		}
	}
	return true
}

// Divided returns e / k for an i32 that is a multiple of k by its form.
func (b *Builder) Divided(e *ir.Expr, k int) *ir.Expr {
	if k == 1 {
		return e
	}
	return b.FromPoly(divided(b.Poly(e), int64(k)))
}

// Points returns the number of points in zero-based ranges.
func (b *Builder) Points(ranges []ir.Range) *ir.Expr {
	extents := make([]*ir.Expr, len(ranges))
	for i, r := range ranges {
		if extents[i] = r.Hi; !b.NotNegative(r.Hi) {
			extents[i] = b.Max(r.Hi, b.Int(0))
		}
	}
	return b.Product(extents...)
}

// Vars returns the values of the indexes of ranges.
func (b *Builder) Vars(ranges []ir.Range) []*ir.Expr {
	vars := make([]*ir.Expr, len(ranges))
	for i, r := range ranges {
		vars[i] = b.Var(r.Index)
	}
	return vars
}

// At returns the substitution of coords for the indexes of ranges.
func (b *Builder) At(ranges []ir.Range, coords []*ir.Expr) *Subst {
	return b.Subst(ir.Indexes(ranges), coords)
}
