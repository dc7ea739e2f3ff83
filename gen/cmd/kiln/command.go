package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"

	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/front/library"
)

// The exit statuses.
const (
	exitOK = iota
	exitFailed
	exitUsage
)

// A command is one of kiln's verbs.
type command struct {
	name     string
	summary  string
	operands string
	details  string
	examples []string
	// setup declares the flags and returns what runs once they are parsed.
	setup func(flags *flag.FlagSet) action
}

type action func(s *session, operands []string) error

var commands = []*command{
	initCommand, generateCommand, runCommand, explainCommand, benchCommand, tuneCommand, planCommand, devicesCommand, versionCommand,
}

// A session is one use of the command.
type session struct {
	ctx            context.Context
	stdout, stderr io.Writer
	// sources has the specs and imports read so far, so that errors can show their lines.
	sources map[string][]byte
}

// A usageError is a fault in the command line itself.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func run(args []string, stdout, stderr io.Writer) int {
	if len(args) == 0 {
		writeOverview(stderr)
		return exitUsage
	}
	name, args := args[0], args[1:]
	switch name {
	case "help", "-h", "-help", "--help":
		if len(args) == 0 || args[0] == "help" {
			writeOverview(stdout)
			return exitOK
		}
		name, args = args[0], []string{"-h"}
	case "-version", "--version":
		name = versionCommand.name
	}
	var names []string
	for _, c := range commands {
		if c.name == name {
			return c.run(&session{context.Background(), stdout, stderr, map[string][]byte{}}, args)
		}
		names = append(names, c.name)
	}
	fmt.Fprintf(stderr, "kiln: unknown command %q%s\nRun \"kiln help\" for the commands.\n", name, diag.DidYouMean(name, names))
	return exitUsage
}

func (c *command) run(s *session, args []string) int {
	flags := flag.NewFlagSet(c.name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	act := c.setup(flags)
	operands, err := parseAnywhere(flags, args)
	if errors.Is(err, flag.ErrHelp) {
		c.writeHelp(s.stdout, flags)
		return exitOK
	} else if err != nil {
		err = usageError{err}
	} else {
		err = act(s, operands)
	}

	if err == nil {
		return exitOK
	}
	if _, ok := errors.AsType[usageError](err); ok {
		fmt.Fprintf(s.stderr, "kiln %s: %v\n%s\nRun \"kiln help %[1]s\" for more.\n", c.name, err, c.usage(flags))
		return exitUsage
	}
	s.report(err)
	return exitFailed
}

// parseAnywhere lets flags follow operands, which package flag does not. After "--" all are operands.
func parseAnywhere(flags *flag.FlagSet, args []string) (operands []string, err error) {
	for {
		if err := flags.Parse(args); err != nil {
			return nil, err
		}
		rest := flags.Args()
		if used := len(args) - len(rest); len(rest) == 0 || used > 0 && args[used-1] == "--" {
			return append(operands, rest...), nil
		}
		operands, args = append(operands, rest[0]), rest[1:]
	}
}

// report writes err, with the source line under each error in a spec.
func (s *session) report(err error) {
	list, inSpec := errors.AsType[diag.List](err)
	joined, isJoined := err.(interface{ Unwrap() []error })
	switch {
	case inSpec && isJoined:
		for _, err := range joined.Unwrap() {
			s.report(err)
		}
	case inSpec && len(list) > 0:
		diag.Render(s.stderr, list, s.source)
	default:
		for line := range strings.Lines(err.Error()) {
			fmt.Fprintln(s.stderr, "kiln:", strings.TrimSuffix(line, "\n"))
		}
	}
}

// source returns the text of a file that an error points into, which may be one of the standard library's.
func (s *session) source(file string) []byte {
	source, ok := s.sources[file]
	if !ok {
		source, _ = library.Source(strings.TrimSuffix(file, ".yaml"))
	}
	return source
}

// exactly checks that operands has one element for each of the names.
func exactly(operands []string, names ...string) error {
	switch {
	case len(operands) < len(names):
		return usagef("missing %s", names[len(operands)])
	case len(operands) > len(names):
		return usagef("unexpected argument %q", operands[len(names)])
	}
	return nil
}
