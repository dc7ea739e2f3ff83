package plan

// A MatrixShape is what a subgroup multiplies at once: Rows by Depth factors with Depth by Cols.
// Each is a power of two from 8 on. Rows and Cols are at most 16, and Depth factors take from 8 to 32 bytes.
type MatrixShape struct{ Rows, Cols, Depth int64 }

// MatrixShapes has a device's shape for each Type of factors, which is zero where it has none.
type MatrixShapes [BF16 + 1]MatrixShape

// Matrices is the features of all types of factors.
const Matrices = MatrixF16 | MatrixBF16 | MatrixI8 | MatrixU8

// MatrixFeature returns the feature that multiplies factors of type t, or 0 if there is none.
func MatrixFeature(t Type) Features {
	switch t {
	case F16:
		return MatrixF16
	case BF16:
		return MatrixBF16
	case I8:
		return MatrixI8
	case U8:
		return MatrixU8
	}
	return 0
}
