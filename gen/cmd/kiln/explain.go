package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"

	"github.com/kiln/kiln/gen/internal/svg"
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
			if *picture != "" {
				if err := os.WriteFile(*picture, svg.Draw(c.charts()), 0o666); err != nil {
					return err
				}
			}
			if !*asJSON {
				return c.Report.WriteText(s.stdout)
			}
			encoder := json.NewEncoder(s.stdout)
			encoder.SetIndent("", "  ")
			encoder.SetEscapeHTML(false)
			return encoder.Encode(c.Report)
		}
	},
}

func (c *compiled) charts() (charts []svg.Chart) {
	var dims string
	for _, d := range c.spec.Dims {
		if n, ok := c.Report.SampleDims[d.Name]; ok && !d.Hidden {
			dims += fmt.Sprintf(", %s=%d", d.Name, n)
		}
	}
	for _, p := range c.spec.Programs {
		report := c.Report.Programs[p.Name]
		chart := svg.Chart{Title: p.Name + dims, Bytes: report.ArenaBytes, Stages: report.Stages}
		for _, t := range report.Temps {
			chart.Blocks = append(chart.Blocks, svg.Block{Name: t.Name, Offset: t.Offset, Bytes: t.Bytes, First: t.First, Last: t.Last})
		}
		charts = append(charts, chart)
	}
	return charts
}
