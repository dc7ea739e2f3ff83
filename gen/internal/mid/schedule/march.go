package schedule

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/pipeline"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

// A March gives a workgroup a tile of a pipeline's rows and columns, and has it walk along the planes. Each invocation keeps
// its block of each field in registers for as long as it is read, and gets its neighbours' through shared memory.
// Tiles overlap by a rim, in which they compute fields but no outputs.
type March struct {
	Shape
	// Steps has that of each depth of a time tile, if the variant runs one, and else that of a single pass.
	Steps []*Step
	// Before and After are the rim.
	Before, After pipeline.Offset
	// Across is the Shape's Lanes, or fewer for a narrow grid.
	Across *ir.Expr
	// Shortest and Longest bound the planes that one workgroup takes.
	Shortest, Longest int
	// Occupancy is about the workgroups that each of the Multiprocessors holds.
	Multiprocessors, Occupancy int
	// Run is the number of neighbouring columns that are all inside the grid or all outside.
	Run int
	// Inland gives the tiles that are clear of the grid's edges a copy of the first step that has no tests for them.
	Inland bool
	// Gathered says for each output whether it passes through shared memory, so that neighbouring lanes store neighbouring elements.
	Gathered []bool
	// Mailboxes has the number of packets that each holds for an invocation.
	Mailboxes map[Mailbox]int
}

// A Shape is the free parameters of a March.
type Shape struct {
	// Block is the points that an invocation takes in one step.
	Block pipeline.Offset
	// Teams of Lanes invocations lie side by side along the rows, and the lanes along the columns.
	Teams, Lanes int
	// Ahead is the number of steps by which loads are early.
	Ahead int
	// Staged has invocations get their neighbours' inputs through shared memory too, rather than load them again.
	Staged bool
}

func (m March) String() string {
	text := fmt.Sprintf("marches of up to %d planes, %d x %s blocks of %d x %d x %d", m.Longest, m.Teams, m.Across, m.Block[0], m.Block[1], m.Block[2])
	return text + clause(m.Before.Plus(m.After) != pipeline.Offset{}, fmt.Sprintf("a rim of %d x %d", m.rim(pipeline.Rows), m.rim(pipeline.Cols))) +
		clause(m.Ahead > 0, fmt.Sprintf("loading %d ahead", m.Ahead)) + clause(m.Staged, "inputs shared") + clause(slices.Contains(m.Gathered, true), "stores gathered") +
		clause(m.Inland, "no tests inland")
}

func (m March) rim(d pipeline.Direction) int { return m.Before[d] + m.After[d] }

// tile returns the most points of a tile along the rows or the columns, its rim included.
func (m March) tile(d pipeline.Direction) int {
	if d == pipeline.Rows {
		return m.Teams * m.Block[d]
	}
	return m.Lanes * m.Block[d]
}

// core returns the points of a tile along the rows or the columns at which it has outputs.
func (m March) core(d pipeline.Direction) int { return m.tile(d) - m.rim(d) }

const (
	// sectorPoints is the columns of which a wide tile's core is a multiple, so that it stores whole sectors of memory.
	sectorPoints = 8
	// LeastLanes is the workgroup of the narrowest grid.
	LeastLanes = 32
	// warmShare is about the planes that a long march takes for each one by which it starts early.
	warmShare = 12
)

// A marchSite is the pipelines of a kernel, and what a variant knows of its sizes and its device.
type marchSite struct {
	*flow.Spec
	machine *target.Machine
	// lines has those of the Steps.
	lines []*pipeline.Pipeline
	// aligned takes a dynamic number of columns to be a multiple of a vector.
	aligned, portable bool
	// size is the expression nodes at a point of the first, and work their time away from the edges.
	size, work int
}

func newMarchSite(s *flow.Spec, machine *target.Machine, c Choice, lines ...*pipeline.Pipeline) marchSite {
	exprs := lines[0].Exprs()
	inland := s.Subst([]*ir.Var{lines[0].NearEdge}, []*ir.Expr{s.Bool(false)}).All(exprs)
	return marchSite{s, machine, lines, c.Aligned, c.Portable, analysis.Size(exprs...), analysis.Work(inland...)}
}

