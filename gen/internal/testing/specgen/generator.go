package specgen

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/runtime/plan"
)

type generator struct {
	*rand.Rand
	draft
	// maxPoints bounds the points of a statement, those of its reductions included, which bounds the time of a case.
	maxPoints int
	// axes has the dims that the theme chose. Any may meet in a statement.
	axes []*dim
	// pool has the buffers that any statement may read or update, oldest first.
	pool         []*buffer
	packed, wide bool
	// aligned makes extents multiples of a vector, which some schedules need all of them to be.
	aligned bool
	// passes has the pass numbers in scope, and repeats how often the current statement may run.
	passes  []string
	repeats int
	names   int
	// stmts collects the current rule; total counts the statements of all rules.
	stmts []stmt
	total int
	// inCall says that the current rule may become the body of a func, whose results have no declarations to give their ranges.
	inCall bool
}

// Generate returns the case for a seed. Consecutive seeds go through all the themes.
func Generate(seed uint64) *Case {
	theme := themes[seed%uint64(len(themes))]
	g := newGenerator(seed, 400_000, theme)
	var steps []step
	if g.chance(35) {
		steps = append(steps, g.rule((*generator).assign))
	}
	steps = append(steps, theme.step(g))
	for want := 2 + g.IntN(4); g.total < want; {
		if g.chance(8) {
			g.programs, steps = append(g.programs, steps), nil
		}
		steps = append(steps, g.step())
	}
	if g.chance(4) && !slices.Contains(g.sizes.shape(g.axes), 0) {
		rule := g.rule((*generator).faultAtPoint)
		rule.faults = true
		steps = append(steps, rule)
	}
	g.programs = append(g.programs, steps)
	return g.render()
}

func newGenerator(seed uint64, maxPoints int, theme theme) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), draft: draft{seed: seed, sizes: sizes{}}, maxPoints: maxPoints, repeats: 1}
	g.packed, g.wide, g.aligned = g.chance(30), g.chance(25), g.chance(35)
	for i, size := range theme.sizes(g) {
		if g.chance(6) {
			size = g.IntN(2)
		}
		g.axes = append(g.axes, g.dim("NMKB"[i:i+1], size))
	}
	return g
}

// A theme aims a case at one kind of schedule: it gives the extents that the kind needs, and a step of that kind.
type theme struct {
	sizes func(*generator) []int
	step  func(*generator) step
}

var themes = []theme{
	{vector, ruleOf((*generator).assign)},
	{wideRows, ruleOf((*generator).rowReduction)},
	{vector, ruleOf((*generator).scatter)},
	{cube, ruleOf((*generator).contraction)},
	{plane, (*generator).stencilLoop},
	{vector, ruleOf((*generator).scan)},
	{tallColumns, ruleOf((*generator).reduction)},
	{tiny, (*generator).loop},
	{wideRows, ruleOf((*generator).normalization)},
	{sparseSizes, ruleOf((*generator).sparseProduct)},
	{grid, ruleOf((*generator).transpose)},
	{vector, ruleOf((*generator).wholeReduction)},
	{tiny, (*generator).step},
	{vector, ruleOf((*generator).compaction)},
	{vector, ruleOf((*generator).update)},
	{grid, ruleOf((*generator).convolution)},
	{vector, ruleOf((*generator).segments)},
	{modest, (*generator).loop},
	{modest, ruleOf((*generator).scatter)},
	{modest, ruleOf((*generator).scan)},
	{modest, ruleOf((*generator).reduction)},
	{vector, (*generator).loop},
	{modest, (*generator).step},
	{modest, ruleOf((*generator).guardedLoop)},
	{grid, ruleOf((*generator).slice)},
	{modest, ruleOf((*generator).wrapping)},
	{tiny, ruleOf((*generator).tangle)},
	{wideRows, ruleOf((*generator).ragged)},
	{rows, ruleOf((*generator).affineRecurrence)},
	{vector, ruleOf((*generator).argSort)},
	{modest, ruleOf((*generator).fourier)},
	{wideRows, ruleOf((*generator).topK)},
	{rows, ruleOf((*generator).recurrence)},
	{wideRows, ruleOf((*generator).specialKeys)},
	{sparseSizes, ruleOf((*generator).storedReduction)},
	{rows, ruleOf((*generator).dampedRecurrence)},
	{wideRows, ruleOf((*generator).sort)},
	{sparseSizes, ruleOf((*generator).transposedProduct)},
	{modest, (*generator).anyCall},
	{clouds, ruleOf((*generator).allPairs)},
	{blockRows, ruleOf((*generator).dequantisation)},
}

func ruleOf(form func(*generator)) func(*generator) step {
	return func(g *generator) step { return g.rule(form) }
}

