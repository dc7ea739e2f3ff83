package compile

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/back/goloops"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

// A state is one program on its way through the passes. Each form is nil until a pass makes it.
type state struct {
	*assembler
	source   *ir.Program
	strategy flow.Strategy
	// machine is nil for the neutral passes.
	machine *target.Machine
	// only is the back end that will run the result.
	only plan.Backend
	// idle, if not nil, is the dims at which its rows are too few to keep the machine busy. taken is those at which it runs.
	idle, taken *ir.Expr

	versioned *flow.Program
	fused     *fuse.Program
	laid      *layout.Program
	kernels   []scheduled
	// temps has the place in the plan's buffers of each of laid's.
	temps []int
	// emitted is the new code of the pass emit.
	emitted struct {
		shaders []Shader
		funcs   []goloops.Func
	}
	// dumps waits until the state is chosen among the arrangements.
	dumps []string
}

func (s *state) fusing() *fuse.Program {
	if s.fused == nil {
		s.fused = fuse.New(s.versioned, s.scheduler())
	}
	return s.fused
}

func (s *state) scheduler() schedule.Fusion { return schedule.NewFusion(s.versioned, s.machine) }

func (s *state) run(passes []Pass) error {
	for _, pass := range passes {
		run := pass.run
		if slices.Contains(s.options.Off, pass.Name) {
			run = pass.without
		}
		if err := run(s); err != nil {
			return err
		}
		if s.options.verifies() {
			if err := s.verify(); err != nil {
				return fmt.Errorf("a fault in kiln: the pass %s has broken program %s: %w", pass.Name, s.source.Name, err)
			}
		}
		if s.options.dumps(pass) {
			s.dumps = append(s.dumps, s.dump(pass))
		}
	}
	return nil
}

// verify checks the latest form. Kernel IR is always checked, as it is made.
func (s *state) verify() error {
	switch {
	case s.laid != nil:
		return layout.Verify(s.laid)
	case s.fused != nil && s.fused.Nests != nil:
		return fuse.Verify(s.fused)
	}
	return flow.Verify(s.versioned)
}

func (s *state) dump(pass Pass) string {
	heading := fmt.Sprintf("== %s%s after %s", s.prefix, s.source.Name, pass.Name)
	if s.machine != nil {
		heading += ", for " + s.machine.Name
	}
	var text string
	switch {
	case pass.dump != nil:
		text = pass.dump(s)
	case s.laid != nil:
		text = s.laid.String()
	case s.fused != nil:
		text = s.fused.String()
	default:
		text = s.versioned.String()
	}
	return heading + "\n" + text
}
