package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/gen/internal/mid/work"
)

// A Note points out something that may cost more than the user expects.
type Note struct {
	Kind NoteKind `json:"kind"`
	Text string   `json:"text"`
}

// A NoteKind is what a note is about.
type NoteKind string

// The kinds of note.
const (
	Growth     NoteKind = "growth"
	Recomputed NoteKind = "recomputed"
	Replicated NoteKind = "replicated"
	Refused    NoteKind = "refused"
)

const (
	// mostNotes is the number of each kind that a program gets.
	mostNotes = 3
	// manyVisits is the number of passes over the same data that is still taken for a constant factor.
	manyVisits = 32
	// A value is worth a note if it is computed leastTimes for each element, costs leastCost, and is leastShare of its kernel.
	leastTimes, leastCost, leastShare = 8, 8, 0.25
	// leastOperations is the size below which a kernel's launch takes longer than all that it recomputes.
	leastOperations = 10_000
)

// notes collects a program's, each with the operations in a run that it is about.
type notes []weighedNote

type weighedNote struct {
	Note
	// subject is what the note is about. Each gets only one.
	subject    string
	operations float64
}

func (n *notes) add(kind NoteKind, subject string, operations float64, format string, args ...any) {
	*n = append(*n, weighedNote{Note{kind, fmt.Sprintf(format, args...)}, string(kind) + " " + subject, operations})
}

// best returns the weightiest few of each kind.
func (n notes) best() (best []Note) {
	slices.SortStableFunc(n, func(a, b weighedNote) int { return cmp.Compare(b.operations, a.operations) })
	count, said := map[NoteKind]int{}, map[string]bool{}
	for _, note := range n {
		if !said[note.subject] && count[note.Kind] < mostNotes {
			best, said[note.subject] = append(best, note.Note), true
			count[note.Kind]++
		}
	}
	return best
}

// noteGrowth says if the loops in a kernel, or those around it, pass over the same data very often.
func (d *describer) noteGrowth(dispatch *layout.Dispatch, count *work.Count) {
	operations := count.Launches * count.Operations
	if r := count.Revisit; r.Times > manyVisits && operations > 0 {
		var lengths []string
		for _, length := range r.Lengths {
			if length != 1 {
				lengths = append(lengths, number(length))
			}
		}
		d.notes.add(Growth, r.Variable, operations, "work grows faster than the data: rule %s visits %s points for %s, and its largest buffer has %s elements in use",
			r.Rule, strings.Join(lengths, " x "), r.Variable, number(r.Elements))
	}
	_, writes := d.accesses(dispatch)
	for _, loop := range dispatch.Around {
		for _, slot := range writes {
			if !shareDim(loop.Count, slot.Shape) {
				continue
			}
			if times := count.Launches * count.Written[slot] / float64(max(d.bytes(slot), 1)); times > manyVisits && d.counter.Repeats([]*layout.Loop{loop}) > manyVisits {
				d.notes.add(Growth, slot.Name, operations, "work grows faster than the data: repeat %s grows with %s, which is written %s%s times over",
					loop.Text, slot.Name, hedge(count.AtMost, false), number(times))
			}
		}
	}
}

// shareDim reports whether a loop's count depends on dims alone, and one of them is in a shape.
func shareDim(count *ir.Expr, shape []*ir.Expr) (shared bool) {
	if !count.OfDims() {
		return false
	}
	dims := map[*ir.Dim]bool{}
	ir.Walk(func(e *ir.Expr) bool { dims[e.Dim] = e.Op == ir.OpDim; return true }, count)
	ir.Walk(func(e *ir.Expr) bool { shared = shared || dims[e.Dim]; return true }, shape...)
	return shared
}

// noteRecomputed names the costly values that a kernel computes many times over.
func (d *describer) noteRecomputed(dispatch *layout.Dispatch, count *work.Count) {
	if count.Operations < leastOperations {
		return
	}
	found := slices.DeleteFunc(slices.Clone(count.Recomputed), func(r work.Recomputed) bool {
		return r.Times < leastTimes || r.Cost < leastCost || r.Share < leastShare
	})
	// A variable's own name says more than that of the statement that it went into.
	named := slices.ContainsFunc(found, func(r work.Recomputed) bool { return !r.Part })
	for _, r := range found {
		subject := r.Variable
		if r.Part && named {
			continue
		} else if r.Part {
			subject = "a reduction or loop inside " + subject
		}
		d.notes.add(Recomputed, subject, r.Share*count.Launches*count.Operations,
			"%s is recomputed %s times for each of its elements, which is %.0f%% of the arithmetic of kernel %s", subject, number(r.Times), 100*r.Share, dispatch.Name())
	}
}
