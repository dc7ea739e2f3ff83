package layout

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/runtime/plan"
)

const (
	// leastSaving is the drop in live bytes that is worth more barriers, at about 2 µs each.
	leastSaving = 1 << 20
	// slack is how far the peak may pass the lowest one found, so that steps with small temps still share stages.
	slack = leastSaving / 4
)

// Serialize delays independent steps of an ordered program, where that lowers the most bytes live at once.
//
//	a1 b1 | a2 b2    becomes    a1 | a2 | b1 | b2    if a1 and b1 each write a large temp
//
// Finishing one chain of steps before starting the next gives a low peak. Each step then moves up to the
// earliest stage that keeps to that peak. No step passes a loop or a communication.
func (p *Program) Serialize(bytes func(Slot) int64) {
	s := &serializer{Program: p, temps: map[Slot]*Temp{}}
	for _, temp := range p.Temps {
		temp.Bytes, s.temps[temp.Slot] = bytes(temp.Slot), temp
		s.live = append(s.live, make([]int64, max(temp.Last-len(s.live), 0))...)
		for stage := temp.First; stage < temp.Last; stage++ {
			s.live[stage] += temp.Bytes
		}
	}
	s.split(&p.Steps, false)
	var goal int64
	for _, r := range s.runs {
		goal = max(goal, min(r.peak, r.serialPeak()))
	}
	// Backwards, since a change to a list moves what follows it.
	for _, r := range slices.Backward(s.runs) {
		if r.peak-goal >= leastSaving {
			*r.list = slices.Replace(*r.list, r.from, r.to, r.restage(goal+slack)...)
		}
	}
	p.Order()
}

type serializer struct {
	*Program
	temps map[Slot]*Temp
	// live has the bytes live in each stage, up to the last that has a temp.
	live  []int64
	stage int
	runs  []*run
}

// A run is the steps (*list)[from:to], among which is no loop or communication.
type run struct {
	list     *[]Step
	from, to int
	// tasks is in the order that finishes one chain before the next.
	tasks []*task
	// entry is the bytes live before the first step, and peak the most in the stages as they are.
	entry, peak int64
}

// A task is a step in the graph of its run.
type task struct {
	step          Step
	position      int
	before, after []*task
	stage         int
	// temps has those that it touches, and ends those that no later task does and that die within the run.
	temps, ends []*Temp
	// born is the bytes of the temps whose lives it starts.
	born int64
}

// split finds the runs of a list, and of the bodies of its loops.
func (s *serializer) split(list *[]Step, looped bool) {
	from, first := 0, s.stage
	for i, step := range *list {
		switch step := step.(type) {
		case *Barrier:
			s.stage++
		case *Communicate:
			s.addRun(&run{list: list, from: from, to: i}, first, looped)
			from, first = i+1, s.stage
		case *Loop:
			s.addRun(&run{list: list, from: from, to: i}, first, looped)
			s.split(&step.Test, true)
			s.split(&step.Body, true)
			from, first = i+1, s.stage
		}
	}
	s.addRun(&run{list: list, from: from, to: len(*list)}, first, looped)
}

// addRun completes r, which starts in the stage first, and keeps it unless it has no temps.
func (s *serializer) addRun(r *run, first int, looped bool) {
	var tasks []*task
	last := first
	for _, step := range (*r.list)[r.from:r.to] {
		if _, ok := step.(*Barrier); ok {
			last++
		} else {
			tasks = append(tasks, &task{step: step, position: len(tasks), stage: last})
		}
	}
	if len(tasks) == 0 || tasks[0].stage >= len(s.live) {
		return
	}
	first, last = tasks[0].stage, tasks[len(tasks)-1].stage+1
	r.entry, r.peak = s.live[first], slices.Max(s.live[first:min(last, len(s.live))])
	link(tasks)
	r.tasks = followChains(tasks)

	users := map[*Temp]*task{}
	for _, t := range r.tasks {
		reads, writes := t.step.touches()
		for _, slot := range slices.Concat(reads, writes) {
			temp := s.temps[slot]
			// A variable is live in all of a loop.
			if temp == nil || looped && s.lasting[slot] {
				continue
			}
			if users[temp] == nil && temp.First >= first {
				t.born += temp.Bytes
				if temp.First == first {
					r.entry -= temp.Bytes
				}
			}
			users[temp], t.temps = t, append(t.temps, temp)
		}
	}
	for temp, t := range users {
		if temp.Last <= last {
			t.ends = append(t.ends, temp)
		}
	}
	s.runs = append(s.runs, r)
}