func (s marchSite) grid() *pipeline.Pipeline { return s.lines[0] }

// extent returns the grid's along a direction, which is 1 if it has none.
func (s marchSite) extent(d pipeline.Direction) *ir.Expr {
	if place := s.grid().Places[d]; place >= 0 {
		return s.grid().Axes[place].Hi
	}
	return s.Int(1)
}

// limits returns the invocations and the bytes of shared memory that a workgroup may have. Some are left for its totals.
func (s marchSite) limits() (invocations, bytes int) {
	const forTotals = 2 << 10
	if s.portable {
		return target.LeastInvocations, target.LeastShared - forTotals
	}
	return target.UsualInvocations, target.UsualShared
}

// march works out a shape, but for its host expressions.
func (s marchSite) march(shape Shape) March {
	m := March{Shape: shape, Run: s.run(shape.Block[pipeline.Cols]), Mailboxes: map[Mailbox]int{}}
	_, bytes := s.limits()
	for _, line := range s.lines {
		step := newStep(line, shape, bytes/2/(shape.Teams*shape.Lanes))
		step.countPackets(m.Mailboxes)
		m.Steps = append(m.Steps, step)
		for _, c := range step.Columns {
			for d := pipeline.Rows; d <= pipeline.Cols && c.Source == Received; d++ {
				m.Before[d], m.After[d] = max(m.Before[d], -c.Field.Reach.Lo[d]), max(m.After[d], c.Field.Reach.Hi[d])
			}
		}
	}
	cols, unit := pipeline.Cols, shape.Block[pipeline.Cols]
	if m.tile(cols) >= 32*sectorPoints {
		unit = max(unit, sectorPoints/2)
	}
	m.Before[cols], m.After[cols] = roundUp(m.Before[cols], unit), roundUp(m.After[cols], unit)
	// Each column of a ragged block has its own tests. In three dimensions few tiles are clear of the edges.
	m.Inland = s.isFlat() && !s.portable && m.Run < shape.Block[cols] && s.Greatest(s.extent(cols)) > 3*m.core(cols)
	for _, out := range s.grid().Outputs {
		m.Gathered = append(m.Gathered, m.gathers(out))
	}
	planes, warm := shape.Block[pipeline.Planes], m.Steps[0].Warm
	m.Shortest, m.Longest = roundUp(max(warm/2, 1), planes), max(2*planes, warmShare*warm)
	m.Multiprocessors, m.Occupancy = s.machine.Multiprocessors, m.occupancy()
	return m
}

// gathers reports whether an invocation would take more than two accesses to store its columns of an output, or would store parts of words.
func (m March) gathers(out *pipeline.Output) bool {
	n, accesses := out.Components[0], m.Block[pipeline.Cols]*out.Interleaved
	size := n.Out.Type.Size()
	if wide := size <= 4 && m.Run*out.Interleaved%target.Vector == 0; wide {
		accesses, size = accesses/target.Vector, size*target.Vector
	}
	return n.Kind == flow.Define && (accesses > 2 || size < 4)
}

// across narrows the workgroup of a narrow grid.
func (s marchSite) across(m March) *ir.Expr {
	if m.Teams > 1 {
		return s.Int(int64(m.Lanes))
	}
	cols := pipeline.Cols
	wanted := s.CeilQuo(s.Plus(s.Min(s.extent(cols), s.Int(int64(m.tile(cols)))), m.rim(cols)+1), s.Int(int64(m.Block[cols])))
	return s.Between(s.Host(plan.OpCeilPow2, wanted), min(LeastLanes, m.Lanes), m.Lanes)
}

