// Command benchmark checks and times the workloads in spec/ and bench/specs/ beside their peers, and writes the docs' tables and chart.
// Run it from the root of the repository, as make bench does.
package main

import (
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
	only := flag.String("only", "", "run the workloads that match this `pattern`")
	one := flag.String("one", "", "run the workload with this `name` in this process, and print its raw figures")
	peers := flag.String("peers", "", "read the peers' times from this `file`, which bench/peers.py wrote in the same run")
	chart := flag.String("chart", "", "write the chart to this SVG `file`")
	small := flag.Bool("small", false, "use small sizes, to try the checks on any device")
	profile := flag.Bool("profile", false, "also print the time of each kernel")
	idle := flag.Duration("idle", 8*time.Second, "leave the device idle for this `duration` before timing a workload")
	flag.Parse()
	var err error
	if *one != "" {
		err = measureOne(*one, options{small: *small, profile: *profile, idle: *idle})
	} else {
		err = measureAll(*only, *peers, *chart)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "benchmark:", err)
		os.Exit(1)
	}
}

// rawFormat is a workload's microseconds, which are 0 at a small size, its work, and the device.
const rawFormat = "%g %g %q\n"

func measureOne(name string, opts options) (err error) {
	at := slices.IndexFunc(workloads, func(w workload) bool { return w.name == name })
	if at < 0 {
		return fmt.Errorf("there is no workload %q", name)
	}
	device := os.Getenv("KILN_DEVICE")
	if device == "" {
		device = "vulkan"
	}
	dev, err := compute.OpenNamed(device)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dev.Close()) }()
	// Times at the real sizes mean nothing on a CPU, and would take hours.
	opts.small = opts.small || dev.Info().Kind == compute.SoftwareVulkan
	r, err := workloads[at].measure(dev, opts)
	if err == nil {
		fmt.Printf(rawFormat, r.micros, r.work, dev.Info().Name)
	}
	return err
}

// measureAll gives each workload a process of its own, one after another, so that none keeps the card awake for the next.
func measureAll(only, peersFile, chartFile string) error {
	pattern, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	var t table
	if t.peers, err = readPeers(peersFile); err != nil {
		return err
	}
	var failures []error
	for _, w := range workloads {
		if !pattern.MatchString(w.name) {
			continue
		}
		child, r := exec.Command(self, append([]string{"-one", w.name}, os.Args[1:]...)...), result{workload: w}
		child.Stderr = os.Stderr
		raw, err := child.Output()
		if err == nil {
			_, err = fmt.Sscanf(string(raw), rawFormat, &r.micros, &r.work, &t.device)
		}
		switch {
		case err != nil:
			failures = append(failures, fmt.Errorf("%s: %w", w.name, err))
		case r.micros == 0:
			fmt.Printf("%-20s right at a small size on %s\n", w.name, t.device)
		default:
			fmt.Fprintf(os.Stderr, "%-20s %10.1f µs\n", w.name, r.micros)
			t.results = append(t.results, r)
		}
	}
	if len(t.results) > 0 {
		t.write(os.Stdout)
	}
	if chartFile != "" && len(t.results) > 0 && len(t.peers.times) > 0 {
		failures = append(failures, os.WriteFile(chartFile, t.chart(), 0o644))
	}
	return errors.Join(failures...)
}
