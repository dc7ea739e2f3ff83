package fuse

import (
	"fmt"
	"strings"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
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

// lines lists the nest's members under a heading.
func (n *Nest) lines(indent string) []string {
	lines := []string{fmt.Sprintf("%s%s nest, stage %d", indent, n.Schedule(), n.stage)}
	for _, member := range n.Members {
		lines = append(lines, indent+"  "+member.String())
	}
	return lines
}

// String lists the kernels, or the nests if there are none yet, or else the nodes.
func (p *Program) String() string {
	if p.Nests == nil {
		return p.Program.String()
	}
	var text strings.Builder
	flow.Write(&text, p.Items, "", func(block *flow.Block) (lines []string) {
		for _, k := range p.Kernels[block] {
			lines = append(lines, "kernel "+k.Name())
			for _, nest := range k.Nests {
				lines = append(lines, nest.lines("  ")...)
			}
		}
		for _, nest := range p.Nests[block] {
			if p.Kernels == nil {
				lines = append(lines, nest.lines("")...)
			}
		}
		return lines
	})
	return text.String()
}
