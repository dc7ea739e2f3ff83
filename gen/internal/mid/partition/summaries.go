package partition

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

// shareSummaries has each attention store its rows' maxima and totals, for the nodes that would compute its scores again to find those.
//
//	m[i] = online((s, 1) for j).0    becomes    top[i] = online((s, 1, v[j, e]) for j).0 for e if e == 0; m[i] = top[i]
func shareSummaries(s *flow.Spec, block *flow.Block) {
	for _, n := range slices.Clone(block.Nodes) {
		if n.Kind != flow.Define || !analysis.Storable(n.Axes) {
			continue
		}
		for _, att := range s.Attentions(n.Axes, n.Exprs()) {
			if !att.Mix {
				(&summary{Spec: s, block: block, source: n, att: att}).share()
			}
		}
	}
	block.Prune()
}

// A summary is the maximum and the total of each row of the attention in a source node.
type summary struct {
	*flow.Spec
	block  *flow.Block
	source *flow.Node
	att    analysis.Attention
}

func (s *summary) share() {
	rows := slices.DeleteFunc(slices.Clone(s.source.Axes), func(axis ir.Range) bool { return slices.Contains(s.att.Cols, axis) })
	values := []*ir.Buffer{s.temp("top", rows), s.temp("total", rows)}
	stores, needed := s.stores(rows, values), map[*flow.Node]bool{}
	s.visitSources(stores[len(stores)-1], needed, func(*flow.Node) {})
	first := slices.Index(s.block.Nodes, s.source)
	for i, n := range s.block.Nodes {
		if images := s.images(n, rows, values); len(images) > 0 && !needed[n] {
			n.Value, first = s.Replacer(images).Rewrite(n.Value), min(first, i)
		}
	}
	// The stores go ahead of their first reader, with all that they need.
	s.block.Nodes = slices.Insert(s.block.Nodes, first, stores...)
	added := map[*flow.Node]bool{}
	s.block.Rebuild(func(n *flow.Node) { s.visitSources(n, added, s.block.Add) })
}

// visitSources visits the nodes that n depends on and then n, unless they have been seen.
func (s *summary) visitSources(n *flow.Node, seen map[*flow.Node]bool, visit func(*flow.Node)) {
	if n == nil || seen[n] {
		return
	}
	seen[n] = true
	for _, value := range append(analysis.Buffers(n.Exprs()...), n.Bases()...) {
		s.visitSources(s.block.Def(value), seen, visit)
	}
	visit(n)
}

func (s *summary) temp(name string, rows []ir.Range) *ir.Buffer {
	return flow.Temp(s.source.Variable+"."+name, s.att.Score.Type, ir.Extents(rows))
}

// stores returns the nodes by which the first column of each row stores values. They have the source's axes, and so share its kernel.
func (s *summary) stores(rows []ir.Range, values []*ir.Buffer) (nodes []*flow.Node) {
	first, origin := s.Bool(true), s.source.For(flow.ForReduction)
	for _, col := range s.Vars(s.att.Cols) {
		first = s.And(first, s.Eq(col, s.Int(0)))
	}
	for i, value := range values {
		base := s.Define(flow.Temp(value.Name, value.Type, value.Shape), rows, s.Zero(value.Type), origin)
		store := &flow.Node{
			Kind: flow.Update, Out: value, Base: base.Out, Axes: s.source.Axes, Subs: s.Vars(rows),
			Value: s.stored(s.att.Reduction)[i], Cond: first, Origin: origin,
		}
		nodes = slices.Insert(append(nodes, store), 0, base)
	}
	return nodes
}

// stored returns the maximum and the total of an online reduction, as FromOnline takes them.
func (s *summary) stored(online *ir.Expr) []*ir.Expr {
	total := s.OnlineSum(online, 1)
	if !online.Cond().IsBool(true) {
		total = s.When(s.isSome(s.Project(online, 1)), total)
	}
	return []*ir.Expr{s.Project(online, 0), total}
}

func (s *summary) isSome(total *ir.Expr) *ir.Expr { return s.Apply(ir.OpNe, total, s.Zero(total.Type)) }

// images returns the loads of values that can stand for reductions in n.
func (s *summary) images(n *flow.Node, rows []ir.Range, values []*ir.Buffer) map[*ir.Expr]*ir.Expr {
	if n.Kind != flow.Define || n.Unit != s.source.Unit {
		return nil
	}
	images, columns := map[*ir.Expr]*ir.Expr{}, s.Less(s.Int(0), s.Points(s.att.Cols))
	for _, e := range analysis.Reductions(n.Value) {
		if !e.Reduction.IsOnline() || len(e.Body().Components()) != len(values) || len(e.Bound) != 1 {
			continue
		}
		coords := s.match(e, rows, n.Axes, nil)
		if coords == nil {
			continue
		}
		// Without columns nothing has been stored, and only then does the reduction keep its keys.
		keys := e.Ranges()
		keys[0].Hi = s.Select(columns, keys[0].Lo, keys[0].Hi)
		own := s.stored(s.Rebound(e, keys))
		total := s.Select(columns, s.Load(values[1], coords...), own[1])
		images[s.Project(e, 0)] = s.Select(columns, s.Load(values[0], coords...), own[0])
		if images[s.stored(e)[1]] = total; !e.Cond().IsBool(true) {
			images[s.isSome(s.Project(e, 1))] = s.isSome(total)
			images[s.OnlineSum(e, 1)] = s.Select(s.isSome(total), total, s.Float(total.Type, math.NaN()))
		}
	}
	return images
}

// match returns the axes at which the attention, as a function of rows, has the scores and the keys of e. The first of them are known.
func (s *summary) match(e *ir.Expr, rows, axes []ir.Range, known []*ir.Expr) []*ir.Expr {
	if len(known) == len(rows) {
		outline := func(e *ir.Expr) []*ir.Expr { return append([]*ir.Expr{e.Body().Args[0]}, e.Args[1:]...) }
		at := s.At(append(slices.Clip(rows), s.att.Key), append(slices.Clip(known), s.Var(e.Bound[0])))
		if !slices.Equal(at.All(outline(s.att.Reduction)), outline(e)) {
			return nil
		}
		return known
	}
	for _, axis := range axes {
		if index := s.Var(axis.Index); axis.Hi == rows[len(known)].Hi && !slices.Contains(known, index) {
			if coords := s.match(e, rows, axes, append(slices.Clip(known), index)); coords != nil {
				return coords
			}
		}
	}
	return nil
}
