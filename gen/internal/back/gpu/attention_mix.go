package gpu

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

// leastTop is the least power of two from which an f32 factor can lift a weight by halfLift.
const leastTop = halfLift - 126

// rescale is weigh for a mix on matrix units, whose weights may have any size. The row's top is a power of two
// near its largest weight so far, and the weights that it returns are lifted from there, in f16 to the top of its range.
// The top is infinite once a weight has not been finite.
func (m *matrixAttender) rescale(weights []*ir.Expr) (lifted []*ir.Expr, scale *ir.Expr) {
	row, sizes := m.softmax, make([]*ir.Expr, len(weights))
	for n, weight := range weights {
		sizes[n] = m.Apply(ir.OpAbs, weight)
	}
	// A sum is as good a bound as a maximum, and passes over no NaN.
	power := m.Combine(m.team, ir.Max, m.powerOf(m.Now("bound", m.JoinAll(m.Combiner(ir.Sum, sizes[0]), sizes))))
	var lift *ir.Expr
	row.top.Value, lift, scale = m.raise(row.top.Value, power)
	for _, weight := range weights {
		lifted = append(lifted, m.Mul(weight, lift))
	}
	return lifted, scale
}

// powerOf returns the bits of the greatest power of two that is at most a size, and those of infinity for NaN.
func (m *matrixAttender) powerOf(size *ir.Expr) *ir.Expr {
	return m.Apply(ir.OpAnd, m.Bitcast(plan.U32, size), m.Const(plan.U32, 0x7F80_0000))
}

// raise returns a row's top once it has met the bits of a power, with the factors for its weights from then on and for its sums so far.
func (m *matrixAttender) raise(old, power *ir.Expr) (top, lift, shrink *ir.Expr) {
	const fraction, bias = 23, 127
	power = m.Now("power", m.Max(power, m.Bitcast(plan.U32, old)))
	lift = m.Now("lift", m.Bitcast(plan.F32, m.Sub(m.Const(plan.U32, uint64(2*bias+m.softmax.lift)<<fraction), power)))
	return m.Bitcast(plan.F32, power), lift, m.Now("shrink", m.lowered(m.softmax, m.Mul(old, lift)))
}

// startMix readies the row for rescale.
func (m *matrixAttender) startMix() {
	// With no lift at all, the factor for the largest weights would be subnormal.
	m.softmax.lift, m.softmax.top.Value = max(m.softmax.lift, 1), m.Float(plan.F32, math.Ldexp(1, leastTop))
}

// A matrixMixer runs a schedule.MatrixMix.
type matrixMixer struct {
	*matrixAttender
	shape schedule.MatrixMix
	// held has the left factors of each product.
	held   []kir.Factors
	spoilt *lower.Cell
	// perKey has a line for each part of the weights that is computed once for each key.
	perKey *kir.Memory
}

func (a *attender) newMatrixMixer(shape schedule.MatrixMix) *matrixMixer {
	m := &matrixMixer{matrixAttender: a.newMatrixAttender(shape.MatrixAttention), shape: shape, spoilt: a.Cell("spoilt", a.Zero(plan.U32))}
	if lines := len(analysis.PerKey(m.Attention)); lines > 0 {
		m.perKey = a.Shared("keys", plan.F32, a.Int(int64(lines*shape.Keys)))
	}
	return m
}

func (a *attender) mixOnMatrices(shape schedule.MatrixMix) {
	m := a.newMatrixMixer(shape)
	for _, part := range analysis.PerRow(m.Attention) {
		m.Eval(m.softmax.bind(part))
	}
	m.forTiles(func(tile keyTile, products []*matrixTile, values *panel) {
		var results [][]*ir.Expr
		for _, product := range products {
			results = append(results, m.deal(product))
		}
		weights, scale := m.rescale(m.scores(m.softmax.query, tile, m.positions, append(results, m.readPerKey()...), analysis.PerKey(m.Attention)...))
		m.note(scale)
		m.storeParts(weights)
		m.meet()
		m.mix(values)
	})
	m.conclude(m.spoilt)
}

// forTiles visits each tile of keys, with its products and its values.
func (m *matrixMixer) forTiles(visit func(tile keyTile, products []*matrixTile, values *panel)) {
	var holds []func() kir.Factors
	for i, c := range m.Products {
		holds = append(holds, m.fetchLeft(c, m.shape.Slabs[i]))
	}
	rows := []*softmax{m.softmax}
	start := m.firstKeys(rows, m.shape.Keys)
	for _, hold := range holds {
		m.held = append(m.held, hold())
	}
	// Unless tiles may be skipped, each one is fetched while the one before it is worked on.
	ahead := m.Unmasked.IsBool(true)
	if ahead {
		m.fetch(start)()
	}
	m.forKeys(rows, start, m.positions, func(tile keyTile) {
		store := func() {}
		if ahead {
			store = m.fetch(m.after(tile))
		} else {
			m.fetch(tile)()
		}
		m.Barrier()
		keys, values := m.panels(tile)
		visit(tile, m.products(keys), values)
		m.Barrier()
		store()
	})
}

