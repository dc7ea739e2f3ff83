package simplify

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// Apply returns an operator or function applied to args.
func (b *Builder) Apply(op ir.Op, args ...*ir.Expr) *ir.Expr {
	if e := b.foldConstants(op, args); e != nil {
		return e
	}
	if e := b.reduceStrength(op, args); e != nil {
		return e
	}
	e := b.Table.Apply(op, args...)
	if e.Type == plan.I32 && (op == ir.OpAdd || op == ir.OpSub || op == ir.OpMul || op == ir.OpNeg) && b.isIndex(e) {
		return b.Canonical(e)
	}
	return e
}

// isIndex tells index arithmetic, which gains by expansion into a polynomial, from arithmetic on data, which does not.
func (b *Builder) isIndex(e *ir.Expr) bool {
	if e.Has&(ir.HasLoad|ir.HasReduce|ir.HasLoop|ir.HasFault) != 0 || len(e.Free) > 12 {
		return false
	}
	for _, v := range e.Free {
		if _, known := b.spans[b.Var(v)]; !known {
			return false
		}
	}
	return true
}

// reduceStrength returns a simpler equal of op applied to args, or nil.
func (b *Builder) reduceStrength(op ir.Op, args []*ir.Expr) *ir.Expr {
	x, y := args[0], args[len(args)-1]
	if op == ir.OpAnd || op == ir.OpOr || op == ir.OpShr || op == ir.OpDiv || op == ir.OpRem {
		if e := b.simplifyLowBits(op, x, y); e != nil {
			return e
		}
	}
	switch op {
	case ir.OpSelect:
		return b.simplifySelect(x, args[1], y)
	case ir.OpNot:
		if x.Op == ir.OpNot {
			return x.Args[0]
		}
	case ir.OpLogicalAnd, ir.OpLogicalOr:
		return b.simplifyLogic(op == ir.OpLogicalAnd, x, y)
	case ir.OpEq, ir.OpNe, ir.OpLt, ir.OpLe:
		return b.simplifyComparison(op, x, y)
	case ir.OpQuo, ir.OpRest:
		return b.simplifyDivision(op, x, y)
	case ir.OpClamp, ir.OpWrap, ir.OpMirror:
		if b.Inside(x, y).IsBool(true) {
			return x
		}
	case ir.OpDiv, ir.OpRem, ir.OpMod:
		if b.final && len(x.Free) > 0 && b.natural(x, y) {
			return b.Apply(map[ir.Op]ir.Op{ir.OpDiv: ir.OpQuo, ir.OpRem: ir.OpRest, ir.OpMod: ir.OpRest}[op], x, y)
		}
	case ir.OpSub, ir.OpShl, ir.OpShr:
		if y.IsInt(0) {
			return x
		}
	case ir.OpAdd, ir.OpMul, ir.OpAnd, ir.OpOr, ir.OpXor, ir.OpMin, ir.OpMax:
		return b.simplifyMonoid(op, x, y)
	}
	return nil
}

// natural reports whether x >= 0 and d > 0, so that all kinds of division agree.
func (b *Builder) natural(x, d *ir.Expr) bool {
	return x.Type == plan.I32 && b.Exact(x) && b.Exact(d) && b.NotNegative(x) && b.below(b.Int(0), d)
}

func (b *Builder) simplifyMonoid(op ir.Op, x, y *ir.Expr) *ir.Expr {
	// 0 + x is not x when x is -0.
	if !x.Type.IsFloat() || op != ir.OpAdd {
		switch b.Identity(op, x.Type) {
		case x:
			return y
		case y:
			return x
		}
	}
	if op == ir.OpXor {
		return b.flipKnownBit(x, y)
	}
	if op != ir.OpMin && op != ir.OpMax {
		return nil
	}
	if x == y || x.Op == op && slices.Contains(x.Args, y) {
		return x
	} else if y.Op == op && slices.Contains(y.Args, x) {
		return y
	}
	if !b.comparable(x, y) {
		return nil
	}
	if !b.AtMost(x, y) {
		if x, y = y, x; !b.AtMost(x, y) {
			return nil
		}
	}
	if op == ir.OpMin {
		return x
	}
	return y
}

// flipKnownBit turns x ^ bit into a sum, if the index x is known to have that bit or not to.
func (b *Builder) flipKnownBit(x, bit *ir.Expr) *ir.Expr {
	n, _ := bit.Int()
	if !b.final || n <= 0 || n&(n-1) != 0 || !b.isIndex(x) || !b.natural(x, bit) {
		return nil
	}
	if set, known := b.Rest(b.Quo(x, bit), b.Int(2)).Int(); known {
		return b.Plus(x, int(n-2*n*set))
	}
	return nil
}

