package schedule

import (
	"fmt"
	"strings"
)

// String gives all the numbers of a variant, on one line.
func (v Variant) String() string {
	parts := []string{fmt.Sprintf("%s: %s invocations", v.Name, v.Invocations)}
	for _, part := range v.Parts {
		parts = append(parts, part.String())
	}
	if !v.Unless.IsBool(false) {
		parts = append(parts, "unless "+v.Unless.String())
	}
	return strings.Join(parts, "; ")
}

func (p Part) String() string {
	text := p.Tiling.String()
	for i, sink := range p.Sinks {
		if name := p.Nest.Members[i].Out.Name; sink.Owner == i {
			switch sink.Kind {
			case Owned:
				text += fmt.Sprintf(", a copy of %s for each invocation", name)
			case Copied:
				text += fmt.Sprintf(", %s private copies of %s", sink.Copies, name) + clause(sink.Spills, "spilling")
			case Cached:
				text += fmt.Sprintf(", a cache of %s elements of %s", sink.Elements, name)
			}
		}
	}
	return text + clause(p.SkipsGuarded, "guards first") + clause(p.OnePass, "running maximum") + clause(p.Tally != nil, fmt.Sprintf("%d bit-sliced counters", len(p.Tally)))
}

func clause(holds bool, text string) string {
	if holds {
		return ", " + text
	}
	return ""
}

func (t Map) String() string {
	return fmt.Sprintf("%d x %d points an invocation", t.Unroll, t.Vector) + clause(t.Backward, "backward") + t.Peel.clause()
}

func (t Rows) String() string {
	return fmt.Sprintf("rows of %s lanes, %d x %d a lane", t.Lanes, t.Unroll, t.Vector) +
		clause(t.Resident != nil, "resident") + clause(t.Masked, "masked") + clause(t.Preload > 0, "preloaded") +
		clause(t.Backward, "stored backward") + t.Peel.clause() + t.Jam.clause() +
		clause(t.Twins > 0, fmt.Sprintf("twins %d apart", t.Twins))
}

func (t Columns) String() string {
	return fmt.Sprintf("%d columns to %s lanes, unrolled by %d", t.Width, t.Lanes, t.Unroll) + clause(t.Overlapped, "overlapped") + t.Jam.clause()
}

func (p Peel) clause() string {
	if p.Buffer == nil {
		return ""
	}
	return ", peeled for " + p.Buffer.Name
}

func (j Jam) clause() string { return clause(j.Points > 1, fmt.Sprintf("%d points jammed", j.Points)) }

func (t Short) String() string {
	return fmt.Sprintf("a lane for up to %d points, unrolled by %d", t.Longest, t.Unroll)
}

func (t Scan) String() string {
	return fmt.Sprintf("a scan, %d points at a time", t.Unroll) + clause(t.Filter != nil, "filtered")
}

func (t Transpose) String() string {
	return fmt.Sprintf("tiles of %d x %[1]d", t.Side) + t.Peel.clause()
}

func (t Serial) String() string { return fmt.Sprintf("one invocation, unrolled by %d", t.Unroll) }

func (t Contraction) String() string {
	return fmt.Sprintf("tiles of %d x %d, %d deep", t.High*tileBlock, t.Wide*tileBlock, t.Slab)
}
