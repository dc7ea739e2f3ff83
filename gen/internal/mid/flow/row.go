package flow

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// A RowOp is what a node of the kind Along does with each row of its operand, which is its Value.
type RowOp uint8

const (
	// Recurrence gives each point its Value, in which taps stand for the results of earlier steps.
	// Chunks.Seed has what they stand for at the first step of a chunk.
	Recurrence RowOp = iota + 1
	// Summary composes, in order, the affine maps that Value gives within each chunk: see Spec.Affine.
	Summary
	// InOrder is Updates of several bases, one step after another. Its taps read them as they are at each step.
	// Subs has the subscripts of all results, end to end.
	InOrder
	// Sort orders pairs of a key and an index. Both results of an equal key go by the index, which rises along a row.
	Sort
	// Count counts the keys of each chunk by their digit. A second result, if any, is a copy of the keys.
	Count
	// Deal is a stable sort by one digit, of keys or of pairs. Chunks.Seed has the number of keys
	// with the digit Digit in the chunks before, and in the whole row.
	Deal
	// TopK is the start of Sort's results, for each chunk. It skips the pairs whose index is -1, and fills short rows with them.
	TopK
	// FFT is one pass of Stockham's algorithm over pairs of a real and an imaginary part.
	FFT
)

func (op RowOp) String() string {
	return [...]string{"", "recurrence", "summary", "inorder", "sort", "count", "deal", "topk", "fft"}[op]
}

// DigitBits is the width of a radix sort's digit, and Digits the number of its values.
const (
	DigitBits = 8
	Digits    = 1 << DigitBits
)

// A Row describes a node of the kind Along.
type Row struct {
	Op RowOp
	// Domain has the points of the operand. A row runs along the range at Axis; the others are also among the node's Axes.
	Domain   []ir.Range
	Axis     int
	Reversed bool
	Taps     []Tap
	// OtherBases has the base of each of an InOrder's Others.
	OtherBases []*ir.Buffer

	// Twin, if set, is a key that ties with the one that differs in the last bit, as -0 does with 0.
	Twin *ir.Expr
	// Bits is the number of low bits in which keys can differ, and Shift that of the bits below a digit.
	Bits, Shift int
	Digit       *ir.Var
	// Whole holds at the dims where a Deal's rows are so short that no pass precedes it, and it must be a Sort.
	Whole *ir.Expr

	// An FFT combines Radix transforms of the length Done into one.
	Radix, Done int
}

// A Tap is a variable that stands for an element of one of a node's results: Lag steps before, or in an InOrder at Subs.
type Tap struct {
	Var         *ir.Var
	Result, Lag int
	Subs        []*ir.Expr
}

// Along returns the range along which rows run.
func (r Row) Along() ir.Range { return r.Domain[r.Axis] }

// Batch returns the ranges that tell rows apart.
func (r Row) Batch() []ir.Range { return slices.Delete(slices.Clone(r.Domain), r.Axis, r.Axis+1) }

// Point returns the coordinates of the element at a position in a row.
func (r Row) Point(batch []*ir.Expr, position *ir.Expr) []*ir.Expr {
	return slices.Insert(slices.Clone(batch), r.Axis, position)
}

// Across reports whether the neighbours in memory belong to different rows.
func (r Row) Across() bool { return r.Axis < len(r.Domain)-1 }

// TapVars returns the variable of each tap.
func (r Row) TapVars() (vars []*ir.Var) {
	for _, tap := range r.Taps {
		vars = append(vars, tap.Var)
	}
	return vars
}

// Domain returns the points at which the node evaluates its Value.
func (n *Node) Domain() []ir.Range {
	if n.Kind == Along {
		return n.Row.Domain
	}
	return n.Axes
}

// Forwards reports whether the node's results can reach other members of its nest, each at its own point.
func (n *Node) Forwards() bool {
	return n.Kind == Scan || n.Kind == Along && n.Row.Op != InOrder && n.Row.Op != Count && n.Row.Op != Summary
}

// Bases returns the values that the node's results start from: one for each, or none.
func (n *Node) Bases() []*ir.Buffer {
	if n.Base == nil {
		return nil
	}
	return append([]*ir.Buffer{n.Base}, n.Row.OtherBases...)
}

// BaseOf returns the value that one of the node's results starts from, or nil.
func (n *Node) BaseOf(result *ir.Buffer) *ir.Buffer {
	if n.Base == nil {
		return nil
	}
	return n.Bases()[slices.Index(n.Results(), result)]
}

// SubsOf cuts those of the i'th result out of subscripts that are laid out as an InOrder's.
func (n *Node) SubsOf(i int, subs []*ir.Expr) []*ir.Expr {
	for _, earlier := range n.Results()[:i] {
		subs = subs[len(earlier.Shape):]
	}
	return subs[:len(n.Results()[i].Shape)]
}

// NewAlong returns a node of the kind Along, with a result of the given shape for each component of value.
func (s *Spec) NewAlong(name string, shape []*ir.Expr, row Row, value *ir.Expr, origin Origin) *Node {
	n := &Node{Kind: Along, Out: Temp(name, value.Type, shape), Value: value, Cond: s.Bool(true), Row: row, Origin: origin}
	n.Axes, n.Subs = s.Axes(shape)
	n.AddOthers()
	return n
}

// NewRows returns a row that runs along a new index, after the ranges of batch, and that index.
func (s *Spec) NewRows(op RowOp, batch []ir.Range, length *ir.Expr) (Row, *ir.Expr) {
	k := s.LoopIndex("k", s.Int(0), length)
	return Row{Op: op, Domain: append(slices.Clip(batch), ir.Range{Index: k.Var, Lo: s.Int(0), Hi: length}), Axis: len(batch)}, k
}
