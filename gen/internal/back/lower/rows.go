package lower

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/runtime/plan"
)

// A Piece is one chunk of one row of a node of the kind Along: Count elements from First.
type Piece struct {
	*Builder
	Node                *flow.Node
	Batch               []*ir.Expr
	Chunk, First, Count *ir.Expr
}

// Chunks returns the number of chunks in each of a node's rows.
func (b *Builder) Chunks(n *flow.Node) *ir.Expr {
	if n.Chunks.Count == nil {
		return b.Int(1)
	}
	return b.Resolve(n.Chunks.Count)
}

// Pieces returns the number of chunks in all rows.
func (b *Builder) Pieces(n *flow.Node) *ir.Expr { return b.Mul(b.Points(n.Row.Batch()), b.Chunks(n)) }

// NthPiece returns one of those. Pieces that are neighbours in memory have neighbouring numbers.
func (b *Builder) NthPiece(n *flow.Node, number *ir.Expr) Piece {
	extents := n.Row.Point(ir.Extents(n.Row.Batch()), b.Chunks(n))
	coords := b.Unflatten(b.Ranged("piece", number, b.Int(0), b.Product(extents...), b.Bool(true)), extents)
	chunk := coords[n.Row.Axis]
	return b.Piece(n, slices.Delete(coords, n.Row.Axis, n.Row.Axis+1), chunk)
}

// Piece returns a chunk of the row at the coordinates batch.
func (b *Builder) Piece(n *flow.Node, batch []*ir.Expr, chunk *ir.Expr) Piece {
	whole := b.WholeRow(n, batch)
	if b.Chunks(n).IsInt(1) {
		return whole
	}
	size := b.Resolve(n.Chunks.Size)
	first := b.Mul(chunk, size)
	count := b.Max(b.Min(b.Sub(whole.Count, first), size), b.Int(0))
	return Piece{b, n, batch, chunk, first, b.Counted(count, b.Target.Most(size))}
}

// Position returns the place in the row of an element that is certainly in the piece.
func (p Piece) Position(offset *ir.Expr) *ir.Expr {
	position, length := p.Add(p.First, offset), p.Node.Row.Along().Hi
	if p.Inside(position, length).IsBool(true) {
		return position
	}
	return p.Ranged("k", position, p.Int(0), length, p.Bool(true))
}

// InOrder returns the i'th of count things in the order of the piece's steps.
func (p Piece) InOrder(i, count *ir.Expr) *ir.Expr {
	if p.Node.Row.Reversed {
		return p.Sub(p.Plus(count, -1), i)
	}
	return i
}

// Point returns the place in the row of an element that may be past the piece's end.
func (p Piece) Point(offset *ir.Expr) Point {
	valid := p.Less(offset, p.Count)
	if valid.IsBool(true) {
		return Point{p.Position(offset), valid}
	}
	return Point{p.Ranged("k", p.Add(p.First, offset), p.Int(0), p.Node.Row.Along().Hi, valid), valid}
}

// Coords returns the coordinates in the node's domain of a place in the row.
func (p Piece) Coords(position *ir.Expr) []*ir.Expr { return p.Node.Row.Point(p.Batch, position) }

// Kept returns the coordinates of the k'th result of a piece that is sorted or selected from. Only a TopK keeps its chunks apart.
func (p Piece) Kept(k *ir.Expr) []*ir.Expr {
	if p.Node.Row.Op == flow.TopK && p.Node.Chunks.Count != nil {
		return append(slices.Clip(p.Batch), p.Chunk, k)
	}
	return append(slices.Clip(p.Batch), k)
}

// WholeRow returns a row as one piece, whatever chunks the node has at other dims.
func (b *Builder) WholeRow(n *flow.Node, batch []*ir.Expr) Piece {
	return Piece{b, n, batch, b.Int(0), b.Int(0), b.Points(n.Row.Domain[n.Row.Axis : n.Row.Axis+1])}
}