// Length returns the planes of each march, when so many tiles have so many planes. The workgroups just fill the GPU, as few times
// as Longest allows: long marches waste least on their start, and a few left over would take as long as all the others.
func (m March) Length(s *flow.Spec, tiles, planes *ir.Expr) *ir.Expr {
	number := func(n int) *ir.Expr { return s.Int(int64(n)) }
	// Names keep the quotients from being multiplied out.
	named := func(name string, value *ir.Expr) *ir.Expr {
		if value.Op == ir.OpConst {
			return value
		}
		return s.Derive(name, value)
	}
	tiles, step := s.Max(tiles, number(1)), m.Block[pipeline.Planes]
	all := s.Product(tiles, planes)
	// Each start costs Warm planes, so a small grid takes only the two marches to a multiprocessor that hide each other's waits.
	worth := s.Quo(all, number(m.Multiprocessors*(m.Steps[0].Warm*5/4+1)))
	resident := s.Times(named("occupancy", s.Between(worth, min(2, m.Occupancy), m.Occupancy)), m.Multiprocessors)
	waves := named("waves", s.CeilQuo(all, number(m.Multiprocessors*m.Occupancy*m.Longest)))
	count := named("marches", s.Max(s.Quo(s.Product(waves, resident), tiles), number(1)))
	steps := named("steps", s.Between(s.CeilQuo(planes, s.Times(count, step)), m.Shortest/step, 2*m.Longest/step))
	return s.Times(steps, step)
}

func (p *Planner) marchSite(c Choice) marchSite {
	if tile := p.lead.TimeTile; tile != nil && !c.Portable {
		return newMarchSite(p.Spec, &p.gpu.Machine, c, tile.Pipelines()...)
	}
	return newMarchSite(p.Spec, &p.gpu.Machine, c, p.lead.Pipeline)
}

// marchShapes returns those that fit a choice's devices and dims, best first.
func (p *Planner) marchShapes(c Choice) []timedShape {
	key := Choice{Aligned: c.Aligned, Portable: c.Portable}
	if _, known := p.shapes[key]; !known {
		p.shapes[key] = p.marchSite(c).ranked()
	}
	return p.shapes[key]
}

// marchOf returns the march of a choice, and whether it fits the choice's devices.
func (p *Planner) marchOf(c Choice) (March, bool) {
	s, shapes := p.marchSite(c), p.marchShapes(c)
	shape := shapes[max(slices.IndexFunc(shapes, func(shape timedShape) bool { return shape.choice(c) == c }), 0)].Shape
	m := s.march(shape)
	m.Across = s.across(m)
	return m, s.fits(m)
}

func (p *Planner) marchChoices() (choices []Choice) {
	if len(p.alignedDims(KindMarch)) > 0 {
		choices = append(choices, Choice{Kind: KindMarch, Aligned: true})
	}
	choices = append(choices, Choice{Kind: KindMarch}, Choice{Kind: KindMarch, Portable: true})
	return slices.DeleteFunc(choices, func(c Choice) bool { return len(p.marchShapes(c)) == 0 })
}

func (p *Planner) marchDefaults() (variants []Variant) {
	for _, c := range p.marchChoices() {
		v := p.Variant(c)
		// Where the shape has no use for it, alignment would only cost a shader.
		if m := v.Parts[0].Tiling.(March); c.Aligned && m.Run == 1 {
			continue
		}
		variants = append(variants, v)
		for _, lesser := range withFewerAtomics(v) {
			variants = append(variants, p.Variant(lesser))
		}
	}
	return variants
}

// marchVariations returns the choices for the shapes that come next by the estimate.
func (p *Planner) marchVariations(c Choice) (choices []Choice) {
	const most = 12
	for _, shape := range p.marchShapes(c) {
		if next := shape.choice(c); len(choices) < most && !slices.Contains(choices, next) {
			choices = append(choices, next)
		}
	}
	return choices
}

// choice returns c with the shape's numbers. They stand for the best shape that has them.
func (s Shape) choice(c Choice) Choice {
	c.Unroll, c.High, c.Wide, c.Teams, c.Lanes = s.Block[0], s.Block[1], s.Block[2], s.Teams, s.Lanes
	return c
}

func (p *Planner) marchInvocations(c Choice) *ir.Expr {
	m, _ := p.marchOf(c)
	return p.Times(m.Across, m.Teams)
}

// marchInvalid gives the portable variant, which does single passes, just the devices on which a loop does not count on several.
func (p *Planner) marchInvalid(c Choice) *ir.Expr {
	switch tile := p.lead.TimeTile; {
	case tile == nil:
		return p.Bool(false)
	case c.Portable:
		return tile.Fits
	default:
		return p.Not(tile.Fits)
	}
}

func (t *tiler) march() March {
	m, _ := t.marchOf(t.choice)
	return m
}
