package ir

import "sync"

// Walk calls visit once for each distinct node of roots, users first. It skips the operands of a node for which visit is false.
// The roots are nil or from one Table.
func Walk(visit func(*Expr) bool, roots ...*Expr) {
	w := walkers.Get().(*walker)
	w.turn++
	for _, root := range roots {
		if root != nil {
			w.walk(visit, root)
		}
	}
	walkers.Put(w)
}

// A walker marks nodes by ID. Most walks are short, and would spend more on a map of their own than on their work.
type walker struct {
	// seen has the turn in which each node was last visited.
	seen []uint64
	turn uint64
}

var walkers = sync.Pool{New: func() any { return new(walker) }}

func (w *walker) walk(visit func(*Expr) bool, e *Expr) {
	if e.ID >= len(w.seen) {
		w.seen = append(w.seen, make([]uint64, e.ID+1-len(w.seen))...)
	}
	if w.seen[e.ID] == w.turn {
		return
	}
	w.seen[e.ID] = w.turn
	if visit(e) {
		for _, arg := range e.Args {
			w.walk(visit, arg)
		}
	}
}
