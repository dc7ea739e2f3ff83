package schedule

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/gen/internal/target"
)

// A Phase is the schedule of one nest on a CPU, at the dims where Chosen holds. The runtime deals its items out to goroutines.
type Phase struct {
	Nest   *fuse.Nest
	Chosen *ir.Expr
	// Rank is the number of axes that items divide. A member loops over the rest of its own at each of their points.
	Rank    int
	Tile    Tile
	Scatter Scatter
	// Branches says that the counters are too many for registers, so each is in scratch, behind a branch.
	Branches bool
	// The rest is for a nest that works along rows. Lines is how many neighbouring rows, or lines of an FFT, an item takes.
	Lines   int
	Radixes []int
	// Whole has an item sort a whole row in scratch.
	Whole bool
}

// A Tile is the shape of an item: a run of the last axis, for a block of the axis Across or for one point of each other axis.
type Tile struct {
	Across int // -1 for none
	// Height is the length of the block. A nil Width means that the points of the only axis are the items.
	Height int
	Width  *ir.Expr
}

// A Scatter is how a phase keeps points that hit one element from racing.
type Scatter uint8

const (
	// Disjoint needs nothing: the points hit different elements, or one that stays in a register.
	Disjoint Scatter = iota
	// PrivateCopy accumulates in a copy of the target, and merges it atomically at the end of the call.
	PrivateCopy
	// Atomic suits points that cost far more than the atomic operation does.
	Atomic
	// OneGoroutine beats several that contend.
	OneGoroutine
)

// The shapes of tiles. Each keeps what it revisits within a level 2 cache.
const (
	mapWidth                    = 4096
	loopWidth                   = 16 // of points that have loops of their own
	columnsWidth                = 1024
	productHeight, productWidth = 16, 256
	turnedSide                  = 128
)

const (
	// LeastRun is the fewest points that repay a loop of their own.
	LeastRun = 8
	// A private copy has at most maxPrivate elements, and is worth merging for pointsPerPrivate points each.
	maxPrivate       = 1 << 16
	pointsPerPrivate = 32
	// maxCounters is the number of counters that registers can hold, and maxStreams that of pointers into memory.
	maxCounters = 4
	maxStreams  = 8
	// maxWide bounds the size of a body times the number of its copies in one pass.
	maxWide = 160
)

// Phases returns the schedules of a kernel on a CPU, in order. Exactly one of each nest's is chosen.
func Phases(s *flow.Spec, k *fuse.Kernel) (phases []Phase) {
	for _, nest := range k.Nests {
		counters := slices.DeleteFunc(slices.Clone(nest.Members), func(m *flow.Node) bool { return !m.IsCounter() })
		phase := Phase{Nest: nest, Rank: gridRank(s, nest), Branches: len(counters) > maxCounters}
		if phase.Rank > 0 && nest.Along() == nil {
			phase.Tile = chooseTile(s, nest, nest.Axes[:phase.Rank])
		}
		fallback, private := chooseScatter(s, nest)
		if !private.IsBool(false) {
			phase.Scatter, phase.Chosen = PrivateCopy, private
			phases = append(phases, alongPhases(s, phase)...)
		}
		if !private.IsBool(true) {
			phase.Scatter, phase.Chosen = fallback, s.Not(private)
			phases = append(phases, alongPhases(s, phase)...)
		}
	}
	return phases
}

// alongPhases completes a phase if its nest works along rows. A sort whose dims decide how it goes gets one for each way.
func alongPhases(s *flow.Spec, phase Phase) []Phase {
	// Runs of 64 words keep the prefetcher going, and Go's registers hold a butterfly of 4 with its twiddles.
	const neighbours, radix = 64, 4
	n := phase.Nest.Along()
	switch {
	case n == nil:
	case n.Row.Op == flow.FFT:
		// A run of lines lies within one of the transforms that earlier passes made.
		lines := n.Row.Done
		if lines == 1 {
			lines = s.Greatest(n.Row.Along().Hi) / n.Row.Radix
		}
		for phase.Lines = neighbours; lines%phase.Lines != 0; {
			phase.Lines--
		}
		phase.Radixes = target.Factors(n.Row.Radix, radix)
	case n.Row.Op == flow.Deal && !n.Row.Whole.IsBool(false):
		whole := phase
		whole.Whole, whole.Chosen, phase.Chosen = true, s.And(phase.Chosen, n.Row.Whole), s.And(phase.Chosen, s.Not(n.Row.Whole))
		return []Phase{whole, phase}
	default:
		phase.Whole, phase.Lines = n.Row.Op == flow.Sort, columnsWidth
	}
	return []Phase{phase}
}

