package compile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/kiln/kiln/gen/internal/back/glsl"
	"github.com/kiln/kiln/gen/internal/back/goloops"
	"github.com/kiln/kiln/gen/internal/back/gpu"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/mid/work"
	"github.com/kiln/kiln/runtime/plan"
)

// emit gives each dispatch a kernel in the plan.
func (s *state) emit() error {
	shaders, funcs := len(s.Shaders), len(s.Loops)
	stem := s.prefix + s.source.Name
	if s.machine.FewRows {
		stem += "_few"
	}
	for i, k := range s.kernels {
		if s.reuse(k) {
			continue
		}
		if err := s.emitKernel(k, fmt.Sprintf("%s_%d", stem, i+1)); err != nil {
			return err
		}
		s.remember(k)
	}
	s.emitted.shaders, s.emitted.funcs = s.Shaders[shaders:], s.Loops[funcs:]
	return nil
}

// emitKernel lowers a dispatch and adds it to the plan. Its shaders' names start with stem.
func (s *state) emitKernel(k scheduled, stem string) error {
	d := k.dispatch
	target := &lower.Target{Spec: s.Spec, Dispatch: d, Params: s.params}
	shaders := make([]gpu.Shader, len(k.Variants))
	for i, v := range k.Variants {
		var err error
		if shaders[i], err = gpu.Emit(target, v); err != nil {
			lead := d.Nests[0].Members[0]
			return diag.List{{Pos: lead.Pos, Msg: fmt.Sprintf("rule %s: %v", lead.Rule, err)}}
		}
	}
	kernel := plan.Kernel{Name: k.Name, Only: s.only}
	// The variants share their bindings, so none is printed before all have bound what they need.
	for i, v := range k.Variants {
		code := shaders[i].Kernel
		code.Name, code.Doc, code.Bindings = k.Name, d.Doc(), target.Memories
		name, model := stem+"_"+v.Name, ""
		if i < len(k.preferences) {
			name, model = name+"_tuned", k.preferences[i].Model
		}
		variant, err := s.variant(d, v, shaders[i], name)
		if err != nil {
			return fmt.Errorf("kernel %s: %w", k.Name, err)
		}
		variant.Model = model
		kernel.Variants = append(kernel.Variants, variant)
	}
	if k.phases != nil {
		funcs, loops, err := goloops.Kernel(target, k.Name, k.phases)
		if err != nil {
			return err
		}
		kernel.Loops, s.Loops = loops, append(s.Loops, funcs...)
	}
	if s.only != plan.GoBackend {
		kernel.Operations = work.Estimate(s.Spec, d)
	}
	kernel.Writes = slices.Clone(d.Written)
	s.addKernel(k, kernel)
	return nil
}

func (a *assembler) addKernel(k scheduled, kernel plan.Kernel) {
	k.dispatch.Index = len(a.plan.Kernels)
	a.plan.Kernels, a.unit.Kernels = append(a.plan.Kernels, kernel), append(a.unit.Kernels, k.Kernel)
}

func (a *assembler) variant(d *layout.Dispatch, v schedule.Variant, shader gpu.Shader, name string) (plan.Variant, error) {
	printed, err := glsl.Emit(shader.Kernel)
	if err != nil {
		return plan.Variant{}, err
	}
	code, err := glsl.Anonymous(shader.Kernel)
	if err != nil {
		return plan.Variant{}, err
	}
	if a.shaders[code] == "" {
		file := name + ".spv"
		for n := 2; a.shaderNames[file]; n++ {
			file = fmt.Sprintf("%s%d.spv", name, n)
		}
		a.shaders[code], a.shaderNames[file], a.Shaders = file, true, append(a.Shaders, Shader{file, printed.Source})
	}
	shared := a.Add(shader.SharedBytes, a.Times(v.Invocations, printed.SharedPerInvocation))
	return plan.Variant{
		Shader: a.shaders[code], Needs: printed.Needs,
		Unless: a.host(d.Around, v.Unless), Invocations: a.host(d.Around, v.Invocations), SharedBytes: a.host(d.Around, shared),
		Groups:    a.host(d.Around, shader.Groups),
		Constants: layout.HostExprs(a.Spec, d.Around, shader.Constants), Args: layout.HostExprs(a.Spec, d.Around, shader.Args),
	}, nil
}

// code returns what the pass emit has written. Code that an earlier program has too is not repeated.
func (s *state) code() string {
	var text strings.Builder
	for _, shader := range s.emitted.shaders {
		fmt.Fprintf(&text, "-- %s\n%s", strings.TrimSuffix(shader.Name, ".spv"), shader.GLSL)
	}
	for _, fn := range s.emitted.funcs {
		fmt.Fprintf(&text, "-- %s, in Go\n%#v\n", fn.Name, jen.Func().Id("run").Add(fn.Code))
	}
	return text.String()
}
