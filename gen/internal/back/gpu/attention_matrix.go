package gpu

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

// halfLift is the power of two that takes f16 weights, which are at most 1, to the top of their range, so that small ones keep their digits.
const halfLift = 14

// A matrixAttender takes both products of an attention on matrix units. The keys and then the values of a tile take the pool.
// Only the driver knows which invocation has which score, so those go through each crew's own rows of a sheet to a team for each row.
type matrixAttender struct {
	// The attender has the attention in its lean form, and exact as it is written.
	*attender
	exact *attender
	units *matrixUnits
	shape schedule.MatrixAttention
	rows  side
	// The invocation is in the team for a line of the tile, and has some positions in each tile of keys.
	line      *ir.Expr
	team      lower.Team
	positions []*ir.Expr
	softmax   *softmax
	// The weights take the place of the sheet. The notes are the factors by which the rows' sums shrink, and at the end their maxima and totals.
	sheet sheet
	notes region
	sums  *matrixTile
}

func (a *attender) newMatrixAttender(shape schedule.MatrixAttention) *matrixAttender {
	u := a.newMatrixUnits(shape.Factors, target.LeastInvocations, schedule.AttentionCrews)
	lean := *a
	lean.Attention = a.Target.Lean(a.Attention)
	m := &matrixAttender{attender: &lean, exact: a, units: u, shape: shape, rows: side{a.grid.rows, a.row, shape.Height}}
	// Neighbours have different rows, which the sheet spreads over the banks.
	lanes := u.crew() / kir.StripRows
	at := a.Unflatten(a.invocation, []*ir.Expr{a.Int(schedule.AttentionCrews), a.Int(int64(lanes)), a.Int(kir.StripRows)})
	m.line, m.team = a.Add(a.Times(at[0], kir.StripRows), at[2]), lower.Team{Lane: at[1], Lanes: a.Int(int64(lanes)), Stride: a.Int(kir.StripRows)}
	for first, share := 0, schedule.SheetWidth/lanes; first < shape.Keys; first += schedule.SheetWidth {
		for n := range share {
			m.positions = append(m.positions, a.Plus(a.Times(m.team.Lane, share), first+n))
		}
	}
	if m.softmax = a.newSoftmax(a.Add(a.row, m.line)); shape.Factors == plan.F16 {
		m.softmax.lift = halfLift
	}
	if a.Mix {
		m.startMix()
	}
	own := a.Shared("sheet", plan.U32, a.Int(0))
	own.Crew = u.crew()
	m.sheet = u.newSheet(own, 0, shape.Height, schedule.SheetWidth)
	m.notes = u.reserve(own, m.sheet.Hi, m.sheet.Hi+lanes*shape.Height)
	m.sums = u.newTile("mixed", shape.Height, shape.Width)
	return m
}

// meet is a barrier for the sheet.
func (m *matrixAttender) meet() { m.Emit(&kir.Barrier{Only: m.sheet.memory}) }

func (m *matrixAttender) inBatch(e *ir.Expr) *ir.Expr { return m.At(m.grid.batch, m.at).Apply(e) }

func (a *attender) onMatrices(shape schedule.MatrixAttention) {
	m := a.newMatrixAttender(shape)
	u, rows, spoilt := m.units, []*softmax{m.softmax}, a.Cell("spoilt", a.Zero(plan.U32))
	// Unless tiles may be skipped, each one's keys are fetched while the values before them are mixed.
	ahead := shape.Held && a.Unmasked.IsBool(true)
	var holdQueries func() kir.Factors
	if shape.Held {
		holdQueries = m.fetchLeft(m.Products[0], shape.Slab)
	}
	start := a.firstKeys(rows, shape.Keys)
	var queries kir.Factors
	if ahead {
		storeKeys := m.fetchKeys(start)
		queries = holdQueries()
		storeKeys()
	} else if shape.Held {
		queries = holdQueries()
	}
	a.forKeys(rows, start, m.positions, func(tile keyTile) {
		if shape.Held && !ahead {
			m.fetchKeys(tile)()
		}
		values := m.values(tile)
		storeValues := u.fetch(values, u.depthOf([]ir.Range{tile.extent}).slab(a.Divided(tile.first, shape.Keys), false))
		a.Barrier()
		weights, scale := m.weighed(tile, m.products(tile, queries))
		m.note(scale)
		rest := m.storeWeights(m.weights(), 0, weights)
		m.vacate()
		m.inspect(spoilt, storeValues())
		if !ahead {
			m.mix(values, rest)
			return
		}
		storeKeys := m.fetchKeys(a.after(tile))
		m.mix(values, rest)
		storeKeys()
	})
	m.conclude(spoilt)
}

func (m *matrixAttender) weighed(tile keyTile, products [][]*ir.Expr) (weights []*ir.Expr, scale *ir.Expr) {
	if m.Mix {
		return m.rescale(m.scores(m.softmax.query, tile, m.positions, products))
	}
	return m.weigh(m.softmax, tile, m.positions, products, m.team)
}

