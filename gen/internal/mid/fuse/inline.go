package fuse

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

// Costs, in simple operations. They bound recomputation, so that chains of stencils cannot grow without limit.
const (
	trivialCost = 6    // a renaming
	repeatCost  = 40   // what may be recomputed for each of many readers
	copiesCost  = 320  // all the copies of a value that has several uses
	onceCost    = 1200 // a value with one use
)

// operandLoads is the most loads for an element of a matrix that reductions read many times, as products and convolutions do.
const operandLoads = 3

// A use is one distinct load of a value.
type use struct {
	reader *flow.Node
	load   *ir.Expr
	// once says that the load reads no element at two points.
	once bool
	// times is how often it reads each element, or 0 if that is not known.
	times int
	// nested says that it is inside a reduction or loop, or a selection, which keeps as little.
	nested bool
}

func (u use) isRepeatedInLoop() bool { return u.nested && !u.once }

// usesIn returns the loads of n.
func usesIn(s *flow.Spec, n *flow.Node) []use {
	var uses []use
	var walk func(around []*ir.Var, exprs ...*ir.Expr)
	seen := map[*ir.Expr]bool{}
	walk = func(around []*ir.Var, exprs ...*ir.Expr) {
		ir.Walk(func(e *ir.Expr) bool {
			switch {
			case e.Has&ir.HasLoad == 0:
				return false
			case e.Op == ir.OpLoad:
				times := timesRead(s, e, around)
				uses = append(uses, use{n, e, times == 1, times, len(around) > len(n.Domain()) || n.Row.Op == flow.TopK})
			case len(e.Bound) > 0:
				if !seen[e] {
					seen[e] = true
					walk(slices.Concat(around, e.Bound), e.Args...)
				}
				return false
			}
			return true
		}, exprs...)
	}
	walk(ir.Indexes(n.Domain()), n.Exprs()...)
	return uses
}

// timesRead multiplies the extents of the variables around a load that move no subscript of their own. It gives 0 for very many.
func timesRead(s *flow.Spec, load *ir.Expr, around []*ir.Var) int {
	times := 1
	for _, v := range around {
		if slices.ContainsFunc(load.Args, func(sub *ir.Expr) bool { return moves(s, sub, v) }) {
			continue
		}
		if v.Type != plan.I32 || !s.NotNegative(s.Var(v)) || s.Greatest(s.Var(v)) >= copiesCost/times {
			return 0
		}
		times *= max(s.Greatest(s.Var(v))+1, 2)
	}
	return times
}

// moves reports whether each step of v gives sub a value that no other variable gives it, as a window's offset does.
func moves(s *flow.Spec, sub *ir.Expr, v *ir.Var) bool {
	// The optimiser's own divisions only unflatten a position.
	for sub.Op == ir.OpQuo || sub.Op == ir.OpRest {
		sub = sub.Args[0]
	}
	ones, found := 0, false
	for _, free := range sub.Free {
		slope, _, _ := s.Poly(sub).Linear(s.Var(free))
		if len(slope) == 0 {
			return false
		}
		if step, _ := slope.Const(); len(slope[0].Atoms) == 0 && step*step == 1 {
			ones++
		}
		found = found || free == v
	}
	return found && ones <= 1
}

type inliner struct {
	*Program
	block *flow.Block
	// kept has the values that reach memory whoever reads them.
	kept map[*ir.Buffer]bool
	// position and updated give the place in the block of each node, and of the Update that overwrites a value.
	position map[*flow.Node]int
	updated  map[*ir.Buffer]int
	inlined  map[*ir.Buffer]bool
	// took has the definitions that each node has taken in directly.
	took map[*flow.Node][]*flow.Node
}

// Inline replaces loads with their definitions where recomputing is cheaper than memory.
func Inline(p *Program) {
	for _, block := range flow.Blocks(p.Items) {
		p.inline(block)
	}
}

