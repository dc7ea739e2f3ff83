package fuse

import (
	"fmt"
	"strings"

	"github.com/kiln/kiln/gen/internal/ir"
)

// Name names the kernel after its rules.
func (k *Kernel) Name() string {
	rules := k.Rules
	if len(rules) > 4 {
		return rules[0] + ".." + rules[len(rules)-1]
	}
	return strings.Join(rules, "+")
}

// Doc says what the kernel computes, for a comment in its code.
func (k *Kernel) Doc() []string {
	const most = 12
	var lines []string
	for _, nest := range k.Nests {
		for _, member := range nest.Members {
			lines = append(lines, ir.Shorten(member.String()))
		}
	}
	if len(lines) > most {
		lines = append(lines[:most], fmt.Sprintf("and %d more", len(lines)-most))
	}
	return lines
}
