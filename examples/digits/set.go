package main

import (
	"errors"
	"image"
	"image/color"
	"image/draw"
	"math/rand/v2"
)

const (
	side = NetworkSide
	area = side * side
)

type example struct {
	pixels *[area]uint8
	label  uint8
}

type set []example

func (s set) shuffle(source *rand.Rand) {
	source.Shuffle(len(s), func(i, j int) { s[i], s[j] = s[j], s[i] })
}

// sets returns the examples to learn from, and others to be tested on. There are no files, or two, or four.
func sets(o options, source *rand.Rand) (training, test set, err error) {
	if len(o.files) == 0 {
		training = scribbles(source, o.scribbles)
	} else if training, err = loadSet(o.files[0], o.files[1]); err != nil {
		return nil, nil, err
	}
	if len(o.files) == 4 {
		test, err = loadSet(o.files[2], o.files[3])
		return training, test, err
	}
	held := len(training) / 6
	if held == 0 {
		return nil, nil, errors.New("a sixth of the images are held back for the test, so there must be at least 6")
	}
	// A file may be sorted by class.
	training.shuffle(source)
	return training[held:], training[:held], nil
}

// sheet has a row for each class, with the first examples that were taken for it. Mistakes are red.
func (s set) sheet(guesses []uint8) *image.RGBA {
	const columns = 32
	sheet := image.NewRGBA(image.Rect(0, 0, columns*side, NetworkClasses*side))
	draw.Draw(sheet, sheet.Rect, image.Black, image.Point{}, draw.Src)
	var filled [NetworkClasses]int
	for i, guess := range guesses {
		if filled[guess] == columns {
			continue
		}
		for at, level := range s[i].pixels {
			ink := color.RGBA{level, level, level, 255}
			if guess != s[i].label {
				ink = color.RGBA{max(level, 96), level / 4, level / 4, 255}
			}
			sheet.SetRGBA(filled[guess]*side+at%side, int(guess)*side+at/side, ink)
		}
		filled[guess]++
	}
	return sheet
}

// accuracy returns the share of the examples that were guessed right.
func (s set) accuracy(guesses []uint8) float64 {
	right := 0
	for i, guess := range guesses {
		if guess == s[i].label {
			right++
		}
	}
	return float64(right) / float64(len(s))
}
