package shape

import "slices"

// A View is a copy-on-write shape of any rank. It reads the slice that it borrowed until an extent changes,
// and never writes to it. To pass on a View that may still change, borrow its Dims rather than copy it.
type View struct {
	extents []int
	owned   bool
}

// Borrow returns a view of extents, which must not change while the view reads them.
func Borrow(extents []int) View { return View{extents: slices.Clip(extents)} }

// Rank returns the number of axes.
func (v *View) Rank() int { return len(v.extents) }

// Dim returns the extent of an axis. It panics if v has no such axis.
func (v *View) Dim(axis int) int { return v.extents[axis] }

// Dims returns the extents for reading. They stay as they are when v changes later.
func (v *View) Dims() []int {
	v.owned = false
	return v.extents
}

// Set changes the extent of an axis, after copying the extents if others can see them. It panics if v has no such axis.
func (v *View) Set(axis, extent int) {
	if v.extents[axis] == extent {
		return
	}
	if !v.owned {
		v.extents, v.owned = slices.Clip(slices.Clone(v.extents)), true
	}
	v.extents[axis] = extent
}

// Elements returns the product of the extents. It reports false if that does not fit an int, or an extent is negative.
func (v *View) Elements() (n int, ok bool) {
	product := newProduct()
	for _, extent := range v.extents {
		if extent < 0 {
			return 0, false
		}
		product = product.times(extent)
	}
	return product.result()
}

// Shape returns v as a value, within the limits of [Of].
func (v *View) Shape() (Shape, error) { return Of(v.extents...) }

// Append appends the text of v to b.
func (v *View) Append(b []byte) []byte { return appendExtents(b, v.extents) }

// String returns v as a spec writes it, such as "[2, 3]".
func (v *View) String() string { return string(v.Append(nil)) }
