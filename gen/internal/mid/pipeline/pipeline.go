// Package pipeline writes statements on one grid as scalar fields that read each other at constant offsets.
//
//	a[i, j, c] = x[i, j-1, c] + x[i, j+1, c]; y[i, j, c] = a[i-1, j, c] + a[i+1, j, c], for c in 3
//
// has the grid i, j, three fields that are loaded from x, a stage of three fields for a, and three outputs. Short axes and
// windows are written out, and boundaries belong to the fields, so that a schedule can keep any of them in registers.
package pipeline

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

// A Direction is the part that an axis of the grid plays.
type Direction int

const (
	// Planes is the axis along which a schedule marches, Rows another along which fields read their neighbours, and Cols the last.
	Planes Direction = iota
	Rows
	Cols
	Directions
)

// An Offset is a distance on the grid.
type Offset [Directions]int

// Plus returns the sum of two offsets.
func (o Offset) Plus(other Offset) Offset {
	for d := range o {
		o[d] += other[d]
	}
	return o
}

// A Box is the offsets from Lo to Hi, both included.
type Box struct{ Lo, Hi Offset }

// Union returns the least box around both.
func (b Box) Union(other Box) Box {
	for d := range Directions {
		b.Lo[d], b.Hi[d] = min(b.Lo[d], other.Lo[d]), max(b.Hi[d], other.Hi[d])
	}
	return b
}

// A Pipeline is what a nest computes at each point of a grid.
type Pipeline struct {
	Axes []ir.Range
	// Places has the place in Axes of each direction, or -1. Along the other axes no field reads a neighbour.
	Places [Directions]int
	// Wraps says where the grid is periodic. A stage then has values outside it too.
	Wraps [Directions]bool
	// Loaded has the fields that come from memory, and Stages the others, each after those that it reads.
	Loaded  []*Field
	Stages  []*Stage
	Outputs []*Output
	// Taps has the meaning of each variable that stands for a read of a field.
	Taps map[*ir.Var]Tap
	// NearEdge is a variable that may be false wherever no read within EdgeReach leaves the grid. Only where it holds
	// does a clamped or mirrored read of a stage choose among the neighbours that it can reach.
	NearEdge  *ir.Var
	EdgeReach Offset
}

// A Field has a scalar for each point of the grid, and of its surroundings.
type Field struct {
	Name string
	// Value is that of a field of a stage. For the others it is a load, in which each subscript is the
	// same for all points, or the index of one of the pipeline's axes under an edge or none.
	Value *ir.Expr
	Stage *Stage
	// Zeroed has the directions in which a field of a stage is read outside its extents, where it must be 0.
	Zeroed [Directions]bool
	// Reach has the offsets from the point of an output at which the field is needed.
	Reach Box
	// Spread says that it is read at several rows or columns, so that neighbours along those need the same values.
	Spread bool
}

// A Stage is fields that are computed together, since they may share their work.
type Stage struct {
	// Axes stand for the pipeline's in the values. Their extents may be others. A stage of taps alone has none.
	Axes   []ir.Range
	Fields []*Field
}

// Values returns those of the stage's fields.
func (s *Stage) Values() []*ir.Expr {
	values := make([]*ir.Expr, len(s.Fields))
	for i, f := range s.Fields {
		values[i] = f.Value
	}
	return values
}

// A Tap is a field's value at an offset.
type Tap struct {
	Field *Field
	At    Offset
}

// An Output is a member of the nest whose result is stored.
type Output struct {
	// Member is its place among the nodes from which the pipeline was made.
	Member int
	// Components has the member at each point of its short axes, in order, with only the axes of the grid.
	Components []*flow.Node
	// Interleaved is the number of neighbouring components of a Define that lie together in memory at each point.
	Interleaved int
}

// OutputExprs returns all that the outputs evaluate.
func (p *Pipeline) OutputExprs() (exprs []*ir.Expr) {
	for _, out := range p.Outputs {
		exprs = append(exprs, flow.Exprs(out.Components)...)
	}
	return exprs
}

