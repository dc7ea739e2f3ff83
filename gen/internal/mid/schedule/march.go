package schedule

import (
	"cmp"
	"fmt"

	"github.com/kiln/kiln/gen/internal/ir"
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
	// Steps has that of a time tile, if the variant runs one, and then that of a single pass.
	Steps []*Step
	// Before and After are the rim.
	Before, After pipeline.Offset
	// Across is the Shape's Lanes, or fewer for a narrow grid. Length is the number of planes that one workgroup takes.
	Across, Length *ir.Expr
	Debug          string
	// Run is the number of neighbouring columns that are all inside the grid or all outside.
	Run int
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
	text := fmt.Sprintf("a march of %s planes, %d x %s blocks of %d x %d x %d", m.Length, m.Teams, m.Across, m.Block[0], m.Block[1], m.Block[2])
	gathered := false
	for _, is := range m.Gathered {
		gathered = gathered || is
	}
	return text + clause(m.Before != m.After || m.After != pipeline.Offset{}, fmt.Sprintf("a rim of %d x %d", m.rim(pipeline.Rows), m.rim(pipeline.Cols))) +
		clause(m.Ahead > 0, fmt.Sprintf("loading %d ahead", m.Ahead)) + clause(m.Staged, "inputs shared") + clause(gathered, "stores gathered")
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
	// leastLanes is the workgroup of the narrowest grid.
	leastLanes = 32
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
	m := March{Shape: shape, Run: 1, Mailboxes: map[Mailbox]int{}}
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
	for width := s.extent(cols); m.Run < min(shape.Block[cols], target.Vector); m.Run *= 2 {
		if !s.MultipleOf(width, 2*m.Run) && !(s.aligned && width.Op == ir.OpDim) {
			break
		}
	}
	for _, out := range s.grid().Outputs {
		m.Gathered = append(m.Gathered, m.gathers(out))
	}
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

// sized adds the host expressions. Marches are short enough to keep the GPU busy, and else long enough to forget their start.
func (s marchSite) sized(m March) March {
	m.Across = s.Int(int64(m.Lanes))
	if m.Teams == 1 {
		wanted := s.CeilQuo(s.Plus(s.Min(s.extent(pipeline.Cols), s.Int(int64(m.tile(pipeline.Cols)))), m.rim(pipeline.Cols)+1), s.Int(int64(m.Block[pipeline.Cols])))
		m.Across = s.Between(s.Host(plan.OpCeilPow2, wanted), min(leastLanes, m.Lanes), m.Lanes)
	}
	planes := s.extent(pipeline.Planes)
	work := s.Int(1)
	for place, axis := range s.grid().Axes {
		extent := axis.Hi
		for d := pipeline.Rows; d <= pipeline.Cols; d++ {
			if place == s.grid().Places[d] {
				extent = s.CeilQuo(extent, s.Int(int64(m.core(d))))
			}
		}
		work = s.Product(work, extent)
	}
	least, most := m.lengths()
	if x := s.machine.X["L"]; x != 0 {
		least, most = x, x
	}
	length := s.Between(s.Quo(work, s.Int(int64(s.busyGroups(m)))), least, most)
	// Marches of one length leave no short one at the end.
	even := s.CeilQuo(planes, s.Max(s.CeilQuo(planes, length), s.Int(1)))
	step := m.Block[pipeline.Planes]
	m.Length = s.Times(s.Between(s.CeilQuo(even, s.Int(int64(step))), 1, most), step)
	return m
}

// lengths bounds the planes of a march.
func (m March) lengths() (least, most int) {
	step, warm := m.Block[pipeline.Planes], m.Steps[0].Warm
	return max(step, warm/2), max(2*step, warmShare*warm)
}

// busyGroups returns the number of workgroups from which the last of them to run leave little of the GPU idle.
func (s marchSite) busyGroups(m March) int { return s.machine.BusyPoints / m.invocations() }

func (p *Planner) marchSite(c Choice) marchSite {
	s := marchSite{p.Spec, &p.gpu.Machine, []*pipeline.Pipeline{p.lead.Pipeline}, c.Aligned, c.Portable}
	if tile := p.lead.TimeTile; tile != nil && !c.Portable {
		s.lines = []*pipeline.Pipeline{tile.Pipeline, p.lead.Pipeline}
	}
	return s
}

// marchOf returns the march of a choice, and whether it fits the choice's devices.
func (p *Planner) marchOf(c Choice) (March, bool) {
	s, key := p.marchSite(c), Choice{Aligned: c.Aligned, Portable: c.Portable}
	if _, known := p.shapes[key]; !known {
		p.shapes[key] = s.ranked()
	}
	shape := p.shapes[key][0].Shape
	shape.Block = pipeline.Offset{cmp.Or(c.Unroll, shape.Block[0]), cmp.Or(c.High, shape.Block[1]), cmp.Or(c.Wide, shape.Block[2])}
	shape.Teams, shape.Lanes = cmp.Or(c.Teams, shape.Teams), cmp.Or(c.Lanes, shape.Lanes)
	if x := s.machine.X; x["V"] != 0 && !c.Portable {
		shape = Shape{pipeline.Offset{x["U"], x["R"], x["V"]}, x["teams"], x["lanes"], x["ahead"], x["shared"] != 0}
	}
	m := s.march(shape)
	if !s.fits(m) {
		return m, false
	}
	m.Debug = s.debug(m) // ZZ
	return s.sized(m), true
}

func (p *Planner) marchChoices() (choices []Choice) {
	if len(p.alignedDims(KindMarch)) > 0 {
		choices = append(choices, Choice{Kind: KindMarch, Aligned: true})
	}
	return append(choices, Choice{Kind: KindMarch}, Choice{Kind: KindMarch, Portable: true})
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
	shapes := p.marchSite(c).ranked()
	for _, shape := range shapes[:min(len(shapes), most)] {
		c.Unroll, c.High, c.Wide, c.Teams, c.Lanes = shape.Block[0], shape.Block[1], shape.Block[2], shape.Teams, shape.Lanes
		if _, fits := p.marchOf(c); fits {
			choices = append(choices, c)
		}
	}
	return choices
}

func (p *Planner) marchInvocations(c Choice) *ir.Expr {
	m, _ := p.marchOf(c)
	return p.Times(m.Across, m.Teams)
}

// marchInvalid keeps the portable variant, which does single passes, from the devices on which a loop counts on several.
func (p *Planner) marchInvalid(c Choice) *ir.Expr {
	if tile := p.lead.TimeTile; tile != nil && c.Portable {
		return tile.Fits
	}
	return p.Bool(false)
}

func (t *tiler) march() March {
	m, _ := t.marchOf(t.choice)
	return m
}
