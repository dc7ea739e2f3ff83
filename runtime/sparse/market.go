package sparse

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/number"
)

// maxEmpty bounds the rows and columns that a header may claim beyond those that its entries could fill.
const maxEmpty = 1 << 24

// ReadMatrixMarket reads a matrix in the Matrix Market format: coordinate or array; real, integer, unsigned-integer or
// pattern (whose entries are 1); general, symmetric, hermitian or skew-symmetric. The result is as [Builder.Build] gives it,
// with both triangles stored. A value that an integer T cannot hold exactly is an error.
func ReadMatrixMarket[T Number](r io.Reader) (CSR[T], error) {
	data, err := io.ReadAll(r)
	if err != nil {
		return CSR[T]{}, err
	}
	file := marketFile{rest: decodeText(data), commas: true}
	b, err := readMarket[T](&file)
	if err != nil {
		return CSR[T]{}, invalid("line %d: %v", max(file.line, 1), err)
	}
	return b.Build()
}

// A marketFile is a Matrix Market file, read up to the end of a line.
type marketFile struct {
	rest   string
	line   int
	fields []string
	// commas says that they separate fields. If the size line has none, one in an entry is a decimal comma.
	commas bool

	array, pattern, mirrored, skew bool
	rows, cols, entries            int
}

// next splits the next line that is not blank into fields, and returns it.
func (f *marketFile) next() (line string, ok bool) {
	for f.fields = f.fields[:0]; len(f.fields) == 0; f.line++ {
		if f.rest == "" {
			return "", false
		}
		line, f.rest, _ = strings.Cut(f.rest, "\n")
		for field := range strings.FieldsFuncSeq(line, f.separates) {
			f.fields = append(f.fields, field)
		}
	}
	return line, true
}

// nextData is next, past any comments.
func (f *marketFile) nextData() (line string, ok bool) {
	for {
		if line, ok = f.next(); !ok || f.fields[0][0] != '%' {
			return line, ok
		}
	}
}

func (f *marketFile) separates(r rune) bool {
	return r == ' ' || r == '\t' || r == ';' || r == '"' || r == '\u00a0' || r == ',' && f.commas
}

func (f *marketFile) readBanner() error {
	const example = `"%%MatrixMarket matrix coordinate real general"`
	line, _ := f.next()
	words := f.fields
	for i, word := range words {
		words[i] = strings.ToLower(word)
	}
	if len(words) < 5 || strings.TrimLeft(words[0], "%") != "matrixmarket" {
		return fmt.Errorf("found %s, want a header such as %s", number.Quote(line), example)
	}
	if len(words) > 5 {
		return fmt.Errorf("found %s after the five words of the header", number.Quote(words[5]))
	}
	for i, allowed := range [][]string{
		{"matrix"},
		{"coordinate", "array"},
		{"real", "double", "integer", "unsigned-integer", "pattern"},
		{"general", "symmetric", "skew-symmetric", "hermitian"}, // without complex values, hermitian is symmetric
	} {
		if !slices.Contains(allowed, words[i+1]) {
			return fmt.Errorf("the header says %s, want %s", number.Quote(words[i+1]), strings.Join(allowed, " or "))
		}
	}
	f.array, f.pattern, f.mirrored, f.skew = words[2] == "array", words[3] == "pattern", words[4] != "general", words[4] == "skew-symmetric"
	if f.array && f.pattern {
		return errors.New("an array cannot be a pattern")
	}
	return nil
}

