package main

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/back/gocode"
	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/data/datafile"
	"github.com/kiln/kiln/gen/internal/files/specfile"
	"github.com/kiln/kiln/gen/internal/front/check"
	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/tune"
)

// readSpec reads a spec or an import once, so that errors show the text that was checked and a pipe can be loaded again.
func (s *session) readSpec(path string) ([]byte, error) {
	if source, ok := s.sources[path]; ok {
		return source, nil
	}
	source, err := specfile.Read(path)
	if err == nil {
		s.sources[path] = source
	}
	return source, err
}

// readTuning returns the text of a spec's tuning file, or none if there is no such file.
func readTuning(spec, stem string) ([]byte, error) {
	text, err := os.ReadFile(specfile.TuningPath(spec, stem))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return text, err
}

func (s *session) warn(lines []string) {
	for _, line := range lines {
		fmt.Fprintln(s.stderr, "kiln:", line)
	}
}

// specOptions is what the flags say about compiling a spec.
type specOptions struct {
	compile.Options
	set  map[string]string
	stem string
}

func compileFlags(flags *flag.FlagSet) *specOptions {
	opts := specOptions{set: map[string]string{}}
	flags.Func("set", "replace a dim, a const or a named type, as `NAME=VALUE`; may be repeated", func(setting string) error {
		name, value, _ := strings.Cut(setting, "=")
		if name, value = strings.TrimSpace(name), strings.TrimSpace(value); name == "" || value == "" {
			return errors.New("want NAME=VALUE, such as N=64, N=dynamic or real=f64")
		}
		opts.set[name] = value
		return nil
	})
	flags.Func("stem", "use `NAME` for the spec's generated files and types, and its tuning file", func(stem string) error {
		opts.stem = stem
		return gocode.CheckStem(stem)
	})
	flags.BoolVar(&opts.NoFuse, "no-fuse", false, "give each statement its own kernels, and skip the check of dispatches")
	flags.BoolVar(&opts.NoAlias, "no-alias", false, "give each temp its own bytes")
	passes := func(names *[]string) func(string) error {
		return func(value string) error {
			*names = append(*names, strings.Split(value, ",")...)
			return opts.Check()
		}
	}
	flags.Func("dump", "print each program after `PASS`, or after all, on standard error", passes(&opts.Dump))
	flags.Func("off", "leave out `PASS`, and skip the check of dispatches", passes(&opts.Off))
	return &opts
}

// A compiled is a spec with its plan. Its shaders become SPIR-V only when a device asks for them.
type compiled struct {
	spec *ir.Spec
	*compile.Result
	// tuning has the entries of the spec's tuning file that still hold.
	tuning *tune.File
	// stale has the entries of tuning that were ignored.
	stale      []tune.Entry
	tuningPath string
}

// sources returns the paths of the spec and its imports, which no output may replace.
func (c *compiled) sources() []string { return append([]string{c.spec.File}, c.spec.Imports...) }

func (s *session) load(path string, opts *specOptions) (*ir.Spec, error) {
	source, err := s.readSpec(path)
	if err != nil {
		return nil, err
	}
	return check.Options{ReadFile: s.readSpec, Set: opts.set}.Load(path, source)
}

// compile makes every check of a spec that generating does.
func (s *session) compile(path string, opts *specOptions) (*compiled, error) {
	spec, err := s.load(path, opts)
	if err != nil {
		return nil, err
	}
	text, err := readTuning(path, opts.stem)
	if err != nil {
		return nil, err
	}
	tuningPath := specfile.TuningPath(path, opts.stem)
	tuning, err := tune.Parse(tuningPath, text)
	if err != nil {
		return nil, err
	}
	opts.DumpTo = s.stderr
	result, stale, err := tuning.Compile(spec, opts.Options)
	if err != nil {
		return nil, err
	}
	s.warn(tune.Warnings(tuningPath, stale))
	result.CompileShadersOnUse()
	return &compiled{spec, result, tuning, stale, tuningPath}, nil
}

// programs returns the program with the given name, or all for no name.
func (c *compiled) programs(name string) ([]string, error) {
	var names []string
	for _, p := range c.spec.Programs {
		names = append(names, p.Name)
	}
	switch {
	case name == "":
		return names, nil
	case slices.Contains(names, name):
		return []string{name}, nil
	}
	return nil, usagef("%s has no program %q, only %s%s", c.spec.File, name, strings.Join(names, ", "), diag.DidYouMean(name, names))
}

// specAndValues splits the operands SPEC [NAME=VALUE...].
func specAndValues(operands []string) (path string, values []string, err error) {
	if len(operands) == 0 {
		return "", nil, usagef("missing SPEC")
	}
	for _, value := range operands[1:] {
		if strings.Index(value, "=") < 1 {
			return "", nil, usageError{fmt.Errorf("argument %q: %w", value, datafile.ErrArgument)}
		}
	}
	return operands[0], operands[1:], nil
}

func inputFlag(flags *flag.FlagSet) *string {
	return flags.String("in", "", "read inputs from `FILE.json`; NAME=VALUE overrides them")
}

// gather reads the inputs in a JSON file, if there is one, and then those in NAME=VALUE arguments.
func gather(spec *ir.Spec, jsonFile string, values []string) (*datafile.Loader, error) {
	loader := datafile.NewLoader(spec)
	if jsonFile != "" {
		if err := loader.JSONFile(jsonFile); err != nil {
			return nil, err
		}
	}
	for _, value := range values {
		if err := loader.Argument(value); err != nil {
			return nil, err
		}
	}
	return loader, nil
}
