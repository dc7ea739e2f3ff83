package partition_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/partition"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/gen/internal/testing/passtest"
)

func split(p *flow.Program, machine *target.Machine) {
	partition.Split(p, machine, schedule.NewFusion(p, machine).TilesPairs)
}

func nodesOf(spec *ir.Spec) (*flow.Program, []*flow.Node) {
	p := passtest.Versioned(spec, flow.Strategy{})
	split(p, &target.Vulkan().Machine)
	return p, passtest.Nodes(p)
}

func TestALongReductionOfUnknownLengthIsSplit(t *testing.T) {
	for statements, want := range map[string]bool{
		"total = sum(x[k] for k in key[0])":                               true,
		"total = f32(argmax(x[k] for k in key[0]))":                       true,
		"total = select(key[0] > 0, sum(x[k] for k in key[0]), 0)":        true,
		"y[i] = x[i] / sum(x[k] for k in range(key[0], key[1])) if i < n": true,
		"z[j] = sum(a[k, j] for k in n) if j > 3":                         true,
		"z[j] = sum(a[k, j] for k in n)":                                  true,
		"z[j] = max(a[k, j] for k in range(key[0], N))":                   true,
		"y[i] = sum(a[i, k] for k in key[0])":                             false,
		"z[j] = sum(a[k, j] for k in key[j & 7])":                         false,
	} {
		_, nodes := nodesOf(passtest.Spec(t, "{N: 1000000, M: 64}", statements))
		if got := slices.ContainsFunc(nodes, func(n *flow.Node) bool { return n.Partial }); got != want {
			t.Errorf("%s: got %q", statements, nodes)
		}
	}
}

func TestNoSplitStoresMoreRowsThanAnOperandHas(t *testing.T) {
	_, nodes := nodesOf(passtest.Spec(t, passtest.Dynamic, "total = sum(abs(x[i] + x[j] - x[k]) for i, j, k)"))
	for _, n := range nodes {
		if shape := n.Out.Shape; len(shape) > 1 && shape[len(shape)-1] == shape[len(shape)-2] {
			t.Errorf("this stores a value for each pair: %s", n)
		}
	}
}

func TestALargeProductIsRelayed(t *testing.T) {
	for _, test := range []struct {
		dims     string
		promised bool
		stored   int
	}{
		{"{N: 2000, M: 1024}", false, 0},
		{"{N: 2000, M: 1025}", false, 1},
		{"{N: 2000, M: 4096}", false, 3},
		{"{N: 2000, M: 4096}", true, 0},
		{"{N: 2000, M: 4097}", false, 0},
		{"{N: 1000, M: 2000}", false, 0},
		{"{N: 10000, M: 2000}", false, 0},
		{"{N: dynamic, M: 2000}", false, 0},
	} {
		spec := passtest.Spec(t, test.dims, "gram[i, j] = sum(a[i, k] * a[j, k] for k); y[i] = gram[i, 0]")
		spec.Programs[0].Promised = test.promised
		_, nodes := nodesOf(spec)
		stored := slices.DeleteFunc(slices.Clone(nodes), func(n *flow.Node) bool { return !n.Partial || len(n.Axes) != 2 })
		if len(stored) != test.stored {
			t.Errorf("%+v: got %q", test, nodes)
		}
	}
}

func TestTheGoLoopsHaveTheirOwnSplits(t *testing.T) {
	neutral := passtest.Versioned(passtest.Spec(t, "{N: 2000, M: 4096}", "gram[i, j] = sum(a[i, k] * a[j, k] for k); y[i] = gram[i, 0]"), flow.Strategy{})
	before, gpu, cpu := neutral.String(), neutral.Clone(), neutral.Clone()
	split(gpu, &target.Vulkan().Machine)
	split(cpu, target.CPU())
	if neutral.String() != before || cpu.String() != before || len(passtest.Nodes(gpu)) != len(passtest.Nodes(cpu))+3 {
		t.Errorf("from\n%s\nVulkan has\n%s\nand the Go loops have\n%s", neutral, gpu, cpu)
	}
}

func TestFewResultsAreSplit(t *testing.T) {
	for statements, want := range map[string][]string{
		"total = sum(x)":          {"total total.parts += x[i] for i in N", "total = sum(total.parts[k]"},
		"y = x * sum(x) + sum(x)": {"total y.parts", "y.sum = ", "y[i] = (x[i] * y.sum) + y.sum"},
		"hist[0] = argmax(x)":     {"hist[i] = 0", "total hist.parts argmax= (x[i], i)", "argmax((hist.parts[k], hist.parts[k]) for k in parts).1", "hist[i] = select("},
	} {
		_, nodes := nodesOf(passtest.Spec(t, passtest.Dynamic, statements))
		if !slices.EqualFunc(nodes, want, func(n *flow.Node, part string) bool { return strings.Contains(n.String(), part) }) {
			t.Errorf("%s:\n got %q\nwant %q", statements, nodes, want)
		}
	}
}
