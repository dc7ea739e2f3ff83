package compute

import "github.com/kiln/kiln/runtime/internal/backend"

// A budget is the work at which a segment should end. Short segments keep a run cancellable, and
// clear of the driver's watchdog, which resets a GPU after about 2 s. Each limit takes a slow
// device of its kind a few tenths of a second at most.
type budget struct {
	bytes, operations float64
}

const (
	// segmentOps bounds the ops of a segment, roughly.
	segmentOps = 512
	// serialOperations bounds the work of one invocation, which the rest of the device cannot speed up.
	serialOperations = 1 << 24
)

func budgetOf(kind backend.Kind) budget {
	switch kind {
	case backend.Discrete:
		return budget{16 << 30, 1 << 38}
	case backend.Integrated:
		return budget{1 << 30, 1 << 34}
	}
	return budget{1 << 30, 1 << 27}
}

// cost returns the share of a segment that an op takes. Memory traffic and arithmetic overlap, so the larger counts.
func (b budget) cost(bytes int64, operations float64, invocations int64) float64 {
	cost := float64(bytes) / b.bytes
	if serial := serialOperations * float64(invocations); operations > cost*min(b.operations, serial) {
		return operations / min(b.operations, serial)
	}
	return cost
}
