package gpu

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/pipeline"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
)

// A posting is where a value lies in a mailbox: in which of an invocation's packets, and where in that.
type posting struct {
	box            schedule.Mailbox
	packet, within int
}

func (m *marcher) openMailboxes() {
	m.mailboxes = map[schedule.Mailbox]*kir.Memory{}
	for _, box := range slices.SortedFunc(maps.Keys(m.Mailboxes), func(a, b schedule.Mailbox) int {
		return cmp.Or(cmp.Compare(a.Type, b.Type), a.Width-b.Width, a.Turn-b.Turn)
	}) {
		m.mailboxes[box] = m.Shared("mail", box.Type, m.Times(m.Plus(m.Times(m.size, m.Mailboxes[box]), 2*m.Margin()), box.Width))
	}
}

// address returns that of a packet of the invocation some blocks away. Past the tile's side that is another's, or nobody's: only the rim reads those.
func (m *marcher) address(p posting, away pipeline.Offset) *ir.Expr {
	sender := m.Plus(m.invocation, away[pipeline.Rows]*m.Lanes+away[pipeline.Cols]+m.Margin())
	return m.Times(m.Add(m.Times(m.size, p.packet), sender), p.box.Width)
}

// startSharing ends the reading of shared memory that the step before began, and fills the patches.
func (w *walk) startSharing() {
	if len(w.Patches) == 0 {
		// This parts a round from the last one that had its mailboxes, and the gathering of one step from that of the next.
		if len(w.Rounds)%2 == 1 || len(w.Rounds) == 0 && slices.Contains(w.Gathered, true) {
			w.Barrier()
		}
		return
	}
	if slices.ContainsFunc(w.Patches, func(p *schedule.Patch) bool { return len(w.Rounds) == 0 || p.Reader >= w.Rounds[len(w.Rounds)-1].Stage }) {
		w.Barrier()
	}
	w.fillPatches()
	w.Barrier()
}

// exchange runs the round before a stage, if there is one, and receives the columns that the stage is the first to read.
func (w *walk) exchange(stage int) {
	if n := slices.IndexFunc(w.Rounds, func(r schedule.Round) bool { return r.Stage == stage }); n >= 0 {
		w.send(n)
		w.Barrier()
	}
	w.readPatches(stage)
	packets := map[*ir.Expr]map[schedule.Mailbox][]*ir.Expr{}
	for _, c := range w.Columns {
		if c.Source != schedule.Received || c.Reader != stage {
			continue
		}
		w.eachNew(c, func(tap pipeline.Tap) {
			own, away := w.Owner(tap)
			p := w.posted[own]
			address := w.address(p, away)
			if packets[address] == nil {
				packets[address] = map[schedule.Mailbox][]*ir.Expr{}
			}
			if packets[address][p.box] == nil {
				packets[address][p.box] = w.Read(w.mailboxes[p.box], address, p.box.Width)
			}
			w.fresh[tap] = packets[address][p.box][p.within]
		})
	}
}

func (w *walk) send(round int) {
	w.posted = map[pipeline.Tap]posting{}
	counts := map[schedule.Mailbox]int{}
	for _, packet := range w.Rounds[round].Packets {
		box := schedule.MailboxOf(packet, round)
		var writes []lower.Write
		for i, tap := range packet {
			w.posted[tap] = posting{box, counts[box], i}
			writes = append(writes, lower.Write{Index: w.Plus(w.address(w.posted[tap], pipeline.Offset{}), i), Value: w.value(tap), If: w.Bool(true)})
		}
		w.Store(w.mailboxes[box], writes)
		counts[box]++
	}
}
