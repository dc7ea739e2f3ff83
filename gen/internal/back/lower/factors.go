package lower

import (
	"math/bits"
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

// FetchFactors issues the loads for a run of target.RunBytes of the kernel's factors, and returns what gives their words.
// All arithmetic waits for that call, so that other work can hide the loads' latency.
func (b *Builder) FetchFactors(factors []*ir.Expr) (words func() []*ir.Expr) {
	if run, ok := b.storedRun(factors); ok {
		return b.fetchStored(run)
	}
	for _, load := range analysis.Loads(factors...) {
		if load.Has&(ir.HasReduce|ir.HasLoop) == 0 && b.Closed(load) {
			b.Eval(load)
		}
	}
	return func() (words []*ir.Expr) {
		values := make([]*ir.Expr, len(factors))
		for i, value := range b.EvalAll(factors) {
			values[i] = b.unrounded(value.X)
		}
		for some := range slices.Chunk(values, len(values)/target.Vector) {
			word, _ := b.Pack(some...)
			words = append(words, word)
		}
		return words
	}
}

// unrounded drops the conversion that packing a factor repeats.
func (b *Builder) unrounded(e *ir.Expr) *ir.Expr {
	switch {
	case e.Op == ir.OpConvert && e.Stored == b.Kernel.Fragment.Factors && e.Args[0].Type == e.Type:
		return e.Args[0]
	case e.Op == ir.OpSelect:
		return b.Select(e.Args[0], b.unrounded(e.Args[1]), b.unrounded(e.Args[2]))
	}
	return e
}

// Pack returns a word of factors, and for floats the values that it holds.
func (b *Builder) Pack(values ...*ir.Expr) (word *ir.Expr, rounded []*ir.Expr) {
	word = b.Local("factors", plan.U32)
	pack := &kir.Pack{Dst: word.Var, Values: slices.Clone(values)}
	if values[0].Type.IsFloat() {
		var tuple *ir.Expr
		pack.Rounded, tuple = b.Locals("rounded", b.Tuple(values...))
		rounded = tuple.Components()
	}
	b.Emit(pack)
	return word, rounded
}

// A storedRun is factors that are neighbours in a buffer of their type. Each is zero unless all and its own of kept hold.
type storedRun struct {
	buffer     *ir.Buffer
	first, all *ir.Expr
	kept       []*ir.Expr
	// inside says that they are all in the buffer wherever all holds.
	inside bool
}

func (b *Builder) storedRun(factors []*ir.Expr) (run storedRun, ok bool) {
	var tests [][]*ir.Expr
	var bounds []*ir.Expr
	for i, e := range factors {
		kept := b.Bool(true)
		for ; e.Op == ir.OpSelect && e.Args[2] == b.Zero(e.Type); e = e.Args[1] {
			kept = b.And(kept, e.Args[0])
		}
		if e.Op != ir.OpLoad || e.Buffer.Type != b.Kernel.Fragment.Factors || b.Held[e.Buffer] != nil || analysis.HasLoops(e, kept) {
			return run, false
		}
		subs := make([]*ir.Expr, len(e.Args))
		for axis, sub := range b.EvalAll(e.Args) {
			subs[axis] = sub.X
		}
		buffer := b.sliceFor(e.Buffer, subs)
		address := b.Address(buffer, subs)
		if i == 0 {
			run = storedRun{buffer: buffer, first: address}
		}
		if distance, ok := b.Poly(address).Sub(b.Poly(run.first)).Const(); !ok || distance != int64(i) || buffer != run.buffer {
			return run, false
		}
		defined, inside := b.inRange(subs...), b.InsideAll(subs, b.ResolveAll(e.Buffer.Shape))
		tests, bounds = append(tests, analysis.Conjuncts(b.And(defined, b.Eval(kept).X, inside))), append(bounds, analysis.Conjuncts(b.And(defined, inside))...)
	}
	// What is left of each test then mostly depends on the depth alone, and all runs share its mask.
	differs := func(test *ir.Expr) bool {
		return slices.ContainsFunc(tests, func(own []*ir.Expr) bool { return !slices.Contains(own, test) })
	}
	run.all = b.And(slices.DeleteFunc(slices.Clone(tests[0]), differs)...)
	run.inside = !slices.ContainsFunc(bounds, func(test *ir.Expr) bool { return !test.IsBool(true) && differs(test) })
	for _, own := range tests {
		run.kept = append(run.kept, b.And(slices.DeleteFunc(slices.Clone(own), func(test *ir.Expr) bool { return !differs(test) })...))
	}
	return run, true
}

// fetchStored moves a run as it lies in memory, with one load if it starts at a multiple of its length and else with two.
func (b *Builder) fetchStored(run storedRun) func() []*ir.Expr {
	length := len(run.kept)
	load := func(quad, element *ir.Expr) []*ir.Expr {
		wanted := run.all
		if !run.inside && !b.And(run.kept...).IsBool(true) {
			// Elements that are not kept may lie outside the buffer, and then so may their quad.
			wanted = b.And(wanted, b.Apply(ir.OpLt, b.Convert(plan.U32, element), b.Convert(plan.U32, b.Reach(run.buffer))))
		}
		vars, words := b.newWords()
		b.Emit(&kir.LoadWords{Dst: vars, From: b.Memory(run.buffer, false), Quad: quad, If: wanted})
		return words
	}
	if b.MultipleOf(run.first, length) {
		words := load(b.Divided(run.first, length), run.first)
		return func() []*ir.Expr { return b.masked(words, run.kept) }
	}
	quadWith := func(element *ir.Expr) []*ir.Expr {
		return load(b.Apply(ir.OpShr, element, b.Int(int64(bits.TrailingZeros(uint(length))))), b.Apply(ir.OpAnd, element, b.Int(int64(-length))))
	}
	both := slices.Concat(quadWith(run.first), quadWith(b.Plus(run.first, length-1)))
	return func() []*ir.Expr {
		// Only the offset within a quad counts. Without the terms that leave it alone, loops do not change it.
		offset := slices.DeleteFunc(slices.Clone(b.Poly(run.first)), func(term ir.Term) bool { return term.Coef%int64(length) == 0 })
		vars, words := b.newWords()
		b.Emit(&kir.Funnel{Dst: vars, Words: both, Bytes: b.Times(b.FromPoly(offset), target.RunBytes/length)})
		return b.masked(words, run.kept)
	}
}

func (b *Builder) newWords() (vars []*ir.Var, words []*ir.Expr) {
	vars, tuple := b.Locals("word", b.Tuple(slices.Repeat([]*ir.Expr{b.Zero(plan.U32)}, target.Vector)...))
	return vars, slices.Clone(tuple.Components())
}

// masked clears the elements of words that are not kept.
func (b *Builder) masked(words, kept []*ir.Expr) []*ir.Expr {
	each := len(kept) / len(words)
	width, result := 32/each, make([]*ir.Expr, len(words))
	for w, word := range words {
		mask := b.Zero(plan.U32)
		for i, keep := range kept[w*each:][:each] {
			mask = b.Apply(ir.OpOr, mask, b.When(keep, b.Const(plan.U32, (1<<width-1)<<(i*width))))
		}
		result[w] = b.Apply(ir.OpAnd, word, mask)
	}
	return result
}
