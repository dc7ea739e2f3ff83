package datafile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/internal/number"
	"github.com/kiln/kiln/internal/textfile"
	"github.com/kiln/kiln/runtime/plan"
)

// JSONFile takes the values in a JSON file, which may be gzipped.
func (l *Loader) JSONFile(path string) error {
	l.paths = append(l.paths, path)
	_, gzipped := extension(path)
	data, err := readFile(path, gzipped)
	if err == nil {
		err = l.JSON(data)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// JSON takes the values in an object such as {"x": {"shape": [2], "data": [1, 2]}, "eps": 0.1}.
func (l *Loader) JSON(data []byte) error {
	document, err := parseJSON(textfile.Decode(data))
	if err != nil {
		return err
	}
	return eachMember(document, func(name string, value json.RawMessage) error {
		in, err := l.lookup(name)
		if err != nil {
			return err
		}
		if err := l.setJSON(in, value); err != nil {
			return fmt.Errorf("%v: %w", in, err)
		}
		return nil
	})
}

// eachMember visits the members of a well-formed object in order. Unlike a map, it notices a repeated key.
func eachMember(object json.RawMessage, visit func(key string, value json.RawMessage) error) error {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return fmt.Errorf("found %s, want a JSON object", number.Quote(string(object)))
	}
	seen := map[string]bool{}
	for decoder.More() {
		token, err := decoder.Token()
		if err != nil {
			return err
		}
		key, _ := token.(string)
		if seen[key] {
			return fmt.Errorf("the key %s is repeated", number.Quote(key))
		}
		seen[key] = true
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return err
		}
		if err := visit(key, value); err != nil {
			return err
		}
	}
	return nil
}

func (l *Loader) setJSON(in input, value json.RawMessage) error {
	bare := value[0] != '{' && value[0] != '['
	switch {
	case in.buffer == nil && !bare:
		return fmt.Errorf("found %s, want a bare value", number.Quote(string(value)))
	case in.buffer == nil || len(in.buffer.Shape) == 0 && bare:
		text, err := unquoteSpecial(string(value))
		if err != nil {
			return err
		}
		return l.setScalar(in, text)
	}
	t, err := DecodeJSON(value, in.buffer.Type)
	if err != nil {
		return err
	}
	return l.setContents(in.buffer, contents{Tensor: t})
}

// unquoteSpecial returns the text of a scalar. Only floats that are not finite may be strings.
func unquoteSpecial(text string) (string, error) {
	inner, quoted := strings.CutPrefix(text, `"`)
	if !quoted {
		return text, nil
	}
	inner = strings.TrimSuffix(inner, `"`)
	if x, err := strconv.ParseFloat(inner, 64); err != nil || !math.IsNaN(x) && !math.IsInf(x, 0) {
		return "", fmt.Errorf(`found the string %s; only "NaN", "+Inf" and "-Inf" take quotes`, number.Quote(inner))
	}
	return inner, nil
}

// DecodeJSON reads one buffer from well-formed JSON: {"shape", "data"}, with "ptr" and "col" if it is sparse.
func DecodeJSON(object json.RawMessage, typ plan.Type) (*tensor.Tensor, error) {
	const form = `{"shape": [...], "data": [...]}`
	if typ.IsQuantised() {
		return nil, notBlocks(typ)
	}
	if !bytes.HasPrefix(object, []byte("{")) {
		return nil, fmt.Errorf("found %s, want %s", number.Quote(string(object)), form)
	}
	t := &tensor.Tensor{Type: typ}
	err := eachMember(object, func(key string, list json.RawMessage) (err error) {
		switch key {
		case "shape":
			t.Shape, err = decodeList(key, list, tensor.ParseExtent)
		case "ptr":
			t.Ptr, err = decodeList(key, list, number.Parse[int32])
		case "col":
			t.Col, err = decodeList(key, list, number.Parse[int32])
		case "data":
			var values []uint64
			values, err = decodeList(key, list, func(text string) (uint64, error) { return tensor.Parse(typ, text) })
			t.Data = tensor.Of(typ, values).Data
		default:
			err = fmt.Errorf("unknown key %s, want shape and data, and ptr and col if it is sparse", number.Quote(key))
		}
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case t.Shape == nil || t.Data == nil:
		return nil, fmt.Errorf("a key is missing, want %s", form)
	case (t.Ptr == nil) != (t.Col == nil):
		return nil, errors.New("a sparse matrix needs both ptr and col")
	case t.IsSparse() && len(t.Shape) != 2:
		return nil, fmt.Errorf("found shape %s, want rows and columns for a sparse matrix", formatShape(t.Shape))
	case t.IsSparse():
		return t, t.ValidateSparse()
	case t.Len() != tensor.Count(t.Shape):
		return nil, fmt.Errorf("found %d elements of data, want %d for shape %s", t.Len(), tensor.Count(t.Shape), formatShape(t.Shape))
	}
	return t, nil
}

// decodeList reads a well-formed list of scalars. Its result is never nil.
func decodeList[T any](key string, list json.RawMessage, parse func(string) (T, error)) ([]T, error) {
	if list[0] != '[' || bytes.ContainsAny(list[1:], "[{") {
		return nil, fmt.Errorf("%s: found %s, want a flat list", key, number.Quote(string(list)))
	}
	items := strings.TrimSpace(string(list[1 : len(list)-1]))
	if items == "" {
		return []T{}, nil
	}
	values := make([]T, 0, 1+strings.Count(items, ","))
	for item := range strings.SplitSeq(items, ",") {
		var value T
		text, err := unquoteSpecial(strings.TrimSpace(item))
		if err == nil {
			value, err = parse(text)
		}
		if err != nil {
			return nil, fmt.Errorf("%s[%d]: %w", key, len(values), err)
		}
		values = append(values, value)
	}
	return values, nil
}

// WriteJSON writes outputs as an object with one buffer a line.
func WriteJSON(w io.Writer, outputs tensor.Outputs) error {
	out := bufio.NewWriter(w)
	out.WriteString("{")
	for i, named := range outputs {
		if i > 0 {
			out.WriteString(",")
		}
		name, err := json.Marshal(named.Name)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "\n  %s: ", name)
		EncodeJSON(out, named.Tensor)
	}
	out.WriteString("\n}\n")
	return out.Flush()
}

// EncodeJSON writes one buffer as DecodeJSON reads it.
func EncodeJSON(out *bufio.Writer, t *tensor.Tensor) {
	list := func(key string, typ plan.Type, n int, at func(int) uint64) {
		fmt.Fprintf(out, `, %q: [`, key)
		for i := range n {
			if i > 0 {
				out.WriteString(", ")
			}
			out.Write(AppendScalar(out.AvailableBuffer(), typ, at(i)))
		}
		out.WriteString("]")
	}
	out.WriteString(`{"shape": ` + formatShape(t.Shape))
	if t.IsSparse() {
		list("ptr", plan.I32, len(t.Ptr), func(i int) uint64 { return uint64(t.Ptr[i]) })
		list("col", plan.I32, len(t.Col), func(i int) uint64 { return uint64(t.Col[i]) })
	}
	list("data", t.Type, t.Len(), t.At)
	out.WriteString("}")
}
