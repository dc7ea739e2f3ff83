package kir

import "github.com/kiln/kiln/gen/internal/ir"

// StripRows is the height of a Matrix's strips. The rows of every device's fragments divide it.
const StripRows = 16

// A Fragment is the shape that the device multiplies at once, as specialization constants.
type Fragment struct {
	// Factors is the type of what it multiplies.
	Factors           ir.Type
	Rows, Cols, Depth *ir.Expr
}

// A Matrix is a subgroup's share of some sums, spread over its registers in a way that only the driver knows.
// The whole subgroup must reach each statement on one, with the same operands.
type Matrix struct {
	Name string
	// It has Strips of StripRows rows, and is Across fragments wide. In a Panel those start Spacing rows and Gap columns apart.
	// The expressions are specialization constants.
	Strips, Across, Gap *ir.Expr
	Spacing             int
}

// An Operand is the factors for some Depth of a product, which a subgroup holds in its registers.
type Operand struct {
	Name string
	// It has the rows of a matrix shaped like Of if it is the Left one, and else its columns.
	Of    *Matrix
	Left  bool
	Depth int
}

// Factors are in a panel, unless they are Held.
type Factors struct {
	Panel
	Held *Operand
}

// A Panel is a matrix in shared memory of u32 words. Its lines start Pitch words apart, from Index on; both are multiples of 4.
type Panel struct {
	Memory *Memory
	Index  *ir.Expr
	Pitch  int
	// AlongDepth says that a line of factors is a row of the left operand or a column of the right one.
	AlongDepth bool
	Span       Span
}

// MatrixClear makes all sums zero.
type MatrixClear struct{ To *Matrix }

// MatrixLoad defines an operand, from here to the end of its block.
type MatrixLoad struct {
	Dst  *Operand
	From Panel
}

// MatrixMulAdd adds a product.
type MatrixMulAdd struct {
	To          *Matrix
	Left, Right Factors
	Depth       int
}

// MatrixAdd adds sums of the same shape.
type MatrixAdd struct{ To, From *Matrix }

// MatrixScale multiplies each row by an f32. Those are the words of one line of By.
type MatrixScale struct {
	To *Matrix
	By Panel
}

// MatrixStore writes the bits of one of a matrix's equal Parts, a line for each row. Part is a constant once loops are unrolled.
type MatrixStore struct {
	From  *Matrix
	Part  *ir.Expr
	Parts int
	// Abreast says that the parts stand side by side. Otherwise each is a strip.
	Abreast bool
	To      Panel
}

// LoadWords reads the Quad'th 16 bytes of a binding as four u32, whatever its type. If is as in Load.
type LoadWords struct {
	Dst      []*ir.Var
	From     *Memory
	Quad, If *ir.Expr
}

// Funnel gives the four words that start some Bytes into eight Words. Only the lowest four bits of that number count.
type Funnel struct {
	Dst   []*ir.Var
	Words []*ir.Expr
	Bytes *ir.Expr
}

// Pack converts Values to the kernel's factors, and joins them in a u32 with the first lowest.
type Pack struct {
	Dst    *ir.Var
	Values []*ir.Expr
	// Rounded, if set, takes each float as it has been packed.
	Rounded []*ir.Var
}

func (*MatrixClear) stmt()  {}
func (*MatrixLoad) stmt()   {}
func (*MatrixMulAdd) stmt() {}
func (*MatrixAdd) stmt()    {}
func (*MatrixScale) stmt()  {}
func (*MatrixStore) stmt()  {}
func (*LoadWords) stmt()    {}
func (*Funnel) stmt()       {}
func (*Pack) stmt()         {}
