package svg

import (
	"encoding/xml"
	"slices"
	"testing"
)

type rect struct {
	X      float64 `xml:"x,attr"`
	Y      float64 `xml:"y,attr"`
	Width  string  `xml:"width,attr"`
	Height string  `xml:"height,attr"`
	Title  string  `xml:"title"`
}

func TestDraw(t *testing.T) {
	const markup = `</text><a b="&">`
	var picture struct {
		Rects []rect   `xml:"rect"`
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal(Draw([]Chart{
		{Title: markup, Bytes: 4096, Stages: [][]string{{markup}, {"b", "c\x00"}}, Blocks: []Block{{markup, 0, 3072, 0, 2}, {"t", 3072, 1024, 1, 2}}},
		{Title: "empty"},
	}), &picture); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{markup + ": an arena of 4 KiB", markup, markup + " 3 KiB", "t 1 KiB", "empty: nothing in the arena"} {
		if !slices.Contains(picture.Texts, want) {
			t.Errorf("no text %q among %q", want, picture.Texts)
		}
	}
	blocks := slices.DeleteFunc(picture.Rects, func(r rect) bool { return r.Title == "" })
	if len(blocks) != 2 || blocks[0].Width != "540.0" || blocks[1].X != blocks[0].X+540 || blocks[1].Y <= blocks[0].Y || blocks[1].Title != "t: 1024 bytes at 3072" {
		t.Errorf("the blocks are %+v", blocks)
	}
}