// Operands evaluates e, which is in terms of the node's domain, at points of the row. It also returns their lowest fault.
func (p Piece) Operands(e *ir.Expr, points ...Point) (values []*ir.Expr, fault *ir.Expr) {
	for _, point := range points {
		values = append(values, p.Guarded(point.Valid, p.Bool(true), p.At(p.Node.Row.Domain, p.Coords(point.Index)).Apply(e))[1])
	}
	for i, value := range p.EvalAll(values) {
		values[i], fault = value.X, p.Lowest(fault, p.FaultIf(points[i].Valid, value.Fault, nil))
	}
	return values, fault
}

// Seed evaluates the piece's seed. That of a Deal needs a digit.
func (p Piece) Seed(digit *ir.Expr) Value {
	n := p.Node
	if n.Row.Op == flow.Summary {
		return Value{X: p.Target.Composer(n.Value).Identity}
	}
	vars := append(ir.Indexes(n.Row.Batch()), n.Chunks.Index, n.Row.Digit)
	values := append(slices.Clip(p.Batch), p.Chunk, digit)
	if digit == nil {
		vars, values = vars[:len(vars)-1], values[:len(values)-1]
	}
	return p.EvalAll([]*ir.Expr{p.Subst(vars, values).Apply(n.Chunks.Seed)})[0]
}

// Step does one step of a Recurrence or a Summary. The state starts as the seed, and is the taps or the map so far.
func (p Piece) Step(position, state *ir.Expr) (result Value, next *ir.Expr) {
	row := p.Node.Row
	at := p.Subst(append(ir.Indexes(row.Domain), row.TapVars()...), append(p.Coords(position), state.Components()...))
	if result = p.EvalAll([]*ir.Expr{at.Apply(p.Node.Value)})[0]; row.Op == flow.Summary {
		result.X = p.Join(p.Target.Composer(state), state, result.X)
	}
	result.X = p.Named(p.Node.Out.Name, result.X)
	if row.Op == flow.Summary {
		return result, result.X
	}
	return result, p.Map(state, func(i int, _ *ir.Expr) *ir.Expr {
		if row.Taps[i].Lag == 1 {
			return result.X.Components()[row.Taps[i].Result]
		}
		return state.Components()[i-1]
	})
}

// Named gives each component of a value a variable, so that a chain of steps stays shallow.
func (b *Builder) Named(name string, value *ir.Expr) *ir.Expr {
	return b.Map(value, func(_ int, component *ir.Expr) *ir.Expr { return b.Name(name, Value{X: component}) })
}

// StepInOrder does one step of an InOrder, and returns its fault.
func (p Piece) StepInOrder(position *ir.Expr) (fault *ir.Expr) {
	n := p.Node
	vars, values := ir.Indexes(n.Row.Domain), p.Coords(position)
	for _, tap := range n.Row.Taps {
		// The expressions that use the tap have its checks.
		result, subs := n.Results()[tap.Result], p.Subst(vars, values).All(tap.Subs)
		for i, sub := range p.EvalAll(subs) {
			subs[i] = sub.X
		}
		value := p.Local(result.Name, tap.Var.Type)
		p.Emit(&kir.Load{Dst: []*ir.Var{value.Var}, From: p.Memory(result, true), Index: p.Address(result, subs), If: p.InsideAll(subs, p.ResolveAll(result.Shape))})
		vars, values = append(vars, tap.Var), append(values, value)
	}
	r := p.Evaluate([]*flow.Node{n}, Instance{At: p.Subst(vars, values).Apply, Valid: p.Bool(true)})[0][0]
	for i, result := range n.Results() {
		// Rows are disjoint, which spares a narrow store its loop.
		store := &kir.Store{To: p.Memory(result, true), Index: p.Address(result, n.SubsOf(i, r.Subs)), Values: []*ir.Expr{r.Value.Components()[i]}, Own: true}
		p.If(r.Cond, func() { p.Emit(store) })
	}
	return p.FaultOf(r)
}

// Digit returns the digit of a key by which a Count or a Deal goes.
func (b *Builder) Digit(row flow.Row, key *ir.Expr) *ir.Expr {
	if row.Shift == 0 {
		key = b.merged(row, key)
	}
	digit := b.Apply(ir.OpAnd, b.Apply(ir.OpShr, key, b.Int(int64(row.Shift))), b.Const(key.Type, flow.Digits-1))
	return b.Convert(plan.I32, digit)
}

