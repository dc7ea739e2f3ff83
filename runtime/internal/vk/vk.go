// Package vk binds the Vulkan calls that compute needs, through purego. It is the only package that knows Vulkan's ABI.
//
// The bindings are thin: names follow Vulkan's, allocation callbacks are left out, and results become errors.
package vk

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"unsafe"
)

const (
	// Version11 is Vulkan 1.1, which nearly all shaders target.
	Version11 = 1<<22 | 1<<12
	// Version13 is the newest that any does. An instance may ask for it whatever its devices have.
	Version13 = 1<<22 | 3<<12
)

var resultNames = map[Result]string{
	ErrorOutOfHostMemory:      "VK_ERROR_OUT_OF_HOST_MEMORY",
	ErrorOutOfDeviceMemory:    "VK_ERROR_OUT_OF_DEVICE_MEMORY",
	ErrorInitializationFailed: "VK_ERROR_INITIALIZATION_FAILED",
	ErrorDeviceLost:           "VK_ERROR_DEVICE_LOST",
	ErrorMemoryMapFailed:      "VK_ERROR_MEMORY_MAP_FAILED",
	ErrorLayerNotPresent:      "VK_ERROR_LAYER_NOT_PRESENT",
	ErrorExtensionNotPresent:  "VK_ERROR_EXTENSION_NOT_PRESENT",
	ErrorFeatureNotPresent:    "VK_ERROR_FEATURE_NOT_PRESENT",
	ErrorIncompatibleDriver:   "VK_ERROR_INCOMPATIBLE_DRIVER",
	ErrorTooManyObjects:       "VK_ERROR_TOO_MANY_OBJECTS",
}

func (r Result) Error() string {
	if name, ok := resultNames[r]; ok {
		return name
	}
	return fmt.Sprintf("VkResult %d", int32(r))
}

// An API calls the functions of one instance. It holds the arguments of the call in progress, so
// that calls allocate nothing, and is therefore not for concurrent use: each goroutine takes a Fork.
type API struct {
	fn       *functions
	optional *optionalFunctions
	args     [10]uintptr
	held     [3]unsafe.Pointer
	used     int

	// The structures of the calls that a warm run makes.
	begin   CommandBufferBeginInfo
	barrier MemoryBarrier
	region  BufferCopy
	submit  SubmitInfo
	fence   Fence
}

// Fork returns an API with the same functions.
func (a *API) Fork() *API { return &API{fn: a.fn, optional: a.optional} }

// ref returns p as an argument of the next call. Storing p moves its target to the heap,
// where it stays put, and keeps it alive until the call returns.
func ref[T any](a *API, p *T) uintptr {
	a.held[a.used] = unsafe.Pointer(p)
	a.used++
	return uintptr(unsafe.Pointer(p))
}

func (a *API) callWord(fn uintptr, args ...uintptr) uintptr {
	word := invoke(fn, a.args[:copy(a.args[:], args)])
	clear(a.held[:])
	a.used = 0
	return word
}

// call keeps the low half of the result register only; the high half is undefined.
func (a *API) call(fn uintptr, args ...uintptr) Result { return Result(a.callWord(fn, args...)) }

func (a *API) check(fn uintptr, args ...uintptr) error {
	if r := a.call(fn, args...); r < 0 {
		return r
	}
	return nil
}

// create calls a function of the form vkCreateX(parent, info, allocator, handle).
func create[H ~uintptr, P ~uintptr, I any](a *API, fn uintptr, parent P, info *I) (H, error) {
	var handle H
	if err := a.check(fn, uintptr(parent), ref(a, info), 0, ref(a, &handle)); err != nil {
		return 0, err
	}
	return handle, nil
}

// list calls a function that ends in (count, items) twice: for the count, then for the items.
func list[T any](a *API, call func(count, items uintptr) error) ([]T, error) {
	return listFrom(a, *new(T), call)
}

// listFrom is list for items that must each start as blank.
func listFrom[T any](a *API, blank T, call func(count, items uintptr) error) ([]T, error) {
	var count uint32
	if err := call(ref(a, &count), 0); err != nil || count == 0 {
		return nil, err
	}
	items := slices.Repeat([]T{blank}, int(count))
	if err := call(ref(a, &count), ref(a, &items[0])); err != nil {
		return nil, err
	}
	return items[:count], nil
}

// resolve sets each field of the struct at table to the function of the same name. Those that are missing stay 0.
func resolve[T any](a *API, getProcAddr uintptr, instance Instance, table *T) (err error) {
	for field, value := range reflect.ValueOf(table).Elem().Fields() {
		address := a.callWord(getProcAddr, uintptr(instance), ref(a, CString("vk"+field.Name)))
		if address == 0 && err == nil {
			err = fmt.Errorf("the Vulkan loader lacks vk%s", field.Name)
		}
		value.SetUint(uint64(address))
	}
	return err
}

// CString returns s with a NUL at its end.
func CString(s string) *byte { return &append([]byte(s), 0)[0] }

// CStrings returns an array of C strings and its length.
func CStrings(names []string) (**byte, uint32) {
	array := make([]*byte, len(names))
	for i, name := range names {
		array[i] = CString(name)
	}
	return unsafe.SliceData(array), uint32(len(array))
}

// GoString returns the text before the first NUL.
func GoString(b []byte) string {
	text, _, _ := bytes.Cut(b, []byte{0})
	return string(text)
}
