package partition

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

// Decompose turns each sort and transform whose rows a workgroup cannot hold into passes over memory.
// The last pass keeps the node's results, so what reads them can still share its kernel.
func Decompose(p *flow.Program, machine *target.Machine) {
	for _, block := range flow.Blocks(p.Items) {
		b, read := &splitter{Program: p, Machine: machine, block: block}, analysis.Buffers(flow.Exprs(block.Nodes)...)
		block.Rebuild(func(n *flow.Node) {
			switch n.Row.Op {
			case flow.Sort:
				b.radixSort(n, slices.Contains(read, n.Others[0]))
			case flow.FFT:
				b.fftPasses(n)
			}
			block.Add(n)
		})
	}
}

func (b *splitter) fftPasses(n *flow.Node) {
	if n.Row.Radix <= target.Elements(b.ShortFFT, n.Value.Type.Size()) {
		return
	}
	radixes := target.Factors(n.Row.Radix, target.Elements(b.FFTPass, n.Value.Type.Size()))
	for _, n.Row.Radix = range radixes[:len(radixes)-1] {
		pass := b.NewAlong(n.Out.Name+".pass", n.Out.Shape, n.Row, n.Value, n.For(flow.ForPass))
		b.block.Add(pass)
		n.Value, n.Row.Done = b.LoadAll(pass.Results(), b.Vars(n.Row.Domain)), n.Row.Done*n.Row.Radix
	}
	n.Row.Radix = radixes[len(radixes)-1]
}

// radixSort makes n the last pass of a sort by digits, from the lowest. Where the dims make rows short, the passes before it are empty.
func (b *splitter) radixSort(n *flow.Node, indexed bool) {
	length := n.Row.Along().Hi
	whole := b.Less(length, b.Int(int64(target.Elements(b.ShortSort, n.Value.Type.Size())+1)))
	if whole.IsBool(true) {
		return
	}
	if !indexed {
		n.Value, n.Others = n.Value.Components()[0], nil
	}
	row, k := b.NewRows(flow.Deal, n.Row.Batch(), b.Select(whole, b.Int(0), length))
	row.Twin, row.Whole = n.Row.Twin, b.Bool(false)
	value := b.At(n.Row.Domain, row.Point(b.Vars(row.Batch()), k)).Apply(n.Value)
	for ; ; row.Shift, row.Twin = row.Shift+flow.DigitBits, nil {
		pass := b.deal(n, row, value)
		if row.Shift+flow.DigitBits < n.Row.Bits {
			b.block.Add(pass)
			value = b.LoadAll(pass.Results(), b.Vars(row.Domain))
			continue
		}
		n.Value = b.Select(whole, n.Value, b.At(row.Domain, b.Vars(n.Row.Domain)).Apply(pass.Value))
		n.Row.Op, n.Row.Shift, n.Row.Digit, n.Row.Whole, n.Chunks = flow.Deal, row.Shift, pass.Row.Digit, whole, pass.Chunks
		return
	}
}

// deal adds the nodes that count a digit of the keys in value, and returns the one that sorts by it.
func (b *splitter) deal(n *flow.Node, row flow.Row, value *ir.Expr) *flow.Node {
	batch, size, origin := row.Batch(), b.Int(int64(b.SortChunk)), n.For(flow.ForPass)
	chunks, digits := b.CeilQuo(row.Along().Hi, size), b.Int(flow.Digits)
	counting, keys := row, value.Components()[0]
	counting.Op = flow.Count
	count := b.NewAlong(n.Out.Name+".counts", append(ir.Extents(batch), chunks, digits), counting, keys, origin)
	count.Out.Type, count.Chunks = plan.I32, flow.Chunks{Count: chunks, Size: size}
	if !b.isSettled(keys) {
		count.Others = []*ir.Buffer{flow.Temp(n.Out.Name+".keys", keys.Type, ir.Extents(row.Domain))}
		value = b.Tuple(append([]*ir.Expr{b.Load(count.Others[0], b.Vars(row.Domain)...)}, value.Components()[1:]...)...)
	}
	b.block.Add(count)

	running := b.runningCounts(count, batch, chunks)
	chunk, digit := b.Index("chunk", b.Int(0), chunks), b.Index("digit", b.Int(0), digits)
	upTo := func(chunk *ir.Expr) *ir.Expr { return b.Load(running, append(b.Vars(batch), chunk, digit)...) }
	row.Digit = digit.Var
	pass := b.NewAlong(n.Out.Name+".pass", ir.Extents(row.Domain), row, value, origin)
	pass.Chunks = flow.Chunks{Index: chunk.Var, Count: chunks, Size: size, Seed: b.Tuple(upTo(b.Plus(chunk, -1)), upTo(b.Plus(chunks, -1)))}
	return pass
}

// runningCounts returns the running totals of counts over its chunks.
func (b *splitter) runningCounts(count *flow.Node, batch []ir.Range, chunks *ir.Expr) *ir.Buffer {
	if chunks.IsInt(1) {
		return count.Out
	}
	axes, coords := b.Axes(append(ir.Extents(batch), b.Int(flow.Digits), chunks))
	subs := append(b.Vars(batch), coords[len(batch)+1], coords[len(batch)])
	scan := &flow.Node{
		Kind: flow.Scan, Out: flow.Temp(count.Out.Name, plan.I32, count.Out.Shape), Axes: axes, Subs: subs, Reduction: ir.Sum,
		Value: b.Load(count.Out, subs...), Cond: b.Bool(true), Origin: count.Origin,
		Chunks: flow.Chunks{Count: b.Int(1), Size: chunks, Seed: b.Int(0), Across: true},
	}
	b.block.Add(scan)
	return scan.Out
}

// isSettled reports whether two kernels get the same keys from e, and cheaply. They may round float arithmetic
// differently, and a key that was counted under one digit and dealt under another would overwrite a third.
func (b *splitter) isSettled(e *ir.Expr) bool {
	const cheap = 32
	settled := analysis.Work(e) <= cheap && len(analysis.Buffers(e)) <= 1 && !analysis.HasLoops(e)
	ir.Walk(func(e *ir.Expr) bool {
		if def := b.block.Def(e.Buffer); def != nil && def.Kind == flow.Define {
			settled = settled && def.Value.Op == ir.OpLoad && b.isSettled(def.Value)
		}
		settled = settled && (e.Op == ir.OpLoad || e.Op == ir.OpBitcast || e.Op == ir.OpNeg || e.Op == ir.OpAbs || !e.Type.IsFloat())
		return settled
	}, e)
	return settled
}
