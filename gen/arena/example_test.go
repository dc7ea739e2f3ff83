package arena_test

import (
	"fmt"
	"log"

	"github.com/kiln/kiln/gen/arena"
)

func ExamplePlan() {
	buffers := []arena.Buffer{
		{Lower: 0, Upper: 2, Size: 1024},
		{Lower: 1, Upper: 3, Size: 500},
		{Lower: 2, Upper: 4, Size: 1024}, // starts as the first ends, so it takes its bytes
	}
	layout, err := arena.Plan(buffers, arena.Options{Alignment: 256, Steps: 100_000})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(layout.Offsets, layout.Size, arena.Check(buffers, layout, 256))
	// Output: [0 1024 0] 1536 <nil>
}
