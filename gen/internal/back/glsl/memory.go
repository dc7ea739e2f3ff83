package glsl

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// An array is how a shader holds one kir.Memory.
type array struct {
	shared, inRegisters bool
	// scalars has a variable for each element of registers that only constants subscript.
	scalars  []string
	hasQuads bool
	// asBits holds the elements as unsigned integers, which compare-and-swap needs.
	asBits bool
	views  []view
	// helpers has the names of the functions made for this array.
	helpers map[helperKey]string
}

// A view is one declaration of an array. Those of a binding alias; shared memory cannot, and has one.
type view struct{ name, element string }

func (p *printer) array(m *kir.Memory) *array {
	if p.arrays[m] == nil {
		p.failf("%s is neither bound nor shared", m.Name)
		p.arrays[m] = &array{}
	}
	return p.arrays[m]
}

// view returns the name under which m is an array of element.
func (p *printer) view(m *kir.Memory, element string) string {
	a := p.array(m)
	at := slices.IndexFunc(a.views, func(v view) bool { return v.element == element })
	if at < 0 {
		hint := m.Name
		if strings.Contains(element, "vec") {
			hint += " quads"
		}
		at, a.views = len(a.views), append(a.views, view{p.name(hint), element})
	}
	return a.views[at].name
}

func (p *printer) declarations() []string {
	var lines []string
	for i, m := range p.kernel.Bindings {
		views := p.array(m).views
		qualifiers := ""
		if !m.Written || len(views) == 1 {
			qualifiers = "restrict "
		}
		if !m.Written {
			qualifiers += "readonly "
		}
		for j, v := range views {
			lines = append(lines, fmt.Sprintf("layout(std430, binding = %d) %sbuffer Binding%d%c { %s %s[]; };", i, qualifiers, i, 'a'+j, v.element, v.name))
		}
	}
	p.specialized = true
	for _, m := range p.kernel.Shared {
		for _, v := range p.array(m).views {
			length := p.expr(m.Len)
			if p.array(m).hasQuads {
				length = infix(infix(length, "+", number(3)), "/", number(4))
			}
			lines = append(lines, fmt.Sprintf("shared %s %s[%s];", v.element, v.name, length.text))
		}
	}
	p.specialized = false
	return append(lines, p.scalarDeclarations()...)
}

// packed reports whether several of m's elements share a word.
func (p *printer) packed(m *kir.Memory) bool { return m.Type.Size() < 4 && m.Len == nil }

// held returns the type in which an array that is not packed holds its elements.
func (p *printer) held(m *kir.Memory) scalar {
	held := scalar{m.Type}
	p.typeName(held.typ)
	if p.array(m).asBits || m.Type == plan.Bool {
		held = held.unsigned()
		p.typeName(held.typ)
	}
	return held
}

// element returns the element of m at an index, or the word that holds it.
func (p *printer) element(m *kir.Memory, index code) string {
	switch a := p.array(m); {
	case a.scalars != nil:
		at, _ := strconv.Atoi(index.text)
		return a.scalars[at]
	case p.packed(m):
		return p.view(m, "uint") + "[" + infix(index, ">>", number(int64(3-m.Type.Size()))).text + "]"
	case a.shared && a.hasQuads:
		return p.view(m, p.held(m).V()+"4") + "[" + infix(index, ">>", number(2)).text + "][" + infix(index, "&", number(3)).text + "]"
	}
	return p.view(m, p.held(m).T()) + "[" + index.text + "]"
}

// quad returns the four elements of m from an index, and their type.
func (p *printer) quad(m *kir.Memory, index *ir.Expr) (text, typeName string) {
	typeName = p.held(m).V() + "4"
	if p.packed(m) {
		typeName = []string{1: "uint", 2: "uvec2"}[m.Type.Size()]
	}
	return p.view(m, typeName) + "[" + p.quarter(index).text + "]", typeName
}

func (p *printer) quarter(index *ir.Expr) code { return p.divided(index, 2) }

// divided divides an index by a power of two. It keeps a constant term outside, where a driver can fold it into the address.
func (p *printer) divided(index *ir.Expr, power int64) code {
	if n, ok := index.Int(); ok {
		return number(n / (1 << power))
	}
	if index.Op == ir.OpAdd {
		if n, _ := index.Args[1].Int(); n > 0 && n%(1<<power) == 0 {
			return infix(p.divided(index.Args[0], power), "+", number(n>>power))
		}
	}
	return infix(p.expr(index), ">>", number(power))
}

func (p *printer) load(s *kir.Load) {
	m, stored := s.From, scalar{s.From.Type}
	at := slices.IndexFunc(s.Dst, func(v *ir.Var) bool { return v != nil })
	if at < 0 {
		return
	}
	var index code
	var source, typeName string
	asBits := p.held(m) != stored
	switch {
	case s.Unaligned && !p.packed(m):
		source, typeName, asBits = p.view(m, "uvec4")+"["+p.quarter(s.Index).text+"]", "uvec4", true
	case len(s.Dst) == 8:
		source, typeName = p.view(m, "uvec4")+"["+p.divided(s.Index, 3).text+"]", "uvec4"
	case len(s.Dst) == 4:
		source, typeName = p.quad(m, s.Index)
	default:
		index = p.expr(s.Index)
		source, typeName = p.element(m, index), p.held(m).T()
		if p.packed(m) {
			typeName = "uint"
		}
	}
	// The load is alone under its condition and its users come after, so that drivers predicate it and need not wait.
	read := func(source string) string {
		raw := p.name(s.Dst[at].Name)
		if s.If == nil {
			p.line("%s %s = %s;", typeName, raw, source)
		} else {
			cond := p.expr(s.If)
			p.line("%s %s = %[1]s(0);", typeName, raw)
			p.line("if (%s) %s = %s;", cond.text, raw, source)
		}
		return raw
	}
	raw := read(source)
	if s.Unaligned {
		index = p.expr(s.Index)
		high := read(p.view(m, typeName) + "[" + infix(infix(index, "+", number(3)), ">>", number(2)).text + "]")
		raw = p.funnel(typeName, raw, high, index)
	}
	for i, v := range s.Dst {
		switch bit := i * stored.StoredBits(); {
		case v == nil:
		case !p.packed(m):
			value := raw
			if len(s.Dst) == 4 {
				value += "." + "xyzw"[i:i+1]
			}
			if asBits {
				value = stored.FromBits(value)
			}
			p.vars[v] = value
		case len(s.Dst) == 1:
			p.defineField(v, field{stored, raw, infix(infix(index, "*", number(int64(stored.StoredBits()))), "&", number(31)).text})
		case typeName == "uint":
			p.defineField(v, field{stored, raw, fmt.Sprint(bit)})
		default:
			p.defineField(v, field{stored, raw + "." + "xyzw"[i/2:i/2+1], fmt.Sprint(bit % 32)})
		}
	}
}

