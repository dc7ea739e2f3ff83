package ir

import "github.com/kiln/kiln/runtime/plan"

// Counts reports whether e is a count, or a sum of 8- or 16-bit values. Nobody means those to wrap,
// so a total that does not fit an i32 is a fault. It holds of the expressions that package check makes.
func (e *Expr) Counts() bool {
	return e.Op == OpReduce && (e.Reduction == Count || e.Reduction == Sum && e.Type == plan.I32 && e.Body().isNarrow())
}

// isNarrow reports whether an i32 is read from at most 16 bits, converted from or to them, or a choice among such values.
func (e *Expr) isNarrow() bool {
	narrow := true
	Walk(func(e *Expr) bool {
		// The only bools here are the conditions of selects.
		if e.Type == plan.Bool {
			return false
		}
		chooses := e.Op == OpSelect || e.Op == OpMin || e.Op == OpMax
		narrow = narrow && (chooses || e.isNarrowLeaf())
		return chooses
	}, e)
	return narrow
}

func (e *Expr) isNarrowLeaf() bool {
	switch e.Op {
	case OpConst:
		v, _ := e.Int()
		return -1<<15 <= v && v < 1<<16
	case OpLoad:
		return e.Buffer.Type.Size() < 4
	case OpConvert:
		return e.Stored.Size() < 4 || e.Args[0].Type == plan.Bool
	}
	return false
}
