package gpu

import (
	"math"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/runtime/plan"
)

// tilePasses is about how many passes lavapipe counts, in its loops over fragments, for each tile of keys.
const tilePasses = 1500

// A fragmentAttender is a matrixAttender whose scores become weights where they lie. Only its results pass through the sheet.
type fragmentAttender struct {
	*matrixAttender
	// common has the keys that are in the limits of all the tile's rows.
	common interval
	// These are one fragment across. All elements of a row have its running maximum in top, and in shrink the factor for its
	// sums. Each has its own part of the row's total.
	top, shrink, total *kir.Matrix
}

func (a *attender) inFragments(shape schedule.MatrixAttention) {
	f := &fragmentAttender{matrixAttender: a.newMatrixAttender(shape)}
	u, rows, spoilt := f.units, []*softmax{f.softmax}, a.Cell("spoilt", a.Zero(plan.U32))
	holdQueries, start := f.fetchLeft(a.Products[0], shape.Slab), a.firstKeys(rows, shape.Keys)
	storeKeys := f.fetchKeys(start)
	f.begin()
	queries := holdQueries()
	storeKeys()
	a.forKeys(rows, start, f.positions, func(tile keyTile) {
		values := f.values(tile)
		storeValues := u.fetch(values, u.depthOf([]ir.Range{tile.extent}).slab(a.Divided(tile.first, shape.Keys), false))
		a.Barrier()
		weights := f.weigh(tile, f.score(tile, queries))
		f.vacate()
		f.inspect(spoilt, storeValues())
		storeKeys := f.fetchKeys(a.after(tile))
		f.mix(values, weights)
		storeKeys()
	})
	a.Passes += float64(a.Target.Most(start.extent.Hi)/shape.Keys+1) * tilePasses
	f.handOver()
	f.conclude(spoilt)
}

func (f *fragmentAttender) never() *ir.Expr { return f.Float(plan.F32, math.Inf(-1)) }

// newColumn returns zeros, one fragment across, with the rows of the sums.
func (f *fragmentAttender) newColumn(name string) *kir.Matrix {
	column := *f.sums.Matrix
	column.Name, column.Across = name, f.Int(1)
	f.Kernel.Matrices = append(f.Kernel.Matrices, &column)
	f.Emit(&kir.MatrixClear{To: &column})
	return &column
}

// begin readies the rows for their first keys.
func (f *fragmentAttender) begin() {
	f.top, f.total = f.newColumn("top"), f.newColumn("total")
	f.EachElement(f.top, func() { f.SetElement(f.top, f.never()) })
	// Nothing is kept of a row past the end.
	own, inside := f.softmax.keys, f.Less(f.Add(f.row, f.line), f.Points(f.grid.rows))
	f.common = interval{f.Int(0), f.Agree(ir.Min, f.Select(inside, own.hi, f.Int(math.MaxInt32)), f.size)}
	if first, _ := f.Ends(f.Limits); !first.IsInt(0) {
		f.common.lo = f.Agree(ir.Max, own.lo, f.size)
	}
}

// pair returns the query and the key of the score in hand, and whether there is such a key.
func (f *fragmentAttender) pair(tile keyTile) (q query, key, inside *ir.Expr) {
	row, position := f.ElementPlace(kir.StripRows, tile.size)
	key, inside = f.keyAt(tile, position)
	return f.query(f.Add(f.row, f.Add(f.sums.row, row))), key, inside
}

// score returns a tile's scores. They are -inf for the keys that a row does not take.
func (f *fragmentAttender) score(tile keyTile, queries kir.Factors) *kir.Matrix {
	scores := f.units.newTile("scores", f.shape.Height, f.shape.Keys).Matrix
	f.Emit(&kir.MatrixMulAdd{To: scores, Left: queries, Right: f.units.from(f.keys(tile), f.Int(0), 0), Depth: f.shape.Slab})
	f.EachElement(scores, func() {
		q, key, _ := f.pair(tile)
		product := map[*ir.Expr]*ir.Expr{f.Products[0].Reduction: f.GetElement(scores)}
		f.SetElement(scores, f.Eval(f.withKey(q, f.Replacer(product).Rewrite(f.Taken), key)).X)
	})
	f.limit(tile, scores, f.never())
	return scores
}

// limit gives the scores outside each row's limits another value.
func (f *fragmentAttender) limit(tile keyTile, scores *kir.Matrix, outside *ir.Expr) {
	// Most tiles lie inside the limits of all rows.
	left := f.Sub(f.Min(f.common.hi, tile.extent.Hi), tile.first)
	f.If(f.Or(f.Less(tile.first, f.common.lo), f.Less(left, f.Int(int64(tile.size)))), func() {
		f.EachElement(scores, func() {
			q, key, inside := f.pair(tile)
			within := f.And(inside, f.Not(f.Less(key, q.keys.lo)), f.Less(key, q.keys.hi))
			f.SetElement(scores, f.Select(within, f.GetElement(scores), outside))
		})
	})
}