func (b *Builder) simplifySelect(cond, x, y *ir.Expr) *ir.Expr {
	switch {
	case cond.IsBool(true), x == y && cond.Has&ir.HasFault == 0:
		return x
	case cond.IsBool(false):
		return y
	case x.Op == ir.OpTuple:
		return b.Map(x, func(i int, component *ir.Expr) *ir.Expr { return b.Select(cond, component, y.Args[i]) })
	case x.IsBool(true) && y.IsBool(false):
		return cond
	case x.Op == ir.OpSelect && x.Args[0] == cond:
		return b.Select(cond, x.Args[1], y)
	case y.Op == ir.OpSelect && y.Args[0] == cond:
		return b.Select(cond, x, y.Args[2])
	}
	return nil
}

func (b *Builder) simplifyLogic(neutral bool, x, y *ir.Expr) *ir.Expr {
	switch {
	case x.IsBool(neutral), y.IsBool(!neutral) && x.Has&ir.HasFault == 0:
		return y
	case y.IsBool(neutral), x.IsBool(!neutral), x == y:
		return x
	}
	return nil
}

func (b *Builder) simplifyComparison(op ir.Op, x, y *ir.Expr) *ir.Expr {
	if op == ir.OpEq || op == ir.OpNe {
		if e := b.testField(op, x, y); e != nil {
			return e
		}
	}
	if e := b.testFlag(op, x, y); e != nil {
		return e
	}
	if !b.comparable(x, y) {
		return nil
	}
	switch {
	case op == ir.OpLt:
		return b.Less(x, y)
	case op == ir.OpLe:
		return b.less(x, y, 1)
	case x == y:
		return b.Bool(op == ir.OpEq)
	case b.below(x, y) || b.below(y, x):
		return b.Bool(op == ir.OpNe)
	}
	return nil
}

// Differ reports whether the i32s x and y are certainly not equal.
func (b *Builder) Differ(x, y *ir.Expr) bool {
	gap := b.Poly(x).Sub(b.Poly(y))
	terms, c := gap.SplitConst()
	step, limits := content(terms), b.polyInterval(gap)
	if max(-limits.lo, limits.hi) > math.MaxUint32 {
		// The gap may wrap to 0, and keeps its remainder only by a power of two.
		step &= -step
	} else if b.below(x, y) || b.below(y, x) {
		return true
	}
	// 2i is never 2j+1.
	return step > 1 && c%step != 0
}

// comparable reports whether x and y are i32s that do not wrap, so that algebra decides how they compare.
func (b *Builder) comparable(x, y *ir.Expr) bool {
	return x.Type == plan.I32 && (x.Has|y.Has)&(ir.HasFault|ir.HasReduce|ir.HasLoop) == 0 && b.Exact(x) && b.Exact(y)
}

// testFlag turns i32(c) == 1 and its like into c or !c.
func (b *Builder) testFlag(op ir.Op, x, y *ir.Expr) *ir.Expr {
	flag, constant, at := x, y, func(bit *ir.Expr) *ir.Expr { return b.Apply(op, bit, y) }
	if x.Op == ir.OpConst {
		flag, constant, at = y, x, func(bit *ir.Expr) *ir.Expr { return b.Apply(op, x, bit) }
	}
	if flag.Op != ir.OpConvert || flag.Args[0].Type != plan.Bool || !flag.Type.IsInteger() || constant.Op != ir.OpConst {
		return nil
	}
	switch set, unset := at(b.Const(flag.Type, 1)), at(b.Zero(flag.Type)); {
	case set == unset:
		return nil
	case set.IsBool(true):
		return flag.Args[0]
	}
	return b.Not(flag.Args[0])
}

// testField turns x>>s&m == k into x&(m<<s) == k<<s, which saves the shift.
func (b *Builder) testField(op ir.Op, field, want *ir.Expr) *ir.Expr {
	if field.Op != ir.OpAnd || field.Args[0].Op != ir.OpShr {
		return nil
	}
	x := field.Args[0].Args[0]
	s, ok1 := field.Args[0].Args[1].Int()
	m, ok2 := field.Args[1].Int()
	k, ok3 := want.Int()
	if !ok1 || !ok2 || !ok3 || s < 1 || s > 31 || m < 0 || m >= 1<<(32-s) || k&^m != 0 {
		return nil
	}
	return b.Apply(op, b.Apply(ir.OpAnd, x, b.Const(x.Type, uint64(m<<s))), b.Const(x.Type, uint64(k<<s)))
}

