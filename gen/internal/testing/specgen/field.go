package specgen

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/runtime/plan"
)

const (
	// modulus is a prime, so that no weight makes a residue forget an error.
	modulus = 61
	// wholeLimit bounds the floats of a field, and leaves room for any window of them. residue is exact up to productLimit.
	wholeLimit, productLimit = 1 << 9, 1 << 20
	// heaviest is the largest whole weight.
	heaviest = 3
)

var gridFuncs = []string{fmt.Sprintf("residue(v): v - %d * floor((v + 0.5) / %[1]d)", modulus)}

// A field is a buffer on the grid.
type field struct {
	*buffer
	components bool
	// bound covers the values that it has held, and limit those that a statement may store.
	bound, limit float64
	// fold brings a subscript back inside an extent, if the field has no boundary. It is a format for the two.
	fold string
}

// A term is an expression in the lattice's type, with a bound on its size. Integers wrap, and need none.
type term struct {
	text  string
	bound float64
}

func (t term) String() string { return t.text }

func (l *lattice) term(bound float64, format string, args ...any) term {
	return term{fmt.Sprintf(format, args...), bound}
}

// newField adds a field that a statement is about to assign.
func (l *lattice) newField(components bool) *field {
	axes, typ := l.space, l.typ
	if components {
		axes = slices.Insert(slices.Clone(axes), l.shortAt, l.short)
	}
	if l.packed && !l.damped && l.chance(60) {
		if typ = plan.U8; l.typ == plan.F32 && l.chance(50) {
			typ = plan.F16
		}
	}
	f := &field{buffer: l.private("f", typ, axes), components: components, bound: small, limit: wholeLimit}
	f.inexact, f.undeclared = l.damped, typ == l.typ && l.chance(75)
	return f
}

// inputField adds a field with data, which may serve as state.
func (l *lattice) inputField(components bool) *field {
	f := l.newField(components)
	f.input, f.undeclared, f.bound, f.limit = true, false, modulus+2*mostPasses, modulus
	if l.damped {
		f.bound, f.limit = small, small
	}
	f.fill = func(r *rand.Rand, s sizes) *tensor.Tensor {
		t := tensor.New(f.typ, s.shape(f.axes)...)
		for i := range t.Len() {
			if l.damped {
				t.Set(i, tensor.FromFloat(f.typ, small*(2*r.Float64()-1)))
			} else {
				t.Set(i, conversion(f.typ, r.IntN(modulus)))
			}
		}
		return t
	}
	return f
}

// converted returns an element of f, or all of it, in the lattice's type.
func (l *lattice) converted(f *field, text string) term {
	if f.typ.Value() != l.typ {
		return l.term(f.bound, "%v(%s)", l.typ, text)
	}
	return term{text, f.bound}
}

func (l *lattice) whole(f *field) term { return l.converted(f, f.name) }

// within returns t, cut down if it may exceed limit.
func (l *lattice) within(t term, limit float64) term {
	switch {
	case t.bound <= limit || !l.typ.IsFloat():
		return t
	case l.damped:
		return l.term(limit, "%.3g * (%s)", limit/t.bound, t)
	}
	return l.term(modulus, "residue(%s)", t)
}

// stored returns t as f can hold it.
func (l *lattice) stored(f *field, t term) string {
	limit := f.limit
	if l.damped {
		limit = small
	}
	saturates := f.typ == plan.U8 && l.typ.IsFloat()
	if t = l.within(t, limit); saturates {
		t = l.term(t.bound, "u8(abs(%s))", t)
	}
	f.bound = max(f.bound, t.bound)
	return t.text
}

// combine returns some function of two terms.
func (l *lattice) combine(a, b term) term {
	a, b = l.within(a, productLimit/8), l.within(b, productLimit/8)
	switch roll := l.IntN(100); {
	case roll < 15 && l.damped:
		return l.term(a.bound+b.bound, "%s + (%s) / sqrt(1 + 0.1 * abs(%[1]s))", a, b)
	case roll < 30 && l.damped:
		return l.term(a.bound, "(%s) * (0.75 + %.3g * (%s))", a, 0.25/b.bound, b)
	case roll < 20:
		a, b = l.within(a, modulus), l.within(b, 2*modulus)
		return l.term(a.bound*(1+2*b.bound), "(%s) * (1 + 2 * (%s))", a, b)
	case roll < 40:
		return l.term(2*a.bound+b.bound, "2 * (%s) - (%s)", a, b)
	case roll < 48:
		return l.term(a.bound+b.bound, "%s + max(%s, 2)", a, b)
	}
	return l.term(a.bound+b.bound, "%s + %s", a, b)
}

// advance returns a state's next value. A damped one keeps most of the old, so that its detail outlasts the loop.
func (l *lattice) advance(old, change term) term {
	if l.damped {
		return l.term(small, "0.75 * %s + 0.25 * (%s)", old, l.within(change, small))
	}
	return l.combine(change, old)
}

// enrich may combine t with other fields, a coefficient, an index or the pass number.
func (l *lattice) enrich(s *site, t term) term {
	for l.chance(40) {
		var other term
		switch roll := l.IntN(100); {
		case roll < 25:
			other = l.read(s, l.any(), nil)
		case roll < 40:
			other = l.window(s, l.any())
		case roll < 70:
			other = l.read(s, l.inputField(false), nil)
		case roll < 80:
			axis, profile := l.IntN(len(l.space)), l.inputField(false)
			profile.axes = l.space[axis : axis+1]
			other = l.converted(profile, profile.name+brackets(gridIndexes[axis:axis+1]))
		case roll < 92 && len(l.passes) > 0:
			other = l.term(mostPasses, "%v(%s)", l.typ, l.passes[0])
		default:
			other = l.term(5, "%v(%s %% 5)", l.typ, gridIndexes[l.IntN(len(l.space))])
		}
		t = l.combine(t, other)
	}
	return t
}

// weight returns a constant that is not 0, and at most heaviest in size.
func (l *lattice) weight() string {
	if l.damped {
		return fmt.Sprintf("%.2f", pick(l.generator, 1.0, 1, -1)*(1+(heaviest-1)*l.Float64()))
	}
	return fmt.Sprint(pick(l.generator, 1, 1, 2, heaviest, -1, -2))
}

func (l *lattice) weighted(weight string, t term) term {
	return l.term(heaviest*t.bound, "%s * %s", weight, t)
}

// table adds a const with the given extents.
func (l *lattice) table(prefix string, element func() string, extents ...int) string {
	var nested func(extents []int) string
	nested = func(extents []int) string {
		if len(extents) == 0 {
			return element()
		}
		return list(make([]int, extents[0]), func(int) string { return nested(extents[1:]) })
	}
	name := l.name(prefix)
	l.tables = append(l.tables, name+": "+nested(extents))
	return name
}

func (l *lattice) weights(extents ...int) string { return l.table("weight", l.weight, extents...) }

// reduced sums the taps of t over some indexes. factors is the text of that many weights, each with its operator.
func (l *lattice) reduced(t term, taps, weights int, factors string, indexes ...string) term {
	gain := float64(taps) * math.Pow(heaviest, float64(weights))
	if !l.damped {
		t = l.within(t, productLimit/gain)
	}
	return l.term(gain*t.bound, "sum(%s(%s) for %s)", factors, t, strings.Join(indexes, ", "))
}