// gridRank leaves out a last axis too short to be worth a loop of its own, and axes whose points an i32 cannot count.
func gridRank(s *flow.Spec, nest *fuse.Nest) int {
	axes := nest.Axes
	stored := slices.ContainsFunc(nest.Members, func(m *flow.Node) bool { return m.Kind == flow.Define || m.Kind == flow.Scan })
	switch {
	case len(axes) < 2 || nest.Along() != nil:
	case !stored && !s.Flattens(axes, nest.Exprs()...):
		return 1
	case nest.Pattern == analysis.Map && !nest.HasInner() && s.HasAtMost(axes[len(axes)-1:], LeastRun-1):
		return len(axes) - 1
	}
	return len(axes)
}

func chooseTile(s *flow.Spec, nest *fuse.Nest, grid []ir.Range) Tile {
	last := len(grid) - 1
	if at := slices.IndexFunc(nest.Members, func(m *flow.Node) bool { return m.Kind == flow.Scan }); at >= 0 {
		chunks := nest.Members[at].Chunks
		if chunks.Across {
			return Tile{last - 1, columnsWidth, s.Max(chunks.Size, s.Int(1))}
		}
		return Tile{-1, 1, s.Max(chunks.Size, s.Int(1))}
	}
	t := Tile{Across: -1, Height: 1, Width: s.Int(mapWidth)}
	columns := len(ColumnReductions(s.Analyzer, nest.Exprs(), grid, func(*ir.Var) bool { return false })) > 0
	if products := s.Contractions(nest.Axes, nest.Exprs()); len(products) > 0 {
		rows := products[0].Rows
		t.Across = slices.Index(ir.Indexes(grid[:last]), rows[len(rows)-1].Index)
	}
	switch {
	case t.Across >= 0 && columns:
		t.Height, t.Width = productHeight, s.Int(productWidth)
	case t.Across >= 0:
		t.Height, t.Width = productHeight, s.Int(loopWidth)
	case columns:
		t.Width = s.Int(columnsWidth)
	case nest.Transposed != nil && len(grid) == len(nest.Axes):
		t = Tile{nest.Across, turnedSide, s.Int(turnedSide)}
	case last == 0:
		t.Width = nil
	case nest.Pattern != analysis.Map || nest.HasInner() || analysis.HasLoops(nest.Exprs()...):
		t.Width = s.Int(loopWidth)
	}
	return t
}

// chooseScatter returns where a nest's scatters take private copies, and what they do elsewhere.
func chooseScatter(s *flow.Spec, nest *fuse.Nest) (fallback Scatter, private *ir.Expr) {
	private = s.Bool(true)
	for _, m := range nest.Members {
		switch {
		case m.Kind != flow.Update || m.IsCounter() || !m.Accumulates() && s.Injective(m.Subs, m.Out.Shape, unpinned(s, m)):
		case !m.Accumulates() || len(nest.Axes) == 0:
			return OneGoroutine, s.Bool(false)
		default:
			limit := s.Min(s.Quo(s.Points(m.Axes), s.Int(pointsPerPrivate)), s.Int(maxPrivate))
			fallback, private = OneGoroutine, s.And(private, s.Less(s.Product(m.Out.Shape...), limit))
		}
	}
	switch {
	case fallback == Disjoint:
		return Disjoint, s.Bool(false)
	case analysis.HasLoops(nest.Exprs()...):
		return Atomic, private
	}
	return fallback, private
}

