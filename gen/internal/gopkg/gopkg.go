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
	"go/build/constraint"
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
// If name is empty, the package is named by its files, else by those replaced, else by its folder. A module's root is main.
func Load(dir, name string, replaced ...string) (*Package, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	fset := token.NewFileSet()
	var files []*ast.File
	var own, tested, earlier string
	for _, entry := range entries {
		base := entry.Name()
		if entry.IsDir() || !strings.HasSuffix(base, ".go") || base[0] == '.' || base[0] == '_' {
			continue
		}
		mode := parser.ParseComments | parser.SkipObjectResolution
		if slices.Contains(replaced, base) {
			mode |= parser.PackageClauseOnly
		}
		// A file with errors still gives the declarations that could be parsed.
		file, _ := parser.ParseFile(fset, filepath.Join(dir, base), nil, mode)
		switch {
		case file == nil || CheckName(file.Name.Name) != nil || ignored(file):
			continue
		case slices.Contains(replaced, base):
			earlier = file.Name.Name
			continue
		case strings.HasSuffix(base, "_test.go"):
			tested = strings.TrimSuffix(file.Name.Name, "_test")
		case own == "" || own == "main" || file.Name.Name == name:
			// Beside another package, a main is a program with a build tag of its own.
			own = file.Name.Name
		}
		files = append(files, file)
	}

	p, err := New(cmp.Or(name, own, tested, earlier, folderName(dir)))
	if err != nil {
		return nil, err
	}
	if own != "" && own != p.Name {
		return nil, fmt.Errorf("the Go files in %s are package %s, not %s", dir, own, p.Name)
	}
	for _, file := range files {
		if file.Name.Name == p.Name {
			p.add(fset, file)
		}
	}
	return p, nil
}

// ignored reports whether file has the customary constraint that keeps it out of every build.
func ignored(file *ast.File) bool {
	for _, group := range file.Comments {
		for _, comment := range group.List {
			if comment.Pos() > file.Package {
				return false
			}
			if expr, err := constraint.Parse(comment.Text); err == nil && expr.String() == "ignore" {
				return true
			}
		}
	}
	return false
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
