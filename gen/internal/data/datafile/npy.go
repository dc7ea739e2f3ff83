package datafile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/internal/number"
	"github.com/kiln/kiln/runtime/plan"
)

const (
	npyMagic     = "\x93NUMPY"
	maxNPYHeader = 1 << 16
)

// A dtype is a NumPy type: its code in a header, less the byte order, and its name in Python.
type dtype struct{ code, name string }

var dtypes = map[plan.Type]dtype{
	plan.Bool: {"b1", "bool"},
	plan.I8:   {"i1", "int8"},
	plan.U8:   {"u1", "uint8"},
	plan.I16:  {"i2", "int16"},
	plan.U16:  {"u2", "uint16"},
	plan.I32:  {"i4", "int32"},
	plan.U32:  {"u4", "uint32"},
	plan.I64:  {"i8", "int64"},
	plan.U64:  {"u8", "uint64"},
	plan.F16:  {"f2", "float16"},
	plan.F32:  {"f4", "float32"},
	plan.F64:  {"f8", "float64"},
	// NumPy has no bfloat16, and saves that of its extensions as two opaque bytes.
	plan.BF16: {"V2", "bfloat16"},
}

// The header is a Python dict literal with these three keys.
var (
	npyDescr   = regexp.MustCompile(`['"]descr['"]\s*:\s*['"]([<>|=]?)([^'"]*)['"]`)
	npyFortran = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	npyShape   = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([^()]*)\)`)
)

type npyHeader struct {
	code               string
	bigEndian, fortran bool
	shape              []int
}

// decodeNPY reads an array of typ, and may change data. A bf16 buffer also takes float32.
func decodeNPY(data []byte, typ plan.Type) (*tensor.Tensor, error) {
	header, body, err := parseNPY(data)
	if err != nil {
		return nil, err
	}
	t := &tensor.Tensor{Type: typ, Shape: header.shape, Data: body}
	if typ == plan.BF16 && header.code != dtypes[typ].code {
		t.Type = plan.F32
	}
	if want := dtypes[t.Type]; header.code != want.code {
		return nil, fmt.Errorf("found dtype %s, want %s; convert it with astype(%[2]q)", describeDtype(header.code), want.name)
	}
	if err := checkSize(t.Shape, t.Type); err != nil {
		return nil, err
	}
	count, size := tensor.Count(t.Shape), t.Type.Size()
	if want := int64(count) * int64(size); int64(len(body)) != want {
		hint := ""
		if int64(len(body)) < want {
			hint = "; is the file cut off?"
		}
		return nil, fmt.Errorf("found %d bytes of data, want %d for shape %s%s", len(body), want, formatShape(t.Shape), hint)
	}
	if header.bigEndian {
		for element := range slices.Chunk(body, size) {
			slices.Reverse(element)
		}
	}
	if header.fortran {
		t = toRowMajor(t)
	}
	return restore(t, typ), checkBools(t)
}

// parseNPY returns the header and what follows it.
func parseNPY(data []byte) (npyHeader, []byte, error) {
	text, body, err := splitNPY(data)
	if err != nil {
		return npyHeader{}, nil, err
	}
	header, err := parseNPYHeader(text)
	return header, body, err
}

// splitNPY returns the text of the header and what follows it.
func splitNPY(data []byte) (header string, body []byte, err error) {
	cutOff := fmt.Errorf("found %d bytes, which end inside the header; is the file cut off?", len(data))
	rest, ok := bytes.CutPrefix(data, []byte(npyMagic))
	switch {
	case bytes.HasPrefix(data, []byte(zipMagic)):
		return "", nil, errors.New("found a zip archive such as numpy.savez writes, so its name must end in .npz")
	case !ok && !strings.HasPrefix(npyMagic, string(data)):
		return "", nil, fmt.Errorf("found %s at its start, want %q as numpy.save writes", number.Quote(string(data[:min(len(data), 8)])), npyMagic)
	case len(rest) < 6:
		return "", nil, cutOff
	}
	var length uint32
	switch version := rest[0]; version {
	case 1:
		length, rest = uint32(binary.LittleEndian.Uint16(rest[2:])), rest[4:]
	case 2, 3:
		length, rest = binary.LittleEndian.Uint32(rest[2:]), rest[6:]
	default:
		return "", nil, fmt.Errorf("found format version %d, want 1, 2 or 3", version)
	}
	switch {
	case length > maxNPYHeader:
		return "", nil, fmt.Errorf("a header of %d bytes is past the limit of %d", length, maxNPYHeader)
	case int(length) > len(rest):
		return "", nil, cutOff
	}
	return string(rest[:length]), rest[length:], nil
}

func parseNPYHeader(text string) (npyHeader, error) {
	descr, fortran, shape := npyDescr.FindStringSubmatch(text), npyFortran.FindStringSubmatch(text), npyShape.FindStringSubmatch(text)
	if descr == nil || fortran == nil || shape == nil {
		return npyHeader{}, fmt.Errorf("found the header %s, want a plain dtype, fortran_order and shape", number.Quote(text))
	}
	header := npyHeader{code: descr[2], bigEndian: descr[1] == ">", fortran: fortran[1] == "True"}
	for _, field := range strings.FieldsFunc(shape[1], func(r rune) bool { return r == ',' || r == ' ' }) {
		// Python 2 wrote long integers with a suffix.
		extent, err := tensor.ParseExtent(strings.TrimSuffix(field, "L"))
		if err != nil {
			return npyHeader{}, fmt.Errorf("shape: %w", err)
		}
		header.shape = append(header.shape, extent)
	}
	return header, nil
}

func describeDtype(code string) string {
	for typ, d := range dtypes {
		if d.code == code {
			return fmt.Sprintf("%s (%v)", d.name, typ)
		}
	}
	return number.Quote(code)
}

// toRowMajor reorders elements whose first subscript varies fastest.
func toRowMajor(t *tensor.Tensor) *tensor.Tensor {
	ordered, size := tensor.New(t.Type, t.Shape...), t.Type.Size()
	axes := slices.DeleteFunc(slices.Clone(t.Shape), func(extent int) bool { return extent == 1 })
	for from := range t.Len() {
		to, rest := 0, from
		for _, extent := range axes {
			to, rest = to*extent+rest%extent, rest/extent
		}
		copy(ordered.Data[to*size:], t.Data[from*size:(from+1)*size])
	}
	return ordered
}

// restore returns t stored as typ, which has the same value type.
func restore(t *tensor.Tensor, typ plan.Type) *tensor.Tensor {
	if t.Type == typ {
		return t
	}
	stored := tensor.New(typ, t.Shape...)
	for i := range t.Len() {
		stored.Set(i, t.At(i))
	}
	return stored
}
