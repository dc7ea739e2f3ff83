package main

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// A sound is the mean of a file's channels, on a scale of -1 to 1.
type sound struct {
	samples []float32
	rate    int
	// cut says that the file ends before its samples do.
	cut bool
}

const (
	tagPCM        = 1
	tagFloat      = 3
	tagExtensible = 0xFFFE
	// unknownSize stands in a header that was written to a pipe, and in RF64.
	unknownSize = 0xFFFFFFFF
)

var (
	le         = binary.LittleEndian
	compressed = map[uint16]string{2: "ADPCM", 6: "A-law", 7: "µ-law", 0x11: "IMA ADPCM", 0x31: "GSM", 0x55: "MP3"}
)

func decodeWAV(file []byte) (s sound, err error) {
	format, data, cut, err := findChunks(file)
	if err != nil {
		return s, err
	}
	if len(format) < 16 {
		return s, errors.New("its fmt chunk is too short")
	}
	tag, channels, rate, frame := le.Uint16(format), int(le.Uint16(format[2:])), int(le.Uint32(format[4:])), int(le.Uint16(format[12:]))
	if tag == tagExtensible && len(format) >= 26 {
		// The subformat's GUID starts with the tag that it stands for.
		tag = le.Uint16(format[24:])
	}
	if tag != tagPCM && tag != tagFloat {
		return s, fmt.Errorf("its samples are in %s; save it as PCM or float", cmp.Or(compressed[tag], fmt.Sprintf("format %#x", tag)))
	}
	// Samples of 12 or 20 bits fill the top of whole bytes, so only the bytes matter.
	if bits := int(le.Uint16(format[14:])); channels == 0 || rate == 0 || frame%channels != 0 || frame/channels*8 < bits {
		return s, fmt.Errorf("its header is damaged: it gives %d channels of %d bits in %d bytes, at %d Hz", channels, bits, frame, rate)
	}
	size := frame / channels
	decode := decoder(tag, size)
	if decode == nil {
		return s, fmt.Errorf("its samples have %d bits; save it as PCM of 8 to 32, or as float of 32 or 64", 8*size)
	}
	if len(data) < frame {
		return s, errors.New("it holds no samples")
	}
	s = sound{make([]float32, len(data)/frame), rate, cut}
	for i := range s.samples {
		sum := 0.0
		for c := range channels {
			sum += decode(data[i*frame+c*size:][:size])
		}
		// The bound keeps the power of a window within float32.
		if !(math.Abs(sum) < 1e12) {
			return s, fmt.Errorf("sample %d is %g, which is no sound", i, sum)
		}
		s.samples[i] = float32(sum / float64(channels))
	}
	return s, nil
}

// findChunks returns the bodies of the fmt and data chunks, among any others and in any order.
func findChunks(file []byte) (format, data []byte, cut bool, err error) {
	switch {
	case bytes.HasPrefix(file, []byte("RIFX")):
		return nil, nil, false, errors.New("it is big-endian (RIFX); save it as an ordinary WAV file")
	case len(file) < 12 || string(file[8:12]) != "WAVE" || string(file[:4]) != "RIFF" && string(file[:4]) != "RF64":
		return nil, nil, false, errors.New("it is not a WAV file")
	}
	finished := int64(le.Uint32(file[4:]))+8 == int64(len(file))
	longSize := uint64(math.MaxUint64)
	for rest := file[12:]; len(rest) >= 8 && (format == nil || data == nil); {
		id, size, left := string(rest[:4]), uint64(le.Uint32(rest[4:])), uint64(len(rest)-8)
		if id == "data" {
			// A recorder that was stopped short leaves the sizes as they were at its start.
			if size == unknownSize || size == 0 && !finished {
				size = min(longSize, left)
			}
			// Other programs that write to a pipe give nearly 2^31.
			cut = size > left && size < 0x7FFF0000
		}
		body := rest[8:][:min(size, left)]
		switch {
		case id == "fmt ":
			format = body
		case id == "data":
			data = body
		case id == "ds64" && len(body) >= 16:
			longSize = cmp.Or(le.Uint64(body[8:]), longSize)
		}
		// A chunk of odd size is padded with a zero, which some programs forget.
		if rest = rest[8+len(body):]; size%2 == 1 && len(rest) > 0 && rest[0] == 0 {
			rest = rest[1:]
		}
	}
	switch {
	case format == nil:
		err = errors.New("it has no fmt chunk")
	case data == nil:
		err = errors.New("it has no data chunk")
	}
	return format, data, cut, err
}

// decoder returns the function that reads one sample of so many bytes, or nil if there is no such kind.
func decoder(tag uint16, size int) func([]byte) float64 {
	switch {
	case tag == tagFloat && size == 4:
		return func(b []byte) float64 { return float64(math.Float32frombits(le.Uint32(b))) }
	case tag == tagFloat && size == 8:
		return func(b []byte) float64 { return math.Float64frombits(le.Uint64(b)) }
	case tag == tagPCM && size == 1:
		return func(b []byte) float64 { return (float64(b[0]) - 128) / 128 }
	case tag == tagPCM && 2 <= size && size <= 4:
		return func(b []byte) float64 {
			var word uint32
			for _, next := range b {
				word = word>>8 | uint32(next)<<24
			}
			return float64(int32(word)) / (1 << 31)
		}
	}
	return nil
}
