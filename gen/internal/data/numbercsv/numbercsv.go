// Package numbercsv reads a table of numbers as spreadsheets, pandas, R and NumPy save it.
//
// It drops only what cannot be data: blank rows, comments, one row of names, and the index columns that this row leaves unnamed.
// What could be read in two ways is an error.
package numbercsv

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/number"
	"github.com/kiln/kiln/internal/textfile"
)

// A table is what is known of a file that is being read.
type table struct {
	dialect
	add func(string) error
	// firstLine is that of the header or else the first row, whose width all rows must have.
	firstLine, width int
	// indexes counts the leading columns that label the rows.
	indexes int
	rows    int
	// numbered says that the first row counts from 0, and no later field is written as an integer.
	numbered bool
}

// Read calls add with each value, row by row and with a decimal point. Errors, those of add too, name their line.
func Read(data []byte, add func(value string) error) (rows, cols int, err error) {
	d, text := detect(textfile.Decode(data))
	t := &table{dialect: d, add: add}
	reader := t.newReader(text)
	for {
		record, err := reader.Read()
		if err == io.EOF {
			return t.finish()
		} else if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return 0, 0, fmt.Errorf("line %d, fields separated by %q: %w", bad.StartLine, t.separator, bad.Err)
		} else if err != nil {
			return 0, 0, err
		}
		line, _ := reader.FieldPos(0)
		if err := t.addRecord(line, trim(record)); err != nil {
			return 0, 0, err
		}
	}
}

// trim drops the space around fields, and empty fields at the end.
func trim(record []string) []string {
	for i := range record {
		record[i] = strings.TrimSpace(record[i])
	}
	// A lone empty field was in quotes, since blank lines give no record. That is how pandas writes a missing value in a single column.
	if len(record) == 1 {
		return record
	}
	for len(record) > 0 && record[len(record)-1] == "" {
		record = record[:len(record)-1]
	}
	return record
}

func (t *table) addRecord(line int, record []string) error {
	if len(record) == 0 {
		return nil
	}
	if t.firstLine == 0 {
		t.firstLine, t.width = line, len(record)
		if isHeader(record) {
			t.indexes = countIndexes(record)
			return nil
		}
		t.numbered = countsFromZero(record)
	} else if t.numbered && slices.ContainsFunc(record, isInteger) {
		t.numbered = false
	}
	switch {
	case t.rows == 0 && line > t.firstLine && isHeader(record[min(t.indexes, len(record)):]):
		return fmt.Errorf("line %d: %s is not a number, and only one row of names may stand above the numbers; delete a title or units, or start its line with #",
			line, t.quote(record))
	case len(record) != t.width:
		return t.widthError(line, record)
	}
	for i := t.indexes; i < len(record); i++ {
		if err := t.addField(record[i]); err != nil {
			return fmt.Errorf("line %d, column %d: %w", line, i+1, err)
		}
	}
	t.rows++
	return nil
}

func (t *table) addField(field string) error {
	if field == "" {
		return errors.New("the field is empty; write a number, or NaN for a missing float")
	}
	value, err := t.withPoint(field)
	if err != nil {
		return err
	}
	return t.add(value)
}

func (t *table) widthError(line int, record []string) error {
	hint := "write NaN for a missing float"
	switch {
	case len(record) > t.width && t.separator == ',':
		hint = "numbers need a decimal point and no separator of thousands, and a title needs a # before it"
	case len(record) > t.width:
		hint = "a title needs a # before it"
	}
	return fmt.Errorf("line %d: %s has %d fields, but line %d has %d; %s", line, t.quote(record), len(record), t.firstLine, t.width, hint)
}

func (t *table) quote(record []string) string {
	return number.Quote(strings.Join(record, string(t.separator)))
}

func (t *table) finish() (rows, cols int, err error) {
	// Data may well start at 0, or at 0,1 as a table of x and cos(x) does.
	const leastNumbered = 3
	switch {
	case t.rows == 0:
		return 0, 0, errors.New("it has no rows of numbers")
	case t.numbered && t.rows > 1 && t.width >= leastNumbered:
		return 0, 0, fmt.Errorf("line %d counts from 0 above rows of floats, so it may be the column names that pandas writes; "+
			"save with header=False, or write 0.0 if it is data", t.firstLine)
	}
	return t.rows, t.width - t.indexes, nil
}
