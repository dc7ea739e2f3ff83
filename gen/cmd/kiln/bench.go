package main

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/kiln/kiln/gen/internal/data/execute"
	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/interp"
	"github.com/kiln/kiln/internal/sample"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/plan"
)

var benchCommand = &command{
	name:     "bench",
	summary:  "time a spec's programs, kernel by kernel",
	operands: "SPEC [NAME=VALUE...]",
	details: "Times whole runs by the host's clock, then each kernel alone by the device's, and compares the\n" +
		"bytes that it binds with what the device copies in that time. NAME=VALUE is as for kiln run.\n" +
		"An in buffer that is not given holds seeded random data, so dynamic dims need a value.",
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
			b := &bench{session: s, budget: *budget, spoke: time.Now()}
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
	loaded    *execute.Session
	bandwidth float64
	spoke     time.Time
}

func (b *bench) run(device string, programs []string) (err error) {
	dev, err := openVulkan(device)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dev.Close()) }()
	if b.bandwidth, err = compute.CopyBandwidth(b.ctx, dev); err != nil {
		return err
	}
	fmt.Fprintf(b.stdout, "%s: a copy moves %.1f GB/s\n", dev.Info().Name, b.bandwidth/1e9)
	if b.loaded, err = execute.Load(dev, b.Plan, b.inputs); err != nil {
		return err
	}
	for _, program := range programs {
		if err := b.warmUp(program); err != nil {
			return err
		}
		if err := b.measure(program); err != nil {
			return err
		}
	}
	return nil
}

// warmUp fills the in buffers that were not given, with ever tamer integers until the program runs without a fault.
func (b *bench) warmUp(program string) (err error) {
	dims := interp.BindDims(b.spec, b.inputs.Dims)
	for _, integers := range sample.Ranges {
		source, random := sample.NewSource(integers), map[string]*tensor.Tensor{}
		for _, buffer := range b.spec.Buffers {
			if buffer.Role != plan.In || b.inputs.Buffers[buffer.Name] != nil {
				continue
			}
			b.progress("%s: filling %s", program, buffer.Name)
			t := &tensor.Tensor{Type: buffer.Type, Shape: interp.Shape(buffer, dims)}
			if buffer.Entries != nil {
				t.Ptr, t.Col, t.Data = sample.Band(t.Type, t.Shape[0], t.Shape[1])
			} else {
				t.Data = source.Array(t.Type, tensor.Count(t.Shape))
			}
			random[buffer.Name] = t
		}
		if err := b.loaded.Write(random); err != nil {
			return err
		}
		err = b.loaded.Run(b.ctx, program)
		if _, faulted := errors.AsType[*compute.FaultError](err); !faulted || len(random) == 0 {
			return err
		}
		err = fmt.Errorf("%w\nrandom data does not suit this spec; give files for %s", err, strings.Join(slices.Sorted(maps.Keys(random)), ", "))
	}
	return err
}

func (b *bench) measure(program string) error {
	var runs []time.Duration
	err := b.repeat(program+": run", func() error {
		start := time.Now()
		err := b.loaded.Run(b.ctx, program)
		runs = append(runs, time.Since(start))
		return err
	})
	if err != nil {
		return err
	}
	fmt.Fprintf(b.stdout, "\n%s: %s a run, the median of %d\n", program, brief(median(runs)), len(runs))

	index := slices.IndexFunc(b.Plan.Programs, func(p plan.Program) bool { return p.Name == program })
	var kernels []compute.KernelTime
	times := map[int][]time.Duration{}
	err = b.repeat(program+": profile", func() (err error) {
		kernels, err = compute.Profile(b.ctx, b.loaded.Instance, index, b.inputs.Params)
		for i, k := range kernels {
			times[i] = append(times[i], k.Time)
		}
		return err
	})
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(b.stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "launches\ttime\tGB/s\tof copy\t  kernel")
	for i, k := range kernels {
		took := max(median(times[i]), time.Nanosecond)
		rate := float64(k.Bytes) / took.Seconds()
		fmt.Fprintf(table, "%d\t%s\t%.1f\t%.0f%%\t  %s\n", k.Launches, brief(took), rate/1e9, 100*rate/b.bandwidth, k.Name)
	}
	return table.Flush()
}

// repeat calls once for the length of the budget, and at least three times.
func (b *bench) repeat(what string, once func() error) error {
	for n, start := 1, time.Now(); n <= 3 || time.Since(start) < b.budget; n++ {
		b.progress("%s %d", what, n)
		if err := once(); err != nil {
			return err
		}
	}
	return nil
}

// progress says what is going on, if nothing has been said for a while.
func (b *bench) progress(format string, args ...any) {
	if time.Since(b.spoke) > 3*time.Second {
		fmt.Fprintf(b.stderr, format+"...\n", args...)
		b.spoke = time.Now()
	}
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}

// brief rounds d to three or four digits.
func brief(d time.Duration) time.Duration {
	unit := time.Nanosecond
	for d/unit >= 2000 {
		unit *= 10
	}
	return d.Round(unit)
}
