// Command deadline gives each generated plan a run that would not end, and prints how long after its deadline it does.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/kiln/kiln/runtime/compute"
)

const n = 1 << 20

func main() {
	dev, err := compute.OpenNamed("go")
	if err != nil {
		log.Fatal(err)
	}
	for i, p := range plans {
		in, err := compute.Load(dev, p(), []int{n})
		if err != nil {
			log.Fatal(err)
		}
		hung := time.AfterFunc(time.Minute, func() { log.Fatalf("plan %d goes on", i) })
		deadline := time.Now().Add(100 * time.Millisecond)
		ctx, cancel := context.WithDeadline(context.Background(), deadline)
		if err := in.Run(ctx, 0, nil); !errors.Is(err, context.DeadlineExceeded) {
			log.Fatalf("plan %d: got %v, want the context's error", i, err)
		}
		fmt.Printf("plan %d ends %v late\n", i, time.Since(deadline))
		var last [1]float32
		if err := compute.BufferOf[float32](in, "x").ReadAt(last[:], n-1); err != nil || last[0] != 0 {
			log.Fatalf("plan %d ran to its end: %v, %v", i, last, err)
		}
		cancel()
		hung.Stop()
	}
}
