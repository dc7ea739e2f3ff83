package computetest

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/kiln/kiln/runtime/plan"
)

const (
	// maxGrowth bounds the elements that the choice of dims adds to the buffers, where the spec leaves a choice.
	maxGrowth = 1 << 18
	// maxScan is how far from a drawn value a dim is tried at every value, to meet a condition.
	maxScan = 1 << 14
)

// A search draws dims. The plan states some conditions on them. Others, such as that one dim
// is a multiple of another, show only as faults, so it draws dims of many sizes and kinds.
type search struct {
	plan   *plan.Plan
	random *rand.Rand
	// given has the dims that are not hidden, and free the indexes of those in it that are to be drawn.
	given, free []int
	conditions  []plan.Requirement
}

// searchDims returns sets of dims that meet the spec's conditions, best first. Those in given are fixed.
func searchDims(p *plan.Plan, given map[string]int) ([][]int, error) {
	s := &search{plan: p, random: rand.New(rand.NewPCG(1, 1))}
	for _, d := range p.Dims {
		if d.Hidden {
			break
		}
		value, ok := given[d.Name]
		if !ok {
			s.free, value = append(s.free, len(s.given)), 1
		}
		s.given = append(s.given, value)
	}
	// Empty results would agree whatever the kernels did, so dims that leave a buffer empty are the last resort.
	for _, conditions := range [][]plan.Requirement{slices.Concat(p.Requires, nonEmpty(p)), p.Requires} {
		s.conditions = conditions
		if found := s.candidates(); len(found) > 0 {
			return found, nil
		}
	}
	dims := s.repair(s.given)
	if unmet := s.unmet(environment(p, dims)); len(unmet) > 0 {
		return nil, fmt.Errorf("found no dims that meet the spec's conditions; tried%s: %s", describeDims(p, dims), unmet[0].Message)
	}
	return [][]int{dims}, nil
}

// nonEmpty returns a condition for each axis that the host sees and the dims can change.
func nonEmpty(p *plan.Plan) (conditions []plan.Requirement) {
	for i, b := range p.Buffers {
		isEntries := slices.ContainsFunc(p.Sparse, func(m plan.Sparse) bool { return m.Col == i || m.Values == i })
		if isEntries || b.Role != plan.In && b.Role != plan.Out && b.Role != plan.State {
			continue
		}
		for _, extent := range b.Shape {
			if extent.Op != plan.OpConst {
				conditions = append(conditions, plan.Requirement{Holds: plan.Apply(plan.OpLess, plan.Const(0), extent)})
			}
		}
	}
	return conditions
}

func (s *search) candidates() [][]int {
	limit := elements(s.plan, s.given) + maxGrowth
	var found, oversized [][]int
	for _, scale := range []int{256, 32, 4, 1, 1 << 12, 1 << 16} {
		// Ragged dims find the most bugs, so they go first.
		for _, draw := range []func([]int, int){s.ragged, s.ragged, s.multiples, s.multiples, s.powers, s.multiples, s.powers, s.equal} {
			for smaller := scale; smaller > 0; smaller /= 2 {
				dims, ok := s.valid(draw, smaller)
				if !ok {
					break
				}
				if elements(s.plan, dims) <= limit {
					found = appendNew(found, dims)
					break
				}
				oversized = appendNew(oversized, dims)
			}
		}
	}
	if len(found) > 0 || len(oversized) == 0 {
		return found
	}
	return [][]int{slices.MinFunc(oversized, func(a, b []int) int { return cmp.Compare(elements(s.plan, a), elements(s.plan, b)) })}
}

func appendNew(list [][]int, dims []int) [][]int {
	if slices.ContainsFunc(list, func(other []int) bool { return slices.Equal(other, dims) }) {
		return list
	}
	return append(list, dims)
}

