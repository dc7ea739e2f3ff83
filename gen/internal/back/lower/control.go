package lower

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
)

// A Cell is a variable that may be assigned. Loops and branches carry it for as long as the block that made it is open.
type Cell struct {
	name  string
	Value *ir.Expr
}

// Cell returns a new cell.
func (b *Builder) Cell(name string, value *ir.Expr) *Cell {
	cell := &Cell{name, value}
	b.cells = append(b.cells, cell)
	return cell
}

// Cells are the cells for the components of a tuple.
type Cells []*Cell

// Cells returns new cells.
func (b *Builder) Cells(name string, value *ir.Expr) (cells Cells) {
	for _, component := range value.Components() {
		cells = append(cells, b.Cell(name, component))
	}
	return cells
}

// Contents returns the tuple that cells hold.
func (b *Builder) Contents(cells Cells) *ir.Expr {
	values := make([]*ir.Expr, len(cells))
	for i, cell := range cells {
		values[i] = cell.Value
	}
	return b.Tuple(values...)
}

// Set assigns a tuple to the cells.
func (cells Cells) Set(value *ir.Expr) {
	for i, component := range value.Components() {
		cells[i].Value = component
	}
}

// Drop ends the life of cells, which keep their last values.
func (b *Builder) Drop(cells ...*Cell) {
	b.cells = slices.DeleteFunc(b.cells, func(cell *Cell) bool { return slices.Contains(cells, cell) })
}

func (b *Builder) snapshot() []*ir.Expr {
	values := make([]*ir.Expr, len(b.cells))
	for i, cell := range b.cells {
		values[i] = cell.Value
	}
	return values
}

// A Span is the indexes Lo, Lo+Step, ... below Hi. Most bounds their number where the builder could not.
type Span struct {
	Lo, Hi, Step *ir.Expr
	Most         int
	Unroll       kir.Unrolling
	// Until, if set, gives a condition on cells under which the remaining passes would change nothing.
	Until func() *ir.Expr
}

// Upto returns the span from 0 to n.
func (b *Builder) Upto(n *ir.Expr) Span { return Span{Lo: b.Int(0), Hi: n, Step: b.Int(1)} }

// Unrolled emits a loop of n passes for the driver to write out. Registers may be subscripted by its index.
func (b *Builder) Unrolled(name string, n int, body func(index *ir.Expr)) {
	b.For(name, Span{Lo: b.Int(0), Hi: b.Int(int64(n)), Step: b.Int(1), Unroll: kir.ByHint}, body)
}

// UnrolledOnHardware is Unrolled for a body that a software driver would be slow to compile many times.
func (b *Builder) UnrolledOnHardware(name string, n int, body func(index *ir.Expr)) {
	b.For(name, Span{Lo: b.Int(0), Hi: b.Int(int64(n)), Step: b.Int(1), Unroll: kir.OnHardware}, body)
}

// For emits a loop.
func (b *Builder) For(name string, span Span, body func(index *ir.Expr)) {
	if span.Lo.IsInt(0) && span.Hi.Op == ir.OpConst && b.Greatest(span.Hi) <= 1 {
		if span.Hi.IsInt(1) {
			body(span.Lo)
		}
		return
	}
	if step, ok := span.Step.Int(); span.Most == 0 {
		if span.Most = b.Target.Most(b.Sub(span.Hi, span.Lo)); ok {
			span.Most = span.Most/int(step) + 1
		}
	}
	index := b.define(b.Index(name, span.Lo, span.Hi), span.Lo, span.Hi)
	loop := &kir.For{Index: index.Var, Lo: span.Lo, Hi: span.Hi, Step: span.Step, Unroll: span.Unroll}
	cells, inits, repeats := slices.Clone(b.cells), b.snapshot(), b.repeats
	for _, cell := range cells {
		cell.Value = b.Local(cell.name, cell.Value.Type)
	}
	carried := b.snapshot()
	b.repeats *= float64(max(span.Most, 1))
	before := b.Passes
	loop.Body = b.nested(func() {
		if span.Until != nil {
			b.Emit(&kir.Break{If: span.Until()})
		}
		body(index)
	})
	// Lavapipe may leave a loop that holds another as it is.
	if span.Unroll != kir.ByHint && span.Unroll != kir.ByCalls || b.Passes > before {
		b.Passes += b.repeats
	}
	b.repeats = repeats
	for i, cell := range cells {
		if cell.Value == carried[i] {
			b.Emit(&kir.Let{Dst: carried[i].Var, Value: inits[i]})
			cell.Value = inits[i]
			continue
		}
		out := b.Local(cell.name, cell.Value.Type)
		loop.Carries = append(loop.Carries, kir.Carry{Var: carried[i].Var, Out: out.Var, Init: inits[i], Next: cell.Value})
		cell.Value = out
	}
	b.Emit(loop)
}

// If emits a branch.
func (b *Builder) If(cond *ir.Expr, then func()) { b.IfElse(cond, then, func() {}) }

// IfAll is If for a condition that is the same in the whole workgroup, though it is computed from what each invocation holds.
func (b *Builder) IfAll(cond *ir.Expr, then func()) {
	if b.If(cond, then); cond.Op != ir.OpConst {
		b.scope.block[len(b.scope.block)-1].(*kir.If).Uniform = true
	}
}

// IfElse emits a branch with two arms.
func (b *Builder) IfElse(cond *ir.Expr, then, otherwise func()) {
	if cond.IsBool(true) {
		then()
		return
	} else if cond.IsBool(false) {
		otherwise()
		return
	}
	before := b.snapshot()
	branch := &kir.If{Cond: cond, Then: b.nested(then)}
	thens := b.snapshot()
	for i, cell := range b.cells {
		cell.Value = before[i]
	}
	branch.Else = b.nested(otherwise)
	for i, cell := range b.cells {
		if thens[i] != before[i] || cell.Value != before[i] {
			out := b.Local(cell.name, cell.Value.Type)
			branch.Merges = append(branch.Merges, kir.Merge{Out: out.Var, Then: thens[i], Else: cell.Value})
			cell.Value = out
		}
	}
	b.Emit(branch)
}

// Barrier emits a barrier of the workgroup.
func (b *Builder) Barrier() { b.Emit(&kir.Barrier{}) }

// Shuffle returns the value that another lane of the subgroup has.
func (b *Builder) Shuffle(value, lane *ir.Expr) *ir.Expr {
	out := b.Local("other", value.Type)
	b.Emit(&kir.Shuffle{Dst: out.Var, Value: value, Lane: lane})
	return out
}
