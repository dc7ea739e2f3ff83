package main

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/measure"
	"github.com/kiln/kiln/gen/internal/mid/work"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/plan"
)

var benchCommand = &command{
	name:     "bench",
	summary:  "time a spec's programs, kernel by kernel",
	operands: "SPEC [NAME=VALUE...]",
	details: "Times whole runs by the host's clock, then each kernel alone by the device's, and compares the\n" +
		"bytes that it touches with what the device copies in that time. NAME=VALUE is as for kiln run.\n" +
		"An in buffer that is not given holds seeded random data, so dynamic dims need a value.\n" +
		"Every run starts with the state buffers as given, or zero.",
	examples: []string{"kiln bench norm.yaml Rows=100000", "kiln bench -no-fuse -time 200ms norm.yaml x=x.npy"},
	setup: func(flags *flag.FlagSet) action {
		program := flags.String("program", "", "time only program `P`")
		device, in, opts := deviceFlag(flags), inputFlag(flags), compileFlags(flags)
		budget := flags.Duration("time", time.Second, "repeat each measurement for `DURATION`")

		return func(s *session, operands []string) (err error) {
			path, values, err := specAndValues(operands)
			if err != nil {
				return err
			}
			if device() == referenceDevice {
				return usagef("device %q has no kernels to time; name a Vulkan device", referenceDevice)
			}
			if *budget < 0 {
				return usagef("-time must not be negative")
			}
			b := &bench{session: s, budget: *budget}
			if b.compiled, err = s.compile(path, opts); err != nil {
				return err
			}
			programs, err := b.programs(*program)
			if err != nil {
				return err
			}
			loader, err := gather(b.spec, *in, values)
			if err != nil {
				return err
			}
			if b.inputs, err = loader.Partial(); err != nil {
				return err
			}
			return b.run(device(), programs)
		}
	},
}

type bench struct {
	*session
	*compiled
	inputs    tensor.Inputs
	budget    time.Duration
	subject   *measure.Subject
	bandwidth float64
}

func (b *bench) run(device string, programs []string) (err error) {
	meter := measure.NewMeter(b.budget, b.stderr)
	dev, err := openVulkan(device)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dev.Close()) }()
	if b.bandwidth, err = compute.CopyBandwidth(b.ctx, dev); err != nil {
		return err
	}
	fmt.Fprintf(b.stdout, "%s: a copy moves %.1f GB/s\n", dev.Info().Name, b.bandwidth/1e9)
	if b.subject, err = measure.Load(dev, b.spec, b.Plan, b.inputs, meter); err != nil {
		return err
	}
	for _, program := range programs {
		if err := b.program(program); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) program(name string) error {
	if err := b.subject.Fill(b.ctx, name); err != nil {
		return err
	}
	runs, err := b.subject.Runs(b.ctx, name)
	if err != nil {
		return err
	}
	fmt.Fprintf(b.stdout, "\n%s: %s a run, the median of %d\n", name, measure.Brief(runs.Median), runs.Repeats)
	kernels, err := b.subject.Kernels(b.ctx, name)
	if err != nil {
		return err
	}
	index := slices.IndexFunc(b.Plan.Programs, func(p plan.Program) bool { return p.Name == name })
	sizes := work.SizesOf(b.Plan, b.subject.Inputs())
	return b.writeTable(kernels, work.NewCounter(b.Single.Spec, sizes).Kernels(b.Single.Program(index, &sizes.Env).Program))
}

func (b *bench) writeTable(kernels []measure.Kernel, totals map[int]work.Total) error {
	table := tabwriter.NewWriter(b.stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "launches\ttime\tGB/s\tof copy\tGop/s\t  kernel")
	guessed := false
	for _, k := range kernels {
		operations, bytes, mark := 0.0, float64(k.BoundBytes), ""
		if total, ok := totals[k.Index]; ok {
			operations, bytes = total.Of(k.Launches)
			if total.Guessed {
				guessed, mark = true, " *"
			}
		}
		took := max(k.Median, time.Nanosecond)
		rate := bytes / took.Seconds()
		fmt.Fprintf(table, "%d\t%s\t%.1f\t%.0f%%\t%.1f\t  %s%s\n",
			k.Launches, measure.Brief(took), rate/1e9, 100*rate/b.bandwidth, operations/took.Seconds()/1e9, k.Name, mark)
	}
	if guessed {
		fmt.Fprintln(table, "* Data decides how long its loops are, so its rates are estimates, and may be far too high.")
	}
	return table.Flush()
}
