package specgen

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"

	"github.com/kiln/kiln/gen/internal/data/tensor"
)

// A Probe is a case's forward program for one call of grad: it ends with that call's loss in a buffer, and does not make the call.
// It keeps a call only if the loss may depend on its results.
type Probe struct {
	*Case
	Loss   string
	Slopes []Slope
}

// A Slope says that a buffer of the case is the derivative of a probe's loss by one of the probe's inputs, a buffer or a param.
// For an argument that the program assigns, that input is a nudge: zeros that the probe adds to the argument's present value.
type Slope struct{ Gradient, Input string }

// Probes returns one for each call of grad in c.
func (c *Case) Probes() (probes []Probe) {
	eachStmt(c.draft.programs[0], func(s stmt) {
		if s.gradient != nil {
			probes = append(probes, c.draft.probe(s))
		}
	})
	return probes
}

func eachStmt(steps []step, visit func(stmt)) {
	for _, s := range steps {
		eachStmt(s.body, visit)
		for _, stmt := range s.stmts {
			visit(stmt)
		}
	}
}

// rewritten returns steps with each statement replaced by any number of others.
func rewritten(steps []step, replace func(stmt) []stmt) (result []step) {
	for _, s := range steps {
		s.body, s.stmts = rewritten(s.body, replace), slices.Concat(convertAll(s.stmts, replace)...)
		if len(s.body)+len(s.stmts) > 0 {
			result = append(result, s)
		}
	}
	return result
}

var stopped = regexp.MustCompile(`stopgrad\((\w+)`)

func (d draft) probe(call stmt) Probe {
	g, steps := call.gradient, d.programs[0]
	d.buffers = slices.Clip(d.buffers)
	add := func(prefix string, like *buffer, fill func(*rand.Rand, sizes) *tensor.Tensor) *buffer {
		d.buffers = append(d.buffers, &buffer{name: prefix + like.name, typ: like.typ, axes: like.axes, fill: fill})
		return d.buffers[len(d.buffers)-1]
	}
	judged := add("judged_", g.loss, nil)
	p := Probe{Loss: judged.name}
	for i, name := range g.by {
		if b := d.bufferNamed(name); b != nil && writes(steps, b) {
			nudge := add("nudge_", b, func(_ *rand.Rand, s sizes) *tensor.Tensor { return tensor.New(b.typ, s.shape(b.axes)...) })
			steps, name = nudged(steps, g, b, nudge), nudge.name
		}
		p.Slopes = append(p.Slopes, Slope{call.targets[i].name, name})
	}
	var read []string
	eachStmt(steps, func(s stmt) { read = append(read, words(s.reads)...) })
	steps = rewritten(steps, func(s stmt) (with []stmt) {
		if s.gradient == g {
			with = append(with, stmt{targets: []*buffer{judged}, text: judged.name + " = " + g.loss.name, reads: g.loss.name})
		}
		if s.gradient != nil && !slices.ContainsFunc(s.targets, func(b *buffer) bool { return slices.Contains(read, b.name) }) {
			return with
		}
		// What has no slope is read from a twin of its input, which no difference moves.
		for _, match := range stopped.FindAllStringSubmatch(s.text, -1) {
			at := slices.Index(d.buffers, d.bufferNamed(match[1]))
			if b := d.buffers[at]; d.bufferNamed("held_"+b.name) == nil {
				add("held_", b, func(_ *rand.Rand, s sizes) *tensor.Tensor { return b.data(d.random(at), s) })
			}
			s.reads += " held_" + match[1]
		}
		s.text = stopped.ReplaceAllString(s.text, "(held_$1")
		return append(with, s)
	})
	d.programs = [][]step{steps}
	p.Case = d.render()
	return p
}

// nudged returns steps with nudge added to b as soon as it has the value that it has at the call g.
func nudged(steps []step, g *gradient, b, nudge *buffer) []step {
	addition := func(guard string) step {
		rest := " += " + nudge.name + guard
		return step{name: "add_" + nudge.name, stmts: []stmt{{targets: []*buffer{b}, text: b.name + rest, reads: b.name + rest}}}
	}
	at := slices.IndexFunc(steps, func(s step) (calls bool) {
		eachStmt([]step{s}, func(s stmt) { calls = calls || s.gradient == g })
		return calls
	})
	steps = slices.Clone(steps)
	if outer := &steps[at]; writes(outer.body, b) {
		// Only a loop around the call has a last pass.
		if g.last == "" {
			outer.body = nudged(outer.body, g, b, nudge)
			return steps
		}
		at = slices.IndexFunc(outer.body, func(s step) bool { return len(s.stmts) > 0 && s.stmts[0].gradient == g })
		outer.body = afterLastWrite(outer.body, at, b, addition(fmt.Sprint(" if ", g.last)))
		return steps
	}
	return afterLastWrite(steps, at, b, addition(""))
}

// afterLastWrite inserts a rule after the last statement, loop or branch of steps[:end] that assigns b, or else first.
func afterLastWrite(steps []step, end int, b *buffer, rule step) []step {
	for i, s := range slices.Backward(steps[:end]) {
		if !writes(steps[i:i+1], b) {
			continue
		}
		for j, stmt := range slices.Backward(s.stmts) {
			if slices.Contains(stmt.targets, b) {
				s.stmts = slices.Concat(s.stmts[:j+1], rule.stmts, s.stmts[j+1:])
				return slices.Concat(steps[:i], []step{s}, steps[i+1:])
			}
		}
		return slices.Concat(steps[:i+1], []step{rule}, steps[i+1:])
	}
	return slices.Concat([]step{rule}, steps)
}
