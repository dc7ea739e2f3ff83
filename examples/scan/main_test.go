package main

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/runtime/compute"
)

// samples has a match of each rule, in their order, and then other spellings and near misses.
var samples = []string{
	"\x89PNG\r\n\x1a\n", "\xff\xd8\xff", "GIF89a", "%PDF-", "PK\x03\x04", "\x1f\x8b\x08", "\x7fELF", "-----BEGIN ",
	"https://", "a@Z", "2024-02-29", "ToDo", "\r\n", strings.Repeat("\x90", 9),
	"GIF87a", "GIF88a", "http://", "https:/", "{@a", "202-02-29", "2024-02-2", "TOD0",
}

// ruleAt returns the rule that matches at the start of b, or -1. No two match at one offset.
func ruleAt(b []byte) int {
	has := func(text string) bool { return len(b) >= len(text) && string(b[:len(text)]) == text }
	letter := func(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }
	if len(b) >= 3 && b[1] == '@' && letter(b[0]) && letter(b[2]) {
		return 9
	}
	switch c := b[0]; {
	case c == 'G' && (has("GIF87a") || has("GIF89a")):
		return 2
	case c == 'h' && (has("http://") || has("https://")):
		return 8
	case len(b) >= 10 && b[4] == '-' && b[7] == '-' && strings.Trim(string(b[:4])+string(b[5:7])+string(b[8:10]), "0123456789") == "":
		return 10
	case (c == 't' || c == 'T') && len(b) >= 4 && bytes.EqualFold(b[:4], []byte("todo")):
		return 11
	case c == 0x90 && has(samples[13][:8]):
		return 13
	}
	for _, rule := range [...]int{0, 1, 3, 4, 5, 6, 7, 12} {
		if b[0] == samples[rule][0] && has(samples[rule]) {
			return rule
		}
	}
	return -1
}

func plainScan(data []byte, most int) (found [ScannerRules]matches) {
	for i := range data {
		if rule := ruleAt(data[i:]); rule >= 0 {
			if found[rule].count++; len(found[rule].offsets) < most {
				found[rule].offsets = append(found[rule].offsets, int64(i))
			}
		}
	}
	return found
}

// noise returns random bytes with a sample in about every gap of them.
func noise(size, gap int) []byte {
	data, source := make([]byte, size), rand.NewChaCha8([32]byte{})
	source.Read(data)
	for at, random := 0, rand.New(source); at < size; at += random.IntN(2 * gap) {
		copy(data[at:], samples[random.IntN(len(samples))])
	}
	return data
}

// compare scans a file of data on each device, and returns what all found.
func compare(t *testing.T, data []byte, piece, most int) [ScannerRules]matches {
	t.Helper()
	path, want := write(t, data), plainScan(data, most)
	for _, device := range []string{"go", cmp.Or(os.Getenv("KILN_DEVICE"), "llvmpipe")} {
		dev, err := compute.OpenNamed(device)
		if err != nil {
			t.Fatal(err)
		}
		file, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		got, err := scan(t.Context(), dev, file, piece, most)
		if err := cmp.Or(err, file.Close(), dev.Close()); err != nil {
			t.Fatal(err)
		}
		for rule, name := range names {
			if !reflect.DeepEqual(got[rule], want[rule]) {
				t.Errorf("%s: rule %s finds %v, want %v", device, name, got[rule], want[rule])
			}
		}
	}
	return want
}

func write(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "data")
	if err := os.WriteFile(path, data, 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestHundredMegabytes(t *testing.T) {
	found := compare(t, noise(100_000_000, 1000), pieceBytes, 2)
	if slices.ContainsFunc(found[:], func(m matches) bool { return m.count < 1000 }) {
		t.Errorf("the file should have thousands of matches of each rule, and has %v", found)
	}
}

func TestMatchesAcrossPieces(t *testing.T) {
	compare(t, noise(3000, 12), 37, 3000)
	compare(t, []byte("..2024-02-2"), 4, 1)
	compare(t, nil, 4, 1)
}

func TestReport(t *testing.T) {
	var report strings.Builder
	if err := run(t.Context(), write(t, []byte("TODO: todo, toDO\r\nme@home")), 2, &report); err != nil {
		t.Fatal(err)
	}
	want := `
url            0
email          1  0x13
date           0
todo           3  0x0  0x6
crlf           1  0x10
`
	if !strings.Contains(report.String(), want) {
		t.Errorf("got\n%s\nwant%s", report.String(), want)
	}
}
