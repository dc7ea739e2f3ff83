package shape_test

import (
	"fmt"

	"github.com/kiln/kiln/runtime/shape"
)

func ExampleShape() {
	image := shape.Must(480, 640, 3)
	fmt.Println(image.Elements())
	fmt.Println(image.Offset(1, 0, 2))
	fmt.Println(image.Broadcast(shape.Must(8, 1, 1, 3)))
	fmt.Println(image.CanBroadcast(shape.Must(4)))
	// Output:
	// 921600 true
	// 1922 true
	// [8, 480, 640, 3] true
	// false
}

func ExampleView() {
	mine := []int{32, 128}
	view := shape.Borrow(mine)
	view.Set(0, 64) // copies here, once
	fmt.Println(view.String(), mine)
	// Output: [64, 128] [32 128]
}
