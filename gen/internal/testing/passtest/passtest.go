// Package passtest lets the tests of the optimiser's passes write a spec as its statements alone.
//
// Each buffer of the table below is declared if the statements name it. Any other name is a temp.
package passtest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/front/check"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/gen/internal/mid/partition"
	"github.com/kiln/kiln/gen/internal/mid/rewrite"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

var buffers = map[string]string{
	"x":     "{type: f32, shape: [N], role: in}",
	"key":   "{type: i32, shape: [N], role: in}",
	"a":     "{type: f32, shape: [N, M], role: in}",
	"b":     "{type: f32, shape: [M, N], role: in}",
	"A":     "{type: f32, shape: [N, N], role: in, format: csr}",
	"y":     "{type: f32, shape: [N], role: out}",
	"z":     "{type: f32, shape: [M], role: out}",
	"c":     "{type: f32, shape: [N, M], role: out}",
	"total": "{type: f32, role: out}",
	"hist":  "{type: i32, shape: [16], role: out}",
	"u":     "{type: f32, shape: [N], role: state, boundary: zero}",
	"v":     "{type: f32, shape: [N], role: state}",
	"board": "{type: f32, shape: [N, M], role: state}",
	"grid":  "{type: f32, shape: [N, M], role: state, boundary: clamp}",
}

// Dynamic is the dims of most tests.
const Dynamic = "{N: dynamic, M: dynamic}"

// Spec checks a spec with the dims N and M, the i32 param n, and one rule, main. Statements are separated by
// semicolons. Each of sections is a further line of YAML.
func Spec(t testing.TB, dims, statements string, sections ...string) *ir.Spec {
	t.Helper()
	var declared []string
	for _, name := range regexp.MustCompile(`\w+`).FindAllString(statements, -1) {
		if line := fmt.Sprintf("  %s: %s\n", name, buffers[name]); buffers[name] != "" && !slices.Contains(declared, line) {
			declared = append(declared, line)
		}
	}
	source := fmt.Sprintf("dims: %s\nparams: {n: i32}\nbuffers:\n%srules:\n  main: |\n    %s\n%s\n",
		dims, strings.Join(declared, ""), strings.ReplaceAll(statements, "; ", "\n    "), strings.Join(sections, "\n"))
	spec, err := check.Load("test.yaml", []byte(source))
	if err != nil {
		t.Fatalf("%v\n%s", err, source)
	}
	return spec
}

// Repeat is the section that runs main in a loop with the given keys.
func Repeat(keys string) string { return "programs: {run: [{" + keys + ", steps: [main]}]}" }

// Versioned runs the neutral passes on a spec's first program.
func Versioned(spec *ir.Spec, strategy flow.Strategy) *flow.Program {
	p := flow.Build(flow.NewSpec(spec), spec.Programs[0], strategy)
	for _, pass := range []func(*flow.Program){
		rewrite.DropChecks, rewrite.FoldRepeats, rewrite.Scans, rewrite.Lift, rewrite.Fours, rewrite.Define, rewrite.Copies, rewrite.Settle,
		rewrite.Seed, flow.DropDead,
	} {
		pass(p)
	}
	return p
}

// Nodes returns those of all a program's blocks.
func Nodes(p *flow.Program) (nodes []*flow.Node) {
	for _, block := range flow.Blocks(p.Items) {
		nodes = append(nodes, block.Nodes...)
	}
	return nodes
}

// Fuse goes on to kernels for Vulkan.
func Fuse(t testing.TB, spec *ir.Spec, strategy flow.Strategy) *fuse.Program {
	t.Helper()
	p, machine := Versioned(spec, strategy), &target.Vulkan().Machine
	partition.Decompose(p, machine)
	scheduler := schedule.NewFusion(p, machine)
	partition.InlineTables(p, machine, scheduler.TilesPairs)
	partition.Slice(p, machine)
	partition.Split(p, machine, scheduler.TilesPairs)
	fused := fuse.New(p, scheduler)
	fuse.Inline(fused)
	partition.Recompute(p, machine)
	if err := fuse.Narrow(fused); err != nil {
		t.Fatal(err)
	}
	fuse.Group(fused)
	fuse.Pack(fused)
	partition.TimeTile(fused, machine)
	if err := fuse.Verify(fused); err != nil {
		t.Fatal(err)
	}
	return fused
}

// Target returns the first dispatch of a spec's first program, ready to schedule and lower.
func Target(t testing.TB, spec *ir.Spec) *lower.Target {
	t.Helper()
	return Targets(t, spec)[0]
}

// Targets is Target for each dispatch.
func Targets(t testing.TB, spec *ir.Spec) (targets []*lower.Target) {
	t.Helper()
	fused := Fuse(t, spec, flow.Strategy{})
	params := &ir.Buffer{Name: "params", Type: plan.U32, Role: plan.Params}
	for _, dispatch := range layout.Assign(fused, true).Dispatches() {
		targets = append(targets, &lower.Target{Spec: fused.Spec, Dispatch: dispatch, Params: params})
	}
	return targets
}

// All returns a block's statements of one type, nested ones included.
func All[S kir.Stmt](block kir.Block) (found []S) {
	block.Each(func(stmt kir.Stmt) {
		if s, ok := stmt.(S); ok {
			found = append(found, s)
		}
	})
	return found
}
