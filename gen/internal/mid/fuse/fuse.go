// Package fuse decides which values reach memory and which dispatch computes them.
//
//	m[i] = max(x[i, k] for k); e = exp(x - m); y[i, j] = e[i, j] / sum(e[i, k] for k)
//
// becomes one nest over i with the one member y: e is cheap, so it is inlined, and m is forwarded within its row.
// A value crosses nodes inside a kernel only by being recomputed from the same inputs; all else waits for a later stage.
package fuse

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

const (
	// maxBuffers leaves two of a kernel's 30 bindings to the params and the status.
	maxBuffers = 28
	// maxSize bounds the expression nodes of a kernel, and so the driver's compile time.
	maxSize = 2500
)

// A Kernel is nests that share a dispatch and do not depend on each other. The first decides the workgroup size.
type Kernel struct {
	Nests []*Nest
	// Stage orders kernels: each reads only what earlier stages wrote.
	Stage     int
	Workgroup int
	// Reason says why the kernel is not part of an earlier one.
	Reason string
	// Rules has the names of the rules whose work the kernel does, in the order in which they run.
	Rules []string
	// Aliases has the load of a variable that each inlined expression stands for.
	Aliases map[*ir.Expr]*ir.Expr
}

// A Nest is nodes that run in one loop over Axes. A member with more axes has an inner loop over the rest.
// Members read each other only through loads of a Scan at their own point. At each point, all reads come before all writes.
type Nest struct {
	Axes    []ir.Range
	Members []*flow.Node
	// Pattern is that of the reductions that depend on Axes alone.
	Pattern flow.Pattern
	// Internal has the scans that only members read.
	Internal map[*ir.Buffer]bool
	// Transposed has the loads to read through shared tiles; their elements are neighbours along the axis Across.
	Transposed []*ir.Expr
	Across     int
	// Stencil is set if a dispatch may do several passes of the enclosing loop.
	Stencil *Stencil

	stage, unit, workgroup int
	reason, pinnedBy       string
	rules                  []string
	budget                 budget
}

// Exprs returns all that the nest evaluates.
func (n *Nest) Exprs() []*ir.Expr {
	var exprs []*ir.Expr
	for _, member := range n.Members {
		exprs = append(exprs, member.Exprs()...)
	}
	return exprs
}

// HasInner reports whether a member has an inner loop.
func (n *Nest) HasInner() bool {
	return slices.ContainsFunc(n.Members, func(m *flow.Node) bool { return len(m.Axes) > len(n.Axes) })
}

// Total returns a member that is a Total, or nil. All have the same number of partial results.
func (n *Nest) Total() *flow.Node {
	if at := slices.IndexFunc(n.Members, func(m *flow.Node) bool { return m.Kind == flow.Total }); at >= 0 {
		return n.Members[at]
	}
	return nil
}

// Reads returns the values that the nest loads from memory.
func (n *Nest) Reads() []*ir.Buffer {
	return slices.DeleteFunc(buffersOf(n.Exprs()...), func(value *ir.Buffer) bool {
		return slices.ContainsFunc(n.Members, func(m *flow.Node) bool { return m.Out == value })
	})
}

// Writes returns the values that the nest stores.
func (n *Nest) Writes() []*ir.Buffer {
	var values []*ir.Buffer
	for _, member := range n.Members {
		if !n.Internal[member.Out] {
			values = append(values, member.Results()...)
		}
	}
	return values
}

// Block fuses a block's nodes into kernels, in order of stage. Nodes that only fill or copy a buffer are in none.
func Block(s *flow.Spec, block *flow.Block, options flow.Options) ([]*Kernel, error) {
	turns := map[string]int{}
	for i, n := range slices.Backward(block.Nodes) {
		turns[n.Rule] = i
	}
	written := inline(s, block, options.Recompute)
	recomputeTotals(s, block)
	if err := splitWide(s, block); err != nil {
		return nil, err
	}
	nests := group(s, block, written, options.Frugal)
	for _, nest := range nests {
		findTransposed(s, nest)
		countPartials(s, nest)
	}
	kernels := pack(s, nests, options.Frugal)
	for _, k := range kernels {
		for _, nest := range k.Nests {
			k.Rules = union(k.Rules, nest.rules...)
		}
		slices.SortFunc(k.Rules, func(a, b string) int { return turns[a] - turns[b] })
		k.Aliases = block.Aliases
	}
	return kernels, nil
}

