package gpu

import (
	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/runtime/plan"
)

// A fragmentMixer runs a schedule.FragmentMix. A row's top is as rescale has it.
type fragmentMixer struct {
	*fragmentAttender
	mixer *matrixMixer
	// perRow has each of analysis.PerRow, one fragment across.
	perRow []*kir.Matrix
}

func (a *attender) mixInFragments(shape schedule.MatrixMix) {
	m := a.newMatrixMixer(shape)
	f := &fragmentMixer{fragmentAttender: &fragmentAttender{matrixAttender: m.matrixAttender}, mixer: m}
	f.start()
	m.forTiles(func(tile keyTile, products []*matrixTile, values *panel) {
		weights := f.weights(tile, products)
		f.lift(weights)
		var parts []kir.Factors
		if shape.Parts > 1 {
			parts = append(parts, f.round(f.cutLeading(weights)))
		}
		for _, part := range append(parts, f.round(weights)) {
			f.Emit(&kir.MatrixMulAdd{To: f.sums.Matrix, Left: part, Right: f.units.from(values, f.Int(0), 0), Depth: shape.Keys})
		}
	})
	a.Passes += float64(a.Target.Most(a.keyBound())/shape.Keys+1) * tilePasses
	// A value that is not finite shows in the sums, which are far fewer to inspect.
	top, size := f.ofLine(f.top), f.ofLine(f.sizes(f.sums.Matrix))
	power := f.Bitcast(plan.F32, f.powerOf(size))
	f.softmax.top.Value, m.spoilt.Value = f.Select(f.Apply(ir.OpIsInf, power), power, top), f.Zero(plan.U32)
	m.conclude(m.spoilt)
}

// start readies the rows for their first keys.
func (f *fragmentMixer) start() {
	f.begin()
	f.EachElement(f.top, func() { f.SetElement(f.top, f.softmax.top.Value) })
	for _, part := range analysis.PerRow(f.Attention) {
		column := f.newColumn("common")
		f.EachElement(column, func() {
			row, _ := f.ElementPlace(kir.StripRows, f.shape.Keys)
			f.SetElement(column, f.Eval(f.queryAt(row).bind(part)).X)
		})
		f.perRow = append(f.perRow, column)
	}
}

// queryAt returns a row of the subgroup's strip.
func (f *fragmentMixer) queryAt(row *ir.Expr) query {
	return f.query(f.Add(f.row, f.Add(f.sums.row, row)))
}

// weights turns the first of a tile's products into its weights. They are 0 for the keys that a row does not take.
func (f *fragmentMixer) weights(tile keyTile, products []*matrixTile) *kir.Matrix {
	weights := products[0].Matrix
	f.EachElement(weights, func() {
		row, position := f.ElementPlace(kir.StripRows, tile.size)
		key, _ := f.keyAt(tile, position)
		images := map[*ir.Expr]*ir.Expr{}
		for i, c := range f.Products {
			images[c.Reduction] = f.GetElement(products[i].Matrix)
		}
		for i, part := range analysis.PerKey(f.Attention) {
			images[part] = f.Get(f.mixer.perKey, f.Plus(position, i*tile.size))
		}
		for i, part := range analysis.PerRow(f.Attention) {
			images[part] = f.GetElement(f.perRow[i])
		}
		f.SetElement(weights, f.Eval(f.withKey(f.queryAt(row), f.Replacer(images).Rewrite(f.Taken), key)).X)
	})
	f.limit(tile, weights, f.Zero(plan.F32))
	return weights
}

// lift is rescale for whole fragments, and shrinks the sums. A branch around it, for tiles in which no top rises, costs more than it saves.
func (f *fragmentMixer) lift(weights *kir.Matrix) {
	lifts := f.sizes(weights)
	f.shrink = f.newColumn("shrink")
	f.EachElement(lifts, func() {
		top, lift, shrink := f.raise(f.GetElement(f.top), f.powerOf(f.GetElement(lifts)))
		f.SetElement(f.top, top)
		f.SetElement(lifts, lift)
		f.SetElement(f.shrink, shrink)
	})
	f.EachElement(weights, func() { f.SetElement(weights, f.Mul(f.GetElement(weights), f.GetElement(lifts))) })
	f.scale(f.sums.Matrix)
}

// sizes returns a column with the sum of the magnitudes in each row.
func (f *fragmentMixer) sizes(of *kir.Matrix) *kir.Matrix {
	sizes := f.newColumn("sizes")
	f.EachElement(of, func() { f.SetElement(sizes, f.Add(f.GetElement(sizes), f.Apply(ir.OpAbs, f.GetElement(of)))) })
	f.Emit(&kir.MatrixReduce{Op: ir.OpAdd, To: sizes})
	return sizes
}
