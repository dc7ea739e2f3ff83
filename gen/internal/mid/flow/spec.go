package flow

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/simplify"
	"github.com/kiln/kiln/runtime/plan"
)

// A Spec holds what the programs of one spec share.
type Spec struct {
	analysis.Analyzer
	Source *ir.Spec
	// Homes has the buffer in which each variable rests between blocks, in the spec's order.
	Homes []*ir.Buffer
	// Sparse has the csr buffers, each followed by its transpose if that is read.
	Sparse []Sparse
	Status *ir.Buffer
	Sites  []plan.Site
	// Limits has the numbers of points that the dims must keep under 2^31.
	Limits []Limit
	// Derived has the value of each dim that the optimiser invents.
	Derived map[*ir.Dim]*ir.Expr

	homes  map[*ir.Buffer]*ir.Buffer
	sparse map[sparseKey]Sparse
	sites  map[plan.Site]int
	// ranks has the place of each home in Homes. Status comes after them.
	ranks map[*ir.Buffer]int
	axes  map[axisKey]*ir.Var
	// unnamed has the shared indexes that have not stood for one of the user's yet.
	unnamed map[*ir.Var]bool
	units   int
	// switches has the dim that Switch has made for each condition.
	switches map[*ir.Expr]*ir.Expr
	// shortcuts has those that Shortcut has made.
	shortcuts []*ir.Expr
	// extents has the image of each declared extent, and nonZero the divisors that the dims must keep from 0. Neither needs a check.
	extents map[*ir.Expr]*ir.Expr
	nonZero map[*ir.Expr]bool
	// words has what Words has made.
	words map[*ir.Buffer]*ir.Buffer
	// stacks has the homes that kernels bind a slice at a time.
	stacks map[*ir.Buffer]bool
}

// A Limit is an expression of dims, and the message for those that make it too large.
type Limit struct {
	Points  *ir.Expr
	Message string
}

type axisKey struct {
	inner    bool
	position int
	extent   *ir.Expr
}

// NewSpec gives each of source's buffers a home.
func NewSpec(source *ir.Spec) *Spec {
	s := &Spec{
		Analyzer: analysis.Analyzer{Builder: simplify.New(source.Exprs)}, Source: source, Derived: map[*ir.Dim]*ir.Expr{},
		switches: map[*ir.Expr]*ir.Expr{},
		homes:    map[*ir.Buffer]*ir.Buffer{}, sparse: map[sparseKey]Sparse{}, sites: map[plan.Site]int{}, axes: map[axisKey]*ir.Var{},
		unnamed: map[*ir.Var]bool{}, words: map[*ir.Buffer]*ir.Buffer{},
	}
	depth, transposed := 0, map[*ir.Buffer]bool{}
	for _, program := range source.Programs {
		depth = max(depth, loopDepth(program.Steps))
		findTransposed(program.Steps, transposed)
	}
	s.noteAcceptedDivisors()
	extents := newTranslator(s, nil)
	for _, buffer := range source.Buffers {
		home := *buffer
		home.Shape = extents.all(buffer.Shape)
		if buffer.Entries != nil {
			s.addSparse(buffer, home.Shape, false)
			if transposed[buffer] {
				s.addSparse(buffer, home.Shape, true)
			}
			continue
		}
		s.homes[buffer] = &home
		s.Homes = append(s.Homes, &home)
	}
	s.findStacks()
	s.Status = &ir.Buffer{Name: "status", Type: plan.U32, Role: plan.Status, Shape: []*ir.Expr{s.Int(int64(1 + depth))}}
	s.ranks = map[*ir.Buffer]int{s.Status: len(s.Homes)}
	for i, home := range s.Homes {
		s.ranks[home] = i
	}
	return s
}

// NewHome returns a temp in which a value of the optimiser's own can rest between blocks.
func (s *Spec) NewHome(like *ir.Buffer) *ir.Buffer {
	home := Temp(like.Name, like.Type, like.Shape)
	s.ranks[home] = len(s.ranks)
	return home
}

// InOrder returns homes in the spec's order.
func (s *Spec) InOrder(homes iter.Seq[*ir.Buffer]) []*ir.Buffer {
	return slices.SortedFunc(homes, func(a, b *ir.Buffer) int { return s.ranks[a] - s.ranks[b] })
}

func loopDepth(steps []ir.Step) int {
	depth := 0
	for _, step := range steps {
		if loop, ok := step.(*ir.Loop); ok {
			depth = max(depth, 1+loopDepth(loop.Steps))
		}
	}
	return depth
}

