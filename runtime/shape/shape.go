// Package shape describes the extents of row-major arrays without touching the heap.
//
// [Shape] is a comparable value of rank 0 to 8; the types that kiln generates for a spec's named shapes convert to it.
// [View] borrows a slice of any rank. Only errors and String methods allocate.
package shape

import (
	"fmt"
	"math"
	"math/bits"
	"strconv"
)

const (
	// MaxRank is the most axes that a Shape has.
	MaxRank = 8
	// MaxExtent is the largest extent of an axis, as in a spec.
	MaxExtent = math.MaxInt32
)

// A Shape is a list of extents. Shapes compare with == and work as map keys. The zero Shape is a scalar's.
type Shape struct {
	// Four words stay in registers, which an array would not. They hold eight 32-bit lanes, the last axis in the lowest,
	// so that shapes of any ranks line up as broadcasting wants. A lane is present|extent^1: an extent of 1
	// and a missing axis both have no value bits, and broadcasting is an OR.
	w0, w1, w2, w3 uint64
}

const (
	present   = 1 << 31
	presence  = present<<32 | present
	valueBits = MaxExtent<<32 | MaxExtent
)

// Of returns the shape with the given extents. It refuses more than [MaxRank] of them, and any outside 0 to [MaxExtent].
func Of(extents ...int) (Shape, error) {
	var s Shape
	var all int
	switch e := extents; len(e) {
	case 0:
	case 1:
		s.w0, all = lane(e[0]), e[0]
	case 2:
		s.w0, all = pair(e[0], e[1]), e[0]|e[1]
	case 3:
		s.w1, s.w0, all = lane(e[0]), pair(e[1], e[2]), e[0]|e[1]|e[2]
	case 4:
		s.w1, s.w0, all = pair(e[0], e[1]), pair(e[2], e[3]), e[0]|e[1]|e[2]|e[3]
	default:
		return ofAny(extents)
	}
	if uint(all) > MaxExtent {
		return ofAny(extents)
	}
	return s, nil
}

// ofAny is Of for the ranks that are not written out, and for errors.
func ofAny(extents []int) (Shape, error) {
	if len(extents) > MaxRank {
		return Shape{}, fmt.Errorf("shape: rank %d is more than %d", len(extents), MaxRank)
	}
	var s Shape
	for axis, n := range extents {
		if uint(n) > MaxExtent {
			return Shape{}, extentError(axis, n)
		}
		s = Shape{s.w0<<32 | lane(n), s.w1<<32 | s.w0>>32, s.w2<<32 | s.w1>>32, s.w3<<32 | s.w2>>32}
	}
	return s, nil
}

// Must is like [Of] but panics instead of returning an error.
func Must(extents ...int) Shape {
	s, err := Of(extents...)
	if err != nil {
		panic(err)
	}
	return s
}

func extentError(axis, n int) error {
	return fmt.Errorf("shape: extent %d of axis %d is outside 0 to %d", n, axis, MaxExtent)
}

func lane(extent int) uint64 { return uint64(extent) ^ (present | 1) }

func pair(outer, inner int) uint64 { return lane(outer)<<32 | lane(inner) }

// extent is the inverse of lane. It ignores the bits above one.
func extent(lane uint64) int { return int(lane&MaxExtent ^ 1) }

// last returns the last extent; a scalar's is 1.
func (s Shape) last() int { return extent(s.w0) }

// outer returns s without its last axis.
func (s Shape) outer() Shape {
	return Shape{s.w0>>32 | s.w1<<32, s.w1>>32 | s.w2<<32, s.w2>>32 | s.w3<<32, s.w3 >> 32}
}

// Rank returns the number of axes.
func (s Shape) Rank() int {
	return bits.OnesCount64(s.w0&presence | s.w1&presence>>1 | s.w2&presence>>2 | s.w3&presence>>3)
}

// Dim returns the extent of an axis. It panics if s has no such axis.
func (s Shape) Dim(axis int) int {
	dims := s.Dims()
	return dims[:s.Rank()][axis]
}

