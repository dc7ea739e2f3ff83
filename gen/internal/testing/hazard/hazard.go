// Package hazard checks that a plan orders its accesses to memory. Tests use it on every plan, since
// lavapipe gives right answers without barriers and real devices do not.
//
// It reads only the plan, and shares no code with the passes that place buffers and barriers, or with the runtime.
package hazard

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kiln/kiln/runtime/plan"
)

// Check reports the first place in p where, at the dims and device limits in env,
//
//   - two steps touch overlapping bytes, one of them writes, and no barrier lies between them;
//   - one step binds overlapping bytes twice and writes them; or
//   - a step reads a temp after another temp has taken its bytes.
//
// Any loop may make any number of passes. The status words are exempt, since kernels only lower them atomically.
func Check(p *plan.Plan, env *plan.Env) error {
	for _, program := range p.Programs {
		c := checker{plan: p, spans: place(p, env), storage: make([]int, len(p.Buffers))}
		for i := range c.storage {
			c.storage[i] = i
		}
		for _, steps := range [][]plan.Step{program.Steps, program.VulkanSteps(env), program.GoSteps} {
			if err := c.steps(steps, state{map[access]string{}, map[int]string{}, map[int]bool{}}); err != nil {
				return fmt.Errorf("program %s at dims %v: %w", program.Name, env.Dims, err)
			}
		}
	}
	return nil
}

// A span is the bytes from start up to end of the arena, or of a buffer's own allocation.
type span struct {
	allocation int
	start, end int64
}

const arena = -1

func place(p *plan.Plan, env *plan.Env) []span {
	spans := make([]span, len(p.Buffers))
	for i, b := range p.Buffers {
		size := int64(b.Type.Size())
		for _, extent := range b.Shape {
			size *= max(extent.Eval(env), 0)
		}
		size = roundUp(size, plan.Padding)
		if b.Role != plan.Temp {
			spans[i] = span{i, 0, size}
			continue
		}
		start := b.Offset
		for _, below := range b.Above {
			start = max(start, spans[below].end)
		}
		start = roundUp(start, plan.Alignment)
		spans[i] = span{arena, start, start + size}
	}
	return spans
}

func roundUp(n, multiple int64) int64 { return (n + multiple - 1) / multiple * multiple }

// An access reads or writes the storage that a buffer starts a run with.
type access struct {
	storage int
	write   bool
}

// A state is what may have happened on some path to a step.
type state struct {
	// pending has the accesses since the last barrier, with the step that made each.
	pending map[access]string
	// lost has the storage whose contents another temp has overwritten, with the step that did it.
	lost    map[int]string
	written map[int]bool
}

func (s state) clone() state {
	return state{maps.Clone(s.pending), maps.Clone(s.lost), maps.Clone(s.written)}
}

func (s state) join(other state) {
	maps.Copy(s.pending, other.pending)
	maps.Copy(s.lost, other.lost)
	maps.Copy(s.written, other.written)
}

type checker struct {
	plan  *plan.Plan
	spans []span
	// storage gives the storage that each buffer has now. Swaps change it.
	storage []int
}