// valid draws until the conditions hold, and failing that repairs the last draw.
func (s *search) valid(draw func(dims []int, scale int), scale int) ([]int, bool) {
	dims := slices.Clone(s.given)
	for range 100 {
		if draw(dims, scale); len(s.unmet(environment(s.plan, dims))) == 0 {
			return dims, true
		}
	}
	dims = s.repair(dims)
	return dims, len(s.unmet(environment(s.plan, dims))) == 0
}

func (s *search) ragged(dims []int, scale int) {
	for _, i := range s.free {
		dims[i] = scale + s.random.IntN(scale)
	}
}

func (s *search) equal(dims []int, scale int) {
	value := scale + s.random.IntN(scale)
	for _, i := range s.free {
		dims[i] = value
	}
}

func (s *search) powers(dims []int, scale int) {
	for _, i := range s.free {
		dims[i] = 1 << s.random.IntN(bits.Len(uint(scale))+1)
	}
}

// multiples makes each dim, in some order, a multiple of the one before. It starts from a given dim if there is one.
func (s *search) multiples(dims []int, scale int) {
	value := max(scale>>min(len(s.free), 30), 1)
	if i := s.random.IntN(len(dims) + 1); i < len(dims) && !slices.Contains(s.free, i) {
		value = max(dims[i], 1)
	}
	for _, k := range s.random.Perm(len(s.free)) {
		// Many dims must not grow without bound.
		if value < 1<<16 {
			value *= 1 + s.random.IntN(3)
		}
		dims[s.free[k]] = value
	}
}

func (s *search) unmet(env *plan.Env) (conditions []plan.Requirement) {
	for _, c := range s.conditions {
		if c.Holds.Eval(env) == 0 {
			conditions = append(conditions, c)
		}
	}
	return conditions
}

// repair changes one free dim at a time, for as long as that leaves fewer conditions unmet.
func (s *search) repair(dims []int) []int {
	env := environment(s.plan, dims)
	for s.improve(env) {
	}
	repaired := make([]int, len(dims))
	for i := range repaired {
		repaired[i] = int(env.Dims[i])
	}
	return repaired
}

func (s *search) improve(env *plan.Env) bool {
	unmet := s.unmet(env)
	if len(unmet) == 0 {
		return false
	}
	for _, k := range s.random.Perm(len(s.free)) {
		dim := s.free[k]
		if !mentions(unmet[0].Holds, dim) {
			continue
		}
		drawn := env.Dims[dim]
		for env.Dims[dim] = range around(drawn) {
			if unmet[0].Holds.Eval(env) != 0 && len(s.unmet(env)) < len(unmet) {
				return true
			}
		}
		env.Dims[dim] = drawn
	}
	return false
}

func mentions(e plan.Expr, dim int) bool {
	return e.Op == plan.OpDim && e.Value == int64(dim) || slices.ContainsFunc(e.Args, func(arg plan.Expr) bool { return mentions(arg, dim) })
}

// around gives the positive values near one, nearest first, and then the larger powers of two.
func around(value int64) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for distance := int64(1); distance <= maxScan; distance++ {
			if !yield(value+distance) || distance < value && !yield(value-distance) {
				return
			}
		}
		for power := int64(2 * maxScan); power < math.MaxInt32 && yield(power); power *= 2 {
		}
	}
}

func environment(p *plan.Plan, dims []int) *plan.Env {
	env := &plan.Env{Dims: make([]int64, len(p.Dims))}
	for i, n := range dims {
		env.Dims[i] = int64(n)
	}
	return env
}

func elements(p *plan.Plan, dims []int) (sum float64) {
	env := environment(p, dims)
	for _, b := range p.Buffers {
		product := 1.0
		for i := range b.Shape {
			product *= float64(max(b.Shape[i].Eval(env), 0))
		}
		sum += product
	}
	return sum
}

// describeDims returns " with N=1 M=2", or nothing if the spec has no dynamic dims.
func describeDims(p *plan.Plan, dims []int) string {
	if len(dims) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString(" with")
	for i, n := range dims {
		fmt.Fprintf(&text, " %s=%d", p.Dims[i].Name, n)
	}
	return text.String()
}
