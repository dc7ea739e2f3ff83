package gpu

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/mid/simplify"
	"github.com/kiln/kiln/gen/internal/target"
)

// A strip is the rows of a pairing that one workgroup takes.
type strip struct {
	*nestEmitter
	analysis.Pairing
	batch []*ir.Expr
	// first and last are the workgroup's rows, and rows those of the invocation's team.
	first, last *ir.Expr
	rows        []lower.Point
	team        lower.Team
}

// strips gives each workgroup height rows. Visit runs the reductions, and then the first lane of each team writes the results.
func (p *nestEmitter) strips(pairing analysis.Pairing, height *ir.Expr, visit func(b *strip)) tiling {
	pairing.Batch, pairing.Rows = p.resolved(pairing.Batch), p.resolved(pairing.Rows)
	down := p.CeilQuo(p.Points(pairing.Rows), height)
	return tiling{p.Mul(p.Points(pairing.Batch), down), func(tile *ir.Expr) {
		batches, rows := p.Product(ir.Extents(pairing.Batch)...), p.Product(ir.Extents(pairing.Rows)...)
		at := p.Unflatten(tile, []*ir.Expr{batches, down})
		b := &strip{nestEmitter: p, Pairing: pairing, first: p.Mul(at[1], height)}
		b.batch = p.Unflatten(p.Ranged("batch", at[0], p.Int(0), batches, p.Bool(true)), ir.Extents(pairing.Batch))
		b.last = p.lastOf(b.first, height, rows)
		visit(b)
		jammed, _ := p.Fixed(pairing.Jam)
		var instances []instance
		for r, row := range b.rows {
			for point := range jammed {
				instances = append(instances, instance{coords: b.at(r, point).All(p.Vars(p.axes)), valid: p.And(row.Valid, p.Eq(b.team.Lane, p.Int(0)))})
			}
		}
		p.emit(p.members, p.axes, instances)
	}}
}

// resolved returns ranges with what the variant knows of dims.
func (p *nestEmitter) resolved(ranges []ir.Range) []ir.Range {
	ranges = slices.Clone(ranges)
	for i, r := range ranges {
		ranges[i].Hi = p.Resolve(r.Hi)
	}
	return ranges
}

// addRow gives the invocation's team the row at an offset in the strip.
func (b *strip) addRow(offset *ir.Expr) {
	index, valid := b.Below("i", b.Add(b.first, offset), b.Product(ir.Extents(b.Rows)...))
	b.rows = append(b.rows, lower.Point{Index: index, Valid: valid})
}

// at returns the substitution of the team's r'th row and a point of the jam for the nest's axes.
func (b *strip) at(r, point int) *simplify.Subst {
	return b.At(slices.Concat(b.Batch, b.Rows, b.Jam),
		slices.Concat(b.batch, b.Unflatten(b.rows[r].Index, ir.Extents(b.Rows)), b.JamPoint(b.Pairing, point)))
}

// A sweep is one pass of a strip over the sources from lo on, of which there are count.
type sweep struct {
	*strip
	analysis.PairPass
	lo, count *ir.Expr
	// terms has those of the pass, with a stand-in for each operand that the tiling provides.
	terms    []lower.Term
	standIns []*ir.Var
	// accumulators has one for each term of each row.
	accumulators []*lower.Accumulator
}

// sweep starts a pass. It leaves out the sources that no row of the strip takes.
func (b *strip) sweep(pass analysis.PairPass, provided []*ir.Expr) *sweep {
	s := &sweep{strip: b, PairPass: pass}
	s.Sources = b.resolved(pass.Sources)
	images := map[*ir.Expr]*ir.Expr{}
	// The result of an earlier pass has the same operands inside it.
	for _, e := range pass.Own {
		images[e] = e
	}
	for _, e := range provided {
		s.standIns = append(s.standIns, b.NewVar("operand", e.Type))
		images[e] = b.Var(s.standIns[len(s.standIns)-1])
	}
	// With a constant for its length, the driver drops what a reduction has been padded with, and the loads for that.
	for _, depth := range pass.Padded {
		images[depth] = b.Constant("depth", depth)
	}
	var window analysis.Window
	if cond := pass.Terms[0].Cond; !slices.ContainsFunc(pass.Terms, func(term analysis.PairTerm) bool { return term.Cond != cond }) {
		window = b.WindowOf(cond, pass.Sources, b.Rows)
	}
	points := b.Points(s.Sources)
	some, _ := b.reach(window, points, slices.Concat(b.Batch, b.Rows), b.corner(b.first), b.corner(b.last))
	if s.lo, s.count = some.lo, b.Sub(some.hi, some.lo); s.count != points {
		s.count = b.Counted(s.count, b.Greatest(points))
	}
	replace := b.Replacer(images)
	for _, term := range pass.Terms {
		s.terms = append(s.terms, lower.Term{Value: b.Resolve(replace.Rewrite(term.Body)), Valid: b.Resolve(replace.Rewrite(b.Given(term.Cond, window.Fixed)))})
	}
	for r := range b.rows {
		b.EvalAll(b.at(r, 0).All(b.ResolveAll(pass.Own)))
		for _, term := range pass.Terms {
			s.accumulators = append(s.accumulators, b.Accumulator(b.CombinerOf(term.Reduction)))
		}
	}
	return s
}

