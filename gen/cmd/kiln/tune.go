package main

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/kiln/kiln/gen/internal/files/atomicfile"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/measure"
	"github.com/kiln/kiln/gen/internal/tune"
)

var tuneCommand = &command{
	name:     "tune",
	summary:  "find the fastest schedules for this device",
	operands: "SPEC [NAME=VALUE...]",
	details: "Times each kernel's candidate schedules, the slowest kernel first, checks that their results agree, and\n" +
		"writes the best to STEM.tuning beside the spec. kiln generate then adds them for this model of device\n" +
		"and for dims within four times these; all else keeps the defaults. NAME=VALUE is as for kiln bench.",
	examples: []string{"kiln tune -time 5s norm.yaml Rows=1000", "kiln tune -time 2s -program normalize norm.yaml x=x.npy"},
	setup: func(flags *flag.FlagSet) action {
		program := flags.String("program", "", "tune only program `P`")
		device, in, opts := deviceFlag(flags), inputFlag(flags), compileFlags(flags)
		budget := flags.Duration("time", time.Minute, "stop after `DURATION` in all")

		return func(s *session, operands []string) (err error) {
			path, values, err := specAndValues(operands)
			switch {
			case err != nil:
				return err
			case device() == referenceDevice:
				return usagef("device %q has no kernels to time; name a Vulkan device", referenceDevice)
			case *budget <= 0:
				return usagef("-time must be more than 0")
			case !opts.Optimises():
				return usagef("tuning is for the kernels that kiln generate makes by default, so no pass can be off")
			}
			c, err := s.compile(path, opts)
			if err != nil {
				return err
			}
			if err := tuningKind.Check(c.tuningPath); err != nil {
				return err
			}
			programs, err := c.programs(*program)
			if err != nil {
				return err
			}
			loader, err := gather(c.spec, *in, values)
			if err != nil {
				return err
			}
			search := &tune.Search{Load: func() (*ir.Spec, error) { return s.load(path, opts) }, Progress: s.stderr}
			if search.Inputs, err = loader.Partial(); err != nil {
				return err
			}
			if search.Device, err = openVulkan(device()); err != nil {
				return err
			}
			defer func() { err = errors.Join(err, search.Device.Close()) }()
			fmt.Fprintf(s.stderr, "tuning on %s for up to %s\n", search.Device.Info().Name, *budget)
			findings, err := search.Run(s.ctx, programs, *budget)
			if len(findings) == 0 {
				return cmp.Or(err, errors.New("no kernel was timed, so there is nothing to write"))
			}
			// Entries that are stale under -set may hold without it, unless the file is this variant's own.
			if len(opts.set) == 0 || opts.stem != "" {
				c.tuning.Drop(c.stale, findings[0].Device)
			}
			return errors.Join(err, s.saveFindings(c, findings))
		}
	},
}

func (s *session) saveFindings(c *compiled, findings []tune.Finding) error {
	table := tabwriter.NewWriter(s.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "kernel\ttried\tdefault\tbest\tschedule")
	cut := false
	for _, f := range findings {
		fmt.Fprintf(table, "%s\t%d of %d\t%s\t%s\t%s\n", f.Kernel, f.Timed, f.Candidates, measure.Brief(f.Before), measure.Brief(f.After), f.Schedule)
		cut = cut || f.Timed < f.Candidates
	}
	c.tuning.Record(findings)
	text, err := c.tuning.Text()
	if err != nil {
		return err
	}
	if cut {
		fmt.Fprintln(table, "A longer -time would try more.")
	}
	path := c.tuningPath
	if err := cmp.Or(table.Flush(), tuningKind.Write([]atomicfile.File{{Path: path, Data: bytes.NewReader(text)}}, c.sources())); err != nil {
		return err
	}
	_, err = fmt.Fprintf(s.stdout, "wrote %s; run kiln generate to use it\n", path)
	return err
}

// tuningKind matches any file, since the command has already parsed the one that it replaces.
var tuningKind = atomicfile.Kind{Name: "a tuning file", Matches: func(*bufio.Reader) bool { return true }}
