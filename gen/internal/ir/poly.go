package ir

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/runtime/plan"
)

// A Poly is an i32 expression as a sum of terms, in a fixed order with the constant last.
// Table.Poly wraps coefficients as i32 does; the arithmetic on polys does not.
type Poly []Term

// A Term is a coefficient, never 0, times atoms in order of ID. An atom is anything but a sum, product or constant.
type Term struct {
	Coef  int64
	Atoms []*Expr
}

// Past these sizes an expression stays one atom, so that repeated squaring cannot blow up.
const (
	maxTerms  = 32
	maxDegree = 8
)

// ConstPoly returns the constant v.
func ConstPoly(v int64) Poly { return Poly{{Coef: v}}.tidy() }

// atomPoly returns e as a single atom.
func atomPoly(e *Expr) Poly { return Poly{{Coef: 1, Atoms: []*Expr{e}}} }

// Poly returns the i32 expression e as a polynomial.
func (t *Table) Poly(e *Expr) Poly {
	switch e.Op {
	case OpConst:
		v, _ := e.Int()
		return ConstPoly(v)
	case OpAdd, OpSub, OpMul, OpNeg:
	default:
		return atomPoly(e)
	}
	if p, ok := t.polys[e]; ok {
		return p
	}
	p := t.Poly(e.Args[0])
	switch e.Op {
	case OpAdd:
		p = p.Add(t.Poly(e.Args[1]))
	case OpSub:
		p = p.Sub(t.Poly(e.Args[1]))
	case OpMul:
		p = p.Mul(t.Poly(e.Args[1]))
	case OpNeg:
		p = p.Scale(-1)
	}
	for i := range p {
		p[i].Coef = int64(int32(p[i].Coef))
	}
	if p = p.tidy(); len(p) > maxTerms || len(p) > 0 && len(p[0].Atoms) > maxDegree {
		p = atomPoly(e)
	}
	if t.polys == nil {
		t.polys = map[*Expr]Poly{}
	}
	t.polys[e] = p
	return p
}

// Canonical returns the one expression for all that equal e as polynomials.
func (t *Table) Canonical(e *Expr) *Expr { return t.FromPoly(t.Poly(e)) }

// FromPoly returns p as an expression.
func (t *Table) FromPoly(p Poly) *Expr {
	var sum *Expr
	for _, term := range p {
		op, coef := OpAdd, term.Coef
		if sum != nil && coef < 0 {
			op, coef = OpSub, -coef
		}
		var product *Expr
		for _, atom := range term.Atoms {
			product = t.join(OpMul, product, atom)
		}
		if coef != 1 || product == nil {
			product = t.join(OpMul, product, t.Const(plan.I32, uint64(coef)))
		}
		sum = t.join(op, sum, product)
	}
	if sum == nil {
		return t.Int(0)
	}
	return sum
}

func (t *Table) join(op Op, a, b *Expr) *Expr {
	if a == nil {
		return b
	}
	return t.Apply(op, a, b)
}

// Add returns p + q.
func (p Poly) Add(q Poly) Poly { return slices.Concat(p, q).tidy() }

// Sub returns p - q.
func (p Poly) Sub(q Poly) Poly { return p.Add(q.Scale(-1)) }

// Scale returns p * k.
func (p Poly) Scale(k int64) Poly {
	scaled := make(Poly, len(p))
	for i, term := range p {
		scaled[i] = Term{term.Coef * k, term.Atoms}
	}
	return scaled.tidy()
}

// Mul returns p * q.
func (p Poly) Mul(q Poly) Poly {
	product := make(Poly, 0, len(p)*len(q))
	for _, a := range p {
		for _, b := range q {
			atoms := slices.Concat(a.Atoms, b.Atoms)
			slices.SortFunc(atoms, byID)
			product = append(product, Term{a.Coef * b.Coef, atoms})
		}
	}
	return product.tidy()
}

// Const returns p's value if it has no atoms.
func (p Poly) Const() (v int64, ok bool) {
	rest, v := p.SplitConst()
	return v, len(rest) == 0
}

// SplitConst returns p without its constant term, and that term.
func (p Poly) SplitConst() (Poly, int64) {
	if n := len(p) - 1; n >= 0 && len(p[n].Atoms) == 0 {
		return p[:n:n], p[n].Coef
	}
	return p, 0
}

// Linear writes p as slope*atom + rest. It fails if atom occurs squared.
func (p Poly) Linear(atom *Expr) (slope, rest Poly, ok bool) {
	for _, term := range p {
		at := slices.Index(term.Atoms, atom)
		if at < 0 {
			rest = append(rest, term)
			continue
		}
		others := slices.Delete(slices.Clone(term.Atoms), at, at+1)
		if slices.Contains(others, atom) {
			return nil, nil, false
		}
		slope = append(slope, Term{term.Coef, others})
	}
	return slope.tidy(), rest, true
}

// tidy sorts and merges the terms of p in place.
func (p Poly) tidy() Poly {
	slices.SortFunc(p, compareTerms)
	merged := p[:0]
	for _, term := range p {
		if n := len(merged) - 1; n >= 0 && compareTerms(merged[n], term) == 0 {
			merged[n].Coef += term.Coef
		} else {
			merged = append(merged, term)
		}
	}
	return slices.DeleteFunc(merged, func(term Term) bool { return term.Coef == 0 })
}

func compareTerms(a, b Term) int {
	return cmp.Or(len(b.Atoms)-len(a.Atoms), slices.CompareFunc(a.Atoms, b.Atoms, byID))
}

func byID(a, b *Expr) int { return a.ID - b.ID }
