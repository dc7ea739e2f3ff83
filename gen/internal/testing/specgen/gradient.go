package specgen

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/runtime/plan"
)

// A smooth generator draws programs that are differentiable almost everywhere. Its values stay near 1, and no slope is steep.
type smooth struct {
	*generator
	typ plan.Type
	// sources has, for each buffer that has been assigned, the buffers and params on whose present values it depends.
	sources map[string]names
	// unsettled has the buffers that a loop or a branch may have read since it last assigned them. No nudge can stand for their present values.
	unsettled names
	// recurrent has the targets of the recurrences that may read across an edge.
	recurrent names
	// loops has the enclosing loops, outermost first.
	loops []loopScope
	// gentle rules out kinks and jumps, since in a long loop some value always lies close to one.
	gentle bool
}

type names map[string]bool

// mostSmoothPoints bounds the points of a statement in all its passes. Central differences run a program dozens of times.
const mostSmoothPoints = 6000

// GenerateGradient returns a case that takes gradients: in f64, or one time in four in f32. Consecutive seeds go through all the themes.
func GenerateGradient(seed uint64) *Case {
	if rand.New(rand.NewPCG(seed, 2)).IntN(4) == 0 {
		return generateGradient(seed, plan.F32)
	}
	return GenerateWideGradient(seed)
}

// GenerateWideGradient is GenerateGradient in f64, where the case's Probes are accurate enough to judge it.
func GenerateWideGradient(seed uint64) *Case { return generateGradient(seed, plan.F64) }

func generateGradient(seed uint64, typ plan.Type) *Case {
	g := newGenerator(seed, mostSmoothPoints, theme{sizes: smoothSizes})
	g.wide, g.unordered = typ == plan.F64 && g.wide, true
	d := &smooth{generator: g, typ: typ, sources: map[string]names{}, unsettled: names{}, recurrent: names{}}
	theme := smoothThemes[seed%uint64(len(smoothThemes))]
	forward := func() (steps []step) {
		// Most are short, since a backward pass has several times the kernels.
		for range pick(g, 0, 0, 0, 1, 1, 2) {
			steps = append(steps, d.anyStep()...)
		}
		steps = append(steps, theme(d)...)
		for range d.IntN(4) / 3 {
			steps = append(steps, d.anyStep()...)
		}
		return steps
	}
	switch roll := d.IntN(100); {
	case roll < 5:
		g.programs = [][]step{d.gradientInBranch(forward)}
	case roll < 15:
		g.programs = [][]step{d.gradientInLoop(forward)}
	case roll < 23:
		g.programs = [][]step{d.secondOrder(forward())}
	default:
		g.programs = [][]step{slices.Concat(forward(), d.lossAndGradients())}
		if d.chance(15) {
			g.programs[0] = slices.Concat(g.programs[0], d.anyStep(), d.lossAndGradients())
		}
	}
	for _, b := range g.buffers {
		// Rounding a result to 16 bits would magnify the differences between implementations.
		if g.packed && b.typ == plan.F32 && !b.csr && !writes(g.programs[0], b) {
			b.typ = pick(g, plan.F16, plan.F16, plan.BF16, plan.F32)
		}
	}
	return g.render()
}

// smoothSizes are tiny, or now and then enough for several subgroups.
func smoothSizes(g *generator) []int {
	if g.chance(12) {
		return []int{g.size(5, 33), g.size(15, 67), g.size(1, 5)}
	}
	return []int{2 + g.IntN(6), 2 + g.IntN(5), 1 + g.IntN(4)}[g.IntN(2):]
}

var smoothForms = []func(*smooth){
	(*smooth).assign, (*smooth).reduction, (*smooth).update, (*smooth).scatter, (*smooth).recurrence, (*smooth).scan, (*smooth).window,
	(*smooth).wholeArrays, (*smooth).contraction, (*smooth).layer, (*smooth).sparse, (*smooth).segments, (*smooth).swap, (*smooth).sorting,
	(*smooth).fourier, (*smooth).rearrangement, (*smooth).stencil, (*smooth).permutation, (*smooth).productWithZeros, (*smooth).scalarFuncs,
	(*smooth).funcAlongRow, (*smooth).shifted, (*smooth).unreadSingularity, (*smooth).flattened, (*smooth).triangle,
}

var smoothThemes = append(convertAll(smoothForms, stepsOf),
	(*smooth).loop, (*smooth).loop, (*smooth).loop, (*smooth).layers, (*smooth).branch, (*smooth).branch, stepsOf((*smooth).recurrence), stepsOf((*smooth).layer))

func stepsOf(form func(*smooth)) func(*smooth) []step {
	return func(d *smooth) []step { return []step{d.ruleOf(form)} }
}

func (d *smooth) ruleOf(form func(*smooth)) step { return d.rule(func(*generator) { form(d) }) }

func (d *smooth) anyStep() []step {
	switch roll := d.IntN(100); {
	case roll < 6 && len(d.loops) < 2 && !d.gentle:
		return d.loop()
	case roll < 11 && !d.gentle:
		return d.branch()
	case roll < 45 || d.gentle:
		return []step{d.ruleOf((*smooth).assign)}
	}
	return []step{d.ruleOf(pick(d.generator, smoothForms...))}
}

