package pipeline

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/runtime/plan"
)

// maxOffset is the distance up to which a load reads a neighbour.
const maxOffset = 64

// A Source is nodes that may become a pipeline.
type Source struct {
	// Nodes has each Define before its readers.
	Nodes []*flow.Node
	// Internal has the results that are not stored.
	Internal map[*ir.Buffer]bool
	// ShortAxis is the extent up to which an axis may be written out.
	ShortAxis int
}

// A Repeat has a pipeline do several passes of a loop.
type Repeat struct {
	Passes int
	// Carried has, for each home that the loop assigns, the result that is its next value.
	Carried map[*ir.Buffer]*ir.Buffer
	// First is the number of the first of the passes, which the nodes know as Pass.
	Pass  *ir.Pass
	First *ir.Expr
}

// A builder turns nodes into fields, from the outputs back.
type builder struct {
	*flow.Spec
	*Pipeline
	Repeat
	nodes []*unrolled
	// makers has the place in nodes of each result.
	makers map[*ir.Buffer]int
	// edges has the edge under which the nodes read each dim of a buffer, if any.
	edges  map[bufferDim]ir.Op
	stages map[statement]*Stage
	fields map[component]*Field
	loaded map[*ir.Expr]*Field
	vars   map[Tap]*ir.Var
	// failed says that a node reads another in a way that no tap can.
	failed bool
}

type bufferDim struct {
	buffer *ir.Buffer
	dim    int
}

// A statement is a node in one of the passes, and a component one of its scalars.
type (
	statement struct{ pass, node int }
	component struct {
		statement
		index int
	}
)

// New returns the pipeline of a source, or nil if its nodes do not lie on one grid and read each other only as neighbours.
func New(s *flow.Spec, source Source) *Pipeline { return Repeated(s, source, Repeat{Passes: 1}) }

// Repeated is New for several passes.
func Repeated(s *flow.Spec, source Source, repeat Repeat) *Pipeline {
	b := &builder{
		Spec: s, Repeat: repeat, Pipeline: &Pipeline{Taps: map[*ir.Var]Tap{}, NearEdge: s.NewVar("near", plan.Bool)},
		makers: map[*ir.Buffer]int{}, edges: map[bufferDim]ir.Op{}, stages: map[statement]*Stage{},
		fields: map[component]*Field{}, loaded: map[*ir.Expr]*Field{}, vars: map[Tap]*ir.Var{},
	}
	if !b.findGrid(source) || !b.findDirections() {
		return nil
	}
	for i, n := range b.nodes {
		if !source.Internal[n.Out] {
			b.Outputs = append(b.Outputs, b.output(statement{b.Passes - 1, i}))
		}
	}
	for pass := range b.Passes {
		for node := range b.nodes {
			if stage := b.stages[statement{pass, node}]; stage != nil {
				b.Stages = append(b.Stages, stage)
			}
		}
	}
	if b.failed || analysis.Size(b.Exprs()...) > maxSize {
		return nil
	}
	b.forwardOutputs()
	b.factor()
	b.findReaches()
	return b.Pipeline
}

// findGrid unrolls the nodes, and reports whether their long axes agree: in number, and for the stored ones in extent.
func (b *builder) findGrid(source Source) bool {
	short := shortExtents(b.Spec, source.Nodes, source.ShortAxis)
	for i, n := range source.Nodes {
		u, ok := unroll(b.Spec, n, short, source.ShortAxis)
		if !ok || len(u.long) == 0 || !analysis.Storable(u.long) || n.Kind == flow.Define && !b.inOrder(u) {
			return false
		}
		if b.nodes, b.makers[n.Out] = append(b.nodes, u), i; !source.Internal[n.Out] {
			b.Pipeline.Axes = u.long
		}
	}
	grid := ir.Extents(b.Pipeline.Axes)
	return !slices.ContainsFunc(b.nodes, func(u *unrolled) bool {
		return len(u.long) != len(grid) || !source.Internal[u.Out] && !slices.Equal(ir.Extents(u.long), grid)
	})
}

// inOrder reports whether a Define's axes are in the order of its result's.
func (b *builder) inOrder(u *unrolled) bool {
	return slices.Equal(slices.DeleteFunc(slices.Clone(u.Subs), func(sub *ir.Expr) bool { return sub.IsInt(0) }), b.Vars(u.Axes))
}

// A step is a subscript that follows an axis of the grid.
type step struct {
	place, offset int
	edge          ir.Op
}

