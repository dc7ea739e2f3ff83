// Package arenacsv reads and writes the CSV files of MiniMalloc, as people and spreadsheets save them.
package arenacsv

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/kiln/kiln/gen/arena"
	"github.com/kiln/kiln/internal/number"
	"github.com/kiln/kiln/internal/textfile"
)

// MaxSize is the most bytes in a file.
const MaxSize = 64 << 20

// maxTitle is how many lines, empty ones and comments aside, may stand above the header.
const maxTitle = 20

var columns = []string{"id", "lower", "upper", "size"}

// A Table is the rows of a file.
type Table struct {
	IDs     []string
	Buffers []arena.Buffer
}

// A format is how a file's rows are written.
type format struct {
	separator rune
	header    []string
}

// Read reads a table. Its columns may come in any order and letter case, and others, such as
// offset, are ignored. Without a header they are id, lower, upper and size.
func Read(data []byte) (*Table, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("the file is larger than the limit of %d MiB", MaxSize>>20)
	}
	f, skipped, rows, err := detect(textfile.Decode(data))
	if err != nil {
		return nil, err
	}
	table, reader := &Table{}, newReader(rows, f.separator)
	for {
		record, err := reader.Read()
		if err == io.EOF {
			return table, nil
		} else if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, fmt.Errorf("line %d: %w", skipped+bad.StartLine, bad.Err)
		} else if err != nil {
			return nil, err
		}
		if err := table.add(f.header, trim(record)); err != nil {
			line, _ := reader.FieldPos(0)
			return nil, fmt.Errorf("line %d: %w", skipped+line, err)
		}
	}
}

func newReader(text string, separator rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord = separator, -1
	// Trimming would swallow the empty fields between tabs.
	reader.TrimLeadingSpace = separator != '\t'
	return reader
}

// trim drops the space around fields, and empty fields at the end.
func trim(record []string) []string {
	for i := range record {
		record[i] = strings.TrimSpace(record[i])
	}
	for len(record) > 0 && record[len(record)-1] == "" {
		record = record[:len(record)-1]
	}
	return record
}

// detect finds the header, or the first row if there is none, and returns the rows with the number of lines before them.
func detect(text string) (f format, skipped int, rows string, err error) {
	rows, titles := text, 0
	for line := range strings.Lines(text) {
		for _, separator := range ",;\t| " {
			fields, _ := newReader(line, separator).Read()
			fields = trim(fields)
			if len(fields) == len(columns) && titles == 0 && new(Table).add(columns, fields) == nil {
				return format{separator, columns}, skipped, rows, nil
			}
			for i := range fields {
				fields[i] = strings.ToLower(fields[i])
			}
			if slices.Contains(fields, "size") && (slices.Contains(fields, "id") || slices.Contains(fields, "lower")) {
				return format{separator, fields}, skipped + 1, rows[len(line):], checkHeader(fields, skipped+1)
			}
		}
		if !isBlankOrComment(line) {
			if titles++; titles > maxTitle {
				break
			}
		}
		skipped, rows = skipped+1, rows[len(line):]
	}
	return format{}, 0, "", errors.New("found no header; the first line should be " + strings.Join(columns, ","))
}

func isBlankOrComment(line string) bool {
	fields, _ := newReader(line, ',').Read()
	fields = trim(fields)
	return strings.TrimSpace(line) == "" || isComment(fields)
}

func checkHeader(header []string, line int) error {
	for _, name := range columns {
		at := slices.Index(header, name)
		if at < 0 {
			return fmt.Errorf("line %d: the header has no column %q; it needs %s", line, name, strings.Join(columns, ", "))
		}
		if slices.Contains(header[at+1:], name) {
			return fmt.Errorf("line %d: the header has two columns %q", line, name)
		}
	}
	return nil
}

// isComment leaves a buffer free to have an id such as #1.
func isComment(record []string) bool { return len(record) == 1 && strings.HasPrefix(record[0], "#") }

func (t *Table) add(header, record []string) error {
	if len(record) == 0 || isComment(record) {
		return nil
	}
	if len(record) > len(header) {
		return fmt.Errorf("%d fields, but the header has %d", len(record), len(header))
	}
	var id string
	var b arena.Buffer
	for i, name := range header {
		var field string
		if i < len(record) {
			field = record[i]
		}
		var err error
		switch name {
		case "id":
			id = field
		case "lower":
			b.Lower, err = integer[int](field)
		case "upper":
			b.Upper, err = integer[int](field)
		case "size":
			b.Size, err = integer[int64](field)
		case "alignment":
			if field != "" && field != "1" {
				err = errors.New("is not supported for single buffers; drop the column and give -align")
			}
		}
		if err != nil {
			return fmt.Errorf("%s %w", name, err)
		}
	}
	switch {
	case b.Size < 0:
		return fmt.Errorf("size %d is negative", b.Size)
	case b.Upper < b.Lower:
		return fmt.Errorf("upper %d is less than lower %d", b.Upper, b.Lower)
	}
	t.IDs, t.Buffers = append(t.IDs, id), append(t.Buffers, b)
	return nil
}

// integer takes 12.0, 12.00 and 1.2E+1, as spreadsheets write, but not 12.000,
// which may be twelve thousand, nor 1.2E+7, which has lost its last digits.
func integer[T int | int64](field string) (T, error) {
	if field == "" {
		return 0, errors.New("is missing")
	}
	digits := field
	for _, zeros := range []string{".0", ".00", ",0", ",00"} {
		if whole, ok := strings.CutSuffix(field, zeros); ok {
			digits = whole
		}
	}
	if mantissa, exponent, ok := strings.Cut(strings.ToLower(field), "e"); ok {
		whole, fraction, _ := strings.Cut(mantissa, ".")
		if n, err := strconv.Atoi(exponent); err == nil && 0 <= n && n <= len(fraction) && strings.Trim(fraction[n:], "0") == "" {
			digits = whole + fraction[:n]
		}
	}
	n, err := strconv.ParseInt(digits, 10, 64)
	switch {
	case errors.Is(err, strconv.ErrRange) || int64(T(n)) != n:
		return 0, number.OutOfRange(field)
	case err != nil:
		return 0, fmt.Errorf("%s is not a whole number in plain digits", number.Quote(field))
	}
	return T(n), nil
}

// Write writes the table with a column of offsets.
func (t *Table) Write(w io.Writer, offsets []int64) error {
	records := [][]string{append(slices.Clone(columns), "offset")}
	for i, b := range t.Buffers {
		records = append(records, []string{
			t.IDs[i], strconv.Itoa(b.Lower), strconv.Itoa(b.Upper), strconv.FormatInt(b.Size, 10), strconv.FormatInt(offsets[i], 10),
		})
	}
	return csv.NewWriter(w).WriteAll(records)
}
