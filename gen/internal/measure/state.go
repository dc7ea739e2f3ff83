package measure

import (
	"context"
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/runtime/plan"
)

// reset readies the instance for one run of a program, and returns the program's index.
// It waits for its writes, so that the run's time holds none of them.
func (s *Subject) reset(ctx context.Context, program string) (index int, err error) {
	index = slices.IndexFunc(s.plan.Programs, func(p plan.Program) bool { return p.Name == program })
	if index < 0 {
		return 0, fmt.Errorf("the spec has no program %q", program)
	}
	fresh := map[string]*tensor.Tensor{}
	for _, name := range s.stale {
		fresh[name] = s.state[name]
	}
	if err := s.session.Write(fresh); err != nil {
		return 0, err
	}
	s.stale = s.stale[:0]
	s.noteWrites(s.plan.Programs[index].Steps)
	return index, s.session.Instance.Wait(ctx)
}

// noteWrites marks the state buffers that steps may change as stale. The others can be large, and need no upload.
func (s *Subject) noteWrites(steps []plan.Step) {
	note := func(index int) {
		if buffer := &s.plan.Buffers[index]; buffer.Role == plan.State {
			s.stale = append(s.stale, buffer.Name)
		}
	}
	for _, step := range steps {
		switch step := step.(type) {
		case plan.Dispatch:
			for binding, written := range s.plan.Kernels[step.Kernel].Writes {
				if written {
					note(step.Buffers[binding])
				}
			}
		case plan.Fill:
			note(step.Buffer)
		case plan.Copy:
			note(step.To)
		case plan.Loop:
			s.noteWrites(step.Test)
			s.noteWrites(step.Body)
			for _, swap := range step.Swaps {
				note(swap.Home)
				note(swap.Spare)
			}
			for _, rotation := range step.Rotations {
				for _, buffer := range rotation.Buffers {
					note(buffer)
				}
			}
			for _, rotation := range step.Rotations {
				for _, buffer := range rotation.Buffers {
					note(buffer)
				}
			}
		}
	}
}
