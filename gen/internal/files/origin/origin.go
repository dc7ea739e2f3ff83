// Package origin traces the output in a folder back to its specs, so that one spec does not replace another's and none is left without one.
//
// Output records only the file name of its spec, so that it is the same wherever that lies, and a package may
// take several calls to generate. So a spec that is not in this call has to be looked for.
package origin

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/back/gocode"
	"github.com/kiln/kiln/gen/internal/files/output"
)

// A Folder is one that specs are about to be generated into.
type Folder struct {
	dir   string
	specs []string
	// stem replaces that of the specs' files, if it is set.
	stem    string
	entries []output.Entry
	finder
}

// Survey lists the output that dir has already. The specs are the paths of those in this call, and stem is its -stem.
func Survey(dir string, specs []string, stem string) (*Folder, error) {
	entries, err := output.List(dir)
	if err != nil {
		return nil, err
	}
	return &Folder{dir, specs, stem, entries, newFinder(dir, specs)}, nil
}

func (f *Folder) stemOf(spec string) string { return cmp.Or(f.stem, gocode.Stem(spec)) }

// Clash returns the error for two specs that would write one file.
func Clash(earlier, spec, file string) error {
	return fmt.Errorf("%s and %s would both write %s; rename one, or delete that file if %[2]s is to replace %[1]s", earlier, spec, file)
}

// CheckNames refuses a spec whose output would take the place of that of a spec with another name.
func (f *Folder) CheckNames() error {
	for _, spec := range f.specs {
		stem := f.stemOf(spec)
		for _, e := range f.entries {
			// A folder of shaders names no spec, and the Go file beside it says more.
			earlier := f.specOf(e.Stem)
			if !strings.EqualFold(e.Stem, stem) || e.Spec != earlier || e.Stem == stem && (earlier == "" || earlier == output.SpecName(spec)) {
				continue
			}
			others := slices.DeleteFunc(f.find(earlier), func(other string) bool { return sameFile(other, spec) })
			switch {
			case e.Stem == stem && len(others) > 0:
				return Clash(others[0], spec, e.Path)
			case len(others) > 0:
				return fmt.Errorf("%s and %s would both write %s where letter case is ignored; rename one", others[0], spec, e.Path)
			case e.Stem != stem:
				return fmt.Errorf("%s is left over, and differs only in letter case from the output of %s; delete it and its shaders", e.Path, spec)
			}
		}
	}
	return nil
}

// Namesakes returns the other files with the name of spec that its Go file may have come from.
func (f *Folder) Namesakes(spec string) []string {
	// When the folder's own spec is edited, a copy of its old text elsewhere is only a backup.
	edited := f.belongs(spec) && !isOlder(spec, filepath.Join(f.dir, output.GoFile(f.stemOf(spec))))
	return slices.DeleteFunc(f.findAll(output.SpecName(spec)), func(other string) bool {
		return sameFile(other, spec) || edited && !f.belongs(other)
	})
}

// CheckOrphans names the output whose spec has been renamed or deleted, or now has other stems.
func (f *Folder) CheckOrphans() error {
	var errs []error
	for _, e := range f.entries {
		if slices.ContainsFunc(f.specs, func(spec string) bool { return f.stemOf(spec) == e.Stem }) {
			continue
		}
		switch spec := f.specOf(e.Stem); {
		case spec == "":
			errs = append(errs, fmt.Errorf("%s: left over, with no %s; delete it", e.Path, output.GoFile(e.Stem)))
		case len(f.find(spec)) == 0:
			errs = append(errs, fmt.Errorf("%s: left over from %s; delete it, or if that spec still exists, give it to this command too", e.Path, spec))
		case f.abandoned(spec, e.Stem):
			errs = append(errs, fmt.Errorf("%s: left over from %s, to which no go:generate line gives the stem %s; delete it, or add that line", e.Path, spec, e.Stem))
		}
	}
	return errors.Join(errs...)
}

// abandoned reports whether go:generate lines name a spec, and none with this stem. Of a spec that none names, nothing is known.
func (f *Folder) abandoned(spec, stem string) bool {
	var stems []string
	for _, c := range f.calls() {
		if output.SpecName(c.path) == spec {
			stems = append(stems, c.stem)
		}
	}
	return len(stems) > 0 && !slices.Contains(stems, stem)
}

// specOf returns the name of the spec that wrote the files with this stem, or "" if they are only shaders.
func (f *Folder) specOf(stem string) string {
	for _, e := range f.entries {
		if e.Stem == stem && e.Spec != "" {
			return e.Spec
		}
	}
	return ""
}

func isOlder(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && infoA.ModTime().Before(infoB.ModTime())
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
