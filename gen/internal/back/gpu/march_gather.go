package gpu

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/pipeline"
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

// storeGathered has each team store the core of its strips.
func (w *walk) storeGathered() {
	if !slices.Contains(w.Gathered, true) {
		return
	}
	w.Barrier()
	for output, out := range w.Outputs {
		strip := 0
		for together := range slices.Chunk(out.Components, out.Interleaved) {
			for _, at := range w.points(0) {
				if w.Gathered[output] && at[pipeline.Cols] == 0 {
					w.storeStrip(output, strip, together[0], at)
					strip++
				}
			}
		}
	}
}

// storeStrip stores the strip that starts with a component, at a row of the block.
func (w *walk) storeStrip(output, strip int, component *flow.Node, at pipeline.Offset) {
	out, cols := w.Outputs[output], pipeline.Cols
	valid, coords := w.inCore(pipeline.Rows, at[pipeline.Rows]), make([]*ir.Expr, len(w.axes))
	for place, axis := range w.axes[:len(w.axes)-1] {
		point := w.coordinate(place, at, ir.OpInvalid, axis.Hi, nil)
		coords[place], valid = point.Index, w.And(valid, point.Valid)
	}
	coords[len(coords)-1] = w.left
	memory, length := w.Memory(component.Out, true), w.Block[cols]*out.Interleaved
	w.If(valid, func() {
		start := w.named("start", w.Address(component.Out, w.At(component.Axes, coords).All(component.Subs)))
		count := w.Times(w.core(cols), out.Interleaved)
		if !w.inland {
			count = w.named("count", w.Times(w.Min(w.core(cols), w.Sub(w.extent(cols), w.left)), out.Interleaved))
		}
		skipped := w.Plus(w.Times(w.Sub(w.invocation, w.lane), length), w.Before[cols]*out.Interleaved)
		get := func(element *ir.Expr, offset int) *ir.Expr {
			return w.Get(w.gathering[output], w.stripPlace(out, strip, w.Plus(w.named("element", w.Add(skipped, element)), offset)))
		}
		if size := memory.Type.Size(); size < 4 || size == 4 && length%target.Vector == 0 {
			w.storePeeled(memory, start, count, length, get)
			return
		}
		for k := range length {
			element := w.Add(w.Times(w.lanes(), k), w.lane)
			w.If(w.Less(element, count), func() { w.Put(memory, w.Add(start, element), get(element, 0)) })
		}
	})
}

// storePeeled stores count elements from start on, up to length for each lane: whole vectors, and the few at each end alone.
func (w *walk) storePeeled(memory *kir.Memory, start, count *ir.Expr, length int, get func(element *ir.Expr, offset int) *ir.Expr) {
	vector := w.Int(target.Vector)
	firstRun := w.named("run", w.CeilQuo(start, vector))
	head := w.named("head", w.Min(w.Sub(w.Times(firstRun, target.Vector), start), count))
	runs := w.Quo(w.named("rest", w.Sub(count, head)), vector)
	for k := range (length + target.Vector - 1) / target.Vector {
		run := w.Add(w.Times(w.lanes(), k), w.lane)
		w.If(w.Less(run, runs), func() {
			var writes []lower.Write
			for c := range target.Vector {
				index := w.Plus(w.Times(w.Add(firstRun, run), target.Vector), c)
				writes = append(writes, lower.Write{Index: index, Value: get(w.Add(head, w.Times(run, target.Vector)), c), If: w.Bool(true)})
			}
			w.Store(memory, writes)
		})
	}
	// The first lanes take the head, and the next ones the tail.
	w.If(w.Less(w.lane, w.Int(2*(target.Vector-1))), func() {
		element := w.Select(w.Less(w.lane, head), w.lane, w.Add(w.lane, w.Times(runs, target.Vector)))
		w.If(w.Less(element, count), func() {
			w.Emit(&kir.Store{To: memory, Index: w.Add(start, element), Values: []*ir.Expr{get(element, 0)}, Own: true})
		})
	})
}
