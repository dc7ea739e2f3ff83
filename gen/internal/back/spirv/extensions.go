package spirv

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	directive = regexp.MustCompile(`(?m)^#extension (\w+)`)
	complaint = regexp.MustCompile(`extension not supported: (\w+)`)
)

// Missing is a sorted list of extensions of GLSL that glslang does not know. As an error it is an [errors.ErrUnsupported].
type Missing []string

// FindMissing returns those among the extensions that the sources name. Without any glslang, that is all of them.
func FindMissing(ctx context.Context, sources ...string) Missing {
	named := submatches(directive, strings.Join(sources, "\n"))
	if len(named) == 0 {
		return nil
	}
	// Unlike "require", "enable" only warns, and so one run names them all. It stops at the one that needs a newer target, which sorts last.
	probe := "#version 450\n"
	for _, name := range named {
		probe += "#extension " + name + " : enable\n"
	}
	_, log, err := run(ctx, probe+"void main() {}\n", usualFlags)
	if errors.Is(err, ErrNoGlslang) {
		return named
	}
	return submatches(complaint, log)
}

// Affects reports whether a shader names any of the extensions.
func (m Missing) Affects(glsl string) bool {
	return slices.ContainsFunc(submatches(directive, glsl), func(name string) bool { return slices.Contains(m, name) })
}

func (m Missing) Error() string {
	return fmt.Sprintf("there is no glslang with %s on PATH; install version 16 or later, from conda-forge, Homebrew or the Vulkan SDK", strings.Join(m, " and "))
}

func (Missing) Is(target error) bool { return target == errors.ErrUnsupported }

func submatches(pattern *regexp.Regexp, text string) (names []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	slices.Sort(names)
	return slices.Compact(names)
}
