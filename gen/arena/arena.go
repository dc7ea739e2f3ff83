// Package arena gives buffers with known lifetimes their offsets in one block of memory,
// so that buffers that are never live together share bytes.
//
// [Plan] places the buffers with two greedy methods and then searches for something smaller.
// [Color] is the textbook baseline, and [Check] verifies a layout from any source.
package arena

import (
	"errors"
	"fmt"
	"math"
)

// A Buffer needs Size bytes from time Lower up to, not including, time Upper.
type Buffer struct {
	Lower, Upper int
	Size         int64
}

// Options control [Plan]. The zero value places greedily at any byte.
type Options struct {
	// Alignment is what offsets are multiples of, and sizes are rounded up to. 0 means 1.
	Alignment int64
	// Capacity, unless 0, is the size to reach. The search stops there instead of going on to the lower bound.
	Capacity int64
	// Steps bounds the search. It counts work and not time, so the same input always gives the same layout.
	// A billion steps take a second or two. Inputs of more than 2,048 buffers are not searched.
	Steps int
}

// A Layout is a place for each buffer.
type Layout struct {
	// Offsets has the first byte of each buffer. One with no bytes or no lifetime is at 0.
	Offsets []int64
	// Size is the bytes that the arena needs.
	Size int64
	// LowerBound is the most bytes that are live at one time. No layout is smaller.
	LowerBound int64
}

// ErrCapacity is what [Plan] wraps when its best layout is larger than [Options.Capacity].
var ErrCapacity = errors.New("over capacity")

// Plan lays out buffers. With an error that wraps [ErrCapacity] it still returns its best layout.
func Plan(buffers []Buffer, opts Options) (Layout, error) {
	if opts.Capacity < 0 {
		return Layout{}, fmt.Errorf("arena: capacity %d is negative", opts.Capacity)
	}
	p, err := newProblem(buffers, opts.Alignment)
	if err != nil {
		return Layout{}, err
	}
	goal := max(p.peak, opts.Capacity/p.unit)
	layout := p.layout(p.improve(p.place(goal), goal, opts.Steps))
	switch {
	case opts.Capacity == 0 || layout.Size <= opts.Capacity:
		return layout, nil
	case layout.LowerBound > opts.Capacity:
		return layout, fmt.Errorf("%w: %d bytes are live at once, so no plan fits %d; this one needs %d",
			ErrCapacity, layout.LowerBound, opts.Capacity, layout.Size)
	}
	return layout, fmt.Errorf("%w: the best plan found needs %d bytes, %d more than %d",
		ErrCapacity, layout.Size, layout.Size-opts.Capacity, opts.Capacity)
}

// validate refuses what has no layout, and sizes whose sum could overflow an offset.
func validate(buffers []Buffer, alignment int64) error {
	if alignment < 0 {
		return fmt.Errorf("arena: alignment %d is negative", alignment)
	}
	room := int64(math.MaxInt64 / 2)
	for i, b := range buffers {
		switch {
		case b.Size < 0:
			return fmt.Errorf("arena: buffer %d has the negative size %d", i, b.Size)
		case b.Upper < b.Lower:
			return fmt.Errorf("arena: buffer %d ends at %d, before its start at %d", i, b.Upper, b.Lower)
		case b.Size > room || alignment > room-b.Size:
			return errors.New("arena: the sizes add up to more than 2^62 bytes")
		}
		room -= b.Size + alignment
	}
	return nil
}
