package gopkg

import (
	"go/ast"
	"go/build"
	"go/build/constraint"
	"go/token"
	"slices"
	"strings"
)

// A claim is how much a file says about its folder's package. The strongest names the package.
type claim int

const (
	noClaim claim = iota
	// taggedClaim is that of a file which only a build tag or a rare platform brings in.
	taggedClaim
	replacedClaim
	testClaim
	// From here on, the generated code would not build in another package.
	generatedClaim
	somePlatformsClaim
	allPlatformsClaim
)

// platforms stands in for the host, so that the package does not depend on where kiln runs.
var platforms = []struct{ os, arch string }{{"linux", "amd64"}, {"linux", "arm64"}, {"darwin", "arm64"}, {"windows", "amd64"}}

func (f goFile) claim(dir string) claim {
	switch built := f.platformsBuilt(dir); {
	case built == 0 && (ignored(f.File) || !slices.ContainsFunc(f.Decls, isNotImport)):
		// A tools.go has nothing but imports.
		return noClaim
	case built == 0:
		return taggedClaim
	case f.replaced:
		return replacedClaim
	case f.isTest():
		return testClaim
	case ast.IsGenerated(f.File):
		return generatedClaim
	case built < len(platforms):
		return somePlatformsClaim
	}
	return allPlatformsClaim
}

// platformsBuilt counts the platforms on which the go command builds f when it is given no tags.
func (f goFile) platformsBuilt(dir string) (count int) {
	for _, p := range platforms {
		context := build.Context{GOOS: p.os, GOARCH: p.arch, Compiler: "gc", CgoEnabled: true, ReleaseTags: build.Default.ReleaseTags}
		// A file whose constraint is malformed is in no build.
		if built, _ := context.MatchFile(dir, f.base); built {
			count++
		}
	}
	return count
}

func (f goFile) isTest() bool { return strings.HasSuffix(f.base, "_test.go") }

// packageName returns the name of the package that f is in, or that it tests.
func (f goFile) packageName() string {
	if f.isTest() {
		return strings.TrimSuffix(f.Name.Name, "_test")
	}
	return f.Name.Name
}

func isNotImport(decl ast.Decl) bool {
	general, ok := decl.(*ast.GenDecl)
	return !ok || general.Tok != token.IMPORT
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
