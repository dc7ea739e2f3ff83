package glsl

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
)

// A tuple is a struct that holds the values of a combiner with several. Its exported methods serve the templates.
type tuple struct{ Fields []scalar }

func tupleOf(c *ir.Combiner) tuple {
	var t tuple
	for _, v := range c.X {
		t.Fields = append(t.Fields, scalar{v.Type})
	}
	return t
}

// N is the tuple's name in the names of helpers, and T its type's.
func (t tuple) N() string {
	var names []string
	for _, field := range t.Fields {
		names = append(names, field.N())
	}
	return strings.Join(names, "x")
}

func (t tuple) T() string { return "k_tuple_" + t.N() }

// bytes is at least the size of the struct, with its padding.
func (t tuple) bytes() int {
	widest := slices.MaxFunc(t.Fields, func(a, b scalar) int { return a.Bits() - b.Bits() })
	return len(t.Fields) * widest.Bits() / 8
}

// A tupleHelper is the data of a helper's template for a tuple.
type tupleHelper struct {
	tuple
	Op        string
	Subgroups bool
	// Next is the combined fields, in terms of x and y.
	Next string
}

// Combine is the combiner applied to two variables.
func (h tupleHelper) Combine(a, b string) string {
	return fmt.Sprintf("k_join_%s_%s(%s, %s)", h.Op, h.N(), a, b)
}

// Exchange is the value that the variable x has in the lane whose number differs by the given bits.
func (h tupleHelper) Exchange(x, bits string) string {
	fields := make([]string, len(h.Fields))
	for i, field := range h.Fields {
		fields[i] = field.Exchange(fmt.Sprintf("%s.v%d", x, i), bits)
	}
	return h.T() + "(" + strings.Join(fields, ", ") + ")"
}

// Exchange is tupleHelper.Exchange for one value. It moves words, since 64-bit integers would need another feature.
func (s scalar) Exchange(x, bits string) string {
	return s.FromWords(fmt.Sprintf("subgroupShuffleXor(%s, %s)", s.ToWords(x), bits))
}

// collective returns the call of a helper that combines values across invocations.
func (p *printer) collective(name string, c *ir.Combiner, values []*ir.Expr, args ...code) string {
	helper := fmt.Sprintf("k_%s_%s_%s", name, combiners[c.Op()], values[0].Type)
	if len(values) > 1 {
		helper = fmt.Sprintf("k_%s_%s_%s", name, c.Reduction, tupleOf(c).N())
	}
	return p.call(helper, append([]code{p.pack(c, values)}, args...)...).text
}

// groupReduce tells the driver of a result that is the same in the whole workgroup. In a loop or a branch that
// might diverge, NVIDIA's driver 580 surrounds each shuffle with some forty instructions that find its lanes.
func (p *printer) groupReduce(s *kir.GroupReduce) {
	result := p.collective("reduce", s.Combiner, s.Values, p.expr(s.Lanes), p.expr(s.Stride))
	if s.Whole && p.crossesLanes {
		result, p.votes = "subgroupBroadcastFirst("+result+")", true
	}
	p.unpack(s.Dst, s.Combiner, result)
}

// packedType returns the type in which helpers take the values of a combiner, and defines it if it is a struct.
func (p *printer) packedType(c *ir.Combiner) string {
	if len(c.X) == 1 {
		return p.typeName(c.X[0].Type)
	}
	t := tupleOf(c)
	p.tuples[t.N()] = t
	p.include(t.T())
	if join := fmt.Sprintf("k_join_%s_%s", c.Reduction, t.N()); !p.included[join] {
		p.included[join] = true
		p.alias(c.X, "x")
		p.alias(c.Y, "y")
		// A helper that does arithmetic makes its result precise.
		outer := p.precise
		p.precise = true
		next := p.pack(c, c.Next.Components()).text
		p.precise = outer
		p.addHelper("join_tuple", tupleHelper{tuple: t, Op: c.Reduction.String(), Next: next})
	}
	return t.T()
}

func (p *printer) pack(c *ir.Combiner, values []*ir.Expr) code {
	if len(values) == 1 {
		return p.expr(values[0])
	}
	fields := make([]string, len(values))
	for i, value := range values {
		fields[i] = p.expr(value).text
	}
	return atom(p.packedType(c) + "(" + strings.Join(fields, ", ") + ")")
}

// unpack gives vars the values of a combiner.
func (p *printer) unpack(vars []*ir.Var, c *ir.Combiner, value string) {
	name := p.name(vars[0].Name)
	p.line("%s %s = %s;", p.packedType(c), name, value)
	p.alias(vars, name)
}

// alias has vars stand for a variable, or for its fields.
func (p *printer) alias(vars []*ir.Var, name string) {
	for i, v := range vars {
		if p.vars[v] = name; len(vars) > 1 {
			p.vars[v] = fmt.Sprintf("%s.v%d", name, i)
		}
	}
}
