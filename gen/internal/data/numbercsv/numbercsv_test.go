package numbercsv

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kiln/kiln/internal/number"
)

func describe(text string) string {
	var values []float64
	rows, cols, err := Read([]byte(text), func(text string) error {
		x, err := number.Parse[float64](text)
		values = append(values, x)
		return err
	})
	if err != nil {
		return "error: " + err.Error()
	}
	return fmt.Sprintf("%dx%d %v", rows, cols, values)
}

var sameTable = map[string]string{
	"plain":                  "1.5,2\n-3,4000\n",
	"Excel":                  "\ufeffa,b\r\n1.5,2\r\n,\r\n-3,4000\r\n,\r\n",
	"Excel in Europe":        "Größe, cm;b\n1,5;2\n-3;4000",
	"Excel's Unicode text":   "\xff\xfe" + strings.Join(strings.Split("a\tb\r\n1.5\t2\r\n-3\t4000\r\n", ""), "\x00") + "\x00",
	"Excel in Latin-1":       "Gr\xf6\xdfe;\xb5m\n1,5;2\n-3;4000",
	"separator line":         "sep=|\n1.5|2\n-3|4000\n",
	"padded":                 " a , \"b, c\"\n\n  1.5 ,\t2 ,\n \t \n-3,\t4000,\n",
	"quoted":                 `"a";"b"` + "\n" + `"1.5";"2"` + "\n" + `"-3";"4000"`,
	"pandas":                 ",a,b\n0,1.5,2\n1,-3.0,4000\n",
	"pandas, no names":       ",0,1\n0,1.5,2.0\n1,-3.0,4000.0\n",
	"pandas, tabs":           "\t0\t1\n0\t1.5\t2.0\n1\t-3.0\t4000.0\n",
	"pandas, dates":          ",a,b\n2001-01-01 00:00,1.5,2\n2001-01-01 01:00,-3,4000\n",
	"pandas, saved twice":    "Unnamed: 0,a,b\n0,1.5,2\n1,-3,4000\n",
	"pandas, two indexes":    ",,a,b\n0,0,1.5,2\n0,1,-3,4000\n",
	"R":                      "\"\",\"V1\",\"V2\"\n\"one\",1.5,2\n\"two\",-3,4e+03\n",
	"savetxt":                "# x, \"y\n#z\n1.500000e+00 2.000000e+00\n-3.000000e+00 4.000000e+03\n# end\n",
	"aligned":                "   x     y\n 1.5     2 \n  -3  4000\n",
	"names with commas":      "w[1,1]\tw[1,2]\n1.5\t2\n-3\t4000\n",
	"comments in capitals":   "#NVIDIA H100\n#NOTE! in volts\n1.5,2\n-3,4000\n",
	"names with punctuation": "(a),2nd\n1.5,2\n-3,4000\n",
}

var otherTables = map[string]string{
	"my value\n1\n\n2\n":                "2x1 [1 2]",
	"0,1,2\n3,4,5\n":                    "2x3 [0 1 2 3 4 5]",
	"0\n0.5\n1.5\n":                     "3x1 [0 0.5 1.5]",
	"Channel 2\n1\n":                    "1x1 [1]",
	"0,1\n0.1,0.995\n":                  "2x2 [0 1 0.1 0.995]",
	"0\n" + strings.Repeat("0.5\n", 20): "21x1 [0 0.5",
	"nan,inf\n-Inf,1\n":                 "2x2 [NaN +Inf -Inf 1]",
	"1,234;0,5":                         "1x2 [1.234 0.5]",
	"1.234;0.5":                         "1x2 [1.234 0.5]",
	"1.234\t5":                          "1x2 [1.234 5]",

	"":                     "no rows of numbers",
	"a,b\n":                "no rows of numbers",
	"1,2\n\n3,x\n":         `line 3, column 2: "x" is not a number`,
	"x,2\n3,4\n":           `line 1, column 1: "x" is not a number`,
	",2,3\n4,5,6\n":        "line 1, column 1: the field is empty",
	"a\n1.0\n\"\"\n2.0\n":  "line 3, column 1: the field is empty",
	"1\t\t3\n":             "line 1, column 2: the field is empty",
	"NA\n1\n":              `line 1, column 1: "NA" is not a number`,
	"$5\n1\n":              `"$5" is not a number`,
	"5 kg,6 kg\n1,2\n":     `"5 kg" is not a number`,
	"#N/A\n1\n":            `line 1, column 1: "#N/A" is not a number`,
	"1,2\n#DIV/0!,3\n":     `line 2, column 1: "#DIV/0!" is not a number`,
	"1 2\n#N/A 3\n":        `line 2, column 1: "#N/A" is not a number`,
	"a,b\n1,\n":            `line 2: "1" has 1 fields, but line 1 has 2; write NaN`,
	"a\n1,5\n":             `line 2: "1,5" has 2 fields, but line 1 has 1; numbers need a decimal point`,
	"Report\na,b\n1,2\n":   `line 2: "a,b" is not a number, and only one row of names`,
	"a,b\nkg,m\n1,2\n":     `line 2: "kg,m" is not a number`,
	"\"1,234.5\",2\n":      `"1,234.5" is not a number; write a decimal point`,
	"950;1.234\n":          `line 1, column 2: "1.234" may be a fraction or thousands`,
	"950;1,234\n":          `"1,234" may be a fraction or thousands`,
	"1,5;1.234\n":          `"1.234" has a point, but the file has decimal commas`,
	"0,1,2\n0.5,2.0,3.0\n": "line 1 counts from 0 above rows of floats",
	"1,2\n3,\"4\n":         "line 2, fields separated by ','",
}

func TestSameTable(t *testing.T) {
	for name, text := range sameTable {
		if got := describe(text); got != "2x2 [1.5 2 -3 4000]" {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestOtherTables(t *testing.T) {
	for text, want := range otherTables {
		if got := describe(text); !strings.Contains(got, want) {
			t.Errorf("%q:\ngot  %s\nwant %s", text, got, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, text := range sameTable {
		f.Add([]byte(text))
	}
	for text := range otherTables {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		values := 0
		rows, cols, err := Read(data, func(string) error {
			values++
			return nil
		})
		if err == nil && (values == 0 || values != rows*cols) {
			t.Errorf("%d values for %d rows of %d columns", values, rows, cols)
		}
	})
}