// inspect makes spoilt other than 0 if some words of values have one that is not finite.
func (m *matrixAttender) inspect(spoilt *lower.Cell, words []*ir.Expr) {
	for _, word := range words {
		spoilt.Value = m.Apply(ir.OpOr, spoilt.Value, m.units.notFinite(word))
	}
	spoilt.Value = m.Now("spoilt", spoilt.Value)
}

// conclude writes the tile's results, or computes them again if they are spoilt.
func (m *matrixAttender) conclude(spoilt *lower.Cell) {
	m.Drop(spoilt)
	total, exact := m.finish(m.softmax, m.team), m.shape.Exact
	if exact == nil {
		m.finishRows(total)
		return
	}
	again := m.Apply(ir.OpNe, spoilt.Value, m.Zero(plan.U32))
	if m.Mix {
		// The lean form is only for finite weights. Those of a row past the end mean nothing.
		again = m.Or(again, m.And(m.Less(m.softmax.keys.lo, m.softmax.keys.hi), m.Apply(ir.OpIsInf, m.softmax.top.Value)))
	}
	m.IfElse(m.Agree(ir.BitOr, again, m.size), func() {
		m.For("row", m.Upto(m.Int(int64(m.shape.Height))), func(r *ir.Expr) { m.exact.stream(m.Add(m.row, r), *exact, exact.Lanes) })
	}, func() { m.finishRows(total) })
}

// fetchLeft issues the loads for the left factors of a product, and returns what passes those through the pool into registers.
func (m *matrixAttender) fetchLeft(c analysis.Contraction, slab int) (hold func() kir.Factors) {
	u := m.units
	queries := u.newPanel(u.pool, m.inBatch(c.Left[0]), m.rows, slab, 0)
	store := u.fetch(queries, u.depthOf(c.Reduction.Ranges()).slab(m.Int(0), false))
	return func() kir.Factors {
		store()
		m.Barrier()
		held := u.hold("queries", u.from(queries, m.sums.row, 0), m.sums, true, slab)
		m.Barrier()
		return held
	}
}

func keySide(tile keyTile) side { return side{[]ir.Range{tile.extent}, tile.first, tile.size} }

// keys returns the panel of a tile's keys, where the queries are held.
func (m *matrixAttender) keys(tile keyTile) *panel {
	return m.units.newPanel(m.units.pool, m.inBatch(m.Products[0].Right[0]), keySide(tile), m.shape.Slab, 0)
}

func (m *matrixAttender) values(tile keyTile) *panel {
	first := 0
	if m.shape.Apart {
		first = m.shape.ScoreBytes() / 4
	}
	return m.units.newPanel(m.units.pool, m.inBatch(m.counted(tile)), side{m.grid.cols, m.col, m.shape.Width}, m.shape.Keys, first)
}

// vacate waits until the keys or the values have been read, if the others take their place.
func (m *matrixAttender) vacate() {
	if !m.shape.Apart {
		m.Barrier()
	}
}

func (m *matrixAttender) fetchKeys(tile keyTile) (store func() []*ir.Expr) {
	return m.units.fetch(m.keys(tile), m.units.depthOf(m.Products[0].Reduction.Ranges()).slab(m.Int(0), false))
}

// products returns the results of each product in the scores, at the invocation's positions.
func (m *matrixAttender) products(tile keyTile, queries kir.Factors) (all [][]*ir.Expr) {
	u := m.units
	if !m.shape.Held {
		for _, c := range m.Products {
			all = append(all, m.deal(u.product(c, schedule.Matrices{Slab: m.shape.Slab}, m.rows, keySide(tile), m.inBatch)))
		}
		return all
	}
	scores := u.newTile("scores", m.shape.Height, m.shape.Keys)
	m.Emit(&kir.MatrixMulAdd{To: scores.Matrix, Left: queries, Right: u.from(m.keys(tile), scores.col, 0), Depth: m.shape.Slab})
	return append(all, m.deal(scores))
}

// spread writes the part'th columns of a tile to the sheet, and visits that.
func (m *matrixAttender) spread(tile *matrixTile, part *ir.Expr, visit func()) {
	m.Emit(&kir.MatrixStore{From: tile.Matrix, Part: part, Parts: tile.width / schedule.SheetWidth, Abreast: true, To: m.units.shareOf(tile, m.sheet)})
	m.meet()
	visit()
	m.meet()
}

// deal returns a tile's sums at the invocation's positions.
func (m *matrixAttender) deal(tile *matrixTile) (sums []*ir.Expr) {
	parts := tile.width / schedule.SheetWidth
	for part := range parts {
		m.spread(tile, m.Int(int64(part)), func() {
			for run := range slices.Chunk(m.positions[:len(m.positions)/parts], target.Vector) {
				sums = append(sums, m.units.sumsAt(m.sheet, m.line, m.Divided(run[0], target.Vector))...)
			}
		})
	}
	return sums
}

