package derive

import (
	"fmt"
	"math"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/plan"
)

// maxStackBytes is more than any machine holds, and far from overflow.
const maxStackBytes = 1 << 48

// SliceBytes returns the size of one slice along the first axis.
func (e *Extent) SliceBytes() int64 { return e.Bytes / max(e.Shape[0], 1) }

// SliceOffset returns the byte at which a slice starts. For an index outside the buffer it is that of the nearest.
func (e *Extent) SliceOffset(index int64) int64 {
	return max(min(index, e.Shape[0]-1), 0) * e.SliceBytes()
}

// Window returns the range of bytes to bind for the slice at an offset.
func (e *Extent) Window(offset int64) (start, size int64) {
	start = offset &^ (plan.Alignment - 1)
	return start, RoundUp(offset+e.SliceBytes(), plan.Padding) - start
}

// sizeStack sets the bytes of a stacked buffer that is too large to bind whole, or says why even its slices are.
func (e *Extent) sizeStack(b *plan.Buffer, device *backend.Info) error {
	elements := countElements(e.Shape[1:])
	slice := b.Type.Bytes(elements)
	// The binding of a slice may start this far before it.
	lead := plan.Alignment - min(slice&-slice, plan.Alignment)
	switch {
	case elements+lead > math.MaxInt32:
		return fmt.Errorf("buffer %s is %w: it has shape %v, and each slice along its first axis holds under 2^31 elements", b.Name, backend.ErrTooLarge, e.Shape)
	case RoundUp(lead+slice, plan.Padding) > device.BindingBytes:
		return fmt.Errorf("buffer %s is %w: each slice along its first axis takes %d bytes to bind, and %s binds at most %d",
			b.Name, backend.ErrTooLarge, lead+slice, device.Name, device.BindingBytes)
	case e.Shape[0] > min(math.MaxInt32, maxStackBytes/slice):
		return fmt.Errorf("buffer %s is %w: it has %d slices of %d bytes", b.Name, backend.ErrTooLarge, e.Shape[0], slice)
	}
	e.Bytes = e.Shape[0] * slice
	return nil
}
