package datafile

import (
	"errors"
	"fmt"
	"math"

	"github.com/kiln/kiln/gen/internal/data/numbercsv"
	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/runtime/plan"
)

// decodeCSV reads a table as a matrix. For a buffer of rank 1 a single row or column becomes a vector, and for one of rank 0 a single value a scalar.
func decodeCSV(data []byte, typ plan.Type, rank int) (*tensor.Tensor, error) {
	t, blank := &tensor.Tensor{Type: typ}, make([]byte, typ.Size())
	rows, cols, err := numbercsv.Read(data, func(text string) error {
		value, err := tensor.Parse(typ, text)
		t.Data = append(t.Data, blank...)
		t.Set(t.Len()-1, value)
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case t.Len() > math.MaxInt32:
		return nil, errors.New("it is past the limit of 2^31-1 elements")
	case rank == 1 && rows > 1 && cols > 1:
		return nil, fmt.Errorf("found %d rows of %d columns, want one row or one column; a column of numbers needs decimal points, not commas", rows, cols)
	case rank == 1:
		t.Shape = []int{t.Len()}
	case rank > 1 || t.Len() > 1:
		t.Shape = []int{rows, cols}
	}
	return t, nil
}
