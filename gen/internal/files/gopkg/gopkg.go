// Package gopkg finds the name and the declarations of the Go package that is generated into.
//
// It only parses. The package may not compile or be in a module yet, a file for any
// platform can clash with generated code, and starting the go command would take longer than all the rest.
package gopkg

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Package is the Go files of a folder.
type Package struct {
	Name string
	// Declared has the package-level names, and methods as "Type.Method".
	Declared map[string]token.Position
}

// CheckName refuses what cannot name a package.
func CheckName(name string) error {
	if !token.IsIdentifier(name) || name == "_" {
		return fmt.Errorf("%q is not a Go package name", name)
	}
	return nil
}

// New returns a package with no declarations.
func New(name string) (*Package, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	return &Package{name, map[string]token.Position{}}, nil
}

// Load reads the package in dir, which need not exist, without the files that are about to be replaced.
// If name is empty, the package is named by its files, else by its folder. A module's root is main.
func Load(dir, name string, replaced ...string) (*Package, error) {
	fset := token.NewFileSet()
	files, err := parseDir(fset, dir, replaced)
	if err != nil {
		return nil, err
	}
	own, strongest := "", noClaim
	for _, f := range files {
		// Beside another package, a main is a program that is run by its file's name.
		if c := f.claim(dir); c > strongest || c == strongest && c != noClaim && (own == "main" || f.packageName() == name) {
			own, strongest = f.packageName(), c
		}
	}
	p, err := New(cmp.Or(name, own, folderName(dir)))
	if err != nil {
		return nil, err
	}
	if strongest >= generatedClaim && own != p.Name {
		return nil, fmt.Errorf("the Go files in %s are package %s, not %s", dir, own, p.Name)
	}
	for _, f := range files {
		if !f.replaced && !ignored(f.File) && f.Name.Name == p.Name {
			p.add(fset, f.File)
		}
	}
	return p, nil
}

// GenerateLines returns the words of each go:generate line in the files of dir.
func GenerateLines(dir string) (lines [][]string, err error) {
	files, err := parseDir(token.NewFileSet(), dir, nil)
	for _, f := range files {
		for _, group := range f.Comments {
			for _, comment := range group.List {
				if line, ok := ast.ParseDirective(comment.Pos(), comment.Text); ok && line.Tool == "go" && line.Name == "generate" {
					// go generate reports a line that it cannot split.
					args, _ := line.ParseArgs()
					words := make([]string, len(args))
					for i, arg := range args {
						words[i] = arg.Arg
					}
					lines = append(lines, words)
				}
			}
		}
	}
	return lines, err
}

// A goFile is a file whose package clause could be parsed.
type goFile struct {
	*ast.File
	base     string
	replaced bool
}

func parseDir(fset *token.FileSet, dir string, replaced []string) (files []goFile, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		base := entry.Name()
		if entry.IsDir() || !strings.HasSuffix(base, ".go") || base[0] == '.' || base[0] == '_' {
			continue
		}
		f, mode := goFile{base: base, replaced: slices.Contains(replaced, base)}, parser.ParseComments|parser.SkipObjectResolution
		if f.replaced {
			mode |= parser.PackageClauseOnly
		}
		// A file with errors still gives the declarations that could be parsed.
		f.File, _ = parser.ParseFile(fset, filepath.Join(dir, base), nil, mode)
		if f.File != nil && CheckName(f.Name.Name) == nil {
			files = append(files, f)
		}
	}
	return files, nil
}

func folderName(dir string) string {
	absolute, err := filepath.Abs(dir)
	name := strings.ToLower(strings.NewReplacer("-", "", ".", "").Replace(filepath.Base(absolute)))
	if _, notRoot := os.Stat(filepath.Join(dir, "go.mod")); err != nil || notRoot == nil || CheckName(name) != nil {
		return "main"
	}
	return name
}

func (p *Package) add(fset *token.FileSet, file *ast.File) {
	declare := func(prefix string, names ...*ast.Ident) {
		for _, name := range names {
			p.Declared[prefix+name.Name] = fset.Position(name.Pos())
		}
	}
	for _, decl := range file.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			declare(receiver(decl), decl.Name)
		case *ast.GenDecl:
			for _, spec := range decl.Specs {
				switch spec := spec.(type) {
				case *ast.TypeSpec:
					declare("", spec.Name)
				case *ast.ValueSpec:
					declare("", spec.Names...)
				}
			}
		}
	}
}

// receiver returns "Type." for a method, and "" for a function.
func receiver(decl *ast.FuncDecl) string {
	if decl.Recv == nil {
		return ""
	}
	for _, field := range decl.Recv.List {
		for node := range ast.Preorder(field.Type) {
			if name, ok := node.(*ast.Ident); ok {
				return name.Name + "."
			}
		}
	}
	return "."
}
