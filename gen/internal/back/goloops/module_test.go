package goloops_test

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/back/gocode"
	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/files/gopkg"
	"github.com/kiln/kiln/gen/internal/ir"
)

const kilnPath = "github.com/kiln/kiln"

// A module is one program with the generated Go of many specs, so that they share a build.
type module struct {
	dir   string
	pkg   *gopkg.Package
	plans []string
	jobs  []job
	// long says that the jobs are too much work for the race detector.
	long bool
}

// A job and a result are as in testdata/runner, and a job also has its test.
type job struct {
	Plan     int
	Programs []string
	Inputs   tensor.Inputs

	name  string
	judge func(*testing.T, tensor.Outputs, error)
}

type result struct {
	Outputs tensor.Outputs
	Err     string
	Allocs  uint64
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func newModule(t *testing.T) *module {
	m := &module{dir: t.TempDir(), pkg: must(gopkg.New("main"))(t)}
	if *keep != "" {
		m.dir = *keep
	}
	root := must(filepath.Abs("../../../.."))(t)
	// Under this path the module may import gen/internal.
	mod := strings.Replace(string(must(os.ReadFile(filepath.Join(root, "go.mod")))(t)), kilnPath, kilnPath+"/gen/runner", 1)
	m.write(t, "go.mod", fmt.Appendf(nil, "%s\nrequire %s v0.0.0\nreplace %[2]s => %q\n", mod, kilnPath, root))
	m.write(t, "go.sum", must(os.ReadFile(filepath.Join(root, "go.sum")))(t))
	m.write(t, "main.go", must(os.ReadFile("testdata/runner/main.go"))(t))
	return m
}

func (m *module) write(t *testing.T, name string, data []byte) {
	t.Helper()
	must(0, os.WriteFile(filepath.Join(m.dir, name), data, 0o666))(t)
}

// generate adds a spec's Go, and returns the number of its plan.
func (m *module) generate(t *testing.T, spec *ir.Spec, options compile.Options) int {
	stem := fmt.Sprint("case", len(m.plans), "x")
	spec.File, options.Loops = stem+".yaml", true
	compiled := must(compile.Spec(spec, options))(t)
	for p := compiled.Plan; p != nil; p = p.Distributed {
		for i := range p.Kernels {
			p.Kernels[i].Variants = nil
		}
	}
	unit := gocode.Unit{Spec: spec, Plan: compiled.Plan, Loops: compiled.Loops}
	m.write(t, stem+"_kiln.go", must(unit.Source(m.pkg))(t))
	m.plans = append(m.plans, stem+"Plan")
	return len(m.plans) - 1
}

func (m *module) command(t *testing.T, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir = m.dir
	return cmd
}

// run builds the module, judges every job, and has the linters read it.
func (m *module) run(t *testing.T) {
	m.write(t, "plans.go", fmt.Appendf(nil, "package main\nimport %q\nvar plans = []func() *plan.Plan{%s}\n", kilnPath+"/runtime/plan", strings.Join(m.plans, ", ")))
	if output, err := m.command(t, "go", "build", fmt.Sprint("-race=", !m.long), "-o", "runner.exe").CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, output)
	}
	var jobs, log bytes.Buffer
	must(0, gob.NewEncoder(&jobs).Encode(m.jobs))(t)
	runner := m.command(t, filepath.Join(m.dir, "runner.exe"))
	runner.Stdin, runner.Stderr, runner.Env = &jobs, &log, append(os.Environ(), "GOMAXPROCS=4", "GORACE=halt_on_error=1")
	output, err := runner.Output()
	if err != nil {
		var failed int
		last := log.String()[max(strings.LastIndex(log.String(), "job "), 0):]
		fmt.Sscanf(last, "job %d", &failed)
		t.Fatalf("%s: %v\n%s", m.jobs[failed].name, err, last)
	}
	var results []result
	must(0, gob.NewDecoder(bytes.NewReader(output)).Decode(&results))(t)
	for i, j := range m.jobs {
		t.Run(j.name, func(t *testing.T) {
			var err error
			if results[i].Err != "" {
				err = errors.New(results[i].Err)
			}
			if j.judge(t, results[i].Outputs, err); results[i].Allocs > 0 {
				t.Errorf("a warm run makes %v allocations", results[i].Allocs)
			}
			if t.Failed() {
				t.Logf("the Go is %s", m.plans[j.Plan])
			}
		})
	}
	m.lint(t, "go", "vet", "-race")
	m.lint(t, "staticcheck")
}

func (m *module) lint(t *testing.T, tool string, args ...string) {
	t.Run("lint/"+tool, func(t *testing.T) {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skip(err)
		}
		if output, err := m.command(t, tool, append(args, ".")...).CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, output)
		}
	})
}
