// Package lru is a cache that drops its least recently used entries.
package lru

import "container/list"

// A Cache maps byte strings to values. It is not for concurrent use.
type Cache[V any] struct {
	maxEntries, maxWeight int
	release               func(V)

	entries map[string]*list.Element
	order   list.List // of *entry[V], most recent first
	weight  int
}

type entry[V any] struct {
	key    string
	value  V
	weight int
}

// New returns a cache with bounds on its entries and their total weight. It calls release, unless nil, on each value that it drops.
func New[V any](maxEntries, maxWeight int, release func(V)) *Cache[V] {
	return &Cache[V]{maxEntries: maxEntries, maxWeight: maxWeight, release: release, entries: map[string]*list.Element{}}
}

// Get looks up key. It copies and allocates nothing.
func (c *Cache[V]) Get(key []byte) (value V, ok bool) {
	e := c.entries[string(key)]
	if e == nil {
		return value, false
	}
	c.order.MoveToFront(e)
	return e.Value.(*entry[V]).value, true
}

// Add stores a value under a new key, however heavy it is, and returns the number of entries dropped to make room.
func (c *Cache[V]) Add(key []byte, value V, weight int) (dropped int) {
	for len(c.entries) > 0 && (len(c.entries) >= c.maxEntries || c.weight+weight > c.maxWeight) {
		c.dropOldest()
		dropped++
	}
	e := &entry[V]{string(key), value, weight}
	c.entries[e.key] = c.order.PushFront(e)
	c.weight += weight
	return dropped
}

// Clear drops all entries.
func (c *Cache[V]) Clear() {
	for len(c.entries) > 0 {
		c.dropOldest()
	}
}

func (c *Cache[V]) dropOldest() {
	e := c.order.Remove(c.order.Back()).(*entry[V])
	delete(c.entries, e.key)
	c.weight -= e.weight
	if c.release != nil {
		c.release(e.value)
	}
}
