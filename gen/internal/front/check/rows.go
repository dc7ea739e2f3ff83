package check

import (
	"fmt"

	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// The limits on functions of rows. docs/limits.md lists them.
const (
	maxTopK      = 1024
	maxFFTLength = 1 << 24
)

// A rowResult is one of the arrays that a function of rows gives, and the element of the operand that its statement reads.
type rowResult struct {
	suffix  string
	typ     plan.Type
	operand *ir.Expr
}

// alongRows adds the statements of a function of the rows of an array, and returns its results, whose rows have a length.
func (c *checker) alongRows(kind ir.AlongKind, name *syntax.Name, shape []*ir.Expr, length *ir.Expr, results ...rowResult) []value {
	pos, last := c.callerPos(name.At), len(shape)-1
	ranges, renaming := c.indexAxes(shape, false, pos)
	along := &ir.Along{Kind: kind, Index: ranges[last].Index}
	var values []value
	var stmts []*ir.Stmt
	for _, r := range results {
		temp := c.newTemp(c.label(name.Text+r.suffix), pos, r.typ, append(shape[:last:last], length))
		temp.whole, temp.pos = name, name.At
		values, stmts = append(values, temp), append(stmts, &ir.Stmt{
			Target: temp.array.buffer, Subs: c.indexValues(ranges), Value: renaming.rename(r.operand),
			Ranges: ranges, Cond: c.exprs.Bool(true), Along: along,
		})
	}
	c.emit(pos, stmts...)
	return values
}

// rowOperand checks the array of sort, argsort or topk, and returns its element, or nil.
func (c *checker) rowOperand(name *syntax.Name, x value) *ir.Expr {
	switch {
	case !x.valid() || !c.takes(operation{name: name.Text, takes: numbers}, name.At, x):
	case !x.isArray():
		c.errorf(name.At, "%s works along the last axis of a whole array, as in %[1]s(x), and this is a single value", name.Text)
	case c.canHoist(name, x):
		return c.as(x, x.defaultType())
	}
	return nil
}

// sort checks "sort(x)" and "argsort(x)".
func (c *checker) sort(kind ir.AlongKind, name *syntax.Name, x value) []value {
	element := c.rowOperand(name, x)
	if element == nil {
		return nil
	}
	t := element.Type
	if kind == ir.ArgSort {
		t = plan.I32
	}
	return c.alongRows(kind, name, x.shape, x.shape[len(x.shape)-1], rowResult{"", t, element})
}

// topK checks "topk(x, K)".
func (c *checker) topK(name *syntax.Name, x, count value) []value {
	element := c.rowOperand(name, x)
	k, ok := c.fixed(count, "the K of topk")
	if ok && (k < 1 || k > maxTopK) {
		c.errorf(count.pos, "the K of topk is %d, and must be from 1 to the limit of %d; for more, use sort and argsort", k, maxTopK)
		return nil
	}
	if element == nil || !ok {
		return nil
	}
	return c.alongRows(ir.TopK, name, x.shape, c.exprs.Int(k), rowResult{".values", element.Type, element}, rowResult{".at", plan.I32, element})
}

// fft checks "fft(re, im)" and "ifft(re, im)".
func (c *checker) fft(kind ir.AlongKind, name *syntax.Name, parts []value) []value {
	t, _, ok := c.common(operation{name: name.Text, takes: floats}, name.At, parts)
	if !ok {
		return nil
	}
	if t == 0 {
		t = plan.F32
	}
	re, im := c.withType(parts[0], t), c.withType(parts[1], t)
	both := c.broadcast(name.At, parts, re)
	if !both.valid() || !c.canHoist(name, re, im) {
		return nil
	}
	if !both.isArray() {
		c.errorf(name.At, "%s works along the last axis of whole arrays, as in %[1]s(x, 0), and both of these are single values", name.Text)
		return nil
	}
	length := both.shape[len(both.shape)-1]
	switch n, fixed := length.Int(); {
	case !fixed:
		c.errorf(name.At, "the length of %s must be fixed, and the last extent here is %s, which is dynamic", name.Text, length)
	case n > maxFFTLength:
		c.errorf(name.At, "the length of %s is %d; the limit is 2^24, so the nearest that works is %d", name.Text, n, maxFFTLength)
	case !isSmooth(n):
		c.errorf(name.At, "the length of %s is %d, but it must be positive with no prime factor over 7; %s", name.Text, n, nearestLengths(n))
	default:
		return c.alongRows(kind, name, both.shape, length, rowResult{".re", t, re.expr}, rowResult{".im", t, im.expr})
	}
	return nil
}

// isSmooth reports whether n is a product of primes up to 7.
func isSmooth(n int64) bool {
	for _, p := range []int64{2, 3, 5, 7} {
		for n > 0 && n%p == 0 {
			n /= p
		}
	}
	return n == 1
}

func nearestLengths(n int64) string {
	if n < 1 {
		return "the nearest that works is 1"
	}
	below, above := n, n
	for !isSmooth(below) {
		below--
	}
	for !isSmooth(above) {
		above++
	}
	return fmt.Sprintf("the nearest that work are %d and %d", below, above)
}
