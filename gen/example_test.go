package gen_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/kiln/kiln/gen"
)

func ExampleGenerate() {
	spec := gen.Spec{Path: "counter.yaml", Source: []byte(`
buffers:
  total: {type: i32, role: state}
rules:
  add: total += 1
`)}
	outputs, err := gen.Generate(context.Background(), []gen.Spec{spec}, gen.Options{Package: "stats"})
	if err != nil {
		log.Fatal(err)
	}
	for line := range strings.Lines(string(outputs[0].Files["counter_kiln.go"])) {
		if strings.HasPrefix(line, "func (m *Counter)") {
			fmt.Println(strings.TrimSuffix(line, " {\n"))
		}
	}
	// Output:
	// func (m *Counter) Run(ctx context.Context) error
	// func (m *Counter) StartRun() error
	// func (m *Counter) Wait(ctx context.Context) error
	// func (m *Counter) Close() error
}