// buffersOf returns the distinct buffers that exprs load.
func buffersOf(exprs ...*ir.Expr) []*ir.Buffer {
	var buffers []*ir.Buffer
	seen := map[*ir.Buffer]bool{}
	for _, load := range flow.Loads(exprs...) {
		if !seen[load.Buffer] {
			seen[load.Buffer] = true
			buffers = append(buffers, load.Buffer)
		}
	}
	return buffers
}

// union returns set followed by the items of more that are new to it. It leaves set's array alone.
func union[T comparable](set []T, more ...T) []T {
	set = slices.Clip(set)
	// Searching is faster than a map for a kernel's buffers, but a chain of inlined rules has any length.
	if len(more) <= maxBuffers {
		for _, item := range more {
			if !slices.Contains(set, item) {
				set = append(set, item)
			}
		}
		return set
	}
	has := map[T]bool{}
	for _, item := range set {
		has[item] = true
	}
	for _, item := range more {
		if !has[item] {
			has[item], set = true, append(set, item)
		}
	}
	return set
}

const (
	// pointsPerPartial is the least work that is worth a partial result.
	pointsPerPartial = 2048
	// loopsPerPartial is that for points with a loop, which get an invocation each.
	loopsPerPartial = 128
)

// countPartials decides how many workgroups share a nest's totals.
func countPartials(s *flow.Spec, nest *Nest) {
	count := s.Int(flow.MaxPartials)
	if flow.Storable(nest.Axes) {
		share := int64(pointsPerPartial)
		if nest.Pattern == flow.Rows || nest.HasInner() {
			share = 1
		} else if nest.Pattern != flow.NoPattern {
			share = 16
		} else if slices.ContainsFunc(nest.Exprs(), func(e *ir.Expr) bool { return e.Has&ir.HasLoop != 0 }) {
			share = loopsPerPartial
		}
		count = s.Between(s.CeilQuo(s.Points(nest.Axes), s.Int(share)), 1, flow.MaxPartials)
	}
	for _, member := range nest.Members {
		if member.Kind == flow.Total {
			s.Derived[flow.PartsOf(member)] = count
		}
	}
}

// leastTransposed is the extent below which a strided read stays within a few cache lines.
const leastTransposed = 32

// findTransposed finds the loads of a plain map that run along another axis than its stores.
func findTransposed(s *flow.Spec, nest *Nest) {
	last := len(nest.Axes) - 1
	if last < 1 || nest.Pattern != flow.NoPattern || nest.HasInner() || nest.workgroup != 0 ||
		!flow.Storable(nest.Axes) || s.Within(nest.Axes[last:], leastTransposed-1) {
		return
	}
	const maxTiles = 2
	indexes := ir.Indexes(nest.Axes)
	for _, load := range flow.Loads(nest.Exprs()...) {
		fastest := flow.Fastest(load)
		plain := !slices.ContainsFunc(load.Args, func(sub *ir.Expr) bool { return sub.Has&^ir.HasPass != 0 }) &&
			!slices.ContainsFunc(load.Free, func(v *ir.Var) bool { return !slices.Contains(indexes, v) })
		if !plain || !load.Uses(indexes[last]) || len(fastest.Free) != 1 || load.Type.Size() > 4 || len(nest.Transposed) == maxTiles {
			continue
		}
		across := slices.Index(indexes, fastest.Free[0])
		if across != last && !s.Within(nest.Axes[across:across+1], leastTransposed-1) && (nest.Transposed == nil || across == nest.Across) {
			nest.Transposed, nest.Across = append(nest.Transposed, load), across
		}
	}
}
