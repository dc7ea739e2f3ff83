// Package goloops turns a fused kernel into plain Go: it emits the phases that package schedule has chosen, and prints the result.
//
//	u[i] = u[i-1] + u[i+1]    becomes    for the first i {...}; for at := range n { out[at] = left[at] + right[at] }; for the last i {...}
//
// A nest is one phase, whose items the runtime deals out to goroutines. Items share nothing, so there are no barriers.
// items.go divides the points into items, members.go says what happens at a point, loop.go builds each loop,
// and print.go turns the kernel IR into Go.
package goloops

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/runtime/plan"
)

// A Func is one phase of a kernel as Go source.
type Func struct {
	// Name is the kernel's, with a suffix if it has several phases. It need not be an identifier.
	Name string
	// Doc says what the phase computes, a line each.
	Doc []string
	// Entry is the phase in the plan, whose Run this function is.
	Entry *plan.Loops
	// Code is the function from its parameters on: (f *plan.Frame, lo, hi int) { ... }. It uses no package-level names.
	Code jen.Code
}

// Kernel returns the phases of a dispatch, as source and as the plan holds them.
func Kernel(t *lower.Target, name string, scheduled []schedule.Phase) ([]Func, []plan.Loops, error) {
	var phases []*phase
	for _, s := range scheduled {
		phases = append(phases, newPhase(t, s))
	}
	funcs, entries := make([]Func, len(phases)), make([]plan.Loops, len(phases))
	for i, p := range phases {
		entry := p.emit()
		inputs, err := p.Close(true)
		if err != nil {
			return nil, nil, fmt.Errorf("the Go loops of kernel %s: %w", name, err)
		}
		p.Kernel.Bindings = t.Memories
		entry.Args, entry.ScratchBytes = layout.HostExprs(t.Spec, t.Dispatch.Around, inputs.Args), p.scratchBytes
		entries[i], funcs[i] = entry, Func{Name: name, Doc: p.doc(), Entry: &entries[i], Code: printKernel(t.Table, p.Kernel)}
		if len(phases) > 1 {
			funcs[i].Name = fmt.Sprintf("%s_phase%d", name, i+1)
		}
	}
	return funcs, entries, nil
}

// A phase is one nest on its way to kernel IR.
type phase struct {
	*lower.Builder
	schedule.Phase
	members members
	// grid has the axes that items divide. A member loops over the rest of its own at each of their points.
	grid []ir.Range
	// sinks has, by the value that a member makes, what takes in its result at each point.
	sinks map[*ir.Buffer]sink
	fault *kir.Memory
	// running has the value so far of each Scan.
	running      map[*ir.Buffer]lower.Cells
	scratchBytes plan.Expr
}

func newPhase(t *lower.Target, scheduled schedule.Phase) *phase {
	p := &phase{Builder: lower.New(t, nil), Phase: scheduled, sinks: map[*ir.Buffer]sink{}, running: map[*ir.Buffer]lower.Cells{}}
	p.Folder, p.Held = p.fold, map[*ir.Buffer]func([]*ir.Expr) *ir.Expr{}
	p.WideSums, p.Skips = true, true
	if p.Tile.Width != nil {
		p.Tile.Width = p.Resolve(p.Tile.Width)
	}
	_, p.members = p.Nest.Rewritten(p.Resolve)
	for _, m := range p.members {
		guarded := p.Guarded(p.Bool(true), m.Cond, append([]*ir.Expr{m.Value}, m.Subs...)...)
		m.Value, m.Subs = guarded[1], guarded[2:]
	}
	p.grid = p.members[0].Axes[:p.Rank]
	return p
}

// scratch returns an array that belongs to the goroutine.
func (p *phase) scratch(name string, t ir.Type, length *ir.Expr) *kir.Memory {
	// Each array may be followed by padding to a multiple of 8 bytes.
	bytes := layout.Chain(plan.OpMul, p.host(length), plan.Const(int64(t.Size())))
	p.scratchBytes = layout.Chain(plan.OpAdd, p.scratchBytes, bytes, plan.Const(8))
	return p.Shared(name, t, length)
}

// hold returns a load from a new value, which read serves.
func (p *phase) hold(name string, t ir.Type, subs []*ir.Expr, read func(subs []*ir.Expr) *ir.Expr) *ir.Expr {
	value := flow.Temp(name, t, nil)
	p.Held[value] = read
	return p.Table.Load(value, subs...)
}

func (p *phase) doc() []string {
	var names []string
	for _, m := range p.members {
		if !slices.Contains(names, m.Out.Name) {
			names = append(names, m.Out.Name)
		}
	}
	note := [...]string{schedule.PrivateCopy: " Each call scatters into a copy of its own.", schedule.OneGoroutine: " Its scatter runs on one goroutine."}
	return []string{"It computes " + strings.Join(names, ", ") + "." + note[p.Scatter]}
}

func (p *phase) host(e *ir.Expr) plan.Expr {
	return layout.HostExpr(p.Target.Spec, p.Target.Dispatch.Around, e)
}
