package distribute

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A halo is one of Partition.Halos. Any split buffer can be exchanged by it.
type halo struct {
	index  int
	band   band // zero for a matrix's halo
	ghosts *ir.Expr
	rows   *ir.Buffer
	text   string
}

// A band is the rows on both sides of a block.
type band struct {
	reach
	edge plan.Edge
}

func bandEdge(b *ir.Buffer) plan.Edge {
	return [...]plan.Edge{ir.EdgeClamp: plan.Clamp, ir.EdgeWrap: plan.Wrap, ir.EdgeMirror: plan.Mirror}[edgeOf(b, 0)]
}

func (s *splitter) newHalo(name string, ghosts *ir.Expr, text string, described plan.Halo) *halo {
	sends := s.hiddenDim(name + ".sends")
	h := &halo{index: len(s.partition.Halos), ghosts: ghosts, rows: s.newBuffer(name+".rows", plan.Hidden, plan.I32, sends), text: text}
	described.Sends, described.Rows = s.dimIndex(sends), h.rows.Name
	s.partition.Halos = append(s.partition.Halos, described)
	return h
}

func (s *splitter) bandHalo(b band) *halo {
	if s.bands[b] == nil {
		text := fmt.Sprintf("rows: %d before the block, %d after", b.before, b.after) +
			[...]string{plan.Clamp: ", clamped", plan.Wrap: ", wrapped", plan.Mirror: ", mirrored"}[b.edge]
		s.bands[b] = s.newHalo(s.n.Dim.Name, s.Int(b.before+b.after), text, plan.Halo{Before: int(b.before), After: int(b.after), Edge: b.edge})
		s.bands[b].band = b
	}
	return s.bands[b]
}

// An exchange brings the ghosts of one of the spec's buffers.
type exchange struct {
	of     *ir.Buffer
	halo   *halo
	ghosts *ir.Buffer
}

// forgetGhosts notes that a buffer has changed.
func (b *block) forgetGhosts(changed *ir.Buffer) {
	b.current = slices.DeleteFunc(b.current, func(x *exchange) bool { return x.of == changed })
}

// like returns a temp that holds some rows of b and is read as b is. Quantised rows travel as their values.
func (s *splitter) like(b *ir.Buffer, word string, rows *ir.Expr) *ir.Buffer {
	typ := b.Type
	if typ.IsQuantised() {
		typ = typ.Value()
	}
	temp := s.newBuffer(b.Name+"."+word, plan.Temp, typ, withRows(rows, b.Shape)...)
	temp.Boundary = b.Boundary
	return temp
}

// find returns an exchange, done or needed already, that brings b's ghosts by a halo that fits.
func (d *draft) find(b *ir.Buffer, fits func(*halo) bool) *exchange {
	for _, x := range slices.Concat(d.needed, d.steady(b).current) {
		if x.of == b && fits(x.halo) {
			return x
		}
	}
	return nil
}

// need returns a new exchange. It goes with the statement, unless it can go before a loop.
func (d *draft) need(b *ir.Buffer, h *halo) *exchange {
	x := &exchange{b, h, d.like(b, "ghost", h.ghosts)}
	if outside := d.steady(b); outside != d.block {
		start, finish := d.communicate([]*exchange{x})
		outside.run(append(start, finish)...)
		outside.current = append(outside.current, x)
	} else {
		d.needed = append(d.needed, x)
	}
	return x
}

// ghostsOf returns the buffer with b's ghosts in a matrix's halo.
func (d *draft) ghostsOf(b *ir.Buffer, h *halo) *ir.Buffer {
	d.gathers = true
	x := d.find(b, func(other *halo) bool { return other == h })
	if x == nil {
		x = d.need(b, h)
	}
	return x.ghosts
}

// bandOf returns an exchange that brings at least r rows of b on each side of the block.
func (d *draft) bandOf(b *ir.Buffer, r reach) *exchange {
	if x := d.find(b, func(h *halo) bool { return h.band.union(r) == h.band.reach }); x != nil {
		return x
	}
	return d.need(b, d.bandHalo(band{r, bandEdge(b)}))
}

// nearby reads the split buffer b at a local row that lies within r of the block.
func (d *draft) nearby(b *ir.Buffer, subs []*ir.Expr, r reach) *ir.Expr {
	row := subs[0]
	value := d.Load(d.blocks[b], subs...)
	if d.rim != nil && d.rim.of == b {
		value = d.rim.load(subs)
	}
	if r == (reach{}) {
		return value
	}
	if d.surveying {
		if _, met := d.reaches[b]; !met {
			d.reached = append(d.reached, b)
		}
		d.reaches[b] = d.reaches[b].union(r)
		return value
	}
	x := d.bandOf(b, d.reaches[b])
	before, after := d.less(row, d.Int(0)), d.Apply(ir.OpLe, d.length, row)
	if x.halo.band.edge == plan.Open {
		// Outside the split dim, the block's own boundary gives the constant or the fault.
		global := d.add(row, d.start)
		before, after = d.and(before, d.Apply(ir.OpLe, d.Int(0), global)), d.and(after, d.less(global, d.n))
	}
	slot := d.add(row, d.Int(x.halo.band.before))
	if r.after > 0 {
		value = d.choose(after, d.Load(x.ghosts, withRows(d.sub(slot, d.length), subs)...), value)
	}
	if r.before > 0 {
		value = d.choose(before, d.Load(x.ghosts, withRows(slot, subs)...), value)
	}
	return value
}

// communicate returns the steps that pack and post exchanges, and the step that completes them.
func (src *source) communicate(exchanges []*exchange) (start []step, finish step) {
	halos := each(exchanges, func(x *exchange) int { return x.halo.index })
	text := strings.Join(each(exchanges, func(x *exchange) string { return x.of.Name + " (" + x.halo.text + ")" }), " and ")
	post := &ir.Communicate{Comm: plan.Comm{Op: plan.Post, Halos: halos}, Text: "post the halo of " + text}
	complete := &ir.Communicate{Comm: plan.Comm{Op: plan.Complete, Halos: halos}, Text: "complete the halo of " + text}
	for _, x := range exchanges {
		packed := src.like(x.of, "packed", x.halo.rows.Shape[0])
		start = append(start, src.step(src.fill(packed, ir.OpInvalid, func(subs []*ir.Expr) *ir.Expr {
			return src.Load(src.blocks[x.of], withRows(src.Load(x.halo.rows, subs[0]), subs)...)
		})))
		post.Reads, complete.Writes = append(post.Reads, packed), append(complete.Writes, x.ghosts)
	}
	return append(start, step{comm: post}), step{comm: complete}
}
