package gpu

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/pipeline"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
)

// A marchTile is where a workgroup and its invocations are on a pipeline's grid. Positions may be outside that.
type marchTile struct {
	// batch has the coordinates along the axes that are no direction.
	batch []*ir.Expr
	// length is the planes of a whole march.
	length *ir.Expr
	// top and end are the tile's planes, and left is the first column of its core.
	top, end, left *ir.Expr
	// lane is the invocation's place along the columns.
	lane *ir.Expr
	// corner is the position of the tile's first row and column.
	corner [pipeline.Directions]*ir.Expr
	// spot is that of the invocation's block.
	spot
	places map[placeKey]lower.Point
	// inland says that all positions are inside the grid.
	inland bool
}

// A spot is a position on the grid, and within the tile. Nothing is loaded there unless active holds.
type spot struct {
	origin, within [pipeline.Directions]*ir.Expr
	active         *ir.Expr
	// aligned divides its column, and is at most the march's Run.
	aligned int
}

// A placeKey is a position as an offset from an origin, how it becomes a coordinate, and a condition on using it.
type placeKey struct {
	d                      pipeline.Direction
	offset                 int
	edge                   ir.Op
	origin, extent, wanted *ir.Expr
}

func (m *marcher) grid() *pipeline.Pipeline { return m.Nest.Pipeline }

// extent returns the grid's along a direction, which is 1 if it has none.
func (m *marcher) extent(d pipeline.Direction) *ir.Expr {
	if place := m.grid().Places[d]; place >= 0 {
		return m.axes[place].Hi
	}
	return m.Int(1)
}

// lanes returns the number of invocations along the columns.
func (m *marcher) lanes() *ir.Expr {
	if m.Teams == 1 {
		return m.size
	}
	return m.Across
}

// core returns the number of a tile's points, along a direction, at which it has outputs.
func (m *marcher) core(d pipeline.Direction) *ir.Expr {
	switch rim := m.Before[d] + m.After[d]; d {
	case pipeline.Rows:
		return m.Int(int64(m.Teams*m.Block[d] - rim))
	case pipeline.Cols:
		return m.Times(m.Constant("core", m.Plus(m.lanes(), -rim/m.Block[d])), m.Block[d])
	}
	return m.length
}

// countTiles returns their number along the axes that are no direction, and then along each direction.
func (m *marcher) countTiles() (counts []*ir.Expr) {
	for place, axis := range m.axes {
		if !slices.Contains(m.grid().Places[:], place) {
			counts = append(counts, axis.Hi)
		}
	}
	along := func(d pipeline.Direction) *ir.Expr {
		return m.Resolve(m.Target.Derive("tiles", m.CeilQuo(m.extent(d), m.core(d))))
	}
	rows, cols := along(pipeline.Rows), along(pipeline.Cols)
	m.length = m.Resolve(m.Length(m.Target.Spec, m.Product(append(counts, rows, cols)...), m.extent(pipeline.Planes)))
	return append(counts, along(pipeline.Planes), rows, cols)
}

func (m *marcher) locateTile(at []*ir.Expr) {
	m.batch = make([]*ir.Expr, len(m.axes))
	for place := range m.axes {
		if !slices.Contains(m.grid().Places[:], place) {
			m.batch[place], at = at[0], at[1:]
		}
	}
	always, planes, length := m.Bool(true), m.extent(pipeline.Planes), m.core(pipeline.Planes)
	m.top = m.Ranged("top", m.Mul(at[pipeline.Planes], length), m.Int(0), planes, always)
	m.end = m.Ranged("end", m.Add(m.top, m.Min(length, m.Sub(planes, m.top))), m.Plus(m.top, 1), m.Plus(planes, 1), always)
	m.lane, m.left = m.Rest(m.invocation, m.lanes()), m.Mul(at[pipeline.Cols], m.core(pipeline.Cols))
	m.within[pipeline.Rows] = m.Times(m.Quo(m.invocation, m.lanes()), m.Block[pipeline.Rows])
	m.within[pipeline.Cols] = m.Times(m.lane, m.Block[pipeline.Cols])
	for d := pipeline.Rows; d <= pipeline.Cols; d++ {
		m.corner[d] = m.Plus(m.Mul(at[d], m.core(d)), -m.Before[d])
	}
	// A name keeps its sum from being multiplied out in every address.
	unit, rows := m.Block[pipeline.Cols], pipeline.Rows
	runs := m.Add(m.Mul(at[pipeline.Cols], m.Quo(m.core(pipeline.Cols), m.Int(int64(unit)))), m.lane)
	m.origin[pipeline.Cols] = m.Plus(m.Times(m.named("run", runs), unit), -m.Before[pipeline.Cols])
	m.origin[rows] = m.Plus(m.named("row", m.Add(m.Mul(at[rows], m.core(rows)), m.within[rows])), -m.Before[rows])
	m.active, m.aligned = always, m.Run
}

