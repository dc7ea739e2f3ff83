package syntax

import (
	"path"
	"strings"

	"go.yaml.in/yaml/v4"
)

const wantImport = "a standard name or a path"

// imports reads a list of standard names and paths, or a mapping from names to those. The list may hold such mappings.
func (r *reader) imports(n *yaml.Node) (all []Import) {
	if n == nil || isEmpty(n) {
		return nil
	}
	if n.Kind == yaml.MappingNode {
		return r.namedImports(n)
	}
	for _, item := range r.items(n, "a list of imports, such as [nn, lib/filters.yml]") {
		if item.Kind == yaml.MappingNode {
			all = append(all, r.namedImports(item)...)
			continue
		}
		if !r.is(item, yaml.ScalarNode, wantImport) {
			continue
		}
		stem := strings.TrimSuffix(path.Base(item.Value), path.Ext(item.Value))
		if !isWord(stem) || IsReserved(stem) {
			r.errorAt(item, "%s is not a valid name for an import: give it one, as in imports: {name: %s}", excerpt(stem), excerpt(item.Value))
			continue
		}
		all = append(all, Import{Name{r.src.pos(item), stem}, item.Value})
	}
	return all
}

func (r *reader) namedImports(n *yaml.Node) []Import {
	return named(r, r.entries(n, "imports"), func(name Name, n *yaml.Node) Import {
		r.is(n, yaml.ScalarNode, wantImport)
		return Import{name, n.Value}
	})
}

// IsStandard reports whether the import is a bare name, which means the standard library's.
func (i Import) IsStandard() bool { return isWord(i.Path) }
