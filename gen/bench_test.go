package gen

import (
	"os"
	"path/filepath"
	"testing"
)

// BenchmarkGenerate generates each benchmark workload from nothing, glslang included.
func BenchmarkGenerate(b *testing.B) {
	paths, _ := filepath.Glob("../../shared/bench/specs/*.yaml")
	if len(paths) == 0 {
		b.Skip("../shared/bench/specs is absent")
	}
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			b.Fatal(err)
		}
		b.Run(filepath.Base(path), func(b *testing.B) {
			for b.Loop() {
				if _, err := Generate(b.Context(), []Spec{{path, source}}, Options{Package: "p"}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
