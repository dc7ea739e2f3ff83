package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// snippets returns the blocks of a page that are in the given language.
func snippets(t *testing.T, page, language string) (blocks []string) {
	text, err := os.ReadFile(filepath.Join(repository(t), page))
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```$").FindAllStringSubmatch(string(text), -1) {
		blocks = append(blocks, block[1])
	}
	if len(blocks) == 0 {
		t.Fatalf("%s has no %s", page, language)
	}
	return blocks
}

const apiProgram = `package main

import (
	"context"

	"github.com/kiln/kiln/runtime/compute"
)

func main() {
	ctx, xs, ys := context.Background(), make([]float32, 1024*NormCols), make([]float32, 1024*NormCols)
	%s
	println(a.X.Len() == len(xs), b.X.Len() == len(ys))
}
`

func TestTheAPIPageRuns(t *testing.T) {
	t.Parallel()
	lines := strings.Split(strings.Join(snippets(t, "docs/api.md", "go"), ""), "\n")
	sh := newShell(t)
	sh.expect("go mod init example.com/user && go work init . '"+repository(t)+"'", "...")
	sh.write("main.go", fmt.Sprintf(apiProgram, strings.Join(lines, "\nif err != nil { panic(err) }\n")))
	sh.expect("cp '"+filepath.Join(repository(t), "spec/norm.yaml")+"' . && kiln generate norm.yaml && KILN_DEVICE=go go run .", "true true\n")
}

func TestTheDataPageIsRead(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	sh.write("in.json", snippets(t, "docs/data.md", "json")[0])
	sh.write("page.yaml", `dims: {Rows: dynamic}
params: {eps: f32}
buffers:
  x: {type: f32, shape: [Rows, 3], role: in}
  count: {type: i32, role: in}
  A: {type: f32, shape: [Rows, Rows], role: in, format: csr}
  y: {type: f32, shape: [Rows], role: out}
rules:
  use: y[i] = sum(A[i, j] * x[0, 1] for j) + f32(count) + round(eps * 10)
`)
	sh.expect("kiln run -device reference -in in.json page.yaml", "{\n  \"y\": {\"shape\": [2], \"data\": [18, 15.5]}\n}\n")
}
