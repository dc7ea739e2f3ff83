// Package templates holds the GLSL from which kiln builds shaders: the skeleton of a kernel and a library of
// helper functions. It is an input of the generator, and its contents change with every version.
package templates

import "embed"

// FS has the *.glsl files, which are text/template definitions. The comment in kernel.glsl gives their conventions.
//
//go:embed *.glsl
var FS embed.FS
