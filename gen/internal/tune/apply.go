package tune

import (
	"fmt"
	"reflect"
	"slices"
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
		for i, e := range f.Entries {
			if e.ID != k.ID || !hasDims(spec, e.Dims) {
				continue
			}
			if e.Schedule == Default {
				used[i] = true
			} else if at := slices.IndexFunc(candidates(), func(c schedule.Choice) bool { return c.String() == e.Schedule }); at >= 0 {
				used[i] = true
				preferences = append(preferences, compile.Preference{Choice: candidates()[at], Model: e.Device, Near: e.Dims})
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

func hasDims(spec *ir.Spec, dims map[string]int) bool {
	for name := range dims {
		if !slices.ContainsFunc(spec.Dims, func(dim *ir.Dim) bool { return dim.Name == name }) {
			return false
		}
	}
	return true
}

// Drop removes the entries that Compile has found stale.
func (f *File) Drop(stale []Entry) {
	f.Entries = slices.DeleteFunc(f.Entries, func(e Entry) bool {
		return slices.ContainsFunc(stale, func(other Entry) bool { return reflect.DeepEqual(e, other) })
	})
}

// Warnings returns a line for each stale entry of the file at path.
func Warnings(path string, stale []Entry) (lines []string) {
	for _, e := range stale {
		lines = append(lines, fmt.Sprintf("%s: ignoring the stale entry for kernel %s on %s: the kernel or its schedules have changed; run kiln tune again", path, e.Kernel, e.Device))
	}
	return lines
}
