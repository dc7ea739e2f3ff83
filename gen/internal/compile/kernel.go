package compile

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/back/glsl"
	"github.com/kiln/kiln/gen/internal/back/goloops"
	"github.com/kiln/kiln/gen/internal/back/gpu"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/gen/internal/mid/work"
	"github.com/kiln/kiln/runtime/plan"
)

// kernel lowers a dispatch and adds it to the plan. Its shaders' names start with stem.
func (a *assembler) kernel(d *layout.Dispatch, stem string, terse bool) error {
	target := &lower.Target{Spec: a.Spec, Dispatch: d, Params: a.params, Terse: terse}
	variants, err := gpu.Variants(target)
	if err != nil {
		lead := d.Nests[0].Members[0]
		return diag.List{{Pos: lead.Pos, Msg: fmt.Sprintf("rule %s: %v", lead.Rule, err)}}
	}
	kernel := plan.Kernel{Name: d.Name()}
	// The variants share their bindings, so none is printed before all have bound what they need.
	for _, v := range variants {
		v.Kernel.Name, v.Kernel.Doc, v.Kernel.Bindings = kernel.Name, d.Doc(), target.Memories
		variant, err := a.variant(d, v, stem+"_"+v.Name+".spv")
		if err != nil {
			return fmt.Errorf("kernel %s: %w", kernel.Name, err)
		}
		kernel.Variants = append(kernel.Variants, variant)
	}
	if a.options.Loops {
		var funcs []goloops.Func
		if funcs, kernel.Loops, err = goloops.Kernel(target, kernel.Name); err != nil {
			return err
		}
		a.Loops = append(a.Loops, funcs...)
	}
	kernel.Writes, kernel.Operations = slices.Clone(d.Written), work.Estimate(a.Spec, d)
	d.Index, a.plan.Kernels = len(a.plan.Kernels), append(a.plan.Kernels, kernel)
	return nil
}

func (a *assembler) variant(d *layout.Dispatch, v gpu.Variant, name string) (plan.Variant, error) {
	shader, err := glsl.Emit(v.Kernel)
	if err != nil {
		return plan.Variant{}, err
	}
	code, err := glsl.Anonymous(v.Kernel)
	if err != nil {
		return plan.Variant{}, err
	}
	if a.shaders[code] == "" {
		a.shaders[code], a.Shaders = name, append(a.Shaders, Shader{name, shader.Source})
	}
	shared := a.Add(v.SharedBytes, a.Times(v.Invocations, shader.SharedPerInvocation))
	return plan.Variant{
		Shader: a.shaders[code], Needs: shader.Needs,
		Unless: a.host(d.Around, v.Unless), Invocations: a.host(d.Around, v.Invocations), SharedBytes: a.host(d.Around, shared),
		Groups: a.host(d.Around, v.Groups), Constants: layout.HostExprs(a.Spec, d.Around, v.Constants), Args: layout.HostExprs(a.Spec, d.Around, v.Args),
	}, nil
}
