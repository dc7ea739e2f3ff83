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
// near its largest weight so far, and the weights that it returns are lifted from there to the top of f16's range.
// The top is infinite once a weight has not been finite.
func (m *matrixAttender) rescale(weights []*ir.Expr) (lifted []*ir.Expr, scale *ir.Expr) {
	const fraction, exponent, bias = 23, 0x7F80_0000, 127
	row := m.softmax
	sizes := make([]*ir.Expr, len(weights))
	for n, weight := range weights {
		sizes[n] = m.Apply(ir.OpAbs, weight)
	}
	// A sum is as good a bound as a maximum, and passes over no NaN. The bits of sizes are in their order, with NaN last.
	bound := m.Bitcast(plan.U32, m.Now("bound", m.JoinAll(m.Combiner(ir.Sum, sizes[0]), sizes)))
	top := m.Combine(m.team, ir.Max, m.Apply(ir.OpAnd, bound, m.Const(plan.U32, exponent)))
	top = m.Now("power", m.Max(top, m.Bitcast(plan.U32, row.top.Value)))
	lift := m.Now("lift", m.Bitcast(plan.F32, m.Sub(m.Const(plan.U32, (2*bias+halfLift)<<fraction), top)))
	lifted = make([]*ir.Expr, len(weights))
	for n, weight := range weights {
		lifted[n] = m.Mul(weight, lift)
	}
	scale = m.Now("scale", m.lowered(row, m.Mul(row.top.Value, lift)))
	row.top.Value = m.Bitcast(plan.F32, top)
	return lifted, scale
}

// startMix readies the row for rescale.
func (m *matrixAttender) startMix() {
	m.softmax.lift, m.softmax.top.Value = halfLift, m.Float(plan.F32, math.Ldexp(1, leastTop))
}

// A matrixMixer runs a schedule.MatrixMix.
type matrixMixer struct {
	*matrixAttender
	shape schedule.MatrixMix
	// held has the left factors of each product.
	held   []kir.Factors
	spoilt *lower.Cell
}

func (a *attender) mixOnMatrices(shape schedule.MatrixMix) {
	m := &matrixMixer{matrixAttender: a.newMatrixAttender(shape.MatrixAttention), shape: shape, spoilt: a.Cell("spoilt", a.Zero(plan.U32))}
	rows := []*softmax{m.softmax}
	var holds []func() kir.Factors
	for i, c := range m.Products {
		holds = append(holds, m.fetchLeft(c, shape.Slabs[i]))
	}
	start := a.firstKeys(rows, shape.Keys)
	for _, hold := range holds {
		m.held = append(m.held, hold())
	}
	// Unless tiles may be skipped, each one is fetched while the one before it is worked on.
	ahead := a.Unmasked.IsBool(true)
	if ahead {
		m.fetch(start)()
	}
	a.forKeys(rows, start, m.positions, func(tile keyTile) {
		store := func() {}
		if ahead {
			store = m.fetch(a.after(tile))
		} else {
			m.fetch(tile)()
		}
		a.Barrier()
		keys, values := m.panels(tile)
		weights, scale := m.rescale(m.scores(m.softmax.query, tile, m.positions, append(m.products(keys), m.readPerKey(tile)...), analysis.PerKey(m.Attention)...))
		m.note(scale)
		m.storeParts(weights)
		m.meet()
		m.mix(values)
		a.Barrier()
		store()
	})
	m.conclude(m.spoilt)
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

// perKey returns the place of the parts of the weights that are computed once for each key. Each has a line.
func (m *matrixMixer) perKey(tile keyTile) region {
	keys, values := m.panels(tile)
	first := max(keys[len(keys)-1].Hi, values.Hi)
	return m.units.reserve(m.units.pool, first, first+len(analysis.PerKey(m.Attention))*m.shape.Keys)
}

// readPerKey returns each of those at the invocation's positions.
func (m *matrixMixer) readPerKey(tile keyTile) [][]*ir.Expr {
	lines, all := sheet{m.perKey(tile), m.shape.Keys}, make([][]*ir.Expr, len(analysis.PerKey(m.Attention)))
	for i := range all {
		for run := range slices.Chunk(m.positions, target.Vector) {
			all[i] = append(all[i], m.units.sumsAt(lines, m.Int(int64(i)), m.Divided(run[0], target.Vector))...)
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
	parts, notes := analysis.PerKey(m.Attention), m.perKey(tile)
	for i, part := range parts {
		parts[i] = m.withKey(m.softmax.query, part, key)
	}
	m.EvalAll(analysis.Loads(parts...))
	return func() {
		m.If(m.Eq(position, m.invocation), func() {
			for i, part := range m.EvalAll(parts) {
				m.Emit(&kir.Store{To: notes.memory, Index: m.Plus(position, notes.Lo+i*m.shape.Keys), Values: []*ir.Expr{m.Bitcast(plan.U32, part.X)}, Span: notes.Span})
			}
		})
		for i, store := range stores {
			if words := store(); i == at {
				m.inspect(m.spoilt, words)
			}
		}
	}
}

// products returns the results of each product at the invocation's positions.
func (m *matrixMixer) products(keys []*panel) (all [][]*ir.Expr) {
	var tiles []*matrixTile
	for i, right := range keys {
		tile := m.units.newTile("scores", m.shape.Height, m.shape.Keys)
		m.Emit(&kir.MatrixMulAdd{To: tile.Matrix, Left: m.held[i], Right: m.units.from(right, tile.col, 0), Depth: right.slab})
		tiles = append(tiles, tile)
	}
	for _, tile := range tiles {
		all = append(all, m.deal(tile))
	}
	return all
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