// Exprs returns all that the stages and the outputs evaluate.
func (p *Pipeline) Exprs() (exprs []*ir.Expr) {
	for _, stage := range p.Stages {
		exprs = append(exprs, stage.Values()...)
	}
	return append(exprs, p.OutputExprs()...)
}

// TapsIn returns the variables of the taps in exprs, oldest first.
func (p *Pipeline) TapsIn(exprs []*ir.Expr) (vars []*ir.Var) {
	for _, e := range exprs {
		for _, v := range e.Free {
			if _, isTap := p.Taps[v]; isTap {
				vars = append(vars, v)
			}
		}
	}
	slices.SortFunc(vars, func(a, b *ir.Var) int { return a.ID - b.ID })
	return slices.Compact(vars)
}

// PlaceOf returns the place in Axes of a loaded field's subscript, or -1 if it is the same for all points, and its edge or none.
func (p *Pipeline) PlaceOf(sub *ir.Expr) (place int, edge ir.Op) {
	if len(sub.Free) == 0 {
		return -1, ir.OpInvalid
	}
	if sub.Op != ir.OpVar {
		edge = sub.Op
	}
	return slices.Index(ir.Indexes(p.Axes), sub.Free[0]), edge
}

// findReaches works back from the outputs, and drops the fields that none of them needs.
func (p *Pipeline) findReaches() {
	needed, last := map[*Field]bool{}, map[*Field]Offset{}
	need := func(exprs []*ir.Expr, from Box) {
		for _, v := range p.TapsIn(exprs) {
			tap := p.Taps[v]
			reach := Box{from.Lo.Plus(tap.At), from.Hi.Plus(tap.At)}
			if needed[tap.Field] {
				reach = reach.Union(tap.Field.Reach)
				tap.Field.Spread = tap.Field.Spread || tap.At[Rows] != last[tap.Field][Rows] || tap.At[Cols] != last[tap.Field][Cols]
			}
			tap.Field.Reach, needed[tap.Field], last[tap.Field] = reach, true, tap.At
		}
	}
	unneeded := func(f *Field) bool { return !needed[f] }
	need(p.OutputExprs(), Box{})
	for _, stage := range slices.Backward(p.Stages) {
		stage.Fields = slices.DeleteFunc(stage.Fields, unneeded)
		for _, f := range stage.Fields {
			need([]*ir.Expr{f.Value}, f.Reach)
		}
	}
	p.Loaded = slices.DeleteFunc(p.Loaded, unneeded)
	p.Stages = slices.DeleteFunc(p.Stages, func(s *Stage) bool { return len(s.Fields) == 0 })
}

// DropMember takes out the output of a member that no other reads.
func (p *Pipeline) DropMember(member int) {
	p.Outputs = slices.DeleteFunc(p.Outputs, func(out *Output) bool { return out.Member == member })
	for _, out := range p.Outputs {
		if out.Member > member {
			out.Member--
		}
	}
	p.findReaches()
}

// ReadsOnlyOwnPoint reports whether a Define may be stored over old, since the pipeline needs old only at the point that it stores.
func (p *Pipeline) ReadsOnlyOwnPoint(old *ir.Buffer, member int) bool {
	plain := false
	ir.Walk(func(e *ir.Expr) bool {
		plain = plain || e.Op == ir.OpLoad && e.Buffer == old
		return e.Has&ir.HasLoad != 0
	}, p.Exprs()...)
	writer := p.Outputs[slices.IndexFunc(p.Outputs, func(out *Output) bool { return out.Member == member })].Components[0]
	return !plain && !slices.ContainsFunc(p.Loaded, func(f *Field) bool {
		if f.Value.Buffer != old {
			return false
		}
		return f.Reach != Box{} || !slices.EqualFunc(f.Value.Args, writer.Subs, func(read, written *ir.Expr) bool {
			place, _ := p.PlaceOf(read)
			return place == slices.Index(ir.Indexes(writer.Axes), written.Var)
		})
	})
}
