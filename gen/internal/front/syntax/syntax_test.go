package syntax

import (
	"encoding/binary"
	"go/constant"
	"go/token"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/kiln/kiln/internal/textfile"
)

// names returns the identifiers under a part of a File.
func names(v reflect.Value) (all []Name) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		if !v.IsNil() && v.Type() != reflect.TypeFor[*token.File]() && v.Type() != reflect.TypeFor[*Number]() {
			return names(v.Elem())
		}
	case reflect.Slice:
		for i := range v.Len() {
			all = append(all, names(v.Index(i))...)
		}
	case reflect.Struct:
		if name, ok := v.Interface().(Name); ok {
			return []Name{name}
		}
		for i := range v.NumField() {
			all = append(all, names(v.Field(i))...)
		}
	}
	return all
}

var styles = map[string]string{
	"plain":            "rules:\n  r: out = a + last\n",
	"plain, continued": "rules:\n  r:   out = a +\n\n      last # note\n",
	"literal":          "rules:\n  r: |  # out = last\n\n    out = a # é\n    b[i] = (a +\n    \t last)\n",
	"literal, kept":    "rules:\n  r: |2+\n      out = a\n    b = last\n\n",
	"folded":           "rules:\n  r: >-\n    out = a\n    + b\n\n    c = last\n",
	"single quotes":    "rules:\n  r: 'out = ''a'' + ''b''\n    + last'\n",
	"double quotes":    "rules:\n  r: \"out = '\\u00e9' + '\\\\n'\\n\\tb\\x20= \\\n    a + '\\\"' + last\"\n",
	"flow":             "rules: {é: {do: out = é + a}, r: {do: \"b[i] = max(é, last)\"}}\n",
	"anchor":           "rules:\n  r: &out # a\n    |\n    out = last\n  s: *out\n",
	"func":             "funcs:\n  f(a,  b): |\n    for k in a while b { a, b = b, a }\n    last\n",
}

func TestNamesPointAtTheirText(t *testing.T) {
	for style, text := range styles {
		file, errs := Parse(token.NewFileSet(), "s.yaml", []byte(text))
		if errs != nil {
			t.Errorf("%s: %v", style, errs)
			continue
		}
		found := false
		for _, name := range names(reflect.ValueOf(file)) {
			found = found || file.Source.Offset(name.At) == strings.LastIndex(text, "last")
			if !strings.HasPrefix(text[file.Source.Offset(name.At):], name.Text) {
				t.Errorf("%s: %s is not at %s", style, name.Text, file.Source.Position(name.At))
			}
		}
		if !found {
			t.Errorf("%s: no name points at the last one", style)
		}
	}
}

func TestSavedFormsParseAlike(t *testing.T) {
	for style, text := range styles {
		want, _ := Parse(token.NewFileSet(), "s.yaml", []byte(text))
		crlf := strings.ReplaceAll(text, "\n", "\r\n")
		wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+crlf)))
		for form, data := range map[string]string{"BOM": "\ufeff" + text, "CRLF": crlf, "UTF-16": string(wide)} {
			got, errs := Parse(token.NewFileSet(), "s.yaml", []byte(data))
			if errs != nil || !reflect.DeepEqual(got.Rules, want.Rules) || !reflect.DeepEqual(got.Funcs, want.Funcs) {
				t.Errorf("%s with %s parses differently: %v", style, form, errs)
			}
		}
	}
}

func TestBadBytesHavePositions(t *testing.T) {
	for text, want := range map[string]string{
		"dims: {}\n# caf\xe9\n":             "s.yaml:2:6: invalid YAML: incomplete UTF-8 octet sequence; save the file as UTF-8",
		"# é\nconsts: {b: {bytes: \xfc}}\n": "s.yaml:2:21: invalid YAML: invalid leading UTF-8 octet",
		"d\x00i\x00":                        "s.yaml:1:2: invalid YAML: control characters",
		"dims: {}\n# a\u2028b\n":            "s.yaml:2:4: this is a Unicode line separator",
		"dims: {}\n\n# a\x1b\n":             "s.yaml:3:4: invalid YAML: control characters",
		"dims: {N: \"1 +\u00a02\"}":         "s.yaml:1:15: this is a no-break space",
		"dims:\n  N:\u00a01\n  M: 2\n":      "s.yaml:2:5: invalid YAML: this is a no-break space",
		"dims: {N: 1 × 2}":                  "s.yaml:1:13: unexpected character U+00D7",
		"```yaml\ndims: {}\n```\n":          "s.yaml:1:1: invalid YAML: found character that cannot start any token",
	} {
		if _, errs := Parse(token.NewFileSet(), "s.yaml", []byte(text)); !strings.HasPrefix(errs.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, errs, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range styles {
		f.Add([]byte(text))
	}
	f.Add([]byte("dims: {N: dynamic}\nconsts: {t: [[1, 0x1p-2]], b: {bytes: a}}\nbuffers:\n  x: &x {type: f32, shape: [N]}\n  y: {<<: *x}\n" +
		"rules:\n  r: x[i] max= sum(y[k] for k in range(0, i) if k > 0)\nprograms: {p: [{repeat: 1, as: n, until: true, steps: [r]}]}\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, errs := Parse(token.NewFileSet(), "s.yaml", data)
		for _, e := range errs {
			if !e.Pos.IsValid() {
				t.Fatalf("%q has no position", e)
			}
		}
		if file == nil && errs == nil {
			t.Fatal("neither a file nor an error")
		}
		// An escape, or YAML's .inf, spells a name in other bytes.
		if text := textfile.Decode(data); errs == nil && !strings.ContainsAny(text, `\.`) {
			for _, name := range names(reflect.ValueOf(file)) {
				if !strings.HasPrefix(text[file.Source.Offset(name.At):], name.Text) {
					t.Fatalf("%s is not at %s", name.Text, file.Source.Position(name.At))
				}
			}
		}
	})
}

func TestBytes(t *testing.T) {
	for text, want := range map[string]string{
		`"\x89PNG\r\n\x1a\n"`:                 "\x89PNG\r\n\x1a\n",
		`"é\xe9\u00e9 \xE9\U000000e9\_"`:      "é\xe9é \xe9é\u00a0",
		`"\\x89\\\x89\"\x5cxé"`:               "\\x89\\\x89\"\\xé",
		"\"\\xff \n  é\\\n  \\ \\x80\n\n é\"": "\xff é \x80\né",
		`"\x20\x09\x0a\x00\xa0é"`:             " \t\n\x00\xa0é",
		`'\x89é'`:                             `\x89é`,
	} {
		spec := "consts:\n é: {bytes: &text " + text + "}\n alias: {bytes: *text}\n"
		wide := []byte{0xff, 0xfe}
		for _, unit := range utf16.Encode([]rune(strings.ReplaceAll(spec, "\n", "\r\n"))) {
			wide = binary.LittleEndian.AppendUint16(wide, unit)
		}
		for _, data := range [][]byte{[]byte(spec), wide} {
			file, errs := Parse(token.NewFileSet(), "s.yaml", data)
			if errs != nil {
				t.Fatalf("%s: %v", text, errs)
			}
			for _, table := range file.Consts {
				var got []byte
				for _, element := range table.Elems {
					b, _ := constant.Int64Val(element.(*Number).Value)
					got = append(got, byte(b))
				}
				if string(got) != want {
					t.Errorf("%s: got %q, want %q", text, got, want)
				}
			}
		}
	}
}
