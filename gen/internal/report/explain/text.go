package explain

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
)

// WriteText writes the report for people.
func (r *Report) WriteText(w io.Writer) error {
	var text strings.Builder
	r.writeSizes(&text)
	r.write(&text, "")
	if r.Distributed != nil {
		text.WriteString("\n")
		r.Distributed.writeRank(&text)
		r.Distributed.write(&text, ", on one rank under MPI")
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// writeSizes says at which dims and params the figures hold.
func (r *Report) writeSizes(text *strings.Builder) {
	var given, assumed []string
	add := func(name string, value int64) {
		if item := fmt.Sprintf("%s=%d", name, value); slices.Contains(r.Assumed, name) {
			assumed = append(assumed, item)
		} else {
			given = append(given, item)
		}
	}
	for _, dim := range r.spec.Source.Dims {
		add(dim.Name, int64(r.SampleDims[dim.Name]))
	}
	for _, param := range r.spec.Source.Params {
		if value, matters := r.Params[param.Name]; matters {
			add(param.Name, value)
		}
	}
	if given != nil {
		fmt.Fprintf(text, "at %s\n", strings.Join(given, ", "))
	}
	if assumed != nil {
		fmt.Fprintf(text, "assuming %s; give others as NAME=VALUE%s\n", strings.Join(assumed, ", "), r.entriesHint())
	}
	if writeNotes(text, r.Notes, ""); text.Len() > 0 {
		text.WriteString("\n")
	}
}

func (r *Report) entriesHint() string {
	for _, matrix := range r.spec.Sparse {
		if slices.Contains(r.Assumed, matrix.Source.Entries.Name) {
			return ", and a matrix's entries as " + matrix.Source.Name + "=FILE"
		}
	}
	return ""
}

func (r *Report) writeRank(text *strings.Builder) {
	fmt.Fprintf(text, "under MPI, for rank %d of %d\n", r.Rank, r.Ranks)
	writeNotes(text, r.Notes, "")
	text.WriteString("\n")
}

func writeNotes(text *strings.Builder, notes []Note, indent string) {
	for _, note := range notes {
		fmt.Fprintf(text, "%snote: %s\n", indent, note.Text)
	}
}

func (r *Report) write(text *strings.Builder, where string) {
	for i, name := range r.order {
		if i > 0 {
			text.WriteString("\n")
		}
		p := r.Programs[name]
		fmt.Fprintf(text, "program %s%s\n", name, where)
		fmt.Fprintf(text, "  one run: %s%s, %s read and written, %s in %s\n", hedge(p.AtMost, p.Guessed),
			counted(p.Operations, "operation"), size(p.Bytes), counted(p.Workgroups, "workgroup"), counted(p.Launches, "launch"))
		table := tabwriter.NewWriter(text, 0, 0, 2, ' ', 0)
		fmt.Fprintf(table, "  \tfused\tunfused\n  dispatches\t%d\t%d\n  bindings\t%d\t%d\n  bytes moved\t%s\t%s\n",
			p.Dispatches, p.DispatchesUnfused, p.Bindings, p.BindingsUnfused, size(p.BytesMoved), size(p.BytesMovedUnfused))
		table.Flush()
		fmt.Fprintf(text, "  distinct buffers: %d; shared subexpressions: %d\n", p.Buffers, p.Shared)
		writeNotes(text, p.Notes, "  ")
		text.WriteString("\n")
		writeSteps(text, p.Steps, "  ")
		fmt.Fprintf(text, "\n  arena: %s, for at most %s live at once\n", size(p.ArenaBytes), size(p.LiveBytes))
		for _, temp := range p.Temps {
			fmt.Fprintf(table, "    %s\tat %d\t%s\tstages %d to %d\n", temp.Name, temp.Offset, size(temp.Bytes), temp.First, temp.Last-1)
		}
		table.Flush()
		p.writeKept(text)
	}
}

func (p *Program) writeKept(text *strings.Builder) {
	if p.Kept == nil {
		return
	}
	fmt.Fprintf(text, "\n  kept for the backward pass: %s\n", size(p.KeptBytes))
	table := tabwriter.NewWriter(text, 0, 0, 2, ' ', 0)
	for _, kept := range p.Kept {
		fmt.Fprintf(table, "    %s\t%s%s\t%s\n", kept.Name, kept.Type, strings.ReplaceAll(fmt.Sprint(kept.Shape), " ", ", "), size(kept.Bytes))
	}
	table.Flush()
}

func writeSteps(text *strings.Builder, steps []Step, indent string) {
	const mostShared = 5
	for _, s := range steps {
		switch s.Kind {
		case "loop":
			fmt.Fprintf(text, "%s%s\n", indent, s.Name)
			writeSteps(text, s.Body, indent+"  ")
		case "kernel":
			fmt.Fprintf(text, "%skernel %s: %s, %s\n", indent, s.Name, s.Schedule, size(*s.Bytes))
			line := func(label, separator string, items ...string) {
				if joined := strings.Join(items, separator); joined != "" {
					fmt.Fprintf(text, "%s  %-8s%s\n", indent, label, joined)
				}
			}
			line("work", "", s.Work.describe())
			if s.Launches != 1 {
				line("repeats", "", hedge(s.AtMost, false)+counted(s.Launches, "time"))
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

func (w *Work) describe() string {
	operations := hedge(false, w.Guessed) + counted(w.Operations, "operation")
	if w.Variant == "" {
		return operations + "; no variant suits a typical GPU"
	}
	return fmt.Sprintf("%s in %s of %d, as variant %s", operations, counted(w.Workgroups, "workgroup"), w.Invocations, w.Variant)
}

func hedge(atMost, guessed bool) string {
	switch {
	case atMost && guessed:
		return "at most about "
	case atMost:
		return "at most "
	case guessed:
		return "about "
	}
	return ""
}

// counted writes a number of things.
func counted(n int64, thing string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(thing, "ch"):
		thing += "es"
	default:
		thing += "s"
	}
	return number(float64(n)) + " " + thing
}

// number writes a count in full below a million, and from there to four digits.
func number(n float64) string {
	if n < 1e6 {
		return fmt.Sprintf("%.0f", n)
	}
	for i, unit := range []string{"M", "G", "T", "P"} {
		if value := n / math.Pow10(6+3*i); value < 999.95 {
			return fmt.Sprintf("%.4g %s", value, unit)
		}
	}
	return fmt.Sprintf("%.4g", n)
}

func size(bytes int64) string {
	value, units := float64(bytes), []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for value >= 1024 && len(units) > 1 {
		value, units = value/1024, units[1:]
	}
	return fmt.Sprintf("%.4g %s", value, units[0])
}
