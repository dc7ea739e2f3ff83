package arenacsv

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/arena"
)

var saved = map[string]string{
	"clean":              "id,lower,upper,size\na,0,3,4\nb,3,9,1024\n",
	"windows":            "\ufeffid,lower,upper,size\r\na,0,3,4\r\nb,3,9,1024",
	"spaces":             "\n ID , Lower, UPPER ,Size \n\n a , 0 ,3, 4 \n  \nb,3,9,1024  \n",
	"semicolons":         "sep=;\nid;lower;upper;size;\n\"a\";0;3;4,0;\n;;;;\nb;3;9;1024;\n",
	"tabs":               "note\tid\tlower\tupper\tsize\n\ta\t0\t3\t4\nx\tb\t3\t9\t1024\n",
	"aligned":            "id  lower upper size\na       0     3    4\nb       3     9 1024\n",
	"title":              "Buffers of the model\n\nsize,upper,lower,id\n4.0,3,0,a\n# the big one\n1024.00,9,3,b\n",
	"exponents":          "id,lower,upper,size\na,0E+00,3e0,4.000e+00\nb,3,9,1.024E+03\n",
	"no header":          "a,0,3,4\nb,3,9,1024\n",
	"comment, no header": "# from the profiler\na,0,3,4\nb,3,9,1024\n",
	"already built":      "id,lower,upper,size,alignment,offset\na,0,3,4,1,7\nb,3,9,1024,,\n",
}

func TestFilesAsSaved(t *testing.T) {
	want := &Table{[]string{"a", "b"}, []arena.Buffer{{Lower: 0, Upper: 3, Size: 4}, {Lower: 3, Upper: 9, Size: 1024}}}
	for name, text := range saved {
		if got, err := Read([]byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestAnyIDIsABuffer(t *testing.T) {
	for _, id := range []string{"total", "Total:", "size", "#1", "gr\xf6\xdfe"} {
		got, err := Read([]byte("id,lower,upper,size\n" + id + ",0,3,4\n"))
		if err != nil || !reflect.DeepEqual(got.IDs, []string{id}) {
			t.Errorf("%q: got %v, %v", id, got, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	const header = "id,lower,upper,size\n"
	for text, want := range map[string]string{
		"":                                         "found no header",
		"id,lower,size\n":                          `line 1: the header has no column "upper"`,
		"id,lower,upper,size,size\n":               `two columns "size"`,
		header + "\na,0,3\n":                       "line 3: size is missing",
		header + "a,0,3,1,024\n":                   "5 fields, but the header has 4",
		header + "a,0,3,1.000\n":                   `size "1.000" is not a whole number`,
		header + "a,0,3,1.05E+06\n":                "not a whole number",
		header + "a,0,3,99999999999999999999\n":    "out of range",
		header + "a,0,3,4\nTotal,,,4\n":            "line 3: lower is missing",
		header + "a,4,3,1\n":                       "upper 3 is less than lower 4",
		header + "a,0,3,-1\n":                      "size -1 is negative",
		header + "a,0,3,4\n\"b,0,3,4\nc,0,3,4\n":   "line 3: extraneous or missing",
		"id,lower,upper,size,alignment\na,0,1,1,8": "give -align",
		strings.Repeat(" ", MaxSize+1):             "limit of 64 MiB",
	} {
		if _, err := Read([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
}

// FuzzRead checks that whatever is read can be planned, written and read again.
func FuzzRead(f *testing.F) {
	for _, text := range saved {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		table, err := Read(data)
		if err != nil {
			return
		}
		layout, err := arena.Plan(table.Buffers, arena.Options{Steps: 100_000})
		if err != nil {
			return
		}
		if err := arena.Check(table.Buffers, layout, 1); err != nil {
			t.Fatal(err)
		}
		var written bytes.Buffer
		if err := table.Write(&written, layout.Offsets); err != nil {
			t.Fatal(err)
		}
		if again, err := Read(written.Bytes()); err != nil || !reflect.DeepEqual(again, table) {
			t.Fatalf("%q came back as %v, %v", &written, again, err)
		}
	})
}
