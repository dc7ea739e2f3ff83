package syntax

import (
	"go/constant"
	"go/token"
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
	return r.sections(r.fields(root, "the spec",
		"kiln", "imports", "types", "dims", "require", "shapes", "consts", "params", "buffers", "funcs", "rules", "programs", "distribute"))
}

// imported reads the sections of a file that a spec imports.
func (r *reader) imported(root *yaml.Node) bool {
	complete := r.sections(r.fields(root, "an imported file", "kiln", "imports", "consts", "funcs", "rules"))
	for _, rule := range r.file.Rules {
		if !rule.Called {
			r.errorf(rule.Name.At, "rule %s has no arguments, and an imported file may hold only rules that do, as in %[1]s(x)", rule.Name.Text)
		}
	}
	return complete
}

func (r *reader) sections(top map[string]*yaml.Node) bool {
	if n := top["kiln"]; n != nil && r.is(n, yaml.ScalarNode, "a format version") && n.Value != "1" {
		r.errorAt(n, "format version %s is not supported: this kiln reads version 1", excerpt(n.Value))
		return false
	}
	r.file.Imports = r.imports(top["imports"])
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
	f.Types = named(r, section("types"), r.namedType)
	f.Requires = r.requires(top["require"])
	f.Shapes = named(r, section("shapes"), r.shape)
	f.Consts = named(r, section("consts"), r.constant)
	f.Params = named(r, section("params"), r.param)
	f.Buffers = named(r, section("buffers"), r.buffer)
	for _, e := range section("funcs") {
		r.function(e)
	}
	before := r.faults
	for _, e := range section("rules") {
		r.rule(e)
	}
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

func (r *reader) requires(n *yaml.Node) (all []Require) {
	if n == nil || isEmpty(n) {
		return nil
	}
	items := []*yaml.Node{n}
	if n.Kind != yaml.ScalarNode {
		items = r.items(n, "a list of conditions on dims")
	}
	for _, item := range items {
		all = append(all, Require{r.expr(item), strings.Join(strings.Fields(item.Value), " ")})
	}
	return all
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
	if !r.required(text, before, c.Name.At, "const "+c.Name.Text, "bytes") {
		return
	}
	texts, ragged := []*yaml.Node{text}, text.Kind == yaml.SequenceNode
	if ragged {
		texts = r.items(text, "a list of texts")
	}
	var rows [][]byte
	width := 0
	for _, text := range texts {
		if r.is(text, yaml.ScalarNode, "text") {
			row := r.src.bytes(text)
			rows, width = append(rows, row), max(width, len(row))
		}
	}
	if c.Shape = []int{width}; ragged {
		c.Shape, c.Lengths = []int{len(rows), width}, []int{}
	}
	if r.padded += len(rows) * width; r.padded > 2*MaxSize {
		r.errorAt(text, "with their rows padded, the tables of bytes are larger than the limit of %d bytes", 2*MaxSize)
		return
	}
	pos := r.src.pos(text)
	var numbers [256]*Number
	for _, row := range rows {
		if ragged {
			c.Lengths = append(c.Lengths, len(row))
		}
		for _, b := range append(row, make([]byte, width-len(row))...) {
			if numbers[b] == nil {
				numbers[b] = &Number{pos, constant.MakeInt64(int64(b))}
			}
			c.Elems = append(c.Elems, numbers[b])
		}
	}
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

// TypeNames has the names of the built-in types.
var TypeNames = func() (names []string) {
	for t := plan.Bool; t <= plan.Q6_K; t++ {
		names = append(names, t.String())
	}
	return names
}()

// TypeNamed returns the type that a spec calls name.
func TypeNamed(name string) (plan.Type, bool) {
	at := slices.Index(TypeNames, name)
	return plan.Bool + plan.Type(at), at >= 0
}

// typ reads the name of a type, whose text is empty after an error.
func (r *reader) typ(n *yaml.Node) Name {
	if !r.is(n, yaml.ScalarNode, "a type ("+strings.Join(TypeNames, ", ")+")") {
		return Name{}
	}
	return Name{r.src.pos(n), n.Value}
}

func (r *reader) namedType(name Name, n *yaml.Node) Type { return Type{name, r.typ(n)} }

func (r *reader) param(name Name, n *yaml.Node) Param {
	p, before, what := Param{Name: name}, r.faults, "param "+name.Text
	if n.Kind == yaml.MappingNode {
		fields := r.fields(n, what, "type", "default")
		n, p.Default = fields["type"], r.expr(fields["default"])
	}
	if r.required(n, before, name.At, what, "type") {
		p.Type = r.typ(n)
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
	f.Name, f.Params, f.Results = p.signature("func")
	before := r.faults
	if r.is(e.value, yaml.ScalarNode, "the func's text") && !p.failed {
		if body := r.parser(r.src.scalar(e.value)); f.Results != nil {
			f.Stmts = body.statements()
		} else {
			f.Body = body.funcBody()
		}
	}
	f.Bad = p.failed || r.faults > before
	r.file.Partial = r.file.Partial || f.Bad
	if p.tokens[0].kind == token.IDENT {
		r.file.Funcs = append(r.file.Funcs, f)
	}
}

// ruleHead reads a rule's name, and its parameters if it has a list of them.
func (r *reader) ruleHead(key *yaml.Node) (rule Rule, ok bool) {
	if !strings.Contains(key.Value, "(") {
		name := r.name(key, "a name")
		if name == nil {
			return rule, false
		}
		return Rule{Name: *name}, true
	}
	p := r.parser(r.src.scalar(key))
	name, params, results := p.signature("rule")
	if results != nil {
		p.failf(results[0].At, "a rule has no results: assign an argument, or move %s under funcs", name.Text)
	}
	return Rule{Name: name, Called: true, Params: params, Bad: p.failed}, p.tokens[0].kind == token.IDENT
}

func (r *reader) rule(e entry) {
	rule, ok := r.ruleHead(e.key)
	if !ok {
		return
	}
	n, name, what := e.value, rule.Name, "rule "+rule.Name.Text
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
	r.file.Rules = append(r.file.Rules, rule)
}
