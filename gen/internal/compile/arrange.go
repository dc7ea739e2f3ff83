package compile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

// An arranger tries ways to turn one program into kernels.
type arranger struct {
	*assembler
	source *ir.Program
	// neutral has the versioned program for each strategy so far.
	neutral map[flow.Strategy]*state
}

func (a *assembler) newArranger(source *ir.Program) *arranger {
	return &arranger{a, source, map[flow.Strategy]*state{}}
}

// arrange runs the passes up to those that give kernels their slots.
func (a *arranger) arrange(strategy flow.Strategy, machine *target.Machine) (*state, error) {
	if a.neutral[strategy] == nil {
		neutral := &state{assembler: a.assembler, source: a.source, strategy: strategy}
		if err := neutral.run(neutralPasses); err != nil {
			return nil, err
		}
		a.neutral[strategy] = neutral
	}
	s := *a.neutral[strategy]
	s.machine, s.taken, s.versioned, s.dumps = machine, a.Bool(true), s.versioned.Clone(), slices.Clone(s.dumps)
	return &s, s.run(targetPasses)
}

// choose arranges the program for speed. If that breaks its promise, or all its kernels are small, it tries for fewer dispatches.
func (a *arranger) choose(machine *target.Machine) (*state, error) {
	best, err := a.arrange(flow.Strategy{NoFuse: a.options.NoFuse}, machine)
	if err != nil || a.options.NoFuse {
		return best, err
	}
	small := !slices.ContainsFunc(best.laid.Dispatches(), func(d *layout.Dispatch) bool { return !schedule.LaunchBound(a.Spec, d.Kernel) })
	strategies := []flow.Strategy{{FewestDispatches: true}, {FewestDispatches: true, Recompute: true}}
	if slices.ContainsFunc(a.source.Steps, func(step ir.Step) bool { _, loops := step.(*ir.Loop); return loops }) {
		strategies = append(strategies, flow.Strategy{FewestDispatches: true, Unroll: true})
	}
	for _, strategy := range strategies {
		if !best.breaksPromise() && (!small || best.dispatches() <= 1) {
			break
		}
		other, err := a.arrange(strategy, machine)
		if _, refused := err.(diag.List); err != nil && !refused {
			return nil, err
		}
		if err == nil && other.dispatches() < best.dispatches() {
			best = other
		}
	}
	return best, nil
}

// forFewRows arranges the program again for the dims at which usual leaves a GPU idle. It returns nil if there are none,
// or if the program has a promise to keep, must stay in step with other ranks, or has too many kernels to double.
func (a *arranger) forFewRows(usual *state) (*state, error) {
	if usual.idle == nil || usual.idle.IsBool(false) || a.source.Promised || a.distributed || usual.dispatches() > manyKernels {
		return nil, nil
	}
	machine := *usual.machine
	machine.Name, machine.FewRows = machine.Name+" with few rows", true
	other, err := a.arrange(usual.strategy, &machine)
	if _, refused := err.(diag.List); refused {
		return nil, nil
	}
	if err == nil {
		other.only, other.taken, usual.taken = plan.VulkanBackend, usual.idle, a.Not(usual.idle)
	}
	return other, err
}

func (s *state) dispatches() int { return len(s.laid.Dispatches()) }

func (s *state) breaksPromise() bool {
	return s.source.Promised && s.dispatches() > s.source.Dispatches
}

// checkPromise holds a program to its number of dispatches, unless a pass that might save some is off.
func (s *state) checkPromise() error {
	if !s.breaksPromise() || s.options.NoFuse || len(s.options.Off) > 0 {
		return nil
	}
	message := fmt.Sprintf("program %s needs %d dispatches, but promises %d", s.source.Name, s.dispatches(), s.source.Dispatches)
	if reasons := s.laid.Reasons(); len(reasons) > 1 {
		message += ": " + strings.Join(reasons[1:min(len(reasons), 6)], "; ")
	}
	return diag.List{{Pos: s.source.PromisePos, Msg: message}}
}
