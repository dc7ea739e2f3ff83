package syntax

import (
	"math"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

func (r *reader) program(name Name, n *yaml.Node) Program {
	p, what := Program{Name: name}, "program "+name.Text
	if n.Kind == yaml.MappingNode {
		before := r.faults
		fields := r.fields(n, what, "steps", "dispatches")
		n = fields["steps"]
		r.required(n, before, name.At, what, "steps")
		if promise := fields["dispatches"]; promise != nil {
			p.Dispatches, p.PromisePos = r.integer(promise, "dispatches", 0, math.MaxInt32), r.src.pos(promise)
		}
	}
	if n != nil {
		p.Steps = r.steps(n)
	}
	return p
}

func (r *reader) steps(n *yaml.Node) []Step {
	var steps []Step
	for _, item := range r.items(n, "a list of steps, such as [first, second]") {
		if step := r.step(item); step != nil {
			steps = append(steps, step)
		}
	}
	return steps
}

// step returns nil after an error.
func (r *reader) step(n *yaml.Node) Step {
	switch {
	case n.Kind == yaml.MappingNode && hasKey(n, "if"):
		return r.branch(n)
	case n.Kind == yaml.MappingNode:
		return r.loop(n)
	case strings.Contains(n.Value, "("):
		switch x := r.expr(n).(type) {
		case *Call:
			return x
		case *Bad:
		default:
			r.errorAt(n, "expected the call of a rule, as in decay(w, 0.5), found %s", excerpt(n.Value))
		}
	default:
		if name := r.name(n, "a rule's name or a loop"); name != nil {
			return name
		}
	}
	return nil
}

// hasKey reports whether a mapping has a key, or a mapping that it merges does.
func hasKey(n *yaml.Node, key string) bool {
	if n = resolve(n); n.Kind == yaml.SequenceNode {
		return slices.ContainsFunc(n.Content, func(item *yaml.Node) bool { return hasKey(item, key) })
	}
	for pair := range slices.Chunk(n.Content, 2) {
		if text := resolve(pair[0]).Value; text == key || text == "<<" && hasKey(pair[1], key) {
			return true
		}
	}
	return false
}

func (r *reader) branch(n *yaml.Node) *Branch {
	branch, before := &Branch{At: r.src.pos(n)}, r.faults
	fields := r.fields(n, "an if step", "if", "steps")
	branch.Cond = &Bad{branch.At}
	if cond := fields["if"]; r.required(cond, before, branch.At, "an if step", "if") {
		branch.Cond = r.expr(cond)
	}
	if steps := fields["steps"]; r.required(steps, before, branch.At, "an if step", "steps") {
		branch.Steps = r.steps(steps)
	}
	return branch
}

func (r *reader) loop(n *yaml.Node) *Loop {
	loop, before := &Loop{At: r.src.pos(n)}, r.faults
	fields := r.fields(n, "a loop", "repeat", "as", "while", "until", "steps")
	loop.Count = &Bad{loop.At}
	if count := fields["repeat"]; r.required(count, before, loop.At, "a loop", "repeat") {
		loop.Count = r.expr(count)
	}
	if steps := fields["steps"]; r.required(steps, before, loop.At, "a loop", "steps") {
		loop.Steps = r.steps(steps)
	}
	if as := fields["as"]; as != nil {
		loop.As = r.name(as, "a name for the pass number")
	}
	loop.While, loop.Until = r.expr(fields["while"]), r.expr(fields["until"])
	return loop
}
