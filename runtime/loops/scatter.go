package loops

import (
	"math"
	"math/bits"
	"sync/atomic"
	"unsafe"
)

const (
	// negligible is the share of a term that its addition may round away.
	negligible = 0x1p-15
	// overdue is the share of an element at which its residual is added to it.
	overdue = 0x1p-18
)

// Add adds x to target[at]. What that rounds away waits in residual, until it is large enough for the element to take it.
// If contended, other goroutines may be adding to target too.
func Add(target, residual []float32, at int32, x float32, contended bool) {
	allowed := abs(x) * negligible
	for {
		sum, lost := twoSum(&target[at], x, contended)
		if !(abs(lost) > allowed) {
			return
		}
		word := locate(residual, len(target), at, contended)
		if word == nil {
			return
		}
		kept, rest := twoSum(word, lost, contended)
		if !(abs(kept) > abs(sum)*overdue) {
			return
		}
		x = math.Float32frombits(atomic.SwapUint32(asBits(word), 0)) + rest
	}
}

// TryAdd adds x to *p if their sizes show that too little can round away to matter. Otherwise x is for Add.
func TryAdd(p *float32, x float32) bool {
	// Half an ULP of 512x is negligible. Without their signs floats are in the order of their bits, and less one, 0 is the greatest.
	if *asBits(p)<<1 > math.Float32bits(511*x)<<1-1 {
		return false
	}
	*p += x
	return true
}

// twoSum adds x to *p, and returns the sum and what it rounded away.
func twoSum(p *float32, x float32, contended bool) (sum, lost float32) {
	var old float32
	if contended {
		old = fetchAdd(p, x)
	} else {
		old = *p
		*p = old + x
	}
	sum = old + x
	return sum, x - (sum - old)
}

func fetchAdd(p *float32, x float32) (old float32) {
	Update(p, func(value float32) float32 {
		old = value
		return value + x
	})
	return old
}

// locate returns the word of residual for an element, or nil where one error may be dropped. The length of residual
// gives its form: a word for each element, four words that keep nothing, or a hash table of keys and words.
func locate(residual []float32, elements int, at int32, contended bool) *float32 {
	switch len(residual) {
	case elements:
		return &residual[at]
	case 4:
		return nil
	}
	// Eight neighbours stay together. The number of slots is odd, so steps of eight reach them all.
	slots, key := uint32(len(residual)/2-1), uint32(at)+1
	slot, _ := bits.Mul32(uint32(at)>>3*0x9E3779B9, slots)
	for slot = (slot + uint32(at)&7) % slots; ; slot = (slot + 8) % slots {
		owner := asBits(&residual[2*slot])
		if claim(owner, key, contended) {
			return nil
		}
		if atomic.LoadUint32(owner) == key {
			return &residual[2*slot+1]
		}
	}
}

// claim stores key in a slot that is empty, and reports whether it was.
func claim(owner *uint32, key uint32, contended bool) bool {
	if contended {
		return atomic.CompareAndSwapUint32(owner, 0, key)
	}
	empty := *owner == 0
	if empty {
		*owner = key
	}
	return empty
}

func asBits(p *float32) *uint32 { return (*uint32)(unsafe.Pointer(p)) }

func abs(x float32) float32 { return math.Float32frombits(math.Float32bits(x) &^ (1 << 31)) }
