package ir

// An Along joins consecutive statements of a rule into one that works along an index, not point by point.
// They share it, their Ranges and their Cond. A row is the points that differ only in Index.
type Along struct {
	Kind  AlongKind
	Index *Var
}

// An AlongKind is what the statements of an Along do with a row.
type AlongKind uint8

const (
	// Ordered and Reversed are recurrences: the statements run, all at once, for one value of the index after another,
	// and their loads of the targets see what earlier values stored. The targets differ, and no two rows share an element.
	Ordered AlongKind = iota + 1
	Reversed

	// The rest are functions of rows. Each statement assigns, with = and no condition, all of an undeclared temp that no
	// other one assigns. Subs are the indexes of Ranges, which start at 0, and Index is the last. Value is the operand's element.

	// Sort has one statement, whose target has the operand's type and shape.
	Sort
	// ArgSort has one statement, whose target is i32.
	ArgSort
	// TopK has two statements with the same Value, for the values and their indexes. K is the last extent of the targets.
	TopK
	// FFT and InverseFFT have two statements, for the real and the imaginary part. The length is a constant.
	FFT
	InverseFFT
)

var alongNames = [...]string{"", "ordered", "reversed", "sort", "argsort", "topk", "fft", "ifft"}

func (k AlongKind) String() string { return alongNames[k] }

// IsRecurrence reports whether k is Ordered or Reversed.
func (k AlongKind) IsRecurrence() bool { return k == Ordered || k == Reversed }

// Groups cuts statements into those that run together: the ones that share an Along, and each other one alone.
func Groups(stmts []*Stmt) (groups [][]*Stmt) {
	for len(stmts) > 0 {
		n := 1
		for n < len(stmts) && stmts[0].Along != nil && stmts[n].Along == stmts[0].Along {
			n++
		}
		groups, stmts = append(groups, stmts[:n:n]), stmts[n:]
	}
	return groups
}