// Site returns the index of a site in Sites.
func (s *Spec) Site(site plan.Site) int {
	index, ok := s.sites[site]
	if !ok {
		index = len(s.Sites)
		s.sites[site] = index
		s.Sites = append(s.Sites, site)
	}
	return index
}

// Temp returns a new value.
func Temp(name string, t ir.Type, shape []*ir.Expr) *ir.Buffer {
	return &ir.Buffer{Name: name, Type: t, Shape: shape}
}

// Define returns the node for out[indexes of ranges] = value. The ranges start at 0 and are out's shape.
func (s *Spec) Define(out *ir.Buffer, ranges []ir.Range, value *ir.Expr, origin Origin) *Node {
	axes, subs := s.Axes(out.Shape)
	return &Node{Out: out, Axes: axes, Subs: subs, Value: s.Onto(ranges, subs).Apply(value), Cond: s.Bool(true), Origin: origin}
}

// ValueAt returns the value that a Define has at subs.
func (s *Spec) ValueAt(n *Node, subs []*ir.Expr) *ir.Expr { return s.PointOf(n, subs).Apply(n.Value) }

// PointOf returns the substitution for the point at which a node writes the element at subs. Each of its axes is one of its subscripts.
func (s *Spec) PointOf(n *Node, subs []*ir.Expr) *simplify.Subst {
	coords := s.Vars(n.Axes)
	for i, index := range coords {
		coords[i] = subs[slices.Index(n.Subs, index)]
	}
	return s.At(n.Axes, coords)
}

// Derive returns a new dim that the host computes as value.
func (s *Spec) Derive(name string, value *ir.Expr) *ir.Expr {
	dim := &ir.Dim{Name: name}
	s.Derived[dim] = value
	s.LimitDim(dim, s.Most(value))
	return s.Dim(dim)
}

// Switch returns a derived dim that is 1 where a condition on the dims holds, and else 0. As a factor of an extent it turns work off.
func (s *Spec) Switch(name string, on *ir.Expr) *ir.Expr {
	if s.switches[on] == nil {
		s.switches[on] = s.Derive(name, s.Select(on, s.Int(1), s.Int(0)))
	}
	return s.switches[on]
}

// Switches returns those in exprs.
func (s *Spec) Switches(exprs ...*ir.Expr) (found []*ir.Expr) {
	ir.Walk(func(e *ir.Expr) bool {
		if e.Op == ir.OpDim && slices.Contains(slices.Collect(maps.Values(s.switches)), e) {
			found = append(found, e)
		}
		return true
	}, exprs...)
	return found
}

// Shortcut returns a switch between two ways to the same value. The way for 0 is always open, so code may take the switch to be that.
func (s *Spec) Shortcut(name string, on *ir.Expr) *ir.Expr {
	dim := s.Switch(name, on)
	s.shortcuts = append(s.shortcuts, dim)
	return dim
}

// Shortcuts returns those in exprs.
func (s *Spec) Shortcuts(exprs ...*ir.Expr) []*ir.Expr {
	if len(s.shortcuts) == 0 {
		return nil
	}
	return slices.DeleteFunc(s.Switches(exprs...), func(dim *ir.Expr) bool { return !slices.Contains(s.shortcuts, dim) })
}

// Most returns a number that the i32 e does not exceed, looking through derived dims.
func (s *Spec) Most(e *ir.Expr) int {
	return s.Greatest(s.Rewriter(func(*ir.Expr) bool { return false }, func(e *ir.Expr) *ir.Expr {
		if value := s.Derived[e.Dim]; value != nil {
			return value
		}
		return e
	}).Rewrite(e))
}

// Trips estimates the points of a reduction. An unknown number counts as the most.
func (s *Spec) Trips(e *ir.Expr) int {
	ranges := e.Ranges()
	if dim := ranges[0].Hi.Dim; len(ranges) == 1 && dim != nil && !slices.Contains(s.Source.Dims, dim) {
		return s.Greatest(ranges[0].Hi)
	}
	if points, ok := s.Fixed(ranges); ok {
		return points
	}
	return math.MaxInt32
}

// Resolver returns a rewriter that replaces derived dims with their values where those are constants, and each key of assumed with its value.
func (s *Spec) Resolver(assumed map[*ir.Dim]*ir.Expr) *simplify.Rewriter {
	return s.Rewriter(func(*ir.Expr) bool { return false }, func(e *ir.Expr) *ir.Expr {
		if value := s.Derived[e.Dim]; value != nil && value.Op == ir.OpConst {
			return value
		}
		return cmp.Or(assumed[e.Dim], e)
	})
}
