// Package glsl prints a kernel as a GLSL compute shader for Vulkan 1.1.
//
// Statements print one for one. Whatever GLSL lacks or leaves undefined becomes a call of a helper from package
// templates, and a shader holds only the helpers that it calls. Two bindings must not overlap if either is written.
package glsl

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A Shader is a printed kernel.
type Shader struct {
	Source string
	// Needs has the features that Source uses.
	Needs plan.Features
	// SharedPerInvocation is the bytes of shared memory that each invocation takes on top of the kernel's own.
	SharedPerInvocation int
}

// Emit prints k. An error means that k breaks a rule of package kir.
func Emit(k *kir.Kernel) (Shader, error) { return emit(k, false) }

// Anonymous prints k without the spec's names, so that kernels that differ in nothing else give one text.
func Anonymous(k *kir.Kernel) (string, error) {
	bare := *k
	bare.Name, bare.Doc = "", nil
	shader, err := emit(&bare, true)
	return shader.Source, err
}

func emit(k *kir.Kernel, anonymous bool) (Shader, error) {
	p := &printer{
		kernel: k, anonymous: anonymous, body: new(strings.Builder), depth: 1, vars: map[*ir.Var]string{}, taken: map[string]int{},
		carried: map[*ir.Var]bool{}, fields: map[*ir.Var]field{}, included: map[string]bool{}, tuples: map[string]tuple{},
	}
	p.survey()
	file := skeleton{
		Doc:            commentLines(append([]string{"Kernel " + k.Name + "."}, k.Doc...)),
		SubgroupSizeID: plan.SubgroupSizeID, CapsLoopsID: plan.CapsLoopsID, InvocationsID: plan.InvocationsID,
	}
	if k.Ragged {
		p.line("if (CAPS_LOOPS != 0 && %s) return;", p.call("k_phantom").text)
	}
	p.inputs(&file)
	p.registers()
	p.matrices(&file)
	p.block(k.Body)
	if k.Status != nil {
		p.line("if (CAPS_LOOPS != 0) {")
		p.line("\tif (%s) atomicMin(%s[0], %du);", p.call("k_cut").text, p.view(k.Status, "uint"), k.CutSite)
		p.line("}")
	}
	file.Memory, file.Helpers, file.Body = p.declarations(), p.helpers, p.body.String()
	file.Extensions = p.extensions()
	source := p.execute("kernel", file) + "\n"
	if err := errors.Join(p.errs...); err != nil {
		return Shader{}, fmt.Errorf("printing kernel %s: %w", k.Name, err)
	}
	shader := Shader{Source: source, Needs: p.needs}
	for _, stage := range []string{"k_stage", "k_stagehigh"} {
		if p.included[stage] {
			shader.SharedPerInvocation += 4
		}
	}
	for name, t := range p.tuples {
		if p.included["k_stage_"+name] {
			shader.SharedPerInvocation += t.bytes()
		}
	}
	return shader, nil
}

// skeleton is the data of the template "kernel".
type skeleton struct {
	Doc, Extensions, Constants, Args, Memory, Helpers []string
	Body                                              string
	SubgroupSizeID, CapsLoopsID, InvocationsID        int
}

type printer struct {
	kernel *kir.Kernel
	body   *strings.Builder
	depth  int
	errs   []error
	// anonymous numbers identifiers instead of naming them.
	anonymous bool

	vars  map[*ir.Var]string
	taken map[string]int // how many names have each stem
	// uses counts the expressions that use each variable, if the kernel has registers.
	uses map[*ir.Var]int
	// carried has the variables that change, which a copy cannot share a name with.
	carried map[*ir.Var]bool
	arrays  map[*kir.Memory]*array
	// fields has the bits behind each variable that was loaded from packed memory.
	fields map[*ir.Var]field
	// fragments and operands have the name of the array for each.
	fragments map[*kir.Matrix]string
	operands  map[*kir.Operand]string

	helpers  []string // each after those that it calls
	included map[string]bool
	tuples   map[string]tuple // by N
	needs    plan.Features
	hints    bool
	votes    bool
	// crossesLanes is set if the kernel uses subgroups.
	crossesLanes bool
	// precise is set within an expression whose result is declared precise.
	precise bool
	// specialized is set within the length of an array, where GLSL allows no calls.
	specialized bool
}

func (p *printer) failf(format string, args ...any) {
	p.errs = append(p.errs, fmt.Errorf(format, args...))
}

