package layout

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/gen/arena"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/runtime/plan"
)

// searchSteps keeps the planner's search to about 20 ms.
const searchSteps = 20_000_000

// Place gives each temp an offset for the given sizes, and records the order that keeps temps apart at any others.
// Without alias, no two share bytes.
func (p *Program) Place(bytes func(Slot) int64, alias bool) error {
	buffers := make([]arena.Buffer, len(p.Temps))
	for i, temp := range p.Temps {
		if !alias {
			temp.First, temp.Last = 0, 1
		}
		temp.Bytes = max(bytes(temp.Slot), 1)
		buffers[i] = arena.Buffer{Lower: temp.First, Upper: temp.Last, Size: temp.Bytes}
	}
	placed, err := arena.Plan(buffers, arena.Options{Alignment: plan.Alignment, Steps: searchSteps})
	if err != nil {
		return err
	}
	for i, temp := range p.Temps {
		temp.Offset = placed.Offsets[i]
	}
	slices.SortStableFunc(p.Temps, func(a, b *Temp) int { return cmp.Compare(a.Offset, b.Offset) })
	// top has the highest temp so far in each stage; lying above those is lying above all that are live with them.
	top := map[int]*Temp{}
	for _, temp := range p.Temps {
		for stage := temp.First; stage < temp.Last; stage++ {
			if below := top[stage]; below != nil && !slices.Contains(temp.Above, below) {
				temp.Above = append(temp.Above, below)
			}
			top[stage] = temp
		}
	}
	p.ArenaBytes, p.LiveBytes = placed.Size, placed.LowerBound
	return nil
}

// nominalDim stands for each dynamic dim while temps are ordered and placed. The result holds at all dims, and is tightest near this.
const nominalDim = 1024

// NominalBytes returns the sizes by which Serialize and Place compare slots.
func NominalBytes(s *flow.Spec) func(Slot) int64 {
	env := &plan.Env{Dims: slices.Repeat([]int64{nominalDim}, len(s.Source.Dims))}
	return func(slot Slot) int64 { return Bytes(s, slot, env) }
}

// Bytes returns the size of a slot at the dims of env, or a tebibyte if it is larger.
func Bytes(s *flow.Spec, slot Slot, env *plan.Env) int64 {
	size := plan.Const(int64(slot.Type.Size()))
	for _, extent := range slot.Shape {
		size = plan.Apply(plan.OpMul, size, HostExpr(s, nil, extent))
	}
	return max(min(size.Eval(env)/int64(slot.Type.Block()), 1<<40), 0)
}
