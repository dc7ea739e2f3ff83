package gpu

import (
	"math/bits"
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/runtime/plan"
)

const (
	networkRun = schedule.NetworkRun
	// roundBits is the number of steps of a network that one round does in registers.
	roundBits = 3
)

// A network sorts entries in shared memory by Batcher's bitonic method. The first step
// of each merge compares an element with its mirror image, so all runs sort the same way.
type network struct {
	*nestEmitter
	lower.Entries
	length *ir.Expr
}

func (p *nestEmitter) newNetwork(key ir.Type, length *ir.Expr) network {
	return network{p, lower.Entries{Keys: p.Shared("keys", key, length), Tags: p.Shared("tags", plan.U32, length)}, length}
}

// place returns where the i'th entry lies. It puts the accesses of every round in different banks, and distributes over xor.
func (n network) place(i *ir.Expr) *ir.Expr {
	return n.Apply(ir.OpXor, i, n.Apply(ir.OpAnd, n.Apply(ir.OpShr, i, n.Int(roundBits)), n.Int(31)))
}

// sort sorts each run of 2^levels entries, between barriers of its own.
func (n network) sort(levels *ir.Expr) {
	n.Barrier()
	n.round(n.Int(0), n.Int(0), sortRun)
	n.For("level", lower.Span{Lo: n.Int(roundBits + 1), Hi: n.Plus(levels, 1), Step: n.Int(1), Most: bits.Len(uint(n.Target.Most(n.length)))}, func(level *ir.Expr) {
		low := n.Plus(level, -roundBits)
		n.round(low, n.Plus(n.Apply(ir.OpShl, n.Int(1), low), -1), mirrorRun)
		// The last round may repeat steps, which then change nothing.
		n.For("round", n.Upto(n.Quo(n.Plus(level, -1), n.Int(roundBits))), func(round *ir.Expr) {
			n.round(n.Max(n.Sub(low, n.Times(n.Plus(round, 1), roundBits)), n.Int(0)), n.Int(0), halveRun)
		})
	})
}

// The comparisons of a round: to sort its elements, to merge its halves with the second read backwards, and to go on merging.
var (
	sortRun = [][2]int{
		{0, 2}, {1, 3}, {4, 6}, {5, 7}, {0, 4}, {1, 5}, {2, 6}, {3, 7}, {0, 1}, {2, 3}, {4, 5}, {6, 7}, {2, 4}, {3, 5}, {1, 4}, {3, 6}, {1, 2}, {3, 4}, {5, 6},
	}
	mirrorRun = slices.Concat(pairsApart(7), pairsApart(2), pairsApart(1))
	halveRun  = slices.Concat(pairsApart(4), pairsApart(2), pairsApart(1))
)

func pairsApart(mask int) (pairs [][2]int) {
	for i := range networkRun {
		if i < i^mask {
			pairs = append(pairs, [2]int{i, i ^ mask})
		}
	}
	return pairs
}