func (c *checker) steps(steps []plan.Step, s state) (err error) {
	for _, step := range steps {
		switch step := step.(type) {
		case plan.Barrier:
			clear(s.pending)
		case plan.Dispatch:
			err = c.dispatch(step, s)
		case plan.Fill:
			err = c.touch(s, "a fill", nil, []int{step.Buffer})
		case plan.Copy:
			err = c.touch(s, "a copy", []int{step.From}, []int{step.To})
		case plan.Communicate:
			reads := slices.DeleteFunc(slices.Clone(step.Reads), func(b int) bool { return slices.Contains(step.Writes, b) })
			err = c.touch(s, "a communication", reads, step.Writes)
		case plan.Loop:
			err = c.loop(step, s)
		default:
			err = fmt.Errorf("unknown step %T", step)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) dispatch(d plan.Dispatch, s state) error {
	kernel := c.plan.Kernels[d.Kernel]
	if len(kernel.Writes) != len(d.Buffers) {
		return fmt.Errorf("kernel %s has %d bindings and is given %d", kernel.Name, len(kernel.Writes), len(d.Buffers))
	}
	// Several bindings of a stack are one access, as they would be in one binding.
	sliced := func(b int) bool {
		return slices.ContainsFunc(d.Slices, func(s plan.Slice) bool { return d.Buffers[s.Binding] == b })
	}
	var reads, writes []int
	for binding, b := range d.Buffers {
		switch {
		case c.plan.Buffers[b].Role == plan.Status:
		case slices.Contains(writes, b) && sliced(b):
		case kernel.Writes[binding]:
			if writes = append(writes, b); sliced(b) {
				reads = slices.DeleteFunc(reads, func(other int) bool { return other == b })
			}
		default:
			reads = append(reads, b)
		}
	}
	return c.touch(s, "kernel "+kernel.Name, reads, writes)
}

// touch checks one step's accesses against s and each other, and adds them to s.
func (c *checker) touch(s state, step string, reads, writes []int) error {
	for i, b := range slices.Concat(reads, writes) {
		this := access{c.storage[b], i >= len(reads)}
		for other, by := range s.pending {
			if (this.write || other.write) && c.overlap(this.storage, other.storage) {
				return fmt.Errorf("%s %s and %s %s, which overlap, with no barrier between", by, c.describe(other), step, c.describe(this))
			}
		}
		if by, ok := s.lost[this.storage]; ok && !this.write {
			return fmt.Errorf("%s %s after %s has overwritten it", step, c.describe(this), by)
		}
		s.pending[this] = step
		if !this.write {
			continue
		}
		for other := range s.written {
			if c.overlap(this.storage, other) {
				s.lost[other] = step
			}
		}
		delete(s.lost, this.storage)
		s.written[this.storage] = true
	}
	return nil
}

// loop follows l for up to three passes, which takes its back edge with the swaps either way round, and joins all exits into s.
func (c *checker) loop(l plan.Loop, s state) error {
	inside, before := s.clone(), slices.Clone(c.storage)
	if err := c.steps(l.Test, inside); err != nil {
		return err
	}
	s.join(inside)
	for pass := 1; pass <= 3; pass++ {
		if err := c.steps(l.Body, inside); err != nil {
			return err
		}
		c.swap(l.Swaps)
		for _, r := range l.Rotations {
			r.Rotate(c.storage)
		}
		exit := inside.clone()
		if err := c.restore(l.Rotations, pass, exit); err != nil {
			return err
		}
		if pass%2 == 1 && len(l.Swaps) > 0 {
			for _, swap := range l.Swaps {
				// Traded back, the copy from Spare to Home is one from Home to Spare as they stand now.
				if err := c.touch(exit, "the copy after a loop", []int{swap.Home}, []int{swap.Spare}); err != nil {
					return err
				}
			}
			clear(exit.pending)
		}
		s.join(exit)
	}
	copy(c.storage, before)
	return nil
}

// restore follows the copies that end rotations after some passes, and leaves the storage as it is.
func (c *checker) restore(rotations []plan.Rotation, passes int, s state) (err error) {
	defer copy(c.storage, slices.Clone(c.storage))
	for _, r := range rotations {
		r.Restore(int64(passes), func(buffer int) {
			err = errors.Join(err, c.touch(s, "a copy after a loop", []int{buffer}, []int{r.Spare}))
			clear(s.pending)
			c.swap([]plan.Swap{{Home: buffer, Spare: r.Spare}})
		})
	}
	return err
}

func (c *checker) swap(swaps []plan.Swap) {
	for _, s := range swaps {
		c.storage[s.Home], c.storage[s.Spare] = c.storage[s.Spare], c.storage[s.Home]
	}
}

func (c *checker) overlap(i, j int) bool {
	a, b := c.spans[i], c.spans[j]
	return a.allocation == b.allocation && max(a.start, b.start) < min(a.end, b.end)
}

func (c *checker) describe(a access) string {
	verb := "reads "
	if a.write {
		verb = "writes "
	}
	return verb + c.plan.Buffers[a.storage].Name
}