// below reports whether x is certainly less than y. Unlike Less, it makes no expression.
func (b *Builder) below(x, y *ir.Expr) bool {
	return b.prove(b.Poly(y).Sub(b.Poly(x)).Sub(ir.ConstPoly(1)))
}

// Less returns x < y for i32s that the caller knows not to wrap.
func (b *Builder) Less(x, y *ir.Expr) *ir.Expr { return b.less(x, y, 0) }

// less returns x < y+slack.
func (b *Builder) less(x, y *ir.Expr, slack int64) *ir.Expr {
	gap := b.Poly(y).Sub(b.Poly(x)).Add(ir.ConstPoly(slack))
	if b.prove(gap.Sub(ir.ConstPoly(1))) {
		return b.Bool(true)
	}
	if b.prove(gap.Scale(-1)) {
		return b.Bool(false)
	}
	// 4t+c < 4n is t < n for each c below 4, so the four elements of a vector share one test.
	px, cx := b.Poly(x).SplitConst()
	py, cy := b.Poly(y).SplitConst()
	if g := gcd(content(px), content(py)); g > 1 && b.isIndex(x) && b.isIndex(y) {
		bound := divided(py, g).Add(ir.ConstPoly(-floorDiv(cx-cy-slack, g)))
		return b.Table.Apply(ir.OpLt, b.FromPoly(divided(px, g)), b.FromPoly(bound))
	}
	if slack == 1 {
		return b.Table.Apply(ir.OpLe, x, y)
	}
	return b.Table.Apply(ir.OpLt, x, y)
}

// Inside returns 0 <= i && i < extent for an i32 that may wrap.
func (b *Builder) Inside(i, extent *ir.Expr) *ir.Expr {
	low, high := b.NotNegative(i), b.below(i, extent)
	switch {
	case low && high:
		return b.Bool(true)
	case b.Exact(i) && i.Has&ir.HasFault == 0:
		return b.And(b.less(b.Int(0), i, 1), b.Less(i, extent))
	}
	return b.And(b.Table.Apply(ir.OpLe, b.Int(0), i), b.Table.Apply(ir.OpLt, i, extent))
}

// simplifyDivision takes out of x what the divisor, or a factor of it, divides.
func (b *Builder) simplifyDivision(op ir.Op, x, d *ir.Expr) *ir.Expr {
	pick := func(quo, rest *ir.Expr) *ir.Expr {
		if op == ir.OpQuo {
			return quo
		}
		return rest
	}
	switch {
	case d.IsInt(1):
		return pick(x, b.Int(0))
	case !b.isIndex(x) || !b.isIndex(d):
		return nil
	case b.below(x, d):
		return pick(b.Int(0), x)
	}
	px, pd := b.Poly(x), b.Poly(d)
	terms, c := px.SplitConst()
	if g := gcd(content(terms), content(pd)); g > 1 {
		x, d = b.FromPoly(divided(terms, g).Add(ir.ConstPoly(floorDiv(c, g)))), b.FromPoly(divided(pd, g))
		return pick(b.Quo(x, d), b.Plus(b.Times(b.Rest(x, d), int(g)), int(c-g*floorDiv(c, g))))
	}
	k, ok := d.Int()
	if !ok || k <= 0 {
		return nil
	}
	var whole, part ir.Poly
	for _, term := range px {
		if term.Coef%k == 0 {
			whole = append(whole, term)
		} else {
			part = append(part, term)
		}
	}
	if len(whole) == 0 || !b.prove(part) || !b.prove(whole) {
		return nil
	}
	x = b.FromPoly(part)
	return pick(b.Add(b.FromPoly(divided(whole, k)), b.Quo(x, d)), b.Rest(x, d))
}

// content returns the greatest common divisor of p's coefficients.
func content(p ir.Poly) int64 {
	var g int64
	for _, term := range p {
		g = gcd(g, max(term.Coef, -term.Coef))
	}
	return g
}

func divided(p ir.Poly, k int64) ir.Poly {
	q := make(ir.Poly, len(p))
	for i, term := range p {
		q[i] = ir.Term{Coef: term.Coef / k, Atoms: term.Atoms}
	}
	return q
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

func floorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}
