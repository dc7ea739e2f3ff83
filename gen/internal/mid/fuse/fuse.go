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
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/pipeline"
	"github.com/kiln/kiln/gen/internal/target"
)

// A Program is a versioned program on its way to kernels.
type Program struct {
	*flow.Program
	// Nests is set by Group, and Kernels by Pack. Nodes that only fill or copy a buffer are in neither.
	Nests   map[*flow.Block][]*Nest
	Kernels map[*flow.Block][]*Kernel

	scheduler Scheduler
	// turns has the place of each rule in its block, and uses those of each value, both as the spec has them.
	turns map[*flow.Block]map[string]int
	uses  map[*ir.Buffer][]use
	// staged has the blocks that Chain has made for one staged nest each.
	staged map[*flow.Block]bool
}

// A Scheduler tells fusion what its schedules can do. Fusion itself knows only what is correct.
type Scheduler interface {
	// Spans reports whether one loop over the axes that a node and a nest have in common suits both.
	Spans(join Join) bool
	// Refuses says why no good schedule would run the nest with the node in it, or "" if one would.
	// Exprs is what the node would evaluate there.
	Refuses(join Join, exprs []*ir.Expr) string
	// TakesTwins reports whether the nest's schedule would compute both of a pair of points together, with n among its members.
	TakesTwins(nest *Nest, n *flow.Node) bool
	// Complete fills in what a nest with all its members leaves to the scheduler.
	Complete(nest *Nest)
	// Rides reports whether nest loses little by taking a general schedule in lead's dispatch.
	Rides(nest, lead *Nest) bool
	// Serial reports whether n's reductions lose nothing by running in one invocation each.
	Serial(n *flow.Node) bool
	// Pipeline returns the pipeline of a nest's members, or nil if they have none that a schedule runs well.
	Pipeline(nest *Nest) *pipeline.Pipeline
	// Recomputable is the number of points whose work every workgroup can afford to repeat.
	Recomputable() int
}

// A Join is the proposal to add a node to a nest.
type Join struct {
	Nest    *Nest
	Node    *flow.Node
	Pattern analysis.Pattern
	// Dependent says that the node reads a member.
	Dependent bool
}

// New returns p before any fusion.
func New(p *flow.Program, scheduler Scheduler) *Program {
	fused := &Program{Program: p, scheduler: scheduler, turns: map[*flow.Block]map[string]int{}, uses: map[*ir.Buffer][]use{}, staged: map[*flow.Block]bool{}}
	for _, block := range flow.Blocks(p.Items) {
		fused.turns[block] = map[string]int{}
		for i, n := range slices.Backward(block.Nodes) {
			for _, rule := range n.Inlined {
				fused.turns[block][rule] = 2 * i
			}
			fused.turns[block][n.Rule] = 2*i + 1
		}
		for _, n := range block.Nodes {
			for _, u := range usesIn(p.Spec, n) {
				fused.uses[u.load.Buffer] = append(fused.uses[u.load.Buffer], u)
			}
		}
	}
	return fused
}

// union returns set followed by the items of more that are new to it. It leaves set's array alone.
func union[T comparable](set []T, more ...T) []T {
	set = slices.Clip(set)
	// Searching is faster than a map for a kernel's buffers, but a chain of inlined rules has any length.
	if len(more) <= target.MaxBuffers {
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