// weigh is the attender's, for whole fragments. It returns the factors whose sum is the weights.
func (f *fragmentAttender) weigh(tile keyTile, scores *kir.Matrix) (weights []kir.Factors) {
	f.raiseTop(scores)
	f.scale(f.total)
	f.EachElement(scores, func() {
		weight := f.Now("weight", f.weight(tile, f.GetElement(scores), f.GetElement(f.top)))
		f.SetElement(scores, weight)
		f.SetElement(f.total, f.Add(f.GetElement(f.total), weight))
	})
	if f.shape.Parts > 1 {
		weights = append(weights, f.round(f.cutLeading(scores)))
	}
	return append(weights, f.round(scores))
}

func (f *fragmentAttender) round(weights *kir.Matrix) kir.Factors {
	held := &kir.Operand{Name: "weights", Of: weights, Left: true, Depth: f.shape.Keys}
	f.Emit(&kir.MatrixRound{Dst: held, From: weights})
	return kir.Factors{Held: held}
}

// cutLeading returns the digits of weights that a factor holds, and leaves the rest. Lavapipe would skip a conversion there and back.
func (f *fragmentAttender) cutLeading(weights *kir.Matrix) *kir.Matrix {
	mask := f.Const(plan.U32, map[ir.Type]uint64{plan.F16: 0xFFFF_E000, plan.BF16: 0xFFFF_0000}[f.shape.Factors])
	leading := f.units.newTile("leading", f.shape.Height, f.shape.Keys).Matrix
	f.EachElement(weights, func() {
		weight := f.GetElement(weights)
		digits := f.Bitcast(plan.F32, f.Apply(ir.OpAnd, f.Bitcast(plan.U32, weight), mask))
		f.SetElement(leading, digits)
		f.SetElement(weights, f.Sub(weight, digits))
	})
	return leading
}

// raiseTop takes scores into the rows' maxima, and sets shrink.
func (f *fragmentAttender) raiseTop(scores *kir.Matrix) {
	peak := f.newColumn("peak")
	f.EachElement(peak, func() { f.SetElement(peak, f.GetElement(f.top)) })
	f.EachElement(scores, func() {
		greater := f.Local("peak", plan.F32)
		f.Emit(&kir.Greatest{Dst: greater.Var, Values: []*ir.Expr{f.GetElement(peak), f.GetElement(scores)}})
		f.SetElement(peak, greater)
	})
	f.Emit(&kir.MatrixReduce{Op: ir.OpMax, To: peak})
	f.shrink = f.newColumn("shrink")
	f.EachElement(peak, func() {
		f.SetElement(f.shrink, f.Weight(f.GetElement(f.top), f.GetElement(peak)))
		f.SetElement(f.top, f.GetElement(peak))
	})
}

func (f *fragmentAttender) weight(tile keyTile, score, top *ir.Expr) *ir.Expr {
	zero, lift := f.Zero(plan.F32), f.softmax.lift
	if f.Reduction.Cond().IsBool(true) {
		// The sums of a row with an infinite maximum mean nothing.
		return f.lifted(f.Sub(score, f.Select(f.Apply(ir.OpIsInf, top), zero, top)), lift)
	}
	// The total then tells a row without keys from one whose scores are all -inf.
	q, key, inside := f.pair(tile)
	return f.When(f.And(inside, f.takes(q, key)), f.lifted(f.Select(f.Eq(score, top), zero, f.Sub(score, top)), lift))
}

// scale shrinks each row of some sums.
func (f *fragmentAttender) scale(sums *kir.Matrix) {
	f.EachElement(sums, func() { f.SetElement(sums, f.Mul(f.GetElement(sums), f.GetElement(f.shrink))) })
}

// mix shrinks the sums, and adds the values that have been stored by their weights.
func (f *fragmentAttender) mix(values *panel, weights []kir.Factors) {
	f.Barrier()
	f.scale(f.sums.Matrix)
	for _, part := range weights {
		f.Emit(&kir.MatrixMulAdd{To: f.sums.Matrix, Left: part, Right: f.units.from(values, f.Int(0), 0), Depth: f.shape.Keys})
	}
	f.vacate()
}

// handOver gives each row's maximum to its team, and its total to the first lane of that.
func (f *fragmentAttender) handOver() {
	f.Emit(&kir.MatrixReduce{Op: ir.OpAdd, To: f.total})
	f.softmax.top.Value, f.softmax.total.Value = f.ofLine(f.top), f.Select(f.Eq(f.team.Lane, f.Int(0)), f.ofLine(f.total), f.Zero(plan.F32))
}

// ofLine returns what a column has for the row of the invocation's team.
func (f *fragmentAttender) ofLine(column *kir.Matrix) *ir.Expr {
	f.meet()
	f.Emit(&kir.MatrixStore{From: column, Part: f.Int(0), Parts: 1, Abreast: true, To: f.units.shareOf(f.sums, f.sheet)})
	f.meet()
	return f.units.sumsAt(f.sheet, f.line, f.Int(0))[0]
}