// panels returns those of a tile's right factors, and that of its values, which may be one of those read the other way.
func (m *matrixMixer) panels(tile keyTile) (keys []*panel, values *panel) {
	u, first, cols := m.units, 0, side{m.grid.cols, m.col, m.shape.Width}
	for i, c := range m.Products {
		keys = append(keys, u.newPanel(u.pool, m.inBatch(c.Right[0]), keySide(tile), m.shape.Slabs[i], first))
		first = keys[i].Hi
	}
	if m.shape.Values < 0 {
		return keys, u.newPanel(u.pool, m.inBatch(m.counted(tile)), cols, m.shape.Keys, first)
	}
	turned := *keys[m.shape.Values]
	turned.side, turned.slab, turned.alongDepth = cols, m.shape.Keys, !turned.alongDepth
	return keys, &turned
}

// readPerKey returns each line of perKey at the invocation's positions.
func (m *matrixMixer) readPerKey() [][]*ir.Expr {
	all := make([][]*ir.Expr, len(analysis.PerKey(m.Attention)))
	for i := range all {
		for run := range slices.Chunk(m.positions, target.Vector) {
			all[i] = append(all[i], m.Read(m.perKey, m.Plus(run[0], i*m.shape.Keys), target.Vector)...)
		}
	}
	return all
}

// fetch issues the loads for all of a tile's panels, and returns what stores those.
func (m *matrixMixer) fetch(tile keyTile) (store func()) {
	u := m.units
	keys, values := m.panels(tile)
	var stores []func() []*ir.Expr
	for i, c := range m.Products {
		stores = append(stores, u.fetch(keys[i], u.depthOf(c.Reduction.Ranges()).slab(m.Int(0), false)))
	}
	at := m.shape.Values
	if at < 0 {
		at, stores = len(stores), append(stores, u.fetch(values, u.depthOf([]ir.Range{tile.extent}).slab(m.Divided(tile.first, m.shape.Keys), false)))
	}
	position := m.Rest(m.invocation, m.Int(int64(m.shape.Keys)))
	key, _ := m.keyAt(tile, position)
	parts := analysis.PerKey(m.Attention)
	for i, part := range parts {
		parts[i] = m.withKey(m.softmax.query, part, key)
	}
	m.EvalAll(analysis.Loads(parts...))
	return func() {
		m.If(m.Eq(position, m.invocation), func() {
			for i, part := range m.EvalAll(parts) {
				m.Put(m.perKey, m.Plus(position, i*m.shape.Keys), part.X)
			}
		})
		for i, store := range stores {
			if words := store(); i == at {
				m.inspect(m.spoilt, words)
			}
		}
	}
}

// products returns those of the rows with a tile's keys.
func (m *matrixMixer) products(keys []*panel) (tiles []*matrixTile) {
	for i, right := range keys {
		tile := m.units.newTile("scores", m.shape.Height, m.shape.Keys)
		m.Emit(&kir.MatrixMulAdd{To: tile.Matrix, Left: m.held[i], Right: m.units.from(right, tile.col, 0), Depth: right.slab})
		tiles = append(tiles, tile)
	}
	return tiles
}

// parts returns the panel of the weights. A row has its rounded weights, and then what those leave over.
func (m *matrixMixer) parts() *panel {
	return m.units.newPanel(m.sheet.memory, m.Zero(plan.F32), m.rows, 2*m.shape.Keys, m.sheet.Lo)
}

func (m *matrixMixer) storeParts(weights []*ir.Expr) {
	for part := range m.shape.Parts {
		weights = m.storeWeights(m.parts(), part*m.shape.Keys, weights)
	}
}

// mix shrinks the sums as noted, and adds the values by their weights. The parts of those share the fragments of the values.
func (m *matrixMixer) mix(values *panel) {
	u, block := m.units, m.startBlock()
	for depth, step := 0, 2*u.runLength(); depth < m.shape.Keys; depth += step {
		right := u.hold("values", u.from(values, block.col, depth), block, false, step)
		for part := range m.shape.Parts {
			m.Emit(&kir.MatrixMulAdd{To: block.Matrix, Left: u.from(m.parts(), block.row, part*m.shape.Keys+depth), Right: right, Depth: step})
		}
	}
	m.endBlock(block)
}
