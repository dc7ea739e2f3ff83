package gpu

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/pipeline"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/target"
)

// A patch is a schedule.Patch with its memory, and the runs of its apron that the invocation loads.
type patch struct {
	*schedule.Patch
	memory *kir.Memory
	width  int
	runs   []*apronRun
}

type apronRun struct {
	spot
	// carried has the run in each plane that is loaded before its step, and fresh in those that the step loads.
	carried []lower.Cells
	fresh   [][]*ir.Expr
}

// planes returns the run's values from the patch's first plane on.
func (r *apronRun) planes() (planes [][]*ir.Expr) {
	for _, cells := range r.carried {
		var values []*ir.Expr
		for _, cell := range cells {
			values = append(values, cell.Value)
		}
		planes = append(planes, values)
	}
	return append(planes, r.fresh...)
}

// openPatches has the steps share their memory, since a workgroup takes only one of them.
func (m *marcher) openPatches() {
	for _, room := range m.PatchRooms() {
		m.patchMemory = append(m.patchMemory, m.Shared("patch", room.Type, m.Int(int64(room.Elements))))
	}
}

// placePatches deals the runs of the aprons out to the invocations.
func (w *walk) placePatches() {
	taken := map[*kir.Memory]bool{}
	for _, p := range w.Patches {
		memory := w.patchMemory[slices.IndexFunc(w.patchMemory, func(m *kir.Memory) bool { return !taken[m] && m.Type == p.Field.Value.Type })]
		apron := w.ApronOf(p)
		placed := patch{Patch: p, memory: memory, width: apron.Run}
		for turn := range w.Turns(apron) {
			run := &apronRun{spot: w.apronSpot(apron, w.Plus(w.invocation, turn*w.Teams*w.Lanes))}
			for range p.Lead - p.Plane {
				var cells lower.Cells
				for range apron.Run {
					cells = append(cells, w.Cell(p.Field.Name, w.Zero(p.Field.Value.Type)))
				}
				run.carried = append(run.carried, cells)
			}
			w.from(run.spot, func() { w.findLoadPlaces(p.Field, pipeline.Offset{}, pipeline.Rows, pipeline.Cols) })
			placed.runs = append(placed.runs, run)
		}
		w.patches, taken[memory] = append(w.patches, placed), true
	}
}

// apronSpot returns where the n'th run of an apron is.
func (w *walk) apronSpot(apron schedule.Apron, n *ir.Expr) spot {
	// pastTile has a position that is not negative count from the tile's end.
	pastTile := func(position *ir.Expr, tile int) *ir.Expr {
		return w.Select(w.Less(position, w.Int(0)), position, w.Plus(position, tile))
	}
	in := func(r schedule.Rectangle, n *ir.Expr) (row, run *ir.Expr) {
		runs := w.Int(int64(max(r.Runs, 1)))
		return w.Plus(w.Quo(n, runs), r.Row), w.Plus(w.Rest(n, runs), r.Run)
	}
	rows, cols, ends := pipeline.Rows, pipeline.Cols, apron.Ends.Size()
	height, width := w.Teams*w.Block[rows], w.Lanes*w.Block[cols]/apron.Run
	endRow, endRun := in(apron.Ends, n)
	sideRow, sideRun := in(apron.Sides, w.Max(w.Plus(n, -ends), w.Int(0)))
	atEnd := w.Less(n, w.Int(int64(ends)))
	s := spot{aligned: apron.Run, active: w.Less(n, w.Int(int64(ends+apron.Sides.Size())))}
	within := func(name string, position *ir.Expr, lo, count int) *ir.Expr {
		return w.Plus(w.named(name, w.Between(w.Plus(position, -lo), 0, count-1)), lo)
	}
	s.within[rows] = within("row", w.Select(atEnd, pastTile(endRow, height), sideRow), apron.Ends.Row, height+apron.Ends.Rows)
	s.within[cols] = w.Times(within("run", w.Select(atEnd, endRun, pastTile(sideRun, width)), apron.Sides.Run, width+apron.Sides.Runs), apron.Run)
	for d := rows; d <= cols; d++ {
		s.origin[d] = w.Add(w.corner[d], s.within[d])
	}
	return s
}

// from calls body as if the invocation's block were at another row and column.
func (w *walk) from(other spot, body func()) {
	own := w.spot
	other.origin[pipeline.Planes] = own.origin[pipeline.Planes]
	w.spot = other
	body()
	w.spot = own
}

// loadAprons loads the step's new planes of the aprons.
func (w *walk) loadAprons() {
	for _, p := range w.patches {
		for _, run := range p.runs {
			run.fresh = make([][]*ir.Expr, w.Block[pipeline.Planes])
			w.from(run.spot, func() {
				for plane := range run.fresh {
					for col := range p.width {
						run.fresh[plane] = append(run.fresh[plane], w.load(pipeline.Tap{Field: p.Field, At: pipeline.Offset{p.Lead + plane, 0, col}}))
					}
				}
			})
		}
	}
}

// shiftAprons carries their later planes to the next step.
func (w *walk) shiftAprons() {
	for _, p := range w.patches {
		for _, run := range p.runs {
			for plane, values := range run.planes()[w.Block[pipeline.Planes]:] {
				for col, value := range values {
					run.carried[plane][col].Value = value
				}
			}
		}
	}
}

// patchPlace returns where a patch has the point at an offset from a spot and from its first plane.
func (w *walk) patchPlace(p patch, s spot, at pipeline.Offset) *ir.Expr {
	rows, cols := pipeline.Rows, pipeline.Cols
	row := w.Plus(s.within[rows], at[pipeline.Planes]*w.Extent(p.Patch, rows)+p.Before[rows]+at[rows])
	return w.Add(w.Times(row, w.Extent(p.Patch, cols)), w.Plus(s.within[cols], p.Before[cols]+at[cols]))
}

// fillPatches writes the blocks and the aprons.
func (w *walk) fillPatches() {
	for _, p := range w.patches {
		var writes []lower.Write
		for _, at := range w.points(0) {
			value := w.value(pipeline.Tap{Field: p.Field, At: at.Plus(pipeline.Offset{p.Plane})})
			writes = append(writes, lower.Write{Index: w.patchPlace(p, w.spot, at), Value: value, If: w.Bool(true)})
		}
		for _, run := range p.runs {
			for plane, values := range run.planes()[:w.Block[pipeline.Planes]] {
				for col, value := range values {
					writes = append(writes, lower.Write{Index: w.patchPlace(p, run.spot, pipeline.Offset{plane, 0, col}), Value: value, If: run.active})
				}
			}
		}
		w.Store(p.memory, writes)
	}
}

// readPatches gives new values to the columns that a stage is the first to read.
func (w *walk) readPatches(stage int) {
	for _, p := range w.patches {
		width, runs := 1, map[*ir.Expr][]*ir.Expr{}
		if w.Block[pipeline.Cols] == target.Vector && p.memory.Type.Size() == 4 {
			width = target.Vector
		}
		for _, c := range w.Columns {
			if c.Field != p.Field || c.Source != schedule.Patched || c.Reader != stage {
				continue
			}
			w.eachNew(c, func(tap pipeline.Tap) {
				within := c.Col & (width - 1)
				place := w.patchPlace(p, w.spot, tap.At.Plus(pipeline.Offset{-p.Plane, 0, -within}))
				if runs[place] == nil {
					runs[place] = w.Read(p.memory, place, width)
				}
				w.fresh[tap] = runs[place][within]
			})
		}
	}
}
