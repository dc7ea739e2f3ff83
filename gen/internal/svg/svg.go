// Package svg draws arena layouts: time runs down the page, one row a stage, and bytes run across it.
package svg

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"strings"
)

// A Chart is one program.
type Chart struct {
	Title string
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
	left, y float64 // of the arena
}

// Draw returns an SVG document with the charts one under another.
func Draw(charts []Chart) []byte {
	longest := len("kernels")
	for _, chart := range charts {
		for _, stage := range chart.Stages {
			for _, kernel := range stage {
				longest = max(longest, len([]rune(shorten(kernel, maxLabel))))
			}
		}
	}
	c := &canvas{left: 2*margin + float64(longest)*charWidth, y: margin}
	for _, chart := range charts {
		c.chart(chart)
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%.0f" viewBox="0 0 %.0[1]f %.0[2]f" font-family="monospace" font-size="12">`+
		"\n"+`<rect width="100%%" height="100%%" fill="white"/>`+"\n%s</svg>\n", c.left+arenaWidth+3*margin, c.y, c.Bytes())
}

func (c *canvas) chart(chart Chart) {
	var size int64
	for _, b := range chart.Blocks {
		size = max(size, b.Offset+b.Bytes)
	}
	title := shorten(chart.Title, maxLabel) + ": nothing in the arena"
	if size > 0 {
		title = shorten(chart.Title, maxLabel) + ": an arena of " + formatBytes(size)
	}
	c.text(margin, c.y+lineHeight, `font-size="14" font-weight="bold"`, title)
	c.y += 3 * lineHeight
	c.text(c.left-margin, c.y-6, `text-anchor="end" fill="#666"`, "kernels")

	rows := []float64{c.y}
	for i, stage := range chart.Stages {
		height := float64(max(len(stage), 1)*lineHeight + rowPadding)
		fill := [2]string{"#f0f0f0", "#fafafa"}[i%2]
		fmt.Fprintf(c, `<rect x="%d" y="%.1f" width="%.1f" height="%.1f" fill="%s"/>`+"\n", margin/2, c.y, c.left+arenaWidth-margin/2, height, fill)
		for line, kernel := range stage {
			c.text(c.left-margin, c.y+float64((line+1)*lineHeight)+3, `text-anchor="end"`, shorten(kernel, maxLabel))
		}
		c.y += height
		rows = append(rows, c.y)
	}
	for tick := int64(0); tick <= ticks && size > 0; tick++ {
		x := c.left + float64(tick*arenaWidth/ticks)
		fmt.Fprintf(c, `<path d="M%.1f %.1fV%.1f" stroke="#ccc"/>`+"\n", x, rows[0]-3, c.y)
		c.text(x, rows[0]-6, `text-anchor="middle" fill="#666"`, formatBytes(size/ticks*tick))
	}
	for i, b := range chart.Blocks {
		if 0 <= b.First && b.First < b.Last && b.Last < len(rows) && b.Bytes > 0 {
			c.block(b, arenaWidth/float64(size), rows[b.First], rows[b.Last], palette[i%len(palette)])
		}
	}
	c.y += 2 * margin
}

// block draws b at least wide enough to see, with as much of its name and size as fits. A tooltip has all.
func (c *canvas) block(b Block, scale, top, bottom float64, fill string) {
	x, width := c.left+float64(b.Offset)*scale, max(float64(b.Bytes)*scale, 2)
	fmt.Fprintf(c, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="%s" stroke="#444" stroke-width="0.6"><title>%s</title></rect>`+"\n",
		x, top+1, width, bottom-top-2, fill, escape(fmt.Sprintf("%s: %d bytes at %d", b.Name, b.Bytes, b.Offset)))
	room := int(width/charWidth) - 1
	label := b.Name + " " + formatBytes(b.Bytes)
	if len([]rune(label)) > room {
		label = shorten(b.Name, room)
	}
	if label != "" {
		c.text(x+width/2, (top+bottom)/2+4, `text-anchor="middle"`, label)
	}
}

func (c *canvas) text(x, y float64, attributes, text string) {
	fmt.Fprintf(c, `<text x="%.1f" y="%.1f" %s>%s</text>`+"\n", x, y, attributes, escape(text))
}

func escape(text string) string {
	var escaped strings.Builder
	xml.EscapeText(&escaped, []byte(text)) // a Builder does not fail
	return escaped.String()
}

func shorten(text string, most int) string {
	runes := []rune(text)
	switch {
	case len(runes) <= most:
		return text
	case most < 2:
		return ""
	}
	return string(runes[:most-1]) + "…"
}

func formatBytes(n int64) string {
	size, units := float64(n), []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for size >= 1024 && len(units) > 1 {
		size, units = size/1024, units[1:]
	}
	return fmt.Sprintf("%.4g %s", size, units[0])
}
