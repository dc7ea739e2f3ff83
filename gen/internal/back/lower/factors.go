package lower

import (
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

// A storedRun is factors that are neighbours in a buffer of their type. Each is zero unless it is kept.
type storedRun struct {
	buffer *ir.Buffer
	first  *ir.Expr
	// inRange says whether the variables in first are in their ranges.
	inRange *ir.Expr
	kept    []*ir.Expr
}

func (b *Builder) storedRun(factors []*ir.Expr) (run storedRun, ok bool) {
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
		address := b.Address(e.Buffer, subs)
		if i == 0 {
			run = storedRun{buffer: e.Buffer, first: address, inRange: b.inRange(subs...)}
		}
		if distance, ok := b.Poly(address).Sub(b.Poly(run.first)).Const(); !ok || distance != int64(i) || e.Buffer != run.buffer {
			return run, false
		}
		run.kept = append(run.kept, b.And(b.inRange(subs...), b.Eval(kept).X, b.InsideAll(subs, b.ResolveAll(e.Buffer.Shape))))
	}
	return run, true
}

// fetchStored moves a run as it lies in memory, with one load if it starts at a multiple of its length and else with two.
func (b *Builder) fetchStored(run storedRun) func() []*ir.Expr {
	length, memory := len(run.kept), b.Memory(run.buffer, false)
	alike := !slices.ContainsFunc(run.kept, func(kept *ir.Expr) bool { return kept != run.kept[0] })
	load := func(quad, cond *ir.Expr) []*ir.Expr {
		vars, words := b.Locals("word", b.Tuple(slices.Repeat([]*ir.Expr{b.Zero(plan.U32)}, target.Vector)...))
		b.Emit(&kir.LoadWords{Dst: vars, From: memory, Quad: quad, If: cond})
		return words.Components()
	}
	elements, mask := b.Product(b.ResolveAll(run.buffer.Shape)...), func(words []*ir.Expr) []*ir.Expr { return b.masked(words, run.kept) }
	// Elements that are not kept may lie outside the buffer, and then so may their quad.
	wanted := func(element *ir.Expr) *ir.Expr { return b.And(run.inRange, b.Inside(element, elements)) }
	if alike {
		wanted, mask = func(*ir.Expr) *ir.Expr { return run.kept[0] }, slices.Clone
	}
	if b.MultipleOf(run.first, length) {
		words := load(b.Divided(run.first, length), wanted(run.first))
		return func() []*ir.Expr { return mask(words) }
	}
	quadWith := func(element *ir.Expr) []*ir.Expr {
		start := b.Apply(ir.OpAnd, element, b.Int(int64(-length)))
		return load(b.Quo(start, b.Int(int64(length))), wanted(start))
	}
	both := slices.Concat(quadWith(run.first), quadWith(b.Plus(run.first, length-1)))
	return func() []*ir.Expr { return mask(b.funnel(both, b.Times(run.first, target.RunBytes/length))) }
}

// funnel returns the four words that start some bytes into eight. Only the lowest four bits of that number count.
func (b *Builder) funnel(words []*ir.Expr, bytes *ir.Expr) []*ir.Expr {
	for _, skip := range []int{2, 1} {
		skips := b.Apply(ir.OpNe, b.Apply(ir.OpAnd, bytes, b.Int(int64(4*skip))), b.Int(0))
		for i := range len(words) - skip {
			words[i] = b.Select(skips, words[i+skip], words[i])
		}
		words = words[:len(words)-skip]
	}
	shift := b.Times(b.Apply(ir.OpAnd, bytes, b.Int(3)), 8)
	for i := range target.Vector {
		// Two steps keep each count below 32.
		high := b.Apply(ir.OpShl, b.Apply(ir.OpShl, words[i+1], b.Int(8)), b.Sub(b.Int(24), shift))
		words[i] = b.Apply(ir.OpOr, b.Apply(ir.OpShr, words[i], shift), high)
	}
	return words[:target.Vector]
}

// masked clears the elements of words that are not kept.
func (b *Builder) masked(words, kept []*ir.Expr) []*ir.Expr {
	each := len(kept) / len(words)
	bits, result := 32/each, make([]*ir.Expr, len(words))
	for w, word := range words {
		mask := b.Zero(plan.U32)
		for i, keep := range kept[w*each:][:each] {
			mask = b.Apply(ir.OpOr, mask, b.When(keep, b.Const(plan.U32, (1<<bits-1)<<(i*bits))))
		}
		result[w] = b.Apply(ir.OpAnd, word, mask)
	}
	return result
}
