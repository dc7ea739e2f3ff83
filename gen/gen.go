// Package gen turns specs into Go files and shaders, in memory. The kiln command is a thin shell around it.
//
// A spec goes through these stages, each a package under internal:
//
//	check    YAML to typed statements
//	compile  statements to a plan, GLSL and Go loops
//	gocode   the plan and the loops to a Go file with a typed API
//	spirv    GLSL to SPIR-V, once all specs have passed the stages above
package gen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/back/gocode"
	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/files/gopkg"
	"github.com/kiln/kiln/gen/internal/files/output"
	"github.com/kiln/kiln/gen/internal/files/specfile"
	"github.com/kiln/kiln/gen/internal/front/check"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/tune"
)

// A Spec is the text of a spec.
type Spec struct {
	// Path stands in error messages, and local imports are relative to its folder. Its last element names the generated files and types.
	Path   string
	Source []byte
}

// Options control [Generate].
type Options struct {
	// Dir is the folder that the output is for, if there is one. It is only read: for the package's name,
	// for declarations that generated code would clash with, and for SPIR-V that is still up to date.
	Dir string
	// Package is the package's name. It may be empty if Dir is not.
	Package string
	// Stem, if set, names the generated files and types in place of the spec's file. There must be only one spec.
	Stem string
	// Set replaces dims, consts and named types, by name and as on a command line. Each goes to every spec that has it.
	Set map[string]string
	// ReadFile returns the text of an imported file. If it is nil, imports are read from the file system.
	ReadFile func(path string) ([]byte, error)
	// Test adds a test that compares each program on Vulkan and on the Go loops.
	Test bool
	// TestValues has dynamic dims and params for that test, by name and as on a command line. Each goes to every spec that has it.
	TestValues map[string]string
	// NoFuse and NoAlias switch off fusion, and the sharing of bytes between temps.
	NoFuse, NoAlias bool
	// Tuning has the text of the files that kiln tune has written, by the Path of their spec.
	Tuning map[string][]byte
	// Off names passes to leave out, and Dump those after which to write each program to Log. kiln help generate lists them.
	Off, Dump []string
	// Log, if set, gets the dumps, a line for each stale entry of Tuning, and one if glslang is too old for some variants.
	Log io.Writer
}

// An Output is what one spec generates.
type Output struct {
	// Stem begins the name of each file.
	Stem string
	// Files has the contents by path, which is relative to the package's folder and has forward slashes.
	Files map[string][]byte
}

// Generate returns the output of each spec, all for one package. The same specs give the same bytes wherever
// they lie. Faults in specs are all reported at once, a line each, as "file:line:col: message".
//
// Variants for matrix units are left out if glslang is too old for them and Dir does not have their SPIR-V.
func Generate(ctx context.Context, specs []Spec, opts Options) ([]Output, error) {
	pkg, err := targetPackage(specs, opts)
	if err != nil {
		return nil, err
	}
	sets, err := shareOut(opts.Set, specs)
	if err != nil {
		return nil, err
	}
	if opts.ReadFile == nil {
		opts.ReadFile = specfile.Read
	}
	outputs := make([]Output, len(specs))
	var shaders []shader
	var omitted omission
	var errs []error
	unused := maps.Clone(opts.TestValues)
	for i, spec := range specs {
		outputs[i] = Output{Stem: opts.stem(spec), Files: map[string][]byte{}}
		checked, err := check.Options{ReadFile: opts.ReadFile, Set: sets[i]}.Load(spec.Path, spec.Source)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		maps.DeleteFunc(unused, func(name, _ string) bool { return gocode.TestTakes(checked, name) })
		more, err := generateSources(ctx, checked, sets[i], &outputs[i], pkg, &omitted, opts)
		shaders, errs = append(shaders, more...), append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	if len(unused) > 0 {
		return nil, fmt.Errorf("the test takes dynamic dims and params, and no spec has one named %s", strings.Join(slices.Sorted(maps.Keys(unused)), " or "))
	}
	if err := addSPIRV(ctx, shaders); err != nil {
		return nil, err
	}
	omitted.report(cmp.Or(opts.Log, io.Discard))
	return outputs, nil
}

func (o Options) stem(spec Spec) string { return cmp.Or(o.Stem, gocode.Stem(spec.Path)) }

func targetPackage(specs []Spec, opts Options) (*gopkg.Package, error) {
	if opts.Stem != "" {
		if len(specs) > 1 {
			return nil, fmt.Errorf("a stem names the output of one spec, and there are %d", len(specs))
		}
		if err := gocode.CheckStem(opts.Stem); err != nil {
			return nil, err
		}
	}
	var replaced []string
	for i, spec := range specs {
		stem := opts.stem(spec)
		for _, other := range specs[:i] {
			// Some file systems ignore letter case.
			if strings.EqualFold(stem, gocode.Stem(other.Path)) {
				return nil, fmt.Errorf("%s and %s would both write %s; rename one", other.Path, spec.Path, output.GoFile(stem))
			}
		}
		replaced = append(replaced, output.GoFile(stem), output.TestFile(stem))
	}
	if opts.Dir == "" {
		return gopkg.New(opts.Package)
	}
	return gopkg.Load(opts.Dir, opts.Package, replaced...)
}

// generateSources adds the Go and GLSL of spec to out and its declarations to pkg, and returns the shaders left to compile.
func generateSources(ctx context.Context, spec *ir.Spec, set map[string]string, out *Output, pkg *gopkg.Package, omitted *omission, opts Options) ([]shader, error) {
	result, err := compileTuned(spec, opts)
	if err != nil {
		return nil, err
	}
	shaders := omitted.leaveOut(ctx, keepSPIRV(addGLSL(out, result), opts.Dir), result.Plan)
	for p := result.Plan; p != nil; p = p.Distributed {
		p.Name = cmp.Or(opts.Stem, p.Name)
	}
	unit := gocode.Unit{Spec: spec, Stem: opts.Stem, Set: set, Plan: result.Plan, Loops: result.Loops}
	if out.Files[output.GoFile(out.Stem)], err = unit.Source(pkg); err == nil && opts.Test {
		out.Files[output.TestFile(out.Stem)], err = unit.Test(pkg, opts.TestValues)
	}
	return shaders, err
}

func compileTuned(spec *ir.Spec, opts Options) (*compile.Result, error) {
	path, log := specfile.TuningPath(spec.File, opts.Stem), cmp.Or(opts.Log, io.Discard)
	file, err := tune.Parse(path, opts.Tuning[spec.File])
	if err != nil {
		return nil, err
	}
	result, stale, err := file.Compile(spec, compile.Options{
		NoFuse: opts.NoFuse, NoAlias: opts.NoAlias, Loops: true, Off: opts.Off, Dump: opts.Dump, DumpTo: log,
	})
	for _, line := range tune.Warnings(path, stale) {
		fmt.Fprintln(log, "kiln:", line)
	}
	return result, err
}
