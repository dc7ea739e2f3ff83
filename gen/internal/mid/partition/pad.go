package partition

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/target"
)

// Pad copies the factors of a large narrow product to rows of whole runs, which matrix units fetch about twice as fast.
// Where the dims decide whether that pays, the copy is empty unless it does, and a variant may read either.
//
//	x.padded[i, k] = x[i, k] for k in 8 * runs
//	y[i, j] = sum(select(padded == 0, x[i, k], x.padded[i, k]) * w[j, k] for k)
func Pad(p *flow.Program, machine *target.Machine) {
	if !machine.RegisterTiles || p.Promised || p.FewestDispatches {
		return
	}
	for _, block := range flow.Blocks(p.Items) {
		b := &padder{p, machine, block, map[*ir.Expr]*ir.Expr{}}
		block.Rebuild(func(n *flow.Node) {
			if n.Kind == flow.Define && !n.Partial && n.Workgroup == 0 && len(n.Axes) > 0 && analysis.Storable(n.Axes) {
				b.pad(n)
			}
			block.Add(n)
		})
	}
}

type padder struct {
	*flow.Program
	*target.Machine
	block *flow.Block
	// runs has a dim for each dynamic number of runs in a row.
	runs map[*ir.Expr]*ir.Expr
}

func (b *padder) pad(n *flow.Node) {
	loads, depth := b.raggedFactors(n)
	if len(loads) == 0 {
		return
	}
	// Only the variants for whole runs do without a copy, and they need those in the results too.
	results, ragged, copied := b.Points(n.Axes), b.endsInsideRun(n.Axes[len(n.Axes)-1].Hi, loads[0]), b.Int(0)
	for _, load := range loads {
		ragged = b.Or(ragged, b.endsInsideRun(analysis.RowLength(load), load))
		// Counting in depths keeps the numbers within an i32.
		copied = b.Add(copied, b.Min(b.CeilQuo(b.Product(movingExtents(load)...), b.Max(depth, b.Int(1))), b.Int(1<<24)))
	}
	large := b.And(b.Less(b.Int(int64(b.BusyProduct)), results), b.Less(b.Int(int64(b.TermsPerPartial)), depth))
	pays := b.And(ragged, large, b.Not(b.Less(b.Quo(results, b.Int(int64(b.ProductsPerCopy))), copied)))
	if pays.IsBool(false) {
		return
	}
	either := func(plain, padded *ir.Expr) *ir.Expr {
		if pays.IsBool(true) {
			return padded
		}
		return b.Select(b.Eq(b.Shortcut("padded", pays), b.Int(0)), plain, padded)
	}
	copies, images := map[*ir.Expr]*ir.Expr{}, map[*ir.Expr]*ir.Expr{}
	for _, load := range loads {
		copies[load] = b.paddedLoad(n, load, pays)
		images[load] = either(load, copies[load])
	}
	products := map[*ir.Expr]*ir.Expr{}
	for _, c := range b.Contractions(n.Axes, n.Exprs()) {
		product, ranges := b.Replacer(images).Rewrite(c.Reduction), c.Reduction.Ranges()
		// A sum that runs on through the zeros of both copies needs no masks.
		last, left, right := &ranges[len(ranges)-1], factorIn(c.Left[0]), factorIn(c.Right[0])
		if copies[left] != nil && copies[right] != nil && b.walksRow(*last, left) && b.walksRow(*last, right) && slices.Equal(product.Bound, c.Reduction.Bound) {
			length := analysis.RowLength(left)
			last.Hi = b.Replacer(map[*ir.Expr]*ir.Expr{length: either(length, analysis.RowLength(copies[left]))}).Rewrite(last.Hi)
			product = b.Rebound(product, ranges)
		}
		products[c.Reduction] = product
	}
	n.Rewrite(b.Replacer(products).Rewrite)
}

// factorIn returns an operand without the selections that only make it zero.
func factorIn(operand *ir.Expr) *ir.Expr {
	for operand.Op == ir.OpSelect && operand.Args[2].Op == ir.OpConst && operand.Args[2].Bits == 0 {
		operand = operand.Args[1]
	}
	return operand
}

// walksRow reports whether a range goes along the whole of a load's row, unless a switch turns it off.
func (b *padder) walksRow(r ir.Range, load *ir.Expr) bool {
	length := analysis.RowLength(load)
	for _, on := range b.Switches(r.Hi) {
		length = b.Mul(length, on)
	}
	return load.Args[len(load.Args)-1].Var == r.Index && b.Sub(r.Hi, length).IsInt(0)
}

// raggedFactors returns the loads of factors whose rows may end inside a run, and the length of the longest sum of those.
func (b *padder) raggedFactors(n *flow.Node) (loads []*ir.Expr, depth *ir.Expr) {
	depth = b.Int(0)
	for _, c := range b.Contractions(n.Axes, n.Exprs()) {
		factors, ok := b.Factors(c)
		if !ok || !analysis.Storable(c.Reduction.Ranges()) {
			return nil, nil
		}
		for _, load := range analysis.Loads(c.Left[0], c.Right[0]) {
			streams := analysis.Streams(load, factors) && len(movingExtents(load)) > 1
			if streams && !b.MultipleOf(analysis.RowLength(load), runLength(load)) && !slices.Contains(loads, load) {
				loads = append(loads, load)
			}
		}
		depth = b.Max(depth, b.Points(c.Reduction.Ranges()))
	}
	return loads, depth
}

func runLength(load *ir.Expr) int { return target.RunBytes / load.Buffer.Type.Size() }

func (b *padder) endsInsideRun(extent, load *ir.Expr) *ir.Expr {
	return b.Less(b.Int(0), b.Rest(extent, b.Int(int64(runLength(load)))))
}

// moves reports whether a subscript varies within a dispatch. A copy leaves out the other axes, such as a model's layers.
func moves(sub *ir.Expr) bool { return len(sub.Free) > 0 || sub.Has&ir.HasLoad != 0 }

func movingExtents(load *ir.Expr) (extents []*ir.Expr) {
	for axis, sub := range load.Args {
		if moves(sub) {
			extents = append(extents, load.Buffer.Shape[axis])
		}
	}
	return extents
}

// paddedLoad adds the copy of what a load reads, and returns the load of that.
func (b *padder) paddedLoad(n *flow.Node, load, pays *ir.Expr) *ir.Expr {
	shape, run := movingExtents(load), runLength(load)
	runs := b.Select(pays, b.CeilQuo(analysis.RowLength(load), b.Int(int64(run))), b.Int(0))
	if runs.Op != ir.OpConst {
		if b.runs[runs] == nil {
			b.runs[runs] = b.Derive("runs", runs)
		}
		runs = b.runs[runs]
	}
	shape[len(shape)-1] = b.Times(runs, run)
	axes, coords := b.Axes(shape)
	from, subs := slices.Clone(load.Args), []*ir.Expr(nil)
	for axis, sub := range load.Args {
		if moves(sub) {
			from[axis], subs = coords[len(subs)], append(subs, sub)
		}
	}
	padded := b.Define(flow.Temp(load.Buffer.Name+".padded", load.Buffer.Type, shape), axes, b.Load(load.Buffer, from...), n.For(flow.ForFactors))
	b.block.Add(padded)
	return b.Load(padded.Out, subs...)
}
