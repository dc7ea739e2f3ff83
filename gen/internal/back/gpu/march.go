package gpu

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/pipeline"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/runtime/plan"
)

// A marcher writes a pipeline's tiles.
type marcher struct {
	*nestEmitter
	schedule.March
	mailboxes map[schedule.Mailbox]*kir.Memory
	// gathering has the shared array of each output that passes through one.
	gathering   []*kir.Memory
	patchMemory []*kir.Memory
	marchTile
}

// march has each workgroup walk along the planes of a tile.
func (p *nestEmitter) march(t schedule.March) tiling {
	m := &marcher{nestEmitter: p, March: t}
	m.openMailboxes()
	m.openGathering()
	m.openPatches()
	counts := m.countTiles()
	return tiling{p.Product(counts...), func(tile *ir.Expr) {
		at := p.Unflatten(tile, counts)
		if m.Inland {
			batch := len(counts) - int(pipeline.Directions)
			planes, cols := counts[batch+int(pipeline.Planes)], counts[batch+int(pipeline.Cols)]
			at[batch+int(pipeline.Planes)], at[batch+int(pipeline.Cols)] = m.edgesFirst(p.Rest(tile, p.Product(planes, cols)), planes, cols)
		}
		m.locateTile(at)
		m.walkFrom(0)
	}}
}

// walkFrom takes the step, of those from the n'th on, that does the dispatch's passes.
func (m *marcher) walkFrom(n int) {
	step, inland := m.Steps[n], m.Bool(false)
	if n == 0 && m.Inland {
		inland = m.isInland(step)
	}
	walk := func() { m.IfElse(inland, func() { m.walk(step, true) }, func() { m.walk(step, false) }) }
	if n == len(m.Steps)-1 {
		walk()
		return
	}
	tile := m.Nest.TimeTile
	m.IfElse(m.Eq(m.Resolve(tile.Passes), m.Int(int64(tile.Depths[n].Passes))), walk, func() { m.walkFrom(n + 1) })
}

// A walk is the march of one pipeline over a tile.
type walk struct {
	*marcher
	*schedule.Step
	// carried has the registers of each column, and fresh the new values that the step has so far.
	carried map[*schedule.Column]lower.Cells
	fresh   map[pipeline.Tap]*ir.Expr
	// posted has where the last round has put each value that it sent.
	posted  map[pipeline.Tap]posting
	patches []patch
}

func (m *marcher) walk(step *schedule.Step, inland bool) {
	w := &walk{marcher: m, Step: step, carried: map[*schedule.Column]lower.Cells{}}
	m.places, m.inland = map[placeKey]lower.Point{}, inland
	w.findPlaces(pipeline.Rows, pipeline.Cols)
	w.placePatches()
	for _, c := range step.Columns {
		for range c.Hi - c.Lo {
			w.carried[c] = append(w.carried[c], m.Cell(c.Field.Name, m.Zero(c.Field.Value.Type)))
		}
	}
	planes := m.Block[pipeline.Planes]
	steps := m.Plus(m.CeilQuo(m.Sub(m.end, m.top), m.Int(int64(planes))), step.Warm/planes)
	if step.Places[pipeline.Planes] < 0 {
		steps = m.Int(1)
	}
	span := lower.Span{Lo: m.Int(0), Hi: steps, Step: m.Int(1), Most: (m.Target.Most(m.length) + step.Warm) / planes, Unroll: kir.Rolled}
	m.For("step", span, func(n *ir.Expr) {
		m.origin[pipeline.Planes] = m.Add(m.Plus(m.top, -step.Warm), m.Times(n, planes))
		w.findPlaces(pipeline.Planes)
		w.advance(m.Less(m.Int(int64(step.Warm/planes-1)), n))
	})
	for _, cells := range w.carried {
		m.Drop(cells...)
	}
	for _, p := range w.patches {
		for _, run := range p.runs {
			m.Drop(slices.Concat(run.carried...)...)
		}
	}
}

