package compile_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/data/datafile"
	"github.com/kiln/kiln/gen/internal/front/check"
	"github.com/kiln/kiln/gen/internal/report/explain"
	"github.com/kiln/kiln/gen/internal/testing/hazard"
	"github.com/kiln/kiln/runtime/plan"
)

var update = flag.Bool("update", false, "rewrite the outlines in testdata")

// build compiles a spec and holds its plan to package hazard.
func build(t *testing.T, source string, options compile.Options) (*compile.Result, error) {
	t.Helper()
	spec, err := check.Load("test.yaml", []byte(source))
	if err != nil {
		t.Fatal(err)
	}
	result, err := compile.Spec(spec, options)
	if err != nil {
		return nil, err
	}
	env := &plan.Env{SubgroupSize: 32, MaxInvocations: 1024, MaxShared: 48 << 10}
	for range result.Plan.Dims {
		env.Dims = append(env.Dims, 1000)
	}
	return result, hazard.Check(result.Plan, env)
}

func mustBuild(t *testing.T, source string, options compile.Options) *compile.Result {
	t.Helper()
	result, err := build(t, source, options)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func report(t *testing.T, result *compile.Result) *explain.Report {
	t.Helper()
	r, err := explain.At(result, datafile.NewLoader(result.Single.Spec.Source), explain.SampleRanks)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// outline describes a spec's one program, as YAML comments.
func outline(t *testing.T, result *compile.Result) string {
	var text strings.Builder
	var write func(steps []explain.Step, indent string)
	write = func(steps []explain.Step, indent string) {
		for _, s := range steps {
			line := s.Kind + " " + s.Name
			if s.Kind == "kernel" {
				line = strings.TrimSpace(s.Schedule + " -> " + strings.Join(s.Writes, ", "))
			}
			if s.Reason != "" {
				line += " (" + s.Reason + ")"
			}
			fmt.Fprintf(&text, "# %s%s\n", indent, line)
			write(s.Body, indent+"  ")
		}
	}
	p := report(t, result).Programs[result.Plan.Programs[0].Name]
	fmt.Fprintf(&text, "# dispatches: %d, arena: %d\n", p.Dispatches, p.ArenaBytes)
	write(p.Steps, "  ")
	return text.String()
}

func workload(t *testing.T, name string) string {
	source, err := os.ReadFile(filepath.Join("..", "..", "..", "spec", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(source)
}

// Each file of an archive is a spec that starts with its outline. One without a spec stands for the workload of its name.
func TestOutlines(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join("testdata", "*.txtar"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("found %v: %v", paths, err)
	}
	for _, path := range paths {
		archive, err := txtar.ParseFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for i, file := range archive.Files {
			t.Run(file.Name, func(t *testing.T) {
				own := string(file.Data)
				for strings.HasPrefix(own, "#") {
					_, own, _ = strings.Cut(own, "\n")
				}
				source := own
				if own == "" {
					source = workload(t, file.Name)
				}
				got, want := outline(t, mustBuild(t, source, compile.Options{})), strings.TrimSuffix(string(file.Data), own)
				if archive.Files[i].Data = []byte(got + own); got != want && !*update {
					t.Errorf("got\n%swant\n%sIf that is no worse, run with -update.", got, want)
				}
			})
		}
		if *update {
			if err := os.WriteFile(path, txtar.Format(archive), 0o666); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestCompilingAgainGivesTheSame(t *testing.T) {
	for _, name := range []string{"cg.yaml", "rules14.yaml", "decode.yaml", "stats.yaml"} {
		first := mustBuild(t, workload(t, name), compile.Options{})
		for range 3 {
			again := mustBuild(t, workload(t, name), compile.Options{})
			if !reflect.DeepEqual(again.Plan, first.Plan) || !reflect.DeepEqual(again.Shaders, first.Shaders) || !reflect.DeepEqual(report(t, again).Programs, report(t, first).Programs) {
				t.Errorf("%s compiles differently the second time", name)
			}
		}
	}
}

const columnSoftmax = `
dims: {R: dynamic, C: dynamic}
buffers:
  x: {type: f32, shape: [R, C], role: in}
  y: {type: f32, shape: [R, C], role: out}
rules:
  shift: e[i, j] = exp(x[i, j] - max(x[k, j] for k))
  normalize: y[i, j] = e[i, j] / sum(e[k, j] for k)
  center: y -= mean(y)
`

// usual returns the arrangement of the first program where its rows are not few and long.
func usual(result *compile.Result) compile.Arrangement {
	return result.Single.Program(0, &plan.Env{Dims: make([]int64, len(result.Plan.Dims))})
}

func TestAPromiseTradesSpeedForDispatches(t *testing.T) {
	dispatches := func(program string) int {
		return len(usual(mustBuild(t, columnSoftmax+"programs: {run: "+program+"}", compile.Options{})).Dispatches())
	}
	if free, promised := dispatches("[shift, normalize]"), dispatches("{steps: [shift, normalize], dispatches: 1}"); free == 1 || promised != 1 {
		t.Errorf("got %d dispatches without the promise and %d with it", free, promised)
	}
}

func TestABrokenPromiseNamesItsCause(t *testing.T) {
	source := columnSoftmax + "programs: {run: {steps: [shift, normalize, center], dispatches: 1}}"
	if _, err := build(t, source, compile.Options{}); err == nil || !strings.Contains(err.Error(), "rule center needs the reduction for y") {
		t.Errorf("got %v", err)
	}
	mustBuild(t, source, compile.Options{NoFuse: true})
}
