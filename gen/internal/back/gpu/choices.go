package gpu

import (
	"math/bits"
	"slices"

	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/runtime/plan"
)

const (
	// leastInvocations is the workgroup size that every device has.
	leastInvocations = 128
	usualInvocations = 256
	mostInvocations  = 1024

	allFeatures = plan.Subgroups | plan.AtomicFloat32 | plan.SharedAtomicFloat32 | plan.AtomicInt64
)

// A choice is the schedule of a kernel's first nest, and when it applies. The other nests adapt to its workgroup size.
type choice struct {
	name        string
	invocations *ir.Expr
	unless      *ir.Expr
	features    plan.Features
	// assumed has the dynamic dims that are multiples of a vector.
	assumed map[*ir.Dim]*ir.Expr
	// tiling is nil for teams.
	tiling func(*part) tiling
	// resident, if not 0, is the number of a row's elements that each lane keeps in registers.
	resident int
	// private gives each workgroup its own copy of small scatter targets whose size is dynamic.
	private bool
}

type chooser struct {
	*flow.Spec
	nest *fuse.Nest
	base choice
	list []choice
}

// choices lists a kernel's schedules, best first.
func choices(target *lower.Target) []choice {
	s, kernel := target.Spec, target.Dispatch.Kernel
	c := &chooser{Spec: s, nest: kernel.Nests[0], base: choice{unless: s.Bool(false), features: allFeatures}}
	size := leastInvocations
	if slices.ContainsFunc(kernel.Nests, collective) {
		size = usualInvocations
	}
	if kernel.Workgroup != 0 {
		// Invocations that combine values come in powers of two.
		if size == leastInvocations {
			size = kernel.Workgroup
		} else {
			size = 1 << (bits.Len(uint(kernel.Workgroup)) - 1)
		}
		// A pass of a scan must not run on into the next chunk.
		if c.nest.Pattern == flow.Prefix {
			size = min(size, flow.ScanTile/lower.Vector)
		}
		if size < leastInvocations {
			c.base.features &^= plan.Subgroups
		}
	}
	c.base.invocations = s.Int(int64(size))
	if kernel.Workgroup == 0 {
		c.special()
	}
	// The portable schedule of a map is the usual one, but for subgroups.
	if !target.Terse || !plainMap(kernel) {
		c.general(kernel.Workgroup != 0)
	}
	fallback := choice{name: "portable", unless: s.Bool(false), invocations: s.Int(int64(min(size, leastInvocations)))}
	if c.nest.Pattern == flow.Prefix {
		fallback.tiling = (*part).scan
	}
	return append(c.list, fallback)
}

// plainMap reports whether a kernel has only maps, with no atomics.
func plainMap(kernel *fuse.Kernel) bool {
	return !slices.ContainsFunc(kernel.Nests, func(nest *fuse.Nest) bool {
		return nest.Schedule() != flow.NoPattern.String() || slices.ContainsFunc(nest.Members, func(m *flow.Node) bool { return m.Kind == flow.Update })
	})
}

// collective reports whether a nest's invocations work together.
func collective(nest *fuse.Nest) bool {
	return nest.HasInner() || slices.ContainsFunc(nest.Members, func(m *flow.Node) bool { return m.Op != ir.OpInvalid }) ||
		len(flow.Reductions(nest.Exprs()...)) > 0
}

// add lists a schedule, unless it never applies or an earlier one always does.
func (c *chooser) add(choice choice) {
	if !choice.unless.IsBool(true) && !c.settled() {
		c.list = append(c.list, choice)
	}
}

// settled reports whether a schedule in the list suits all dims on all but the least of devices.
func (c *chooser) settled() bool {
	return slices.ContainsFunc(c.list, func(old choice) bool { return old.unless.IsBool(false) })
}

// addAligned lists a schedule for the case that those of extents that are dynamic dims are multiples of a vector.
func (c *chooser) addAligned(general choice, extents ...*ir.Expr) {
	aligned := general
	aligned.name, aligned.assumed = general.name+"4", map[*ir.Dim]*ir.Expr{}
	for _, extent := range extents {
		if extent.Op == ir.OpDim && c.Derived[extent.Dim] == nil && aligned.assumed[extent.Dim] == nil {
			runs := c.Derive(extent.Dim.Name+"4", c.Quo(extent, c.Int(lower.Vector)))
			aligned.assumed[extent.Dim] = c.Times(runs, lower.Vector)
			aligned.unless = c.Or(aligned.unless, c.Less(c.Int(0), c.Rest(extent, c.Int(lower.Vector))))
		}
	}
	if len(aligned.assumed) > 0 && !hasWideTypes(c.nest) {
		c.add(aligned)
	}
}

