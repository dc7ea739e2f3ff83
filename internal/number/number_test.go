package number

import (
	"fmt"
	"strings"
	"testing"
)

func parse[T Type](text string) string {
	v, err := Parse[T](text)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint("= ", v, ".")
}

func TestParse(t *testing.T) {
	for _, test := range []struct{ got, want string }{
		{parse[int64]("-9223372036854775808"), "= -9223372036854775808."},
		{parse[int64]("9223372036854775808"), "out of range"},
		{parse[uint64]("+18446744073709551615"), "= 18446744073709551615."},
		{parse[uint64]("18446744073709551616"), "out of range"},
		{parse[uint64]("-1"), "out of range"},
		{parse[uint8]("256"), "out of range"},
		{parse[int8]("-1.28e2"), "= -128."},
		{parse[int32]("010"), "= 10."},
		{parse[int32]("1.5"), "not an integer"},
		{parse[int32]("NaN"), "not an integer"},
		{parse[int64]("9007199254740993.0"), "rounded"},
		{parse[float32]("1e39"), "out of range"},
		{parse[float32]("1.00000005960464478"), "= 1.0000001."},
		{parse[float64]("1.5D+02"), "= 150."},
		{parse[float64]("1,5"), "decimal point"},
		{parse[float64]("\x1b" + strings.Repeat("x", 999)), `xx"... is not a number`},
	} {
		if !strings.Contains(test.got, test.want) {
			t.Errorf("got %q, want %q", test.got, test.want)
		}
	}
}