// corner returns the coordinates of the strip's batch and of one of its rows.
func (b *strip) corner(row *ir.Expr) []*ir.Expr {
	return slices.Concat(b.batch, b.Unflatten(row, ir.Extents(b.Rows)))
}

// take has the r'th row take in its terms with a source, given the operands that the tiling provides.
func (s *sweep) take(r int, source lower.Point, provided []*ir.Expr) {
	at := s.Subst(slices.Concat(ir.Indexes(s.Batch), ir.Indexes(s.Rows), ir.Indexes(s.Sources), s.standIns),
		slices.Concat(s.corner(s.rows[r].Index), s.Unflatten(source.Index, ir.Extents(s.Sources)), provided))
	for i, term := range s.terms {
		values := s.EvalAll([]*ir.Expr{at.Apply(term.Value), at.Apply(term.Valid)})
		rising := false
		if index := term.Value.Components()[1:]; len(index) == 1 && len(s.Sources) == 1 {
			slope, offset := s.Affine(index[0], s.Sources[0].Index)
			rising = slope == 1 && !offset.UsesAny(s.standIns)
		}
		s.Append(s.accumulators[r*len(s.terms)+i], lower.Term{Value: values[0].X, Valid: s.And(source.Valid, values[1].X)}, rising)
	}
}

// finish gives the reductions of the pass their values at each of the team's rows.
func (s *sweep) finish() {
	for n, a := range s.accumulators {
		r, term := n/len(s.Terms), s.Terms[n%len(s.Terms)]
		for i, component := range s.Finish(a, s.team).Components() {
			s.Define(s.at(r, term.Point).Apply(s.Resolve(s.Project(term.Reduction, i))), lower.Value{X: component})
		}
	}
}

// pairs keeps a few rows in each invocation's registers, and passes the sources by them through shared memory.
func (p *nestEmitter) pairs(t schedule.Pairs) tiling {
	lanes := p.Constant("lanes", p.Resolve(t.Lanes))
	teams := p.Constant("teams", p.Quo(p.size, lanes))
	return p.strips(t.Pairing, p.Times(teams, t.Height), func(b *strip) {
		// Neighbouring invocations have different rows, and read the same source.
		b.team = lower.Team{Lane: p.Quo(p.invocation, teams), Lanes: lanes, Stride: teams, Vector: 1, Unroll: t.Unroll, Rolled: true}
		for r := range t.Height {
			b.addRow(p.Add(p.Times(teams, r), p.Rest(p.invocation, teams)))
		}
		for _, pass := range t.Passes {
			s := b.sweep(pass, pass.Common)
			s.throughSlabs(t.Slab)
			s.finish()
		}
	})
}

// throughSlabs takes in the sources, size at a time.
func (s *sweep) throughSlabs(size int) {
	operands, points := s.At(s.Batch, s.batch).All(s.ResolveAll(s.Common)), s.Points(s.Sources)
	slab := s.newSlab(operands, size)
	s.ForSlabs(s.CeilQuo(s.count, s.Int(int64(size))), size/max(s.Least(s.team.Lanes), 1), s.accumulators, func(n *ir.Expr) {
		done, held := s.Times(n, size), s.Int(int64(size))
		if !s.MultipleOf(s.count, size) {
			held = s.Counted(s.Min(s.Sub(s.count, done), held), size)
		}
		source := func(place *ir.Expr) *ir.Expr {
			return s.Ranged("source", s.Add(s.Add(s.lo, done), place), s.Int(0), points, s.Bool(true))
		}
		s.Barrier()
		s.For("place", lower.Span{Lo: s.invocation, Hi: held, Step: s.size, Most: size/target.LeastInvocations + 1}, func(place *ir.Expr) {
			slab.store(place, s.EvalAll(s.At(s.Sources, s.Unflatten(source(place), ir.Extents(s.Sources))).All(operands)))
		})
		s.Barrier()
		s.Traverse(held, s.team, func(places []lower.Point) {
			for _, place := range places {
				values, at := slab.load(place.Index), lower.Point{Index: source(place.Index), Valid: place.Valid}
				for r := range s.rows {
					s.take(r, at, values)
				}
			}
		}, nil)
	})
}

