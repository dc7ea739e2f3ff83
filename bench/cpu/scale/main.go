// Command scale generates the workloads into the current folder, at sizes that suit a CPU.
package main

import (
	"context"
	"log"
	"os"
	"path/filepath"

	"github.com/kiln/kiln/gen"
)

type sizes = map[string]string

var plane, line = sizes{"Rows": "1024", "Cols": "4096"}, sizes{"N": "4194304"}

// Each variant is a spec, and the dims that replace its own. The key is the stem of its output.
var variants = map[string]struct {
	spec string
	dims sizes
}{
	"gelu":      {"spec/gelu.yaml", plane},
	"softmax":   {"spec/softmax.yaml", plane},
	"layernorm": {"spec/layernorm.yaml", plane},
	"colsum":    {"spec/colsum.yaml", plane},
	"stats":     {"spec/stats.yaml", line},
	"histogram": {"spec/histogram.yaml", line},
	"rules14":   {"spec/rules14.yaml", line},
	"transpose": {"spec/transpose.yaml", sizes{"N": "2048"}},
	"heat":      {"spec/heat.yaml", sizes{"H": "1024", "W": "1024"}},
	"matmul":    {"spec/matmul.yaml", sizes{"M": "512", "N": "512", "K": "512"}},
	"cg":        {"spec/cg.yaml", nil},
	"decode":    {"spec/decode.yaml", nil},
	"sort":      {"bench/specs/sort.yaml", line},
	"fft":       {"bench/specs/fft.yaml", sizes{"Rows": "1024"}},
	"fft_long":  {"bench/specs/fft.yaml", sizes{"Rows": "1", "N": "4194304"}},
}

func main() {
	log.SetFlags(0)
	for stem, v := range variants {
		if err := generate(filepath.Join("../..", v.spec), gen.Options{Package: "main", Stem: stem, Set: v.dims}); err != nil {
			log.Fatal(err)
		}
	}
}

func generate(spec string, opts gen.Options) error {
	source, err := os.ReadFile(spec)
	if err != nil {
		return err
	}
	outputs, err := gen.Generate(context.Background(), []gen.Spec{{Path: spec, Source: source}}, opts)
	if err != nil {
		return err
	}
	for path, data := range outputs[0].Files {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(path, data, 0o666); err != nil {
			return err
		}
	}
	return nil
}
