package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/data/datafile"
	"github.com/kiln/kiln/gen/internal/front/check"
	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/tune"
)

// readAtMost reads one byte more than limit, so that its caller can refuse a file of any size at once.
func readAtMost(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit+1))
}

func (s *session) readSpec(path string) ([]byte, error) {
	source, err := readAtMost(path, syntax.MaxSize)
	s.sources[path] = source
	return source, err
}

// readTuning returns the text of a spec's tuning file, or none if there is no such file.
func readTuning(spec string) ([]byte, error) {
	text, err := os.ReadFile(tune.Path(spec))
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

func compileFlags(flags *flag.FlagSet) *compile.Options {
	var opts compile.Options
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
	stale []tune.Entry
}

// compile makes every check of a spec that generating does.
func (s *session) compile(path string, opts *compile.Options) (*compiled, error) {
	source, err := s.readSpec(path)
	if err != nil {
		return nil, err
	}
	spec, err := check.Load(path, source)
	if err != nil {
		return nil, err
	}
	text, err := readTuning(path)
	if err != nil {
		return nil, err
	}
	tuning, err := tune.Parse(tune.Path(path), text)
	if err != nil {
		return nil, err
	}
	opts.DumpTo = s.stderr
	result, stale, err := tuning.Compile(spec, *opts)
	if err != nil {
		return nil, err
	}
	s.warn(tune.Warnings(tune.Path(path), stale))
	result.CompileShadersOnUse()
	return &compiled{spec, result, tuning, stale}, nil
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
