package numbercsv

import (
	"encoding/csv"
	"fmt"
	"regexp"
	"strings"

	"github.com/kiln/kiln/internal/number"
)

// A dialect is how a file writes its rows and numbers.
type dialect struct {
	separator rune
	// mark is the decimal mark, or 0 if the file does not show whether 1.234 and 1,234 are fractions or thousands.
	mark rune
}

var (
	// separatorLine is what Excel takes as the first line of a file.
	separatorLine = regexp.MustCompile(`^"?sep=([,;\t|])"?\n`)
	quotedField   = regexp.MustCompile(`"[^"]*"`)
	// These find a mark that cannot separate thousands, and a number whose mark could.
	decimalPoint   = decimalMark(`\.`)
	decimalComma   = decimalMark(`,`)
	maybeThousands = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}[.,]\d{3}$`)
)

func decimalMark(mark string) *regexp.Regexp {
	return regexp.MustCompile(strings.ReplaceAll(`\d_(\d\d?\b|\d{4}|\d+[eE])|(\b0|\d{4})_\d`, "_", mark))
}

// detect returns the dialect of text, and text with every line that is no row left empty.
func detect(text string) (dialect, string) {
	d := dialect{mark: '.'}
	if line := separatorLine.FindStringSubmatch(text); line != nil {
		d.separator, text = rune(line[1][0]), text[len(line[0])-1:]
	}
	var rows strings.Builder
	rows.Grow(len(text))
	// The second row is a better sample than the first, whose names may hold any character.
	sample, seen := "", 0
	for line := range strings.Lines(text) {
		trimmed := strings.TrimSpace(line)
		if trimmed == "" || trimmed[0] == '#' && !cellError.MatchString(trimmed) {
			rows.WriteByte('\n')
			continue
		}
		if seen < 2 {
			sample, seen = trimmed, seen+1
		}
		rows.WriteString(line)
	}
	if d.separator == 0 {
		d.separator = separatorOf(sample)
	}
	if d.separator == ';' || d.separator == '\t' {
		d.mark = markOf(rows.String(), d.separator)
	}
	return d, rows.String()
}

func separatorOf(row string) rune {
	row = strings.ReplaceAll(quotedField.ReplaceAllString(row, "x"), ",\t", ",")
	// A comma may be a decimal mark beside the first three, and spaces may pad any of them.
	for _, separator := range ";\t|, " {
		if strings.ContainsRune(row, separator) {
			return separator
		}
	}
	return ','
}

// markOf returns the decimal mark that the numbers in text show. Spreadsheets that write a decimal comma separate with semicolons or tabs.
func markOf(text string, separator rune) rune {
	fields := strings.FieldsFuncSeq(text, func(r rune) bool { return r == separator || r == '\n' })
	shows := func(mark string, decimal *regexp.Regexp) bool {
		for field := range fields {
			// Names such as w[1,2] show nothing. Contains only saves time.
			if strings.Contains(field, mark) && decimal.MatchString(field) && isNumber(strings.Trim(field, `" `)) {
				return true
			}
		}
		return false
	}
	switch {
	case shows(",", decimalComma):
		return ','
	case separator == '\t' || shows(".", decimalPoint):
		return '.'
	}
	return 0
}

func (d dialect) newReader(text string) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.ReuseRecord = d.separator, -1, true
	// Trimming would swallow the empty fields between tabs.
	reader.TrimLeadingSpace = d.separator != '\t'
	return reader
}

// withPoint returns a number with a point for its decimal mark.
func (d dialect) withPoint(field string) (string, error) {
	switch {
	case d.mark == 0 && maybeThousands.MatchString(field):
		return "", fmt.Errorf("%s may be a fraction or thousands; write it with no separator of thousands, or with a fourth decimal", number.Quote(field))
	case d.mark == ',' && strings.Contains(field, "."):
		return "", fmt.Errorf("%s has a point, but the file has decimal commas; write no separator of thousands", number.Quote(field))
	case d.mark == ',' && isNumber(field):
		return strings.Replace(field, ",", ".", 1), nil
	}
	return field, nil
}
