package schedule

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/pipeline"
	"github.com/kiln/kiln/gen/internal/target"
)

// A Step is what each invocation of a March does for a pipeline before it moves on by the planes of its block.
// Offsets count from the first point of the block at which it then evaluates the outputs.
type Step struct {
	*pipeline.Pipeline
	// Leads has the plane from which each stage is computed.
	Leads   []int
	Columns []*Column
	Rounds  []Round
	Patches []*Patch
	// Warm is the number of planes by which a march starts early, to fill its columns.
	Warm int

	block  pipeline.Offset
	places map[pipeline.Tap]*Column
}

// A Source is where the new values of a column come from.
type Source uint8

const (
	Computed Source = iota
	Loaded
	// Received values come from the invocation whose block has the column.
	Received
	// Patched values come from the field's Patch.
	Patched
)

// A Column is the values of a field along the march, at one row and column. The planes from Lo
// up to Hi are in registers when a step begins, and a block's worth from Hi on are new.
type Column struct {
	Field    *pipeline.Field
	Row, Col int
	Lo, Hi   int
	Source   Source
	// Reader is the first stage to read it, or their number for the outputs.
	Reader int
}

// Tap returns one of the column's values.
func (c *Column) Tap(plane int) pipeline.Tap {
	return pipeline.Tap{Field: c.Field, At: pipeline.Offset{plane, c.Row, c.Col}}
}

// A Round is the values that each invocation puts in shared memory for its neighbours, with one barrier before a stage.
type Round struct {
	Stage int
	// Packets has the values that one access covers: one, or a vector that the same neighbours read.
	Packets [][]pipeline.Tap
}

// Column returns the column of a value.
func (s *Step) Column(tap pipeline.Tap) *Column {
	tap.At[pipeline.Planes] = 0
	return s.places[tap]
}

// Owner returns a value as the invocation that has it in its block knows it, and how many blocks away that one is.
func (s *Step) Owner(tap pipeline.Tap) (own pipeline.Tap, away pipeline.Offset) {
	for d := pipeline.Rows; d <= pipeline.Cols; d++ {
		within := (tap.At[d]%s.block[d] + s.block[d]) % s.block[d]
		tap.At[d], away[d] = within, (tap.At[d]-within)/s.block[d]
	}
	return tap, away
}

// Owns reports whether a column is in the invocation's block.
func (s *Step) Owns(c *Column) bool {
	_, away := s.Owner(c.Tap(0))
	return away == pipeline.Offset{}
}

// Span returns the offsets of all values that a step has in hand.
func (s *Step) Span() pipeline.Box {
	span := pipeline.Box{Hi: s.block.Plus(pipeline.Offset{-1, -1, -1})}
	for _, c := range s.Columns {
		span = span.Union(pipeline.Box{Lo: c.Tap(c.Lo).At, Hi: c.Tap(c.Hi + s.block[pipeline.Planes] - 1).At})
	}
	return span
}

// newStep plans a pipeline's step for a shape. A round takes at most roundBytes of each invocation's, unless one stage needs more.
func newStep(line *pipeline.Pipeline, shape Shape, roundBytes int) *Step {
	s := &Step{Pipeline: line, Leads: make([]int, len(line.Stages)), block: shape.Block, places: map[pipeline.Tap]*Column{}}
	columns := map[*pipeline.Field][]*Column{}
	need := func(tap pipeline.Tap, reader int) {
		plane, c := tap.At[pipeline.Planes], s.Column(tap)
		if c == nil {
			c = &Column{Field: tap.Field, Row: tap.At[pipeline.Rows], Col: tap.At[pipeline.Cols], Lo: plane, Hi: plane, Reader: reader}
			s.places[c.Tap(0)], s.Columns, columns[c.Field] = c, append(s.Columns, c), append(columns[c.Field], c)
		}
		c.Lo, c.Hi, c.Reader = min(c.Lo, plane), max(c.Hi, plane), min(c.Reader, reader)
	}
	needBlock := func(first pipeline.Tap, reader int) {
		for row := range shape.Block[pipeline.Rows] {
			for col := range shape.Block[pipeline.Cols] {
				need(pipeline.Tap{Field: first.Field, At: first.At.Plus(pipeline.Offset{0, row, col})}, reader)
			}
		}
	}
	read := func(exprs []*ir.Expr, lead, reader int) {
		for _, v := range line.TapsIn(exprs) {
			tap := line.Taps[v]
			tap.At[pipeline.Planes] += lead
			needBlock(tap, reader)
		}
	}
	// share has each invocation make the columns of its own block, from the plane lead on, and receive the others.
	share := func(f *pipeline.Field, source Source, lead int) {
		for _, c := range columns[f] {
			if own, away := s.Owner(c.Tap(c.Hi)); away != (pipeline.Offset{}) {
				c.Source = Received
				need(own, c.Reader)
			}
		}
		for _, c := range columns[f] {
			if c.Source != Received {
				c.Source, c.Hi = source, lead
			}
		}
	}
	newest := func(fields ...*pipeline.Field) int {
		var planes []int
		for _, f := range fields {
			for _, c := range columns[f] {
				planes = append(planes, c.Hi)
			}
		}
		return slices.Max(planes)
	}

	read(line.OutputExprs(), 0, len(line.Stages))
	for i, stage := range slices.Backward(line.Stages) {
		s.Leads[i] = newest(stage.Fields...)
		for _, f := range stage.Fields {
			share(f, Computed, s.Leads[i])
		}
		read(stage.Values(), s.Leads[i], i)
	}
	ahead := shape.Ahead * shape.Block[pipeline.Planes]
	for _, f := range line.Loaded {
		staged := shape.Staged && f.Spread
		if staged && line.Places[pipeline.Rows] < 0 {
			share(f, Loaded, newest(f)+ahead)
			continue
		}
		if staged {
			patch := newPatch(shape.Block, slices.DeleteFunc(slices.Clone(columns[f]), s.Owns))
			s.Patches = append(s.Patches, patch)
			needBlock(pipeline.Tap{Field: f, At: pipeline.Offset{patch.Plane}}, 0)
			// Neighbouring tiles load the same points, and the cache keeps those for only a few steps.
			patch.Lead = max(patch.Plane, newest(f)-1) + ahead
		}
		for _, c := range columns[f] {
			if c.Source == Patched {
				continue
			}
			if s.Owns(c) || !f.Spread {
				c.Hi += ahead
			}
			c.Source = Loaded
		}
	}
	for _, c := range s.Columns {
		s.Warm = max(s.Warm, c.Hi-c.Field.Reach.Lo[pipeline.Planes])
	}
	s.Warm = roundUp(s.Warm, shape.Block[pipeline.Planes])
	s.planRounds(roundBytes)
	return s
}

