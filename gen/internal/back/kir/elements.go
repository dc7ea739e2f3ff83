package kir

import "github.com/kiln/kiln/gen/internal/ir"

// The statements here need plan.MatrixElements, and matrices of f32 of which a subgroup has whole rows.
// A matrix that is one fragment across can stand for a value of each row.

// EachElement runs Body for each element of a matrix that the invocation holds. Body has no statement on whole matrices, and no barrier.
type EachElement struct {
	Of   *Matrix
	Body Block
}

// ElementPlace gives the row and the column of the element in hand, counted from the subgroup's first.
type ElementPlace struct{ Row, Col *ir.Var }

// ElementLoad reads the element in hand from a matrix with the same rows.
// In one that is a single fragment across, all elements with the same place in their fragments are one.
type ElementLoad struct {
	Dst  *ir.Var
	From *Matrix
}

// ElementStore writes what ElementLoad reads.
type ElementStore struct {
	To    *Matrix
	Value *ir.Expr
}

// MatrixReduce gives all elements in each row of a matrix, which is one fragment across, their sum, or with OpMax what Greatest does.
type MatrixReduce struct {
	Op ir.Op
	To *Matrix
}

// MatrixRound defines a left operand, as MatrixLoad does, by rounding sums to factors. A fragment's columns must equal its depth.
type MatrixRound struct {
	Dst  *Operand
	From *Matrix
}

func (*EachElement) stmt()  {}
func (*ElementPlace) stmt() {}
func (*ElementLoad) stmt()  {}
func (*ElementStore) stmt() {}
func (*MatrixReduce) stmt() {}
func (*MatrixRound) stmt()  {}
