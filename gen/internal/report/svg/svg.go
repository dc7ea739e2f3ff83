// Package svg draws arena layouts: time runs down the page, one row a stage, and bytes run across it.
package svg

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"strings"
	"unicode/utf8"
)

// A Chart is one program.
type Chart struct {
	Title string
	// Bytes is the arena's size.
	Bytes int64
	// Stages has the names of the kernels in each stage.
	Stages [][]string
	Blocks []Block
}

// A Block is a temp that holds Bytes at Offset in the stages from First up to, not including, Last.
type Block struct {
	Name          string
	Offset, Bytes int64
	First, Last   int
}

// Lengths are in pixels.
const (
	margin     = 16
	charWidth  = 7.3 // of the monospace font
	lineHeight = 15
	rowPadding = 13
	arenaWidth = 720
	maxLabel   = 40 // characters
	ticks      = 4
)

var palette = []string{"#a6cee3", "#b2df8a", "#fdbf6f", "#cab2d6", "#fb9a99", "#8dd3c7", "#ffed6f", "#d9b99b"}

type canvas struct {
	bytes.Buffer
	left     float64 // of the arena
	right, y float64 // of all that is drawn
}

// Draw returns an SVG document with the charts one under another.
func Draw(charts []Chart) []byte {
	var longest float64
	for _, chart := range charts {
		for _, stage := range chart.Stages {
			for _, kernel := range stage {
				longest = max(longest, textWidth(shorten(kernel)))
			}
		}
	}
	c := &canvas{left: 2*margin + longest, y: margin}
	c.right = c.left + arenaWidth + 3*margin
	for _, chart := range charts {
		c.chart(chart)
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%.0f" viewBox="0 0 %.0[1]f %.0[2]f" font-family="monospace" font-size="12">`+
		"\n"+`<rect width="100%%" height="100%%" fill="white"/>`+"\n%s</svg>\n", c.right, c.y, c.Bytes())
}

func (c *canvas) chart(chart Chart) {
	title := chart.Title + ": nothing in the arena"
	if chart.Bytes > 0 {
		title = chart.Title + ": an arena of " + formatBytes(chart.Bytes)
	}
	c.text(margin, c.y+lineHeight, `font-size="14" font-weight="bold"`, title)
	c.y += 3 * lineHeight

	boxes := layOut(chart)
	rows, narrow := []float64{c.y}, make([][]box, len(chart.Stages))
	for _, b := range boxes {
		if !b.fits() {
			narrow[b.First] = append(narrow[b.First], b)
		}
	}
	for i, kernels := range chart.Stages {
		c.stage(i, kernels, narrow[i])
		rows = append(rows, c.y)
	}
	for tick := int64(0); tick <= ticks && chart.Bytes > 0; tick++ {
		x := c.left + float64(tick*arenaWidth/ticks)
		fmt.Fprintf(c, `<path d="M%.1f %.1fV%.1f" stroke="#ccc"/>`+"\n", x, rows[0]-3, c.y)
		c.text(x, rows[0]-6, `text-anchor="middle" fill="#666"`, formatBytes(chart.Bytes/ticks*tick))
	}
	for _, b := range boxes {
		top, bottom := rows[b.First], rows[b.Last]
		c.rect(c.left+b.x, top+1, b.width, bottom-top-2, b.fill, fmt.Sprintf("%s: %d bytes at %d", b.Name, b.Bytes, b.Offset))
		if b.fits() {
			c.text(c.left+b.x+b.width/2, (top+bottom)/2+4, `text-anchor="middle"`, b.label)
		}
	}
	c.y += 2 * margin
}

// A box is a block as it is drawn, wide enough to see.
type box struct {
	Block
	x, width    float64
	fill, label string
}

func (b *box) fits() bool { return textWidth(b.label)+charWidth <= b.width }

func layOut(chart Chart) (boxes []box) {
	for i, b := range chart.Blocks {
		if 0 <= b.First && b.First < b.Last && b.Last <= len(chart.Stages) && chart.Bytes > 0 {
			scale, label := arenaWidth/float64(chart.Bytes), shorten(b.Name)+" "+formatBytes(b.Bytes)
			boxes = append(boxes, box{b, float64(b.Offset) * scale, max(float64(b.Bytes)*scale, 4), palette[i%len(palette)], label})
		}
	}
	return boxes
}

// stage draws one row: its kernels on the left, and on the right a key to the boxes that start in it and are too narrow for their labels.
func (c *canvas) stage(index int, kernels []string, narrow []box) {
	height := float64(max(len(kernels), len(narrow), 1)*lineHeight + rowPadding)
	fill := [2]string{"#f0f0f0", "#fafafa"}[index%2]
	fmt.Fprintf(c, `<rect y="%.1f" width="100%%" height="%.1f" fill="%s"/>`+"\n", c.y, height, fill)
	baseline := func(line int) float64 { return c.y + float64((line+1)*lineHeight) + 3 }
	for line, kernel := range kernels {
		c.text(c.left-margin, baseline(line), `text-anchor="end"`, shorten(kernel))
	}
	for line, b := range narrow {
		x := c.left + arenaWidth + margin
		c.rect(x, baseline(line)-9, 10, 10, b.fill, "")
		c.text(x+margin, baseline(line), `text-anchor="start"`, b.label)
		c.right = max(c.right, x+2*margin+textWidth(b.label))
	}
	c.y += height
}

func (c *canvas) rect(x, y, width, height float64, fill, tooltip string) {
	fmt.Fprintf(c, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="%s" stroke="#444" stroke-width="0.6"><title>%s</title></rect>`+"\n",
		x, y, width, height, fill, escape(tooltip))
}

func (c *canvas) text(x, y float64, attributes, text string) {
	fmt.Fprintf(c, `<text x="%.1f" y="%.1f" %s>%s</text>`+"\n", x, y, attributes, escape(text))
}

func escape(text string) string {
	var escaped strings.Builder
	xml.EscapeText(&escaped, []byte(text)) // a Builder does not fail
	return escaped.String()
}

func textWidth(text string) float64 { return float64(utf8.RuneCountInString(text)) * charWidth }

func shorten(text string) string {
	if runes := []rune(text); len(runes) > maxLabel {
		return string(runes[:maxLabel-1]) + "…"
	}
	return text
}

func formatBytes(n int64) string {
	size, units := float64(n), []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for size >= 1024 && len(units) > 1 {
		size, units = size/1024, units[1:]
	}
	return fmt.Sprintf("%.4g %s", size, units[0])
}