// advance emits a step, which has outputs if warm holds.
func (w *walk) advance(warm *ir.Expr) {
	w.fresh = map[pipeline.Tap]*ir.Expr{}
	// Loads come first, so that they are in flight across the barriers. Those that only outputs read can else wait for warm.
	for _, c := range w.Columns {
		if c.Source == schedule.Loaded && (c.Lo < c.Hi || c.Reader < len(w.Stages) || len(w.Rounds)+len(w.Patches) > 0) {
			w.eachNew(c, func(tap pipeline.Tap) { w.fresh[tap] = w.load(tap) })
		}
	}
	w.loadAprons()
	w.startSharing()
	for i, stage := range w.Stages {
		w.exchange(i)
		w.compute(stage, w.Leads[i])
	}
	w.exchange(len(w.Stages))
	w.If(warm, w.output)
	if flush := w.flusher(w.members); flush != nil {
		flush()
	}
	w.shiftAprons()
	for _, c := range w.Columns {
		for i, cell := range w.carried[c] {
			cell.Value = w.value(c.Tap(c.Lo + i + w.Block[pipeline.Planes]))
		}
	}
}

func (w *walk) eachNew(c *schedule.Column, visit func(pipeline.Tap)) {
	for plane := range w.Block[pipeline.Planes] {
		visit(c.Tap(c.Hi + plane))
	}
}

// value returns a field at an offset from the block.
func (w *walk) value(tap pipeline.Tap) *ir.Expr {
	if c, plane := w.Column(tap), tap.At[pipeline.Planes]; plane < c.Hi {
		return w.carried[c][plane-c.Lo].Value
	} else if value := w.fresh[tap]; value != nil {
		return value
	}
	return w.load(tap)
}

// load reads a field from memory.
func (w *walk) load(tap pipeline.Tap) *ir.Expr {
	load := tap.Field.Value
	subs := w.ResolveAll(load.Args)
	for dim, sub := range load.Args {
		if place, edge := w.PlaceOf(sub); place >= 0 {
			subs[dim] = w.coordinate(place, tap.At, edge, load.Buffer.Shape[dim], tap.Field).Index
		}
	}
	return w.Eval(w.Load(load.Buffer, subs...)).X
}

// points returns the offsets of the block's points from a plane on, in the order of memory.
func (w *walk) points(lead int) (points []pipeline.Offset) {
	for plane := range w.Block[pipeline.Planes] {
		for row := range w.Block[pipeline.Rows] {
			for col := range w.Block[pipeline.Cols] {
				points = append(points, pipeline.Offset{lead + plane, row, col})
			}
		}
	}
	return points
}

// fills returns the values of taps for a reader at a point.
func (w *walk) fills(taps []*ir.Var, at pipeline.Offset) (values []*ir.Expr) {
	for _, v := range taps {
		values = append(values, w.value(pipeline.Tap{Field: w.Taps[v].Field, At: at.Plus(w.Taps[v].At)}))
	}
	return values
}

// compute gives a stage's fields their new values.
func (w *walk) compute(stage *pipeline.Stage, lead int) {
	values, points := w.ResolveAll(stage.Values()), w.points(lead)
	taps := w.TapsIn(values)
	vars := slices.Concat(ir.Indexes(stage.Axes), taps, []*ir.Var{w.NearEdge})
	var results lower.Cells
	for range points {
		for _, f := range stage.Fields {
			results = append(results, w.Cell(f.Name, w.Zero(f.Value.Type)))
		}
	}
	w.byNearness(values, stage.Axes, lead, func(near *ir.Expr) {
		for n, at := range points {
			coords, _ := w.stagePoint(stage, at)
			subst := w.Subst(vars, slices.Concat(coords, w.fills(taps, at), []*ir.Expr{near}))
			for i, f := range stage.Fields {
				results[n*len(stage.Fields)+i].Value = w.Name(f.Name, w.Eval(subst.Apply(values[i])))
			}
		}
	})
	w.Drop(results...)
	for n, at := range points {
		for i, f := range stage.Fields {
			w.fresh[pipeline.Tap{Field: f, At: at}] = w.zeroed(f, at, results[n*len(stage.Fields)+i].Value)
		}
	}
}

