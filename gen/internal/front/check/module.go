package check

import (
	"errors"
	"go/token"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/front/library"
	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/runtime/plan"
)

// A module is the names of one file: the spec, or one that it imports.
type module struct {
	file *syntax.File
	// stem is the name under which the file was first imported.
	stem     string
	standard bool

	symbols map[string]*symbol
	ordered []*symbol
	shapes  map[string]*namedShape
	types   map[string]plan.Type // 0 for a type with errors
	funcs   map[string]*function
	// calledRules has the rules with arguments.
	calledRules map[string]*function
	imports     map[string]*module // nil for an import with errors
}

func newModule(file *syntax.File) *module {
	return &module{
		file: file, symbols: map[string]*symbol{}, shapes: map[string]*namedShape{}, types: map[string]plan.Type{},
		funcs: map[string]*function{}, calledRules: map[string]*function{}, imports: map[string]*module{},
	}
}

// An origin is the place in the spec that brought in another text: an import, or the value of a -set.
type origin struct {
	pos  token.Pos
	note string
}

// An importer reads the files that a spec imports, each once.
type importer struct {
	*checker
	readFile func(path string) ([]byte, error)
	loaded   map[source]*module
	// chain has the files that are being read, the spec first.
	chain []string
	size  int
}

type source struct {
	path     string
	standard bool
}

func (c *checker) loadImports(readFile func(string) ([]byte, error)) {
	im := &importer{c, readFile, map[source]*module{}, []string{filepath.Clean(c.spec.File)}, c.file.Size}
	im.importsOf(c.root)
}

func (im *importer) importsOf(m *module) {
	for _, decl := range m.file.Imports {
		imported := im.load(m, decl)
		if old, taken := m.imports[decl.Name.Text]; taken && old != imported {
			im.errorf(decl.Name.At, "two imports have the name %s: give one another, as in imports: {other: %s}", decl.Name.Text, decl.Path)
			imported = nil
		}
		m.imports[decl.Name.Text] = imported
		im.partial = im.partial || imported == nil || imported.file.Partial
	}
}

// load returns the module that an import of from names, or nil after an error.
func (im *importer) load(from *module, decl syntax.Import) *module {
	src, pos := source{filepath.Clean(decl.Path), decl.IsStandard()}, decl.Name.At
	if !src.standard && !filepath.IsAbs(src.path) {
		src.path = filepath.Join(filepath.Dir(from.file.Source.Name()), src.path)
	}
	if at := slices.Index(im.chain, src.path); at >= 0 && !src.standard {
		im.errorf(pos, "these imports form a cycle: %s imports %s", strings.Join(im.chain[at:], " imports "), src.path)
		return nil
	}
	if m, ok := im.loaded[src]; ok || im.stopped {
		return m
	}
	im.loaded[src] = nil
	file := im.parse(src, pos)
	if file == nil {
		return nil
	}
	m := newModule(file)
	m.stem, m.standard = decl.Name.Text, src.standard
	im.loaded[src], im.imported = m, append(im.imported, m)
	im.chain = append(im.chain, src.path)
	im.importsOf(m)
	im.chain = im.chain[:len(im.chain)-1]
	return m
}

// parse reads the file that is imported at pos. Its errors are reported at the spec's own import.
func (im *importer) parse(src source, pos token.Pos) *syntax.File {
	text, ok := im.read(src, pos)
	if !ok {
		return nil
	}
	from := origin{pos, "in this imported file"}
	if outer, ok := im.origins[im.files.File(pos)]; ok {
		from.pos = outer.pos
	}
	file, errs := syntax.ParseImport(im.files, src.path, text)
	for _, e := range errs {
		im.errorf(from.pos, "%s%s", e.Msg, diag.Note(e.Pos, from.note))
	}
	if file == nil {
		return nil
	}
	if im.size += file.Size; im.size > syntax.MaxSize {
		im.errorf(pos, "with its imports, the spec is larger than the limit of %d bytes", syntax.MaxSize)
		im.stopped = true
		return nil
	}
	im.origins[file.Source] = from
	return file
}

