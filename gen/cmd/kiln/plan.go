package main

import (
	"errors"
	"flag"
	"fmt"
	"math"

	"github.com/kiln/kiln/gen/arena"
	"github.com/kiln/kiln/gen/internal/data/arenacsv"
	"github.com/kiln/kiln/internal/textfile"
)

// planSteps keeps a search that fails under 20 seconds on one core.
const planSteps = 10_000_000_000

var planCommand = &command{
	name:     "plan",
	summary:  "lay out buffers with the arena planner alone",
	operands: "FILE.csv",
	details: "Reads rows of id,lower,upper,size, each a buffer that is live from lower up to, not including,\n" +
		"upper. Prints them with an offset column. If the plan is over the capacity it is still printed,\n" +
		"and the exit status is 1.",
	examples: []string{"kiln plan buffers.csv", "kiln plan -capacity 1048576 -align 256 buffers.csv"},
	setup: func(flags *flag.FlagSet) action {
		capacity := flags.Int64("capacity", 0, "search until the plan fits `BYTES`, instead of for the smallest")
		alignment := flags.Int64("align", 1, "make offsets multiples of `BYTES`")
		steps := flags.Uint64("steps", planSteps, "end the search after `N` steps")

		return func(s *session, operands []string) error {
			if err := exactly(operands, "FILE.csv"); err != nil {
				return err
			}
			if *capacity < 0 || *capacity == 0 && isSet(flags, "capacity") || *alignment < 1 {
				return usagef("-capacity and -align must be positive")
			}
			return s.plan(operands[0], arena.Options{Alignment: *alignment, Capacity: *capacity, Steps: int(min(*steps, math.MaxInt))})
		}
	},
}

func isSet(flags *flag.FlagSet, name string) (set bool) {
	flags.Visit(func(f *flag.Flag) { set = set || f.Name == name })
	return set
}

func (s *session) plan(path string, opts arena.Options) error {
	data, err := textfile.ReadAtMost(path, arenacsv.MaxSize)
	if err != nil {
		return err
	}
	table, err := arenacsv.Read(data)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	layout, missed := arena.Plan(table.Buffers, opts)
	if missed != nil && !errors.Is(missed, arena.ErrCapacity) {
		return fmt.Errorf("%s: %w", path, missed)
	}
	if err := arena.Check(table.Buffers, layout, opts.Alignment); err != nil {
		return err
	}
	return errors.Join(table.Write(s.stdout, layout.Offsets), missed)
}
