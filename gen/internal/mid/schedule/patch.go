package schedule

import (
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/pipeline"
	"github.com/kiln/kiln/gen/internal/target"
)

// A Patch is a step's planes of a loaded field in shared memory: the tile, which its invocations have in registers, and an apron
// around it, which they load in turns. So the field needs no rim, which would take most of a tile that has both rows and columns.
type Patch struct {
	Field *pipeline.Field
	// Plane is the first of them, and Lead the first that a step loads.
	Plane, Lead int
	// Before and After are the apron. Along the columns they are whole blocks.
	Before, After pipeline.Offset
	// Corners says that some read leaves the block along both the rows and the columns.
	Corners bool
	// Reader is the last stage that reads it, or their number for the outputs.
	Reader int
}

// newPatch returns the patch for the columns of a field that lie outside a block, and makes it their source.
func newPatch(block pipeline.Offset, outside []*Column) *Patch {
	p := &Patch{Field: outside[0].Field, Plane: outside[0].Hi}
	for _, c := range outside {
		at, leaves := c.Tap(0).At, 0
		for d := pipeline.Rows; d <= pipeline.Cols; d++ {
			p.Before[d], p.After[d] = max(p.Before[d], -at[d]), max(p.After[d], at[d]+1-block[d])
			if at[d] < 0 || at[d] >= block[d] {
				leaves++
			}
		}
		p.Plane, p.Reader, p.Corners = max(p.Plane, c.Hi), max(p.Reader, c.Reader), p.Corners || leaves == 2
	}
	cols := pipeline.Cols
	p.Before[cols], p.After[cols] = roundUp(p.Before[cols], block[cols]), roundUp(p.After[cols], block[cols])
	for _, c := range outside {
		c.Source, c.Hi = Patched, p.Plane
	}
	return p
}

// Extent returns a patch's points along the rows or the columns.
func (m March) Extent(p *Patch, d pipeline.Direction) int {
	return p.Before[d] + m.tile(d) + p.After[d]
}

// A Room is a shared array that holds a patch of each Step.
type Room struct {
	Type     ir.Type
	Elements int
}

// PatchRooms returns enough rooms, if each step gives each of its patches the first of its type that is free.
func (m March) PatchRooms() (rooms []Room) {
	for _, step := range m.Steps {
		taken := map[int]bool{}
		for _, p := range step.Patches {
			at := 0
			for at < len(rooms) && (taken[at] || rooms[at].Type != p.Field.Value.Type) {
				at++
			}
			if taken[at] = true; at == len(rooms) {
				rooms = append(rooms, Room{Type: p.Field.Value.Type})
			}
			rooms[at].Elements = max(rooms[at].Elements, m.Block[pipeline.Planes]*m.Extent(p, pipeline.Rows)*m.Extent(p, pipeline.Cols))
		}
	}
	return rooms
}

// An Apron is the runs around a tile, as two rectangles in which the tile's own rows or columns are left out.
type Apron struct {
	// Run is the number of columns in a run.
	Run int
	// Ends is the rows above and below the tile, and Sides the rest.
	Ends, Sides Rectangle
}

// A Rectangle is Rows by Runs runs from a row and a run of the tile on.
type Rectangle struct{ Row, Run, Rows, Runs int }

// Size returns the number of its runs.
func (r Rectangle) Size() int { return r.Rows * r.Runs }

// ApronOf returns that of a patch.
func (m March) ApronOf(p *Patch) Apron {
	rows, cols, run := pipeline.Rows, pipeline.Cols, 1
	if m.Run == target.Vector {
		run = target.Vector
	}
	ends := Rectangle{Row: -p.Before[rows], Rows: p.Before[rows] + p.After[rows], Runs: m.tile(cols) / run}
	sides := Rectangle{Run: -p.Before[cols] / run, Rows: m.tile(rows), Runs: (p.Before[cols] + p.After[cols]) / run}
	if p.Corners {
		ends.Run, ends.Runs = sides.Run, ends.Runs+sides.Runs
	}
	return Apron{run, ends, sides}
}

// Turns returns the number of an apron's runs that each invocation loads.
func (m March) Turns(a Apron) int {
	size := m.Teams * m.Lanes
	return roundUp(a.Ends.Size()+a.Sides.Size(), size) / size
}
