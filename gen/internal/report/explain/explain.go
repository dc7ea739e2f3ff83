// Package explain reports what the optimiser did, in the user's own names.
package explain

import (
	"fmt"
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/data/datafile"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/gen/internal/mid/work"
	"github.com/kiln/kiln/runtime/plan"
)

// A Report describes each program of a spec.
type Report struct {
	// SampleDims has the values of the dynamic dims at which all is counted, and Params those of the params that matter to it.
	SampleDims map[string]int   `json:"sample_dims,omitempty"`
	Params     map[string]int64 `json:"params,omitempty"`
	// Assumed names those of them that were not given.
	Assumed  []string            `json:"assumed,omitempty"`
	Notes    []Note              `json:"notes,omitempty"`
	Programs map[string]*Program `json:"programs"`
	// Distributed describes one rank under MPI, and has Rank, Ranks and Replicated.
	Distributed *Report  `json:"distributed,omitempty"`
	Rank        int      `json:"rank,omitempty"`
	Ranks       int      `json:"ranks,omitempty"`
	Replicated  []Buffer `json:"replicated,omitempty"`

	spec    *flow.Spec
	env     plan.Env
	counter *work.Counter
	order   []string
	// outside counts the buffers of each name that are not in the arena.
	outside map[string]int
}

// A Buffer is one of the user's, with its size.
type Buffer struct {
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
}

// A Program is one program's figures.
type Program struct {
	// These are for one run. AtMost says that a loop may stop early, and Guessed that data decides a range.
	Operations int64  `json:"operations"`
	Bytes      int64  `json:"bytes"`
	Launches   int64  `json:"launches"`
	Workgroups int64  `json:"workgroups"`
	AtMost     bool   `json:"at_most,omitempty"`
	Guessed    bool   `json:"guessed,omitempty"`
	Notes      []Note `json:"notes,omitempty"`

	// In these a loop's body counts once. Bindings leave out the params and the status word.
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

	// Kept has those of Temps that are kept for a backward pass, and KeptBytes their total.
	Kept      []Kept `json:"kept,omitempty"`
	KeptBytes int64  `json:"kept_bytes,omitempty"`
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
	// Bytes is what one launch reads and writes, as a mean over the passes of the loops around it. Loops and communication have none.
	Bytes *int64 `json:"bytes,omitempty"`
	*Work
	Shared []string `json:"shared,omitempty"`
	Body   []Step   `json:"body,omitempty"`
}

// Work is the rest of what a launch of a kernel does, on a typical GPU.
type Work struct {
	Operations int64 `json:"operations"`
	Workgroups int64 `json:"workgroups"`
	// Invocations is the size of a workgroup.
	Invocations int64  `json:"invocations"`
	Variant     string `json:"variant"`
	// Launches is the number in one run, or the most if AtMost is set.
	Launches int64 `json:"launches"`
	AtMost   bool  `json:"at_most,omitempty"`
	Guessed  bool  `json:"guessed,omitempty"`
}

// A Temp is a buffer in the arena. It is live in the stages from First up to, not including, Last.
type Temp struct {
	Name   string `json:"name"`
	Offset int64  `json:"offset"`
	Bytes  int64  `json:"bytes"`
	First  int    `json:"first_stage"`
	Last   int    `json:"last_stage"`
}

// At describes a compiled spec at the sizes that follow from given, and under MPI for a number of ranks.
func At(result *compile.Result, given *datafile.Loader, ranks int) (*Report, error) {
	in, assumed, err := given.Assume(sampleDim, sampleParam)
	if err != nil {
		return nil, err
	}
	for _, matrix := range result.Plan.Sparse {
		if in.Buffers[matrix.Name] == nil {
			assumed = append(assumed, result.Plan.Dims[matrix.Entries].Name)
		}
	}
	sizes := work.SizesOf(result.Plan, in)
	refusals, err := checkDims(result.Plan, &sizes.Env, assumed)
	if err != nil {
		return nil, err
	}
	r, err := describe(result.Single, sizes, assumed)
	if err != nil {
		return nil, err
	}
	if r.Notes = refusals; result.Distributed == nil {
		return r, nil
	}
	rank := ranks / 2
	if r.Distributed, err = describe(result.Distributed, rankSizes(result.Plan, sizes, in, rank, ranks), assumed); err != nil {
		return nil, err
	}
	r.Distributed.Rank, r.Distributed.Ranks = rank, ranks
	r.Distributed.noteReplicated(result)
	return r, nil
}

func describe(unit *compile.Unit, sizes work.Sizes, assumed []string) (*Report, error) {
	r := &Report{Programs: map[string]*Program{}, spec: unit.Spec, env: sizes.Env, counter: work.NewCounter(unit.Spec, sizes), outside: map[string]int{}}
	for _, home := range unit.Spec.Homes {
		if home.Role != plan.Temp {
			r.outside[home.Name]++
		}
	}
	places := placeTemps(unit.Plan, &r.env)
	for i, program := range unit.Plan.Programs {
		unfused, err := unit.Unfused(i)
		if err != nil {
			return nil, err
		}
		r.add(program.Name, unit.Program(i, &r.env), unfused, unit, places)
	}
	r.stateSizes(assumed)
	return r, nil
}

// bytes returns the size of a slot.
func (r *Report) bytes(slot layout.Slot) int64 { return layout.Bytes(r.spec, slot, &r.env) }

// add describes a program that has been lowered and placed, beside the same one unfused.
func (r *Report) add(name string, arranged compile.Arrangement, unfused *layout.Program, unit *compile.Unit, places []place) {
	program := arranged.Program
	p := &Program{Temps: []Temp{}, Stages: [][]string{}}
	d := describer{Report: r, program: p, unit: unit, reasons: program.Reasons(), fresh: true, numbered: r.tempNames(program.Temps)}
	p.Steps = d.steps(program.Steps, nil)
	p.Operations, p.Bytes, p.Launches, p.Workgroups = whole(d.run.operations), whole(d.run.bytes), whole(d.run.launches), whole(d.run.workgroups)
	p.Notes, p.BytesMoved = d.notes.best(), whole(d.moved)
	p.Dispatches, p.Bindings, p.Buffers = r.count(program)
	p.DispatchesUnfused, p.BindingsUnfused, _ = r.count(unfused)
	moved := 0.0
	for _, dispatch := range unfused.Dispatches() {
		moved += r.counter.Dispatch(dispatch).Bytes()
	}
	p.BytesMovedUnfused = whole(moved)
	for i, temp := range program.Temps {
		at := places[arranged.Buffers[i]]
		p.Temps = append(p.Temps, Temp{d.name(temp.Slot), at.offset, at.bytes, temp.First, temp.Last})
	}
	p.ArenaBytes, p.LiveBytes = arenaBytes(p.Temps)
	p.Kept, p.KeptBytes = d.kept(program)
	r.Programs[name], r.order = p, append(r.order, name)
}

// whole rounds a count, and saturates.
func whole(count float64) int64 {
	if count >= math.MaxInt64 {
		return math.MaxInt64
	}
	return int64(math.Round(count))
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

func (r *Report) count(program *layout.Program) (dispatches, bindings, buffers int) {
	distinct := map[layout.Slot]bool{}
	for _, d := range program.Dispatches() {
		reads, writes := r.accesses(d)
		for _, slot := range slices.Concat(reads, writes) {
			distinct[slot] = true
		}
		dispatches++
		bindings += len(writes) + len(slices.DeleteFunc(reads, func(slot layout.Slot) bool { return slices.Contains(writes, slot) }))
	}
	return dispatches, bindings, len(distinct)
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
