// Package schedule maps a kernel's nests onto workgroups, and writes each variant as kernel IR.
//
//	y[i, j] = x[i, j] / sum(x[i, k] for k), rows of 4096    becomes    256 lanes a row, each with 4 runs of 4 in registers
//
// Most nests take one lowering, in teams.go, for which a schedule is a few numbers. Those that pass values through
// shared memory have a file each. The choice follows the subscripts; sizes only scale it.
package gpu

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/runtime/plan"
)

// A Variant is one way to run a kernel. Its expressions are host expressions.
type Variant struct {
	Name                                     string
	Kernel                                   *kir.Kernel
	Unless, Invocations, Groups, SharedBytes *ir.Expr
	lower.Inputs
}

// Serial is the name of a variant in which one invocation does all of a scatter, for want of 64-bit atomics.
const Serial = "serial"

// Variants returns a kernel's variants, best first. The last suits every device that has its types.
func Variants(target *lower.Target) ([]Variant, error) {
	var variants []Variant
	for _, c := range choices(target) {
		v, err := build(target, c)
		if err != nil {
			return nil, err
		}
		variants = append(variants, v)
		if v.Unless.IsBool(false) && portable(target, v) {
			break
		}
		for _, lesser := range withFewerFloatAtomics(c, v.Kernel) {
			if v, err = build(target, lesser); err != nil {
				return nil, err
			}
			variants = append(variants, v)
		}
	}
	return variants, nil
}

// withFewerFloatAtomics returns a schedule with private copies of f32 targets again, for the devices that lack
// an atomic addition of floats. RADV has one in shared memory alone, and many have none.
func withFewerFloatAtomics(c choice, built *kir.Kernel) []choice {
	privateSums := false
	built.Body.Each(func(stmt kir.Stmt) {
		if s, ok := stmt.(*kir.Atomic); ok && s.Op == ir.OpAdd && s.To.Type == plan.F32 && slices.Contains(built.Shared, s.To) {
			privateSums = true
		}
	})
	if !privateSums {
		return nil
	}
	sharedOnly, none := c, c
	sharedOnly.name, sharedOnly.features = c.name+"_shared", c.features&^plan.AtomicFloat32
	none.name, none.features = c.name+"_cas", sharedOnly.features&^plan.SharedAtomicFloat32
	return []choice{sharedOnly, none}
}

// portable reports whether a variant needs no more than every device has.
func portable(target *lower.Target, v Variant) bool {
	plain := target.Most(v.Invocations) <= leastInvocations && len(v.Kernel.Shared) == 0
	v.Kernel.Body.Each(func(stmt kir.Stmt) {
		switch s := stmt.(type) {
		case *kir.GroupReduce, *kir.GroupScan, *kir.Shuffle, *kir.SubgroupReduce:
			plain = false
		case *kir.Atomic:
			plain = plain && (s.Value.Type == plan.I32 || s.Value.Type == plan.U32)
		}
	})
	return plain
}

// loopBudget is half the passes after which lavapipe ends a shader's loops.
const loopBudget = 1 << 15

// softwareLanes is the most invocations that lavapipe runs in one vector.
const softwareLanes = 16

// A variant is a Variant in the making.
type variant struct {
	*lower.Builder
	choice
	// size is the number of invocations in a workgroup.
	size, invocation *ir.Expr
	// copiedWords counts the private copies of scatter targets, and sharedWords their residuals too.
	copiedWords, sharedWords int
}

func build(target *lower.Target, c choice) (Variant, error) {
	b := lower.New(target, c.assumed)
	b.Vectors, b.Kernel.Allows = true, c.features
	v := &variant{Builder: b, choice: c, size: b.Constant("size", b.Resolve(c.invocations))}
	v.invocation = b.Input("invocation", kir.Invocation, v.size)
	var parts []*part
	groups := b.Int(0)
	for i, nest := range target.Dispatch.Nests {
		p := v.newPart(nest, i == 0)
		p.first, groups = groups, b.Add(groups, p.groups)
		if parts = append(parts, p); p.solo {
			c.name = Serial
		}
	}
	group := b.Input("group", kir.Group, groups)
	b.If(v.Running(), func() {
		for _, p := range parts {
			mine := b.And(b.Not(b.Less(group, p.first)), b.Less(group, b.Add(p.first, p.groups)))
			b.If(mine, func() {
				if len(parts) == 1 {
					p.run(group)
				} else {
					p.run(b.Within("group", b.Sub(group, p.first), b.Int(0), p.groups, b.Bool(true)))
				}
			})
		}
	})
	if b.Passes > loopBudget {
		lead := target.Dispatch.Nests[0].Members[0]
		b.Kernel.Status = target.Bind(target.Status, true)
		b.Kernel.CutSite = target.Site(plan.Site{Fault: plan.LoopCut, Rule: lead.Rule, Buffer: lead.Variable()})
	}
	size, fixed := c.invocations.Int()
	b.Kernel.Ragged = fixed && size%softwareLanes != 0 && b.Passes > 0
	shared := b.Int(0)
	for _, memory := range b.Kernel.Shared {
		shared = b.Add(shared, b.Times(memory.Len, max(memory.Type.Size(), 4)))
	}
	inputs, err := b.Close(false)
	return Variant{c.name, b.Kernel, c.unless, c.invocations, groups, shared, inputs}, err
}

// workgroup returns the team of all invocations.
func (v *variant) workgroup() lower.Team {
	return lower.Team{Lane: v.invocation, Lanes: v.size, Stride: v.Int(1), Vector: lower.Vector, Unroll: 1}
}

// ceilPow2 returns the least power of two that is at least the host expression e.
func ceilPow2(s *flow.Spec, e *ir.Expr) *ir.Expr {
	return s.Host(plan.OpCeilPow2, s.Min(e, s.Int(math.MaxInt32/4)))
}