// note leaves the invocation's float for its crew. Those of each lane of the teams form a line.
func (m *matrixAttender) note(value *ir.Expr) {
	index := m.Plus(m.Add(m.Times(m.team.Lane, m.shape.Height), m.line), m.notes.Lo)
	m.Emit(&kir.Store{To: m.notes.memory, Index: index, Values: []*ir.Expr{m.Bitcast(plan.U32, value)}, Span: m.notes.Span})
}

func (m *matrixAttender) noted(lane int, row *ir.Expr) *ir.Expr {
	return m.Bitcast(plan.F32, m.Get(m.notes.memory, m.Plus(row, m.notes.Lo+lane*m.shape.Height)))
}

func (m *matrixAttender) weights() *panel {
	return m.units.newPanel(m.sheet.memory, m.Zero(plan.F32), m.rows, m.shape.Keys, m.sheet.Lo)
}

// storeWeights writes the invocation's weights to a panel, from a depth on, and returns what rounding them leaves over.
func (m *matrixAttender) storeWeights(to *panel, depth int, weights []*ir.Expr) (rest []*ir.Expr) {
	length := m.units.runLength()
	for first := 0; first < len(weights); first += length {
		var words []*ir.Expr
		for pair := range slices.Chunk(weights[first:][:length], 2) {
			word, rounded := m.Pack(pair...)
			words, rest = append(words, word), append(rest, m.Sub(pair[0], rounded[0]), m.Sub(pair[1], rounded[1]))
		}
		m.units.storeRun(to, m.line, m.Divided(m.Plus(m.positions[first], depth), length), words)
	}
	return rest
}

// mix shrinks the sums as noted, and adds values by the weights that have been stored and by the rest of those.
func (m *matrixAttender) mix(values *panel, rest []*ir.Expr) {
	m.Barrier()
	block := m.startBlock()
	m.units.mulAdd(block, m.weights(), values)
	for range m.shape.Parts - 1 {
		m.meet()
		rest = m.storeWeights(m.weights(), 0, rest)
		m.meet()
		m.units.mulAdd(block, m.weights(), values)
	}
	m.vacate()
	m.endBlock(block)
}

// startBlock shrinks the sums as noted, and returns those to which a tile of keys adds.
func (m *matrixAttender) startBlock() *matrixTile {
	m.Emit(&kir.MatrixScale{To: m.sums.Matrix, By: kir.Panel{Memory: m.notes.memory, Index: m.Plus(m.sums.row, m.notes.Lo), Span: m.notes.Span}})
	if m.shape.Blocks {
		return m.units.newTile("block", m.shape.Height, m.shape.Width)
	}
	return m.sums
}

func (m *matrixAttender) endBlock(block *matrixTile) {
	if m.shape.Blocks {
		m.Emit(&kir.MatrixAdd{To: m.sums.Matrix, From: block.Matrix})
	}
}

// finishRows evaluates the members. Neighbours now take runs of the same row, as they lie in memory.
func (m *matrixAttender) finishRows(total *ir.Expr) {
	const runs = schedule.SheetWidth / target.Vector
	m.meet()
	m.note(m.Select(m.Eq(m.team.Lane, m.Int(0)), m.softmax.top.Value, total))
	crew := m.units.crew()
	at := m.Unflatten(m.invocation, []*ir.Expr{m.Int(schedule.AttentionCrews), m.Int(int64(crew / runs)), m.Int(runs)})
	m.UnrolledOnHardware("part", m.shape.Width/schedule.SheetWidth, func(part *ir.Expr) {
		m.spread(m.sums, part, func() {
			m.For("rows", lower.Span{Lo: m.Int(0), Hi: m.Int(int64(kir.StripRows * runs / crew)), Step: m.Int(1), Unroll: kir.Rolled}, func(n *ir.Expr) {
				r := m.Add(m.Times(at[0], kir.StripRows), m.Add(m.Times(n, crew/runs), at[1]))
				sums := m.units.sumsAt(m.sheet, r, at[2])
				for c, sum := range sums {
					if sums[c] = m.lowered(m.softmax, sum); m.Mix {
						sums[c] = m.Mul(sums[c], m.noted(0, r))
					}
				}
				run := m.Add(m.Divided(m.col, target.Vector), m.Add(m.Times(part, runs), at[2]))
				m.finishRun(m.Add(m.row, r), run, m.noted(0, r), m.noted(1, r), sums)
			})
		})
	})
}

// notFinite returns a word that is not 0 if one of two factors is infinite or NaN: adding 1 to its exponent then carries.
func (u *matrixUnits) notFinite(word *ir.Expr) *ir.Expr {
	const signs = 0x8000_8000
	exponents, ones := uint64(0x7C00_7C00), uint64(0x0400_0400)
	if u.factors == plan.BF16 {
		exponents, ones = 0x7F80_7F80, 0x0080_0080
	}
	return u.Apply(ir.OpAnd, u.Add(u.Apply(ir.OpAnd, word, u.Const(plan.U32, exponents)), u.Const(plan.U32, ones)), u.Const(plan.U32, signs))
}
