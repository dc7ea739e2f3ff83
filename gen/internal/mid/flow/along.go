package flow

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/simplify"
)

// along adds the statements that share an ir.Along. A function of rows becomes one node, whose results each target takes.
func (b *builder) along(group []*ir.Stmt) {
	kind := group[0].Along.Kind
	if kind.IsRecurrence() {
		b.recurrence(group)
		return
	}
	f := b.rowFunction(group)
	var values []*ir.Expr
	switch kind {
	case ir.Sort:
		values = f.sort()[:1]
	case ir.ArgSort:
		values = f.sort()[1:]
	case ir.TopK:
		values = f.topK()
	default:
		values = f.fft(kind == ir.InverseFFT)
	}
	for i, stmt := range group {
		home, origin := b.homes[stmt.Target], b.origin
		origin.Variable = home.Name
		b.assign(home, b.Define(version(home), nil, b.Convert(home.Type, values[i]), origin))
	}
}

// A rowFunction is a call on its way to a node. Its methods return the elements of its targets at their shared axes.
type rowFunction struct {
	*builder
	row Row
	// operands has each statement's element at the index k.
	operands []*ir.Expr
	k        *ir.Expr
	names    []string
	// length is the last extent of the targets.
	length *ir.Expr
}

func (b *builder) rowFunction(group []*ir.Stmt) *rowFunction {
	t, source, shape := newTranslator(b.Spec, b), group[0].Ranges, b.homes[group[0].Target].Shape
	last := len(source) - 1
	batch, coords := b.Axes(shape[:last])
	var own []ir.Range
	for i, r := range source[:last] {
		t.vars[r.Index], own = coords[i], append(own, r)
	}
	// This only hands on the user's names.
	b.Onto(own, coords)
	f := &rowFunction{builder: b, length: shape[last]}
	f.row, f.k = b.NewRows(0, batch, b.onHost(source[last].Hi))
	t.vars[source[last].Index] = f.k
	for _, stmt := range group {
		f.operands, f.names = append(f.operands, t.expr(stmt.Value)), append(f.names, stmt.Target.Name)
	}
	return f
}

// at returns e at a position in the row.
func (f *rowFunction) at(e, position *ir.Expr) *ir.Expr {
	return f.Subst([]*ir.Var{f.k.Var}, []*ir.Expr{position}).Apply(e)
}

// add returns the elements of a new node's results, or of an earlier one that has the same.
func (f *rowFunction) add(op RowOp, operands ...*ir.Expr) []*ir.Expr {
	f.row.Op = op
	n := f.NewAlong(f.origin.Variable, append(ir.Extents(f.row.Batch()), f.length), f.row, f.Tuple(operands...), f.origin)
	same := slices.IndexFunc(f.block.Nodes, func(old *Node) bool {
		return old.Row.Op == op && old.Unit == n.Unit && old.Workgroup == n.Workgroup && slices.Equal(old.Axes, n.Axes) &&
			old.Row.Along().Hi == n.Row.Along().Hi && old.Value == f.at(n.Value, f.Var(old.Row.Along().Index))
	})
	if same >= 0 {
		n = f.block.Nodes[same]
	} else {
		for i, result := range n.Results() {
			result.Name = f.names[min(i, len(f.names)-1)]
		}
		f.block.Add(n)
	}
	return slices.Clone(f.LoadAll(n.Results(), n.Subs).Components())
}

// isTrivial reports whether the results have no axis to run along.
func (f *rowFunction) isTrivial() bool { return f.length.IsInt(0) || f.length.IsInt(1) }

func (f *rowFunction) sort() []*ir.Expr {
	if f.isTrivial() {
		// The index is 0 either way. The choice keeps the operand's faults, and folds away if it has none.
		only := f.at(f.operands[0], f.Int(0))
		return []*ir.Expr{only, f.Select(f.Eq(only, f.Zero(only.Type)), f.Int(0), f.Int(0))}
	}
	keys := f.keysFor(f.operands[0])
	f.row.Twin, f.row.Bits = keys.twin, keys.bits
	results := f.add(Sort, keys.encode(f.operands[0]), f.k)
	return []*ir.Expr{keys.decode(results[0]), results[1]}
}

func (f *rowFunction) topK() []*ir.Expr {
	x := f.operands[0]
	if f.isTrivial() {
		best := f.Whole(f.Reduce(ir.ArgMax, f.Tuple(x, f.k), f.Bool(true), f.row.Along())).Components()
		return []*ir.Expr{best[0], f.Select(f.Eq(best[1], f.Int(simplify.NoIndex)), f.Int(-1), best[1])}
	}
	// The largest come first once every bit is flipped.
	keys := f.keysFor(x)
	if keys.twin != nil {
		f.row.Twin = f.Apply(ir.OpComplement, keys.twin)
	}
	results := f.add(TopK, f.Apply(ir.OpComplement, keys.encode(x)), f.k)
	value := keys.decode(f.Apply(ir.OpComplement, results[0]))
	return []*ir.Expr{f.Select(f.Eq(results[1], f.Int(-1)), f.Identity(ir.OpMax, x.Type), value), results[1]}
}

// fft transforms the operands. The inverse is the same with the two parts swapped before and after, and scaled.
func (f *rowFunction) fft(inverse bool) []*ir.Expr {
	if f.isTrivial() {
		return []*ir.Expr{f.at(f.operands[0], f.Int(0)), f.at(f.operands[1], f.Int(0))}
	}
	length, _ := f.length.Int()
	f.row.Radix, f.row.Done = int(length), 1
	if !inverse {
		return f.add(FFT, f.operands...)
	}
	slices.Reverse(f.names)
	results := f.add(FFT, f.operands[1], f.operands[0])
	scale := f.Float(results[0].Type, 1/float64(length))
	return []*ir.Expr{f.Mul(results[1], scale), f.Mul(results[0], scale)}
}
