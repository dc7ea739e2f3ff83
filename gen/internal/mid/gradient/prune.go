package gradient

import (
	"maps"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// prune returns those of nodes that the buffers in live depend on, and leaves in live the buffers that these need beforehand.
func (x *expander) prune(nodes []*node, live set) (kept []*node) {
	for _, n := range slices.Backward(nodes) {
		if !x.spend(1) {
			break
		}
		if n.loop != nil {
			if body := x.pruneLoop(n, live); len(body) > 0 {
				kept = append(kept, &node{loop: n.loop, body: body})
			}
			continue
		}
		if !slices.ContainsFunc(n.stmts, func(stmt *ir.Stmt) bool { return live[stmt.Target] }) {
			continue
		}
		for _, stmt := range n.stmts {
			if covers(stmt) {
				delete(live, stmt.Target)
			} else {
				live[stmt.Target] = true
			}
		}
		addReads(live, n)
		kept = append(kept, n)
	}
	slices.Reverse(kept)
	return kept
}

// pruneLoop is prune for the body of a loop, which may run any number of times.
func (x *expander) pruneLoop(n *node, live set) (body []*node) {
	for size := -1; size < len(live); {
		size = len(live)
		before := maps.Clone(live)
		if body = x.prune(n.body, before); len(body) > 0 {
			maps.Copy(live, before)
			addReads(live, &node{loop: n.loop})
		}
	}
	return body
}

// dropUnread returns a program without the statements for those of temps that nothing needs, and the other temps.
func dropUnread(nodes []*node, temps []*ir.Buffer) ([]*node, []*ir.Buffer) {
	unread := set{}
	for _, b := range temps {
		unread[b] = !b.Observed
	}
	needed := func(n *node) bool {
		return n.loop != nil || slices.ContainsFunc(n.stmts, func(stmt *ir.Stmt) bool { return !unread[stmt.Target] })
	}
	var all []*node
	(&node{body: nodes}).walk(func(n *node) { all = append(all, n) })
	used, seen := set{}, map[*node]bool{}
	for size := -1; size < len(seen); {
		size = len(seen)
		for _, n := range slices.Backward(all) {
			if seen[n] || !needed(n) {
				continue
			}
			seen[n] = true
			own := &node{stmts: n.stmts, loop: n.loop}
			own.addWrites(used)
			for _, load := range own.loads() {
				used[load.Buffer], unread[load.Buffer] = true, false
			}
		}
	}
	for _, n := range all {
		n.body = slices.DeleteFunc(slices.Clone(n.body), func(n *node) bool { return !seen[n] })
	}
	return all[0].body, slices.DeleteFunc(slices.Clone(temps), func(b *ir.Buffer) bool { return !used[b] })
}