// zeroed returns a value of a stage's field, or 0 where its readers must see that.
func (w *walk) zeroed(f *pipeline.Field, at pipeline.Offset, value *ir.Expr) *ir.Expr {
	_, inside := w.stagePoint(f.Stage, at)
	// Each column of a ragged block has its own test. As bools, those of all its planes would not fit in their registers.
	masked := value.Type.Size() == 4 && w.Run < w.Block[pipeline.Cols] && w.Places[pipeline.Rows] < 0
	kept, masks := w.Bool(true), []*ir.Expr{}
	for d := range pipeline.Directions {
		switch {
		case !f.Zeroed[d] || inside[d].IsBool(true):
		case masked && !w.Wraps[d]:
			masks = append(masks, w.mask(d, at[d], f.Stage.Axes[w.Places[d]].Hi))
		default:
			kept = w.And(kept, inside[d])
		}
	}
	if len(masks) > 0 {
		bits := w.Bitcast(plan.I32, value)
		for _, mask := range masks {
			bits = w.Table.Apply(ir.OpAnd, bits, mask)
		}
		value = w.Bitcast(value.Type, bits)
	}
	return w.Name(f.Name, lower.Value{X: w.Select(kept, value, w.Zero(value.Type))})
}

// byNearness emits body for the blocks near an edge and for the others, if exprs tell them apart.
func (w *walk) byNearness(exprs []*ir.Expr, axes []ir.Range, lead int, body func(near *ir.Expr)) {
	near := w.Bool(false)
	if slices.ContainsFunc(exprs, func(e *ir.Expr) bool { return e.Uses(w.NearEdge) }) {
		for d, reach := range w.EdgeReach {
			if first := w.Plus(w.origin[d], pipeline.Offset{lead}[d]); reach > 0 && !w.clearOf(pipeline.Direction(d), w.Resolve(axes[w.Places[d]].Hi)) {
				last := w.Plus(first, w.Block[d]-1)
				near = w.Or(near, w.Or(w.Less(first, w.Int(int64(reach))), w.Not(w.Less(w.Plus(last, reach), w.Resolve(axes[w.Places[d]].Hi)))))
			}
		}
	}
	w.IfElse(near, func() { body(w.Bool(true)) }, func() { body(w.Bool(false)) })
}

// output evaluates the outputs at the block's points, and stores or collects those in the tile's core.
func (w *walk) output() {
	var nodes []*flow.Node
	for _, out := range w.Outputs {
		for _, source := range out.Components {
			n := *source
			n.Rewrite(func(e *ir.Expr) *ir.Expr { return w.Resolve(w.At(n.Axes, w.Vars(w.axes)).Apply(e)) })
			nodes = append(nodes, &n)
		}
	}
	exprs := flow.Exprs(nodes)
	taps := w.TapsIn(exprs)
	vars := slices.Concat(ir.Indexes(w.axes), taps, []*ir.Var{w.NearEdge})
	w.byNearness(exprs, w.axes, 0, func(near *ir.Expr) {
		var instances []lower.Instance
		for _, at := range w.points(0) {
			coords, valid := w.outputPoint(at)
			instances = append(instances, lower.Instance{At: w.Subst(vars, slices.Concat(coords, w.fills(taps, at), []*ir.Expr{near})).Apply, Valid: valid})
		}
		results := w.Evaluate(nodes, instances...)
		for i, out := range w.Outputs {
			w.deliver(i, results[:len(out.Components)], instances)
			results = results[len(out.Components):]
		}
	})
	w.storeGathered()
}

// deliver hands on an output's results, which come by component and then by instance.
func (w *walk) deliver(output int, results [][]lower.Result, instances []lower.Instance) {
	out := w.Outputs[output]
	member := w.members[out.Member]
	for n, instance := range instances {
		var fault *ir.Expr
		for _, component := range results {
			fault = w.Lowest(fault, w.FaultOf(component[n]))
		}
		w.Report(fault, instance.Valid)
	}
	if w.Gathered[output] {
		w.gather(output, results)
		return
	}
	for first := 0; first < len(instances); first += w.Run {
		var run []lower.Result
		for together := range slices.Chunk(results, out.Interleaved) {
			for n := first; n < first+w.Run; n++ {
				for _, component := range together {
					run = append(run, component[n])
				}
			}
		}
		w.If(instances[first].Valid, func() { w.write(member, run) })
	}
}
