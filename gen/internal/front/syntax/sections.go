package syntax

import (
	"go/constant"
	"go/token"
	"math"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/kiln/kiln/runtime/plan"
)

// spec reads the sections. It fails if one is lost, since every use of its names would be an error too.
func (r *reader) spec(root *yaml.Node) bool {
	if isEmpty(root) {
		r.errorf(r.src.file.Pos(0), emptySpec)
		return false
	}
	top := r.fields(root, "the spec", "kiln", "dims", "shapes", "consts", "params", "buffers", "funcs", "rules", "programs", "distribute")
	if n := top["kiln"]; n != nil && r.is(n, yaml.ScalarNode, "a format version") && n.Value != "1" {
		r.errorAt(n, "format version %s is not supported: this kiln reads version 1", excerpt(n.Value))
		return false
	}
	complete := r.faults == 0
	section := func(key string) []entry {
		n, before := top[key], r.faults
		if n == nil || isEmpty(n) {
			return nil
		}
		entries := r.entries(n, key+" as a mapping from names")
		complete = complete && (len(entries) > 0 || r.faults == before)
		return entries
	}
	f := r.file
	f.Dims = named(r, section("dims"), r.dim)
	f.Shapes = named(r, section("shapes"), r.shape)
	f.Consts = named(r, section("consts"), r.constant)
	f.Params = named(r, section("params"), r.param)
	f.Buffers = named(r, section("buffers"), r.buffer)
	for _, e := range section("funcs") {
		r.function(e)
	}
	before := r.faults
	f.Rules = named(r, section("rules"), r.rule)
	f.Programs = named(r, section("programs"), r.program)
	f.Partial = f.Partial || r.faults > before
	if n := top["distribute"]; n != nil {
		f.Distribute = r.name(n, "the name of a dynamic dim")
	}
	return complete
}

// named reads the declarations of a section.
func named[T any](r *reader, entries []entry, read func(Name, *yaml.Node) T) []T {
	var all []T
	for _, e := range entries {
		if name := r.name(e.key, "a name"); name != nil {
			all = append(all, read(*name, e.value))
		}
	}
	return all
}

func (r *reader) dim(name Name, n *yaml.Node) Dim {
	if n.Kind == yaml.ScalarNode && n.Value == "dynamic" {
		return Dim{Name: name, Dynamic: true}
	}
	return Dim{Name: name, Value: r.expr(n)}
}

func (r *reader) shape(name Name, n *yaml.Node) Shape {
	before := r.faults
	extents := r.extents(n)
	return Shape{name, extents, r.faults > before}
}

func (r *reader) extents(n *yaml.Node) []Expr {
	extents := r.exprs(n, "a list of extents, such as [Rows, 3]")
	if len(extents) > MaxRank {
		r.errorAt(n, "this shape has rank %d; the limit is %d extents", len(extents), MaxRank)
	}
	return extents
}

func (r *reader) constant(name Name, n *yaml.Node) Const {
	c, before := Const{Name: name}, r.faults
	if n.Kind == yaml.MappingNode {
		r.bytesTable(&c, n)
	} else {
		for first := n; first.Kind == yaml.SequenceNode; first = resolve(first.Content[0]) {
			if c.Shape = append(c.Shape, len(first.Content)); len(first.Content) == 0 {
				break
			}
		}
		if len(c.Shape) > MaxRank {
			r.errorAt(n, "table %s has rank %d; the limit is %d", name.Text, len(c.Shape), MaxRank)
		}
		r.elements(&c, n, c.Shape)
	}
	c.Bad = r.faults > before
	return c
}

func (r *reader) bytesTable(c *Const, n *yaml.Node) {
	before := r.faults
	text := r.fields(n, "const "+c.Name.Text, "bytes")["bytes"]
	if !r.required(text, before, c.Name.At, "const "+c.Name.Text, "bytes") || !r.is(text, yaml.ScalarNode, "text") {
		return
	}
	pos := r.src.pos(text)
	var numbers [256]*Number
	for _, b := range r.src.bytes(text) {
		if numbers[b] == nil {
			numbers[b] = &Number{pos, constant.MakeInt64(int64(b))}
		}
		c.Elems = append(c.Elems, numbers[b])
	}
	c.Shape = []int{len(c.Elems)}
}

func (r *reader) elements(c *Const, n *yaml.Node, shape []int) {
	if len(shape) == 0 {
		c.Elems = append(c.Elems, r.expr(n))
		return
	}
	before := r.faults
	items := r.items(n, "a row of table "+c.Name.Text)
	if len(items) != shape[0] && r.faults == before {
		r.errorAt(n, "table %s is ragged: this row has length %d and the first has %d", c.Name.Text, len(items), shape[0])
	}
	for _, item := range items {
		r.elements(c, item, shape[1:])
	}
}

