// Package explain reports what the optimiser did, in the user's own names.
package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/runtime/plan"
)

// sampleDim is the value at which sizes are given for each dynamic dim.
const sampleDim = 1024

// A Report describes each program of a spec.
type Report struct {
	// SampleDims has the values of the dynamic dims at which bytes are counted.
	SampleDims map[string]int      `json:"sample_dims,omitempty"`
	Programs   map[string]*Program `json:"programs"`
	// Distributed describes one rank under MPI.
	Distributed *Report `json:"distributed,omitempty"`

	spec  *flow.Spec
	env   plan.Env
	order []string
	// outside counts the buffers of each name that are not in the arena.
	outside map[string]int
}

// A Program is one program's figures. A loop's body counts once. Bindings leave out the params and the status word.
type Program struct {
	Dispatches        int    `json:"dispatches"`
	DispatchesUnfused int    `json:"dispatches_unfused"`
	Bindings          int    `json:"bindings"`
	BindingsUnfused   int    `json:"bindings_unfused"`
	BytesMoved        int64  `json:"bytes_moved"`
	BytesMovedUnfused int64  `json:"bytes_moved_unfused"`
	Buffers           int    `json:"distinct_buffers"`
	Shared            int    `json:"shared_subexpressions"`
	ArenaBytes        int64  `json:"arena_bytes"`
	LiveBytes         int64  `json:"live_bytes"`
	Steps             []Step `json:"steps"`
	Temps             []Temp `json:"temps"`
	// Stages has the names of the steps between one barrier and the next.
	Stages [][]string `json:"stages"`
}

// A Step is a kernel, fill, copy, loop or communication.
type Step struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Reason says why a kernel is not part of the one before.
	Reason   string   `json:"reason,omitempty"`
	Schedule string   `json:"schedule,omitempty"`
	Shaders  []string `json:"shaders,omitempty"`
	Rules    []string `json:"rules,omitempty"`
	Reads    []string `json:"reads,omitempty"`
	Writes   []string `json:"writes,omitempty"`
	Bytes    int64    `json:"bytes,omitempty"`
	Shared   []string `json:"shared,omitempty"`
	Body     []Step   `json:"body,omitempty"`
}

// A Temp is a buffer in the arena. It is live in the stages from First up to, not including, Last.
type Temp struct {
	Name   string `json:"name"`
	Offset int64  `json:"offset"`
	Bytes  int64  `json:"bytes"`
	First  int    `json:"first_stage"`
	Last   int    `json:"last_stage"`
}

// New returns a report without programs.
func New(spec *flow.Spec) *Report {
	r := &Report{SampleDims: map[string]int{}, Programs: map[string]*Program{}, spec: spec, outside: map[string]int{}}
	for _, home := range spec.Homes {
		if home.Role != plan.Temp {
			r.outside[home.Name]++
		}
	}
	for _, dim := range spec.Source.Dims {
		r.SampleDims[dim.Name], r.env.Dims = sampleDim, append(r.env.Dims, sampleDim)
	}
	return r
}

// Bytes returns the size of a slot at the sample dims.
func (r *Report) Bytes(slot layout.Slot) int64 {
	const most = 1 << 40
	size := plan.Const(int64(slot.Type.Size()))
	for _, extent := range slot.Shape {
		size = plan.Apply(plan.OpMul, size, lower.HostExpr(r.spec, nil, extent))
	}
	return max(min(size.Eval(&r.env), most), 0)
}

// Add describes a program that has been lowered and placed, beside the same one unfused.
func (r *Report) Add(name string, program, unfused *layout.Program, kernels []plan.Kernel, arena, live int64) {
	p := &Program{ArenaBytes: arena, LiveBytes: live, Temps: []Temp{}, Stages: [][]string{}}
	p.Dispatches, p.Bindings, p.Buffers, p.BytesMoved = r.count(program)
	p.DispatchesUnfused, p.BindingsUnfused, _, p.BytesMovedUnfused = r.count(unfused)
	d := describer{r, p, kernels, Reasons(program), true, r.tempNames(program.Temps)}
	p.Steps = d.steps(program.Steps)
	for _, temp := range program.Temps {
		p.Temps = append(p.Temps, Temp{d.name(temp.Slot), temp.Offset, temp.Bytes, temp.First, temp.Last})
	}
	r.Programs[name], r.order = p, append(r.order, name)
}

