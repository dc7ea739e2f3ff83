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
	operands: "SPEC",
	details:  "Shows each program's kernels, why each boundary between them stands, what fusion saved,\nand where the temps lie in the arena.",
	examples: []string{
		"kiln explain norm.yaml",
		"kiln explain -json norm.yaml",
		"kiln explain -no-fuse -svg arena.svg norm.yaml",
	},
	setup: func(flags *flag.FlagSet) action {
		asJSON := flags.Bool("json", false, "print JSON instead of text")
		picture := flags.String("svg", "", "also draw kernels against arena bytes in `FILE`")
		opts := compileFlags(flags)

		return func(s *session, operands []string) error {
			if err := exactly(operands, "SPEC"); err != nil {
				return err
			}
			c, err := s.compile(operands[0], opts)
			if err != nil {
				return err
			}
			report, err := explain.New(c.Result)
			if err != nil {
				return err
			}
			if *picture != "" {
				file := atomicfile.File{Path: *picture, Data: bytes.NewReader(svg.Draw(c.charts(report)))}
				if err := svgKind.Write([]atomicfile.File{file}, operands); err != nil {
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