func (p *Program) inline(block *flow.Block) {
	in := &inliner{
		Program: p, block: block, kept: map[*ir.Buffer]bool{}, position: map[*flow.Node]int{},
		updated: map[*ir.Buffer]int{}, inlined: map[*ir.Buffer]bool{}, took: map[*flow.Node][]*flow.Node{},
	}
	for _, exit := range block.Exits {
		in.kept[exit.Value] = true
	}
	for i, n := range block.Nodes {
		in.position[n] = i
		for _, base := range n.Bases() {
			in.kept[base], in.updated[base] = true, i
		}
	}
	for _, n := range block.Nodes {
		n.Rewrite(p.LoadRewriter(func(load *ir.Expr) *ir.Expr { return in.expand(n, load) }).Rewrite)
		in.inlined[n.Out] = n.Kind == flow.Define && !n.Partial && in.worthInlining(n)
	}
	block.Prune()
	for _, n := range block.Nodes {
		n.Inlined = union(n.Inlined, in.rulesIn(n)...)
	}
}

// rulesIn returns the rule of each definition that n has taken in, through others too, sources first.
func (in *inliner) rulesIn(n *flow.Node) (rules []string) {
	seen := map[*flow.Node]bool{}
	var visit func(n *flow.Node)
	visit = func(n *flow.Node) {
		for _, def := range in.took[n] {
			if !seen[def] {
				seen[def] = true
				visit(def)
				rules = append(rules, def.Rule)
			}
		}
	}
	visit(n)
	return rules
}

func (in *inliner) expand(reader *flow.Node, load *ir.Expr) *ir.Expr {
	if !in.inlined[load.Buffer] {
		return load
	}
	def := in.block.Def(load.Buffer)
	if def.Value.Op == ir.OpConst {
		return def.Value
	}
	if def.Unit != reader.Unit || def.Workgroup*reader.Workgroup != 0 && def.Workgroup != reader.Workgroup || in.passesUpdate(def, reader) {
		return load
	}
	// A value that is stored anyway is forwarded for nothing at its own point.
	if in.kept[def.Out] && len(def.Axes) > 0 && slices.Equal(load.Args, def.Subs) && analysis.Work(def.Value) > trivialCost {
		return load
	}
	if def.Workgroup != 0 {
		reader.Workgroup, reader.PinnedBy = def.Workgroup, def.PinnedBy
	}
	in.took[reader] = append(in.took[reader], def)
	return in.block.Expand(in.Spec, def, load)
}

// passesUpdate reports whether a source of def is updated by the time of reader, which would then need a copy of it.
func (in *inliner) passesUpdate(def, reader *flow.Node) bool {
	return len(in.updated) > 0 && slices.ContainsFunc(analysis.Buffers(def.Value), func(source *ir.Buffer) bool {
		at, ok := in.updated[source]
		return ok && at <= in.position[reader]
	})
}

