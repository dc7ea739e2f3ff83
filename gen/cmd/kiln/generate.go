package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen"
	"github.com/kiln/kiln/gen/internal/files/gopkg"
	"github.com/kiln/kiln/gen/internal/files/origin"
	"github.com/kiln/kiln/gen/internal/files/output"
	"github.com/kiln/kiln/gen/internal/files/specfile"
)

var generateCommand = &command{
	name:     "generate",
	summary:  "write the Go API and the shaders of specs",
	operands: "SPEC... [NAME=VALUE...]",
	details: "For each STEM.yaml, writes STEM_kiln.go, and GLSL and SPIR-V under STEM_kiln/. Check them in.\n" +
		"The schedules in STEM.tuning, which kiln tune writes, are added for their devices.\n" +
		"Files are replaced only after everything has compiled. Prints nothing on success.\n" +
		"With -set and -stem, one spec gives several types in a package, a call for each.\n" +
		"NAME=VALUE gives the test of -test a dynamic dim or a param.",
	examples: []string{
		"kiln generate norm.yaml",
		"kiln generate -check norm.yaml",
		"kiln generate -set Cols=8 -stem narrow norm.yaml",
		"kiln generate -o kernels -pkg kernels -test norm.yaml Rows=1000",
	},
	setup: func(flags *flag.FlagSet) action {
		dir := flags.String("o", ".", "write to `DIR`")
		pkg := packageFlag(flags)
		onlyCheck := flags.Bool("check", false, "write nothing; name changed, missing and left-over files")
		test := flags.Bool("test", false, "also write a test that compares Vulkan with the Go loops")
		opts := compileFlags(flags)

		return func(s *session, operands []string) error {
			paths, values := splitValues(operands)
			switch {
			case len(paths) == 0:
				return usagef("missing SPEC")
			case len(values) > 0 && !*test:
				return usagef("NAME=VALUE is for the generated test, and needs -test; -set NAME=VALUE changes the spec")
			case len(paths) > 1 && opts.stem != "":
				return usagef("-stem names the output of one spec, and there are %d", len(paths))
			}
			return s.generate(paths, *onlyCheck, gen.Options{
				Dir: *dir, Package: *pkg, Test: *test, TestValues: values, NoFuse: opts.NoFuse, NoAlias: opts.NoAlias,
				Off: opts.Off, Dump: opts.Dump, Log: s.stderr, Stem: opts.stem, Set: opts.set, ReadFile: s.readSpec,
			})
		}
	},
}

// splitValues tells NAME=VALUE from the specs, whose names may hold an equals sign too.
func splitValues(operands []string) (paths []string, values map[string]string) {
	values = map[string]string{}
	for _, operand := range operands {
		name, value, ok := strings.Cut(operand, "=")
		if _, err := os.Stat(operand); ok && err != nil {
			values[name] = value
		} else {
			paths = append(paths, operand)
		}
	}
	return paths, values
}

func (s *session) generate(paths []string, onlyCheck bool, opts gen.Options) error {
	specs := make([]gen.Spec, len(paths))
	opts.Tuning = map[string][]byte{}
	for i, path := range paths {
		source, err := s.readSpec(path)
		if err != nil {
			return err
		}
		if opts.Tuning[path], err = readTuning(path, opts.Stem); err != nil {
			return err
		}
		specs[i] = gen.Spec{Path: path, Source: source}
	}
	folder, err := origin.Survey(opts.Dir, paths, opts.Stem)
	if err != nil {
		return err
	}
	if err := folder.CheckNames(); err != nil {
		return err
	}
	outputs, err := gen.Generate(s.ctx, specs, opts)
	if err != nil {
		return err
	}
	var changes []output.Change
	for i, o := range outputs {
		more, err := output.Compare(opts.Dir, o.Stem, o.Files)
		if err != nil {
			return err
		}
		if err := s.checkNamesakes(folder, paths[i], o.Stem, more, opts); err != nil {
			return err
		}
		changes = append(changes, more...)
	}
	if onlyCheck {
		return errors.Join(stale(changes), folder.CheckOrphans())
	}
	return output.Apply(changes)
}

// checkNamesakes refuses to change a Go file that another spec of the same name wrote.
// The file records no path, so the proof is that the other spec generates exactly that file.
func (s *session) checkNamesakes(folder *origin.Folder, path, stem string, changes []output.Change, opts gen.Options) error {
	name := output.GoFile(stem)
	goFile := filepath.Join(opts.Dir, name)
	if !slices.ContainsFunc(changes, func(c output.Change) bool { return c.Path == goFile && c.State == output.Changed }) {
		return nil
	}
	old, err := os.ReadFile(goFile)
	if err != nil {
		return err
	}
	opts.Test, opts.TestValues, opts.Log = false, nil, nil
	for _, other := range folder.Namesakes(path) {
		// A file that is no valid spec has written nothing.
		source, err := specfile.Read(other)
		if err != nil {
			continue
		}
		opts.Tuning[other], _ = readTuning(other, opts.Stem)
		outputs, err := gen.Generate(s.ctx, []gen.Spec{{Path: other, Source: source}}, opts)
		if err == nil && output.Same(name, old, outputs[0].Files[name]) {
			return origin.Clash(other, path, goFile)
		}
	}
	return nil
}

func packageFlag(flags *flag.FlagSet) *string {
	var name string
	flags.Func("pkg", "name the package `NAME` (default that of the folder's Go files)", func(value string) error {
		name = value
		return gopkg.CheckName(value)
	})
	return &name
}

func stale(changes []output.Change) error {
	if len(changes) == 0 {
		return nil
	}
	var report strings.Builder
	for _, c := range changes {
		fmt.Fprintf(&report, "%s: %s\n", c.Path, c.State)
	}
	return errors.New(report.String() + "the generated files are stale; run kiln generate without -check")
}