// link makes each task follow the earlier ones that it conflicts with.
func link(tasks []*task) {
	writer, readers := map[Slot]*task{}, map[Slot][]*task{}
	for _, t := range tasks {
		reads, writes := t.step.touches()
		// Kernels only lower the status words, and a stop takes effect in a later run.
		writes = slices.DeleteFunc(writes, func(slot Slot) bool { return slot.Role == plan.Status })
		for _, slot := range slices.Concat(reads, writes) {
			if w := writer[slot]; w != nil {
				t.before = append(t.before, w)
			}
		}
		for _, slot := range writes {
			t.before = append(t.before, readers[slot]...)
		}
		for _, earlier := range t.before {
			earlier.after = append(earlier.after, t)
		}
		for _, slot := range reads {
			readers[slot] = append(readers[slot], t)
		}
		for _, slot := range writes {
			writer[slot], readers[slot] = t, nil
		}
	}
}

// followChains orders tasks depth first, from the first dispatch: after each come those that wait for it.
func followChains(tasks []*task) (order []*task) {
	pending := slices.Clone(tasks)
	slices.Reverse(pending)
	if at := slices.IndexFunc(tasks, (*task).dispatches); at >= 0 {
		pending = append(pending, tasks[at])
	}
	placed := make([]bool, len(tasks))
	var place func(t *task)
	place = func(t *task) {
		if placed[t.position] {
			return
		}
		for _, earlier := range t.before {
			place(earlier)
		}
		placed[t.position], order = true, append(order, t)
		for _, later := range slices.Backward(t.after) {
			pending = append(pending, later)
		}
	}
	for len(pending) > 0 {
		next := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		place(next)
	}
	return order
}

func (t *task) dispatches() bool {
	_, ok := t.step.(*Dispatch)
	return ok
}

// serialPeak returns the most bytes live if each task has a stage to itself.
func (r *run) serialPeak() (peak int64) {
	live := r.entry
	for _, t := range r.tasks {
		live += t.born
		peak = max(peak, live)
		for _, temp := range t.ends {
			live -= temp.Bytes
		}
	}
	return peak
}

// restage returns the steps and their barriers, with at most limit bytes live. The limit is no less than serialPeak.
func (r *run) restage(limit int64) (steps []Step) {
	// live has the bytes in each stage, a temp counting on until its last user is placed. The last stage is empty.
	live, lastUse := []int64{r.entry}, map[*Temp]int{}
	// The first dispatch stays first, as it alone has no reason to give for not being part of an earlier one.
	lead := -1
	for _, t := range r.tasks {
		earliest := max(lead, 0)
		for _, earlier := range t.before {
			earliest = max(earliest, earlier.stage+1)
		}
		t.stage = len(live) - 1
		for t.stage > earliest && live[t.stage-1]+t.born <= limit {
			t.stage--
		}
		if lead < 0 && t.dispatches() {
			lead = t.stage
		}
		if t.stage == len(live)-1 {
			live = append(live, live[t.stage])
		}
		add(live[t.stage:], t.born)
		for _, temp := range t.temps {
			lastUse[temp] = max(lastUse[temp], t.stage)
		}
		for _, temp := range t.ends {
			add(live[lastUse[temp]+1:], -temp.Bytes)
		}
	}
	tasks := slices.SortedFunc(slices.Values(r.tasks), func(a, b *task) int { return cmp.Or(a.stage-b.stage, a.position-b.position) })
	for i, t := range tasks {
		if i > 0 && t.stage != tasks[i-1].stage {
			steps = append(steps, &Barrier{})
		}
		steps = append(steps, t.step)
	}
	return steps
}

func add(totals []int64, bytes int64) {
	for i := range totals {
		totals[i] += bytes
	}
}