func (c *chooser) named(name string, tiling func(*part) tiling) choice {
	named := c.base
	named.name, named.tiling = name, tiling
	return named
}

// special lists the schedules that need workgroups of their own size.
func (c *chooser) special() {
	nest := c.nest
	switch {
	case nest.Stencil != nil:
		tiled := c.named("stencil", (*part).stencil)
		tiled.invocations, tiled.unless = c.Times(c.Host(plan.OpSubgroupSize), fuse.StencilBands), c.Eq(nest.Stencil.PerDispatch, c.Int(1))
		c.addAligned(tiled, nest.Axes[1].Hi)
		c.add(tiled)
	case nest.Transposed != nil:
		tiled := c.named("transpose", (*part).transpose)
		tiled.invocations = c.Int(usualInvocations)
		c.add(tiled)
	case nest.Pattern == flow.Product:
		c.contractions()
	case nest.Pattern == flow.Segments && !nest.HasInner():
		short := c.named("short", (*part).shortSegments)
		short.unless = c.Less(c.Int(shortAverage), averageLength(c.Spec, nest.Axes, nest.Exprs()))
		c.add(short)
	}
}

// general lists the schedules that take any workgroup size.
func (c *chooser) general(pinned bool) {
	nest, teams := c.nest, c.named(c.nest.Schedule(), nil)
	if nest.Stencil != nil || nest.Pattern == flow.Product {
		teams.name = "plain"
	}
	if nest.Pattern == flow.Prefix {
		c.add(c.named("scan", (*part).scan))
		return
	}
	if size := dynamicTargets(c.Spec, nest); size != nil {
		private := teams
		private.name, private.private, private.unless = "private", true, c.Less(c.Int(privateWords), size)
		c.add(private)
	}
	row, passes := longestRow(c.Spec, nest.Axes, nest.Members)
	if !byRows(c.Spec, nest) || row == nil {
		if len(nest.Axes) > 1 && !flat(c.Spec, nest.Axes, nest.Members) || nest.Pattern == flow.Columns {
			c.addAligned(teams, nest.Axes[len(nest.Axes)-1].Hi)
		}
		c.add(teams)
		return
	}
	if passes > 1 && !pinned && row.OfDims() {
		resident := teams
		resident.name, resident.resident = "resident", c.residentElements(row)
		lanes := ceilPow2(c.Spec, c.CeilQuo(row, c.Int(int64(resident.resident))))
		resident.invocations, resident.unless = c.Between(lanes, usualInvocations, mostInvocations), c.Less(c.Int(mostInvocations), lanes)
		c.addAligned(resident, row)
		c.add(resident)
		// A row that is read several times must stay in the cache, so few are in flight at once.
		teams.name, teams.invocations = "streamed", c.Int(mostInvocations)
	} else {
		c.addAligned(teams, row)
	}
	if rows, fixed := c.Fixed(nest.Axes); fixed && !pinned && passes == 1 && rows*c.Most(row) <= busyLanes*preloadElements {
		// A kernel this small is mostly its launch, and fewer workgroups launch sooner.
		teams.invocations = c.Int(2 * usualInvocations)
	}
	c.add(teams)
}

// residentElements returns how much of a row a lane should hold: about 32 registers, if it loads or writes little else.
func (c *chooser) residentElements(row *ir.Expr) int {
	inputs := slices.DeleteFunc(c.nest.Reads(), func(value *ir.Buffer) bool { return len(value.Shape) <= len(c.nest.Axes) })
	length, fixed := row.Int()
	if !hasWideTypes(c.nest) && (len(inputs) <= 1 && flow.Size(c.nest.Exprs()...) < 100 || fixed && length > mostInvocations*streamedElements) {
		return 2 * streamedElements
	}
	return streamedElements
}

func hasWideTypes(nest *fuse.Nest) bool {
	return slices.ContainsFunc(flow.Loads(nest.Exprs()...), func(load *ir.Expr) bool { return load.Type.Size() > 4 && len(load.Free) > 0 }) ||
		slices.ContainsFunc(nest.Members, func(m *flow.Node) bool { return m.Kind == flow.Define && m.Out.Type.Size() > 4 })
}
