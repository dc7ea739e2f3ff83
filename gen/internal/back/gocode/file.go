// Package gocode writes the Go file of a compiled spec: a typed API, the plan as a literal, and the Go loops.
package gocode

import (
	"bytes"
	"cmp"
	"fmt"
	"go/doc"
	"go/format"
	"go/scanner"
	"go/token"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/dave/jennifer/jen"

	"github.com/kiln/kiln/gen/internal/back/goloops"
	"github.com/kiln/kiln/gen/internal/files/gopkg"
	"github.com/kiln/kiln/gen/internal/files/output"
	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

const (
	runtimePath = "github.com/kiln/kiln/runtime/"
	computePath = runtimePath + "compute"
	halfPath    = runtimePath + "half"
	loopsPath   = runtimePath + "loops"
	planPath    = runtimePath + "plan"
	shapePath   = runtimePath + "shape"
	testPath    = runtimePath + "computetest"
)

// imports has every package that generated code may use.
var imports = []string{
	"context", "embed", "fmt", "math", "math/bits", "sync", "sync/atomic", "testing", "unsafe",
	computePath, halfPath, planPath, shapePath, testPath, loopsPath,
}

// A Unit is a compiled spec. Its variants name their shaders by paths within the package's folder.
type Unit struct {
	Spec *ir.Spec
	// Stem, if set, replaces that of the spec's file. Set has what was replaced in the spec, for the type's comment.
	Stem  string
	Set   map[string]string
	Plan  *plan.Plan
	Loops []goloops.Func
}

// A file is a Go file that is being written.
type file struct {
	*jen.File
	Unit
	pkg      *gopkg.Package
	typeName string
	names    scope // at package level
	errs     diag.List
}

// Source returns the Go file and adds its declarations to pkg. A clash with those already there is a diag.List.
func (u Unit) Source(pkg *gopkg.Package) ([]byte, error) {
	f := u.newFile(pkg)
	// The names that the language promises are taken before those that can give way.
	for _, suffix := range []string{"", "Dims", "Params"} {
		f.names[f.typeName+suffix] = true
	}
	for _, s := range u.Spec.Shapes {
		f.names[f.shapeName(s)] = true
	}
	f.fixedDims()
	f.api()
	for _, s := range u.Spec.Shapes {
		f.shape(s)
	}
	f.planAndLoops()
	return f.render()
}

func (u Unit) newFile(pkg *gopkg.Package) *file {
	f := &file{File: jen.NewFile(pkg.Name), Unit: u, pkg: pkg, typeName: TypeName(cmp.Or(u.Stem, Stem(u.Spec.File))), names: scope{}}
	f.NoFormat = true
	f.HeaderComment(output.Header(u.Spec.File))
	for _, importPath := range imports {
		// An import may not share its name with a declaration in any file of the package.
		name := path.Base(importPath)
		f.ImportName(importPath, name)
		for f.isDeclared(name) {
			name += "pkg"
			f.ImportAlias(importPath, name)
		}
	}
	return f
}

func (f *file) isDeclared(name string) bool {
	_, ok := f.pkg.Declared[name]
	return ok
}

func (f *file) specName() string { return output.SpecName(f.Spec.File) }

// variantName is specName with what was set, which tells apart the types that one spec gives.
func (f *file) variantName() string {
	if len(f.Set) == 0 {
		return f.specName()
	}
	var settings []string
	for _, name := range slices.Sorted(maps.Keys(f.Set)) {
		settings = append(settings, name+"="+f.Set[name])
	}
	return f.specName() + " with " + strings.Join(settings, ", ")
}

// whole is the position of faults that come from the file's name.
func (f *file) whole() ir.Pos { return ir.Pos{Filename: f.Spec.File, Line: 1, Column: 1} }

// declare claims a package-level name, or a method or field as "Type.Name", for something at pos in the spec.
func (f *file) declare(name string, pos ir.Pos) string {
	if other, taken := f.pkg.Declared[name]; taken {
		f.errs.Addf(pos, "the generated %s clashes with the one declared at %s; rename one of them or the spec's file, or give another -stem", name, other)
	}
	f.pkg.Declared[name] = pos
	return name
}

// declareFresh is declare for a name that may be numbered to keep it apart from others of this file.
func (f *file) declareFresh(name string, pos ir.Pos) string {
	return f.declare(f.names.fresh(name), pos)
}

// member claims a field or method of a type. Of a type that itself clashes, one report is enough.
func (f *file) member(typeName, name string, pos ir.Pos) string {
	if len(f.errs) == 0 {
		f.declare(typeName+"."+name, pos)
	}
	return name
}

// comment returns one line of comment, whatever text from the spec the arguments hold.
func comment(format string, args ...any) *jen.Statement {
	return jen.Comment(strings.TrimRight("// "+printable(fmt.Sprintf(format, args...)), " "))
}

// doc starts a declaration with a line of comment.
func (f *file) doc(format string, args ...any) {
	f.Line()
	f.Add(comment(format, args...))
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return ' '
		}
		return r
	}, text)
}

func (f *file) render() ([]byte, error) {
	var raw bytes.Buffer
	if err := f.Render(&raw); err != nil {
		return nil, err
	}
	f.checkPredeclared(raw.Bytes())
	if err := f.errs.Err(); err != nil {
		return nil, err
	}
	source, err := format.Source(groupImports(raw.Bytes()))
	if err != nil {
		return nil, fmt.Errorf("%s: kiln wrote invalid Go, which is a bug in kiln: %w", f.Spec.File, err)
	}
	return source, nil
}

// checkPredeclared refuses a package that hides a name such as min, if the generated code needs Go's own.
func (f *file) checkPredeclared(source []byte) {
	hidden := map[string]token.Position{}
	for name, pos := range f.pkg.Declared {
		if doc.IsPredeclared(name) {
			hidden[name] = pos
		}
	}
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(source)), source, nil, 0)
	for len(hidden) > 0 {
		_, tok, name := s.Scan()
		if pos, ok := hidden[name]; ok && tok == token.IDENT {
			f.errs.Addf(f.whole(), "the generated code needs Go's own %s, which clashes with the one declared at %s; rename that", name, pos)
			delete(hidden, name)
		} else if tok == token.EOF {
			return
		}
	}
}

// groupImports puts the standard library before kiln's runtime, which jennifer does not.
func groupImports(source []byte) []byte {
	head, rest, _ := bytes.Cut(source, []byte("\nimport (\n"))
	block, tail, found := bytes.Cut(rest, []byte(")"))
	if !found {
		return source
	}
	var standard, runtime []byte
	for line := range bytes.Lines(block) {
		if bytes.Contains(line, []byte(runtimePath)) {
			runtime = append(runtime, line...)
		} else {
			standard = append(standard, line...)
		}
	}
	return slices.Concat(head, []byte("\nimport (\n"), standard, []byte("\n"), runtime, []byte(")"), tail)
}

// lines returns a composite literal's braces with one element a line.
func lines(elements ...jen.Code) *jen.Statement {
	return jen.Custom(jen.Options{Open: "{", Close: "}", Separator: ",", Multi: true}, elements...)
}
