// Package number reads the numbers in data files, exactly or not at all.
package number

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Type is a Go type that Parse can give.
type Type interface {
	int8 | uint8 | int16 | uint16 | int32 | uint32 | int64 | uint64 | float32 | float64
}

// Parse returns text as a T. An integer may be written as a float, such as 2.0 or 1e3, where that is exact.
func Parse[T Type](text string) (T, error) {
	switch any(T(0)).(type) {
	case float32:
		x, err := parseFloat(text, 32)
		return T(x), err
	case float64:
		x, err := parseFloat(text, 64)
		return T(x), err
	}
	v, err := strconv.ParseInt(text, 10, 64)
	if errors.Is(err, strconv.ErrRange) {
		u, err := strconv.ParseUint(strings.TrimPrefix(text, "+"), 10, 64)
		if err != nil || T(u) < 0 || uint64(T(u)) != u {
			return 0, OutOfRange(text)
		}
		return T(u), nil
	}
	if err != nil {
		x, err := parseFloat(text, 64)
		switch {
		case err != nil:
			return 0, err
		case x != math.Trunc(x) || math.IsInf(x, 0):
			return 0, fmt.Errorf("%s is not an integer", Quote(text))
		case math.Abs(x) >= 1<<53:
			return 0, fmt.Errorf("%s may have been rounded; write so large an integer in digits alone", Quote(text))
		}
		v = int64(x)
	}
	if int64(T(v)) != v || (T(v) < 0) != (v < 0) {
		return 0, OutOfRange(text)
	}
	return T(v), nil
}

func parseFloat(text string, bits int) (float64, error) {
	x, err := strconv.ParseFloat(text, bits)
	if at := strings.IndexAny(text, "dD"); at > 0 && errors.Is(err, strconv.ErrSyntax) {
		// Fortran writes a double's exponent with D.
		x, err = strconv.ParseFloat(text[:at]+"e"+text[at+1:], bits)
	}
	switch {
	case err == nil:
		return x, nil
	case errors.Is(err, strconv.ErrRange):
		return 0, OutOfRange(text)
	case strings.Contains(text, ","):
		return 0, fmt.Errorf("%s is not a number; write a decimal point, and no separator of thousands", Quote(text))
	}
	return 0, fmt.Errorf("%s is not a number", Quote(text))
}

// OutOfRange returns the error for a number that its type cannot hold.
func OutOfRange(text string) error { return fmt.Errorf("%s is out of range", Quote(text)) }

// Quote returns text from a file as it may stand in a message: short, and with no control characters.
func Quote(text string) string {
	const most = 40
	if len(text) > most {
		return strconv.Quote(text[:most]) + "..."
	}
	return strconv.Quote(text)
}