func (in *inliner) worthInlining(n *flow.Node) bool {
	uses, work := in.uses[n.Out], analysis.Work(n.Value)
	repeats := slices.ContainsFunc(uses, func(u use) bool { return !u.once })
	switch {
	case n.Value.Op == ir.OpConst:
		return true
	case len(uses) == 0 || analysis.Size(n.Value) > onceCost || len(analysis.Buffers(n.Value)) > target.MaxBuffers-4:
		return false
	case len(n.Axes) == 0:
		// Workgroups of another size would add in another order.
		return in.recomputable(n.Value) && (!n.Settled || n.Value.Has&ir.HasReduce == 0 || in.Promised && in.FewestDispatches)
	case !in.kept[n.Out] && in.TooMany(n.Axes):
		return true
	case n.Value.Has&ir.HasFault != 0 && !in.Recompute && slices.ContainsFunc(uses, in.isOperand):
		// Tiles carry no faults.
		return false
	case len(analysis.Loops(n.Value)) > 0:
		return len(uses) == 1 && !repeats && uses[0].nested && !in.kept[n.Out] && in.scheduler.Serial(n)
	case !in.FewestDispatches && in.convertsFactors(n, uses):
		return false
	case !in.FewestDispatches && len(n.Axes) > 1 && len(wideLoads(n)) > operandLoads && slices.ContainsFunc(uses, use.isRepeatedInLoop):
		return false
	case work <= trivialCost:
		return true
	case in.Recompute && work*len(uses) <= onceCost && !in.isEpilogue(n) && !slices.ContainsFunc(uses, use.isRepeatedInLoop):
		return true
	case in.kept[n.Out]:
		return work <= repeatCost && work*len(uses) <= copiesCost && in.streams(n) <= 1 && !in.isEpilogue(n)
	case len(n.Axes) > 1 && in.streams(n) == 0 && work <= copiesCost && !slices.ContainsFunc(uses, func(u use) bool { return u.times == 0 || u.times > 4 }):
		// A table of all pairs is far larger than what it is made from.
		return len(uses) <= 4
	case repeats:
		// A small value costs little even so, and saves a dispatch.
		return work*len(uses) <= copiesCost && (work <= repeatCost && !in.isEpilogue(n) || in.smallReaders(uses))
	case len(uses) == 1:
		return true
	}
	aligned := !slices.ContainsFunc(uses, func(u use) bool { return !slices.Equal(u.load.Args, n.Subs) })
	return work*len(uses) <= copiesCost && (in.streams(n) <= 2 || !aligned) && !in.isEpilogue(n)
}

// isOperand reports whether a use is in a contraction.
func (in *inliner) isOperand(u use) bool {
	return u.nested && slices.ContainsFunc(analysis.Reductions(u.reader.Exprs()...), func(e *ir.Expr) bool {
		return slices.Contains(analysis.Loads(e), u.load) && in.PatternOf(u.reader.Axes, e).IsTiled()
	})
}

func (in *inliner) smallReaders(uses []use) bool {
	return !slices.ContainsFunc(uses, func(u use) bool { return u.nested || !in.HasAtMost(u.reader.Axes, in.scheduler.Recomputable()) })
}

// recomputable reports whether every workgroup can afford to compute the scalar e for itself.
func (in *inliner) recomputable(e *ir.Expr) bool {
	reductions, short := 0, true
	ir.Walk(func(e *ir.Expr) bool {
		if e.Op == ir.OpReduce {
			reductions++
			short = short && len(e.Free) == 0 && in.Trips(e) <= in.scheduler.Recomputable()
		}
		return true
	}, e)
	return short && reductions <= 6 && e.Has&ir.HasLoop == 0 && analysis.Size(e) <= copiesCost
}

// streams counts the buffers from which n reads an element for each of its own.
func (in *inliner) streams(n *flow.Node) int { return len(analysis.Buffers(wideLoads(n)...)) }

// wideLoads returns those of n that depend on all its axes.
func wideLoads(n *flow.Node) []*ir.Expr {
	return slices.DeleteFunc(analysis.Loads(n.Value), func(load *ir.Expr) bool { return len(load.Free) < len(n.Axes) })
}

// isEpilogue reports whether n reads a value that is stored in its shape, whose kernel can compute n for nothing.
// It cannot if n also needs a reduction of all that value, as a norm does.
func (in *inliner) isEpilogue(n *flow.Node) bool {
	whole := analysis.Buffers(slices.DeleteFunc(analysis.Reductions(n.Value), func(e *ir.Expr) bool { return len(e.Free) > 0 })...)
	return slices.ContainsFunc(analysis.Loads(n.Value), func(load *ir.Expr) bool {
		def := in.block.Def(load.Buffer)
		return def != nil && !slices.Contains(whole, load.Buffer) && len(analysis.Loops(def.Value)) > 0 && slices.Equal(def.Axes, n.Axes) && slices.Equal(load.Args, def.Subs)
	})
}
