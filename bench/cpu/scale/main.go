// Command scale generates the workloads into the current folder, at sizes that suit a CPU.
package main

import (
	"context"
	"log"
	"os"
	"path/filepath"
	"regexp"

	"github.com/kiln/kiln/gen"
)

const plane, line = "Rows: 1024, Cols: 4096", "N: 4194304"

// dims has the dims that replace those of each spec, if any do.
var dims = map[string]string{
	"gelu": plane, "softmax": plane, "layernorm": plane, "colsum": plane, "stats": line, "histogram": line, "rules14": line,
	"transpose": "N: 2048", "heat": "H: 1024, W: 1024", "matmul": "M: 512, N: 512, K: 512", "cg": "", "decode": "",
}

func main() {
	log.SetFlags(0)
	if err := generate(); err != nil {
		log.Fatal(err)
	}
}

func generate() error {
	var specs []gen.Spec
	for name, scaled := range dims {
		path := "../../spec/" + name + ".yaml"
		source, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if scaled != "" {
			source = regexp.MustCompile(`(?m)^dims: .*`).ReplaceAll(source, []byte("dims: {"+scaled+"}"))
		}
		specs = append(specs, gen.Spec{Path: path, Source: source})
	}
	outputs, err := gen.Generate(context.Background(), specs, gen.Options{Package: "main"})
	if err != nil {
		return err
	}
	for _, output := range outputs {
		for path, data := range output.Files {
			if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
				return err
			}
			if err := os.WriteFile(path, data, 0o666); err != nil {
				return err
			}
		}
	}
	return nil
}
