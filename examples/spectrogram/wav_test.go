package main

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"testing"
)

// pack returns values as little-endian bytes.
func pack(values ...any) (packed string) {
	for _, value := range values {
		data, err := binary.Append(nil, le, value)
		if err != nil {
			panic(err)
		}
		packed += string(data)
	}
	return packed
}

func chunk(id, body string) string {
	return id + pack(uint32(len(body))) + body + strings.Repeat("\x00", len(body)%2)
}

func riff(chunks ...string) string { return chunk("RIFF", "WAVE"+strings.Join(chunks, "")) }

func header(tag, channels, bits uint16) string {
	frame := channels * ((bits + 7) / 8)
	return pack(tag, channels, uint32(8000), 8000*uint32(frame), frame, bits)
}

func wav(tag, channels, bits uint16, data string) string {
	return riff(chunk("fmt ", header(tag, channels, bits)), chunk("data", data))
}

func extensible(tag, bits, valid uint16, data string) string {
	const guid = "\x00\x00\x00\x00\x10\x00\x80\x00\x00\xaa\x00\x38\x9b\x71"
	return riff(chunk("fmt ", header(tagExtensible, 1, bits)+pack(uint16(22), valid, uint32(4), tag)+guid), chunk("data", data))
}

func TestEveryFormOfOneSound(t *testing.T) {
	want, shorts := []float32{0, 0.5, -1}, pack([]int16{0, 1 << 14, -1 << 15})
	format, data, list := chunk("fmt ", header(tagPCM, 1, 16)), chunk("data", shorts), chunk("LIST", "INFOodd")
	for name, file := range map[string]string{
		"8 bits":           wav(tagPCM, 1, 8, "\x80\xc0\x00"),
		"12 bits":          wav(tagPCM, 1, 12, shorts),
		"16 bits":          wav(tagPCM, 1, 16, shorts),
		"24 bits":          wav(tagPCM, 1, 24, "\x00\x00\x00\x00\x00\x40\x00\x00\x80"),
		"32 bits":          wav(tagPCM, 1, 32, pack([]int32{0, 1 << 30, -1 << 31})),
		"float":            wav(tagFloat, 1, 32, pack(want)),
		"double":           wav(tagFloat, 1, 64, pack([]float64{0, 0.5, -1})),
		"stereo":           wav(tagFloat, 2, 32, pack([]float32{1, -1, 1, 0, -1, -1})),
		"extensible":       extensible(tagPCM, 32, 24, pack([]int32{0, 1 << 30, -1 << 31})),
		"extensible float": extensible(tagFloat, 32, 32, pack(want)),
		"other chunks":     riff(chunk("JUNK", "data"), format, list, data, list),
		"no padding":       riff(format, strings.TrimSuffix(list, "\x00"), data),
		"data first":       riff(data, format),
		"a tag behind":     riff(format, data) + "ID3\x04\x00\x00\x00\x00\x00\x00",
		"from a pipe":      "RIFF\xff\xff\xff\xffWAVE" + format + "data\xff\xff\xff\xff" + shorts,
		"from sox's pipe":  "RIFF\x24\xf0\xff\x7fWAVE" + format + "data\x00\xf0\xff\x7f" + shorts,
		"unfinished":       riff(format, chunk("data", "")) + shorts,
		"RF64":             "RF64\xff\xff\xff\xffWAVE" + chunk("ds64", pack([]uint64{0, 6, 3})) + format + "data\xff\xff\xff\xff" + shorts + list,
		"cut":              riff(format, chunk("data", shorts+shorts))[:44+7],
	} {
		if got, err := decodeWAV([]byte(file)); err != nil || !slices.Equal(got.samples, want) || got.rate != 8000 || got.cut != (name == "cut") {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	format := chunk("fmt ", header(tagPCM, 1, 16))
	for file, want := range map[string]string{
		"":                                             "not a WAV file",
		"ID3\x04 and then an MP3":                      "not a WAV file",
		"RIFX\x00\x00\x00\x04WAVE":                     "big-endian",
		riff(chunk("data", "ab")):                      "no fmt chunk",
		riff(format):                                   "no data chunk",
		wav(7, 1, 8, "ab"):                             "µ-law",
		extensible(0x92, 16, 16, "ab"):                 "format 0x92",
		wav(tagPCM, 0, 16, "ab"):                       "0 channels",
		wav(tagPCM, 1, 0, "ab"):                        "0 bits",
		wav(tagFloat, 1, 16, "ab"):                     "16 bits",
		wav(tagFloat, 1, 64, pack(math.NaN())):         "sample 0 is NaN",
		riff(chunk("fmt ", "ab"), chunk("data", "ab")): "too short",
		riff(format, chunk("data", ""), chunk("LIST", "ab")): "no samples",
	} {
		if _, err := decodeWAV([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
	}
}

func TestEveryPrefixIsReadOrRefused(t *testing.T) {
	file := extensible(tagPCM, 24, 24, "abcdefghi")
	for n := range len(file) - 1 {
		if s, err := decodeWAV([]byte(file[:n])); err == nil && !s.cut {
			t.Errorf("the first %d bytes pass for a whole file", n)
		}
	}
}