// Dims returns the extents in its first [Shape.Rank] elements. The rest are 0.
func (s Shape) Dims() (dims [MaxRank]int) {
	for axis := s.Rank() - 1; axis >= 0; axis-- {
		dims[axis], s = s.last(), s.outer()
	}
	return dims
}

// Elements returns the product of the extents, and whether it fits an int.
func (s Shape) Elements() (n int, ok bool) {
	product := newProduct()
	for ; s.w0 != 0; s = s.outer() {
		product = product.times(s.last())
	}
	return product.result()
}

// Strides returns for each axis the elements between neighbours along it. They are exact if [Shape.Elements] fits and is not 0.
func (s Shape) Strides() (strides [MaxRank]int) {
	// The usual ranks are written out, which spares them the loop and the count of axes.
	a := extent(s.w0)
	b := a * extent(s.w0>>32)
	switch {
	case s.w2 != 0:
	case s.w1>>32 != 0:
		return [MaxRank]int{b * extent(s.w1), b, a, 1}
	case s.w1 != 0:
		return [MaxRank]int{b, a, 1}
	case s.w0>>32 != 0:
		return [MaxRank]int{a, 1}
	}
	for axis, stride := s.Rank()-1, 1; axis >= 0; axis-- {
		strides[axis], stride, s = stride, stride*s.last(), s.outer()
	}
	return strides
}

// Offset returns the position of an element in row-major order.
// It reports false unless index has one subscript within each axis and the element count fits an int.
func (s Shape) Offset(index ...int) (offset int, ok bool) {
	if len(index) != s.Rank() {
		return 0, false
	}
	stride := newProduct()
	for axis := len(index) - 1; axis >= 0; axis-- {
		if uint(index[axis]) >= uint(s.last()) {
			return 0, false
		}
		offset += index[axis] * int(stride.low)
		stride, s = stride.times(s.last()), s.outer()
	}
	if _, ok := stride.result(); !ok {
		return 0, false
	}
	return offset, true
}

// Broadcast returns the shape that s and t broadcast to by NumPy's rule, and whether there is one.
func (s Shape) Broadcast(t Shape) (Shape, bool) {
	clashes := clash(s.w0, t.w0) | clash(s.w1, t.w1)
	if s.w2&t.w2 != 0 { // both have more than four axes
		clashes |= clash(s.w2, t.w2) | clash(s.w3, t.w3)
	}
	if clashes&presence != 0 {
		return Shape{}, false
	}
	return Shape{s.w0 | t.w0, s.w1 | t.w1, s.w2 | t.w2, s.w3 | t.w3}, true
}

// CanBroadcast reports whether s and t broadcast together.
func (s Shape) CanBroadcast(t Shape) bool {
	_, ok := s.Broadcast(t)
	return ok
}

// clash sets the top bit of each lane in which a and b have different extents, neither of them 1.
// Adding valueBits carries into that bit exactly where a lane is not 0.
func clash(a, b uint64) uint64 {
	a, b = a&valueBits, b&valueBits
	return (a + valueBits) & (b + valueBits) & (a ^ b + valueBits)
}

// Append appends the text of s, such as "[2, 3]", to b.
func (s Shape) Append(b []byte) []byte {
	dims := s.Dims()
	return appendExtents(b, dims[:s.Rank()])
}

// String returns s as a spec writes it, such as "[2, 3]".
func (s Shape) String() string { return string(s.Append(make([]byte, 0, 12*MaxRank))) }

func appendExtents(b []byte, extents []int) []byte {
	b = append(b, '[')
	for axis, n := range extents {
		if axis > 0 {
			b = append(b, ", "...)
		}
		b = strconv.AppendInt(b, int64(n), 10)
	}
	return append(b, ']')
}

// A product multiplies extents and remembers whether bits were lost. A later 0 makes it exact again.
type product struct{ low, lost uint }

func newProduct() product { return product{low: 1} }

func (p product) times(n int) product {
	if n == 0 {
		return product{}
	}
	high, low := bits.Mul(p.low, uint(n))
	return product{low, p.lost | high}
}

func (p product) result() (int, bool) {
	if p.lost != 0 || p.low > math.MaxInt {
		return 0, false
	}
	return int(p.low), true
}
