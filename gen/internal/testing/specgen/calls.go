package specgen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kiln/kiln/runtime/plan"
)

// A callee is an array func or a rule with arguments. It uses none of the spec's values, so that it can be imported.
type callee struct {
	definition, call string
	isFunc           bool
	// isStep says that the call stands in the program, not in a rule.
	isStep bool
}

var callableForms = slices.Concat(consumers, compositeForms, []func(*generator){
	(*generator).normalization, (*generator).compaction, (*generator).segments, (*generator).sparseProduct, (*generator).slice,
	(*generator).permutation, (*generator).network,
})

// anyCall draws statements of any form and moves them into a callee. They themselves are the call written out.
func (g *generator) anyCall() step {
	g.inCall = true
	rule := g.rule(func(g *generator) {
		for range pick(g, 1, 1, 2) {
			pick(g, pick(g, consumers...), pick(g, callableForms...))(g)
		}
	})
	g.inCall = false

	c := &callee{isFunc: g.chance(75) && canBeFunc(rule.stmts)}
	c.isStep = !c.isFunc && rule.options == "" && g.chance(50)
	body := convertAll(rule.stmts, func(s stmt) string { return s.text })
	mentioned, inside := words(body...), map[string]string{}
	var parameters, arguments, results, targets []string
	// Half of the callee's names hide the spec's.
	local := func(name string) string {
		inside[name] = pick(g, name, "my_"+name)
		return inside[name]
	}
	pass := func(name, argument string) {
		if slices.Contains(mentioned, name) {
			parameters, arguments = append(parameters, local(name)), append(arguments, argument)
		}
	}
	var arrays []*buffer
	for _, b := range g.buffers {
		assigned := slices.ContainsFunc(rule.stmts, func(s stmt) bool { return slices.Contains(s.targets, b) })
		switch {
		case !slices.Contains(mentioned, b.name):
			continue
		case assigned && c.isFunc:
			results, targets = append(results, local(b.name)), append(targets, b.name)
			// The statements that read it are no longer the spec's.
			b.undeclared = b.undeclared && !slices.ContainsFunc(rule.stmts, func(s stmt) bool { return slices.Contains(words(s.reads), b.name) })
			continue
		case assigned:
			b.undeclared = false
			pass(b.name, b.name)
		default:
			pass(b.name, g.sameArray(b))
		}
		arrays = append(arrays, b)
	}
	for _, p := range g.params {
		pass(p.name, p.name)
	}
	for _, name := range g.passes {
		pass(name, name)
	}
	for _, d := range g.dims {
		if having := filter(arrays, func(b *buffer) bool { return slices.Contains(b.axes, d) }); len(having) > 0 && g.chance(85) {
			b := pick(g, having...)
			inside[d.name] = fmt.Sprintf("len(%s, %d)", inside[b.name], slices.Index(b.axes, d)-g.IntN(2)*len(b.axes))
		} else {
			pass(d.name, d.name)
		}
	}

	name := g.name("callee")
	c.definition, c.call = fmt.Sprintf("%s(%s)", name, strings.Join(parameters, ", ")), fmt.Sprintf("%s(%s)", name, strings.Join(arguments, ", "))
	if c.isFunc {
		c.definition, c.call = c.definition+" -> "+strings.Join(results, ", "), strings.Join(targets, ", ")+" = "+c.call
	}
	c.definition += ": " + block(renameAll(body, inside))
	rule.callee = c
	return rule
}

// canBeFunc reports whether stmts mean the same when their targets are undeclared temps until the last has run.
func canBeFunc(stmts []stmt) bool {
	for i, s := range stmts {
		for _, b := range s.targets {
			readLater := slices.ContainsFunc(stmts[i+1:], func(later stmt) bool { return slices.Contains(words(later.reads), b.name) })
			if !s.defines || readLater && (b.boundary != "" || b.typ != b.typ.Value()) {
				return false
			}
		}
	}
	return true
}

// sameArray returns b's name, or an expression with its values and its boundary.
func (g *generator) sameArray(b *buffer) string {
	same := b.name + " * 1"
	if b.typ == plan.Bool {
		same = "!!" + b.name
	}
	switch {
	case b.csr || strings.HasPrefix(b.boundary, "[") || g.chance(65):
		return b.name
	case b.boundary == "":
		return same
	}
	return fmt.Sprintf("padded(%s, %s)", pick(g, b.name, same), b.boundary)
}
