package tune

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
)

// Compile compiles a spec with the schedules of a tuning file. It also returns the entries that it has ignored:
// those for a kernel that the spec no longer has, or with a schedule that the kernel cannot take.
func (f *File) Compile(spec *ir.Spec, options compile.Options) (result *compile.Result, stale []Entry, err error) {
	// Other passes give other kernels, which says nothing against the file.
	if len(f.Entries) == 0 || !options.Optimises() {
		result, err = compile.Spec(spec, options)
		return result, nil, err
	}
	used := make([]bool, len(f.Entries))
	options.Prefer = func(k compile.Kernel) (preferences []compile.Preference) {
		candidates := sync.OnceValue(k.Candidates)
		// defaults has, for each device, the sizes at which an earlier entry keeps them.
		defaults := map[string][]map[string]int{}
		for i, e := range f.Entries {
			if e.ID != k.ID || !hasDims(spec, e.Dims) {
				continue
			}
			if e.Schedule == Default {
				used[i], defaults[e.Device] = true, append(defaults[e.Device], e.Dims)
			} else if at := slices.IndexFunc(candidates(), e.names); at >= 0 {
				used[i] = true
				preferences = append(preferences, compile.Preference{Choice: candidates()[at], Model: e.Device, Near: e.Dims, Except: defaults[e.Device]})
			}
		}
		return preferences
	}
	if result, err = compile.Spec(spec, options); err != nil {
		return nil, nil, err
	}
	for i, e := range f.Entries {
		if !used[i] {
			stale = append(stale, e)
		}
	}
	return result, stale, nil
}

// names reports whether the entry's schedule is c, with its numbers in any order.
func (e Entry) names(c schedule.Choice) bool {
	words := func(text string) []string { return slices.Sorted(strings.FieldsSeq(text)) }
	return slices.Equal(words(e.Schedule), words(c.String()))
}

func hasDims(spec *ir.Spec, dims map[string]int) bool {
	for name := range dims {
		if !slices.ContainsFunc(spec.Dims, func(dim *ir.Dim) bool { return dim.Name == name }) {
			return false
		}
	}
	return true
}

// Drop removes the stale entries of one model of device. Those of others stay, as a reminder to tune there again.
func (f *File) Drop(stale []Entry, device string) {
	f.Entries = slices.DeleteFunc(f.Entries, func(e Entry) bool { return e.Device == device && slices.ContainsFunc(stale, e.sameCase) })
}

// Warnings returns a line for each stale entry of the file at path.
func Warnings(path string, stale []Entry) (lines []string) {
	for _, e := range stale {
		where := e.Device
		for _, dim := range slices.Sorted(maps.Keys(e.Dims)) {
			where += fmt.Sprintf(", %s=%d", dim, e.Dims[dim])
		}
		lines = append(lines, fmt.Sprintf("%s: ignoring the stale entry for kernel %s on %s: the kernel, its dims or its schedules have changed; run kiln tune again", path, e.Kernel, where))
	}
	return lines
}