func (d *smooth) oneOf(options ...string) string { return pick(d.generator, options...) }

// buffer adds floats that are not in the pool. If they turn out to be an input, they lie within 1 of 0.
func (d *smooth) buffer(prefix string, axes []*dim) *buffer {
	b := d.private(prefix, d.typ, axes)
	// With values near 1 and no steep slope, these cover any order of evaluation.
	if b.tolerance = (Tolerance{1e-10, 1e-10}); d.typ == plan.F32 {
		b.tolerance = Tolerance{2e-4, 2e-4}
	}
	b.fill = func(r *rand.Rand, s sizes) *tensor.Tensor {
		t := tensor.New(b.typ, s.shape(axes)...)
		for i := range t.Len() {
			t.Set(i, tensor.FromFloat(b.typ, 2*r.Float64()-1))
		}
		return t
	}
	return b
}

// input adds data in front of the pool.
func (d *smooth) input(axes []*dim) *buffer {
	b := d.buffer("x", axes)
	if b.input = true; d.chance(30) {
		d.bound(b)
	}
	d.pool = slices.Insert(d.pool, 0, b)
	return b
}

// temp adds a buffer that is about to be assigned whole. The statement that does so puts it in the pool.
func (d *smooth) temp(axes []*dim) *buffer {
	b := d.buffer("v", axes)
	if b.undeclared = d.chance(70); d.chance(25) {
		d.bound(b)
	}
	return b
}

func (d *smooth) bound(b *buffer) *buffer {
	edge := func(*dim) string {
		return d.oneOf("zero", "clamp", "wrap", "mirror", "clamp", "wrap", "mirror", "0.75")
	}
	switch {
	case b.boundary != "" || len(b.axes) == 0:
		return b
	case d.chance(30):
		b.boundary = list(b.axes, edge)
	default:
		b.boundary = edge(nil)
	}
	b.undeclared = false
	return b
}

// array returns a buffer with some axes: one of the pool, a new input or the result of a new statement.
func (d *smooth) array(axes ...*dim) *buffer {
	switch same := filter(d.pool, func(b *buffer) bool { return slices.Equal(b.axes, axes) }); {
	case len(same) > 0 && d.chance(70):
		return d.recent(same)
	case d.chance(60):
		return d.input(axes)
	}
	s := d.scopeOver(axes)
	return d.define(s, d.stored(d.expr(s, 1)))
}

// inert marks text through which no slope passes, such as a condition. The marks end in write.
func inert(text string) string { return "«" + text + "»" }

// unmark returns text without the marks of inert, and its words outside them.
func unmark(text string) (plain string, live []string) {
	depth := 0
	outside := strings.Map(func(r rune) rune {
		switch {
		case r == '«':
			depth++
		case r == '»':
			depth--
		case depth == 0:
			return r
		}
		return ' '
	}, text)
	return strings.NewReplacer("«", "", "»", "").Replace(text), words(outside)
}

// write adds a statement. If it overwrites, the targets lose what they depended on.
func (d *smooth) write(targets []*buffer, overwrites bool, left, rest string) {
	rest, live := unmark(rest)
	reads, from := words(rest), names{}
	for _, name := range live {
		from[name] = true
		maps.Copy(from, d.sources[name])
	}
	for _, b := range targets {
		if _, assigned := d.sources[b.name]; !assigned && !b.input {
			// It starts at zero, even if it is a recurrence that reads itself.
			reads = filter(reads, func(name string) bool { return name != b.name })
			d.pool = append(d.pool, b)
		}
		own := maps.Clone(from)
		if !overwrites {
			maps.Copy(own, d.sources[b.name])
		}
		d.sources[b.name] = own
	}
	for _, b := range targets {
		delete(d.unsettled, b.name)
		for _, sources := range d.sources {
			delete(sources, b.name)
		}
	}
	d.stmts = append(d.stmts, stmt{targets: targets, text: left + rest, reads: strings.Join(reads, " ")})
}

// change adds a statement that keeps some of what b holds.
func (d *smooth) change(b *buffer, format string, args ...any) {
	b.undeclared = b.undeclared && d.sources[b.name] != nil
	d.write([]*buffer{b}, false, b.name, fmt.Sprintf(format, args...))
}

// set assigns all of b.
func (d *smooth) set(b *buffer, s scope, value string) *buffer {
	if s.whole {
		d.write([]*buffer{b}, true, b.name, " = "+value)
	} else {
		d.write([]*buffer{b}, true, b.name, brackets(s.names())+" = "+value+s.ranges())
	}
	return b
}

func (d *smooth) define(s scope, value string) *buffer { return d.set(d.temp(s.axes()), s, value) }

// defineWhole assigns an expression of whole arrays, which has these axes.
func (d *smooth) defineWhole(axes []*dim, format string, args ...any) *buffer {
	return d.set(d.temp(axes), scope{whole: true}, fmt.Sprintf(format, args...))
}
