// Command benchmark checks and times the workloads in spec/ beside their peers, and writes the docs' tables and chart.
// Run it from the root of the repository, as make bench does.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"

	"github.com/kiln/kiln/runtime/compute"
)

func main() {
	only := flag.String("only", "", "run the workloads that match this `pattern`")
	peers := flag.String("peers", "", "read the peers' times from this `file`, which bench/peers.py wrote in the same run")
	chart := flag.String("chart", "", "write the chart to this SVG `file`")
	small := flag.Bool("small", false, "use small sizes, to try the checks on any device")
	profile := flag.Bool("profile", false, "also print the time of each kernel")
	flag.Parse()
	if err := measure(*only, *peers, *chart, options{small: *small, profile: *profile}); err != nil {
		fmt.Fprintln(os.Stderr, "benchmark:", err)
		os.Exit(1)
	}
}

func measure(only, peersFile, chartFile string, opts options) (err error) {
	pattern, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	peers, err := readPeers(peersFile)
	if err != nil {
		return err
	}
	name := os.Getenv("KILN_DEVICE")
	if name == "" {
		name = "vulkan"
	}
	dev, err := compute.OpenNamed(name)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dev.Close()) }()
	// Times at the real sizes mean nothing on a CPU, and would take hours.
	opts.small = opts.small || dev.Info().Kind == compute.SoftwareVulkan
	t := table{device: dev.Info().Name, peers: peers}
	var failures []error
	for _, w := range workloads {
		if !pattern.MatchString(w.name) {
			continue
		}
		result, err := w.measure(dev, opts)
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", w.name, err))
			continue
		}
		fmt.Fprintf(os.Stderr, "%-20s %10.1f µs\n", w.name, result.micros)
		t.results = append(t.results, result)
	}
	if opts.small {
		fmt.Printf("%d workloads gave right results at small sizes on %s\n", len(t.results), t.device)
		return errors.Join(failures...)
	}
	t.write(os.Stdout)
	if chartFile != "" && len(peers.times) > 0 {
		failures = append(failures, os.WriteFile(chartFile, t.chart(), 0o644))
	}
	return errors.Join(failures...)
}
