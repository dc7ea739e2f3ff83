// Command benchmark checks and times the workloads in spec/ and bench/specs/ beside their peers, and writes the docs' tables and chart.
// Run it from the root of the repository, as make bench does.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"time"

	"github.com/kiln/kiln/runtime/compute"
)

func main() {
	only := flag.String("only", "", "run the workloads that match this `pattern`, and the forward passes of the gradients among them")
	one := flag.String("one", "", "run the workload with this `name` in this process, and print its raw figures")
	peers := flag.String("peers", "", "read the peers' times from this `file`, which bench/peers.py wrote in the same run")
	chart := flag.String("chart", "", "write the chart to this SVG `file`")
	small := flag.Bool("small", false, "use small sizes, to try the checks on any device")
	profile := flag.Bool("profile", false, "also print the time of each kernel")
	idle := flag.Duration("idle", 8*time.Second, "leave the device idle for this `duration` before timing a workload that has peers")
	flag.Parse()
	opts := options{small: *small, profile: *profile, idle: *idle}
	var err error
	if *one != "" {
		err = measureOne(*one, opts)
	} else {
		err = measureAll(*only, *peers, *chart, opts)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "benchmark:", err)
		os.Exit(1)
	}
}

// rawFormat is a workload's microseconds, which are 0 at a small size, its work, and the device.
const rawFormat = "%g %g %q\n"

// withDevice opens the device that the workloads run on, and gives use the options that suit it.
func withDevice(opts options, use func(*compute.Device, options) error) error {
	dev, err := compute.OpenNamed(cmp.Or(os.Getenv("KILN_DEVICE"), "vulkan"))
	if err != nil {
		return err
	}
	// Times at the real sizes mean nothing on a CPU, and would take hours.
	opts.small = opts.small || dev.Info().Kind == compute.SoftwareVulkan
	return errors.Join(use(dev, opts), dev.Close())
}

func measureOne(name string, opts options) error {
	at := slices.IndexFunc(workloads, func(w workload) bool { return w.name == name })
	if at < 0 {
		return fmt.Errorf("there is no workload %q", name)
	}
	return withDevice(opts, func(dev *compute.Device, opts options) error {
		r, err := workloads[at].measure(dev, opts)
		if err == nil {
			fmt.Printf(rawFormat, r.micros, r.work, dev.Info().Name)
		}
		return err
	})
}

// measureApart runs a workload in a process of its own, so that no other keeps the card awake for it.
func (w workload) measureApart() (r result, device string, err error) {
	self, err := os.Executable()
	if err != nil {
		return r, "", err
	}
	child := exec.Command(self, append([]string{"-one", w.name}, os.Args[1:]...)...)
	child.Stderr = os.Stderr
	raw, err := child.Output()
	if err != nil {
		return r, "", err
	}
	r.workload = w
	_, err = fmt.Sscanf(string(raw), rawFormat, &r.micros, &r.work, &device)
	return r, device, err
}

// chosenBy reports whether a pattern matches the workload or its gradient.
func (w workload) chosenBy(pattern *regexp.Regexp) bool {
	return slices.ContainsFunc(workloads, func(other workload) bool {
		return (other.name == w.name || other.forward == w.name) && pattern.MatchString(other.name)
	})
}

// measureAll runs the workloads that have peers, each apart, and then the others in this process.
func measureAll(only, peersFile, chartFile string, opts options) error {
	pattern, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	var t table
	if t.peers, err = readPeers(peersFile); err != nil {
		return err
	}
	var failures []error
	record := func(w workload, r result, device string, err error) {
		switch {
		case err != nil:
			failures = append(failures, fmt.Errorf("%s: %w", w.name, err))
		case r.micros == 0:
			fmt.Printf("%-24s right at a small size on %s\n", w.name, device)
		default:
			fmt.Fprintf(os.Stderr, "%-24s %10.1f µs\n", w.name, r.micros)
			t.results, t.device = append(t.results, r), device
		}
	}
	var others []workload
	for _, w := range workloads {
		switch {
		case !w.chosenBy(pattern):
		case w.hasPeers():
			r, device, err := w.measureApart()
			record(w, r, device, err)
		default:
			others = append(others, w)
		}
	}
	opened := withDevice(opts, func(dev *compute.Device, opts options) error {
		for _, w := range others {
			r, err := w.measure(dev, opts)
			record(w, r, dev.Info().Name, err)
		}
		if slices.ContainsFunc(t.results, func(r result) bool { return r.streams }) {
			t.copyRate, err = compute.CopyBandwidth(context.Background(), dev)
		}
		return err
	})
	if len(t.results) > 0 {
		t.write(os.Stdout)
	}
	if chartFile != "" && len(t.results) > 0 && len(t.peers.times) > 0 {
		failures = append(failures, os.WriteFile(chartFile, t.chart(), 0o644))
	}
	return errors.Join(append(failures, opened)...)
}