// round compares the entries whose numbers differ in the bits from low on. In the upper half, the bits of mirror are flipped.
func (n network) round(low, mirror *ir.Expr, pairs [][2]int) {
	runs := n.Quo(n.length, n.Int(networkRun))
	n.For("run", lower.Span{Lo: n.invocation, Hi: runs, Step: n.size, Most: n.Target.Most(runs)/n.Target.Most(n.size) + 1}, func(run *ir.Expr) {
		above := n.Apply(ir.OpShr, run, low)
		first := n.place(n.Add(run, n.Apply(ir.OpShl, n.Times(above, networkRun-1), low)))
		var places [networkRun]*ir.Expr
		var entries [networkRun]lower.Entry
		for i := range places {
			if bit := i & -i; i == 0 {
				places[i] = first
			} else if step := n.Apply(ir.OpShl, n.Int(int64(bit)), low); bit == networkRun/2 {
				places[i] = n.Apply(ir.OpXor, first, n.place(n.Apply(ir.OpOr, step, mirror)))
			} else {
				places[i] = n.Apply(ir.OpXor, places[i-bit], n.place(step))
			}
			entries[i] = lower.Entry{Key: n.getOwn(n.Keys, places[i]), Tag: n.getOwn(n.Tags, places[i])}
		}
		for _, pair := range pairs {
			x, y := entries[pair[0]], entries[pair[1]]
			swap := n.Name("swap", lower.Value{X: n.Precedes(y, x)})
			entries[pair[0]] = lower.Entry{Key: n.Select(swap, y.Key, x.Key), Tag: n.Select(swap, y.Tag, x.Tag)}
			entries[pair[1]] = lower.Entry{Key: n.Select(swap, x.Key, y.Key), Tag: n.Select(swap, x.Tag, y.Tag)}
		}
		for i, entry := range entries {
			n.putOwn(n.Keys, places[i], entry.Key)
			n.putOwn(n.Tags, places[i], entry.Tag)
		}
	})
	n.Barrier()
}

// getOwn and putOwn reach an element of shared memory that no other invocation touches before the next barrier.
func (e *emitter) getOwn(memory *kir.Memory, index *ir.Expr) *ir.Expr {
	value := e.Local(memory.Name, memory.Type)
	e.Emit(&kir.Load{Dst: []*ir.Var{value.Var}, From: memory, Index: index, Own: true})
	return value
}

func (e *emitter) putOwn(memory *kir.Memory, index, value *ir.Expr) {
	e.Emit(&kir.Store{To: memory, Index: index, Values: []*ir.Expr{value}, Own: true})
}

// sortRows gives a workgroup as many whole rows as fill its network.
func (p *nestEmitter) sortRows(t schedule.Network) tiling {
	n := p.takeAlong()
	padded, length := p.Constant("padded", t.Padded), p.Constant("entries", t.Tile)
	together, levels := p.Constant("rows", p.Quo(t.Tile, t.Padded)), p.Constant("levels", p.Host(plan.OpCeilLog2, t.Padded))
	net, extents := p.newNetwork(n.Value.Type, length), ir.Extents(n.Row.Batch())
	return tiling{p.CeilQuo(p.Points(n.Row.Batch()), together), func(tile *ir.Expr) {
		// each visits the entries, as points of rows of the given extent.
		each := func(extent *ir.Expr, visit func(place *ir.Expr, batch []*ir.Expr, at lower.Point)) {
			p.For("entries", lower.Span{Lo: p.Int(0), Hi: length, Step: p.Times(p.size, networkRun), Most: 2}, func(first *ir.Expr) {
				p.UnrolledOnHardware("entry", networkRun, func(i *ir.Expr) {
					entry := p.Add(p.Add(first, p.Mul(i, p.size)), p.invocation)
					row, inside := p.Below("row", p.Add(p.Mul(tile, together), p.Quo(entry, padded)), p.Product(extents...))
					k, valid := p.Below("k", p.Rest(entry, padded), extent)
					visit(net.place(entry), p.Unflatten(row, extents), lower.Point{Index: k, Valid: p.And(inside, valid)})
				})
			})
		}
		each(n.Row.Along().Hi, func(place *ir.Expr, batch []*ir.Expr, at lower.Point) {
			operands, fault := p.WholeRow(n, batch).Operands(p.Operand(n, true), at)
			p.Report(fault, p.Bool(true))
			p.PutEntry(net.Entries, place, p.Entry(n.Row, operands[0], at))
		})
		net.sort(levels)
		each(p.axes[len(p.axes)-1].Hi, func(place *ir.Expr, batch []*ir.Expr, at lower.Point) {
			p.emit(p.members, p.axes, []instance{{p.WholeRow(n, batch).Kept(at.Index), at.Valid, p.Pair(n, p.GetEntry(net.Entries, place))}})
		})
		p.endTile()
	}}
}
