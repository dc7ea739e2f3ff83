package compute

import (
	"errors"
	"fmt"
	"testing"

	"github.com/kiln/kiln/runtime/plan"
)

// oldCompiler cannot make the shader "new".
type oldCompiler struct{ plan.Files }

func (c oldCompiler) ReadFile(name string) ([]byte, error) {
	if name == "new" {
		return nil, fmt.Errorf("too old: %w", errors.ErrUnsupported)
	}
	return c.Files.ReadFile(name)
}

func TestNextVariantIfAShaderCannotBeCompiled(t *testing.T) {
	dev, p := open(t, validated()), testPlan()
	k := &p.Kernels[kScale]
	p.Shaders, k.Variants = oldCompiler{p.Shaders}, append(k.Variants, k.Variants[0])
	k.Variants[0].Shader = "new"
	m := wrap(load(t, dev, p, []int{2}))
	must(t, m.x.Write([]int32{3, 4}))
	must(t, m.Run(t.Context(), scale, params(2, 0)))
	expect(t, m.y, 6, 8)

	k.Variants = k.Variants[:1]
	refused(t, Warm(t.Context(), load(t, dev, p, []int{2})), ErrUnsupported, "kernel scale", "too old")
}
