package specgen

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// A gradient is a call of grad. Its results are the targets of its statement.
type gradient struct {
	loss *buffer
	// by has the names of the other arguments.
	by []string
	// last, for a call in a loop, is the condition that this is its last pass.
	last string
}

// loss returns rules that weigh each of some buffers, but those on which it already depends, and add them up.
func (d *smooth) loss(of []*buffer) (loss *buffer, steps []step) {
	loss = d.buffer("loss", nil)
	for _, b := range slices.Backward(slices.Clone(of)) {
		if len(steps) > 0 && (d.sources[loss.name][b.name] || d.sources[b.name] == nil) && !d.chance(10) {
			continue
		}
		steps = append(steps, d.ruleOf(func(*smooth) {
			s := d.scopeOver(b.axes)
			term := fmt.Sprintf(d.oneOf("%[1]s * %[2]s", "%[1]s * %[2]s", "sin(%[1]s + %[2]s)", "(%[1]s - %[2]s) * tanh(%[1]s)"), b.in(s), inert(d.buffer("weight", b.axes).in(s)))
			if len(b.axes) > 0 {
				term = fmt.Sprintf("sum(%s%s) / %.2f", term, s.ranges(), math.Sqrt(float64(d.count(b.axes))))
			}
			if len(steps) == 0 {
				d.set(loss, scope{}, term)
			} else {
				d.change(loss, " += %s", term)
			}
		}))
		d.pool = filter(d.pool, func(b *buffer) bool { return b != loss })
	}
	if len(d.arguments(loss)) == 0 {
		steps = append(steps, d.ruleOf(func(*smooth) { d.change(loss, " *= %s", d.floatParam()) }))
	}
	return loss, steps
}

// arguments returns a few of the buffers and params on which loss depends.
func (d *smooth) arguments(loss *buffer) []string {
	var all []string
	for _, b := range d.buffers {
		if b.typ == d.typ && !d.unsettled[b.name] {
			all = append(all, b.name)
		}
	}
	for _, p := range d.params {
		if p.typ == d.typ {
			all = append(all, p.name)
		}
	}
	all = filter(all, func(name string) bool { return d.sources[loss.name][name] })
	d.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all[:min(len(all), pick(d.generator, 1, 2, 3, 6))]
}

// grad returns a rule that calls it, and its results.
func (d *smooth) grad(g gradient) (step, []*buffer) {
	results := convertAll(g.by, func(name string) *buffer {
		var axes []*dim
		if b := d.bufferNamed(name); b != nil {
			axes = b.axes
		}
		result := d.buffer("slope", axes)
		result.visible = true
		return result
	})
	reads := strings.Join(append([]string{g.loss.name}, g.by...), ", ")
	left := strings.Join(convertAll(results, func(b *buffer) string { return b.name }), ", ")
	return d.ruleOf(func(*smooth) {
		d.stmts = append(d.stmts, stmt{targets: results, text: fmt.Sprintf("%s = grad(%s)", left, reads), reads: reads, gradient: &g})
	}), results
}

func (d draft) bufferNamed(name string) *buffer {
	if i := slices.IndexFunc(d.buffers, func(b *buffer) bool { return b.name == name }); i >= 0 {
		return d.buffers[i]
	}
	return nil
}

// gradients returns one or two calls of grad for a loss.
func (d *smooth) gradients(loss *buffer, last string) (steps []step) {
	by := d.arguments(loss)
	for part := range slices.Chunk(by, pick(d.generator, len(by), len(by), (len(by)+1)/2)) {
		call, _ := d.grad(gradient{loss, part, last})
		steps = append(steps, call)
	}
	return steps
}

func (d *smooth) lossAndGradients() []step {
	loss, steps := d.loss(d.pool)
	return append(steps, d.gradients(loss, "")...)
}

// gradientInBranch puts the grad, and perhaps what it goes through, in an if step.
func (d *smooth) gradientInBranch(forward func() []step) []step {
	if d.chance(50) {
		return []step{{header: d.condition(), body: append(forward(), d.lossAndGradients()...)}}
	}
	steps := forward()
	loss, terms := d.loss(d.pool)
	return append(slices.Concat(steps, terms), step{header: d.condition(), body: d.gradients(loss, "")})
}

// gradientInLoop takes gradients in each pass of a loop, and keeps the last. It may also descend them.
func (d *smooth) gradientInLoop(forward func() []step) []step {
	count := 1 + d.IntN(3)
	loop, repeat := d.header(count)
	last := fmt.Sprintf("%s == %s - 1", loop.pass, repeat)
	var carried *buffer
	var start []step
	if d.chance(40) {
		start = []step{d.ruleOf((*smooth).assign)}
		carried = d.pool[len(d.pool)-1]
	}
	return append(start, d.repeat(loop, count, repeat, func() []step {
		steps := forward()
		if carried != nil {
			steps = append(steps, d.ruleOf(func(*smooth) { d.advance(carried) }))
		}
		loss, terms := d.loss(d.pool)
		steps = append(steps, terms...)
		weights := filter(d.pool, func(b *buffer) bool { return b.input && d.sources[b.name] == nil && d.sources[loss.name][b.name] })
		if len(weights) == 0 || carried != nil || d.chance(30) {
			return append(steps, d.gradients(loss, last)...)
		}
		call, slopes := d.grad(gradient{loss, convertAll(weights, func(b *buffer) string { return b.name }), last})
		return append(steps, call, d.ruleOf(func(*smooth) {
			for i, w := range weights {
				d.change(w, " -= 0.1 * tanh(%s)", slopes[i].name)
			}
		}))
	}))
}

// secondOrder adds a loss of the gradients of another.
func (d *smooth) secondOrder(forward []step) []step {
	// The checkpoints of a loop hold older values of its state, which grad cannot tell from the present one.
	// A recurrence that reads across an edge is such a loop.
	for _, b := range d.buffers {
		if d.recurrent[b.name] || slices.ContainsFunc(forward, func(s step) bool { return writes(s.body, b) }) {
			d.unsettled[b.name] = true
		}
	}
	first, terms := d.loss(d.pool)
	by := d.arguments(first)
	call, slopes := d.grad(gradient{loss: first, by: by})
	for _, slope := range slopes {
		d.sources[slope.name] = names{}
	}
	// The slopes of a linear loss depend on nothing, so the first loss is a term too.
	second, moreTerms := d.loss(append(slopes, first))
	again, _ := d.grad(gradient{loss: second, by: by})
	return slices.Concat(forward, terms, []step{call}, moreTerms, []step{again})
}
