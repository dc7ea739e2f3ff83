package distribute

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A step is a statement of a rule, or a communication.
type step struct {
	rule *ir.Rule
	stmt *ir.Stmt
	comm *ir.Communicate
}

// A task is steps that stay together, or one all-reduce.
type task struct {
	steps         []step
	reads, writes []*ir.Buffer
	// round is the number of all-reduce messages that precede the task.
	round int
}

// run adds steps as one task.
func (b *block) run(steps ...step) {
	t := &task{steps: steps}
	for _, step := range steps {
		if step.comm != nil {
			t.reads, t.writes = append(t.reads, step.comm.Reads...), append(t.writes, step.comm.Writes...)
			continue
		}
		t.writes = append(t.writes, step.stmt.Target)
		for _, load := range loads(operands(step.stmt)...) {
			t.reads = append(t.reads, load.Buffer)
		}
	}
	b.tasks = append(b.tasks, t)
}

// messages is 1 for an all-reduce and else 0.
func (t *task) messages() int {
	if comm := t.steps[0].comm; comm != nil && comm.Comm.Op == plan.AllReduce {
		return 1
	}
	return 0
}

// schedule orders tasks so that their all-reduces travel in the fewest messages, and merges those.
func schedule(tasks []*task) (steps []step) {
	advance(tasks)
	relax(tasks)
	slices.SortStableFunc(tasks, func(a, b *task) int { return cmp.Or(a.round-b.round, a.messages()-b.messages()) })
	for i, t := range tasks {
		comm := t.steps[0].comm
		switch {
		case t.messages() == 0:
			steps = append(steps, t.steps...)
		case i > 0 && tasks[i-1].messages() == 1 && tasks[i-1].round == t.round:
			merged := steps[len(steps)-1].comm
			merged.Comm.Combines = append(merged.Comm.Combines, comm.Comm.Combines...)
			merged.Reads, merged.Writes = append(merged.Reads, comm.Reads...), slices.Concat(merged.Writes, comm.Writes)
			merged.Text += ", " + comm.Text
		default:
			comm.Text = "all-reduce " + comm.Text
			steps = append(steps, t.steps...)
		}
	}
	return steps
}

// advance puts each task in the first round that its dependences allow.
func advance(tasks []*task) {
	written, read := map[*ir.Buffer]int{}, map[*ir.Buffer]int{}
	for _, t := range tasks {
		for _, b := range t.reads {
			t.round = max(t.round, written[b])
		}
		for _, b := range t.writes {
			t.round = max(t.round, written[b], read[b])
		}
		for _, b := range t.reads {
			read[b] = max(read[b], t.round+t.messages())
		}
		for _, b := range t.writes {
			written[b] = t.round + t.messages()
		}
	}
}

// relax moves statements that no all-reduce hurries back to where the spec has them, beside those they fuse with.
func relax(tasks []*task) {
	reached := make([]int, len(tasks)) // the round that the spec's order has reached at each task
	for i, t := range tasks {
		reached[i] = max(t.round, reached[max(i-1, 0)])
	}
	nextWrite, nextUse := deadlines{}, deadlines{}
	for i, t := range slices.Backward(tasks) {
		if t.messages() == 0 {
			t.round = nextUse.limit(nextWrite.limit(reached[i], t.reads), t.writes)
		}
		nextWrite.set(t.round, t.writes)
		nextUse.set(t.round, slices.Concat(t.reads, t.writes))
	}
}

// deadlines holds for each buffer the first round in which a later task touches it.
type deadlines map[*ir.Buffer]int

func (d deadlines) limit(round int, buffers []*ir.Buffer) int {
	for _, b := range buffers {
		if deadline, ok := d[b]; ok {
			round = min(round, deadline)
		}
	}
	return round
}

func (d deadlines) set(round int, buffers []*ir.Buffer) {
	for i, b := range buffers {
		d[b] = d.limit(round, buffers[i:i+1])
	}
}
