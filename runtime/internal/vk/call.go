//go:build ((linux && !android) || (darwin && !ios) || windows) && (amd64 || arm64) && !kiln_nogpu

package vk

import "github.com/ebitengine/purego"

// invoke passes each argument in a word of its own. Apple's arm64 packs narrower arguments on
// the stack, from the ninth on. Only vkCmdPipelineBarrier has that many, and those are zero.
func invoke(fn uintptr, args []uintptr) uintptr {
	result, _, _ := purego.SyscallN(fn, args...)
	return result
}

func newCallback(fn messageCallback) uintptr { return purego.NewCallback(fn) }
