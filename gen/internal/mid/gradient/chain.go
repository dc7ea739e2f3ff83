package gradient

import (
	"maps"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// A domain is the points at which part of a statement is evaluated.
type domain struct {
	// ranges has those of the statement and of the reductions around the part. guard holds where it is not skipped.
	ranges []ir.Range
	guard  []*ir.Expr
	// seed is a factor of all that flows to the part.
	seed *ir.Expr
	// entries has the entries of csr buffers by which it is multiplied, which must stay factors of the sum.
	entries []*ir.Expr

	// points has the statement's own ranges, at which a temp that serves a buffer may hold a value.
	points []ir.Range
	serves *ir.Buffer
}

// under returns the part of d in which conds hold.
func (d domain) under(conds ...*ir.Expr) domain {
	d.guard = slices.Concat(d.guard, conds)
	return d
}

// A use is the adjoint, at each point of a domain, of a leaf of an expression.
type use struct {
	domain
	leaf, adjoint *ir.Expr
}

// A chain applies the chain rule to expressions, down to some leaves.
type chain struct {
	*sweep
	isLeaf func(*ir.Expr) bool
	take   func(use)
	active map[*ir.Expr]bool
	// results has cheaper ways to the values of some expressions.
	results images
}

func (s *sweep) chainTo(isLeaf func(*ir.Expr) bool, take func(use)) *chain {
	return &chain{sweep: s, isLeaf: isLeaf, take: take, active: map[*ir.Expr]bool{}}
}

// slopes returns the derivative of e by each of its leaves, which use no variable that it binds.
func (s *sweep) slopes(e *ir.Expr, isLeaf func(*ir.Expr) bool) images {
	slopes := images{}
	s.chainTo(isLeaf, func(u use) {
		slopes[u.leaf] = s.plus(slopes[u.leaf], s.sum(s.times(append(u.entries, u.adjoint)), u.guard, u.ranges))
	}).from(e, domain{}, s.constant(e, 1))
	return slopes
}

// times returns the product of factors.
func (x *expander) times(factors []*ir.Expr) *ir.Expr {
	product := factors[0]
	for _, factor := range factors[1:] {
		product = x.Mul(product, factor)
	}
	return product
}

// byAge returns the keys of a map, operands first.
func byAge[V any](m map[*ir.Expr]V) []*ir.Expr {
	return slices.SortedFunc(maps.Keys(m), func(a, b *ir.Expr) int { return a.ID - b.ID })
}

// isActive reports whether e changes with a leaf.
func (c *chain) isActive(e *ir.Expr) bool {
	active, known := c.active[e]
	if !known {
		active = hasSlope(e) && (c.isLeaf(e) || slices.ContainsFunc(e.Args, c.isActive))
		c.active[e] = active
	}
	return active
}

// from hands a seed, which is the adjoint of root, down to the leaves.
func (c *chain) from(root *ir.Expr, d domain, seed *ir.Expr) {
	d.seed = seed
	c.pull(root, d, seed)
}

// A share is what one user adds to the adjoint of an expression, where guard holds.
type share struct {
	guard []*ir.Expr
	value *ir.Expr
}

// pull is from for an adjoint that is a multiple of the domain's seed. It visits each node once, after all its users.
func (c *chain) pull(root *ir.Expr, d domain, adjoint *ir.Expr) {
	shares := map[*ir.Expr][]share{root: {{nil, adjoint}}}
	nodes := map[*ir.Expr]bool{}
	ir.Walk(func(e *ir.Expr) bool {
		if !c.isActive(e) {
			return false
		}
		nodes[e] = true
		return !c.isLeaf(e) && e.Op != ir.OpReduce && e.Op != ir.OpResult
	}, root)
	for _, e := range slices.Backward(byAge(nodes)) {
		if len(shares[e]) == 0 || c.failed() {
			continue
		}
		total := c.merge(shares[e])
		switch here := d.under(total.guard...); {
		case c.isLeaf(e):
			c.take(use{here, e, total.value})
		case e.Op == ir.OpReduce:
			c.reduction(e, here, total.value)
		case e.Op == ir.OpResult:
			c.funcLoop(e, here, total.value)
		default:
			for i, arg := range e.Args {
				if c.isActive(arg) {
					value, cond := c.partial(e, i, total.value)
					own := share{total.guard, value}
					if cond != nil {
						own.guard = append(slices.Clip(own.guard), cond)
					}
					shares[arg] = append(shares[arg], own)
				}
			}
		}
	}
}

// merge returns the sum of shares, with a guard that holds only where one of theirs does.
func (c *chain) merge(shares []share) share {
	common := len(shares[0].guard)
	for _, s := range shares[1:] {
		for common > len(s.guard) || !slices.Equal(s.guard[:common], shares[0].guard[:common]) {
			common--
		}
	}
	total, some := share{guard: shares[0].guard[:common:common]}, c.Bool(false)
	for _, s := range shares {
		own := c.And(s.guard[common:]...)
		total.value = c.plus(total.value, c.where([]*ir.Expr{own}, s.value))
		if some = c.Or(some, own); own.IsBool(true) || some.Op == ir.OpLogicalOr && some.Args[0] == c.Not(own) {
			some = c.Bool(true)
		}
	}
	if !some.IsBool(true) {
		total.guard = append(total.guard, some)
	}
	return total
}

// name returns a read of a new temp that holds value, if that depends only on the points of the statement.
func (s *sweep) name(word string, value *ir.Expr, d domain) *ir.Expr {
	used, _ := divide(d.points, func(r ir.Range) bool { return value.Uses(r.Index) })
	if d.serves == nil || len(used) < len(value.Free) || !isStorable(used) {
		return value
	}
	guard, _ := divide(d.guard, func(cond *ir.Expr) bool {
		return !slices.ContainsFunc(cond.Free, func(v *ir.Var) bool { return !value.Uses(v) })
	})
	table := s.table(d.serves, word, used, s.where(guard, value))
	s.emit(table)
	return s.element(table)
}