// required reports whether a key's value is there. An error since before may be the key misspelt, and is enough.
func (r *reader) required(value *yaml.Node, before int, pos token.Pos, what, key string) bool {
	if value == nil && r.faults == before {
		r.errorf(pos, "%s needs the key %q", what, key)
	}
	return value != nil
}

var typeNames = func() (names []string) {
	for t := plan.Bool; t <= plan.F64; t++ {
		names = append(names, t.String())
	}
	return names
}()

// TypeNamed returns the type that a spec calls name.
func TypeNamed(name string) (plan.Type, bool) {
	at := slices.Index(typeNames, name)
	return plan.Bool + plan.Type(at), at >= 0
}

func (r *reader) typ(n *yaml.Node) plan.Type {
	return plan.Bool + plan.Type(r.choice(n, "type", typeNames...))
}

func (r *reader) param(name Name, n *yaml.Node) Param {
	p, before, what := Param{Name: name}, r.faults, "param "+name.Text
	if n.Kind == yaml.MappingNode {
		fields := r.fields(n, what, "type", "default")
		n, p.Default = fields["type"], r.expr(fields["default"])
	}
	if r.required(n, before, name.At, what, "type") {
		if p.Type = r.typ(n); p.Type != p.Type.Value() {
			r.errorAt(n, "%s cannot be %s, which is a type for storage only: use %s", what, p.Type, p.Type.Value())
		}
	}
	p.Bad = r.faults > before
	return p
}

func (r *reader) buffer(name Name, n *yaml.Node) Buffer {
	b, before, what := Buffer{Name: name}, r.faults, "buffer "+name.Text
	fields := r.fields(n, what, "type", "shape", "role", "boundary", "format")
	if n := fields["type"]; r.required(n, before, name.At, what, "type") {
		b.Type = r.typ(n)
	}
	switch n := fields["shape"]; {
	case n == nil:
	case n.Kind != yaml.ScalarNode || n.Value == "" || isDigit(n.Value[0]):
		b.Extents = r.extents(n)
	default:
		b.ShapeName = r.name(n, "a shape's name or a list of extents")
	}
	if n := fields["role"]; n != nil {
		roles := []plan.Role{plan.In, plan.Out, plan.State, plan.Temp}
		b.Role = roles[r.choice(n, "role", "in", "out", "state", "temp")]
	}
	if n := fields["boundary"]; n != nil {
		b.BoundaryPos = r.src.pos(n)
		if b.PerAxis = n.Kind == yaml.SequenceNode; b.PerAxis {
			b.Boundary = r.exprs(n, "a list of boundaries")
		} else {
			b.Boundary = []Expr{r.expr(n)}
		}
	}
	if n := fields["format"]; n != nil {
		r.choice(n, "format", "csr")
		b.CSR = r.src.pos(n)
	}
	b.Bad = r.faults > before
	return b
}

func (r *reader) function(e entry) {
	var f Func
	p := r.parser(r.src.scalar(e.key))
	f.Name, f.Params = p.signature()
	if r.is(e.value, yaml.ScalarNode, "the func's text") && !p.failed {
		f.Body, f.Result = r.parser(r.src.scalar(e.value)).funcBody()
	}
	r.file.Partial = r.file.Partial || f.Result == nil
	if p.tokens[0].kind == token.IDENT {
		r.file.Funcs = append(r.file.Funcs, f)
	}
}

func (r *reader) rule(name Name, n *yaml.Node) Rule {
	rule, what := Rule{Name: name}, "rule "+name.Text
	if n.Kind == yaml.MappingNode {
		before := r.faults
		fields := r.fields(n, what, "do", "workgroup", "fuse")
		n = fields["do"]
		r.required(n, before, name.At, what, "do")
		if size := fields["workgroup"]; size != nil {
			rule.Workgroup = r.integer(size, "workgroup", 1, maxWorkgroup)
		}
		if fuse := fields["fuse"]; fuse != nil && r.is(fuse, yaml.ScalarNode, "true or false") {
			rule.NoFuse = strings.EqualFold(fuse.Value, "false")
			if !rule.NoFuse && !strings.EqualFold(fuse.Value, "true") {
				r.errorAt(fuse, "fuse must be true or false, not %s", excerpt(fuse.Value))
			}
		}
	}
	if n != nil && r.is(n, yaml.ScalarNode, "the statements of "+what+" (after | if there are several)") {
		rule.Stmts = r.parser(r.src.scalar(n)).statements()
	}
	return rule
}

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
		if item.Kind == yaml.MappingNode {
			steps = append(steps, r.loop(item))
		} else if name := r.name(item, "a rule's name or a loop"); name != nil {
			steps = append(steps, name)
		}
	}
	return steps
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
