package measure

import (
	"fmt"
	"io"
	"slices"
	"time"
)

const (
	// leastRepeats is the fewest times of which a median discards an outlier.
	leastRepeats = 3
	// silence is how long a user waits for a sign of life.
	silence = 3 * time.Second
)

// A Meter decides how long measurements repeat, and reports their progress. Subjects may share one.
type Meter struct {
	// Budget is the time for each measurement, resets included. It may change between them.
	Budget   time.Duration
	progress io.Writer
	spoke    time.Time
}

// NewMeter returns a meter that writes lines of progress to progress.
func NewMeter(budget time.Duration, progress io.Writer) *Meter {
	return &Meter{Budget: budget, progress: progress, spoke: time.Now()}
}

// Say tells what is going on, if nothing has been said for a while.
func (m *Meter) Say(format string, args ...any) {
	if time.Since(m.spoke) > silence {
		fmt.Fprintf(m.progress, format+"...\n", args...)
		m.spoke = time.Now()
	}
}

// repeat calls once for the length of the budget, and at least leastRepeats times.
func (m *Meter) repeat(what string, once func() error) error {
	for n, start := 1, time.Now(); n <= leastRepeats || time.Since(start) < m.Budget; n++ {
		m.Say("%s %d", what, n)
		if err := once(); err != nil {
			return err
		}
	}
	return nil
}

// A Timing sums up the repeats of one measurement.
type Timing struct {
	Median  time.Duration
	Repeats int
}

func timingOf(times []time.Duration) Timing {
	slices.Sort(times)
	return Timing{times[len(times)/2], len(times)}
}

// Brief rounds d to three or four digits.
func Brief(d time.Duration) time.Duration {
	unit := time.Nanosecond
	for d/unit >= 2000 {
		unit *= 10
	}
	return d.Round(unit)
}
