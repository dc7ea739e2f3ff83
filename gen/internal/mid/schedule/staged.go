package schedule

import (
	"fmt"
	"math/bits"
	"strings"

	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/target"
)

// Staged gives a workgroup one point of a staged nest, and has it compute the members' rows in turn.
type Staged struct {
	Stages []Stage
	// Preload asks at the start for all that comes from memory, so that only the first stage waits for it.
	Preload bool
}

// A Stage gives each run of Width points of a member's row to a team of Lanes that are Stride apart.
// Each takes Unroll runs of Vector terms in a pass.
type Stage struct{ Width, Lanes, Stride, Vector, Unroll int }

func (t Staged) String() string {
	var stages []string
	for _, s := range t.Stages {
		stages = append(stages, fmt.Sprintf("%d to %d lanes", s.Width, s.Lanes))
	}
	return "stages of " + strings.Join(stages, ", ") + clause(t.Preload, "preloaded")
}

func (t *tiler) staged() Staged {
	tiling := Staged{Preload: !t.isCompact()}
	for _, member := range t.members {
		tiling.Stages = append(tiling.Stages, t.stage(member))
	}
	return tiling
}

// stage spreads a member over all invocations if it can, but keeps a team within a usual subgroup, where it combines without barriers.
func (t *tiler) stage(member *flow.Node) Stage {
	s := Stage{Width: 1, Lanes: 1, Stride: 1, Vector: 1, Unroll: 1}
	length, _ := t.Fixed(member.Axes[1:])
	terms, alongRows := 1, false
	for _, e := range analysis.Loops(member.Value) {
		terms, alongRows = max(terms, t.Trips(e)), alongRows || t.UntiledPattern(member.Axes, e) != analysis.Columns
	}
	switch {
	case t.isCompact():
	case alongRows && terms%target.Vector == 0:
		s.Vector = target.Vector
	case !alongRows && length%target.Vector == 0:
		s.Width = target.Vector
	}
	most := min(t.Most(t.variant.Invocations)*s.Width/length, terms/s.Vector, t.gpu.LineLanes)
	if alongRows {
		// Neighbouring lanes read whole cache lines, even if that takes several passes.
		most = max(most, min(t.gpu.LineLanes, terms)/s.Vector)
	}
	if s.Lanes = 1 << (bits.Len(uint(max(most, 1))) - 1); !t.isCompact() {
		s.Unroll = min((terms/s.Vector+s.Lanes-1)/s.Lanes, 2*streamedElements)
	}
	if !alongRows && s.Lanes > 1 {
		// Down columns it is neighbouring teams that read neighbours.
		s.Stride = t.gpu.LineLanes / s.Lanes
	}
	return s
}
