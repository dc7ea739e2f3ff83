// Package compute runs generated code on a Vulkan device, or as Go loops.
//
// A program opens a [Device], hands it to the constructor that kiln generated, and then works with the
// [Buffer] fields and the methods of the result:
//
//	dev, err := compute.Open()
//	m, err := NewNorm(dev, NormDims{Rows: 1024})
//	err = m.X.Write(xs)
//	err = m.Normalize(ctx)
//	err = m.Y.Read(ys)
//
// [Load], [Instance] and the functions that take one are what generated code calls.
//
// A device is safe for concurrent use, and so are different instances. One instance does one thing at a time.
// After an error an instance stays usable, unless the error is [ErrDeviceLost].
//
// The build tag kiln_nogpu leaves out all but the Go loops, for a static binary.
package compute
