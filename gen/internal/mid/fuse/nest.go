package fuse

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/pipeline"
)

// A Kernel is nests that share a dispatch and do not depend on each other. The first decides the workgroup size.
type Kernel struct {
	Nests []*Nest
	// Stage orders kernels: each reads only what earlier stages wrote.
	Stage     int
	Workgroup int
	// Reason says why the kernel is not part of an earlier one.
	Reason string
	// Rules has the names of the rules whose work the kernel does, in the order in which they run.
	Rules []string
	// Aliases has the load of a variable that each inlined expression stands for.
	Aliases map[*ir.Expr]*ir.Expr
}

// A Nest is nodes that run in one loop over Axes. A member with more axes has an inner loop over the rest.
// Outside a pipeline or a staged nest, members read each other only through loads of one that Forwards, at their own point. At each point, all reads come before all writes.
type Nest struct {
	Axes    []ir.Range
	Members []*flow.Node
	// Pattern is that of the reductions that depend on Axes alone.
	Pattern analysis.Pattern
	// Internal has the forwarded results that only members read.
	Internal map[*ir.Buffer]bool
	// Transposed has the loads to read through shared tiles; their elements are neighbours along the axis Across.
	Transposed []*ir.Expr
	Across     int
	// Twins, if not 0, says that points this far apart along the last axis have the same reductions: see analysis.Twins.
	Twins int
	// Paired says that tiles can share the operands of the reductions: see analysis.Pairing.
	Paired bool
	// Staged says that each member defines a row for each point of the one axis, and may read all of an Internal member's row there.
	Staged bool
	// Pipeline is set if the members lie on one grid, which is then Axes, and may read any Define among them at its neighbours.
	Pipeline *pipeline.Pipeline
	// TimeTile is set if a dispatch of the pipeline may do several passes of the enclosing loop.
	TimeTile *TimeTile

	// Unit and Workgroup are as in flow.Origin, and Rules as in Kernel.
	Unit, Workgroup int
	Rules           []string

	stage            int
	reason, pinnedBy string
	budget           budget
}

// Exprs returns all that the nest evaluates.
func (n *Nest) Exprs() []*ir.Expr { return flow.Exprs(n.Members) }

// HasInner reports whether a member has an inner loop.
func (n *Nest) HasInner() bool {
	return n.Pipeline == nil && slices.ContainsFunc(n.Members, func(m *flow.Node) bool { return len(m.Axes) > len(n.Axes) })
}

// Total returns a member that is a Total, or nil. All have the same number of partial results.
func (n *Nest) Total() *flow.Node {
	if at := slices.IndexFunc(n.Members, func(m *flow.Node) bool { return m.Kind == flow.Total }); at >= 0 {
		return n.Members[at]
	}
	return nil
}

// Along returns the member of the kind Along, which is the first, or nil.
func (n *Nest) Along() *flow.Node {
	if n.Pattern != analysis.Along {
		return nil
	}
	return n.Members[0]
}

// Schedule names the nest's family, or what it does along rows.
func (n *Nest) Schedule() string {
	if along := n.Along(); along != nil {
		return along.Row.Op.String()
	} else if n.Paired {
		return "pairs"
	} else if n.Staged {
		return "staged"
	}
	return n.Family().String()
}

// Reads returns the values that the nest loads from memory.
func (n *Nest) Reads() []*ir.Buffer {
	return slices.DeleteFunc(analysis.Buffers(n.Exprs()...), func(value *ir.Buffer) bool {
		return slices.ContainsFunc(n.Members, func(m *flow.Node) bool { return slices.Contains(m.Results(), value) })
	})
}

// Writes returns the values that the nest stores.
func (n *Nest) Writes() []*ir.Buffer {
	var values []*ir.Buffer
	for _, member := range n.Members {
		values = append(values, member.Results()...)
	}
	return slices.DeleteFunc(values, func(value *ir.Buffer) bool { return n.Internal[value] })
}

// Family returns the kind of schedule that the nest calls for.
func (n *Nest) Family() analysis.Pattern {
	switch {
	case n.Pipeline != nil:
		return analysis.Stencil
	case n.Transposed != nil:
		return analysis.Transpose
	case n.Pattern == analysis.Map && n.HasInner():
		return analysis.Rows
	}
	return n.Pattern
}

// A TimeTile has each dispatch of a loop do several passes as one pipeline.
type TimeTile struct {
	// Depths has the numbers of passes that a dispatch may do, the most first.
	Depths []Depth
	// Homes has the home of each result that the next pass reads.
	Homes map[*ir.Buffer]*ir.Buffer
	// Fits says whether the device can run them; if not, a dispatch does one pass. Passes is the number in this dispatch.
	Fits, Passes *ir.Expr
}

// A Depth is the pipeline for a number of passes.
type Depth struct {
	*pipeline.Pipeline
	Passes int
}

// Pipelines returns that of each depth.
func (t *TimeTile) Pipelines() (lines []*pipeline.Pipeline) {
	for _, depth := range t.Depths {
		lines = append(lines, depth.Pipeline)
	}
	return lines
}

// Source returns the members as a source of pipelines.
func (n *Nest) Source(shortAxis int) pipeline.Source {
	return pipeline.Source{Nodes: n.Members, Internal: n.Internal, ShortAxis: shortAxis}
}

// Rewritten returns copies of the nest's axes and members, with image applied to their extents and expressions.
func (n *Nest) Rewritten(image func(*ir.Expr) *ir.Expr) (axes []ir.Range, members []*flow.Node) {
	ranges := func(ranges []ir.Range) []ir.Range {
		ranges = slices.Clone(ranges)
		for i, r := range ranges {
			ranges[i].Hi = image(r.Hi)
		}
		return ranges
	}
	for _, source := range n.Members {
		member := *source
		member.Rewrite(image)
		member.Axes, member.Row.Domain = ranges(member.Axes), ranges(member.Row.Domain)
		members = append(members, &member)
	}
	return ranges(n.Axes), members
}
