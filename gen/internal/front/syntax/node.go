package syntax

import (
	"go/constant"
	"go/token"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/kiln/kiln/gen/internal/front/diag"
)

func resolve(n *yaml.Node) *yaml.Node {
	for n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	return n
}

func isPlain(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Style == 0 }

// isEmpty reports whether nothing was written. "null" is a name like any other.
func isEmpty(n *yaml.Node) bool { return isPlain(n) && (n.Value == "" || n.Value == "~") }

// is reports whether n has the wanted kind, and gives an error if not.
func (r *reader) is(n *yaml.Node, kind yaml.Kind, want string) bool {
	found := "a mapping"
	switch {
	case isEmpty(n):
		found = "nothing"
	case n.Kind == kind:
		return !r.splitAtComma(n)
	case n.Kind == yaml.SequenceNode:
		found = "a list"
	case n.Kind == yaml.ScalarNode:
		found = excerpt(n.Value)
	}
	r.errorAt(n, "expected %s, found %s", want, found)
	return false
}

// excerpt quotes the start of a text for a message.
func excerpt(text string) string {
	const most = 40
	if runes := []rune(text); len(runes) > most {
		text = string(runes[:most]) + "..."
	}
	return constant.MakeString(text).ExactString()
}

// splitAtComma finds {do: max(x, 0)}, which YAML reads as two entries.
func (r *reader) splitAtComma(n *yaml.Node) bool {
	if n.Style&yaml.FlowStyle == 0 {
		return false
	}
	for i, child := range n.Content {
		if isPlain(child) && i+1 < len(n.Content) && strings.Count(child.Value, "(") > strings.Count(child.Value, ")") &&
			!strings.Contains(child.Value, "'('") {
			r.errorAt(child, "a ( is not closed in %s: inside { } or [ ], YAML splits text at each comma, so put it in quotes", excerpt(child.Value))
			return true
		}
	}
	return false
}

// An entry is a scalar key and its value, with aliases resolved.
type entry struct{ key, value *yaml.Node }

// entries returns a mapping's entries, with those that "<<" merges into it.
func (r *reader) entries(n *yaml.Node, want string) []entry {
	if !r.is(n, yaml.MappingNode, want) {
		return nil
	}
	var own, merged []entry
	seen := map[string]*yaml.Node{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := resolve(pair[0]), resolve(pair[1])
		if !r.is(key, yaml.ScalarNode, "a name") {
			continue
		}
		if first := seen[key.Value]; first != nil {
			r.errorAt(pair[0], "key %s is repeated: it duplicates the one on line %d", excerpt(key.Value), first.Line)
			r.file.Partial = true
			continue
		}
		seen[key.Value] = key
		switch {
		case key.Value != "<<" || !isPlain(key):
			own = append(own, entry{key, value})
		case value.Kind == yaml.SequenceNode:
			for _, item := range value.Content {
				merged = append(merged, r.entries(resolve(item), "a mapping to merge")...)
			}
		default:
			merged = r.entries(value, "a mapping to merge")
		}
	}
	merged = slices.DeleteFunc(merged, func(e entry) bool {
		hidden := seen[e.key.Value] != nil
		seen[e.key.Value] = e.key
		return hidden
	})
	return append(merged, own...)
}

// fields returns the values of a mapping that may have only the given keys.
func (r *reader) fields(n *yaml.Node, what string, keys ...string) map[string]*yaml.Node {
	list := strings.Join(keys, ", ")
	fields := map[string]*yaml.Node{}
	for _, e := range r.entries(n, what+" as a mapping with the keys "+list) {
		if slices.Contains(keys, e.key.Value) {
			fields[e.key.Value] = e.value
			continue
		}
		hint := diag.DidYouMean(e.key.Value, keys)
		if hint == "" {
			hint = " (the keys are " + list + ")"
		}
		r.errorAt(e.key, "unknown key %s in %s%s", excerpt(e.key.Value), what, hint)
	}
	return fields
}

// items returns the nodes of a list, with aliases resolved.
func (r *reader) items(n *yaml.Node, want string) []*yaml.Node {
	if !r.is(n, yaml.SequenceNode, want) {
		return nil
	}
	items := make([]*yaml.Node, len(n.Content))
	for i, item := range n.Content {
		items[i] = resolve(item)
	}
	return items
}

// name reads an identifier; it returns nil after an error.
func (r *reader) name(n *yaml.Node, want string) *Name {
	if !r.is(n, yaml.ScalarNode, want) {
		return nil
	}
	switch {
	case IsReserved(n.Value):
		r.errorAt(n, "%s is a reserved word and cannot be a name", n.Value)
	case !isWord(n.Value):
		r.errorAt(n, "%s is not a valid name: use letters, digits and _, and do not start with a digit", excerpt(n.Value))
	case len(n.Value) > maxName:
		r.errorAt(n, "name %s is longer than the limit of %d bytes", excerpt(n.Value), maxName)
	default:
		return &Name{r.src.scalar(n).at(0), n.Value}
	}
	return nil
}

func isWord(text string) bool { return text != "" && wordWidth(text) == len(text) }

// choice returns the index of the word that n holds, or 0 after an error.
func (r *reader) choice(n *yaml.Node, what string, words ...string) int {
	list := strings.Join(words, ", ")
	if !r.is(n, yaml.ScalarNode, "a "+what+" ("+list+")") {
		return 0
	}
	at := slices.Index(words, n.Value)
	if at < 0 {
		r.errorAt(n, "unknown %s %s (use one of %s)%s", what, excerpt(n.Value), list, diag.DidYouMean(n.Value, words))
	}
	return max(at, 0)
}

// expr reads an expression; it returns nil for a nil node.
func (r *reader) expr(n *yaml.Node) Expr {
	if n == nil {
		return nil
	}
	pos := r.src.pos(n)
	if !r.is(n, yaml.ScalarNode, "an expression") {
		return &Bad{pos}
	}
	// YAML has its own spellings of some constants, and tools that write YAML use them.
	switch n.Value {
	case ".inf", "+.inf", ".Inf", ".INF", ".nan", ".NaN", ".NAN":
		return &Name{pos, strings.ToLower(strings.TrimLeft(n.Value, "+."))}
	case "-.inf", "-.Inf", "-.INF":
		return &Unary{pos, token.SUB, &Name{pos, "inf"}}
	}
	return r.parser(r.src.scalar(n)).wholeExpr()
}

func (r *reader) exprs(n *yaml.Node, want string) []Expr {
	var list []Expr
	for _, item := range r.items(n, want) {
		list = append(list, r.expr(item))
	}
	return list
}

// integer reads a literal from low to high; it returns low after an error.
func (r *reader) integer(n *yaml.Node, key string, low, high int) int {
	switch x := r.expr(n).(type) {
	case *Bad:
		return low
	case *Number:
		if x.Value.Kind() != constant.Int {
			break
		}
		if v, exact := constant.Int64Val(x.Value); exact && int64(low) <= v && v <= int64(high) {
			return int(v)
		}
	}
	r.errorAt(n, "%s must be an integer from %d to %d, not %s", key, low, high, excerpt(n.Value))
	return low
}
