package explain

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/gen/internal/mid/layout"
)

// A Kept is a temp that holds values of a forward pass for a backward one.
type Kept struct {
	Name  string  `json:"name"`
	Type  string  `json:"type"`
	Shape []int64 `json:"shape"`
	Bytes int64   `json:"bytes"`
	// Checkpoint says that it holds the states of some passes of a loop.
	Checkpoint bool `json:"checkpoint,omitempty"`
}

// kept lists the checkpoints, and the other temps from which a backward node loads what a forward one stored, largest first.
func (d *describer) kept(program *layout.Program) (kept []Kept, bytes int64) {
	h := handover{backward: backwardRules(d.spec.Source), forward: map[layout.Slot]bool{}, loaded: map[layout.Slot]bool{}}
	h.follow(program.Steps)
	for _, temp := range program.Temps {
		slot := temp.Slot
		if !slot.Checkpoint && !h.loaded[slot] {
			continue
		}
		shape := []int64{}
		for _, extent := range slot.Shape {
			length := layout.HostExpr(d.spec, nil, extent)
			shape = append(shape, length.Eval(&d.env))
		}
		kept, bytes = append(kept, Kept{d.name(slot), slot.Type.String(), shape, d.bytes(slot), slot.Checkpoint}), bytes+d.bytes(slot)
	}
	slices.SortFunc(kept, func(a, b Kept) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Name, b.Name)) })
	return kept, bytes
}

// backwardRules has the names that only the rules of backward passes have.
func backwardRules(spec *ir.Spec) map[string]bool {
	backward := map[string]bool{}
	var visit func([]ir.Step)
	visit = func(steps []ir.Step) {
		for _, step := range steps {
			switch step := step.(type) {
			case *ir.Rule:
				soFar, seen := backward[step.Name]
				backward[step.Name] = step.Backward && (soFar || !seen)
			case *ir.Loop:
				visit(step.Steps)
			}
		}
	}
	for _, program := range spec.Programs {
		visit(program.Steps)
	}
	return backward
}

// A handover follows a program's slots, since either pass may take over one that the other has done with.
type handover struct {
	backward map[string]bool
	// forward has the slots that a forward node was the last to store, and loaded those that a backward node read then.
	forward, loaded map[layout.Slot]bool
}

// isBackward also holds for a node that has taken in the end of a backward pass, as one that uses a gradient often has.
func (h handover) isBackward(n *flow.Node) bool {
	return n.Backward || slices.ContainsFunc(n.Inlined, func(rule string) bool { return h.backward[rule] })
}

func (h handover) follow(steps []layout.Step) {
	for _, step := range steps {
		switch step := step.(type) {
		case *layout.Dispatch:
			for _, nest := range step.Nests {
				h.run(step, nest)
			}
		case *layout.Fill:
			h.forward[step.Slot] = false
		case *layout.Copy:
			h.forward[step.To] = h.forward[step.From]
		case *layout.Loop:
			h.follow(step.Test)
			h.follow(step.Body)
			for _, swap := range step.Swaps {
				h.forward[swap.To] = h.forward[swap.From]
			}
		}
	}
}

func (h handover) run(dispatch *layout.Dispatch, nest *fuse.Nest) {
	reads, writes := nest.Reads(), nest.Writes()
	for _, member := range nest.Members {
		for _, value := range analysis.Buffers(member.Exprs()...) {
			if slot := dispatch.Slots[value]; h.isBackward(member) && h.forward[slot] && slices.Contains(reads, value) {
				h.loaded[slot] = true
			}
		}
	}
	for _, member := range nest.Members {
		for _, value := range member.Results() {
			if slices.Contains(writes, value) {
				h.forward[dispatch.Slots[value]] = !h.isBackward(member)
			}
		}
	}
}
