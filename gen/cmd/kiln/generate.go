package main

import (
	"errors"
	"flag"
	"fmt"
	"strings"

	"github.com/kiln/kiln/gen"
	"github.com/kiln/kiln/gen/internal/gopkg"
	"github.com/kiln/kiln/gen/internal/output"
)

var generateCommand = &command{
	name:     "generate",
	summary:  "write the Go API and the shaders of specs",
	operands: "SPEC...",
	details: "For each STEM.yaml, writes STEM_kiln.go, and GLSL and SPIR-V under STEM_kiln/. Check them in.\n" +
		"Files are replaced only after everything has compiled. Prints nothing on success.",
	examples: []string{
		"kiln generate norm.yaml",
		"kiln generate -check norm.yaml",
		"kiln generate -o kernels -pkg kernels -test norm.yaml",
	},
	setup: func(flags *flag.FlagSet) action {
		dir := flags.String("o", ".", "write to `DIR`")
		pkg := packageFlag(flags)
		onlyCheck := flags.Bool("check", false, "write nothing; name changed, missing and left-over files")
		test := flags.Bool("test", false, "also write a test that compares Vulkan with the Go loops")
		opts := compileFlags(flags)

		return func(s *session, paths []string) error {
			if len(paths) == 0 {
				return usagef("missing SPEC")
			}
			specs := make([]gen.Spec, len(paths))
			for i, path := range paths {
				source, err := s.readSpec(path)
				if err != nil {
					return err
				}
				specs[i] = gen.Spec{Path: path, Source: source}
			}
			outputs, err := gen.Generate(s.ctx, specs, gen.Options{Dir: *dir, Package: *pkg, Test: *test, NoFuse: opts.NoFuse, NoAlias: opts.NoAlias})
			if err != nil {
				return err
			}
			var changes []output.Change
			for _, o := range outputs {
				more, err := output.Compare(*dir, o.Stem, o.Files)
				if err != nil {
					return err
				}
				changes = append(changes, more...)
			}
			if *onlyCheck {
				return stale(changes)
			}
			return output.Apply(changes)
		}
	},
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
