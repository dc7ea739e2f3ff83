// Package schedule decides how a kernel's points are mapped onto a GPU or a CPU. It emits nothing: a schedule
// is a value, which can be printed, forced in a test and timed.
//
//	y[i, j] = x[i, j] / sum(x[i, k] for k), rows of 4096    gets    resident: 256 invocations; rows of 128 lanes, 8 x 4 a lane, resident
//
// A Choice names a schedule for a GPU by its free parameters. A Planner lists the choices for a dispatch, and works
// each out into a Variant with all its numbers. The choice follows the subscripts; sizes only scale it.
package schedule

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

// A Variant is one way to run a kernel on a GPU. Its expressions are host expressions.
type Variant struct {
	Choice
	// Name is the choice's, or "serial" if one invocation does all of a scatter for want of 64-bit atomics.
	Name        string
	Features    plan.Features
	Invocations *ir.Expr
	// Invalid holds at the dims and on the devices where the variant would be wrong, and Unless also where another is faster.
	Invalid, Unless *ir.Expr
	// Multiples has each dynamic dim that the variant takes to be a multiple of a vector, as that product, and each switch that it takes to be on, as 1.
	Multiples map[*ir.Dim]*ir.Expr
	// Parts has one for each nest. The first decides the size of a workgroup, and the others adapt to that.
	Parts []Part
}

// SerialName is the Name of a variant that has a Serial tiling.
const SerialName = "serial"

// A Part is the schedule of one nest, which gets workgroups of its own.
type Part struct {
	Nest   *fuse.Nest
	Tiling Tiling
	// Sinks has one for each member.
	Sinks []Sink
	// Tally has the places of the members that count bit-sliced.
	Tally []int
	// SkipsGuarded has reductions run only where their guards hold, and only as far as their conditions reach.
	SkipsGuarded bool
	// OnePass takes each maximum together with the total that it weighs, which saves reading a long row once more.
	OnePass bool
	// DrainTiles, if not 0, is the number of tiles after which the float sums in owned copies start a new block.
	DrainTiles int
	// MaxGroups bounds the workgroups if each has work to do once, or if their number is not known from the dims.
	MaxGroups int
}

// A Tiling divides a nest's points among workgroups and their invocations. It is one of the types below.
type Tiling interface{ fmt.Stringer }

// Map gives each invocation Unroll runs of Vector neighbouring points.
type Map struct {
	Vector, Unroll int
	// Backward starts at the end, where the stage before has left data in the cache.
	Backward bool
	// Together evaluates all runs of a tile before it writes any, which keeps all their loads in flight.
	Together bool
	Peel     Peel
}

// Rows gives each point a team of neighbouring lanes, which share its reductions and inner loops.
type Rows struct {
	Lanes *ir.Expr
	// In each pass a lane takes Unroll runs of Vector neighbours.
	Vector, Unroll int
	// Resident, if set, is the length of a row that one pass covers, and that so stays in registers.
	Resident *ir.Expr
	// Masked has every pass test its points, instead of a second loop for the tail.
	Masked bool
	// Rolled leaves it to the driver to write out the runs of a pass, which makes the code smaller.
	Rolled bool
	// Preload, if not 0, has a team ask for all its data at once, and run by itself the shared reductions of up to that length.
	Preload int
	// Tail has the points after the last whole pass go in one more, and not in a loop that waits for each run.
	Tail bool
	// Backward stores a row from its end, which its reductions have left in the cache.
	Backward bool
	Peel     Peel
	Jam      Jam
	// Twins, if not 0, has a team take two points that are this far apart along the last axis, each with all of the Jam.
	Twins int
}

// Columns gives neighbouring runs of Width points to neighbouring invocations. Lanes that are a stride apart share the reductions.
type Columns struct {
	Lanes         *ir.Expr
	Width, Unroll int
	// Overlapped has the last run of a row start early, so that the row may have any length from Width on.
	Overlapped bool
	// Tail is as in Rows.
	Tail bool
	Jam  Jam
}

// A Jam is a short axis whose points one team takes together, because their reductions load the same elements:
// the few vectors that meet one matrix, or the three components of a force. Without one, Axis is -1.
// Points also counts the rows of a Panel, and is 1 where there is neither.
type Jam struct{ Axis, Points int }

// Others returns axes without the jam's own.
func (j Jam) Others(axes []ir.Range) []ir.Range {
	if j.Axis < 0 {
		return axes
	}
	return slices.Delete(slices.Clone(axes), j.Axis, j.Axis+1)
}

// Short gives each point one invocation for segments of up to Longest points. Its subgroup takes the longer ones in turn.
type Short struct{ Longest, Unroll, SubgroupUnroll int }

// Scan gives a workgroup a chunk of a row, or across columns an invocation a chunk of a column, Unroll points at a time.
type Scan struct {
	Unroll int
	Filter *Filter
}

// Transpose passes square tiles through shared memory.
type Transpose struct {
	Side int
	Peel Peel
}

// SectorElements divides the address at which each row of a peeled Transpose's tile starts. Two tiles then never store to one sector of the cache.
const SectorElements = 2 * target.Vector

// Contraction gives a workgroup a tile of results, of which each of TileLanes by TileLanes invocations
// keeps High by Wide blocks of 4 by 4 in registers. Slab points of the reduction pass through shared memory at a time.
type Contraction struct {
	High, Wide, Slab int
	// BlockTerms is the length of the blocks in which a longer f32 sum goes.
	BlockTerms int
}

// TileLanes is the number of invocations along each side of a Contraction's tile.
const TileLanes = 16

// Serial has one invocation visit all points, Unroll in each pass if they have no loops.
type Serial struct{ Unroll int }
