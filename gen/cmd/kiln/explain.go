package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"encoding/xml"
	"flag"
	"fmt"

	"github.com/kiln/kiln/gen/internal/files/atomicfile"
	"github.com/kiln/kiln/gen/internal/report/explain"
	"github.com/kiln/kiln/gen/internal/report/svg"
)

var explainCommand = &command{
	name:     "explain",
	summary:  "show a spec's kernels and memory layout",
	operands: "SPEC [NAME=VALUE...]",
	details: "Shows each program's kernels with their arithmetic, workgroups and bytes, why each boundary between\n" +
		"them stands, what fusion saved, and where the temps lie in the arena. NAME=VALUE is as for kiln run,\n" +
		"but only sizes matter. Dims and params that are left out get sample values, which the report states.",
	examples: []string{
		"kiln explain norm.yaml Rows=100000",
		"kiln explain -json norm.yaml",
		"kiln explain -no-fuse -svg arena.svg norm.yaml",
	},
	setup: func(flags *flag.FlagSet) action {
		asJSON := flags.Bool("json", false, "print JSON instead of text")
		picture := flags.String("svg", "", "also draw kernels against arena bytes in `FILE`")
		ranks := flags.Int("ranks", explain.SampleRanks, "describe a spec with distribute on one of `N` ranks")
		in, opts := inputFlag(flags), compileFlags(flags)

		return func(s *session, operands []string) error {
			path, values, err := specAndValues(operands)
			if err != nil {
				return err
			}
			if *ranks < 1 || *ranks > mostRanks {
				return usagef("-ranks is %d, want 1 to %d", *ranks, mostRanks)
			}
			c, err := s.compile(path, opts)
			if err != nil {
				return err
			}
			loader, err := gather(c.spec, *in, values)
			if err != nil {
				return err
			}
			report, err := explain.At(c.Result, loader, *ranks)
			if err != nil {
				return err
			}
			if *picture != "" {
				file := atomicfile.File{Path: *picture, Data: bytes.NewReader(svg.Draw(c.charts(report)))}
				if err := svgKind.Write([]atomicfile.File{file}, append(loader.Paths(), c.sources()...)); err != nil {
					return err
				}
			}
			if !*asJSON {
				return report.WriteText(s.stdout)
			}
			encoder := json.NewEncoder(s.stdout)
			encoder.SetIndent("", "  ")
			encoder.SetEscapeHTML(false)
			return encoder.Encode(report)
		}
	},
}

// mostRanks is more than any machine has, and few enough to list their blocks.
const mostRanks = 1 << 24

var svgKind = atomicfile.Kind{Name: "an SVG picture", Matches: isSVG}

// isSVG reports whether a file is XML whose root is an svg element.
func isSVG(file *bufio.Reader) bool {
	for decoder := xml.NewDecoder(file); ; {
		token, err := decoder.RawToken()
		if err != nil {
			return false
		}
		switch token := token.(type) {
		case xml.StartElement:
			return token.Name.Local == "svg"
		case xml.CharData:
			if len(bytes.Trim(token, "\ufeff \t\r\n")) > 0 {
				return false
			}
		}
	}
}

func (c *compiled) charts(report *explain.Report) (charts []svg.Chart) {
	var dims string
	for _, d := range c.spec.Dims {
		if n, ok := report.SampleDims[d.Name]; ok && !d.Hidden {
			dims += fmt.Sprintf(", %s=%d", d.Name, n)
		}
	}
	for _, p := range c.spec.Programs {
		program := report.Programs[p.Name]
		chart := svg.Chart{Title: p.Name + dims, Bytes: program.ArenaBytes, Stages: program.Stages}
		for _, t := range program.Temps {
			chart.Blocks = append(chart.Blocks, svg.Block{Name: t.Name, Offset: t.Offset, Bytes: t.Bytes, First: t.First, Last: t.Last})
		}
		charts = append(charts, chart)
	}
	return charts
}
