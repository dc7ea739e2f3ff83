package pool

import (
	"fmt"
	"strings"
	"text/tabwriter"
)

// Stats counts what the runtime has done on one device. Its String method is a report with advice.
type Stats struct {
	// Host counts storage for buffers and staging in the host's memory, and Device that in a Vulkan device's.
	Host, Device Allocations
	// Staging counts transfers: a hit found its staging memory ready.
	Staging Lookups
	// Layouts and Commands are the two halves of the derivation cache.
	Layouts, Commands Lookups
	// Pipelines counts lookups in the on-disk cache.
	Pipelines Lookups
	// Specs has an entry for each spec that was loaded or grew, in order of name.
	Specs []SpecStats
}

// Allocations counts allocations by size.
type Allocations struct {
	// Small ones are under 64 B, medium ones under 1 KiB.
	Small, Medium, Large Amount
	// Avoidable counts those that replaced a smaller allocation.
	Avoidable Amount
	// Live counts those not yet freed. A reset keeps it.
	Live Amount
}

// An Amount is a number of allocations and their total size.
type Amount struct{ Count, Bytes int64 }

// Total sums the three sizes.
func (a Allocations) Total() Amount {
	return Amount{a.Small.Count + a.Medium.Count + a.Large.Count, a.Small.Bytes + a.Medium.Bytes + a.Large.Bytes}
}

// Lookups counts the uses of a pool or a cache.
type Lookups struct{ Hits, Misses, Evictions int64 }

// SpecStats counts events over all instances of one spec.
type SpecStats struct {
	Name          string
	Loads, Closes int64
	// Growths counts the changes of dims that needed more memory.
	Growths int64
	// Peak has the largest value that each dim had at a growth.
	Peak []Dim
}

// A Dim is a dim's name and value.
type Dim struct {
	Name  string
	Value int64
}

// Advice lists what the counts suggest changing.
func (s Stats) Advice() []string {
	// Fewer events than this are part of warming up.
	const often = 4
	var advice []string
	for _, spec := range s.Specs {
		if spec.Growths >= often && len(spec.Peak) > 0 {
			var dims []string
			for _, dim := range spec.Peak {
				dims = append(dims, fmt.Sprintf("%s=%d", dim.Name, dim.Value))
			}
			advice = append(advice, fmt.Sprintf("%s: capacity grew %d times: start at %s", spec.Name, spec.Growths, strings.Join(dims, ", ")))
		}
		if spec.Closes >= often && spec.Loads >= often {
			advice = append(advice, fmt.Sprintf("%s: loaded %d times and closed %d times: keep an instance and Resize it", spec.Name, spec.Loads, spec.Closes))
		}
	}
	if s.Layouts.Evictions >= often {
		advice = append(advice, fmt.Sprintf("%d layouts were evicted: round dims up to fewer distinct sizes", s.Layouts.Evictions))
	} else if s.Commands.Evictions >= often {
		advice = append(advice, fmt.Sprintf("%d recordings were evicted: each value of a param in a range or a loop count, "+
			"and each stretch of a loop that uses its pass number, takes one", s.Commands.Evictions))
	}
	return advice
}

// String returns the counts as tables, followed by the advice.
func (s Stats) String() string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "allocations\thost\tbytes\tdevice\tbytes")
	amounts := func(name string, host, device Amount) {
		fmt.Fprintf(w, "%s\t%d\t%d\t%d\t%d\n", name, host.Count, host.Bytes, device.Count, device.Bytes)
	}
	amounts("under 64 B", s.Host.Small, s.Device.Small)
	amounts("under 1 KiB", s.Host.Medium, s.Device.Medium)
	amounts("larger", s.Host.Large, s.Device.Large)
	amounts("avoidable", s.Host.Avoidable, s.Device.Avoidable)
	amounts("live", s.Host.Live, s.Device.Live)
	fmt.Fprintln(w, "\nlookups\thits\tmisses\tevictions")
	lookups := func(name string, l Lookups) { fmt.Fprintf(w, "%s\t%d\t%d\t%d\n", name, l.Hits, l.Misses, l.Evictions) }
	lookups("staging", s.Staging)
	lookups("layouts", s.Layouts)
	lookups("commands", s.Commands)
	lookups("pipelines", s.Pipelines)
	w.Flush()
	for _, advice := range s.Advice() {
		fmt.Fprintf(&b, "\n%s\n", advice)
	}
	return b.String()
}