// awkward has primes, and the neighbours of the sizes of vectors, subgroups, tiles and workgroups.
var awkward = []int{1, 2, 3, 4, 5, 7, 8, 9, 13, 15, 16, 17, 31, 32, 33, 47, 63, 64, 65, 67, 96, 100, 127, 128, 129, 131, 150, 192, 199,
	255, 256, 257, 511, 512, 513, 769, 1000, 1023, 1024, 1025, 2048, 2053, 4096, 4097, 4100, 8191, 8192, 10007, 16384, 16385, 20011,
	32768, 33001, 65536, 65537, 70001, 131075}

func (g *generator) size(lo, hi int) int {
	size := pick(g, filter(awkward, func(n int) bool { return lo <= n && n <= max(lo, hi) })...)
	if g.aligned {
		return (size + 3) &^ 3
	}
	return size
}

func vector(g *generator) []int { return []int{g.size(pick(g, 3, 255), 131075)} }

func tiny(g *generator) []int { return []int{g.size(1, 9), g.size(1, 9), g.size(1, 5)} }

func modest(g *generator) []int { return []int{g.size(2, 257), g.size(2, 67), g.size(1, 9)} }

func grid(g *generator) []int { return []int{g.size(32, 199), g.size(64, 199)} }

// plane is at times large enough to have tiles that touch no edge.
func plane(g *generator) []int {
	if g.chance(25) {
		return []int{g.size(255, 257), g.size(257, 513)}
	}
	return []int{g.size(64, 199), g.size(64, 199)}
}

// cube at times has a fourth extent, a batch that makes enough work for the largest tiles.
func cube(g *generator) []int {
	if g.chance(25) {
		return []int{g.size(129, 131), g.size(129, 150), g.size(5, 17), g.size(63, 67)}
	}
	return []int{g.size(16, 150), g.size(16, 150), g.size(16, 150)}
}

func sparseSizes(g *generator) []int { return []int{g.size(3, 10007), g.size(3, 1025)} }

func wideRows(g *generator) []int {
	cols := g.size(pick(g, 3, 100, 16385), 70001)
	return []int{g.size(1, min(g.maxPoints/2/cols, 300)), cols}
}

func tallColumns(g *generator) []int {
	sizes := wideRows(g)
	return []int{sizes[1], sizes[0]}
}

// forms lists the kinds of rule, the common ones more than once.
var forms = []func(*generator){
	(*generator).assign, (*generator).assign, (*generator).assign, (*generator).assign, (*generator).wholeArrays,
	(*generator).update, (*generator).update, (*generator).update, (*generator).reduction, (*generator).reduction,
	(*generator).wholeReduction, (*generator).scatter, (*generator).scatter, (*generator).permutation, (*generator).scan,
	(*generator).compaction, (*generator).segments, (*generator).sparseProduct, (*generator).functions, (*generator).normalization,
	(*generator).guardedLoop, (*generator).slice, (*generator).wrapping, (*generator).tangle, (*generator).ragged,
}

func (g *generator) step() step {
	if len(g.passes) < 2 && g.chance(12) {
		return g.loop()
	}
	return g.rule(pick(g, forms...))
}

func (g *generator) rule(form func(*generator)) step {
	g.stmts = nil
	form(g)
	g.total += len(g.stmts)
	rule := step{name: g.name("rule"), stmts: g.stmts}
	if g.chance(10) {
		rule.options = pick(g, "fuse: false", "workgroup: 32", "workgroup: 64", "workgroup: 128", "workgroup: 96", "workgroup: 1", "workgroup: 5")
	}
	return rule
}

// loop returns a loop that changes a buffer from before it.
func (g *generator) loop() step {
	if len(g.pool) == 0 {
		g.input(g.valueType(), g.shape())
	}
	return g.repeat(pick(g, 0, 1, 2, 3, 4, 5, 7), true, func() []step {
		var body []step
		if g.chance(60) {
			body = append(body, g.step())
		}
		body = append(body, g.rule((*generator).update))
		switch g.IntN(6) {
		case 0:
			body = append(body, body[len(body)-1])
		case 1, 2:
			body = append(body, g.step())
		}
		return body
	})
}

// repeat returns a loop of at most count passes.
func (g *generator) repeat(count int, mayStop bool, body func() []step) step {
	pass, outer := g.name("pass"), g.repeats
	// A body may name a step twice.
	g.passes, g.repeats = append(g.passes, pass), 2*max(count, 1)*outer
	defer func() { g.passes, g.repeats = g.passes[:len(g.passes)-1], outer }()

	repeat := fmt.Sprint(count)
	if g.chance(35) {
		repeat = g.param(plan.I32, tensor.FromInt(plan.I32, int64(count+1))) + " - 1"
	}
	header := []string{"repeat: " + repeat, "as: " + pass}
	if mayStop && g.chance(25) {
		header = append(header, fmt.Sprintf(`while: "%s < %d || %s"`, pass, g.IntN(3), g.stopCondition()))
	}
	steps := body()
	if mayStop && g.chance(30) {
		header = append(header, fmt.Sprintf(`until: "%s >= %d && %s"`, pass, g.IntN(3), g.stopCondition()))
	}
	return step{header: strings.Join(header, ", "), body: steps}
}

