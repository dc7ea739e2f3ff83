// Package stats gathers the counts that pool.Stats reports.
package stats

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kiln/kiln/runtime/plan"
	"github.com/kiln/kiln/runtime/pool"
)

// A Recorder counts the events of one device. Its zero value is ready, and it is safe for concurrent use.
type Recorder struct {
	Host, Device                          Heap
	Staging, Layouts, Commands, Pipelines Cache

	mu    sync.Mutex
	specs map[string]*pool.SpecStats
}

// A Cache counts lookups.
type Cache struct{ hits, misses, evictions atomic.Int64 }

// Count counts one lookup.
func (c *Cache) Count(hit bool) {
	if hit {
		c.hits.Add(1)
	} else {
		c.misses.Add(1)
	}
}

// Evicted counts n evictions.
func (c *Cache) Evicted(n int) { c.evictions.Add(int64(n)) }

func (c *Cache) read() pool.Lookups {
	return pool.Lookups{Hits: c.hits.Load(), Misses: c.misses.Load(), Evictions: c.evictions.Load()}
}

func (c *Cache) reset() {
	c.hits.Store(0)
	c.misses.Store(0)
	c.evictions.Store(0)
}

// A Heap counts allocations.
type Heap struct {
	mu     sync.Mutex
	counts pool.Allocations
}

// Allocated counts an allocation. It is avoidable if it replaces a smaller one.
func (h *Heap) Allocated(size int64, avoidable bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	add := func(a *pool.Amount) { a.Count, a.Bytes = a.Count+1, a.Bytes+size }
	switch {
	case size < 64:
		add(&h.counts.Small)
	case size < 1<<10:
		add(&h.counts.Medium)
	default:
		add(&h.counts.Large)
	}
	if avoidable {
		add(&h.counts.Avoidable)
	}
	add(&h.counts.Live)
}

// Freed counts the end of an allocation.
func (h *Heap) Freed(size int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.counts.Live.Count--
	h.counts.Live.Bytes -= size
}

func (h *Heap) read() pool.Allocations {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.counts
}

func (h *Heap) reset() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.counts = pool.Allocations{Live: h.counts.Live}
}

func (r *Recorder) update(p *plan.Plan, change func(*pool.SpecStats)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.specs == nil {
		r.specs = map[string]*pool.SpecStats{}
	}
	if r.specs[p.Name] == nil {
		r.specs[p.Name] = &pool.SpecStats{Name: p.Name}
	}
	change(r.specs[p.Name])
}

// Loaded counts a new instance of p.
func (r *Recorder) Loaded(p *plan.Plan) { r.update(p, func(s *pool.SpecStats) { s.Loads++ }) }

// Closed counts the end of an instance of p.
func (r *Recorder) Closed(p *plan.Plan) { r.update(p, func(s *pool.SpecStats) { s.Closes++ }) }

// Grew counts that an instance of p needed more memory for dims.
func (r *Recorder) Grew(p *plan.Plan, dims []int64) {
	r.update(p, func(s *pool.SpecStats) {
		s.Growths++
		for i, dim := range p.Dims {
			if dim.Hidden {
				break
			}
			if i == len(s.Peak) {
				s.Peak = append(s.Peak, pool.Dim{Name: dim.Name})
			}
			s.Peak[i].Value = max(s.Peak[i].Value, dims[i])
		}
	})
}

// Read returns the counts so far.
func (r *Recorder) Read() pool.Stats {
	stats := pool.Stats{
		Host:      r.Host.read(),
		Device:    r.Device.read(),
		Staging:   r.Staging.read(),
		Layouts:   r.Layouts.read(),
		Commands:  r.Commands.read(),
		Pipelines: r.Pipelines.read(),
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(r.specs)) {
		spec := *r.specs[name]
		spec.Peak = slices.Clone(spec.Peak)
		stats.Specs = append(stats.Specs, spec)
	}
	return stats
}

// Reset sets all counts to zero but those of live allocations.
func (r *Recorder) Reset() {
	r.Host.reset()
	r.Device.reset()
	for _, c := range []*Cache{&r.Staging, &r.Layouts, &r.Commands, &r.Pipelines} {
		c.reset()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.specs = nil
}