// stepsOf returns each subscript of a load as a step, with the place -1 if it is the same for all points. The steps must be in the grid's order.
func (b *builder) stepsOf(u *unrolled, load *ir.Expr) (steps []step, ok bool) {
	last := -1
	for dim, sub := range load.Args {
		if sub.OnHost() {
			steps = append(steps, step{place: -1})
			continue
		}
		if len(sub.Free) != 1 {
			return nil, false
		}
		place := slices.Index(ir.Indexes(u.long), sub.Free[0])
		offset, edge, ok := b.Neighbour(sub, sub.Free[0], load.Buffer.Shape[dim])
		if !ok || place <= last || max(offset, -offset) > maxOffset {
			return nil, false
		}
		steps, last = append(steps, step{place, offset, edge}), place
	}
	return steps, last == len(u.long)-1
}

// findDirections gives the axes their parts, and reports whether there are enough for all along which the nodes read neighbours.
func (b *builder) findDirections() bool {
	cols := len(b.Pipeline.Axes) - 1
	var slid, wrapped []int
	for _, u := range b.nodes {
		for _, load := range analysis.Loads(flow.Exprs(u.components)...) {
			steps, ok := b.stepsOf(u, load)
			_, computed := b.makers[load.Buffer]
			for dim, step := range steps {
				if ok && step.offset != 0 && step.place != cols {
					slid = append(slid, step.place)
				}
				if ok && step.edge == ir.OpWrap && (computed || b.Carried[load.Buffer] != nil) {
					wrapped = append(wrapped, step.place)
				}
				if step.edge != ir.OpInvalid {
					b.edges[bufferDim{load.Buffer, dim}] = step.edge
				}
			}
		}
	}
	slices.Sort(slid)
	switch slid = slices.Compact(slid); len(slid) {
	case 0:
		b.Places = [Directions]int{cols - 1, -1, cols}
	case 1:
		b.Places = [Directions]int{slid[0], -1, cols}
	case 2:
		b.Places = [Directions]int{slid[0], slid[1], cols}
	default:
		return false
	}
	for d, place := range b.Places {
		b.Wraps[d] = slices.Contains(wrapped, place)
		if b.Wraps[d] && slices.ContainsFunc(b.nodes, func(u *unrolled) bool { return u.long[place].Hi != b.Pipeline.Axes[place].Hi }) {
			return false
		}
	}
	return true
}

func (b *builder) output(at statement) *Output {
	u := b.nodes[at.node]
	out := &Output{Member: at.node, Interleaved: 1}
	if u.Kind == flow.Define {
		out.Interleaved = u.interleaved(b.Spec)
	}
	tapped := b.tapper(at)
	for _, source := range u.components {
		n := *source
		n.Rewrite(tapped)
		out.Components = append(out.Components, &n)
	}
	return out
}

// forwardOutputs has each output that is also a field read that, rather than compute it again.
func (b *builder) forwardOutputs() {
	for _, out := range b.Outputs {
		for i, n := range out.Components {
			if f := b.fields[component{statement{b.Passes - 1, out.Member}, i}]; f != nil {
				n.Value = b.tap(f, Offset{})
			}
		}
	}
}

// tapper returns what replaces the loads of a statement with taps, and the number of its pass with the right one.
func (b *builder) tapper(at statement) func(*ir.Expr) *ir.Expr {
	images := map[*ir.Expr]*ir.Expr{}
	u := b.nodes[at.node]
	for _, load := range analysis.Loads(flow.Exprs(u.components)...) {
		var image *ir.Expr
		if node, ok := b.makers[load.Buffer]; ok {
			image = b.readStage(u, load, statement{at.pass, node})
		} else if next := b.Carried[load.Buffer]; next != nil && at.pass > 0 {
			image = b.readStage(u, load, statement{at.pass - 1, b.makers[next]})
		} else {
			image = b.readMemory(u, load)
		}
		if image != nil {
			images[load] = image
		}
	}
	taps := b.Replacer(images)
	if b.First == nil {
		return taps.Rewrite
	}
	passes := b.Replacer(map[*ir.Expr]*ir.Expr{b.Spec.Pass(b.Repeat.Pass): b.Plus(b.First, at.pass)})
	return func(e *ir.Expr) *ir.Expr { return passes.Rewrite(taps.Rewrite(e)) }
}

// tap returns the variable for a field at an offset.
func (b *builder) tap(f *Field, at Offset) *ir.Expr {
	tap := Tap{f, at}
	if b.vars[tap] == nil {
		b.vars[tap] = b.NewVar(f.Name, f.Value.Type)
		b.Taps[b.vars[tap]] = tap
	}
	return b.Var(b.vars[tap])
}

// field returns a component of a Define as a field.
func (b *builder) field(c component) *Field {
	if b.stages[c.statement] == nil {
		u := b.nodes[c.node]
		stage, tapped := &Stage{Axes: u.long}, b.tapper(c.statement)
		for i, n := range u.components {
			f := &Field{Name: u.Variable, Value: tapped(n.Value), Stage: stage}
			stage.Fields, b.fields[component{c.statement, i}] = append(stage.Fields, f), f
		}
		b.stages[c.statement] = stage
	}
	return b.fields[c]
}