// tempNames numbers the temps that share a name with an earlier one, or with a buffer outside the arena.
func (r *Report) tempNames(temps []*layout.Temp) map[layout.Slot]string {
	names, count := map[layout.Slot]string{}, map[string]int{}
	for _, temp := range slices.SortedStableFunc(slices.Values(temps), func(a, b *layout.Temp) int { return a.First - b.First }) {
		name := temp.Slot.Name
		count[name]++
		if number := r.outside[name] + count[name]; number > 1 {
			names[temp.Slot] = fmt.Sprintf("%s#%d", name, number)
		}
	}
	return names
}

func (r *Report) count(program *layout.Program) (dispatches, bindings, buffers int, bytes int64) {
	distinct := map[layout.Slot]bool{}
	for _, d := range program.Dispatches() {
		reads, writes := r.accesses(d)
		for _, slot := range slices.Concat(reads, writes) {
			distinct[slot] = true
			bytes += r.Bytes(slot)
		}
		dispatches++
		bindings += len(writes) + len(slices.DeleteFunc(reads, func(slot layout.Slot) bool { return slices.Contains(writes, slot) }))
	}
	return dispatches, bindings, len(distinct), bytes
}

// accesses returns the distinct slots of data that a dispatch reads, and those that it writes.
func (r *Report) accesses(d *layout.Dispatch) (reads, writes []layout.Slot) {
	add := func(slots []layout.Slot, values []*ir.Buffer) []layout.Slot {
		for _, value := range values {
			if slot := d.Slots[value]; slot != r.spec.Status && !slices.Contains(slots, slot) {
				slots = append(slots, slot)
			}
		}
		return slots
	}
	for _, nest := range d.Nests {
		reads, writes = add(reads, nest.Reads()), add(writes, nest.Writes())
	}
	return reads, writes
}

// Reasons says for each dispatch why it is not part of the one before. The first has no reason.
func Reasons(program *layout.Program) []string {
	var reasons []string
	boundary := ""
	var walk func(steps []layout.Step)
	walk = func(steps []layout.Step) {
		for _, step := range steps {
			switch step := step.(type) {
			case *layout.Dispatch:
				reason := step.Reason
				if reason == "" && len(reasons) > 0 {
					reason = fmt.Sprintf("rule %s %s", step.Rules[0], boundary)
				}
				reasons = append(reasons, reason)
			case *layout.Loop:
				boundary = "is tested before a loop"
				walk(step.Test)
				boundary = "starts the body of a loop"
				walk(step.Body)
				boundary = "follows a loop"
			case *layout.Communicate:
				boundary = "follows communication between ranks"
			}
		}
	}
	walk(program.Steps)
	return reasons
}

// KernelName names a kernel after its rules.
func KernelName(k *fuse.Kernel) string {
	rules := k.Rules
	if len(rules) > 4 {
		return rules[0] + ".." + rules[len(rules)-1]
	}
	return strings.Join(rules, "+")
}

// Doc says what a kernel computes, for a comment in its code.
func Doc(k *fuse.Kernel) []string {
	const most = 12
	var lines []string
	for _, nest := range k.Nests {
		for _, member := range nest.Members {
			lines = append(lines, shorten(member.String()))
		}
	}
	if len(lines) > most {
		lines = append(lines[:most], fmt.Sprintf("and %d more", len(lines)-most))
	}
	return lines
}

func shorten(text string) string {
	const width = 140
	if runes := []rune(text); len(runes) > width {
		return string(runes[:width]) + "..."
	}
	return text
}
