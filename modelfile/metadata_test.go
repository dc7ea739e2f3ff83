package modelfile

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
)

func parse(t testing.TB, file string) *File {
	t.Helper()
	f, err := Parse([]byte(file))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func describeAs[T Value](f *File, key string) string {
	value, err := Metadata[T](f, key)
	if err != nil {
		return fmt.Sprintf("%v\n", err)
	}
	return fmt.Sprintf("%T %[1]v\n", value)
}

// describeKey gives a line for each type in which a key can be asked for.
func describeKey(f *File, key string) string {
	text := describeAs[bool](f, key) + describeAs[int](f, key) + describeAs[float64](f, key) +
		describeAs[[]bool](f, key) + describeAs[[]int](f, key) + describeAs[[]float64](f, key)
	// The texts themselves might pass for errors.
	one, err := Metadata[string](f, key)
	several, errs := Metadata[[]string](f, key)
	return strings.ReplaceAll(text+fmt.Sprintf("string %x %v\n[]string %x %v\n", one, err, several, errs), quote(key), "KEY")
}

func TestMetadata(t *testing.T) {
	array := func(typ uint32, count uint64) string { return u32(9) + u32(typ) + u64(count) }
	for encoded, wants := range map[string][]string{
		u32(0) + "\xfe":                        {"int 254\n", "float64 254\n", "found uint8, want bool", "found uint8, want []int"},
		u32(1) + "\xfe":                        {"int -2\n", "float64 -2\n"},
		u32(2) + "\x00\x80":                    {"int 32768\n"},
		u32(3) + "\x00\x80":                    {"int -32768\n"},
		u32(4) + u32(70000):                    {"int 70000\n"},
		u32(5) + u32(1<<32-1):                  {"int -1\n"},
		u32(6) + u32(math.Float32bits(0.5)):    {"float64 0.5\n", "found float32, want int"},
		u32(7) + "\x01":                        {"bool true\n", "found bool, want int"},
		u32(8) + sized("ab"):                   {"string 6162 <nil>", "found string, want float64"},
		u32(10) + u64(1<<63):                   {"9223372036854775808 does not fit an int", "float64 9.223372036854776e+18"},
		u32(11) + u64(1<<64-7):                 {"int -7\n"},
		u32(12) + u64(math.Float64bits(0.1)):   {"float64 0.1\n"},
		array(3, 2) + "\x01\x00\xff\xff":       {"[]int [1 -1]\n", "[]float64 [1 -1]\n", "found [2]int16, want int"},
		array(7, 2) + "\x00\x01":               {"[]bool [false true]\n"},
		array(8, 2) + sized("a") + sized("bc"): {"[]string [61 6263] <nil>"},
		array(6, 0):                            {"[]float64 []\n", "found [0]float32, want float64"},
		array(9, 1) + u32(0) + u64(1) + "\x01": {"found [1]array, want []int"},
	} {
		got := describeKey(parse(t, gguf([]string{sized("k") + encoded}, nil, "")), "k")
		for _, want := range wants {
			if !strings.Contains(got, want) {
				t.Errorf("%q gave\n%swant %q", encoded, got, want)
			}
		}
	}
}

func TestSafetensorsMetadata(t *testing.T) {
	f := parse(t, sized(`{"__metadata__":{"format":"pt","step":7}}`))
	if keys := f.Keys(); !slices.Equal(keys, []string{"format", "step"}) {
		t.Errorf("the keys are %q", keys)
	}
	if got := describeAs[string](f, "format") + describeAs[string](f, "step"); got != "string pt\nstring 7\n" {
		t.Errorf("got %q", got)
	}
	if _, err := Metadata[int](f, "layers"); !errors.Is(err, ErrNotFound) || !strings.Contains(err.Error(), `"layers"`) {
		t.Errorf("a missing key gave %v", err)
	}
}
