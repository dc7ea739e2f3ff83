package compute_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/plan"
)

// echo stands in for the plan in a generated file. Its one program copies x to y.
var echo = &plan.Plan{
	Version: plan.Version1,
	Name:    "echo",
	Dims:    []plan.Dim{{Name: "N"}},
	Buffers: []plan.Buffer{
		{Name: "x", Type: plan.F32, Role: plan.In, Shape: []plan.Expr{plan.Leaf(plan.OpDim, 0)}},
		{Name: "y", Type: plan.F32, Role: plan.Out, Shape: []plan.Expr{plan.Leaf(plan.OpDim, 0)}},
	},
	Programs: []plan.Program{{Name: "run", Steps: []plan.Step{plan.Copy{From: 0, To: 1}}}},
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Generated code makes these calls behind typed fields and methods.
func Example() {
	dev, err := compute.Open()
	check(err)
	defer dev.Close()
	in, err := compute.Load(dev, echo, []int{3})
	check(err)
	x, y := compute.BufferOf[float32](in, "x"), compute.BufferOf[float32](in, "y")

	check(x.Write([]float32{1, 2, 3}))
	check(in.Run(context.Background(), 0, nil))
	check(in.Resize([]int{4}))
	ys := make([]float32, y.Len())
	check(y.Read(ys))
	fmt.Println(ys)

	err = x.Write([]float32{1})
	fmt.Println(errors.Is(err, compute.ErrInvalid), err)
	// Output:
	// [1 2 3 0]
	// true invalid argument: buffer x has 4 elements, but the slice has 1
}

func ExampleShare() {
	dev, err := compute.Open()
	check(err)
	defer dev.Close()
	first, err := compute.Load(dev, echo, []int{1})
	check(err)
	second, err := compute.Load(dev, echo, []int{1}, compute.Share("x", compute.BufferOf[float32](first, "y")))
	check(err)

	check(compute.BufferOf[float32](first, "x").Set(42))
	check(first.Start(0, nil))
	check(second.Run(context.Background(), 0, nil))
	fmt.Println(compute.BufferOf[float32](second, "y").Get())
	// Output: 42 <nil>
}

func ExampleOpenNamed() {
	dev, err := compute.OpenNamed("go")
	check(err)
	defer dev.Close()
	fmt.Println(dev.Info())
	// Output: go (Go loops): the name is "go"
}
