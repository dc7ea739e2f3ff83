package flow

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/runtime/plan"
)

// A liveness follows each need for a variable back to the items that may have assigned it last. It meets
// each value once, however deeply loops nest and however many passes a value takes to reach a result.
type liveness struct {
	// pending has the needs that are yet to be followed, and met has all that have been pending.
	pending []need
	met     map[need]bool
	// nodes has those that a result depends on.
	nodes  map[*Node]bool
	places map[*Block]place
	bodies map[*Loop]*sequence
}

// A sequence is the items of a program, or of one pass of a loop.
type sequence struct {
	items []Item
	// writers has the items that may assign each home, in order.
	writers map[*ir.Buffer][]writer
	// loop is nil for a program. Otherwise outer is its place.
	loop  *Loop
	outer place
}

// A writer is the position of an item that assigns a home, and for a block the value that it leaves there.
type writer struct {
	at    int
	value *ir.Buffer
}

// A place is the moment before an item of a sequence, or its end.
type place struct {
	in *sequence
	at int
}

// A need says that what a home holds at a place is read later.
type need struct {
	place
	home *ir.Buffer
}

// DropDead drops the exits and nodes that no result depends on, and fills in each loop's After.
func DropDead(p *Program) {
	items, status := p.Items, p.Status
	l := &liveness{met: map[need]bool{}, nodes: map[*Node]bool{}, places: map[*Block]place{}, bodies: map[*Loop]*sequence{}}
	program := l.index(&sequence{items: items})
	for home := range program.writers {
		if home.Role != plan.Temp || home.Observed && mayFault(items) {
			l.need(place{program, len(items)}, home)
		}
	}
	for block := range l.places {
		for _, exit := range block.Exits {
			if exit.Home == status {
				l.keep(block, exit.Value)
			}
		}
	}
	for len(l.pending) > 0 {
		next := l.pending[len(l.pending)-1]
		l.pending = l.pending[:len(l.pending)-1]
		l.follow(next)
	}
	for block, at := range l.places {
		block.Exits = slices.DeleteFunc(block.Exits, func(e Exit) bool { return e.Home != status && !l.met[need{place{at.in, at.at + 1}, e.Home}] })
		block.Nodes = slices.DeleteFunc(block.Nodes, func(n *Node) bool { return !l.nodes[n] })
	}
}

// mayFault reports whether any node of items has a check.
func mayFault(items []Item) bool {
	return slices.ContainsFunc(Blocks(items), func(b *Block) bool {
		return slices.ContainsFunc(Exprs(b.Nodes), func(e *ir.Expr) bool { return e.Has&ir.HasFault != 0 })
	})
}

// index finds the writers of s and of the loops in it. What a communication touches is needed in any case.
func (l *liveness) index(s *sequence) *sequence {
	s.writers = map[*ir.Buffer][]writer{}
	for at, item := range s.items {
		here := place{s, at}
		switch item := item.(type) {
		case *Block:
			l.places[item] = here
			for _, exit := range item.Exits {
				s.writers[exit.Home] = append(s.writers[exit.Home], writer{at, exit.Value})
			}
		case *Loop:
			if item.Test != nil {
				l.places[item.Test] = here
			}
			item.After, l.bodies[item] = map[*ir.Buffer]bool{}, l.index(&sequence{items: item.Body, loop: item, outer: here})
			for home := range l.bodies[item].writers {
				s.writers[home] = append(s.writers[home], writer{at: at})
			}
		case *Communicate:
			for _, home := range item.Writes {
				if s.writers[home] = append(s.writers[home], writer{at: at}); home.Role != plan.Temp {
					l.need(here, home)
				}
			}
			for _, home := range item.Reads {
				l.need(here, home)
			}
		}
	}
	return s
}

// need notes that home is read at a place. That is a need for it just after the last item that assigns it, or at the start.
func (l *liveness) need(at place, home *ir.Buffer) {
	after := place{at.in, 0}
	if last, ok := at.lastWriter(home); ok {
		after.at = last.at + 1
	}
	if n := (need{after, home}); !l.met[n] {
		l.met[n], l.pending = true, append(l.pending, n)
	}
}

func (p place) lastWriter(home *ir.Buffer) (writer, bool) {
	writers := p.in.writers[home]
	earlier, _ := slices.BinarySearchFunc(writers, p.at, func(w writer, at int) int { return w.at - at })
	if earlier == 0 {
		return writer{}, false
	}
	return writers[earlier-1], true
}

func (l *liveness) follow(n need) {
	last, written := n.lastWriter(n.home)
	if !written {
		// A pass starts with what the one before left, or with what the loop found.
		if n.in.loop != nil {
			l.need(place{n.in, len(n.in.items)}, n.home)
			l.need(n.in.outer, n.home)
		}
		return
	}
	switch item := n.in.items[last.at].(type) {
	case *Block:
		l.keep(item, last.value)
	case *Loop:
		item.After[n.home] = true
		l.need(place{l.bodies[item], len(item.Body)}, n.home)
		if count, fixed := item.Count.Int(); !fixed || count <= 0 || item.Test != nil {
			l.need(place{n.in, last.at}, n.home)
		}
	}
}

// keep marks a value of a block and all that it is made from.
func (l *liveness) keep(block *Block, value *ir.Buffer) {
	for work := []*ir.Buffer{value}; len(work) > 0; {
		value, work = work[len(work)-1], work[:len(work)-1]
		n := block.Def(value)
		if n == nil {
			l.need(l.places[block], value)
			continue
		}
		if l.nodes[n] {
			continue
		}
		l.nodes[n] = true
		for _, load := range analysis.Loads(n.Exprs()...) {
			work = append(work, load.Buffer)
		}
		work = append(work, n.Bases()...)
	}
}