// A slab holds the operands of some sources. Those of one type go in planes, each with a run for every source.
type slab struct {
	*lower.Builder
	planes   []plane
	operands int
}

type plane struct {
	memory *kir.Memory
	// operands has the places of those that a run holds. A run of more than one is a vector wide.
	operands []int
	width    int
}

func (s *sweep) newSlab(operands []*ir.Expr, size int) slab {
	held := slab{Builder: s.Builder, operands: len(operands)}
	for i, e := range operands {
		at := slices.IndexFunc(held.planes, func(p plane) bool {
			return operands[p.operands[0]].Type == e.Type && e.Type.Size() == 4 && len(p.operands) < target.Vector
		})
		if at < 0 {
			held.planes = append(held.planes, plane{operands: []int{i}, width: 1})
		} else {
			held.planes[at].operands, held.planes[at].width = append(held.planes[at].operands, i), target.Vector
		}
	}
	for i, p := range held.planes {
		held.planes[i].memory = s.Shared("sources", operands[p.operands[0]].Type, s.Int(int64(size*p.width)))
	}
	return held
}

func (s slab) store(place *ir.Expr, values []lower.Value) {
	for _, p := range s.planes {
		writes := make([]lower.Write, p.width)
		for c := range writes {
			writes[c] = lower.Write{Index: s.Plus(s.Times(place, p.width), c), Value: values[p.operands[c%len(p.operands)]].X, If: s.Bool(true)}
		}
		s.Store(p.memory, writes)
	}
}

func (s slab) load(place *ir.Expr) []*ir.Expr {
	values := make([]*ir.Expr, s.operands)
	for _, p := range s.planes {
		run := s.Read(p.memory, s.Times(place, p.width), p.width)
		for c, operand := range p.operands {
			values[operand] = run[c]
		}
	}
	return values
}

// nested computes the inner contraction of a strip with one tile of sources after another, and each row takes in its results.
func (p *nestEmitter) nested(t schedule.Nested) tiling {
	height, width := t.Tile.High*tileBlock, t.Tile.Wide*tileBlock
	return p.strips(t.Pairing, p.Int(int64(height)), func(b *strip) {
		y, x := p.Quo(p.invocation, p.Int(tileLanes)), p.Rest(p.invocation, p.Int(tileLanes))
		b.team = lower.Team{Lane: x, Lanes: p.Int(tileLanes), Stride: p.Int(1)}
		for r := range height / tileLanes {
			b.addRow(p.offset(y, r))
		}
		for _, pass := range t.Passes {
			s := b.sweep(pass, pass.Inner)
			c, _ := p.Target.InnerContraction(t.Pairing, pass)
			c.Reduction, c.Body, c.Left, c.Right = p.Resolve(c.Reduction), p.Resolve(c.Body), p.ResolveAll(c.Left), p.ResolveAll(c.Right)
			// The depth is often too short to pad.
			c.Bilinear = false
			inner := *p
			inner.axes = slices.Concat(p.axes, s.Sources)
			// Tiles start at whole runs, which keeps the loads of their operands wide.
			first, end := p.Quo(s.lo, p.Int(target.Vector)), p.Add(s.lo, s.count)
			tiles := p.CeilQuo(p.Sub(end, p.Times(first, target.Vector)), p.Int(int64(width)))
			p.ForSlabs(tiles, width/tileLanes, s.accumulators, func(n *ir.Expr) {
				col := p.Add(p.Times(first, target.Vector), p.Times(n, width))
				tile := inner.newTiled(c, grid{b.Batch, b.Rows, s.Sources, height, width}, t.Tile, b.batch)
				tile.accumulate(b.first, col, y, x)
				for c := range width / tileLanes {
					index := p.Add(col, p.offset(x, c))
					source, valid := p.Below("source", index, p.Points(s.Sources))
					valid = p.And(valid, p.Not(p.Less(index, s.lo)), p.Less(index, end))
					for r := range b.rows {
						s.take(r, lower.Point{Index: source, Valid: valid}, []*ir.Expr{p.Get(tile.sums, tile.cell(r, c))})
					}
				}
			})
			s.finish()
		}
	})
}
