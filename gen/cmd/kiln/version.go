package main

import (
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
)

var versionCommand = &command{
	name:     "version",
	summary:  "print kiln's version",
	details:  "Prints the version of kiln's module, and of the Go that built it.",
	examples: []string{"kiln version"},
	setup:    func(*flag.FlagSet) action { return printVersion },
}

func printVersion(s *session, operands []string) error {
	if err := exactly(operands); err != nil {
		return err
	}
	version := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		version = info.Main.Version
	}
	_, err := fmt.Fprintf(s.stdout, "kiln %s %s %s/%s\n", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}