// named names a position that is not negative.
func (m *marcher) named(name string, position *ir.Expr) *ir.Expr {
	return m.Ranged(name, position, m.Int(0), m.Int(min(int64(m.Greatest(position))+1, 1<<31-1)), m.Bool(true))
}

// edgesFirst returns the n'th of a grid's tiles along the planes and the columns, in an order that starts with those at its edges.
// They take the longest, and the last of them would else leave most of the GPU idle.
func (m *marcher) edgesFirst(n, planes, cols *ir.Expr) (plane, col *ir.Expr) {
	at := m.Unflatten(n, []*ir.Expr{cols, planes})
	// The last comes before the first.
	turned := func(name string, at, count *ir.Expr) *ir.Expr {
		return m.Ranged(name, m.Plus(m.Select(m.Less(m.Int(0), at), at, count), -1), m.Int(0), count, m.Bool(true))
	}
	return turned("march", at[1], planes), turned("strip", at[0], cols)
}

// isInland returns whether all that a step has in hand, and its neighbours under an edge, lie inside a grid that has no rows.
func (m *marcher) isInland(step *schedule.Step) *ir.Expr {
	planes, cols, span := pipeline.Planes, pipeline.Cols, step.Span()
	clear := func(d pipeline.Direction, first, last *ir.Expr) *ir.Expr {
		reach := step.EdgeReach[d]
		return m.And(m.Not(m.Less(first, m.Int(int64(reach-span.Lo[d])))), m.Less(last, m.Plus(m.extent(d), -span.Hi[d]-reach)))
	}
	lastLane := m.Add(m.corner[cols], m.Times(m.Plus(m.lanes(), -1), m.Block[cols]))
	return m.And(clear(planes, m.Plus(m.top, -step.Warm), m.Plus(m.end, -1)), clear(cols, m.corner[cols], lastLane))
}

// clearOf reports whether all positions along a direction are known to be inside an extent.
func (m *marcher) clearOf(d pipeline.Direction, extent *ir.Expr) bool {
	return m.inland && extent == m.extent(d)
}

// mask returns all ones if an offset from the block is inside an extent, and else 0.
// A driver would turn a selection of those back into a bool.
func (m *marcher) mask(d pipeline.Direction, offset int, extent *ir.Expr) *ir.Expr {
	position := m.Plus(m.origin[d], offset)
	below, above := m.Table.Apply(ir.OpSub, position, m.Resolve(extent)), m.Table.Apply(ir.OpXor, position, m.Int(-1))
	return m.Table.Apply(ir.OpShr, m.Table.Apply(ir.OpAnd, below, above), m.Int(31))
}

// inCore returns whether an offset from the block is in the tile's core, along the rows or the columns.
func (m *marcher) inCore(d pipeline.Direction, offset int) *ir.Expr {
	if m.Before[d]+m.After[d] == 0 {
		return m.Bool(true)
	}
	return m.Inside(m.Plus(m.within[d], offset-m.Before[d]), m.core(d))
}

// wanted returns a condition without which nothing needs a field's value, so that it need not be loaded.
func (m *marcher) wanted(f *pipeline.Field, d pipeline.Direction, offset int) *ir.Expr {
	switch lo, hi := f.Reach.Lo[d], f.Reach.Hi[d]; {
	case d == pipeline.Planes:
		position := m.Plus(m.origin[d], offset)
		return m.And(m.Not(m.Less(position, m.Plus(m.top, lo))), m.Less(m.Plus(position, -hi), m.end))
	case lo == 0 && hi == 0:
		return m.And(m.active, m.inCore(d, offset))
	}
	return m.active
}

// coordinate returns that along an axis of a point of the block, for an extent under an edge or none.
// If it is for loading a field, it is valid only where that is needed.
func (m *marcher) coordinate(place int, at pipeline.Offset, edge ir.Op, extent *ir.Expr, loaded *pipeline.Field) lower.Point {
	d := pipeline.Direction(slices.Index(m.grid().Places[:], place))
	if extent = m.Resolve(extent); d < 0 {
		return lower.Point{Index: m.batch[place], Valid: m.Inside(m.batch[place], extent)}
	}
	key := placeKey{d, at[d], edge, m.origin[d], extent, m.Bool(true)}
	run := 1
	if d == pipeline.Cols && (edge == ir.OpInvalid || edge == ir.OpWrap) && m.MultipleOf(extent, m.aligned) {
		run = m.aligned
	}
	within := at[d] & (run - 1)
	if key.offset -= within; loaded != nil {
		key.wanted = m.wanted(loaded, d, key.offset)
	}
	point, known := m.places[key]
	if !known {
		point = m.place(key, run)
		m.places[key] = point
	}
	return lower.Point{Index: m.Plus(m.Times(point.Index, run), within), Valid: point.Valid}
}

