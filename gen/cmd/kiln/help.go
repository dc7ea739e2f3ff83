package main

import (
	"flag"
	"fmt"
	"io"
	"strings"

	"github.com/kiln/kiln/gen/internal/compile"
)

func writeOverview(w io.Writer) {
	fmt.Fprint(w, "kiln compiles YAML specs into fused Vulkan kernels with a typed Go API.\n\nusage: kiln COMMAND [ARGUMENTS]\n\n")
	for _, c := range commands {
		fmt.Fprintf(w, "  %-10s%s\n", c.name, c.summary)
	}
	fmt.Fprint(w, "\nRun \"kiln help COMMAND\" for its flags and examples, and for the passes that -dump and -off take.\n"+
		"The exit status is 0, 1 for a bad spec, bad data, stale output or a failed run, or 2 for bad usage.\n")
}

// spell returns a flag as it is typed, such as "-o DIR", and what it does.
func spell(f *flag.Flag) (typed, usage string) {
	value, usage := flag.UnquoteUsage(f)
	return strings.TrimSpace("-" + f.Name + " " + value), usage
}

func (c *command) usage(flags *flag.FlagSet) string {
	line := "usage: kiln " + c.name
	flags.VisitAll(func(f *flag.Flag) {
		typed, _ := spell(f)
		line += " [" + typed + "]"
	})
	return strings.TrimSpace(line + " " + c.operands)
}

func (c *command) writeHelp(w io.Writer, flags *flag.FlagSet) {
	fmt.Fprintf(w, "%s\n\n%s\n", c.usage(flags), c.details)
	heading := "\nflags:\n"
	flags.VisitAll(func(f *flag.Flag) {
		typed, usage := spell(f)
		if f.DefValue != "" && f.DefValue != "false" && f.DefValue != "0" {
			usage += " (default " + f.DefValue + ")"
		}
		fmt.Fprintf(w, "%s  %-17s%s\n", heading, typed, usage)
		heading = ""
	})
	if flags.Lookup("dump") != nil {
		writePasses(w)
	}
	fmt.Fprintf(w, "\nexamples:\n  %s\n", strings.Join(c.examples, "\n  "))
}

func writePasses(w io.Writer) {
	fmt.Fprint(w, "\npasses, in order; those with a * can be off:\n")
	for _, pass := range compile.Passes() {
		mark := " "
		if pass.Optional() {
			mark = "*"
		}
		fmt.Fprintf(w, "  %s %-11s%s\n", mark, pass.Name, pass.Does)
	}
}
