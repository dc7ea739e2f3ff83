// Package explain reports what the optimiser did, in the user's own names.
package explain

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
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

// New describes a compiled spec.
func New(result *compile.Result) (*Report, error) {
	r, err := describe(result.Single)
	if err == nil && result.Distributed != nil {
		r.Distributed, err = describe(result.Distributed)
	}
	return r, err
}

func describe(unit *compile.Unit) (*Report, error) {
	r := &Report{SampleDims: map[string]int{}, Programs: map[string]*Program{}, spec: unit.Spec, outside: map[string]int{}}
	for _, home := range unit.Spec.Homes {
		if home.Role != plan.Temp {
			r.outside[home.Name]++
		}
	}
	for _, dim := range unit.Spec.Source.Dims {
		r.SampleDims[dim.Name], r.env.Dims = sampleDim, append(r.env.Dims, sampleDim)
	}
	for i, program := range unit.Programs {
		unfused, err := unit.Unfused(i)
		if err != nil {
			return nil, err
		}
		r.add(unit.Plan.Programs[i].Name, program, unfused, unit.Plan.Kernels, program.ArenaBytes, program.LiveBytes)
	}
	return r, nil
}

// Bytes returns the size of a slot at the sample dims.
func (r *Report) Bytes(slot layout.Slot) int64 { return layout.Bytes(r.spec, slot, &r.env) }

// add describes a program that has been lowered and placed, beside the same one unfused.
func (r *Report) add(name string, program, unfused *layout.Program, kernels []plan.Kernel, arena, live int64) {
	p := &Program{ArenaBytes: arena, LiveBytes: live, Temps: []Temp{}, Stages: [][]string{}}
	p.Dispatches, p.Bindings, p.Buffers, p.BytesMoved = r.count(program)
	p.DispatchesUnfused, p.BindingsUnfused, _, p.BytesMovedUnfused = r.count(unfused)
	d := describer{r, p, kernels, program.Reasons(), true, r.tempNames(program.Temps)}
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
