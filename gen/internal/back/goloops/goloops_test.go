package goloops_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/testing/accuracy"
	"github.com/kiln/kiln/gen/internal/testing/proptest"
	"github.com/kiln/kiln/gen/internal/testing/specgen"
	"github.com/kiln/kiln/runtime/plan"
)

var (
	seed  = flag.Uint64("seed", 0, "the first seed of the random specs; if it is set, no other cases run")
	specs = flag.Uint64("specs", 20, "the number of random specs")
	long  = flag.Bool("long", false, "also run the fixtures of billions of points")
	keep  = flag.String("keep", "", "an empty folder in which to leave the generated module")
)

func TestGeneratedGo(t *testing.T) {
	m := newModule(t)
	if *seed == 0 {
		m.addFixtures(t)
		m.addSchedules(t)
		m.addOperations(t)
	}
	for n := *seed; n < *seed+*specs; n++ {
		t.Run(fmt.Sprint("random/generate", n), func(t *testing.T) {
			c := must(proptest.FromRandom(t.Context(), specgen.Generate(n)))(t)
			m.addCase(fmt.Sprint("random/", n), c, m.generate(t, must(c.Spec())(t), compile.Options{NoFuse: n%5 == 4}))
		})
	}
	m.run(t)
}

func TestLongFixtures(t *testing.T) {
	if !*long {
		t.Skip("they take minutes; -long runs them")
	}
	m := newModule(t)
	m.long = true
	m.addFixtures(t)
	m.run(t)
}

func (m *module) addCase(name string, c *proptest.Case, plan int) {
	m.jobs = append(m.jobs, job{plan, c.Programs, c.Inputs, name, func(t *testing.T, got tensor.Outputs, err error) {
		if err := c.Judge(got, err); err != nil {
			t.Errorf("%v\n%s", err, c.Source)
		}
	}})
}

// addFixtures adds the fixtures of the property test, and the conformance cases that are not among them: the long ones, or the others.
func (m *module) addFixtures(t *testing.T) {
	shared := slices.Concat(must(filepath.Glob("../../../../../shared/cases/[cf]*/*.yaml"))(t),
		must(filepath.Glob("../../../../../shared/next/cases/[fgln]*/*.yaml"))(t))
	if len(shared) == 0 {
		t.Run("conformance", func(t *testing.T) { t.Skip("there is no ../shared beside the repository") })
	}
	seen := map[string]bool{}
	for _, path := range append(shared, must(filepath.Glob("../../testing/proptest/testdata/*/*.yaml"))(t)...) {
		dir, stem := filepath.Dir(path), strings.TrimSuffix(filepath.Base(path), ".yaml")
		c, err := proptest.Read(os.DirFS(dir), stem)
		if !seen[stem] && !errors.Is(err, proptest.ErrRefused) && must(c, err)(t).Long == m.long {
			seen[stem] = true
			m.addCase(filepath.Base(dir)+"/"+stem, c, m.generate(t, must(c.Spec())(t), compile.Options{}))
		}
	}
}

// addSchedules adds specs that are large enough for every schedule, each at several dims.
func (m *module) addSchedules(t *testing.T) {
	for _, file := range must(txtar.ParseFile("testdata/schedules.txtar"))(t).Files {
		name, list, _ := strings.Cut(file.Name, " ")
		var sizes [][]int
		must(0, json.Unmarshal([]byte(list), &sizes))(t)
		spec := must((&proptest.Case{Source: string(file.Data)}).Spec())(t)
		number := m.generate(t, spec, compile.Options{})
		for _, dims := range sizes {
			c := &proptest.Case{Source: string(file.Data), Programs: []string{"run"}, Inexact: map[string]bool{}, Tolerance: proptest.Tolerance{Relative: 1e-5}}
			c.Inputs = randomInputs(must(c.Spec())(t), dims)
			c.Want = must(c.Reference(t.Context()))(t)
			for _, want := range c.Want {
				c.Inexact[want.Name] = true
			}
			m.addCase(fmt.Sprint("schedule/", name, dims), c, number)
		}
	}
}

// randomInputs fills each input with whole numbers below 8.
func randomInputs(spec *ir.Spec, dims []int) tensor.Inputs {
	random := rand.New(rand.NewPCG(1, 2))
	in := tensor.Inputs{Dims: dims, Buffers: map[string]*tensor.Tensor{}}
	for _, b := range spec.Buffers {
		if b.Role != plan.In && b.Role != plan.State {
			continue
		}
		var shape []int
		for _, extent := range b.Shape {
			n, _ := extent.Int()
			if shape = append(shape, int(n)); extent.Dim != nil {
				shape[len(shape)-1] = dims[slices.Index(spec.Dims, extent.Dim)]
			}
		}
		data := tensor.New(b.Type, shape...)
		for i := range data.Len() {
			if n := random.Int64N(8); b.Type.IsFloat() {
				data.Set(i, tensor.FromFloat(b.Type, float64(n)))
			} else {
				data.Set(i, uint64(n))
			}
		}
		in.Buffers[b.Name] = data
	}
	return in
}

// addOperations adds every operation on every type.
func (m *module) addOperations(t *testing.T) {
	add := func(name string, typ ir.Type, build accuracy.Builder, check func(*testing.T, []*tensor.Tensor, [][]uint64)) {
		operands := accuracy.Operands(typ)
		spec, in := accuracy.Spec(build, operands)
		m.jobs = append(m.jobs, job{m.generate(t, spec, compile.Options{}), []string{"run"}, in, name + "/" + typ.String(),
			func(t *testing.T, got tensor.Outputs, err error) {
				check(t, operands, accuracy.Results(must(got, err)(t)))
			}})
	}
	exact := func(build accuracy.Builder) func(*testing.T, []*tensor.Tensor, [][]uint64) {
		return func(t *testing.T, operands []*tensor.Tensor, got [][]uint64) {
			accuracy.CheckExact(t, build, operands, got)
		}
	}
	for _, typ := range []ir.Type{plan.Bool, plan.I32, plan.U32, plan.I64, plan.U64, plan.F32, plan.F64} {
		add("exact", typ, accuracy.Exact, exact(accuracy.Exact))
	}
	add("functions", plan.F64, accuracy.Functions, exact(accuracy.Functions))
	add("functions", plan.F32, accuracy.Functions, func(t *testing.T, operands []*tensor.Tensor, got [][]uint64) {
		accuracy.CheckFunctions(t, operands, got)
	})
}