// place returns the coordinate of a key, in runs.
func (m *marcher) place(key placeKey, run int) lower.Point {
	name := [...]string{"plane", "row", "col"}[key.d]
	position, extent := m.Divided(m.Plus(key.origin, key.offset), run), m.Divided(key.extent, run)
	valid := m.Inside(position, extent)
	if m.clearOf(key.d, key.extent) {
		valid = m.Bool(true)
	} else if key.edge != ir.OpInvalid {
		position, valid = m.bringInside(position, extent, key.edge, valid), m.Less(m.Int(0), extent)
	}
	valid = m.And(valid, key.wanted)
	return lower.Point{Index: m.Ranged(name, position, m.Int(0), extent, valid), Valid: valid}
}

// bringInside applies an edge. It branches around a division by an extent that the driver does not know.
func (m *marcher) bringInside(position, extent *ir.Expr, edge ir.Op, inside *ir.Expr) *ir.Expr {
	brought := m.Apply(edge, position, extent)
	if edge == ir.OpClamp || extent.Op == ir.OpConst {
		return m.Eval(brought).X
	}
	cell := m.Cell("edge", position)
	m.If(m.Not(inside), func() { cell.Value = m.Eval(brought).X })
	m.Drop(cell)
	return cell.Value
}

// stagePoint returns the coordinates at which a stage is computed for a point of the block, and whether each direction has it inside.
func (w *walk) stagePoint(stage *pipeline.Stage, at pipeline.Offset) (coords []*ir.Expr, inside [pipeline.Directions]*ir.Expr) {
	for place, axis := range stage.Axes {
		d := pipeline.Direction(slices.Index(w.Places[:], place))
		point := w.coordinate(place, at, w.stageEdge(d), axis.Hi, nil)
		if coords = append(coords, point.Index); d >= 0 {
			inside[d] = point.Valid
		}
	}
	return coords, inside
}

// outputPoint returns the coordinates of a point of the block, and whether the tile has its outputs.
func (w *walk) outputPoint(at pipeline.Offset) (coords []*ir.Expr, valid *ir.Expr) {
	valid = w.And(w.inCore(pipeline.Rows, at[pipeline.Rows]), w.inCore(pipeline.Cols, 0))
	for place, axis := range w.axes {
		point := w.coordinate(place, at, ir.OpInvalid, axis.Hi, nil)
		coords, valid = append(coords, point.Index), w.And(valid, point.Valid)
	}
	return coords, valid
}

// findPlaces names the coordinates along some directions, in a scope that all their users can see.
func (w *walk) findPlaces(directions ...pipeline.Direction) {
	for _, d := range directions {
		place := w.Places[d]
		if place < 0 {
			continue
		}
		for _, c := range w.Columns {
			if c.Source == schedule.Loaded {
				w.eachNew(c, func(tap pipeline.Tap) { w.findLoadPlaces(c.Field, tap.At, d) })
			}
		}
		for i, stage := range w.Stages {
			for _, at := range w.points(w.Leads[i]) {
				if stage.Axes != nil {
					w.coordinate(place, at, w.stageEdge(d), stage.Axes[place].Hi, nil)
				}
			}
		}
		for _, at := range w.points(0) {
			w.coordinate(place, at, ir.OpInvalid, w.axes[place].Hi, nil)
		}
	}
}

// findLoadPlaces is findPlaces for one load of a field.
func (w *walk) findLoadPlaces(f *pipeline.Field, at pipeline.Offset, directions ...pipeline.Direction) {
	for dim, sub := range f.Value.Args {
		if place, edge := w.PlaceOf(sub); place >= 0 && slices.ContainsFunc(directions, func(d pipeline.Direction) bool { return w.Places[d] == place }) {
			w.coordinate(place, at, edge, f.Value.Buffer.Shape[dim], f)
		}
	}
}

// stageEdge returns the edge under which a stage is computed outside the grid.
func (w *walk) stageEdge(d pipeline.Direction) ir.Op {
	if d >= 0 && w.Wraps[d] {
		return ir.OpWrap
	}
	return ir.OpInvalid
}