func (f *marketFile) readSize() error {
	sizes, want := []*int{&f.rows, &f.cols, &f.entries}, "rows, columns and entries"
	if f.array {
		sizes, want = sizes[:2], "rows and columns"
	}
	line, _ := f.nextData()
	if len(f.fields) != len(sizes) {
		return fmt.Errorf("found %s, want the numbers of %s", number.Quote(line), want)
	}
	f.commas = strings.Contains(line, ",")
	for i, size := range sizes {
		n, err := number.Parse[int32](f.fields[i])
		if err != nil || n < 0 {
			return fmt.Errorf("found %s, want a size from 0 to 2^31-1", number.Quote(f.fields[i]))
		}
		*size = int(n)
	}
	if f.mirrored && f.rows != f.cols {
		return fmt.Errorf("a matrix of %d rows and %d columns cannot be symmetric", f.rows, f.cols)
	}
	rows, entries := int64(f.rows), int64(f.entries)
	switch {
	case f.array && f.skew:
		entries = rows * (rows - 1) / 2
	case f.array && f.mirrored:
		entries = rows * (rows + 1) / 2
	case f.array:
		entries = rows * int64(f.cols)
	}
	if lines := strings.Count(f.rest, "\n") + 1; entries > int64(lines) {
		return fmt.Errorf("the header promises %d entries, but at most %d follow; is the file cut off?", entries, lines)
	}
	f.entries = int(entries)
	if max(f.rows, f.cols)-2*f.entries > maxEmpty {
		return fmt.Errorf("%d rows and %d columns for %d entries are past the limit of %d empty ones", f.rows, f.cols, f.entries, maxEmpty)
	}
	return nil
}

func readMarket[T Number](f *marketFile) (*Builder[T], error) {
	if err := f.readBanner(); err != nil {
		return nil, err
	}
	if err := f.readSize(); err != nil {
		return nil, err
	}
	b := NewBuilder[T](f.rows, f.cols)
	b.triplets = make([]triplet[T], 0, f.entries)
	var lower, upper bool
	row, col := f.firstRow(0)-1, 0
	for read := range f.entries {
		line, ok := f.nextData()
		if !ok {
			return nil, fmt.Errorf("the header promises %d entries, but %d follow; is the file cut off?", f.entries, read)
		}
		err := f.checkFields(line)
		if err != nil {
			return nil, err
		}
		if !f.array {
			if row, col, err = f.position(); err != nil {
				return nil, err
			}
		} else if row++; row == f.rows {
			col++
			row = f.firstRow(col)
		}
		lower, upper = lower || row > col, upper || row < col
		if f.mirrored && lower && upper {
			return nil, errors.New("entries lie on both sides of the diagonal; give one triangle, or make the header say general")
		}
		if err := addEntry(f, b, row, col); err != nil {
			return nil, err
		}
	}
	if _, more := f.nextData(); more {
		return nil, fmt.Errorf("there are more than the %d entries that the header promises", f.entries)
	}
	return b, nil
}

// firstRow returns where a column of an array starts.
func (f *marketFile) firstRow(col int) int {
	switch {
	case f.skew:
		return col + 1
	case f.mirrored:
		return col
	}
	return 0
}

func (f *marketFile) checkFields(line string) error {
	count, want := 3, "a row, a column and a value"
	if f.array {
		count, want = 1, "one value"
	} else if f.pattern {
		count, want = 2, "a row and a column"
	}
	if len(f.fields) != count {
		return fmt.Errorf("found %s, want %s", number.Quote(line), want)
	}
	return nil
}

// position returns the row and column of a coordinate entry, from 0.
func (f *marketFile) position() (row, col int, err error) {
	i, rowErr := number.Parse[int32](f.fields[0])
	j, colErr := number.Parse[int32](f.fields[1])
	if err := errors.Join(rowErr, colErr); err != nil {
		return 0, 0, err
	}
	if i < 1 || int(i) > f.rows || j < 1 || int(j) > f.cols {
		return 0, 0, fmt.Errorf("the entry (%d, %d) is outside the %d by %d matrix, whose rows and columns count from 1", i, j, f.rows, f.cols)
	}
	return int(i) - 1, int(j) - 1, nil
}

// addEntry adds the value on the current line, and its mirror image.
func addEntry[T Number](f *marketFile, b *Builder[T], row, col int) (err error) {
	value := T(1)
	if !f.pattern {
		if value, err = number.Parse[T](f.fields[len(f.fields)-1]); err != nil {
			return err
		}
	}
	if f.array && value == 0 {
		return nil
	}
	b.Add(row, col, value)
	switch {
	case f.skew && row == col && value != 0:
		return fmt.Errorf("a skew-symmetric matrix has 0 on its diagonal, not %v", value)
	case f.skew && (value > 0 && -value > 0 || value < 0 && -value < 0):
		return fmt.Errorf("the mirror image of %v is out of range", value)
	case row == col:
	case f.skew:
		b.Add(col, row, -value)
	case f.mirrored:
		b.Add(col, row, value)
	}
	return nil
}
