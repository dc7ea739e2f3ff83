package explain

import (
	"maps"
	"slices"

	"github.com/kiln/kiln/runtime/plan"
)

// mostBytes keeps sums of sizes from wrapping. No device binds so large a buffer.
const mostBytes = 1 << 40

// A place is where a temp lies in the arena.
type place struct{ offset, bytes int64 }

// end returns where the next temp can start. An empty one takes room too.
func (p place) end() int64 { return aligned(p.offset + max(p.bytes, 1)) }

func aligned(n int64) int64 { return (n + plan.Alignment - 1) / plan.Alignment * plan.Alignment }

// placeTemps returns the places that the runtime gives to the temps among a plan's buffers.
func placeTemps(p *plan.Plan, env *plan.Env) []place {
	places := make([]place, len(p.Buffers))
	for i := range p.Buffers {
		b := &p.Buffers[i]
		if b.Role != plan.Temp {
			continue
		}
		offset := aligned(b.Offset)
		for _, below := range b.Above {
			offset = max(offset, places[below].end())
		}
		places[i] = place{offset, int64(min(elements(b, env)*float64(b.Type.Size()), mostBytes))}
	}
	return places
}

// arenaBytes returns the size of the arena, and the most of it that is live in one stage.
func arenaBytes(temps []Temp) (size, live int64) {
	changes := map[int]int64{}
	for _, temp := range temps {
		end := place{temp.Offset, temp.Bytes}.end()
		size = max(size, end)
		changes[temp.First] += end - temp.Offset
		changes[temp.Last] -= end - temp.Offset
	}
	var now int64
	for _, stage := range slices.Sorted(maps.Keys(changes)) {
		now += changes[stage]
		live = max(live, now)
	}
	return size, live
}
