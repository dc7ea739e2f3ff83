package gen

import (
	"go/ast"
	"go/parser"
	"go/token"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/mod/module"
)

// The two programs' names differ only in case, and their shaders must not.
const twins = `
buffers:
  y: {type: i32, role: state}
rules:
  add: y += 1
  sub: y -= 1
programs:
  aux: [add]
  aUX: [sub]
`

func generate(t *testing.T, path, source string) Output {
	t.Helper()
	outputs, err := Generate(t.Context(), []Spec{{path, []byte(source)}}, Options{Package: "p", Test: true})
	if err != nil {
		t.Fatal(err)
	}
	return outputs[0]
}

func TestFileNamesStayText(t *testing.T) {
	out := generate(t, "a\nvar Injected int\r\ufeff\xff `\".yaml", twins)
	seen := map[string]bool{}
	for name, data := range out.Files {
		if err := module.CheckFilePath(name); err != nil || seen[strings.ToLower(name)] {
			t.Errorf("%q is not a portable name: %v", name, err)
		}
		seen[strings.ToLower(name)] = true
		if !strings.HasSuffix(name, ".go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, data, parser.ParseComments)
		if err != nil || !ast.IsGenerated(file) {
			t.Errorf("%s is not generated Go: %v\n%.200s", name, err, data)
		}
	}
}

func TestOutputIgnoresPlaceAndEncoding(t *testing.T) {
	if !reflect.DeepEqual(generate(t, "twins.yaml", twins), generate(t, "/some/where/twins.yaml", "\ufeff\r\n"+strings.ReplaceAll(twins, "\n", "\r\n"))) {
		t.Error("the outputs differ")
	}
}
