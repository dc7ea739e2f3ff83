package explain

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// WriteText writes the report for people.
func (r *Report) WriteText(w io.Writer) error {
	var text strings.Builder
	r.write(&text, "")
	if r.Distributed != nil {
		text.WriteString("\n")
		r.Distributed.write(&text, ", on one rank under MPI")
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func (r *Report) write(text *strings.Builder, where string) {
	for i, name := range r.order {
		if i > 0 {
			text.WriteString("\n")
		}
		p := r.Programs[name]
		fmt.Fprintf(text, "program %s%s\n", name, where)
		table := tabwriter.NewWriter(text, 0, 0, 2, ' ', 0)
		fmt.Fprintf(table, "  \tfused\tunfused\n  dispatches\t%d\t%d\n  bindings\t%d\t%d\n  bytes moved\t%s\t%s\n",
			p.Dispatches, p.DispatchesUnfused, p.Bindings, p.BindingsUnfused, size(p.BytesMoved), size(p.BytesMovedUnfused))
		table.Flush()
		fmt.Fprintf(text, "  distinct buffers: %d; shared subexpressions: %d\n", p.Buffers, p.Shared)
		if len(r.SampleDims) > 0 {
			fmt.Fprintf(text, "  bytes are counted with each dynamic dim at %d\n", sampleDim)
		}
		text.WriteString("\n")
		writeSteps(text, p.Steps, "  ")
		fmt.Fprintf(text, "\n  arena: %s, for at most %s live at once\n", size(p.ArenaBytes), size(p.LiveBytes))
		for _, temp := range p.Temps {
			fmt.Fprintf(table, "    %s\tat %d\t%s\tstages %d to %d\n", temp.Name, temp.Offset, size(temp.Bytes), temp.First, temp.Last-1)
		}
		table.Flush()
	}
}

func writeSteps(text *strings.Builder, steps []Step, indent string) {
	const mostShared = 5
	for _, s := range steps {
		switch s.Kind {
		case "loop":
			fmt.Fprintf(text, "%s%s\n", indent, s.Name)
			writeSteps(text, s.Body, indent+"  ")
		case "kernel":
			fmt.Fprintf(text, "%skernel %s: %s, %s\n", indent, s.Name, s.Schedule, size(s.Bytes))
			line := func(label, separator string, items ...string) {
				if joined := strings.Join(items, separator); joined != "" {
					fmt.Fprintf(text, "%s  %-8s%s\n", indent, label, joined)
				}
			}
			line("split", "", s.Reason)
			line("reads", ", ", s.Reads...)
			line("writes", ", ", s.Writes...)
			shared := s.Shared
			if more := len(shared) - mostShared; more > 1 {
				shared = append(shared[:mostShared:mostShared], fmt.Sprintf("and %d more", more))
			}
			line("shares", "\n"+indent+strings.Repeat(" ", 10), shared...)
			line("shaders", ", ", s.Shaders...)
		default:
			fmt.Fprintf(text, "%s%s %s\n", indent, s.Kind, s.Name)
		}
	}
}

func size(bytes int64) string {
	value, units := float64(bytes), []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for value >= 1024 && len(units) > 1 {
		value, units = value/1024, units[1:]
	}
	return fmt.Sprintf("%.4g %s", value, units[0])
}
