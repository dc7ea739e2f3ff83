// Package interp is the reference interpreter: it runs a checked spec one statement at a time, with every buffer in memory.
//
// It shares nothing with the optimiser, so that the two can be compared. Expressions become closures over
// values held as bits (see package tensor). It stops at the first fault, whether or not the bad value would reach a result.
package interp

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// Run runs one program. To continue from an earlier run, give its outputs in in.Buffers. It does not change in.
func Run(ctx context.Context, spec *ir.Spec, program string, in tensor.Inputs) (tensor.Outputs, error) {
	at := slices.IndexFunc(spec.Programs, func(p *ir.Program) bool { return p.Name == program })
	if at < 0 {
		return nil, fmt.Errorf("the spec has no program %q", program)
	}
	steps := spec.Programs[at].Steps
	m, err := newMachine(ctx, spec, in, assigned(steps, map[*ir.Buffer]bool{}))
	if err != nil {
		return nil, err
	}
	var outputs tensor.Outputs
	for _, b := range spec.Buffers {
		if b.Role == plan.Out || b.Role == plan.State {
			outputs = append(outputs, tensor.Named{Name: b.Name, Tensor: m.storage(b)})
		}
	}
	m.steps(steps)()
	if m.err != nil {
		return nil, m.err
	}
	return outputs, nil
}

// assigned adds the targets of steps to targets.
func assigned(steps []ir.Step, targets map[*ir.Buffer]bool) map[*ir.Buffer]bool {
	for _, step := range steps {
		switch step := step.(type) {
		case *ir.Rule:
			for _, stmt := range step.Stmts {
				targets[stmt.Target] = true
			}
		case *ir.Loop:
			assigned(step.Steps, targets)
		}
	}
	return targets
}

// steps returns a function that runs steps until one fails.
func (m *machine) steps(steps []ir.Step) func() {
	var actions []func()
	for _, step := range steps {
		switch step := step.(type) {
		case *ir.Rule:
			m.inBackward = step.Backward
			for _, stmts := range ir.Groups(step.Stmts) {
				actions = append(actions, m.group(step.Name, stmts))
			}
			m.inBackward = false
		case *ir.Loop:
			actions = append(actions, m.loop(step))
		default:
			m.fail(fmt.Errorf("the reference interpreter cannot run a step of type %T", step))
		}
	}
	return func() {
		for _, action := range actions {
			if m.err == nil {
				action()
			}
		}
	}
}

func (m *machine) loop(loop *ir.Loop) func() {
	countKey, whileKey := loop.Keys()
	count, body := m.scalar(countKey, loop.Count), m.steps(loop.Steps)
	while, until := constant(1), constant(0)
	if loop.While != nil {
		while = m.scalar(whileKey, loop.While)
	}
	if loop.Until != nil {
		until = m.scalar("until", loop.Until)
	}
	pass := cell(m.passes, loop.Pass)
	return func() {
		outer := *pass
		passes := tensor.Int(loop.Count.Type, count())
		if passes < 0 && loop.Count.Type.IsUnsigned() {
			passes = math.MaxInt64
		}
		for p := int64(0); p < passes && m.running(); p++ {
			*pass = uint64(uint32(p))
			if while() == 0 {
				break
			}
			body()
			if until() != 0 {
				break
			}
		}
		*pass = outer
	}
}

// scalar returns an expression that stands outside any rule. Faults name its key in the spec instead.
func (m *machine) scalar(key string, e *ir.Expr) value {
	eval := newCompiler(m, key, "", e).compile(e)
	return func() uint64 {
		m.epoch++
		return eval()
	}
}
