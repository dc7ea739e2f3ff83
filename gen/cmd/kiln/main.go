// Kiln compiles YAML specs of array computations into fused Vulkan kernels with a typed Go API.
//
// Add it to a module, and name a spec in the package that uses it:
//
//	go get -tool github.com/kiln/kiln/gen/cmd/kiln
//
//	//go:generate go tool kiln generate norm.yaml
//
// "kiln help" lists the commands, and docs/command.md describes them.
package main

import "os"

func main() { os.Exit(run(os.Args[1:], os.Stdout, os.Stderr)) }
