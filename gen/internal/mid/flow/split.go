package flow

import (
	"fmt"
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

const (
	// MaxPartials bounds the partial results of a reduction, and so the work of finishing it.
	MaxPartials = 1024
	// Recomputable is the number of points that every workgroup may reduce for itself.
	Recomputable = 4096
	// fewPoints is the number of results up to which each gets an accumulator of its own.
	fewPoints = 16
	// fewRows is the number of rows below which one workgroup each leaves a GPU idle.
	fewRows = 128
	// longRow is the length from which a few rows are worth a second dispatch.
	longRow = 1 << 15
	// busyPoints is the number of points that keeps a GPU busy.
	busyPoints = 1 << 17
)

// add appends n to the open block. Reductions that have too few results to occupy a GPU are split in two:
//
//	t = sum(x[k] for k)    becomes    parts[p] = (the sum of some of x); t = sum(parts[p] for p)
func (b *builder) add(n *Node) {
	if n.Kind == Scan {
		b.chunkScan(n)
	}
	splits := map[*ir.Expr]*ir.Expr{}
	if n.Kind != Scan {
		for _, e := range unguarded(n) {
			if finish := b.split(n, e); finish != nil {
				splits[e] = finish
			}
		}
	}
	if len(splits) > 0 {
		n.Rewrite(b.Replacer(splits).Rewrite)
	}
	b.block.Add(n)
}

// unguarded returns those outermost reductions of n that can be evaluated at every point.
func unguarded(n *Node) []*ir.Expr {
	strict := map[*ir.Expr]bool{}
	var visit func(e *ir.Expr)
	visit = func(e *ir.Expr) {
		if strict[e] || e.Has&ir.HasReduce == 0 {
			return
		}
		strict[e] = true
		for i, arg := range e.Args {
			if len(e.Bound) == 0 && (i == 0 || !e.Op.IsLazy()) {
				visit(arg)
			}
		}
	}
	if visit(n.Cond); n.Cond.IsBool(true) {
		visit(n.Value)
	}
	return slices.DeleteFunc(Reductions(n.Exprs()...), func(e *ir.Expr) bool { return !strict[e] && e.Has&ir.HasFault != 0 })
}

// split adds the nodes for e's partial results and returns what finishes them, or nil if e stays whole.
func (b *builder) split(n *Node, e *ir.Expr) *ir.Expr {
	ranges := e.Ranges()
	if !Storable(n.Axes) {
		return nil
	}
	if !Regular(ranges[:1]) || len(n.Axes) > 0 && !Storable(ranges) {
		return b.splitOpen(n, e)
	}
	nested := (e.Body().Has|e.Cond().Has)&(ir.HasReduce|ir.HasLoop) != 0 || !Regular(ranges)
	if len(n.Axes) == 0 {
		if b.Within(ranges, Recomputable) && !nested || b.Within(ranges, 1) {
			return nil
		}
		return b.total(n, e, b.target+partsSuffix)
	}
	if b.options.Frugal || !b.Flattens(ranges, e.Body(), e.Cond()) || len(e.Free) == 0 {
		return nil
	}
	long := !b.Within(ranges, longRow-1)
	if b.Within(n.Axes, fewPoints) && long && !nested {
		return b.totalEach(n, e)
	}
	points, length := b.Max(b.Points(n.Axes), b.Int(1)), b.Points(ranges)
	count := b.Int(1)
	switch pattern := b.PatternOf(n.Axes, e); {
	case pattern == Columns && !b.Within(slices.Concat(n.Axes, ranges), 2*busyPoints):
		count = b.Min(b.CeilQuo(b.Int(busyPoints), points), b.Quo(length, b.Int(64)))
	case pattern == Product && !b.Within(n.Axes, 8*busyPoints):
		return b.relay(n, e)
	case pattern == Product && !b.Within(ranges, Recomputable-1):
		count = b.Min(b.CeilQuo(b.Int(32*busyPoints), points), b.Quo(length, b.Int(256)))
	case pattern != Product && b.Within(n.Axes, fewRows) && long:
		count = b.Min(b.CeilQuo(b.Int(MaxPartials), points), b.Quo(length, b.Int(Recomputable)))
	}
	if count = b.Between(count, 1, MaxPartials); count.IsInt(1) {
		return nil
	}
	return b.chunked(n, e, count)
}

// total adds a Total for a reduction without free indexes.
func (b *builder) total(n *Node, e *ir.Expr, name string) *ir.Expr {
	key := sharedKey{kind: Total, value: e, unit: n.Unit, workgroup: n.Workgroup}
	if b.shared[key] == nil {
		ranges, value, cond := e.Ranges(), e.Body(), e.Cond()
		if !Regular(ranges) || !b.Flattens(ranges, value, cond) {
			ranges, value, cond = ranges[:1], b.Reduce(e.Reduction, value, cond, ranges[1:]...), b.Bool(true)
		}
		// How many workgroups there are is known once the kernel is.
		shape := []*ir.Expr{b.Dim(&ir.Dim{Name: "parts"})}
		axes, coords := b.Axes(ir.Extents(ranges))
		total := &Node{Kind: Total, Out: Temp(name, value.Type, shape), Axes: axes, Op: e.Reduction.Combiner(), Value: value, Cond: cond, Origin: n.Origin}
		if e.Reduction.IsArg() {
			total.Winners = Temp(name, plan.I32, shape)
		}
		total.Rewrite(b.At(ranges, coords).Apply)
		b.block.Add(total)
		b.shared[key] = total.Out
	}
	total := b.block.Def(b.shared[key])
	return b.finish(e.Reduction, total.Out, total.Winners, nil)
}

// totalEach gives each of a few results its own Total, so that all come from one pass.
func (b *builder) totalEach(n *Node, e *ir.Expr) *ir.Expr {
	points, _ := b.Fixed(n.Axes)
	extents := ir.Extents(n.Axes)
	flat, result := b.Flatten(b.Vars(n.Axes), extents), b.Zero(e.Type)
	for point := range points {
		at := b.Int(int64(point))
		finish := b.total(n, b.At(n.Axes, b.Unflatten(at, extents)).Apply(e), fmt.Sprint(b.target, partsSuffix, point))
		one := b.Define(Temp(n.Out.Name, e.Type, nil), nil, finish, n.Origin)
		b.block.Add(one)
		result = b.Select(b.Eq(flat, at), b.Load(one.Out), result)
	}
	return result
}

// chunked adds count partial results for each point of n.
func (b *builder) chunked(n *Node, e, count *ir.Expr) *ir.Expr {
	const vector = 4
	size := b.Times(b.CeilQuo(b.Points(e.Ranges()), b.Times(count, vector)), vector)
	part, chunk := b.chunkOf(e, count, size)
	return b.addParts(n, part, chunk, b.Mul(b.Var(chunk.Index), size))
}

// addParts stores part for each chunk and point of n, and returns what finishes them. The index of part counts from first.
func (b *builder) addParts(n *Node, part *ir.Expr, chunk ir.Range, first *ir.Expr) *ir.Expr {
	ranges := append([]ir.Range{chunk}, n.Axes...)
	add := func(value *ir.Expr) *ir.Buffer {
		parts := b.Define(Temp(b.target+partsSuffix, value.Type, ir.Extents(ranges)), ranges, value, n.Origin)
		parts.Partial = true
		b.block.Add(parts)
		return parts.Out
	}
	if !part.Reduction.IsArg() {
		return b.finish(part.Reduction, add(part), nil, b.Vars(n.Axes))
	}
	values := add(b.Reduce(ir.ReductionOf(part.Reduction.Combiner()), part.Body(), part.Cond(), part.Ranges()...))
	winners := add(b.Select(b.Eq(part, b.Int(-1)), part, b.Add(part, first)))
	return b.finish(part.Reduction, values, winners, b.Vars(n.Axes))
}

// chunkOf returns e over one chunk of its points, and the range of chunks.
func (s *Spec) chunkOf(e, count, size *ir.Expr) (part *ir.Expr, chunk ir.Range) {
	p, k := s.Index("chunk", s.Int(0), count), s.Index("k", s.Int(0), size)
	flat := s.Add(s.Mul(p, size), k)
	at := s.At(e.Ranges(), s.Unflatten(flat, ir.Extents(e.Ranges())))
	cond := s.And(s.Less(flat, s.Points(e.Ranges())), at.Apply(e.Cond()))
	part = s.reduceOver(e.Reduction, at.Apply(e.Body()), cond, []ir.Range{{Index: k.Var, Lo: s.Int(0), Hi: size}})
	return part, ir.Range{Index: p.Var, Lo: s.Int(0), Hi: count}
}

// finish combines the partial results values[p, subs] over p.
func (s *Spec) finish(reduction ir.Reduction, values, winners *ir.Buffer, subs []*ir.Expr) *ir.Expr {
	parts, coords := s.sharedRanges(true, values.Shape[:1])
	subs = append(coords, subs...)
	value := s.Load(values, subs...)
	best := s.Reduce(ir.ReductionOf(reduction.Combiner()), value, s.Bool(true), parts...)
	if winners == nil {
		return best
	}
	// As a u32, the -1 of an empty part loses to every index.
	ties := s.Not(s.Beats(reduction.Combiner(), best, value))
	lowest := s.Reduce(ir.Min, s.Convert(plan.U32, s.Load(winners, subs...)), ties, parts...)
	return s.Convert(plan.I32, lowest)
}

// PartsOf returns the dim that counts the partial results of a Total.
func PartsOf(total *Node) *ir.Dim { return total.Out.Shape[0].Dim }

// Trips estimates the points of a reduction. An unknown number counts as the most.
func (s *Spec) Trips(e *ir.Expr) int {
	ranges := e.Ranges()
	if dim := ranges[0].Hi.Dim; len(ranges) == 1 && dim != nil && !slices.Contains(s.Source.Dims, dim) {
		return MaxPartials
	}
	if points, ok := s.Fixed(ranges); ok {
		return points
	}
	return math.MaxInt32
}