func (g *generator) stopCondition() string {
	if g.chance(30) {
		return g.expr(plan.Bool, scope{}, 1).text
	}
	b := g.recent(g.pool)
	s := g.scopeOver(b.axes)
	element := g.convert(plan.I32, b.at(s.names()...))
	if len(b.axes) == 0 {
		return fmt.Sprintf("%s %% 3 == 0", element.text)
	}
	return fmt.Sprintf("sum(%s%s) %% 3 == 0", g.summable(element, g.count(b.axes)).text, s.ranges())
}

func (g *generator) name(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

func pick[T any](g *generator, options ...T) T { return options[g.IntN(len(options))] }

// recent picks a buffer, most often the newest, so that statements form chains.
func (g *generator) recent(buffers []*buffer) *buffer {
	if g.chance(55) {
		return buffers[len(buffers)-1]
	}
	return pick(g, buffers...)
}

func (g *generator) dim(name string, size int) *dim {
	d := &dim{name: name, dynamic: size == 0 || g.chance(50)}
	g.dims, g.sizes[d] = append(g.dims, d), size
	return d
}

func (g *generator) fixedDim(prefix string, size int) *dim {
	d := g.dim(g.name(prefix), size)
	d.dynamic = false
	return d
}

func (g *generator) param(typ plan.Type, value uint64) string {
	g.params = append(g.params, param{name: g.name("p"), typ: typ, value: value})
	return g.params[len(g.params)-1].name
}

// count returns the elements that axes would have if none were empty.
func (g *generator) count(axes []*dim) int {
	return tensor.Count(convertAll(axes, func(d *dim) int { return max(g.sizes.of(d), 1) }))
}

// fit drops leading axes until a statement over the rest is affordable.
func (g *generator) fit(axes []*dim) []*dim {
	for g.count(axes) > g.maxPoints {
		axes = axes[1:]
	}
	return axes
}

// shape picks the axes of a statement: often those of a recent buffer.
func (g *generator) shape() []*dim {
	switch {
	case len(g.pool) > 0 && g.chance(60):
		if axes := g.recent(g.pool).axes; len(axes) > 0 {
			return g.fit(axes)
		}
	case g.chance(25):
		return g.fit([]*dim{pick(g, g.axes...), pick(g, g.axes...)})
	}
	return g.fit(g.axes)
}

func (g *generator) pick64(narrow, wide plan.Type) plan.Type {
	if g.wide && g.chance(60) {
		return wide
	}
	return narrow
}

func (g *generator) floatType() plan.Type { return g.pick64(plan.F32, plan.F64) }

func (g *generator) integerType() plan.Type {
	return pick(g, plan.I32, g.pick64(plan.I32, plan.I64), g.pick64(plan.U32, plan.U64))
}

func (g *generator) numberType() plan.Type {
	if len(g.pool) > 0 && g.chance(50) {
		if typ := g.recent(g.pool).typ.Value(); typ != plan.Bool {
			return typ
		}
	}
	return pick(g, g.floatType(), g.integerType())
}

func (g *generator) valueType() plan.Type {
	if g.chance(10) {
		return plan.Bool
	}
	return g.numberType()
}

// storedType picks a type that is read as typ.
func (g *generator) storedType(typ plan.Type) plan.Type {
	switch {
	case !g.packed || g.chance(35):
	case typ == plan.I32:
		return pick(g, plan.I8, plan.U8, plan.I16, plan.U16)
	case typ == plan.F32:
		return pick(g, plan.F16, plan.BF16)
	}
	return typ
}

// private adds a buffer that is not in the pool.
func (g *generator) private(prefix string, typ plan.Type, axes []*dim) *buffer {
	b := &buffer{name: g.name(prefix), typ: typ, axes: axes, holds: magnitude{bound: small}, visible: g.chance(15)}
	g.buffers = append(g.buffers, b)
	return b
}

// shared adds a buffer to the pool.
func (g *generator) shared(prefix string, typ plan.Type, axes []*dim) *buffer {
	b := g.private(prefix, g.storedType(typ), axes)
	if len(axes) > 0 && g.chance(30) {
		g.bound(b)
	}
	g.pool = append(g.pool, b)
	return b
}

// input adds random data to the pool. It goes in front: reading it makes no chain.
func (g *generator) input(typ plan.Type, axes []*dim) *buffer {
	b := g.shared("x", typ, axes)
	b.input, b.holds.fraction = true, g.IntN(3)
	g.pool = slices.Insert(g.pool[:len(g.pool)-1], 0, b)
	return b
}

// bound gives b a boundary if it has none.
func (g *generator) bound(b *buffer) *buffer {
	edge := func(*dim) string {
		if b.typ != plan.Bool && g.chance(20) {
			return fmt.Sprint(1 + g.IntN(small))
		}
		return pick(g, "zero", "clamp", "wrap", "mirror")
	}
	switch {
	case b.boundary != "":
	case g.chance(30):
		b.boundary = list(b.axes, edge)
	default:
		b.boundary = edge(nil)
	}
	b.undeclared = false
	return b
}