func (im *importer) read(src source, pos token.Pos) (text []byte, ok bool) {
	switch {
	case src.standard:
		if text, ok = library.Source(src.path); !ok {
			im.errorf(pos, "unknown import %s: the standard library has %s, and a file is named with its extension, as in %[1]s.yml%[3]s",
				src.path, strings.Join(library.Names(), " and "), diag.DidYouMean(src.path, library.Names()))
		}
		return text, ok
	case im.readFile == nil:
		im.errorf(pos, "cannot import %s: this spec was not read from a file, so it may import only the standard library", src.path)
		return nil, false
	case len(im.chain) > syntax.MaxNesting:
		im.errorf(pos, "imports are nested deeper than the limit of %d levels", syntax.MaxNesting)
		return nil, false
	}
	text, err := im.readFile(src.path)
	if err != nil {
		if inPath, ok := errors.AsType[*fs.PathError](err); ok {
			err = inPath.Err
		}
		im.errorf(pos, "cannot import %s: %v", src.path, err)
		return nil, false
	}
	im.spec.Imports = append(im.spec.Imports, src.path)
	return text, true
}

func isQualified(name string) bool { return strings.Contains(name, ".") }

// home returns the module in which to look for a name that m uses, and the name there. It is nil for an unknown import.
func (m *module) home(name string) (*module, string) {
	stem, rest, qualified := strings.Cut(name, ".")
	if !qualified {
		return m, name
	}
	imported := m.imports[stem]
	if imported != nil && imported.hides(rest) {
		rest = ""
	}
	return imported, rest
}

// hides reports whether name is one of the standard library's own helpers.
func (m *module) hides(name string) bool { return m.standard && strings.HasPrefix(name, "_") }

func (m *module) function(name string) *function {
	if home, name := m.home(name); home != nil {
		return home.funcs[name]
	}
	return nil
}

func (m *module) calledRule(name string) *function {
	if home, name := m.home(name); home != nil {
		return home.calledRules[name]
	}
	return nil
}

// exports returns what m declares, as an importer writes it.
func (m *module) exports(stem string) (names []string) {
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(m.funcs)), slices.Sorted(maps.Keys(m.calledRules)), slices.Sorted(maps.Keys(m.symbols))) {
		if !m.hides(name) {
			names = append(names, stem+"."+name)
		}
	}
	return names
}

// unknownImported reports that no import has a thing of the wanted kind under a qualified name.
func (c *checker) unknownImported(name *syntax.Name, want string) value {
	stem, rest, _ := strings.Cut(name.Text, ".")
	m, known := c.imports[stem]
	switch {
	case !known && slices.Contains(library.Names(), stem):
		return c.errorf(name.At, "unknown %s %s: %s is not imported; add imports: [%[3]s]", want, name.Text, stem)
	case !known:
		return c.errorf(name.At, "unknown %s %s: there is no import %s%s", want, name.Text, stem, diag.DidYouMean(stem, slices.Sorted(maps.Keys(c.imports))))
	case m == nil:
		return value{}
	case c.function(name.Text) != nil:
		return c.errorf(name.At, "%s is a func, so call it in an expression, as in y = %[1]s(...)", name.Text)
	case m.symbols[rest] != nil:
		return c.errorf(name.At, "%s is a const, so it cannot be called", name.Text)
	}
	hint := c.functionHint(rest)
	if isBuiltin(rest) {
		hint = "; it is built in, so write " + rest
	}
	if hint == "" {
		names := m.exports(stem)
		c.work, hint = c.work+len(names), diag.Suggest(name.Text, names)
	}
	return c.errorf(name.At, "unknown %s %s: the import %s does not declare %s%s", want, name.Text, stem, rest, hint)
}