func (p *printer) line(format string, args ...any) {
	p.body.WriteString(strings.Repeat("\t", p.depth))
	fmt.Fprintf(p.body, format, args...)
	p.body.WriteByte('\n')
}

// name returns an unused identifier like hint. Only a letter with digits stands bare; all else ends
// in an underscore and a number, as no word of GLSL and no name in the templates does.
func (p *printer) name(hint string) string {
	if p.anonymous {
		hint = "v"
	}
	words := strings.FieldsFunc(hint, func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
	stem := strings.Join(words, "_")
	stem = strings.TrimRight(stem[:min(len(stem), 48)], "_")
	lower := strings.ToLower(stem + "_")
	if stem == "" || unicode.IsDigit(rune(stem[0])) || strings.HasPrefix(lower, "gl_") || strings.HasPrefix(stem, "k_") {
		stem = "v" + stem
	}
	if strings.Trim(stem[1:], "0123456789") == "" && p.taken[stem] == 0 {
		p.taken[stem]++
		return stem
	}
	p.taken[stem]++
	return fmt.Sprintf("%s_%d", stem, p.taken[stem])
}

func (p *printer) declare(v *ir.Var) string {
	p.vars[v] = p.name(v.Name)
	return p.vars[v]
}

func (p *printer) inputs(file *skeleton) {
	for _, in := range p.kernel.Inputs {
		switch in.Source {
		case kir.Arg:
			name := p.name(in.Var.Name)
			p.vars[in.Var] = "args." + name
			for len(file.Args) <= in.Index {
				file.Args = append(file.Args, fmt.Sprintf("int unused%d;", len(file.Args)))
			}
			file.Args[in.Index] = "int " + name + ";"
		case kir.Constant:
			file.Constants = append(file.Constants,
				fmt.Sprintf("layout(constant_id = %d) const int %s = 1;", plan.FirstConstantID+in.Index, p.declare(in.Var)))
		case kir.Param:
			words := p.view(in.From, "uint")
			bits := fmt.Sprintf("%s[%d]", words, 2*in.Index)
			if in.Var.Type.Size() == 8 {
				bits = fmt.Sprintf("uvec2(%s, %s[%d])", bits, words, 2*in.Index+1)
			}
			p.define(in.Var, scalar{typ: in.Var.Type}.FromWords(bits))
		case kir.Group:
			p.vars[in.Var] = "group"
		case kir.Invocation:
			if p.crossesLanes {
				p.define(in.Var, p.call("k_invocation").text)
			} else {
				p.define(in.Var, "int(gl_LocalInvocationIndex)")
			}
		case kir.Invocations:
			p.vars[in.Var] = "INVOCATIONS"
		case kir.SubgroupSize:
			p.vars[in.Var] = "SUBGROUP_SIZE"
		default:
			p.failf("a shader has no input like %s", in.Var.Name)
		}
	}
}

func (p *printer) extensions() []string {
	var names []string
	if p.hints {
		names = append(names, "GL_EXT_control_flow_attributes")
	}
	if p.votes {
		names = append(names, "GL_KHR_shader_subgroup_ballot")
	}
	for _, ext := range []struct {
		feature plan.Features
		name    string
	}{
		{plan.Int64, "GL_ARB_gpu_shader_int64"},
		{plan.AtomicInt64 | plan.SharedAtomicInt64, "GL_EXT_shader_atomic_int64"},
		{plan.AtomicFloat32 | plan.SharedAtomicFloat32 | plan.AtomicFloat64, "GL_EXT_shader_atomic_float"},
		{plan.Subgroups, "GL_KHR_shader_subgroup_shuffle"},
	} {
		if p.needs&ext.feature != 0 {
			names = append(names, ext.name)
		}
	}
	return append(names, p.matrixExtensions()...)
}

// require records that the shader uses a feature that the kernel has to allow.
func (p *printer) require(feature plan.Features, what string) {
	if p.kernel.Allows&feature == 0 {
		p.failf("%s needs a feature that the kernel does not allow", what)
	}
	p.needs |= feature
}

// commentLines returns text as lines that stay comments: in GLSL a final backslash would take in the next line.
func commentLines(text []string) []string {
	var lines []string
	for line := range strings.SplitSeq(strings.Join(text, "\n"), "\n") {
		line = strings.Map(func(r rune) rune {
			if !unicode.IsPrint(r) {
				return ' '
			}
			return r
		}, line)
		line = strings.TrimRight(line, " ")
		if strings.HasSuffix(line, `\`) {
			line += "."
		}
		lines = append(lines, line)
	}
	return lines
}
