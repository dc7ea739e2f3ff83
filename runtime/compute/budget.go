package compute

import (
	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/internal/derive"
)

// A budget is the work at which a segment should end. Short segments keep a run cancellable, and
// clear of the driver's watchdog, which resets a GPU after about 2 s. Each limit takes a slow
// device of its kind a few tenths of a second at most.
type budget struct {
	// The shares of a segment that one byte and one operation take.
	perByte, perOperation float64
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
		return budget{1.0 / (16 << 30), 1.0 / (1 << 38)}
	case backend.Software:
		return budget{1.0 / (256 << 20), 1.0 / (1 << 25)}
	}
	return budget{1.0 / (1 << 30), 1.0 / (1 << 34)}
}

// cost returns the share of a segment that an op takes. Memory traffic and arithmetic overlap, so the largest counts.
func (b *budget) cost(bytes int64, w derive.Work) float64 {
	// The built-in max takes several times as long, for the sake of NaN.
	cost := float64(bytes) * b.perByte
	if all := w.Operations * b.perOperation; all > cost {
		cost = all
	}
	if serial := w.Operations * w.Share / serialOperations; serial > cost {
		cost = serial
	}
	return cost
}
