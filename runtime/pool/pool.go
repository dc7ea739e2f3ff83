// Package pool has the allocators that keep kiln's hot path off the heap, and the statistics that show whether they do.
package pool

import (
	"errors"
	"sync"
)

// A Pool lends out at most a fixed number of values, and makes each on first need. It is safe for concurrent use.
type Pool[T any] struct {
	create func() (T, error)
	limit  int

	mu       sync.Mutex
	returned sync.Cond
	idle     []T
	lent     int
}

// New returns a pool of at most limit values made by create. It panics unless limit is positive.
func New[T any](limit int, create func() (T, error)) *Pool[T] {
	if limit < 1 {
		panic(errors.New("pool: the limit must be positive"))
	}
	p := &Pool[T]{create: create, limit: limit}
	p.returned.L = &p.mu
	return p
}

// Get borrows a value, waiting while all are lent. Unless it fails, the value must go back with Put.
func (p *Pool[T]) Get() (value T, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.lent == p.limit {
		p.returned.Wait()
	}
	if last := len(p.idle) - 1; last >= 0 {
		value, p.idle[last] = p.idle[last], value
		p.idle = p.idle[:last]
	} else if value, err = p.create(); err != nil {
		p.returned.Signal() // The place that this call was woken for is still free.
		return value, err
	}
	p.lent++
	return value, nil
}

// Put gives back a value from Get.
func (p *Pool[T]) Put(value T) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lent == 0 {
		panic(errors.New("pool: Put without Get"))
	}
	p.lent--
	p.idle = append(p.idle, value)
	p.returned.Signal()
}

// With lends a value to use, and takes it back even if use panics.
func (p *Pool[T]) With(use func(T) error) error {
	value, err := p.Get()
	if err != nil {
		return err
	}
	defer p.Put(value)
	return use(value)
}

// Drain removes the values that are not lent and returns them, for the caller to dispose of.
func (p *Pool[T]) Drain() []T {
	p.mu.Lock()
	defer p.mu.Unlock()
	idle := p.idle
	p.idle = nil
	return idle
}
