package proptest_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/dave/jennifer/jen"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/proptest"
	"github.com/kiln/kiln/gen/internal/specgen"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/plan"
)

type phases = []func(f *plan.Frame, lo, hi int)

// builtLoops has the Go loops of each case. It is nil until TestGoLoops has built this package again with them.
var builtLoops map[string]phases

func TestGoLoops(t *testing.T) {
	if _, err := os.Stat("loops_test.go"); err != nil {
		t.Skip("building Go loops needs the source of this package")
	}
	cases := map[string]func() (*proptest.Case, error){}
	for _, stem := range fixtures(t) {
		cases[stem] = func() (*proptest.Case, error) { return proptest.Read(testdata, stem) }
	}
	for _, seed := range seeds(*specs) {
		cases[fmt.Sprint("seed", seed)] = func() (*proptest.Case, error) {
			if builtLoops == nil {
				return proptest.Unjudged(specgen.Generate(seed)), nil
			}
			return proptest.FromRandom(t.Context(), specgen.Generate(seed))
		}
	}
	dev, err := compute.OpenNamed("go+poison")
	if err != nil {
		t.Fatal(err)
	}
	defer dev.Close()

	file := jen.NewFile("proptest_test")
	table := jen.Dict{}
	for name, load := range cases {
		c, err := load()
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		result, err := c.Compile(compile.Options{Loops: true})
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		var functions []jen.Code
		for i, phase := range result.Loops {
			if functions = append(functions, jen.Func().Add(phase.Code)); builtLoops != nil {
				phase.Entry.Run = builtLoops[name][i]
			}
		}
		if table[jen.Lit(name)] = jen.Values(functions...); builtLoops != nil {
			if err := c.Run(t.Context(), dev, result.Plan); err != nil {
				t.Errorf("%s: %v\ndims %v, params %v\n%s", name, err, c.Inputs.Dims, c.Inputs.Params, c.Source)
			}
		}
	}
	if builtLoops == nil && !t.Failed() {
		file.Func().Id("init").Params().Block(jen.Id("builtLoops").Op("=").Map(jen.String()).Id("phases").Values(table))
		testAgainWith(t, file)
	}
}

// testAgainWith runs t in a build of this package that also has file.
func testAgainWith(t *testing.T, file *jen.File) {
	dir := t.TempDir()
	source, overlay := filepath.Join(dir, "built_test.go"), filepath.Join(dir, "overlay.json")
	mapping, err := json.Marshal(map[string]map[string]string{"Replace": {"built_test.go": source}})
	if err := errors.Join(err, file.Save(source), os.WriteFile(overlay, mapping, 0o666)); err != nil {
		t.Fatal(err)
	}
	command := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-count=1", "-timeout=0", "-overlay", overlay, "-run", t.Name(), ".",
		fmt.Sprint("-seed=", *firstSeed), fmt.Sprint("-specs=", *specs), fmt.Sprint("-stride=", *stride))
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}
