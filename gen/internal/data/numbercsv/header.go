package numbercsv

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	// name is the start of a column's name. It leaves out numbers with something around them, such as $5, (5) and 5 kg.
	name = regexp.MustCompile(`^[\pP\pS ]*\pL`)
	// wordValue is a word that stands for a value, or for the lack of one.
	wordValue = regexp.MustCompile(`(?i)^(true|false|na|n/a|<na>|nat|null|none|nil|missing)$`)
	// cellError is what a spreadsheet saves for a formula that failed, such as #N/A or #DIV/0!.
	// It is a whole field, which tells it from the start of a comment.
	cellError = regexp.MustCompile(`^#(N/[AD]|NV|[\p{Lu}\d/_¡¿]+[!?]) *($|[,;\t|]| [-+.#\d])`)
)

// isHeader reports whether a record names the columns: in words, or by number after an index.
func isHeader(record []string) bool {
	names := record[countIndexes(record):]
	if 0 < len(names) && len(names) < len(record) && countsFromZero(names) {
		return true
	}
	return slices.ContainsFunc(names, isName) && !slices.ContainsFunc(names, isNumber)
}

// countIndexes returns how many of a header's first fields are what pandas and R write above the labels of the rows.
func countIndexes(header []string) (n int) {
	for n < len(header) && (header[n] == "" || header[n] == "Unnamed: "+strconv.Itoa(n)) {
		n++
	}
	return n
}

func isName(field string) bool {
	return name.MatchString(field) && !wordValue.MatchString(field) && !cellError.MatchString(field)
}

func isNumber(field string) bool {
	_, err := strconv.ParseFloat(strings.Replace(field, ",", ".", 1), 64)
	return !errors.Is(err, strconv.ErrSyntax)
}

func isInteger(field string) bool { return strings.Trim(field, "+-0123456789") == "" }

func countsFromZero(record []string) bool {
	for i, field := range record {
		if field != strconv.Itoa(i) {
			return false
		}
	}
	return true
}
