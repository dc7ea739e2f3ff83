package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"text/tabwriter"

	"github.com/kiln/kiln/runtime/compute"
)

const referenceDevice = "reference"

var devicesCommand = &command{
	name:     "devices",
	summary:  "list the devices",
	details:  "Lists the devices, best first. Any part of a Vulkan device's name works in -device and KILN_DEVICE.",
	examples: []string{"kiln devices"},
	setup:    func(*flag.FlagSet) action { return listDevices },
}

func listDevices(s *session, operands []string) error {
	if err := exactly(operands); err != nil {
		return err
	}
	devices, err := compute.Devices()
	if err != nil {
		s.report(err)
	}
	table := tabwriter.NewWriter(s.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "name\tkind\tfor")
	for _, d := range devices {
		use := "generated code, kiln run, kiln bench"
		if d.Kind == compute.GoLoops {
			use = "generated code"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", d.Name, d.Kind, use)
	}
	fmt.Fprintf(table, "%s\tinterpreter\tkiln run\n", referenceDevice)
	for _, d := range devices {
		if d.MatrixUnits != "" {
			fmt.Fprintf(table, "\nmatrix units of %s: %s\n", d.Name, d.MatrixUnits)
		}
	}
	return table.Flush()
}

// deviceFlag returns a function that gives the chosen device's name once the flags are parsed.
func deviceFlag(flags *flag.FlagSet) func() string {
	name := flags.String("device", "", "use the Vulkan device with `D` in its name (default KILN_DEVICE, else the best)")
	return func() string { return cmp.Or(*name, os.Getenv("KILN_DEVICE"), "vulkan") }
}

// openVulkan refuses the Go loops, which exist only once generated code has been compiled.
func openVulkan(name string) (*compute.Device, error) {
	dev, err := compute.OpenNamed(name)
	switch {
	case errors.Is(err, compute.ErrNoDevice):
		return nil, fmt.Errorf("%w\n\"kiln devices\" lists the devices; \"kiln run -device %s\" needs none", err, referenceDevice)
	case err == nil && dev.Info().Kind == compute.GoLoops:
		return nil, errors.Join(fmt.Errorf("device %q is only for generated code; name a Vulkan device, or %q for kiln run", name, referenceDevice), dev.Close())
	}
	return dev, err
}
