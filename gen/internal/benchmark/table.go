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

var peerNames = map[string]string{"eager": "PyTorch", "compile": "torch.compile", "jax": "JAX", "cupy": "CuPy", "graph": "torch.compile in a CUDA graph"}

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
}

// write prints the results as Markdown.
func (t table) write(w io.Writer) {
	fmt.Fprintf(w, "\n%s %s\n\n| workload | kiln, µs | fastest peer | its time, µs | ratio | target |\n|---|--:|---|--:|--:|--:|\n", t.device, t.peers.versions)
	logs, compared := 0.0, 0
	for _, r := range t.results {
		if peer, micros := t.peers.fastest(r.name); peer != "" {
			fmt.Fprintf(w, "| %s | %.0f | %s | %.0f | %.2f | %g |\n", r.name, r.micros, peer, micros, micros/r.micros, r.least)
			logs, compared = logs+math.Log(micros/r.micros), compared+1
		} else if r.base == "" {
			fmt.Fprintf(w, "| %s | %.0f | not run | | | %g |\n", r.name, r.micros, r.least)
		}
	}
	if compared > 0 {
		fmt.Fprintf(w, "| geometric mean | | | | %.2f | |\n", math.Exp(logs/float64(compared)))
	}
	fmt.Fprint(w, "\n| variation | size | kiln, µs | throughput kept |\n|---|---|--:|--:|\n")
	for _, r := range t.results {
		if at := slices.IndexFunc(t.results, func(base result) bool { return base.name == r.base }); at >= 0 {
			base, size := t.results[at], strings.ReplaceAll(strings.Trim(fmt.Sprint(r.size), "[]"), " ", " x ")
			fmt.Fprintf(w, "| %s | %s | %.0f | %.0f%% |\n", r.name, size, r.micros, 100*(r.work/r.micros)/(base.work/base.micros))
		}
	}
}

// chart draws each ratio as a bar from 1, on a logarithmic scale, with a tick at its target.
func (t table) chart() []byte {
	const row, top, one, octave = 24, 56, 230, 150
	rows := slices.DeleteFunc(slices.Clone(t.results), func(r result) bool { return t.peers.times[r.name] == nil })
	x := func(ratio float64) float64 { return one + octave*math.Log2(ratio) }
	var svg bytes.Buffer
	bottom := top + row*len(rows)
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 %d" font-family="sans-serif" font-size="13">`+"\n", bottom+32)
	fmt.Fprintf(&svg, `<rect width="100%%" height="100%%" fill="white"/>`+"\n")
	fmt.Fprintf(&svg, `<text x="16" y="22" font-weight="bold">Speed over the fastest peer, on %s</text>`+"\n", html.EscapeString(t.device))
	fmt.Fprintf(&svg, `<text x="16" y="40" fill="#555">%s. A tick marks each target.</text>`+"\n", html.EscapeString(t.peers.versions))
	for _, ratio := range []float64{0.5, 1, 2, 4, 8} {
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
