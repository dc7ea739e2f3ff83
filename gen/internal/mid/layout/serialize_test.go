package layout

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/runtime/plan"
)

const mib = 1 << 20

// A sketch makes steps from text. A slot's first letter gives its kind: L is a temp of 4 MiB, M of 2 MiB, s of 1 KiB,
// and V a variable of 4 MiB; ! is the status, and any other is not a temp.
type sketch map[string]Slot

func sketchBytes(slot Slot) int64 {
	return map[byte]int64{'L': 4 * mib, 'V': 4 * mib, 'M': 2 * mib, 's': 1 << 10}[slot.Name[0]]
}

// steps makes a dispatch of each text "name: reads > writes".
func (s sketch) steps(texts ...string) (steps []Step) {
	for _, text := range texts {
		name, accesses, _ := strings.Cut(text, ":")
		d, written := &Dispatch{Kernel: &fuse.Kernel{Reason: name}}, false
		for word := range strings.FieldsSeq(accesses) {
			if word == ">" {
				written = true
				continue
			}
			if s[word] == nil {
				s[word] = &ir.Buffer{Name: word, Role: plan.State}
				if word == "!" {
					s[word].Role = plan.Status
				} else if sketchBytes(s[word]) > 0 {
					s[word].Role = plan.Temp
				}
			}
			d.Bindings, d.Written = append(d.Bindings, s[word]), append(d.Written, written)
		}
		steps = append(steps, d)
	}
	return steps
}

func (s sketch) ordered(steps ...[]Step) *Program {
	p := &Program{Steps: slices.Concat(steps...), lasting: map[Slot]bool{s["V"]: true}}
	p.Order()
	return p
}

func show(steps []Step) string {
	var words []string
	for _, step := range steps {
		switch step := step.(type) {
		case *Dispatch:
			words = append(words, step.Reason)
		case *Barrier:
			words = append(words, "|")
		case *Loop:
			words = append(words, "{", show(step.Body), "}")
		}
	}
	return strings.Join(words, " ")
}

func peak(p *Program) (most int64) {
	live := map[int]int64{}
	for _, temp := range p.Temps {
		for stage := temp.First; stage < temp.Last; stage++ {
			live[stage] += sketchBytes(temp.Slot)
			most = max(most, live[stage])
		}
	}
	return most
}

func TestSerialize(t *testing.T) {
	s := sketch{}
	loop := func(texts ...string) []Step { return []Step{&Loop{Body: s.steps(texts...)}} }
	chains := []string{"a1: x > La", "b1: x > Lb", "a2: La > y", "b2: Lb > z"}
	for name, c := range map[string]struct {
		program *Program
		want    string
		mib     int64
	}{
		"large chains take turns": {s.ordered(s.steps(chains...)), "a1 | a2 | b1 | b2", 4},
		"small chains do not":     {s.ordered(s.steps("a1: x > sa", "b1: x > sb", "a2: sa > y", "b2: sb > z")), "a1 b1 | a2 b2", 0},
		"those that fit share stages": {
			s.ordered(s.steps("a1: x > La", "b1: x > Mb", "c1: x > Mc", "d1: x > sd", "a2: La > y", "b2: Mb > z", "c2: Mc > w", "d2: sd > v")),
			"a1 d1 | a2 d2 | b1 c1 | b2 c2", 4,
		},
		"a join needs both":       {s.ordered(s.steps("a: x > La", "b: x > Lb", "c: La Lb > y")), "a b | c", 8},
		"a read precedes a write": {s.ordered(s.steps("a1: x > La", "b1: y > Lb", "a2: La > y", "b2: Lb > z")), "a1 b1 | a2 b2", 8},
		"faults order nothing":    {s.ordered(s.steps("a1: x > La !", "b1: x > Lb !", "a2: La > y !", "b2: Lb > z !")), "a1 | a2 | b1 | b2", 4},
		"in a loop":               {s.ordered(s.steps("v: x > V"), loop(append(chains, "u: > V")...)), "v | { a1 u | a2 | b1 | b2 | }", 8},
		"not across a loop":       {s.ordered(s.steps(chains[:3]...), loop("u: > w"), s.steps(chains[3])), "a1 | a2 | b1 | { u | } b2", 4},
		"the peak is elsewhere":   {s.ordered(s.steps(chains...), loop("c: x > Lc", "d: Lc > Ld")), "a1 b1 | a2 b2 | { c | d | }", 8},
	} {
		c.program.Serialize(sketchBytes)
		if got := show(c.program.Steps); got != c.want || peak(c.program)/mib != c.mib {
			t.Errorf("%s: got %q and %d MiB, want %q and %d", name, got, peak(c.program)/mib, c.want, c.mib)
		}
	}
}

// history returns, for each dispatch and slot, the dispatch that wrote the slot last.
func history(p *Program) (sources []string) {
	writer := map[Slot]string{}
	for _, d := range p.Dispatches() {
		for i, slot := range d.Bindings {
			if sources = append(sources, fmt.Sprint(d.Reason, i, " after ", writer[slot])); d.Written[i] {
				writer[slot] = d.Reason
			}
		}
	}
	slices.Sort(sources)
	return sources
}

func TestSerializeKeepsMeaningAndOnlyLowersThePeak(t *testing.T) {
	lowered := 0
	for seed := range uint64(2000) {
		random, s := rand.New(rand.NewPCG(seed, 0)), sketch{}
		slots := []string{"x", "y", "V"}
		texts := []string{"k: x > V"}
		for i := range 3 + random.IntN(12) {
			read, written := slots[random.IntN(len(slots))], slots[random.IntN(len(slots))]
			if random.IntN(4) > 0 {
				written = fmt.Sprintf("%c%d", "LMsz"[random.IntN(4)], i)
				slots = append(slots, written)
			}
			texts = append(texts, fmt.Sprintf("k%d: %s > %s", i, read, written))
		}
		steps, from := s.steps(texts...), random.IntN(len(texts))
		if to := from + random.IntN(len(texts)-from); to > from {
			steps = slices.Concat(steps[:from], []Step{&Loop{Body: slices.Clone(steps[from:to])}}, steps[to:])
		}
		p := s.ordered(steps)
		before, sources, high := show(p.Steps), history(p), peak(p)
		p.Serialize(sketchBytes)
		after := show(p.Steps)
		if after != before {
			lowered++
		}
		if !slices.Equal(history(p), sources) || !strings.HasPrefix(strings.TrimPrefix(after, "{ "), "k ") || after != before && peak(p) > high-leastSaving+slack {
			t.Fatalf("%q: %s with %d bytes became %s with %d", texts, before, high, after, peak(p))
		}
	}
	if lowered < 200 {
		t.Errorf("only %d programs changed", lowered)
	}
}
