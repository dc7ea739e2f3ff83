package gocode

import (
	"reflect"
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/kiln/kiln/gen/internal/front/check"
	"github.com/kiln/kiln/runtime/plan"
)

func (f *file) planName() string { return unexported(f.typeName) + "Plan" }

// planAndLoops writes all that the API hands to the runtime.
func (f *file) planAndLoops() {
	name := f.declareFresh(f.planName(), f.whole())
	l := &literal{named: map[any]term{}, exprs: newExprs()}
	f.arena(l)
	f.shaders(l)
	loopNames := make([]string, len(f.Loops))
	for i, fn := range f.Loops {
		loopNames[i] = f.declareFresh(unexported(f.typeName)+"Loop"+TypeName(fn.Name), f.whole())
		l.named[&fn.Entry.Run] = word(loopNames[i])
	}

	// The first printing only learns which expressions repeat.
	l.value(reflect.ValueOf(f.Plan), true)
	l.exprs.counted = true
	value := l.value(reflect.ValueOf(f.Plan), true).layout(1, len("return "))
	if l.err != nil {
		f.errs.Addf(f.whole(), "%v, which is a bug in kiln", l.err)
	}
	f.doc("%s returns the compiled spec.", name)
	f.Add(comment("It names plan.Version%d, so it does not build with a runtime that cannot run it.", f.Plan.Version))
	f.Var().Id(name).Op("=").Qual("sync", "OnceValue").Call(
		jen.Func().Params().Op("*").Qual(planPath, "Plan").Block(append(l.exprs.definitions, jen.Return(value))...),
	)

	for i, fn := range f.Loops {
		f.doc("%s runs the items from lo up to hi of kernel %s.", loopNames[i], fn.Name)
		if len(fn.Doc) > 0 {
			f.Comment("//")
		}
		for _, line := range fn.Doc {
			for _, piece := range wrap(printable(line), lineWidth-tabWidth) {
				f.Comment("//\t" + piece)
			}
		}
		f.Func().Id(loopNames[i]).Add(fn.Code)
	}
}

// arena writes the offsets of the temps and their total as constants, if none depends on a dim.
func (f *file) arena(l *literal) {
	var temps []*plan.Buffer
	var size int64
	for i := range f.Plan.Buffers {
		b := &f.Plan.Buffers[i]
		if b.Role != plan.Temp || b.Only == plan.GoBackend {
			continue
		}
		bytes := int64(b.Type.Size())
		for _, extent := range b.Shape {
			if extent.Op != plan.OpConst {
				return
			}
			bytes *= extent.Value
		}
		if len(b.Above) > 0 {
			return
		}
		temps, size = append(temps, b), max(size, b.Offset+(max(bytes, 1)+plan.Alignment-1)/plan.Alignment*plan.Alignment)
	}
	f.doc("The bytes that the temps of %s share, and where each starts.", f.typeName)
	f.Const().DefsFunc(func(g *jen.Group) {
		g.Id(f.declareFresh(f.typeName+"ArenaBytes", f.whole())).Op("=").Add(integer(size))
		for _, b := range temps {
			name := f.declareFresh(f.typeName+"Offset"+check.GoName(keepWords(b.Name, "")), f.whole())
			g.Id(name).Op("=").Add(integer(b.Offset))
			l.named[&b.Offset] = word(name)
		}
	})
}

// shaders embeds each file by name, so that a missing one fails the build and a stray one stays out of it.
func (f *file) shaders(l *literal) {
	var paths []string
	for p := f.Plan; p != nil; p = p.Distributed {
		for _, kernel := range p.Kernels {
			for _, variant := range kernel.Variants {
				paths = append(paths, variant.Shader)
			}
		}
	}
	slices.Sort(paths)
	f.Line()
	for _, path := range slices.Compact(paths) {
		f.Comment("//go:embed " + path)
	}
	name := f.declareFresh(unexported(f.typeName)+"Shaders", f.whole())
	f.Var().Id(name).Qual("embed", "FS")
	for p := f.Plan; p != nil; p = p.Distributed {
		l.named[&p.Shaders] = word(name)
	}
}
