package pool

// An Arena hands out consecutive parts of one slice, for a batch of temporaries that end together.
// It is not for concurrent use.
type Arena[T any] struct {
	memory []T
	used   int
}

// NewArena returns an arena over memory.
func NewArena[T any](memory []T) *Arena[T] { return &Arena[T]{memory: memory} }

// Alloc returns the next n elements, which hold whatever they held, or false if fewer are left.
func (a *Arena[T]) Alloc(n int) ([]T, bool) {
	if n < 0 || n > len(a.memory)-a.used {
		return nil, false
	}
	a.used += n
	return a.memory[a.used-n : a.used : a.used], true
}

// Used returns the number of elements handed out, which is the offset of the next.
func (a *Arena[T]) Used() int { return a.used }

// Reset takes back all parts.
func (a *Arena[T]) Reset() { a.used = 0 }
