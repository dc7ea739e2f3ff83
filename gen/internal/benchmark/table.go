package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
)

// peers is what bench/peers.py measured: microseconds by workload and peer.
type peers struct {
	versions string
	times    map[string]map[string]float64
}

var peerNames = map[string]string{
	"eager": "PyTorch", "compile": "torch.compile", "jax": "JAX", "cupy": "CuPy", "cudnn": "cuDNN", "flash": "FlashAttention-2",
	"graph": "torch.compile in a CUDA graph", "eager_graph": "PyTorch in a CUDA graph", "efficient": "PyTorch's memory-efficient attention",
}

func readPeers(file string) (p peers, err error) {
	if file == "" {
		return p, nil
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return p, err
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil {
		return p, fmt.Errorf("%s: %w", file, err)
	}
	p.versions = strings.ReplaceAll(fmt.Sprintf("torch %s, JAX %s", fields["torch"], fields["jax"]), `"`, "")
	p.times = map[string]map[string]float64{}
	for name, field := range fields {
		var times map[string]float64
		if json.Unmarshal(field, &times) == nil {
			p.times[name] = times
		}
	}
	return p, nil
}

func (p peers) fastest(workload string) (name string, micros float64) {
	for _, peer := range slices.Sorted(maps.Keys(p.times[workload])) {
		if t := p.times[workload][peer]; name == "" || t < micros {
			name, micros = peerNames[peer], t
		}
	}
	return name, micros
}

type table struct {
	device  string
	peers   peers
	results []result
	// copyRate is the bytes that a copy reads and writes in a second.
	copyRate float64
}

// mostForwardPasses is the target for the time of a forward and a backward pass together.
const mostForwardPasses = 4

func (t table) result(name string) (r result, ran bool) {
	at := slices.IndexFunc(t.results, func(r result) bool { return r.name == name })
	if at < 0 {
		return r, false
	}
	return t.results[at], true
}

// write prints the results as Markdown.
func (t table) write(w io.Writer) {
	var kernels, programs, variations, gradients, streams []string
	logs, compared := 0.0, 0
	for _, r := range t.results {
		if forward, ran := t.result(r.forward); ran {
			gradients = append(gradients, fmt.Sprintf("| %s | %.0f | %.0f | %.2f | %d |", r.name, r.micros, forward.micros, r.micros/forward.micros, mostForwardPasses))
		}
		switch {
		case r.program && r.hasPeers():
			programs = append(programs, fmt.Sprintf("| %s | %s | %s |", r.name, r.sizeText(), t.comparison(r)))
		case r.hasPeers():
			kernels = append(kernels, fmt.Sprintf("| %s | %s |", r.name, t.comparison(r)))
			if peer, micros := t.peers.fastest(r.name); peer != "" {
				logs, compared = logs+math.Log(micros/r.micros), compared+1
			}
		case r.streams:
			rate := r.work / r.micros * 1e6
			streams = append(streams, fmt.Sprintf("| %s | %s | %.0f | %.0f | %.0f%% | %s |", r.name, r.sizeText(), r.micros, rate/1e9, 100*rate/t.copyRate, r.leastShare()))
		default:
			if base, ran := t.result(r.base); ran {
				kept := (r.work / r.micros) / (base.work / base.micros)
				variations = append(variations, fmt.Sprintf("| %s | %s | %.0f | %.0f%% | %s |", r.name, r.sizeText(), r.micros, 100*kept, r.leastShare()))
			}
		}
	}
	if compared > 0 {
		kernels = append(kernels, fmt.Sprintf("| geometric mean | | | | %.2f | |", math.Exp(logs/float64(compared))))
	}
	fmt.Fprintf(w, "\n%s %s\n", t.device, t.peers.versions)
	section := func(head string, rows []string) {
		if len(rows) > 0 {
			fmt.Fprintf(w, "\n%s\n%s\n", head, strings.Join(rows, "\n"))
		}
	}
	section("| workload | kiln, µs | fastest peer | its time, µs | ratio | target |\n|---|--:|---|--:|--:|--:|", kernels)
	section("| program | size | kiln, µs | fastest peer | its time, µs | ratio | target |\n|---|---|--:|---|--:|--:|--:|", programs)
	section("| variation | size | kiln, µs | throughput kept | target |\n|---|---|--:|--:|--:|", variations)
	section("| gradient | kiln, µs | forward alone, µs | multiple | at most |\n|---|--:|--:|--:|--:|", gradients)
	section(fmt.Sprintf("| product | size | kiln, µs | GB/s | share of a copy's %.0f | target |\n|---|---|--:|--:|--:|--:|", t.copyRate/1e9), streams)
}

func (w workload) leastShare() string {
	if w.least == 0 {
		return "none"
	}
	return fmt.Sprintf("%.0f%%", 100*w.least)
}

// comparison returns the cells from kiln's time to the target.
func (t table) comparison(r result) string {
	target := "none"
	if r.least > 0 {
		target = fmt.Sprint(r.least)
	}
	peer, micros := t.peers.fastest(r.name)
	if peer == "" {
		return fmt.Sprintf("%.0f | not run | | | %s", r.micros, target)
	}
	return fmt.Sprintf("%.0f | %s | %.0f | %.2f | %s", r.micros, peer, micros, micros/r.micros, target)
}

func (w workload) sizeText() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(w.size), "[]"), " ", " x ")
}

// chart draws each ratio that has a target as a bar from 1, on a logarithmic scale, with a tick at the target.
func (t table) chart() []byte {
	const row, top, one, octave = 24, 56, 320, 110
	rows := slices.DeleteFunc(slices.Clone(t.results), func(r result) bool { return r.least == 0 || t.peers.times[r.name] == nil })
	x := func(ratio float64) float64 { return one + octave*math.Log2(ratio) }
	var svg bytes.Buffer
	bottom := top + row*len(rows)
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 %d" font-family="sans-serif" font-size="13">`+"\n", bottom+32)
	fmt.Fprintf(&svg, `<rect width="100%%" height="100%%" fill="white"/>`+"\n")
	fmt.Fprintf(&svg, `<text x="16" y="22" font-weight="bold">Speed over the fastest peer, on %s</text>`+"\n", html.EscapeString(t.device))
	fmt.Fprintf(&svg, `<text x="16" y="40" fill="#555">%s. A tick marks each target.</text>`+"\n", html.EscapeString(t.peers.versions))
	for _, ratio := range []float64{0.25, 0.5, 1, 2, 4, 8} {
		fmt.Fprintf(&svg, `<path d="M%.0f %dV%d" stroke="#ccc"/><text x="%.0[1]f" y="%[4]d" text-anchor="middle">%g×</text>`+"\n", x(ratio), top, bottom, bottom+18, ratio)
	}
	for i, r := range rows {
		_, micros := t.peers.fastest(r.name)
		y, end := top+row*i, x(micros/r.micros)
		fmt.Fprintf(&svg, `<text x="16" y="%d">%s</text>`, y+16, r.name)
		fmt.Fprintf(&svg, `<rect x="%.1f" y="%d" width="%.1f" height="16" fill="#d9622b"/>`, min(one, end), y+4, math.Abs(end-one))
		fmt.Fprintf(&svg, `<path d="M%.1f %dv20" stroke="black"/>`, x(r.least), y+2)
		fmt.Fprintf(&svg, `<text x="%.1f" y="%d">%.2f</text>`+"\n", max(one, end, x(r.least))+6, y+16, micros/r.micros)
	}
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}
