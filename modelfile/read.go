package modelfile

import (
	"fmt"
	"math"
	"reflect"
	"unsafe"

	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/half"
	"github.com/kiln/kiln/runtime/plan"
)

// Read returns the elements of a tensor, converted as Write converts them.
func Read[T compute.Element](f *File, name string) ([]T, error) {
	data, err := f.Bytes(name, typeOf[T]())
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/int(unsafe.Sizeof(*new(T)))), err
}

// ReadRow is Read for one sub-array, such as a token's embedding. The length of dst must be that of the sub-array.
func ReadRow[T compute.Element](dst []T, row int, f *File, name string) error {
	typ := typeOf[T]()
	return f.read(name, typ, func(t Tensor, data []byte) error {
		if len(t.Shape) == 0 || row < 0 || row >= t.Shape[0] {
			return fmt.Errorf("its shape %v has no row %d", t.Shape, row)
		}
		count, size := countOf(t.Shape[1:]), len(data)/t.Shape[0]
		if count%t.Type.Block() != 0 {
			return fmt.Errorf("its shape %v has rows of less than a block", t.Shape)
		} else if len(dst) != count {
			return fmt.Errorf("its shape %v has rows of %d elements, but the slice has %d", t.Shape, count, len(dst))
		}
		return convert(bytesOf(dst), typ, data[row*size:][:size], t.Type, row*count)
	})
}

// Bytes is Read for a type that is known only at run time. It returns the elements as a buffer stores them.
func (f *File) Bytes(name string, typ plan.Type) (converted []byte, err error) {
	err = f.read(name, typ, func(t Tensor, data []byte) error {
		count := countOf(t.Shape)
		if int64(len(data))/int64(t.Type.Size())*int64(t.Type.Block()) > math.MaxInt/8 {
			return fmt.Errorf("its shape %v is too large for a slice", t.Shape)
		}
		// Words keep the bytes aligned for any element.
		size := sizeOf(typ, count)
		converted = bytesOf(make([]uint64, (size+7)/8))[:size]
		return convert(converted, typ, data, t.Type, 0)
	})
	if err != nil {
		return nil, err
	}
	return converted, nil
}

// read calls use with a tensor that can be converted to typ, and with its bytes. Any error names the tensor.
func (f *File) read(name string, typ plan.Type, use func(t Tensor, data []byte) error) error {
	t, err := f.find(name)
	if err != nil {
		return err
	}
	if err = t.checkType(typ); err == nil {
		err = f.view(t, func(data []byte) error { return use(t.Tensor, data) })
	}
	if err != nil {
		return t.errorf("%w", err)
	}
	return nil
}

var kinds = map[reflect.Kind]plan.Type{
	reflect.Bool: plan.Bool,
	reflect.Int8: plan.I8, reflect.Int16: plan.I16, reflect.Int32: plan.I32, reflect.Int64: plan.I64,
	reflect.Uint8: plan.U8, reflect.Uint16: plan.U16, reflect.Uint32: plan.U32, reflect.Uint64: plan.U64,
	reflect.Float32: plan.F32, reflect.Float64: plan.F64,
}

func typeOf[T compute.Element]() plan.Type {
	switch any(*new(T)).(type) {
	case half.F16:
		return plan.F16
	case half.BF16:
		return plan.BF16
	}
	return kinds[reflect.TypeFor[T]().Kind()]
}

func countOf(shape []int) int {
	count := 1
	for _, extent := range shape {
		count *= extent
	}
	return count
}

// sizeOf returns the bytes that count elements take.
func sizeOf(typ plan.Type, count int) int { return int(typ.Bytes(int64(count))) }

func bytesOf[T compute.Element](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(*new(T))))
}
