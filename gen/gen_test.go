package gen

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/mod/module"

	"github.com/kiln/kiln/gen/internal/back/spirv"
	"github.com/kiln/kiln/gen/internal/files/output"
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

// The first release kept debug names, and stamped a module with its GLSL alone.
func TestModuleOfOtherFlagsIsReplaced(t *testing.T) {
	const glsl, path = "#version 450\nvoid main() {}\n", "k.spv"
	code, err := spirv.Compile(t.Context(), glsl)
	if err != nil {
		t.Fatal(err)
	}
	old, err := output.Stamp(code, glsl)
	if err != nil {
		t.Fatal(err)
	}
	dir, out := t.TempDir(), &Output{Files: map[string][]byte{}}
	if err := os.WriteFile(filepath.Join(dir, path), old, 0o666); err != nil {
		t.Fatal(err)
	}
	if err := addSPIRV(t.Context(), keepSPIRV([]shader{{out: out, path: path, glsl: glsl}}, dir)); err != nil {
		t.Fatal(err)
	}
	if changes, err := output.Compare(dir, "a", out.Files); err != nil || len(changes) != 1 || changes[0].State != output.Changed {
		t.Errorf("got %v, %v; want the module to change", changes, err)
	}
}

func TestImportsComeFromReadFileOrElseTheFileSystem(t *testing.T) {
	const library = "consts: {step: 3}"
	dir := t.TempDir()
	specs := []Spec{{filepath.Join(dir, "a.yaml"), []byte("imports: [lib.yml]\nbuffers: {y: {type: i32, role: state}}\nrules: {add: y += lib.step}")}}
	held, err := Generate(t.Context(), specs, Options{Package: "p", ReadFile: func(path string) ([]byte, error) {
		if want := filepath.Join(dir, "lib.yml"); path != want {
			t.Errorf("read %s, want %s", path, want)
		}
		return []byte(library), nil
	}})
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "lib.yml"), []byte(library), 0o666); err != nil {
		t.Fatal(err)
	}
	if read, err := Generate(t.Context(), specs, Options{Package: "p"}); err != nil || !reflect.DeepEqual(read, held) {
		t.Errorf("the output differs, with the error %v", err)
	}
}
