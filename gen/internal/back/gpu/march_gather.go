package gpu

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/pipeline"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/target"
)

// A gathered output passes through shared memory as strips. A strip is the elements that lie together
// in memory for one row of a block, and those of a team's lanes follow each other as they do there.

func (m *marcher) openGathering() {
	m.gathering = make([]*kir.Memory, len(m.Gathered))
	for i, out := range m.grid().Outputs {
		if n := out.Components[0]; m.Gathered[i] {
			elements := m.Times(m.size, m.Block[0]*m.Block[1]*m.Block[2]*len(out.Components))
			m.gathering[i] = m.Shared(n.Out.Name, n.Value.Type, elements)
		}
	}
}

// stripPlace returns where an element of a strip is in shared memory, counting from the workgroup's first.
func (m *marcher) stripPlace(out *pipeline.Output, strip int, element *ir.Expr) *ir.Expr {
	return m.Add(m.Times(m.size, strip*m.Block[pipeline.Cols]*out.Interleaved), element)
}

// gather puts an output's results in shared memory.
func (w *walk) gather(output int, results [][]lower.Result) {
	out, cols, strip := w.Outputs[output], w.Block[pipeline.Cols], 0
	for together := range slices.Chunk(results, out.Interleaved) {
		for first := 0; first < len(together[0]); first, strip = first+cols, strip+1 {
			for i := range cols * out.Interleaved {
				element := w.Plus(w.Times(w.invocation, cols*out.Interleaved), i)
				w.Put(w.gathering[output], w.stripPlace(out, strip, element), together[i%out.Interleaved][first+i/out.Interleaved].Value)
			}
		}
	}
}

// A strip's core is count elements of memory from start on, and lies in shared memory from place on. It is empty outside the grid.
type stripCore struct{ start, count, place *ir.Expr }

// storeGathered has each team store the cores of its strips.
func (w *walk) storeGathered() {
	if !slices.Contains(w.Gathered, true) {
		return
	}
	w.Barrier()
	for output, out := range w.Outputs {
		if !w.Gathered[output] {
			continue
		}
		var cores []stripCore
		from, to, length := w.gathering[output], w.Memory(out.Components[0].Out, true), w.Block[pipeline.Cols]*out.Interleaved
		peeled := to.Type.Size() < 4 || to.Type.Size() == 4 && length%target.Vector == 0
		for together := range slices.Chunk(out.Components, out.Interleaved) {
			for _, at := range w.points(0) {
				if at[pipeline.Cols] != 0 {
					continue
				}
				core := w.coreOf(out, len(cores), together[0], at)
				if cores = append(cores, core); peeled {
					w.storeRuns(from, to, core, length)
				} else {
					w.storeElements(from, to, core, length)
				}
			}
		}
		if peeled {
			w.storeEnds(from, to, cores)
		}
	}
}

// coreOf returns that of the strip that starts with a component, at a row of the block.
func (w *walk) coreOf(out *pipeline.Output, strip int, component *flow.Node, at pipeline.Offset) stripCore {
	cols := pipeline.Cols
	valid, coords := w.inCore(pipeline.Rows, at[pipeline.Rows]), make([]*ir.Expr, len(w.axes))
	for place, axis := range w.axes[:len(w.axes)-1] {
		point := w.coordinate(place, at, ir.OpInvalid, axis.Hi, nil)
		coords[place], valid = point.Index, w.And(valid, point.Valid)
	}
	coords[len(coords)-1] = w.left
	start, count := w.Address(component.Out, w.At(component.Axes, coords).All(component.Subs)), w.core(cols)
	if !w.inland {
		count = w.Min(count, w.Sub(w.extent(cols), w.left))
	}
	skipped := w.Plus(w.Times(w.Sub(w.invocation, w.lane), w.Block[cols]), w.Before[cols])
	return stripCore{
		start: w.named("start", w.Select(valid, start, w.Int(0))),
		count: w.named("count", w.Select(valid, w.Times(count, out.Interleaved), w.Int(0))),
		place: w.stripPlace(out, strip, w.Times(skipped, out.Interleaved)),
	}
}

// storeElements stores up to length elements of a core for each lane.
func (w *walk) storeElements(from, to *kir.Memory, c stripCore, length int) {
	for k := range length {
		element := w.Add(w.Times(w.lanes(), k), w.lane)
		w.If(w.Less(element, c.count), func() { w.Put(to, w.Add(c.start, element), w.Get(from, w.named("place", w.Add(c.place, element)))) })
	}
}

// peel returns the first whole vector of memory in a core, the elements before that, and the number of whole vectors.
func (w *walk) peel(c stripCore) (first, head, runs *ir.Expr) {
	vector := w.Int(target.Vector)
	gap := w.Ranged("gap", w.Table.Apply(ir.OpAnd, w.Table.Apply(ir.OpNeg, c.start), w.Int(target.Vector-1)), w.Int(0), vector, w.Bool(true))
	if w.MultipleOf(c.start, target.Vector) {
		gap = w.Int(0)
	}
	head = w.named("head", w.Min(gap, c.count))
	return w.named("run", w.Quo(w.named("aligned", w.Add(c.start, head)), vector)), head, w.Quo(w.named("rest", w.Sub(c.count, head)), vector)
}

// storeRuns stores the whole vectors of a core, which has up to length elements for each lane.
func (w *walk) storeRuns(from, to *kir.Memory, c stripCore, length int) {
	first, head, runs := w.peel(c)
	for k := range (length + target.Vector - 1) / target.Vector {
		run := w.Add(w.Times(w.lanes(), k), w.lane)
		w.If(w.Less(run, runs), func() {
			var writes []lower.Write
			place := w.named("place", w.Add(c.place, w.Add(head, w.Times(run, target.Vector))))
			for i := range target.Vector {
				index := w.Plus(w.Times(w.Add(first, run), target.Vector), i)
				writes = append(writes, lower.Write{Index: index, Value: w.Get(from, w.Plus(place, i)), If: w.Bool(true)})
			}
			w.Store(to, writes)
		})
	}
}

// storeEnds stores the elements before and after the whole vectors. Each core takes a few lanes, so that several need only one store.
func (w *walk) storeEnds(from, to *kir.Memory, cores []stripCore) {
	const coreLanes = 2 * target.Vector
	// A narrow grid may leave a lone team fewer lanes.
	lanes := w.Lanes
	if w.Teams == 1 {
		lanes = schedule.LeastLanes
	}
	which, end := w.Quo(w.lane, w.Int(coreLanes)), w.Rest(w.lane, w.Int(coreLanes))
	for together := range slices.Chunk(cores, lanes/coreLanes) {
		w.If(w.Less(w.lane, w.Int(int64(coreLanes*len(together)))), func() {
			c := together[0]
			for n, other := range together[1:] {
				mine := w.Eq(which, w.Int(int64(n+1)))
				c = stripCore{w.Select(mine, other.start, c.start), w.Select(mine, other.count, c.count), w.Select(mine, other.place, c.place)}
			}
			c = stripCore{w.named("start", c.start), w.named("count", c.count), w.named("place", c.place)}
			_, head, runs := w.peel(c)
			element := w.named("element", w.Select(w.Less(end, head), end, w.Add(end, w.Times(runs, target.Vector))))
			w.If(w.Less(element, c.count), func() {
				w.Emit(&kir.Store{To: to, Index: w.Add(c.start, element), Values: []*ir.Expr{w.Get(from, w.Add(c.place, element))}, Own: true})
			})
		})
	}
}