// unpinned returns the axes of an Update but for those to which its condition leaves one point, as the last step of a fold.
func unpinned(s *flow.Spec, m *flow.Node) []ir.Range {
	cond := m.Cond
	for cond.Op == ir.OpLogicalAnd && cond.Args[1].Op != ir.OpEq {
		cond = cond.Args[0]
	}
	if cond.Op == ir.OpLogicalAnd {
		cond = cond.Args[1]
	}
	return slices.DeleteFunc(slices.Clone(m.Axes), func(r ir.Range) bool {
		return cond.Op == ir.OpEq && cond.Args[0] == s.Var(r.Index) && cond.Args[1].OnHost()
	})
}

func (p Phase) String() string {
	text := "one item"
	if p.Nest.Along() != nil {
		text = "an item for each part of a row" + clause(p.Whole, "sorted whole") + clause(p.Radixes != nil, fmt.Sprint("radixes ", p.Radixes))
	} else if p.Rank > 0 && p.Tile.Width == nil {
		text = "an item for each point"
	} else if p.Rank > 0 {
		text = fmt.Sprintf("items of %d x %s points", p.Tile.Height, p.Tile.Width)
	}
	text += [...]string{PrivateCopy: ", private copies", Atomic: ", atomics", OneGoroutine: ", one goroutine"}[p.Scatter]
	return text + clause(p.Branches, "counters in scratch") + clause(!p.Chosen.IsBool(true), "if "+p.Chosen.String())
}

// ColumnReductions returns reductions in exprs with equal ranges that read along the last of axes, and hold no other such.
// The Go loops turn those inside out. Known says which other variables have values.
func ColumnReductions(a analysis.Analyzer, exprs []*ir.Expr, axes []ir.Range, known func(*ir.Var) bool) []*ir.Expr {
	last := axes[len(axes)-1]
	if a.HasAtMost([]ir.Range{last}, LeastRun-1) {
		return nil
	}
	unknown := func(v *ir.Var) bool { return !slices.Contains(ir.Indexes(axes), v) && !known(v) }
	var found []*ir.Expr
	holds := map[*ir.Expr]bool{}
	var visit func(e *ir.Expr) bool
	visit = func(e *ir.Expr) bool {
		if has, seen := holds[e]; seen || e.Has&ir.HasReduce == 0 {
			return has
		}
		has := false
		for _, arg := range e.Args {
			has = visit(arg) || has
		}
		if !has && e.Op == ir.OpReduce && !slices.ContainsFunc(e.Free, unknown) && readsColumns(a, e, last.Index) {
			if has = true; found == nil || slices.Equal(e.Bounds(), found[0].Args[2:]) {
				found = append(found, e)
			}
		}
		holds[e] = has
		return has
	}
	for _, e := range exprs {
		visit(e)
	}
	return found[:min(len(found), maxStreams)]
}

// readsColumns reports whether the elements that e reads are neighbours along an index, and not along e's own.
func readsColumns(a analysis.Analyzer, e *ir.Expr, index *ir.Var) bool {
	if e.Body().Op == ir.OpTuple || e.Has&ir.HasFault != 0 || !analysis.Regular(e.Ranges()) || !a.Speculatable(e) {
		return false
	}
	loads := slices.DeleteFunc(analysis.Loads(e.Body(), e.Cond()), func(load *ir.Expr) bool { return !load.Uses(index) || !load.UsesAny(e.Bound) })
	return len(loads) > 0 && !slices.ContainsFunc(loads, func(load *ir.Expr) bool {
		return !analysis.Fastest(load).Uses(index) || analysis.Fastest(load).UsesAny(e.Bound)
	})
}

// Ways returns how many points of axis one pass can take before it runs out of registers.
func Ways(a analysis.Analyzer, axis ir.Range, innermost *ir.Var, exprs []*ir.Expr) int {
	size, streams := 0, 0
	ir.Walk(func(e *ir.Expr) bool {
		if !e.Uses(axis.Index) {
			return false
		}
		if size++; len(e.Bound) > 0 {
			size += maxWide
		} else if e.Op == ir.OpLoad && e.Uses(innermost) {
			streams++
		}
		return true
	}, exprs...)
	ways := maxStreams
	for ways > 1 && (ways*streams > maxStreams || ways*size > maxWide || a.HasAtMost([]ir.Range{axis}, 2*ways)) {
		ways /= 2
	}
	return ways
}
