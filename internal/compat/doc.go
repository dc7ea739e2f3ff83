// Package compat holds a version-1 spec, the output that kiln first generated for it, and a test that uses them.
// The GLSL is left out, since no build reads it.
//
// The files named frozen* never change and are never generated again. They stand for what users have checked in:
// if they stop building or passing, the runtime has broken its promise. The command's script compat.txtar
// checks the other half, that today's generator still takes the spec and gives an API that the test passes with.
package compat