// merged returns a key with the row's twin replaced by the one that it ties with.
func (b *Builder) merged(row flow.Row, key *ir.Expr) *ir.Expr {
	if row.Twin == nil {
		return key
	}
	return b.Select(b.Eq(key, row.Twin), b.Const(key.Type, row.Twin.Bits^1), key)
}

// An Entry is a pair of a key and an index in the form in which it is compared: first by Key, then by Tag.
// The tag is twice the index, plus 1 for a twin.
type Entry struct{ Key, Tag *ir.Expr }

// Entry returns the entry for an operand at a point. Past the row's end, and for the index -1, that is the last there can be.
func (b *Builder) Entry(row flow.Row, operand *ir.Expr, at Point) Entry {
	key, index := operand.Components()[0], at.Index
	if operand.Op == ir.OpTuple {
		index = operand.Args[1]
	}
	tag := b.Apply(ir.OpShl, b.Convert(plan.U32, index), b.Int(1))
	if row.Twin != nil {
		tag = b.Apply(ir.OpOr, tag, b.Convert(plan.U32, b.Eq(key, row.Twin)))
	}
	last := b.LastEntry(key.Type)
	return Entry{b.Select(at.Valid, b.merged(row, key), last.Key), b.Select(at.Valid, tag, last.Tag)}
}

// LastEntry returns the entry that fills short rows.
func (b *Builder) LastEntry(key ir.Type) Entry {
	return Entry{b.Identity(ir.OpMin, key), b.Const(plan.U32, 1<<32-2)}
}

// Precedes returns whether x goes before y.
func (b *Builder) Precedes(x, y Entry) *ir.Expr {
	return b.Or(b.Apply(ir.OpLt, x.Key, y.Key), b.And(b.Eq(x.Key, y.Key), b.Apply(ir.OpLt, x.Tag, y.Tag)))
}

// Pair returns a node's results for an entry.
func (b *Builder) Pair(n *flow.Node, e Entry) []*ir.Expr {
	key, index := e.Key, b.Convert(plan.I32, b.Apply(ir.OpShr, e.Tag, b.Int(1)))
	if n.Row.Twin != nil {
		key = b.Apply(ir.OpXor, key, b.Convert(key.Type, b.Apply(ir.OpAnd, e.Tag, b.Const(plan.U32, 1))))
	}
	if n.Row.Op == flow.TopK {
		index = b.Select(b.Eq(e.Tag, b.LastEntry(key.Type).Tag), b.Int(-1), index)
	}
	return []*ir.Expr{key, index}[:len(n.Results())]
}

// Entries are two arrays, for keys and for tags.
type Entries struct{ Keys, Tags *kir.Memory }

// GetEntry loads an entry.
func (b *Builder) GetEntry(from Entries, index *ir.Expr) Entry {
	return Entry{b.Get(from.Keys, index), b.Get(from.Tags, index)}
}

// PutEntry stores an entry.
func (b *Builder) PutEntry(to Entries, index *ir.Expr, e Entry) {
	b.Put(to.Keys, index, e.Key)
	b.Put(to.Tags, index, e.Tag)
}

// Operand returns a Deal's operand where its rows are sorted whole, or where they are not.
func (b *Builder) Operand(n *flow.Node, whole bool) *ir.Expr {
	if n.Row.Whole == nil || n.Row.Whole.Op == ir.OpConst {
		return n.Value
	}
	return b.Replacer(map[*ir.Expr]*ir.Expr{n.Row.Whole: b.Bool(whole)}).Rewrite(n.Value)
}

// StoreCount stores a Count's result for a digit of the piece.
func (p Piece) StoreCount(digit, count *ir.Expr) {
	p.Put(p.Memory(p.Node.Out, true), p.Address(p.Node.Out, append(slices.Clip(p.Batch), p.Chunk, digit)), count)
}

// KeepKeys stores a Count's copy of the keys at points, if it makes one.
func (p Piece) KeepKeys(points []Point, keys []*ir.Expr) {
	for _, kept := range p.Node.Others {
		writes := make([]Write, len(points))
		for i, point := range points {
			writes[i] = Write{p.Address(kept, p.Coords(point.Index)), keys[i], point.Valid}
		}
		p.Store(p.Memory(kept, true), writes)
	}
}
