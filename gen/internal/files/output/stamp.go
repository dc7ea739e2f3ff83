package output

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// A stamp is an OpSourceExtension, which has no meaning to drivers. It holds a hash of the recipe, which is the GLSL and
// how it was compiled, and one of the code. So each SPIR-V file proves by itself that it is kiln's,
// up to date and undamaged, whichever glslang made it.
const stampPrefix = "kiln glsl="

const (
	headerBytes       = 20
	opSourceExtension = 4
)

// preamble has the opcodes that must come before debug instructions:
// OpExtension, OpExtInstImport, OpMemoryModel, OpEntryPoint, OpExecutionMode, OpCapability and OpExecutionModeId.
var preamble = []uint16{10, 11, 14, 15, 16, 17, 331}

// Stamp returns the module that was compiled from recipe, with a record of that.
func Stamp(module []byte, recipe string) ([]byte, error) {
	at, ok := endOfPreamble(module)
	if !ok {
		return nil, errors.New("glslang wrote malformed SPIR-V")
	}
	return slices.Concat(module[:at], stamp(recipe, module[:at], module[at:]), module[at:]), nil
}

// IsStamped reports whether module came from [Stamp] for this recipe, and is intact.
func IsStamped(module []byte, recipe string) bool {
	at, ok := endOfPreamble(module)
	if !ok {
		return false
	}
	end := min(at+instructionBytes(module[at:]), len(module))
	return bytes.Equal(module[at:end], stamp(recipe, module[:at], module[end:]))
}

func stamp(recipe string, before, after []byte) []byte {
	// The header's third word only names the tool.
	source, code := sha256.Sum256([]byte(recipe)), sha256.Sum256(slices.Concat(before[:8], before[12:], after))
	text := fmt.Appendf(nil, "%s%x code=%x", stampPrefix, source[:16], code[:16])
	text = append(text, make([]byte, 4-len(text)%4)...)
	return append(binary.LittleEndian.AppendUint32(nil, uint32(1+len(text)/4)<<16|opSourceExtension), text...)
}

func instructionBytes(code []byte) int { return 4 * int(binary.LittleEndian.Uint16(code[2:])) }

func endOfPreamble(module []byte) (at int, ok bool) {
	if !bytes.HasPrefix(module, []byte{0x03, 0x02, 0x23, 0x07}) {
		return 0, false
	}
	for at = headerBytes; at+4 <= len(module) && instructionBytes(module[at:]) > 0; at += instructionBytes(module[at:]) {
		if !slices.Contains(preamble, binary.LittleEndian.Uint16(module[at:])) {
			return at, true
		}
	}
	return 0, false
}