// A field is a packed element, at an offset in a word that has been loaded.
type field struct {
	scalar
	word, offset string
}

func (p *printer) defineField(v *ir.Var, f field) {
	p.fields[v] = f
	p.define(v, f.unpack(f.word, f.offset))
}

// funnel returns the words of the four elements from an index on, given the quads that hold the first and the last of them.
// It blends by masks, since NVIDIA's driver 580 has picked a wrong element where conditions did that among those of an argmax.
func (p *printer) funnel(typeName, low, high string, index code) string {
	at, run := p.name("at"), p.name("run")
	p.line("int %s = %s;", at, index.text)
	if typeName == "uint" {
		// Without a shift the two are the same word.
		p.line("uint %s = %s >> (8 * %s & 31) | %s << (-8 * %[3]s & 31);", run, low, at, high)
		return run
	}
	// blend returns y if a bit of the index is set, and else x.
	blend := func(bit int, x, y string) string {
		return fmt.Sprintf("%s ^ ((%[1]s ^ %s) & uint(bitfieldExtract(%s, %d, 1)))", x, y, at, bit)
	}
	even, next := p.name("even"), p.name("next")
	if typeName == "uvec2" {
		p.line("uvec2 %s = %s;", even, blend(1, low, fmt.Sprintf("uvec2(%s.y, %s.x)", low, high)))
		p.line("uint %s = %s;", next, blend(1, high+".x", high+".y"))
		p.line("uvec2 %s = %s;", run, blend(0, even, fmt.Sprintf("(%s >> 16 | uvec2(%[1]s.y, %s) << 16)", even, next)))
		return run
	}
	p.line("uvec4 %s = %s;", even, blend(1, low, fmt.Sprintf("uvec4(%s.zw, %s.xy)", low, high)))
	p.line("uint %s = %s;", next, blend(1, high+".x", high+".z"))
	p.line("uvec4 %s = %s;", run, blend(0, even, fmt.Sprintf("uvec4(%s.yzw, %s)", even, next)))
	return run
}

func (p *printer) store(s *kir.Store) {
	m, stored := s.To, scalar{s.To.Type}
	if a := p.array(m); a.inRegisters && m.Type.IsFloat() && (a.scalars == nil || isMultiplyAdd(s.Values[0])) {
		p.line("%s = %s;", p.element(m, p.expr(s.Index)), p.preciseExpr(s.Values[0]))
		return
	}
	values := make([]code, len(s.Values))
	for i, value := range s.Values {
		values[i] = p.expr(value)
		if f := p.fields[value.Var]; f.typ == m.Type && m.Type.IsFloat() {
			// A copy needs no rounding.
			values[i] = atom(fmt.Sprintf("bitfieldExtract(%s, %s, %d)", f.word, f.offset, f.StoredBits()))
		} else if p.packed(m) && m.Type.IsFloat() {
			values[i] = p.packHalf(m.Type, values[i])
		} else if p.packed(m) || p.held(m) != stored {
			values[i] = atom(stored.ToBits(values[i].text))
		}
	}
	switch {
	case len(values) == 4:
		target, typeName := p.quad(m, s.Index)
		if p.packed(m) {
			values = p.join(values, stored.StoredBits())
		}
		p.line("%s = %s;", target, p.call(typeName, values...).text)
	case p.packed(m):
		template := "store"
		if s.Own {
			template = "fill"
		}
		p.line("%s(%s, %s);", p.arrayHelper(template, m, helper{Memory: p.element(m, atom("at"))}), p.expr(s.Index).text, values[0].text)
	default:
		p.line("%s = %s;", p.element(m, p.expr(s.Index)), values[0].text)
	}
}

// join packs the low bits of values into words.
func (p *printer) join(values []code, bits int) []code {
	var words []code
	for i, value := range values {
		if offset := i * bits % 32; offset == 0 {
			words = append(words, value)
		} else {
			last := &words[len(words)-1]
			*last = p.call("bitfieldInsert", *last, value, number(int64(offset)), number(int64(bits)))
		}
	}
	return words
}

type helperKey struct{ template, op string }

// arrayHelper returns the name of the function that a template makes for m.
func (p *printer) arrayHelper(template string, m *kir.Memory, data helper) string {
	a, key := p.array(m), helperKey{template, data.Op}
	if a.helpers[key] == "" {
		if a.helpers == nil {
			a.helpers = map[helperKey]string{}
		}
		a.helpers[key] = p.name(template + " " + m.Name)
		data.scalar, data.Func = scalar{m.Type}, a.helpers[key]
		p.addHelper(template, data)
	}
	return a.helpers[key]
}
