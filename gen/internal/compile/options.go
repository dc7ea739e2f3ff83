package compile

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/target"
)

// Options switch passes off, show them, and ask for Go loops and for other schedules.
type Options struct {
	// NoFuse gives each statement its own kernels, and NoAlias each temp its own bytes.
	NoFuse, NoAlias bool
	Loops           bool
	// Off names the passes to leave out.
	Off []string
	// Dump names the passes after which each program is written to DumpTo. AllPasses stands for each.
	Dump   []string
	DumpTo io.Writer
	// Verify checks the program after each pass, as Off and Dump also do.
	Verify bool
	// GPU, if set, replaces the numbers of target.Vulkan.
	GPU *target.GPU
	// Prefer, if set, returns the schedules that a kernel tries before its defaults.
	Prefer func(Kernel) []Preference
}

// AllPasses in Options.Dump stands for every pass.
const AllPasses = "all"

// Check refuses the names of passes that there are not, or that cannot be off.
func (o *Options) Check() error {
	var all, optional []string
	for _, pass := range Passes() {
		if all = append(all, pass.Name); pass.Optional() {
			optional = append(optional, pass.Name)
		}
	}
	for _, name := range o.Dump {
		if name != AllPasses && !slices.Contains(all, name) {
			return fmt.Errorf("there is no pass %q%s\nthe passes are %s", name, diag.DidYouMean(name, all), strings.Join(all, ", "))
		}
	}
	for _, name := range o.Off {
		if slices.Contains(optional, name) {
			continue
		}
		cause := fmt.Sprintf("there is no pass %q%s", name, diag.DidYouMean(name, all))
		if slices.Contains(all, name) {
			cause = fmt.Sprintf("no program can do without the pass %s", name)
		}
		return fmt.Errorf("%s\nthese can be off: %s", cause, strings.Join(optional, ", "))
	}
	return nil
}

// Optimises reports whether all passes run as they usually do.
func (o *Options) Optimises() bool { return !o.NoFuse && !o.NoAlias && len(o.Off) == 0 }

func (o *Options) dumps(pass Pass) bool {
	return slices.Contains(o.Dump, pass.Name) || slices.Contains(o.Dump, AllPasses)
}

func (o *Options) verifies() bool { return o.Verify || len(o.Off)+len(o.Dump) > 0 }
