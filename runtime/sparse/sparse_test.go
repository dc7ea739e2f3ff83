package sparse_test

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/kiln/kiln/runtime/sparse"
)

func ExampleBuilder() {
	b := sparse.NewBuilder[float32](3, 4)
	b.Add(2, 1, 5)
	b.Add(0, 3, 1)
	b.Add(0, 0, 2)
	b.Add(0, 3, 0.5)
	m, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(m.Ptr, m.Col, m.Values)
	// Output: [0 2 2 3] [0 3 1] [2 1.5 5]
}

func ExampleReadMatrixMarket() {
	m, err := sparse.ReadMatrixMarket[float64](strings.NewReader(`%%MatrixMarket matrix coordinate real symmetric
2 2 2
1 1 4.0
2 1 -1.0
`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(m.Ptr, m.Col, m.Values)
	// Output: [0 2 3] [0 1 0] [4 -1 -1]
}

func wantInvalid(t *testing.T, name string, err error, words string) {
	t.Helper()
	if !errors.Is(err, sparse.ErrInvalid) || !strings.Contains(err.Error(), words) {
		t.Errorf("%s: got %v, want ErrInvalid with %q", name, err, words)
	}
}

func TestValidate(t *testing.T) {
	matrix := func(rows int, ptr []int32, col ...int32) sparse.CSR[int8] {
		return sparse.CSR[int8]{Rows: rows, Cols: 3, Ptr: ptr, Col: col, Values: make([]int8, 3)}
	}
	if err := matrix(2, []int32{0, 3, 3}, 2, 0, 2).Validate(); err != nil {
		t.Errorf("unsorted and repeated columns: %v", err)
	}
	for words, m := range map[string]sparse.CSR[int8]{
		"-1 rows":               matrix(-1, nil),
		"2 elements, want 3":    matrix(2, []int32{0, 3}, 0, 1, 2),
		"there are 3 values":    matrix(1, []int32{0, 2}, 0, 1),
		"starts at 1":           matrix(1, []int32{1, 3}, 0, 1, 2),
		"ends at 2":             matrix(1, []int32{0, 2}, 0, 1, 2),
		"from 9 to 3 at row 1":  matrix(2, []int32{0, 9, 3}, 0, 1, 2),
		"col[1] is 3, outside":  matrix(1, []int32{0, 3}, 0, 3, 2),
		"col[2] is -1, outside": matrix(1, []int32{0, 3}, 0, 1, -1),
	} {
		wantInvalid(t, words, m.Validate(), words)
	}
}

func TestBuilderRefusesAnEntryOutside(t *testing.T) {
	b := sparse.NewBuilder[int32](2, 3)
	b.Add(2, 0, 1)
	b.Add(0, 0, 1)
	_, err := b.Build()
	wantInvalid(t, "row 2 of 2", err, "(2, 0)")
}

func dense(m sparse.CSR[int32]) string {
	rows := make([][]int32, m.Rows)
	for i := range rows {
		rows[i] = make([]int32, m.Cols)
		for k := m.Ptr[i]; k < m.Ptr[i+1]; k++ {
			rows[i][m.Col[k]] = m.Values[k]
		}
	}
	return fmt.Sprint(rows)
}

const (
	banner = "%%MatrixMarket matrix "
	clean  = banner + "coordinate integer general\n% a comment\n2 3 3\n2 3 -7\n1 1 5\n2 3 1\n"
)

var marketFiles = map[string]string{
	clean: "[[5 0 0] [0 0 -6]]",
	banner + "coordinate real general\n1 2 1\n1 2 2.5e1":            "[[0 25]]",
	banner + "coordinate pattern symmetric\n2 2 2\n1 1\n2 1\n":      "[[1 1] [1 0]]",
	banner + "coordinate integer symmetric\n2 2 1\n1 2 3\n":         "[[0 3] [3 0]]",
	banner + "coordinate integer skew-symmetric\n2 2 1\n2 1 3\n":    "[[0 -3] [3 0]]",
	banner + "coordinate real hermitian\n2 2 1\n2 1 3\n":            "[[0 3] [3 0]]",
	banner + "array unsigned-integer general\n1 2\n3\n4\n":          "[[3 4]]",
	banner + "coordinate integer general\n0 0 0\n":                  "[]",
	banner + "array integer general\n2 3\n1\n2\n3\n0\n5\n6\n":       "[[1 3 5] [2 0 6]]",
	banner + "array integer symmetric\n2 2\n1\n2\n3\n":              "[[1 2] [2 3]]",
	banner + "array integer skew-symmetric\n3 3\n1\n2\n3\n% done\n": "[[0 -1 -2] [1 0 -3] [2 3 0]]",
}

func wantMatrix(t *testing.T, file, want string) {
	t.Helper()
	if m, err := sparse.ReadMatrixMarket[int32](strings.NewReader(file)); err != nil || dense(m) != want {
		t.Errorf("%q: got %s, %v; want %s", file, dense(m), err, want)
	}
}

func TestReadMatrixMarket(t *testing.T) {
	for file, want := range marketFiles {
		wantMatrix(t, file, want)
	}
}

func TestReadMatrixMarketAsPeopleSaveIt(t *testing.T) {
	little, big := "\xff\xfe", "\xfe\xff"
	for _, unit := range utf16.Encode([]rune(clean)) {
		little += string([]byte{byte(unit), byte(unit >> 8)})
		big += string([]byte{byte(unit >> 8), byte(unit)})
	}
	files := []string{"\ufeff" + clean, little, big, "\n" + clean + "\n\n", strings.ToUpper(clean), strings.ToLower(clean), clean + "% M\xfcller\n"}
	for _, change := range [][2]string{{"\n", "\r\n"}, {"\n", "\r"}, {"\n", " \t\n\n  "}, {" ", "\t"}, {" ", ","}, {" ", ", "}, {" ", ";"}} {
		files = append(files, strings.ReplaceAll(clean, change[0], change[1]))
	}
	for _, file := range files {
		wantMatrix(t, file, marketFiles[clean])
	}
}

var badMarketFiles = map[string]string{
	"":                                      "want a header",
	"2 2 1\n1 1 1\n":                        "line 1: found \"2 2 1\", want a header",
	banner + "coordinate complex general\n": `says "complex"`,
	banner + "coordinate complex hermitian\n":                          `says "complex"`,
	banner + "array real general form\n":                               `"form" after`,
	banner + "array pattern general\n":                                 "cannot be a pattern",
	banner + "coordinate real general\n2 2\n":                          "rows, columns and entries",
	banner + "coordinate real general\n-2 2 0\n":                       "want a size",
	banner + "coordinate real symmetric\n2 3 0\n":                      "cannot be symmetric",
	banner + "coordinate real general\n2 2 2000000000\n1 1 1\n":        "cut off",
	banner + "array real general\n2000000000 2000000000\n1\n":          "cut off",
	banner + "coordinate real general\n2000000000 2 1\n1 1 1\n":        "past the limit",
	banner + "coordinate real general\n2 2 2\n1 1 1\n":                 "2 entries, but 1 follow",
	banner + "coordinate real general\n2 2 1\n1 1 1\n2 2 2\n":          "line 4: there are more",
	banner + "coordinate real general\n2 2 1\n0 1 1\n":                 "count from 1",
	banner + "coordinate real general\n2 2 1\n1 3 1\n":                 "(1, 3) is outside",
	banner + "coordinate real general\n2 2 1\n1 1\n":                   "a row, a column and a value",
	banner + "coordinate pattern general\n2 2 1\n1 1 5\n":              "want a row and a column",
	banner + "coordinate real general\n2 2 1\n1 1 2,5\n":               "decimal point",
	banner + "coordinate real general\n2 2 1\n1 1 2.5\n":               "not an integer",
	banner + "coordinate real symmetric\n2 2 2\n1 2 1\n2 1 1\n":        "both sides",
	banner + "coordinate real skew-symmetric\n2 2 1\n1 1 1\n":          "0 on its diagonal",
	banner + "coordinate real skew-symmetric\n2 2 1\n2 1 -2147483648":  "mirror image",
	banner + "coordinate integer general\n2 2 1\n1 1 99999999999999\n": "out of range",
}

func TestReadMatrixMarketErrors(t *testing.T) {
	for file, words := range badMarketFiles {
		_, err := sparse.ReadMatrixMarket[int32](strings.NewReader(file))
		wantInvalid(t, file, err, words)
	}
}

func TestReadPublicMatrices(t *testing.T) {
	dir := filepath.Join("..", "..", "..", "shared", "data", "mtx")
	if _, err := os.Stat(dir); err != nil {
		t.Skip("there is no ../shared beside the repository")
	}
	for name, want := range map[string][3]int{
		"494_bus": {494, 494, 1666}, "bcsstk13": {2003, 2003, 83883}, "jagmesh7": {1138, 1138, 7450},
		"lp_e226": {223, 472, 2768}, "west0479": {479, 479, 1910},
	} {
		data, err := os.ReadFile(filepath.Join(dir, name+".mtx"))
		if err != nil {
			t.Fatal(err)
		}
		m, err := sparse.ReadMatrixMarket[float64](strings.NewReader(string(data)))
		if got := [3]int{m.Rows, m.Cols, len(m.Values)}; err != nil || got != want || m.Validate() != nil {
			t.Errorf("%s: got rows, columns and entries %v, %v; want %v", name, got, err, want)
		}
	}
}

func FuzzReadMatrixMarket(f *testing.F) {
	for _, files := range []map[string]string{marketFiles, badMarketFiles} {
		for file := range files {
			f.Add(file)
		}
	}
	f.Fuzz(func(t *testing.T, file string) {
		m, err := sparse.ReadMatrixMarket[float32](strings.NewReader(file))
		if err != nil {
			wantInvalid(t, file, err, "")
		} else if err := m.Validate(); err != nil {
			t.Error(err)
		}
	})
}

func BenchmarkReadMatrixMarket(b *testing.B) {
	const rows = 1 << 20
	file := fmt.Appendf(nil, "%scoordinate real symmetric\n%d %[2]d %d\n", banner, rows, 2*rows-1)
	for i := 1; i < rows; i++ {
		file = fmt.Appendf(file, "%d %[1]d 2.000001\n%d %[1]d -1.000000\n", i, i+1)
	}
	text := string(fmt.Appendf(file, "%d %[1]d 2\n", rows))
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		if _, err := sparse.ReadMatrixMarket[float64](strings.NewReader(text)); err != nil {
			b.Fatal(err)
		}
	}
}