// planRounds sends what each stage receives in the round before, if it is known by then and has room, or else in a new one.
func (s *Step) planRounds(roundBytes int) {
	sent := 0
	for reader := range len(s.Stages) + 1 {
		var values []pipeline.Tap
		readers, bytes, known := map[pipeline.Tap][]pipeline.Offset{}, 0, len(s.Rounds) > 0
		for _, c := range s.Columns {
			for plane := c.Hi; c.Source == Received && c.Reader == reader && plane < c.Hi+s.block[pipeline.Planes]; plane++ {
				own, away := s.Owner(c.Tap(plane))
				if readers[own] == nil {
					values, bytes = append(values, own), bytes+sharedSize(c.Field)
				}
				readers[own] = append(readers[own], away)
				known = known && (plane < s.Column(own).Hi || slices.Index(s.Stages, c.Field.Stage) < s.Rounds[len(s.Rounds)-1].Stage)
			}
		}
		if values == nil {
			continue
		}
		if !known || sent+bytes > roundBytes {
			s.Rounds, sent = append(s.Rounds, Round{Stage: reader}), 0
		}
		round := &s.Rounds[len(s.Rounds)-1]
		round.Packets, sent = append(round.Packets, packets(values, readers)...), sent+bytes
	}
}

// packets makes vectors of the values of one type that the same neighbours read.
func packets(values []pipeline.Tap, readers map[pipeline.Tap][]pipeline.Offset) (all [][]pipeline.Tap) {
	byPlace := func(a, b pipeline.Offset) int { return slices.Compare(a[:], b[:]) }
	for _, list := range readers {
		slices.SortFunc(list, byPlace)
	}
	compare := func(a, b pipeline.Tap) int {
		return cmp.Or(cmp.Compare(a.Field.Value.Type, b.Field.Value.Type), slices.CompareFunc(readers[a], readers[b], byPlace))
	}
	slices.SortStableFunc(values, compare)
	for len(values) > 0 {
		width := 1
		if len(values) >= target.Vector && compare(values[0], values[target.Vector-1]) == 0 && values[0].Field.Value.Type.Size() == 4 {
			width = target.Vector
		}
		all, values = append(all, values[:width]), values[width:]
	}
	return all
}

// A Mailbox is a shared array for packets of one type and width. Rounds take turns at
// two of each, so that a round's barrier also ends the reading of the round before.
type Mailbox struct {
	Type        ir.Type
	Width, Turn int
}

// MailboxOf returns the mailbox of a packet in the n'th round.
func MailboxOf(packet []pipeline.Tap, n int) Mailbox {
	return Mailbox{packet[0].Field.Value.Type, len(packet), n % 2}
}

// countPackets raises the number of packets that each mailbox holds to what the step needs.
func (s *Step) countPackets(most map[Mailbox]int) {
	for n, round := range s.Rounds {
		counts := map[Mailbox]int{}
		for _, packet := range round.Packets {
			box := MailboxOf(packet, n)
			counts[box]++
			most[box] = max(most[box], counts[box])
		}
	}
}

// sharedSize returns the bytes that one of a field's values takes in shared memory or in registers.
func sharedSize(f *pipeline.Field) int { return max(f.Value.Type.Size(), 4) }

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }
