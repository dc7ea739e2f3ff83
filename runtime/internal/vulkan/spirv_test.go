package vulkan

import (
	"bytes"
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// tool runs a program with the given input, and returns its output.
func tool(t *testing.T, input []byte, name string, args ...string) []byte {
	t.Helper()
	var complaints bytes.Buffer
	cmd := exec.Command(name, args...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &complaints
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", name, err, output, &complaints)
	}
	return output
}

func addedLines(t *testing.T, file string, widths ...uint32) []string {
	t.Helper()
	return patchedLines(t, file, func(code []uint32) []uint32 { return keepFloatsExact(code, widths) })
}

// patchedLines patches a module, checks that it is valid and has lost nothing, and returns the new lines of its listing.
func patchedLines(t *testing.T, file string, patch func([]uint32) []uint32) (added []string) {
	t.Helper()
	original, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	code, err := words(original)
	if err != nil {
		t.Fatal(err)
	}
	patched, _ := binary.Append(nil, binary.LittleEndian, patch(code))
	tool(t, patched, "spirv-val", "--target-env", "vulkan1.1", "-")
	list := func(module []byte) []string {
		return strings.Split(string(tool(t, module, "spirv-dis", "--no-indent", "-")), "\n")
	}
	rest := list(original)
	for _, line := range list(patched) {
		if len(rest) > 0 && line == rest[0] {
			rest = rest[1:]
		} else {
			added = append(added, regexp.MustCompile(`%\d+`).ReplaceAllString(line, "%N"))
		}
	}
	if len(rest) > 0 {
		t.Fatalf("%s has lost the line %q", file, rest[0])
	}
	return added
}

const (
	capabilityLine = "OpCapability SignedZeroInfNanPreserve"
	extensionLine  = `OpExtension "SPV_KHR_float_controls"`
	modeLine       = "OpExecutionMode %main SignedZeroInfNanPreserve "
	conversionLine = "OpDecorate %N NoContraction"
)

func TestFloatsAreKeptExact(t *testing.T) {
	const (
		integers = "y[0] += 1;"
		singles  = "y[0] = floatBitsToInt(intBitsToFloat(y[1]) * 0.0);"
		rounded  = "y[0] = int(float(y[1]));"
		both     = "x[0] = double(float(x[1]));"
	)
	for _, c := range []struct {
		body    string
		allowed []uint32
		want    []string
	}{
		{integers, []uint32{16, 32, 64}, nil},
		{singles, nil, nil},
		{singles, []uint32{16, 64}, nil},
		{singles, []uint32{16, 32, 64}, []string{capabilityLine, extensionLine, modeLine + "32"}},
		{rounded, nil, []string{conversionLine, conversionLine}},
		{both, nil, []string{conversionLine, conversionLine}},
		{both, []uint32{32}, []string{capabilityLine, extensionLine, modeLine + "32", conversionLine, conversionLine}},
		{both, []uint32{16, 32, 64}, []string{capabilityLine, extensionLine, modeLine + "64", modeLine + "32", conversionLine, conversionLine}},
	} {
		array := "int y[]"
		if c.body == both {
			array = "double x[]"
		}
		source := "#version 450\nlayout(binding = 0) buffer B { " + array + "; };\nvoid main() { " + c.body + " }\n"
		file := filepath.Join(t.TempDir(), "test.spv")
		tool(t, []byte(source), "glslangValidator", "--stdin", "-S", "comp", "--target-env", "vulkan1.1", "-o", file)
		if got := addedLines(t, file, c.allowed...); !slices.Equal(got, c.want) {
			t.Errorf("%s with widths %v:\ngot  %q\nwant %q", c.body, c.allowed, got, c.want)
		}
	}
}

func TestOnlyShadersThatRoundToHalvesKeepSubnormals(t *testing.T) {
	const rounds = `spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], capabilities = [4467], 4462, 16);`
	for mode, want := range map[string][]string{"": nil, rounds: {"OpCapability DenormPreserve", "OpExecutionMode %main DenormPreserve 16"}} {
		source, file := "#version 450\n#extension GL_EXT_spirv_intrinsics : require\n"+mode+"\nvoid main() {}\n", filepath.Join(t.TempDir(), "test.spv")
		tool(t, []byte(source), "glslangValidator", "--stdin", "-S", "comp", "--target-env", "vulkan1.1", "-o", file)
		if got := patchedLines(t, file, keepSubnormalHalves); !slices.Equal(got, want) {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	}
}

func TestBfloat16GetsNoFloatMode(t *testing.T) {
	const source = `#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_EXT_bfloat16 : require
layout(binding = 0) buffer B { uint y[]; };
void main() {
	coopmat<bfloat16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseA> a;
	coopMatLoad(a, y, 0, 8, gl_CooperativeMatrixLayoutRowMajor);
	coopMatStore(coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseA>(a), y, 0, 8, gl_CooperativeMatrixLayoutRowMajor);
}
`
	file := filepath.Join(t.TempDir(), "test.spv")
	cmd := exec.Command("glslangValidator", "--stdin", "-S", "comp", "--target-env", "vulkan1.1", "-o", file)
	cmd.Stdin = strings.NewReader(source)
	if output, err := cmd.CombinedOutput(); bytes.Contains(output, []byte("extension not supported")) {
		t.Skip("glslang is too old")
	} else if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	want := []string{capabilityLine, extensionLine, modeLine + "16", conversionLine}
	if got := addedLines(t, file, 16, 32, 64); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestReleasedShadersAreKeptExact(t *testing.T) {
	files, _ := filepath.Glob("../../../internal/compat/frozen_kiln/[^m]*.spv") // those for MPI are much the same
	preserved := 0
	for _, file := range files {
		listing := tool(t, nil, "spirv-dis", file)
		usesFloats := bytes.Contains(listing, []byte("OpTypeFloat 32"))
		if got := slices.Contains(addedLines(t, file, 16, 32, 64), modeLine+"32"); got != usesFloats {
			t.Errorf("%s: it uses floats: %t; they are preserved: %t", file, usesFloats, got)
		} else if got {
			preserved++
		}
	}
	if preserved == 0 {
		t.Errorf("none of %d released shaders has floats", len(files))
	}
}
