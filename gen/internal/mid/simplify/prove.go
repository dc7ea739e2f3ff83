package simplify

import (
	"math"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// NotNegative reports whether the i32 e, computed without wrapping, is certainly at least 0.
func (b *Builder) NotNegative(e *ir.Expr) bool {
	proved, ok := b.proofs[e]
	if !ok {
		proved = b.prove(b.Poly(e))
		b.proofs[e] = proved
	}
	return proved
}

// AtMost reports whether x is certainly at most y, both computed without wrapping.
func (b *Builder) AtMost(x, y *ir.Expr) bool { return b.prove(b.Poly(y).Sub(b.Poly(x))) }

const (
	// proofSteps bounds the search for one proof.
	proofSteps = 120
	// maxCoef keeps the product of a coefficient and an i32 inside int64.
	maxCoef = 1 << 31
)

// prove shows that p >= 0 by replacing its atoms, newest first, with their worst bounds.
func (b *Builder) prove(p ir.Poly) bool {
	steps := proofSteps
	return b.search(p, &steps)
}

func (b *Builder) search(p ir.Poly, steps *int) bool {
	if v, ok := p.Const(); ok {
		return v >= 0
	}
	if *steps--; *steps < 0 {
		return false
	}
	atom := newestAtom(p)
	slope, rest, ok := p.Linear(atom)
	if !ok || !small(slope) {
		return b.polyInterval(p).lo >= 0
	}
	rising := b.search(slope, steps)
	if !rising && !b.search(slope.Scale(-1), steps) {
		return b.polyInterval(p).lo >= 0
	}
	if (atom.Op == ir.OpQuo || atom.Op == ir.OpDiv && b.natural(atom.Args[0], atom.Args[1])) && b.searchQuotient(atom, slope, rest, rising, steps) {
		return true
	}
	bounds, all := b.bounds(atom, rising)
	for _, bound := range bounds {
		if proved := b.search(slope.Mul(b.Poly(bound)).Add(rest), steps); proved != all {
			return proved
		}
	}
	return all
}

// searchQuotient proves slope*(x/d) + rest >= 0 from x-d < (x/d)*d <= x.
func (b *Builder) searchQuotient(quo *ir.Expr, slope, rest ir.Poly, rising bool, steps *int) bool {
	x, d := b.Poly(quo.Args[0]), b.Poly(quo.Args[1])
	if !small(rest) {
		return false
	}
	if rising {
		x = x.Sub(d).Add(ir.ConstPoly(1))
	} else if len(d) == 1 && len(slope) == 1 && d[0].Coef > 0 && slope[0].Coef%d[0].Coef == 0 && sameAtoms(d[0], slope[0]) {
		return b.search(x.Scale(slope[0].Coef/d[0].Coef).Add(rest), steps)
	}
	// Both sides are integers, so exceeding -d is enough.
	return b.search(slope.Mul(x).Add(rest.Mul(d)).Add(d).Sub(ir.ConstPoly(1)), steps)
}

func sameAtoms(a, b ir.Term) bool {
	return len(ir.Poly{{Coef: 1, Atoms: a.Atoms}}.Sub(ir.Poly{{Coef: 1, Atoms: b.Atoms}})) == 0
}

func small(p ir.Poly) bool {
	for _, term := range p {
		if max(term.Coef, -term.Coef) > maxCoef {
			return false
		}
	}
	return len(p) <= 16
}

// newestAtom leaves dims for last, since the bounds of other atoms may cancel them.
func newestAtom(p ir.Poly) *ir.Expr {
	var newest *ir.Expr
	for _, term := range p {
		for _, atom := range term.Atoms {
			isDim := atom.Op == ir.OpDim
			if newest == nil || isDim == (newest.Op == ir.OpDim) && atom.ID > newest.ID || !isDim && newest.Op == ir.OpDim {
				newest = atom
			}
		}
	}
	return newest
}

// bounds returns lower or upper bounds of an atom. If all is set the atom equals one of them; otherwise each is a bound.
func (b *Builder) bounds(atom *ir.Expr, lower bool) (bounds []*ir.Expr, all bool) {
	switch atom.Op {
	case ir.OpMin, ir.OpMax, ir.OpSelect:
		options := atom.Args[len(atom.Args)-2:]
		if atom.Op == ir.OpSelect || lower == (atom.Op == ir.OpMin) {
			if b.Exact(options[0]) && b.Exact(options[1]) {
				return options, true
			}
			break
		}
		for _, option := range options {
			if b.Exact(option) {
				bounds = append(bounds, option)
			}
		}
		return bounds, false
	}
	if s, ok := b.span(atom); ok {
		if lower {
			return []*ir.Expr{s.lo}, false
		}
		return []*ir.Expr{s.hi}, false
	}
	if limits := b.interval(atom); lower && limits.lo > math.MinInt32 {
		bounds = append(bounds, b.Int(int64(limits.lo)))
	} else if !lower && limits.hi < math.MaxInt32 {
		bounds = append(bounds, b.Int(int64(limits.hi)))
	}
	return bounds, false
}

// span returns the symbolic range of an atom that has one.
func (b *Builder) span(atom *ir.Expr) (span, bool) {
	switch atom.Op {
	case ir.OpVar, ir.OpPass:
		s, ok := b.spans[atom]
		return s, ok
	case ir.OpLoad:
		return b.elementSpan(atom.Buffer)
	case ir.OpConvert:
		if atom.Args[0].Type == plan.Bool {
			return span{b.Int(0), b.Int(1)}, true
		}
		return b.typeSpan(atom.Stored)
	case ir.OpRest:
		return span{b.Int(0), b.Plus(atom.Args[1], -1)}, true
	case ir.OpRem:
		if b.natural(atom.Args[0], atom.Args[1]) {
			return span{b.Int(0), b.Plus(atom.Args[1], -1)}, true
		}
	case ir.OpMod, ir.OpClamp, ir.OpWrap, ir.OpMirror:
		if n := atom.Args[1]; b.Exact(n) && (atom.Op != ir.OpMod || b.NotNegative(n)) {
			return span{b.Int(0), b.Max(b.Plus(n, -1), b.Int(0))}, true
		}
	}
	return span{}, false
}

// An interval is numeric bounds. Floats cannot overflow, and are exact in the range that matters.
type interval struct{ lo, hi float64 }

var anyInt32 = interval{math.MinInt32, math.MaxInt32}

func (v interval) fits() bool { return v.lo >= math.MinInt32 && v.hi <= math.MaxInt32 }

// Exact reports whether the i32 e certainly does not wrap.
func (b *Builder) Exact(e *ir.Expr) bool { return b.polyInterval(b.Poly(e)).fits() }

// Greatest returns a number that the i32 e does not exceed.
func (b *Builder) Greatest(e *ir.Expr) int { return int(b.interval(e).hi) }

// Least returns a number that the i32 e is not below.
func (b *Builder) Least(e *ir.Expr) int { return int(b.interval(e).lo) }

func (b *Builder) polyInterval(p ir.Poly) interval {
	var sum interval
	for _, term := range p {
		product := interval{float64(term.Coef), float64(term.Coef)}
		for _, atom := range term.Atoms {
			v := b.interval(atom)
			w, x, y, z := product.lo*v.lo, product.lo*v.hi, product.hi*v.lo, product.hi*v.hi
			product = interval{min(w, x, y, z), max(w, x, y, z)}
		}
		sum = interval{sum.lo + product.lo, sum.hi + product.hi}
	}
	return sum
}

// interval bounds the value that the i32 e takes after wrapping.
func (b *Builder) interval(e *ir.Expr) interval {
	v, ok := b.intervals[e]
	if !ok {
		if v = b.unwrappedInterval(e); !v.fits() {
			v = anyInt32
		}
		b.intervals[e] = v
	}
	return v
}

func (b *Builder) unwrappedInterval(e *ir.Expr) interval {
	if p := b.Poly(e); len(p) != 1 || len(p[0].Atoms) != 1 || p[0].Atoms[0] != e {
		return b.polyInterval(p)
	}
	if s, ok := b.span(e); ok {
		lo, hi := b.polyInterval(b.Poly(s.lo)).lo, b.polyInterval(b.Poly(s.hi)).hi
		return interval{min(max(lo, math.MinInt32), math.MaxInt32), max(min(hi, math.MaxInt32), math.MinInt32)}
	}
	switch e.Op {
	case ir.OpDim:
		v := interval{0, float64(math.MaxInt32 - b.slack[e.Dim])}
		if b.positive[e.Dim] {
			v.lo = 1
		}
		return v
	case ir.OpFault:
		return interval{}
	case ir.OpPopcount, ir.OpClz, ir.OpCtz:
		return interval{0, 32}
	case ir.OpHost:
		if plan.Op(e.Bits) == plan.OpCeilPow2 {
			return interval{1, math.MaxInt32}
		}
	case ir.OpMin, ir.OpMax, ir.OpSelect, ir.OpAnd, ir.OpQuo, ir.OpDiv, ir.OpRem, ir.OpShr:
		if y := e.Args[len(e.Args)-1]; y.Type == plan.I32 {
			return binaryInterval(e.Op, b.interval(e.Args[len(e.Args)-2]), b.interval(y))
		}
	}
	return anyInt32
}

func binaryInterval(op ir.Op, x, y interval) interval {
	switch {
	case op == ir.OpMin:
		return interval{min(x.lo, y.lo), min(x.hi, y.hi)}
	case op == ir.OpMax:
		return interval{max(x.lo, y.lo), max(x.hi, y.hi)}
	case op == ir.OpSelect:
		return interval{min(x.lo, y.lo), max(x.hi, y.hi)}
	case op == ir.OpQuo, op == ir.OpDiv && x.lo >= 0 && y.lo >= 0:
		return interval{0, math.Floor(max(x.hi, 0) / max(y.lo, 1))}
	case op == ir.OpDiv && y.lo >= 1:
		return interval{math.Trunc(x.lo / y.lo), math.Trunc(max(x.hi, 0) / y.lo)}
	case op == ir.OpRem && y.lo >= 0:
		return interval{1 - max(y.hi, 1), max(y.hi, 1) - 1}
	case op == ir.OpAnd && y.lo >= 0:
		return interval{0, y.hi}
	case op == ir.OpAnd && x.lo >= 0:
		return interval{0, x.hi}
	case op == ir.OpShr && y.lo >= 0:
		// An infinite divisor would give 0 for a negative x, which keeps its sign.
		divisor := math.Exp2(min(y.lo, 32))
		return interval{math.Floor(min(x.lo, 0) / divisor), math.Floor(max(x.hi, 0) / divisor)}
	}
	return anyInt32
}
